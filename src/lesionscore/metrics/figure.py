"""A metric's value in a result."""

from typing import Literal

import msgspec

from lesionscore.metrics.definition import NOT_TESTED, Direction, Family

Caution = Literal["small_sample", "near_limit"]
Method = Literal["percentile", "beta", "gamma", "student", "skewed"]


class ReliabilityBin(msgspec.Struct, frozen=True):
    """One point of the reliability curve (MET-21)."""

    n: int
    probability: float  # the mean of those given
    observed: float  # the share that was positive


class Confusion(msgspec.Struct, frozen=True):
    """A row for each class of the reference, and a column for each class that was called.

    One more column counts what was not answered, or was given a class that the reference lacks.
    """

    classes: list[str]
    counts: list[list[int]]


class Figure(msgspec.Struct, kw_only=True, omit_defaults=True):
    """An entry under `metrics` in `scores.json`. A value that is None has a `reason`."""

    value: float | None
    ci_low: float | None
    ci_high: float | None
    n: int | None  # the size of its sample. A release has none (HID-1)
    unit: str
    clause: str
    direction: Direction
    partner: str | None = None
    family: Family = "main"
    reason: str | None = None
    subject: str | None = None  # a finding, or `case`: the figures of one share their counts
    # Of a level on a FROC or ROC curve: the score at which it is reached.
    threshold: float | msgspec.UnsetType | None = msgspec.UNSET
    reliability: list[ReliabilityBin] = []
    confusion: Confusion | None = None
    method: Method | None = None  # of the interval
    interval_reason: str | None = None  # why a value has no interval
    # Where a percentile interval covers too little. Only a public protocol keeps such a one.
    caution: list[Caution] = []
    undefined_resamples: int | None = None
    patients: int | None = None  # the fewest that it rests on; for an AUC, those of the rarer class
    mean_of: list[str] = []  # the figures of labels or classes that it is the plain mean of

    @property
    def is_tested(self) -> bool:
        return self.reason != NOT_TESTED


Figures = dict[str, Figure]
