"""One case's masks: which files they are, and how they are read."""
