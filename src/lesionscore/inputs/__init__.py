"""Annotation packages and submissions, from their names to their gates."""
