"""Versioned rule files and their penalty graphs."""
