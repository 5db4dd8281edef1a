"""What `check` and `seal` return."""

from lesionscore.inputs.contents import Package, Submission

__all__ = ["Package", "Submission"]
