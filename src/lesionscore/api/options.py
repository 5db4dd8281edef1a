"""The keywords that several functions share. The commands make their options from these."""

from lesionscore.inputs.options import Naming, PlainFiles, Reading
from lesionscore.rules.task_choices import TaskChoices


class LesionOptions(Reading, TaskChoices):
    """How to read plain files, and how to match their lesions."""


__all__ = ["LesionOptions", "Naming", "PlainFiles", "Reading", "TaskChoices"]
