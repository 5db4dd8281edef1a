"""Estimates and percentile intervals from seeded resamples of patients (MET-11)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.metrics.definition import NOT_TESTED, SHARE
from lesionscore.metrics.figure import Figure, Figures
from lesionscore.metrics.metric import Metric, Weights
from lesionscore.progress import tracked

RESAMPLES = 1000
SEED = 2026
BATCH_CELLS = 2**22
SMALL_SAMPLE = 30
NEAR_LIMIT = 0.05
DIGITS = 12  # hides the last bits, which depend on the order of a sum


@dataclass(frozen=True)
class Panel:
    """Metrics over all cases, or over some."""

    metrics: Sequence[Metric]
    only: Bools | None = None

    def weights(self, drawn: Floats) -> Weights:
        """The drawn weights, with 0 for each case outside the panel."""
        return Weights(drawn if self.only is None else drawn * self.only[:, None])

    def sample(self, metric: Metric) -> Ints:
        """The part of a metric's sample that is inside the panel."""
        return metric.sample if self.only is None else metric.sample[self.only[metric.sample]]


def rounded(value: float) -> float | None:
    """The value rounded to `DIGITS` decimals, or None if it is not finite."""
    return round(float(value), DIGITS) + 0.0 if math.isfinite(value) else None


def draws(patient: Ints, resamples: int, seed: int = SEED, cells: int = 0) -> Iterator[Floats]:
    """Case weights in batches of resamples. All of a patient's cases are drawn together.

    `cells` is how much memory one resample needs, if more than its cases.
    """
    patients = int(patient.max()) + 1
    generator = np.random.default_rng(seed)
    batch = max(8, BATCH_CELLS // max(len(patient), cells))
    for done in range(0, resamples, batch):
        counts = [
            np.bincount(generator.integers(patients, size=patients), minlength=patients)
            for _ in range(min(batch, resamples - done))
        ]
        yield np.array(counts, np.float64).T[patient]


def resampled(
    panels: Sequence[Panel], patient: Ints, resamples: int, seed: int = SEED
) -> list[Floats]:
    """For each panel, one row a metric and one column a resample."""
    cells = (
        max((len(metric.sample) for panel in panels for metric in panel.metrics), default=0) // 8
    )
    found = [np.empty((len(panel.metrics), resamples)) for panel in panels]
    batches, done = draws(patient, resamples, seed, cells), 0
    for column in tracked(range(resamples), resamples, "Resampling"):
        if column < done:
            continue
        drawn = next(batches)
        done += drawn.shape[1]
        unmasked = Weights(drawn)  # shared, so that a metric in several panels is computed once
        for panel, values in zip(panels, found, strict=True):
            weights = unmasked if panel.only is None else panel.weights(drawn)
            for row, metric in enumerate(panel.metrics):
                values[row, column:done] = metric(weights)
    return found


def estimate(panel: Panel, patient: Ints) -> Figures:
    """Each metric's value and n, with the reason for a null."""
    weights = panel.weights(np.ones((len(patient), 1)))
    return {metric.name: _figure(metric, panel, weights, patient) for metric in panel.metrics}


def _figure(metric: Metric, panel: Panel, weights: Weights, patient: Ints) -> Figure:
    definition, sample = metric.definition, panel.sample(metric)
    figure = Figure(
        value=rounded(metric(weights)[0]),
        ci_low=None,
        ci_high=None,
        n=len(sample),
        unit=definition.unit,
        clause=definition.clause,
        direction=definition.direction,
        partner=definition.partner,
        family=definition.family,
    )
    if figure.value is None:
        is_tested = metric.testable is None or metric.testable(weights)[0] or len(sample) > 0
        figure.reason = metric.undefined if is_tested else NOT_TESTED
        return figure
    if metric.annotate and panel.only is None:
        metric.annotate(figure)
    if np.count_nonzero(np.bincount(patient[sample])) < SMALL_SAMPLE:
        figure.caution.append("small_sample")
    if definition.unit == SHARE and min(figure.value, 1 - figure.value) < NEAR_LIMIT:
        figure.caution.append("near_limit")
    return figure


def interval(values: Floats, level: float = 0.95) -> tuple[float | None, float | None]:
    """The percentile interval of the values that are not NaN. Both ends are None if all are."""
    defined = values[~np.isnan(values)]
    if not len(defined):
        return None, None
    low, high = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2])
    return rounded(low), rounded(high)


def add_intervals(
    figures: Sequence[Figures],
    panels: Sequence[Panel],
    patient: Ints,
    resamples: int,
    seed: int = SEED,
) -> None:
    """Give each defined figure its interval, and count the resamples in which it was undefined."""
    defined = [
        Panel(
            [metric for metric in panel.metrics if own[metric.name].value is not None], panel.only
        )
        for own, panel in zip(figures, panels, strict=True)
    ]
    if not resamples:
        return
    for own, panel, table in zip(
        figures, defined, resampled(defined, patient, resamples, seed), strict=True
    ):
        for metric, values in zip(panel.metrics, table, strict=True):
            figure = own[metric.name]
            figure.ci_low, figure.ci_high = interval(values)
            figure.undefined_resamples = int(np.isnan(values).sum())


def evaluate(metrics: Sequence[Metric], patient: Ints, resamples: int, seed: int = SEED) -> Figures:
    """Estimates with their intervals."""
    panel = Panel(metrics)
    figures = estimate(panel, patient)
    add_intervals([figures], [panel], patient, resamples, seed)
    return figures
