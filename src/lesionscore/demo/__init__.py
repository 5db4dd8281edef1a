"""Synthetic example data."""
