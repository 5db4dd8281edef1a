"""Changing a clone: under its lock, and on top of what others have published."""
