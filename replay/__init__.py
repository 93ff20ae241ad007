"""Stored runs: recordings, BIDS runs as messages, and the paced player."""
