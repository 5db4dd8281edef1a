"""The keywords that several functions share. The commands make their options from these."""

from lesionscore.inputs.options import Naming, Pairs, PlainFiles, Reading
from lesionscore.rules.names import CHALLENGES
from lesionscore.rules.task_choices import DeclaredChoices, TaskChoices


class PairOptions(Reading, Pairs):
    """How to read the two sides of a `quick` command."""


class LesionOptions(PairOptions, TaskChoices):
    """How to read plain files, and how to match their lesions."""


__all__ = [
    "CHALLENGES", "DeclaredChoices", "LesionOptions", "Naming", "PairOptions", "Pairs",
    "PlainFiles", "Reading", "TaskChoices",
]  # fmt: skip
