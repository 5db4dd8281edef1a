"""What the cases that were not delivered might have held (MET-23).

A missing or invalid case has its lesions missed, but it has no false positive either. So a model
could meet a target by failing on the cases that it gets wrong.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Bools, Floats
from lesionscore.matching.outcomes import Matched, Outcomes
from lesionscore.metrics.definition import LENGTH, SHARE
from lesionscore.tracks.base import Track

MOST_WEIGHTS = 2**22
LEAST_GROUPS = 16


def with_failures_charged(track: Track, outcomes: Outcomes) -> Outcomes:
    """The outcomes if each such case had raised a false alarm."""
    failed = outcomes.cases.filter(outcomes.is_undelivered, "real").select("case")
    return replace(
        outcomes,
        main=_with_false_positives(outcomes.main, failed),
        subtasks={
            name: _with_false_positives(task, failed) for name, task in outcomes.subtasks.items()
        },
        regions=_with_false_regions(track, outcomes, failed),
    )


def _with_false_positives(task: Matched, failed: pl.DataFrame) -> Matched:
    """Each failed case gets one, at the highest confidence."""
    marks = failed.with_columns(outcome=pl.lit("fp"), confidence=pl.lit(1.0))
    gains = marks.select("case", "confidence", tp=0, fp=1)
    return replace(
        task,
        predictions=pl.concat([task.predictions, marks], how="diagonal_relaxed"),
        gains=pl.concat([task.gains, gains], how="diagonal_relaxed"),
    )


def _with_false_regions(track: Track, outcomes: Outcomes, failed: pl.DataFrame) -> pl.DataFrame:
    """A region that a failed case's reference lacks counts as predicted all the same."""
    rows = outcomes.regions
    if rows.is_empty():
        return rows
    is_failed = pl.col("case").is_in(failed["case"].implode())
    is_absent = is_failed & pl.col("empty").eq_missing("both")
    diagonal = pl.lit(outcomes.cases["diagonal"].gather(rows["case"]))
    charged = {"empty": pl.when(is_absent).then(pl.lit("reference")).otherwise("empty")}
    for name, definition in track.regions.columns().items():
        if name not in rows.columns:
            continue
        value = pl.col(name)
        largest = pl.col(name).max().over("label")
        if definition.unit == SHARE:
            charged[name] = pl.when(is_absent).then(0.0).otherwise(value)
        elif definition.unit == LENGTH:
            charged[name] = (
                pl.when(is_absent)
                .then(pl.max_horizontal(value, largest, diagonal))
                .otherwise(value)
            )
        elif definition.direction == "lower":
            charged[name] = pl.when(is_failed).then(largest).otherwise(value)
        else:
            charged[name] = pl.when(is_absent).then(value.fill_null(0.0)).otherwise(value)
    return rows.with_columns(**charged)


def worst_case(badness: Callable[[Floats], Floats], is_delivered: Bools) -> int:
    """The delivered case that does most harm if it also stands in for all the others.

    `badness` gives a value for each column of case weights. Many cases are searched in groups.
    """
    candidates = np.flatnonzero(is_delivered)
    failed = int((~is_delivered).sum())
    most_groups = max(LEAST_GROUPS, MOST_WEIGHTS // len(is_delivered))
    while len(candidates) > 1:
        groups = np.array_split(candidates, min(len(candidates), most_groups))
        weights = np.repeat(is_delivered[:, None], len(groups), axis=1).astype(np.float64)
        for column, group in enumerate(groups):
            weights[group, column] += failed
        candidates = groups[int(np.nan_to_num(badness(weights), nan=-np.inf).argmax())]
    return int(candidates[0])
