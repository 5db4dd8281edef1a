"""What may be shared of a result."""

from msgspec.structs import replace

from lesionscore.metrics.figure import Figure
from lesionscore.scoring.scores import Scores

LEAST_SHARED = 5


def without_small_groups(scores: Scores) -> Scores:
    """A stratum of a few patients is case-level data. So is a reliability bin of a few cases."""
    strata = {
        column: {value: part for value, part in values.items() if part.patients >= LEAST_SHARED}
        for column, values in scores.strata.items()
    }
    return replace(
        scores,
        metrics={name: _without_small_bins(figure) for name, figure in scores.metrics.items()},
        strata={column: values for column, values in strata.items() if values},
    )


def _without_small_bins(figure: Figure) -> Figure:
    return replace(
        figure, reliability=[part for part in figure.reliability if part.n >= LEAST_SHARED]
    )
