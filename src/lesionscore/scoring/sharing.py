"""What may be shared of a result."""

from msgspec.structs import replace

from lesionscore.metrics.figure import Figure, Figures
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
    metrics = {name: _without_small_bins(figure) for name, figure in scores.metrics.items()}
    if for_outsiders and not scores.has_lesions:
        headline = {name: each for name, each in metrics.items() if name == scores.headline}
        metrics = _without_rare_labels(metrics) | headline
        for values in strata.values():
            for value, part in values.items():
                values[value] = replace(part, metrics=_without_rare_labels(part.metrics))
    return replace(
        scores,
        metrics=metrics,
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


def _without_rare_labels(figures: Figures) -> Figures:
    """The mean volume of a label that one patient has is that patient's own."""
    hidden = {"value": None, "ci_low": None, "ci_high": None, "reason": "too few cases to share"}
    return {
        name: replace(figure, **hidden) if 0 < figure.n < LEAST_SHARED else figure
        for name, figure in figures.items()
    }
