"""Fits models from labelled runs."""
