"""Each comparison's difference, interval and p-value, and the verdicts over all of them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from lesionscore.fingerprint import scorer_version
from lesionscore.geometry.arrays import Floats
from lesionscore.messages import Message
from lesionscore.metrics import bootstrap
from lesionscore.metrics.bootstrap import Panel, rounded
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.metrics.intervals import difference_interval, percentile_interval
from lesionscore.metrics.metric import Metric, ratio
from lesionscore.study.compare import ALPHA, holm
from lesionscore.study.shift.results import Change, Shift, Side
from lesionscore.study.shift.samples import Sample
from lesionscore.study.shift.sides import (
    Choices,
    Group,
    NothingToCompare,
    Pairing,
    kind_of,
    pairings,
)
from lesionscore.study.subgroups import SHUFFLES, Shuffles

WORSE_BY = {"higher": -1, "lower": 1, "neither": 0}
# Enough shuffles that the smallest p-value is a tenth of what a verdict needs.
SHUFFLES_A_LEVEL = 10
MOST_SHUFFLES = 200_000
# A standing watch spends most of its 5% on so many first periods, and the rest on all later ones.
FIRST_PERIODS = 12
FIRST_SHARE = 0.8


def share_of_level(place: int) -> float:
    """Of a watch that has no end: what the period at this place, from 1, may use of the level.

    >>> round(sum(map(share_of_level, range(1, 100_000))), 3)
    1.0
    """
    if place <= FIRST_PERIODS:
        return FIRST_SHARE / FIRST_PERIODS
    return (1 - FIRST_SHARE) * FIRST_PERIODS / (place * (place - 1))


class _Sides:
    """Each group's values and resamples. Patients are drawn whole, once for all groups."""

    def __init__(
        self, sample: Sample, metrics: Sequence[Metric], pairs: Sequence[Pairing], resamples: int
    ) -> None:
        self._patient = sample.patient
        self._is_failed = sample.cases["delivery"].is_in(["missing", "invalid"]).fill_null(False)
        groups = {id(group): group for pair in pairs for group in (pair.baseline, pair.other)}
        self._panels = {key: Panel(metrics, group.members) for key, group in groups.items()}
        drawn = bootstrap.resampled(list(self._panels.values()), self._patient, resamples)
        self._drawn = dict(zip(groups, drawn, strict=True))

    def of(self, group: Group, at: int) -> tuple[Side, Floats]:
        """For the metric at this place."""
        panel = self._panels[id(group)]
        metric = panel.metrics[at]
        drawn = self._drawn[id(group)][at]
        side = Side(
            group.name,
            int(group.members.sum()),
            len(np.unique(self._patient[panel.sample(metric)])),
            int(self._is_failed.filter(pl.Series(group.members)).sum()),
            rounded(metric(panel.weights(np.ones((len(self._patient), 1))))[0]),
        )
        if side.value is not None:
            ends = bootstrap.interval_of(metric, panel, self._patient, side.value, drawn)
            side.ci_low, side.ci_high = _rounded_ends(ends[:2])
        return side, drawn


def _rounded_ends(ends: Sequence[float | None]) -> list[float | None]:
    return [None if end is None else rounded(end) for end in ends]


def _change(sample: Sample, sides: _Sides, pair: Pairing, metric: Metric, at: int) -> Change:
    baseline, of_baseline = sides.of(pair.baseline, at)
    other, of_other = sides.of(pair.other, at)
    first, second = (sample.patient[group.members] for group in (pair.baseline, pair.other))
    change = Change(
        metric=metric.name,
        within=pair.within,
        baseline=baseline,
        other=other,
        shared_patients=len(np.intersect1d(first, second)),
    )
    if baseline.value is None or other.value is None:
        return change
    change.difference = round(other.value - baseline.value, 12) + 0.0
    fewest = min(baseline.patients, other.patients)
    ends = difference_interval(metric.definition, change.difference, of_other - of_baseline, fewest)
    change.ci_low, change.ci_high = _rounded_ends(ends[:2])
    sign = WORSE_BY[metric.definition.direction] or -1
    if baseline.value:
        change.relative_drop = rounded(sign * change.difference / abs(baseline.value))
    if baseline.value and change.ci_low is not None:
        drops = ratio(sign * (of_other - of_baseline), np.abs(of_baseline))
        change.drop_ci_low, change.drop_ci_high = _rounded_ends(percentile_interval(drops)[:2])
    return change


def _gap(sign: int, values: Floats) -> Floats:
    difference = values[1] - values[0]
    return np.asarray(sign * difference if sign else np.abs(difference))


def _give_verdict(change: Change, metric: Metric) -> None:
    """As in MET-22, it needs both the p-value and the interval."""
    assert change.difference is not None and change.p_adjusted is not None
    holds_zero = change.ci_low is not None and change.ci_low <= 0 <= (change.ci_high or 0)
    worse_by = WORSE_BY[metric.definition.direction]
    if change.p_adjusted > ALPHA or holds_zero or not change.difference:
        change.verdict = "not distinguishable"
    elif not worse_by:
        change.verdict = "changed"
    else:
        change.verdict = "worse" if worse_by * change.difference > 0 else "better"


def find_shift(
    sample: Sample,
    choices: Choices,
    metric_names: Sequence[str] = (),
    resamples: int = RESAMPLES,
    *,
    is_standing: bool = False,
) -> Shift:
    """Holm's correction holds over every comparison and metric.

    A watch that `is_standing` is asked again as periods are added. Each period then has a fixed
    part of the level, so that asking again adds no false alarm.
    """
    kind = kind_of(sample, choices)
    pairs = pairings(sample, kind, choices)
    metrics = sample.chosen(metric_names)
    if not (pairs and metrics):
        raise NothingToCompare(
            Message("There is nothing to compare: the cases form only one group.")
        )
    resamples = bootstrap.usable_resamples(resamples or RESAMPLES)
    sides = _Sides(sample, metrics, pairs, resamples)
    changes = []
    tested = []
    for at, metric in enumerate(metrics):
        for place, pair in enumerate(pairs, 1):
            changes.append(_change(sample, sides, pair, metric, at))
            share = share_of_level(place) if is_standing else 1 / len(pairs)
            if changes[-1].difference is not None:
                tested.append((changes[-1], metric, pair, share / len(metrics)))
    for change, metric, pair, share in tested:
        groups = [np.flatnonzero(group.members) for group in (pair.baseline, pair.other)]
        sign = WORSE_BY[metric.definition.direction] if kind == "periods" else 0
        most = min(max(SHUFFLES, math.ceil(SHUFFLES_A_LEVEL / (ALPHA * share))), MOST_SHUFFLES)
        least = 0 if kind == "periods" else SHUFFLES
        p = Shuffles(metric, groups, sample.patient).p_value(partial(_gap, sign), least, most)
        change.p = round(p, 12)
        change.p_adjusted = round(min(p / share, 1.0), 12)
    if not is_standing:
        adjusted = holm(np.array([change.p for change, *_ in tested], float))
        for (change, *_), p in zip(tested, adjusted.tolist(), strict=True):
            change.p_adjusted = round(p, 12)
    for change, metric, *_ in tested:
        _give_verdict(change, metric)
    is_used = np.any([group.members for pair in pairs for group in pair[:2]], axis=0)
    return Shift(
        scorer=scorer_version(),
        kind=kind,
        by=choices.by,
        within=choices.within or (choices.by if kind == "sets" else None),
        has_labels=sample.has_labels,
        resamples=resamples,
        left_out_cases=int((sample.cases["real"].to_numpy() & ~is_used).sum()),
        changes=changes,
    )
