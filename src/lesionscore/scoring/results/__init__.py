"""A result: its types, its tables, and its stored forms of every version."""
