"""Reader studies (READ): who read what, and how the conditions compare."""
