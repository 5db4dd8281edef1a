"""Align, match, measure and estimate."""
