"""The case-level part of a report: its lists of lesions and masks, and what the viewer draws."""
