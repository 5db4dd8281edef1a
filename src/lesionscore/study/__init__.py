"""Comparison, attribution, fragility, agreement and the choice of a threshold."""
