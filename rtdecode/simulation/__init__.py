"""Synthetic memory-game data. Nothing here is evidence about brains."""
