"""The subgroups of a result: by reference size, and by each column of the cases (MET-12)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Bools, Ints
from lesionscore.matching.columns import STRATUM
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.metrics.bootstrap import Panel
from lesionscore.tracks.base import Reported, Track

MAX_STRATA = 50
LEAST_CASES_AMONG_MANY = 5
SIZE = "size"


@dataclass(frozen=True)
class Subgroup:
    """One stratum to report: its column and value, and its cases."""

    column: str
    value: str
    cases: Ints
    panel: Panel


def subgroups(track: Track, outcomes: Outcomes, reported: Reported) -> list[Subgroup]:
    """The size strata, then those of the cases table. An empty one is left out."""
    found = list(_by_size(track, outcomes))
    for column, value, members in _by_column(outcomes.cases):
        found.append(
            Subgroup(column, value, np.flatnonzero(members), Panel(reported.by_stratum, members))
        )
    return found


def size_label(low: float, high: float) -> str:
    """The name of a size stratum.

    >>> size_label(0, 6), size_label(6, 10), size_label(10, math.inf)
    ('under 6', '6 to 10', 'from 10')
    """
    if not low:
        return f"under {high:g}"
    return f"from {low:g}" if high == math.inf else f"{low:g} to {high:g}"


def _by_size(track: Track, outcomes: Outcomes) -> Iterator[Subgroup]:
    bounds, unit = track.size_bounds(outcomes)
    for low, high in pairwise([0, *bounds, math.inf] if bounds else []):
        within = outcomes.of_size(low, high)
        rows = within.main.lesions if track.has_lesions else within.regions
        if len(rows):
            panel = Panel(track.of_size(outcomes, low, high))
            yield Subgroup(SIZE, f"{size_label(low, high)} {unit}", cases_of(rows), panel)


def _by_column(cases: pl.DataFrame) -> Iterator[tuple[str, str, Bools]]:
    """A number with many values is cut at its quartiles. Text keeps its most common values."""
    for name in sorted(name for name in cases.columns if name.startswith(STRATUM)):
        values = cases[name]
        numbers = values.str.replace(",", ".").cast(pl.Float64, strict=False)
        is_number = numbers.null_count() == values.null_count() and numbers.is_finite().all()
        if is_number and numbers.n_unique() > MAX_STRATA:
            quartile = np.searchsorted(np.nanquantile(numbers, [0.25, 0.5, 0.75]), numbers) + 1
            values = ("quartile " + pl.Series(quartile).cast(pl.String)).set(
                numbers.is_null(), None
            )
        counts = values.drop_nulls().alias("value").value_counts()
        counts = counts.sort("count", "value", descending=[True, False])
        if len(counts) > MAX_STRATA:
            counts = counts.filter(pl.col("count") >= LEAST_CASES_AMONG_MANY).head(MAX_STRATA)
        # A column of the user's that is named `size` must not be taken for our size strata.
        column = name.removeprefix(STRATUM)
        title = f"case_{column}" if column == SIZE else column
        for value in counts["value"].sort():
            yield title, value, values.eq_missing(value).to_numpy()
