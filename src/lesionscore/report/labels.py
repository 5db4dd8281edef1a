"""Each label's figures over the cases: its means, and how its values are spread."""

from dataclasses import dataclass, replace

import numpy as np

from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.definition import SHARE, Definition
from lesionscore.report.cases.regions import measured_columns
from lesionscore.scoring.privacy.sharing import LEAST_SHARED
from lesionscore.scoring.results.scores import Scores
from lesionscore.tracks.base import Track

BINS = 24


@dataclass(frozen=True)
class Spread:
    """One label's values of one metric."""

    label: str
    metric: str  # the name of its mean in `scores.json`
    quartiles: list[float]
    bins: list[int]  # how many cases fall in each equal part of the axis


@dataclass(frozen=True)
class Distribution:
    """One metric, for every label, on one axis."""

    column: str
    definition: Definition
    axis: tuple[float, float]
    spreads: list[Spread]
    has_penalties: bool  # it is a distance, and some masks are empty

    def shareable(self, shared: Scores) -> "Distribution":
        """A bin or an end of the axis may be one case's value, so only quartiles stay.

        They go too where the `shared` scores hide the label's mean.
        """
        means = shared.values
        spreads = []
        for spread in self.spreads:
            is_shown = sum(spread.bins) >= LEAST_SHARED and means.get(spread.metric) is not None
            spreads.append(replace(spread, bins=[], quartiles=spread.quartiles if is_shown else []))
        values = [value for spread in spreads for value in spread.quartiles]
        return replace(self, spreads=spreads, axis=_axis(self.definition, values))


def _axis(definition: Definition, values: list[float]) -> tuple[float, float]:
    if definition.unit == SHARE:
        return 0.0, 1.0
    low = min(0.0, *values, 0.0)
    high = max(0.0, *values, 0.0)
    return low, high if high > low else 1.0


def distributions(track: Track, outcomes: Outcomes) -> list[Distribution]:
    """Of every metric that was measured on regions."""
    labels = outcomes.regions.partition_by("label", as_dict=True)
    found = []
    has_empty_side = bool(outcomes.regions["empty"].is_in(["reference", "prediction"]).any())
    for column, definition in measured_columns(track, outcomes).items():
        values = {
            str(label): rows[column].drop_nulls().drop_nans() for (label,), rows in labels.items()
        }
        axis = _axis(definition, [value for each in values.values() for value in each])
        spreads = [
            Spread(
                label,
                track.regions.prefix(label) + column,
                np.quantile(each.to_numpy(), [0.25, 0.5, 0.75]).tolist(),
                np.histogram(each.to_numpy(), BINS, axis)[0].tolist(),
            )
            for label, each in values.items()
            if len(each)
        ]
        has_penalties = definition.unit in ("mm", "px") and has_empty_side
        found.append(Distribution(column, definition, axis, spreads, has_penalties))
    return found
