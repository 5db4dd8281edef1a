"""Packages and submissions: their names, seals, tables and gates."""
