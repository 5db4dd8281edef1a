"""Other tools' files, turned into packages and submissions."""
