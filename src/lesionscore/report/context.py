"""What a repository knows about a result, beyond the result itself."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lesionscore.metrics.figure import Figures


class PastScore(NamedTuple):
    """A model's score at one revision."""

    rev: str
    time: str
    package: str | None
    counts: dict[str, int]
    metrics: Figures


class Registered(NamedTuple):
    """What was registered for a track, and when."""

    time: str
    rules: str
    guideline: str
    test_freeze: str
    threshold_rule: str


class Departure(NamedTuple):
    """A way in which a result departs from its registration, and the facts to word it with."""

    kind: Literal["amended", "rules", "guideline", "late_package", "early_run", "threshold"]
    facts: dict[str, str | float | None]


class TestRun(NamedTuple):
    """One run of a model on a test set. `look` says which of the model's runs it is."""

    time: str
    set: str
    team: str
    model: str
    look: int
    reason: str | None


@dataclass(frozen=True)
class Context:
    """What a repository adds to a report: past scores, rejections, registration and test runs."""

    in_repository: bool = False
    versions: list[PastScore] = field(default_factory=list)  # of this model, oldest first
    rejections: dict[str, int] = field(default_factory=dict)
    registration: Registered | None = None
    departures: list[Departure] = field(default_factory=list)
    test_runs: list[TestRun] = field(default_factory=list)
