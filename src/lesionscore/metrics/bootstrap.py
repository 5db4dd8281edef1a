"""Estimates and intervals from seeded resamples of patients (MET-11)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.messages import in_english
from lesionscore.metrics.definition import NOT_TESTED, SHARE
from lesionscore.metrics.figure import Caution, Figure, Figures
from lesionscore.metrics.intervals import (
    LEAST_PATIENTS,
    TOO_FEW,
    Interval,
    covering_interval,
    percentile_interval,
    skewed_interval,
)
from lesionscore.metrics.metric import Metric, Part, Weights
from lesionscore.progress import tracked

LEAST_RESAMPLES = 100  # fewer cannot show a metric's spread

SEED = 2026
BATCH_CELLS = 2**20
SMALL_SAMPLE = 30
NEAR_LIMIT = 0.05
DIGITS = 12  # hides the last bits, which depend on the order of a sum


@dataclass(frozen=True)
class Panel:
    """Metrics over all cases, or over some."""

    metrics: Sequence[Metric]
    only: Bools | None = None

    def weights(self, drawn: Floats, part: Part | None = None) -> Weights:
        """The drawn weights, with 0 for each case outside the panel."""
        return Weights(drawn if self.only is None else drawn * self.only[:, None], part)

    def inside(self, cases: Ints) -> Ints:
        """Those of some cases that are inside the panel."""
        return cases if self.only is None else cases[self.only[cases]]

    def sample(self, metric: Metric) -> Ints:
        """The part of a metric's sample that is inside the panel."""
        return self.inside(metric.sample)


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
        count = min(batch, resamples - done)
        drawn = generator.integers(patients, size=(count, patients))
        drawn += np.arange(count)[:, None] * patients
        counts = np.bincount(drawn.ravel(), minlength=count * patients).reshape(count, patients)
        yield counts.astype(np.float64).T[patient]


def resampled(
    panels: Sequence[Panel], patient: Ints, resamples: int, seed: int = SEED
) -> list[Floats]:
    """For each panel, one row a metric and one column a resample."""
    cells = (
        max((len(metric.sample) for panel in panels for metric in panel.metrics), default=0) // 8
    )
    found = [np.empty((len(panel.metrics), resamples)) for panel in panels]
    batches = draws(patient, resamples, seed, cells)
    parts = [None if panel.only is None else Part(panel.only) for panel in panels]
    done = 0
    for column in tracked(range(resamples), resamples, "Resampling"):
        if column < done:
            continue
        drawn = next(batches)
        done += drawn.shape[1]
        unmasked = Weights(drawn)  # shared, so that a metric in several panels is computed once
        for panel, part, values in zip(panels, parts, found, strict=True):
            weights = panel.weights(drawn, part) if part else unmasked
            for row, metric in enumerate(panel.metrics):
                values[row, column:done] = metric(weights)
    return found


def estimate(panel: Panel, patient: Ints) -> Figures:
    """Each metric's value and n, with the reason for a null."""
    weights = panel.weights(np.ones((len(patient), 1)))
    return {metric.name: _figure(metric, panel, weights, patient) for metric in panel.metrics}


def _fewest_patients(metric: Metric, panel: Panel, patient: Ints) -> int:
    samples = [metric.sample] if metric.rarer_class is None else [metric.sample, metric.rarer_class]
    return min(int(np.count_nonzero(np.bincount(patient[panel.inside(each)]))) for each in samples)


def _figure(metric: Metric, panel: Panel, weights: Weights, patient: Ints) -> Figure:
    definition = metric.definition
    sample = panel.sample(metric)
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
        subject=definition.subject,
    )
    if figure.value is None:
        is_tested = metric.testable is None or metric.testable(weights)[0] or len(sample) > 0
        figure.reason = in_english(metric.undefined) if is_tested else NOT_TESTED
        return figure
    figure.patients = _fewest_patients(metric, panel, patient)
    if panel.only is None:
        figure.mean_of = list(metric.mean_of)
    if metric.annotate and panel.only is None:
        metric.annotate(figure)
    return figure


def usable_resamples(asked: int) -> int:
    """How many resamples are drawn when so many are asked for.

    >>> usable_resamples(0), usable_resamples(5), usable_resamples(1000)
    (0, 100, 1000)
    """
    return max(asked, LEAST_RESAMPLES) if asked else 0


def interval_of(
    metric: Metric,
    panel: Panel,
    patient: Ints,
    value: float,
    values: Floats,
    times: Ints | None = None,
) -> Interval:
    """From a metric's resampled `values`. `times` is how often a study holds each patient."""
    times = np.ones(int(patient.max()) + 1, np.int64) if times is None else times

    def patients_of(cases: Ints) -> int:
        return int(times[np.bincount(patient[panel.inside(cases)], minlength=len(times)) > 0].sum())

    items = np.bincount(patient[panel.sample(metric)], minlength=len(times))
    if times[items > 0].sum() < (1 if metric.definition.is_proportion else LEAST_PATIENTS):
        return Interval(reason=TOO_FEW)
    # Kish's effective number: a patient who holds most of the items is nearly the only one.
    patients = float((times @ items) ** 2 / (times @ items**2))
    if len(metric.parts) > 1:
        sizes = np.array(list(filter(None, map(patients_of, metric.parts))))
        # As many patients would give a plain mean the same variance.
        patients = min(patients, float(len(sizes) ** 2 / (1 / sizes).sum()))
    if metric.rarer_class is not None:
        patients = min(patients, 2.0 * max(1, patients_of(metric.rarer_class)))
    if metric.worst is not None:
        cases, worst = metric.worst
        ceiling = float((worst if panel.only is None else worst[panel.only[cases]]).max(initial=0))
        if ceiling > value:
            return skewed_interval(value, values, patients, ceiling)
    interval = covering_interval(metric.definition, value, values, patients)
    if metric.unshown is None or interval.low is None or interval.high is None:
        return interval
    shift = float(metric.unshown(panel.weights(times[patient, None].astype(np.float64)))[0])
    low = max(metric.definition.limits[0], interval.low + min(shift, 0))
    return interval._replace(low=low, high=interval.high + max(shift, 0))


def _cautions(figure: Figure, patients: Ints) -> list[Caution]:
    cautions: list[Caution] = ["small_sample"] if len(np.unique(patients)) < SMALL_SAMPLE else []
    value = figure.value or 0.0
    if figure.unit == SHARE and min(value, 1 - value) < NEAR_LIMIT:
        cautions.append("near_limit")
    return cautions


def add_intervals(
    figures: Sequence[Figures],
    panels: Sequence[Panel],
    patient: Ints,
    resamples: int,
    seed: int = SEED,
    *,
    percentiles_only: bool = False,
) -> None:
    """Give each defined figure its interval, and count the resamples in which it was undefined."""
    resamples = usable_resamples(resamples)
    defined = [
        Panel(
            [metric for metric in panel.metrics if of_panel[metric.name].value is not None],
            panel.only,
        )
        for of_panel, panel in zip(figures, panels, strict=True)
    ]
    if not resamples:
        return
    for of_panel, panel, table in zip(
        figures, defined, resampled(defined, patient, resamples, seed), strict=True
    ):
        for metric, values in zip(panel.metrics, table, strict=True):
            figure = of_panel[metric.name]
            if percentiles_only:
                interval = percentile_interval(values)
                figure.caution = _cautions(figure, patient[panel.sample(metric)])
            else:
                interval = interval_of(metric, panel, patient, figure.value or 0.0, values)
            if interval.low is not None and interval.high is not None:
                figure.ci_low = rounded(interval.low)
                figure.ci_high = rounded(interval.high)
            figure.method = interval.method
            figure.interval_reason = interval.reason
            figure.undefined_resamples = int(np.isnan(values).sum())


def evaluate(
    metrics: Sequence[Metric],
    patient: Ints,
    resamples: int,
    seed: int = SEED,
    only: Bools | None = None,
    *,
    percentiles_only: bool = False,
) -> Figures:
    """Estimates with their intervals, over all cases or `only` some."""
    panel = Panel(metrics, only)
    figures = estimate(panel, patient)
    add_intervals([figures], [panel], patient, resamples, seed, percentiles_only=percentiles_only)
    return figures
