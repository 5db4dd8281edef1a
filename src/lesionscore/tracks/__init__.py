"""One module for each track, over shared code that never asks which track it serves."""
