"""Scoring plain files, with no package. Each result is marked unversioned."""
