"""Means over cases, with what must stand beside them (MET-4, MET-11)."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.matching.outcomes import cases_of
from lesionscore.messages import Message
from lesionscore.metrics.definition import AMOUNTS, LENGTH, MEDIAN, NONEMPTY, Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean, median

NEVER_BOTH = Message("no case has it on both sides")
UNSEEN_FACTOR = 2.0  # a case that the sample lacks may score so many times its largest value

Units = tuple[str, str]  # of lengths, and of volumes


def both_present(definition: Definition) -> Definition:
    """A mean without the cases where one side is empty.

    >>> both_present(Definition("label_2_dice", "MET-1")).name
    'label_2_dice_nonempty'
    """
    partner = definition.partner and definition.partner + NONEMPTY
    return replace(definition, name=definition.name + NONEMPTY, partner=partner, clause="MET-4")


def median_beside(definition: Definition) -> Definition:
    """The median that stands beside a mean distance.

    >>> median_beside(Definition("label_2_hd95_mm", "MET-2", LENGTH)).name
    'label_2_hd95_mm_median'
    """
    return replace(definition, name=definition.name + MEDIAN, partner=None, clause="MET-11")


def worst_of(
    definition: Definition, cases: Ints, values: Floats, missed: Floats | None = None
) -> tuple[Ints, Floats] | None:
    """For `Metric.worst`. `missed` is the distance that each row would get for an empty mask.

    The definition is in mm or ml. A value of another unit has its own limits, and needs none.
    """
    if definition.is_signed or definition.unit not in (LENGTH, *AMOUNTS):
        return None
    largest = UNSEEN_FACTOR * values
    if missed is None or definition.unit != LENGTH:
        return cases, largest
    return cases, np.where(np.isnan(missed), largest, np.fmax(missed, values))


@dataclass(frozen=True)
class CaseValues:
    """One figure of one region, in each case that counts for its mean."""

    cases: Ints
    values: Floats
    is_whole: Bools  # both sides have the region, so its distance is measured and no penalty
    missed: Floats  # the penalty, in each case

    @classmethod
    def of(cls, rows: pl.DataFrame, column: str) -> "CaseValues":
        """From rows of regions, each with its `missed_distance`."""
        is_whole = rows["empty"].is_null().to_numpy()
        missed = rows["missed_distance"].cast(pl.Float64).to_numpy()
        return cls(cases_of(rows), rows[column].to_numpy(), is_whole, missed)

    def mean(self, definition: Definition, units: Units, undefined: str) -> Metric:
        """Over every row. A total miss stays in."""
        return Metric(
            definition.in_unit(*units),
            mean(self.cases, self.values),
            self.cases,
            undefined,
            worst=worst_of(definition, self.cases, self.values, self.missed),
        )

    def nonempty_mean(self, definition: Definition, units: Units) -> Metric:
        """Over the rows where both sides have the region."""
        cases = self.cases[self.is_whole]
        values = self.values[self.is_whole]
        return Metric(
            both_present(definition.in_unit(*units)),
            mean(cases, values),
            cases,
            NEVER_BOTH,
            worst=worst_of(definition, cases, values),
        )

    def median(self, definition: Definition, units: Units, undefined: str) -> Metric:
        """Over every row."""
        named = median_beside(definition.in_unit(*units))
        return Metric(named, median(self.cases, self.values), self.cases, undefined)
