"""What may be shared of a result."""

from msgspec.structs import replace

from lesionscore.metrics.figure import Figure
from lesionscore.scoring.scores import Scores, Stratum

LEAST_SHARED = 5


def without_small_groups(scores: Scores, *, for_outsiders: bool = False) -> Scores:
    """A stratum of a few patients is case-level data. So is a reliability bin of a few cases.

    The total less the shown strata gives the hidden ones. So `for_outsiders`, more are hidden,
    until those too are enough.
    """
    strata = {
        column: _large_enough(values, for_outsiders) for column, values in scores.strata.items()
    }
    return replace(
        scores,
        metrics={name: _without_small_bins(figure) for name, figure in scores.metrics.items()},
        strata={column: values for column, values in strata.items() if values},
    )


def _large_enough(strata: dict[str, Stratum], for_outsiders: bool) -> dict[str, Stratum]:
    hidden, patients = set(), 0
    for value, part in sorted(strata.items(), key=lambda item: item[1].patients):
        if part.patients < LEAST_SHARED or (for_outsiders and 0 < patients < LEAST_SHARED):
            hidden.add(value)
            patients += part.patients
    return {value: part for value, part in strata.items() if value not in hidden}


def _without_small_bins(figure: Figure) -> Figure:
    return replace(
        figure, reliability=[part for part in figure.reliability if part.n >= LEAST_SHARED]
    )
