"""The `quick` commands: loose files, and other scorers' rules. Each ends in the same outcomes."""
