"""Whether one model really beats another: paired differences, their p-values and the ranking."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations

import msgspec
import numpy as np

from lesionscore.errors import WrongUsage
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.bootstrap import (
    SEED,
    Panel,
    estimate,
    resampled,
    rounded,
    usable_resamples,
)
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.metrics.intervals import difference_interval
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.placements import delong_p
from lesionscore.protocols.registry import scorer_of
from lesionscore.scoring.groups.patients import patients_by_id
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import shared_headline, shared_metrics
from lesionscore.scoring.steps.estimate import all_metrics
from lesionscore.study.comparable import comparable
from lesionscore.study.scales import pooled_metrics
from lesionscore.study.swaps import SwapTest
from lesionscore.study.targets import Tested, charged_outcomes

ALPHA = 0.05
SAME = Message("not distinguishable")


class PairedDifference(msgspec.Struct, kw_only=True):
    """One metric of the `first` model, minus that of the `second`."""

    metric: str
    first: str
    second: str
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    patients: int  # those whom the metric rests on, for either model
    p: float
    verdict: str
    p_adjusted: float
    # The test favours one model, but that may come from the cases which it did not deliver.
    rests_on_failures: bool = False
    delong_p: float | None = None  # of two AUCs, where each patient has one case (DIAG-5)


class Place(msgspec.Struct):
    """A model's rank, and in what share of the resamples it keeps that rank, or comes first."""

    model: str
    value: float | None
    rank: int
    keeps_rank: float
    comes_first: float
    rank_shares: list[float]  # of each rank, from the first


class Comparison(msgspec.Struct, kw_only=True):
    """Several models on the same cases: their ranking, and their paired differences."""

    format: int = 1
    package: str | None = None
    resamples: int
    patients: int
    ranked_by: str
    ranking: list[Place]
    same_ranking: float
    comparisons: list[PairedDifference]
    undelivered: dict[str, int] = {}  # the missing and invalid cases of each model that has any


def holm(p_values: Floats) -> Floats:
    """Holm's adjusted p-values, which hold the chance of any false verdict at the level.

    >>> holm(np.array([0.04, 0.01, 0.6])).round(2).tolist()
    [0.08, 0.03, 0.6]
    """
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(
        max=1
    )
    return adjusted


def could_tell(patients: int, comparisons: int) -> bool:
    """Whether the least p-value that so many patients allow would pass Holm's correction.

    >>> could_tell(6, 1), could_tell(6, 2), could_tell(5, 1)
    (True, False, False)
    """
    return 2.0 ** (1 - patients) * comparisons <= ALPHA


def compare_metrics(
    models: Mapping[str, Sequence[Metric]],
    pooled: Sequence[Metric],
    patient: Ints,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    *,
    against_first: bool = False,
) -> Comparison:
    """Each model gives the same metrics, and `pooled` has them over all the models' stacked cases.

    The ranking is by the first metric. A verdict needs both the adjusted p-value and an interval
    without 0 (MET-22). With `against_first`, only the first model is paired with the others.
    """
    names = list(models)
    panels = [Panel(metrics) for metrics in models.values()]
    metrics = panels[0].metrics
    pairs = list(combinations(range(len(names)), 2))
    if against_first:
        pairs = [pair for pair in pairs if pair[0] == 0]
    resamples = usable_resamples(resamples or RESAMPLES)
    values = np.array(
        [[figure.value for figure in estimate(panel, patient).values()] for panel in panels], float
    )
    draws = np.array(resampled(panels, patient, resamples, seed))
    signs = [-1 if metric.definition.direction == "lower" else 1 for metric in metrics]
    p_values, tested_signs = SwapTest(pooled, len(names), patient, seed).p_values(pairs)
    # A test that points the other way, or at no difference, says nothing for the one that is seen.
    seen = np.array([values[first] - values[second] for first, second in pairs]).T.round(12)
    p_values[~(seen * tested_signs > 0)] = 1.0
    adjusted = holm(p_values.ravel()).reshape(p_values.shape)

    rows = []
    for at, metric in enumerate(metrics):
        samples = [np.unique(patient[panel.metrics[at].sample]) for panel in panels]
        for number, (first, second) in enumerate(pairs):
            difference = round(values[first, at] - values[second, at], 12)
            patients = len(np.union1d(samples[first], samples[second]))
            drawn_differences = draws[first, at] - draws[second, at]
            ends = difference_interval(metric.definition, difference, drawn_differences, patients)
            low, high = (None if end is None else rounded(end) for end in ends[:2])
            is_clear = adjusted[at, number] <= ALPHA
            # There is no interval where every patient shows the same difference.
            if low is not None and high is not None:
                is_clear &= not low <= 0 <= high
            better = names[first if signs[at] * difference > 0 else second]
            is_neutral = metric.definition.direction == "neither"
            verdict = (
                Message("{better} is higher", better=better)
                if is_neutral
                else Message("{better} is better", better=better)
            )
            row = PairedDifference(
                metric=metric.name,
                first=names[first],
                second=names[second],
                difference=rounded(difference),
                ci_low=low,
                ci_high=high,
                patients=patients,
                p=round(float(p_values[at, number]), 12),
                p_adjusted=round(float(adjusted[at, number]), 12),
                verdict=verdict if is_clear else SAME,
                delong_p=_delong(panels[first].metrics[at], panels[second].metrics[at], patient),
            )
            rows.append(row)

    # Of a bias, the best is the one nearest to 0.
    leading = metrics[0].definition
    rank, drawn = (
        _ranks(-np.abs(of_first - leading.ideal) if leading.is_signed else signs[0] * of_first)
        for of_first in (values[:, 0], draws[:, 0])
    )
    ranking = [
        Place(
            names[at],
            rounded(values[at, 0]),
            int(rank[at]),
            _share(drawn[at] == rank[at]),
            _share(drawn[at] == 1),
            [_share(drawn[at] == place + 1) for place in range(len(names))],
        )
        for at in np.argsort(rank, kind="stable")
    ]
    return Comparison(
        resamples=resamples,
        patients=int(patient.max()) + 1,
        ranked_by=metrics[0].name,
        ranking=ranking,
        same_ranking=_share((drawn == rank[:, None]).all(axis=0)),
        comparisons=rows,
    )


def _delong(first: Metric, second: Metric, patient: Ints) -> float | None:
    if first.ranking is None or second.ranking is None:
        return None
    if np.bincount(patient[first.ranking.case], minlength=1).max() > 1:
        return None
    return delong_p(first.ranking, second.ranking)


def _share(holds: np.ndarray) -> float:
    return round(float(holds.mean()), 12)


def _ranks(scores: Floats) -> Ints:
    """From 1 for the highest, along the first axis. Equal scores share a rank."""
    scores = np.nan_to_num(scores.round(12), nan=-np.inf)
    return np.asarray(1 + (scores[None] > scores[:, None]).sum(axis=1))


def compare(
    results: Mapping[str, Result],
    metrics: Sequence[str] = (),
    resamples: int = RESAMPLES,
    metrics_of: Callable[[Outcomes], Mapping[str, Metric]] | None = None,
    *,
    against_first: bool = False,
) -> Comparison:
    """Results on one reference under one rule file, by the names to show.

    `metrics_of` gives the metrics of some outcomes; by default, those of the track.
    """
    if len(results) < 2:
        raise WrongUsage(Message("Give at least two different results to compare."))
    scored = comparable(results)
    summaries = [result.summary for result in results.values()]
    rules, outcomes = next(iter(scored.values()))
    metrics_of = metrics_of or partial(all_metrics, scorer_of(rules))
    available = {name: metrics_of(of_model) for name, (_, of_model) in scored.items()}
    shared = [
        name
        for name in shared_metrics(*summaries)
        if all(name in of_model for of_model in available.values())
    ]
    wanted = list(dict.fromkeys(metrics or [shared_headline(*summaries) or Message("any metric")]))
    if wanted == ["all"]:
        wanted = shared
    if unknown := [metric for metric in wanted if metric not in shared]:
        raise WrongUsage(
            Message(
                "Not every result has a value for {unknown}. Choose from {shared}.",
                unknown=", ".join(unknown),
                shared=", ".join(shared),
            )
        )
    every = [of_model for _, of_model in scored.values()]
    pooled = pooled_metrics(every, metrics_of, wanted)
    models = {name: [of_model[metric] for metric in wanted] for name, of_model in available.items()}
    comparison = compare_metrics(
        models, pooled, patients_by_id(outcomes), resamples, against_first=against_first
    )
    comparison.package = summaries[0].provenance.package
    failures = {name: result.summary.undelivered_cases for name, result in results.items()}
    comparison.undelivered = {name: count for name, count in failures.items() if count}
    charged = {name: metrics_of(charged_outcomes(results[name])) for name in comparison.undelivered}
    for row in (row for row in comparison.comparisons if row.verdict != SAME):
        if _rests_on_failures(row, results, available, charged):
            row.verdict = SAME
            row.rests_on_failures = True
    return comparison


def _rests_on_failures(
    row: PairedDifference,
    results: Mapping[str, Result],
    metrics: Mapping[str, Mapping[str, Metric]],
    charged: Mapping[str, Mapping[str, Metric]],
) -> bool:
    """A winner with undelivered cases must also win in each way that MET-23 asks of a target."""
    is_higher = metrics[row.first][row.metric].definition.direction != "lower"
    winner = row.first
    loser = row.second
    if ((row.difference or 0) > 0) != is_higher:
        winner, loser = loser, winner
    outcomes = results[winner].outcomes
    if winner not in charged or outcomes is None:
        return False
    of_winner = metrics[winner][row.metric]
    rival = metrics[loser][row.metric]
    further_tests = Tested(of_winner, rival, patients_by_id(outcomes)).without_help(
        charged[winner].get(row.metric, of_winner), ~outcomes.is_undelivered, is_higher=is_higher
    )
    return not all(each.stays_clear_of_zero(is_higher=is_higher) for each in further_tests.values())
