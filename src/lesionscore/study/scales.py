"""Models' confidences on one scale, so that swapping their results compares like with like.

An AUC or a CPM depends on the order of a model's confidences alone. Mixed as they are, the numbers
of a bold model would outrank those of a shy one on every patient, though both order them alike.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import Matched, Outcomes
from lesionscore.metrics.metric import Metric, Weights
from lesionscore.study.stacking import stacked

TRIALS = 6
CASE_SCORES = ("not_human_probability", "stitched_probability")


def _by_rank(known: Floats) -> Callable[[Floats], Floats]:
    """1 for the highest of some values, 1/2 for the next, and so on. 0 stays 0.

    >>> _by_rank(np.array([0.6, 0.9, 0.0]))(np.array([0.9, 0.6, 0.0])).tolist()
    [1.0, 0.5, 0.0]
    """
    ordered = np.sort(known[~np.isnan(known)])

    def ranked(values: Floats) -> Floats:
        at_or_above = len(ordered) - np.searchsorted(ordered, values)
        return np.where(values > 0, 1 / np.maximum(at_or_above, 0.5), values)

    return ranked


def _with(rows: pl.DataFrame, name: str, rank: Callable[[Floats], Floats] | None) -> pl.DataFrame:
    """Without `rank`, the column is ranked among itself."""
    values = rows[name].to_numpy()
    return rows.with_columns(pl.Series(name, (rank or _by_rank(values))(values), nan_to_null=True))


def _ranked(outcomes: Outcomes, *, with_attributes: bool) -> Outcomes:
    cases = outcomes.cases
    sources = [task.predictions["confidence"] for task in outcomes.tasks.values()]
    rank = _by_rank(pl.concat([*sources, cases["case_probability"]]).to_numpy())

    def of_task(task: Matched) -> Matched:
        predictions = _with(task.predictions, "confidence", rank)
        for name, kind in predictions.schema.items():
            if with_attributes and name.startswith(ATTRIBUTE) and kind == pl.Float64:
                predictions = _with(predictions, name, None)
        pairs, gains = (_with(rows, "confidence", rank) for rows in (task.pairs, task.gains))
        return replace(task, predictions=predictions, pairs=pairs, gains=gains)

    cases = _with(cases, "case_probability", rank)
    for name in CASE_SCORES if with_attributes else ():
        cases = _with(cases, name, None)
    subtasks = {name: of_task(task) for name, task in outcomes.subtasks.items()}
    threshold = outcomes.threshold and float(rank(np.array([outcomes.threshold]))[0])
    tables = outcomes.regions, outcomes.duplicates
    return Outcomes(cases, of_task(outcomes.main), subtasks, *tables, threshold=threshold)


def pooled_metrics(
    models: Sequence[Outcomes],
    metrics_of: Callable[[Outcomes], Mapping[str, Metric]],
    names: Sequence[str],
) -> tuple[list[Metric], list[bool]]:
    """Each metric over all models' cases, and whether mixing their own scales would move it.

    A metric gets ranks in place of confidences only if that leaves every model's value as it was.
    """
    as_given = metrics_of(stacked(models))
    chosen = {name: as_given[name] for name in names}
    count, cases = len(models), len(models[0].cases)
    drawn = np.random.default_rng(0).integers(1, 4, (count * cases, TRIALS)).astype(float)
    is_own = np.repeat(np.eye(count), cases, axis=0)
    apart = Weights((drawn[:, :, None] * is_own[:, None, :]).reshape(count * cases, -1))
    mixed, by_order = Weights(drawn), set[str]()

    def is_same(first: Metric, second: Metric, weights: Weights) -> bool:
        return bool(np.allclose(first(weights), second(weights), 0, 1e-12, equal_nan=True))

    waiting = list(names) if any(len(own.main.predictions) for own in models) else []
    for with_attributes in (True, False):
        if not waiting:
            break
        ranked = metrics_of(
            stacked([_ranked(own, with_attributes=with_attributes) for own in models])
        )
        for name in [name for name in waiting if is_same(as_given[name], ranked[name], apart)]:
            waiting.remove(name)
            if not is_same(as_given[name], ranked[name], mixed):
                chosen[name] = ranked[name]
                by_order.add(name)
    return list(chosen.values()), [name in by_order for name in names]
