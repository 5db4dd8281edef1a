"""Acceptance tests: whether a result's interval clears a target that was fixed in advance."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from lesionscore.errors import Rejected, WrongUsage
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.metrics.bootstrap import SEED, Panel, draws, interval_of, rounded
from lesionscore.metrics.definition import LIMITS, RESAMPLES, UNLIMITED
from lesionscore.metrics.intervals import (
    Interval,
    acceptance_interval,
    cautious_difference_interval,
)
from lesionscore.metrics.metric import Metric, Weights
from lesionscore.protocols.registry import scorer_of
from lesionscore.rules.checks import suggestion
from lesionscore.scoring.estimate import all_metrics
from lesionscore.scoring.patients import patients_by_id
from lesionscore.scoring.result import Result
from lesionscore.study.comparable import comparable

NUMBER = r"(?:\d+\.?\d*|\.\d+)"
TARGET = re.compile(
    rf"\s*(?P<metric>[\w.-]+)\s*(?P<sign>>=|<=)\s*"
    rf"(?:(?P<bound>-?{NUMBER})|(?P<rival>.+?)\s*(?P<margin>[+-]\s*{NUMBER}))\s*"
)
NO_VALUE, NO_RIVAL = "the result has no value for it", "the other model cannot be compared with it"
LATE = "registered after this model's test run"
NO_INTERVAL = "the value has no interval"


@dataclass(frozen=True)
class Target:
    """A bound on a metric or, with a `rival`, on its difference from another model's.

    >>> Target.parse("sensitivity ≥ 0.8").bound, Target.parse("mean_dice>=team/u-net-0.03").rival
    (0.8, 'team/u-net')
    """

    metric: str
    is_lower_bound: bool
    bound: float
    rival: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Target":
        """Raises `WrongUsage` with the two forms."""
        found = TARGET.fullmatch(text.replace("≥", ">=").replace("≤", "<="))
        if not found:
            raise WrongUsage(
                f"{text!r} is not a target. "
                "Write a metric, >= or <=, and a plain number, in quotes: "
                "'sensitivity>=0.8'. For non-inferiority, write 'mean_dice>=team/model-0.03'."
            )
        bound = float((found["bound"] or found["margin"]).replace(" ", ""))
        return cls(found["metric"], found["sign"] == ">=", bound, found["rival"])

    def __str__(self) -> str:
        bound = np.format_float_positional(self.bound, trim="-", sign=bool(self.rival))
        return f"{self.metric}{'>=' if self.is_lower_bound else '<='}{self.rival or ''}{bound}"

    def is_cleared_by(self, low: float, high: float) -> bool:
        """Whether a whole interval lies on the right side of the bound."""
        return low >= self.bound if self.is_lower_bound else high <= self.bound

    def refuse_unknown(self, limits: dict[str, tuple[float, float]]) -> None:
        """`limits` has each known metric's least and greatest value."""
        if self.metric not in limits:
            raise WrongUsage(
                f"There is no metric {self.metric}: {suggestion(self.metric, limits)}."
            )
        least, most = limits[self.metric]
        if self.rival:
            least, most = least - most, most - least
        if not least < self.bound < most:
            raise WrongUsage(f"The bound of {self} must lie between {least:g} and {most:g}.")


class Verdict(msgspec.Struct):
    """For a target with a rival, the value is the difference from that model's."""

    target: str
    status: Literal["met", "not met", "not tested"]
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    reason: str | None = None
    is_late: bool = False  # it was registered only after this model had run on the test set


@dataclass(frozen=True)
class Tested:
    """What a target is tested on: one model's metric, or two models' on the same patients."""

    own: Metric
    rival: Metric | None
    patient: Ints

    @classmethod
    def of(cls, name: str, result: Result, rival: Result | None) -> "Tested":
        """Raises `Rejected` if they lack their outcomes, or rest on different references."""
        scored = comparable({"the result": result} | ({"its rival": rival} if rival else {}))
        own, *other = (all_metrics(scorer_of(rules), part)[name] for rules, part in scored.values())
        return cls(own, other[0] if other else None, patients_by_id(scored["the result"][1]))

    def values(self, drawn: Floats) -> Floats:
        """One for each column of case weights."""
        weights = Weights(drawn)
        return self.own(weights) - self.rival(weights) if self.rival else self.own(weights)

    def interval(self, value: float, resampled: Floats, times: Ints | None = None) -> Interval:
        """`times` says how often each patient is in the sample; by default, once."""
        if self.rival is None:
            plain = interval_of(self.own, Panel([]), self.patient, value, resampled, times)
            if plain.low is None or plain.high is None:
                return plain
            sample, limits = self.patient[self.own.sample], self.own.definition.limits
            count = len(sample) if times is None else int(times[sample].sum())
            return Interval(*acceptance_interval(value, plain.low, plain.high, count, limits))
        informing = np.unique(self.patient[np.concatenate([self.own.sample, self.rival.sample])])
        patients = len(informing) if times is None else int(times[informing].sum())
        return cautious_difference_interval(self.own.definition, value, resampled, patients)


def check_targets(
    result: Result, targets: Sequence[Target], find_rival: Callable[[str], Result | None]
) -> list[Verdict]:
    """Each target's verdict. `find_rival` gives another model's result by its name, if it can."""
    return [
        _verdict(result, each, find_rival(each.rival) if each.rival else None) for each in targets
    ]


def _verdict(result: Result, target: Target, rival: Result | None) -> Verdict:
    figure = result.summary.metrics.get(target.metric)
    if figure is None or figure.value is None:
        return Verdict(str(target), "not tested", reason=NO_VALUE)
    value, low, high = figure.value, figure.ci_low, figure.ci_high
    if target.rival and (rival is None or rival.values.get(target.metric) is None):
        return Verdict(str(target), "not tested", reason=NO_RIVAL)
    # A public protocol's own interval covers too little where it is marked so.
    if rival or figure.caution:
        try:
            tested = Tested.of(target.metric, result, rival)
        except Rejected:
            return Verdict(str(target), "not tested", reason=NO_RIVAL if rival else NO_INTERVAL)
        value = float(tested.values(np.ones((len(tested.patient), 1)))[0])
        resampled = np.hstack([*map(tested.values, draws(tested.patient, RESAMPLES, SEED))])
        low, high, *_ = tested.interval(value, resampled)
    elif low is not None and high is not None:
        limits = LIMITS.get(figure.unit, UNLIMITED if low < 0 else (0.0, math.inf))
        low, high = acceptance_interval(value, low, high, figure.n, limits)
    if low is None or high is None or math.isnan(value):
        return Verdict(str(target), "not tested", rounded(value), reason=NO_INTERVAL)
    is_met = target.is_cleared_by(low, high)
    ends = rounded(low), rounded(high)
    return Verdict(str(target), "met" if is_met else "not met", rounded(value), *ends)
