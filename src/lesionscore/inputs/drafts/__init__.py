"""The Draft that every source fills, and what becomes of it: it is written, or it is scored."""
