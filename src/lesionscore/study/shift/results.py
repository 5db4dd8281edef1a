"""What `shift` has found, as `shift.json` holds it. It names no case."""

from typing import Literal

import msgspec

FILE = "shift.json"
Kind = Literal["sets", "values", "perturbed", "periods"]
# `changed` is for a figure that has no better direction.
Verdict = Literal["worse", "better", "changed", "not distinguishable", "not tested"]


class Side(msgspec.Struct):
    """One metric in one set, subgroup or period."""

    name: str
    cases: int
    patients: int  # those whom the metric rests on
    undelivered: int
    value: float | None
    ci_low: float | None = None
    ci_high: float | None = None


class Change(msgspec.Struct, kw_only=True):
    """`difference` is the other side's value less the baseline's.

    `relative_drop` is how much worse that is, as a share of the baseline. A gain is negative.
    """

    metric: str
    within: str | None = None  # a value of the second column
    baseline: Side
    other: Side
    shared_patients: int
    difference: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    relative_drop: float | None = None
    drop_ci_low: float | None = None
    drop_ci_high: float | None = None
    p: float | None = None  # over periods, that of a fall; otherwise two-sided
    p_adjusted: float | None = None
    verdict: Verdict = "not tested"

    @property
    def is_alarm(self) -> bool:
        return self.verdict in ("worse", "changed")


class Shift(msgspec.Struct, kw_only=True):
    """Every comparison. The chance that any of its verdicts is false is at most 5%."""

    format: int = 1
    scorer: str
    kind: Kind
    inputs: list[str] = []  # each model and its labels, or their files
    by: str | None = None
    within: str | None = None
    has_labels: bool = True
    resamples: int
    left_out_cases: int = 0  # on neither side of any comparison
    changes: list[Change]

    @property
    def alarms(self) -> list[Change]:
        return [each for each in self.changes if each.is_alarm]
