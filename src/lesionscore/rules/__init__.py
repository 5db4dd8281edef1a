"""The rule file: its typed values, a declared task's matching block, and the penalty graph."""
