"""The documents of a reader study, of a shift, and of an acceptance test."""
