"""The cases that a rule file's owner writes beside it, and their check."""
