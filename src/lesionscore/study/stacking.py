"""Several models' outcomes as one, so that case weights can choose a model for each patient."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from lesionscore.matching.outcomes import Matched, Outcomes

# For each table of a matching, the table whose rows each column numbers.
NUMBERS = {
    "reference": {"index": "reference", "partner": "predictions", "nearest": "predictions"},
    "predictions": {"index": "predictions", "partner": "reference", "nearest": "reference"},
    "pairs": {"reference": "reference", "prediction": "predictions"},
    "gains": {"reference": "reference", "prediction": "predictions"},
}


def stacked(models: Sequence[Outcomes]) -> Outcomes:
    """With n cases, model m's case c becomes case m × n + c."""
    starts = [number * len(models[0].cases) for number in range(len(models))]
    cases = [
        own.cases.with_columns(
            original=pl.format("{} {}", pl.lit(number), pl.coalesce("original", "case_id")),
            threshold=pl.lit(own.threshold, pl.Float64),
        )
        for number, own in enumerate(models)
    ]
    subtasks = {
        name: _stacked_matching([own.subtasks[name] for own in models], starts)
        for name in models[0].subtasks
    }
    return Outcomes(
        _joined(cases, {"case": starts}),
        _stacked_matching([own.main for own in models], starts),
        subtasks,
        _joined([own.regions for own in models], {"case": starts}),
        _joined([own.duplicates for own in models], {"case": starts, "other": starts}),
    )


def _stacked_matching(models: Sequence[Matched], first_cases: Sequence[int]) -> Matched:
    first_rows = {
        side: np.cumsum([0, *(len(getattr(own, side)) for own in models[:-1])]).tolist()
        for side in ("reference", "predictions")
    }
    tables = {}
    for table, numbers in NUMBERS.items():
        starts = {"case": first_cases} | {name: first_rows[side] for name, side in numbers.items()}
        tables[table] = _joined([getattr(own, table) for own in models], starts)
    return Matched(**tables)


def _joined(tables: Sequence[pl.DataFrame], starts: Mapping[str, Sequence[int]]) -> pl.DataFrame:
    """The tables below each other, with each one's numbers counting on from its start."""
    rows = pl.concat(tables, how="diagonal_relaxed")
    model = np.repeat(np.arange(len(tables)), [len(table) for table in tables])

    return rows.with_columns(
        pl.col(name) + pl.Series(np.array(start)[model]) for name, start in starts.items()
    )
