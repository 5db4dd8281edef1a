"""Scoring of loose files, and other scorers' protocols under their own names."""
