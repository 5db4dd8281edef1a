"""Models' confidences on one scale, so that swapping their results compares like with like.

An AUC or a CPM depends on the order of a model's confidences alone. Mixed as they are, the numbers
of a bold model would outrank those of a shy one on every patient, though both order them alike.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats
from lesionscore.matching.columns import ATTRIBUTE, SCORE
from lesionscore.matching.outcomes import Matched, Outcomes
from lesionscore.metrics.metric import Metric, Weights
from lesionscore.study.stacking import stacked

TRIALS = 6
CASE_SCORES = ("not_human_probability", "stitched_probability")


Ranking = Callable[[Floats], Floats]


def _by_rank(known: Floats, *, keeps_zero: bool) -> Ranking:
    """1 for the highest of some values, 1/2 for the next, and so on.

    >>> scores = np.array([0.9, 0.6, 0.0, 0.0])
    >>> [_by_rank(scores, keeps_zero=each)(scores).tolist() for each in (False, True)]
    [[1.0, 0.5, 0.25, 0.25], [1.0, 0.5, 0.0, 0.0]]
    """
    ordered = np.sort(known[~np.isnan(known)])

    def ranked(values: Floats) -> Floats:
        at_or_above = len(ordered) - np.searchsorted(ordered, values)
        is_ranked = values > 0 if keeps_zero else values >= 0
        return np.where(is_ranked, 1 / np.maximum(at_or_above, 0.5), values)

    return ranked


def _with(rows: pl.DataFrame, name: str, rank: Ranking) -> pl.DataFrame:
    return rows.with_columns(pl.Series(name, rank(rows[name].to_numpy()), nan_to_null=True))


def _ranked(outcomes: Outcomes, *, with_attributes: bool, keeps_zero: bool) -> Outcomes:
    def among_itself(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        return _with(rows, name, _by_rank(rows[name].to_numpy(), keeps_zero=keeps_zero))

    cases = outcomes.cases
    sources = [task.predictions["confidence"] for task in outcomes.tasks.values()]
    # Where only some cases have a probability, it is weighed against the others' confidences.
    shares_a_scale = cases.filter("real", delivery="delivered")["case_probability"].has_nulls()
    if shares_a_scale:
        sources.append(cases["case_probability"])
    rank = _by_rank(pl.concat(sources).to_numpy(), keeps_zero=keeps_zero)

    def of_task(task: Matched) -> Matched:
        predictions = _with(task.predictions, "confidence", rank)
        for name, kind in predictions.schema.items():
            if with_attributes and name.startswith(ATTRIBUTE) and kind == pl.Float64:
                predictions = among_itself(predictions, name)
        pairs, gains = (_with(rows, "confidence", rank) for rows in (task.pairs, task.gains))
        return replace(task, predictions=predictions, pairs=pairs, gains=gains)

    if shares_a_scale:
        cases = _with(cases, "case_probability", rank)
    else:
        cases = among_itself(cases, "case_probability")
    # A finding's scores may be negative, and none ties with an absent one.
    ranks = pl.selectors.starts_with(SCORE).as_expr().rank("max", descending=True)
    cases = cases.with_columns((1 / ranks).name.keep())
    duplicates = outcomes.duplicates
    if with_attributes:
        for name in CASE_SCORES:
            cases = among_itself(cases, name)
        duplicates = among_itself(duplicates, "probability")
    subtasks = {name: of_task(task) for name, task in outcomes.subtasks.items()}
    threshold = outcomes.threshold and float(rank(np.array([outcomes.threshold]))[0])
    tables = outcomes.regions, duplicates
    return Outcomes(cases, of_task(outcomes.main), subtasks, *tables, threshold=threshold)


def _has_scores(outcomes: Outcomes) -> bool:
    answers = outcomes.cases.select(
        "case_probability", *CASE_SCORES, pl.selectors.starts_with(SCORE)
    )
    tables = (outcomes.duplicates, *(task.predictions for task in outcomes.tasks.values()))
    return any(map(len, tables)) or any(column.count() for column in answers)


def pooled_metrics(
    models: Sequence[Outcomes],
    metrics_of: Callable[[Outcomes], Mapping[str, Metric]],
    names: Sequence[str],
) -> list[Metric]:
    """Each metric over all models' cases.

    A metric gets ranks in place of confidences only if that leaves every model's value as it was.
    A score of 0 must stay 0 where it ties with a miss, or with a case that has no prediction.
    """
    as_given = metrics_of(stacked(models))
    chosen = {name: as_given[name] for name in names}
    count = len(models)
    cases = len(models[0].cases)
    drawn = np.random.default_rng(0).integers(1, 4, (count * cases, TRIALS)).astype(float)
    is_own = np.repeat(np.eye(count), cases, axis=0)
    apart = Weights((drawn[:, :, None] * is_own[:, None, :]).reshape(count * cases, -1))

    waiting = list(names) if any(map(_has_scores, models)) else []
    for with_attributes, keeps_zero in product((True, False), (False, True)):
        if not waiting:
            break
        ranked = metrics_of(
            stacked(
                [_ranked(m, with_attributes=with_attributes, keeps_zero=keeps_zero) for m in models]
            )
        )
        for name in list(waiting):
            if name in ranked and np.allclose(
                as_given[name](apart), ranked[name](apart), 0, 1e-12, equal_nan=True
            ):
                waiting.remove(name)
                chosen[name] = ranked[name]
    return list(chosen.values())
