"""A target's subgroup: `centre=North`, `age>=65`, `size<6`, or `centre=*` for each value."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Floats, Ints
from lesionscore.matching.columns import STRATUM
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.metric import Compute, Metric, Weights
from lesionscore.scoring.groups.strata import SIZE, as_numbers, groups_of
from lesionscore.spelling import column_name, folded
from lesionscore.tracks.base import Track

EACH = "*"
FORM = re.compile(r"\s*(?P<column>[^<>=]+?)\s*(?P<sign>>=|<=|<|>|=)\s*(?P<value>[^<>=]+?)\s*")
NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)")


@dataclass(frozen=True)
class Condition:
    """`size` is the reference lesion's. Any other name is a column of the cases table.

    >>> str(Condition.parse("Slice Thickness <= 1.5"))
    'slice_thickness<=1.5'
    """

    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """Raises `WrongUsage` with the forms."""
        found = FORM.fullmatch(text)
        if found:
            parsed = cls(column_name(found["column"]), found["sign"], found["value"])
            is_named = parsed.sign == "=" and (parsed.column != SIZE or parsed.value == EACH)
            if is_named or (parsed.sign != "=" and NUMBER.fullmatch(parsed.value)):
                return parsed
        raise WrongUsage(
            Message(
                "{text!r} is not a subgroup. Write it like centre=North, centre=*, age>=65 or "
                "size<6.",
                text=text,
            )
        )

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{self.value}"

    def each(self, track: Track, outcomes: Outcomes) -> list["Condition | SizeClass"]:
        """With `*`, one for each subgroup of the result."""
        if self.column == SIZE:
            bounds = track.size_bounds(outcomes)[0]
            ends = zip([0, *bounds], [*bounds, math.inf], strict=True)
            return [SizeClass(*each) for each in ends]
        values = self._values(outcomes.cases)
        return [replace(self, value=name) for name, _ in groups_of(self.column, values)]

    def _values(self, cases: pl.DataFrame) -> pl.Series:
        absent = pl.repeat(None, len(cases), dtype=pl.String, eager=True)
        return cases.get_column(STRATUM + self.column, default=absent)

    def _range(self) -> tuple[float, float]:
        """From the first, and to under the second."""
        bound = float(self.value) + (2 * ROUNDING_SLACK if self.sign in (">", "<=") else 0)
        return (bound, math.inf) if ">" in self.sign else (-math.inf, bound)

    def members(self, cases: pl.DataFrame) -> Bools:
        """The cases that it takes in. By size, that may be any."""
        values = self._values(cases)
        if self.column == SIZE:
            return np.ones(len(cases), bool)
        if self.sign != "=":
            low, high = self._range()
            numbers = as_numbers(values).to_numpy()
            return np.asarray((numbers >= low) & (numbers < high))
        for name, members in groups_of(self.column, values):
            if name == self.value:
                return members
        alike = [
            each for each in values.drop_nulls().unique() if folded(each) == folded(self.value)
        ]
        return values.is_in(alike).fill_null(False).to_numpy()

    def metric(self, whole: Metric, track: Track, outcomes: Outcomes) -> Metric | None:
        """A metric within the subgroup. Some have no meaning by size (MET-12)."""
        if self.column == SIZE:
            return SizeClass(*self._range()).metric(whole, track, outcomes)
        return within(whole, self.members(outcomes.cases))


@dataclass(frozen=True)
class SizeClass:
    """The reference lesions from one size to under another."""

    low: float
    high: float

    def __str__(self) -> str:
        parts = [f"{SIZE}>={self.low:g}"] * (self.low > 0) + [
            f"{SIZE}<{self.high:g}"
        ] * math.isfinite(self.high)
        return ", ".join(parts)

    def members(self, cases: pl.DataFrame) -> Bools:
        """Any case may have such a lesion."""
        return np.ones(len(cases), bool)

    def metric(self, whole: Metric, track: Track, outcomes: Outcomes) -> Metric | None:
        """As its size stratum has it."""
        by_size = track.of_size(outcomes, self.low, self.high)
        return next((each for each in by_size if each.name == whole.name), None)


def within(metric: Metric, members: Bools) -> Metric:
    """The same metric, with no weight for any other case."""

    def inside(cases: Ints) -> Ints:
        return cases[members[cases]]

    def masked(compute: Compute) -> Compute:
        def compute_inside(weights: Weights) -> Floats:
            return compute(Weights(weights.cases * members[:, None]))

        return compute_inside

    worst = metric.worst
    return Metric(
        metric.definition,
        masked(metric.compute),
        inside(metric.sample),
        rarer_class=None if metric.rarer_class is None else inside(metric.rarer_class),
        parts=list(map(inside, metric.parts)),
        worst=worst and (inside(worst[0]), worst[1][members[worst[0]]]),
        unshown=metric.unshown and masked(metric.unshown),
    )
