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
    starts = np.cumsum([0, *(len(model.cases) for model in models[:-1])]).tolist()
    cases = [
        model.cases.with_columns(
            original=pl.format("{} {}", pl.lit(number), pl.coalesce("original", "case_id")),
            threshold=pl.lit(model.threshold, pl.Float64),
        )
        for number, model in enumerate(models)
    ]
    subtasks = {
        name: _stacked_matching([model.subtasks[name] for model in models], starts)
        for name in models[0].subtasks
    }
    return Outcomes(
        _joined(cases, {"case": starts}),
        _stacked_matching([model.main for model in models], starts),
        subtasks,
        _joined([model.regions for model in models], {"case": starts}),
        _joined([model.duplicates for model in models], {"case": starts, "other": starts}),
    )


def copies(outcomes: Outcomes, cases: Sequence[int]) -> Outcomes:
    """Outcomes whose case i is a copy of `cases[i]`. A copied row keeps its index as `source`."""
    wanted = pl.DataFrame({"case": cases}, {"case": pl.Int64}).with_row_index("copy")

    def copied(rows: pl.DataFrame) -> pl.DataFrame:
        rows = wanted.join(rows, "case", maintain_order="left_right")
        return rows.with_columns(case=pl.col("copy").cast(pl.Int64)).drop("copy")

    def of_task(task: Matched) -> Matched:
        tables = {table: copied(getattr(task, table)) for table in NUMBERS}
        sides = {side: tables[side] for side in ("reference", "predictions")}
        stride = max(len(task.reference), len(task.predictions))
        for table, numbers in NUMBERS.items():
            changes = {
                name: (pl.col("case") * stride + pl.col(name)).replace_strict(
                    sides[side]["case"] * stride + sides[side]["index"],
                    pl.int_range(len(sides[side]), eager=True),
                    default=None,
                    return_dtype=pl.Int64,
                )
                for name, side in numbers.items()
            }
            source = {"source": pl.col("index")} if table in sides else {}
            tables[table] = tables[table].with_columns(**changes, **source)
        return Matched(**tables)

    subtasks = {name: of_task(task) for name, task in outcomes.subtasks.items()}
    return Outcomes(
        copied(outcomes.cases),
        of_task(outcomes.main),
        subtasks,
        copied(outcomes.regions),
        threshold=outcomes.threshold,
    )


def _stacked_matching(models: Sequence[Matched], first_cases: Sequence[int]) -> Matched:
    first_rows = {
        side: np.cumsum([0, *(len(getattr(model, side)) for model in models[:-1])]).tolist()
        for side in ("reference", "predictions")
    }
    tables = {}
    for table, numbers in NUMBERS.items():
        starts = {"case": first_cases} | {name: first_rows[side] for name, side in numbers.items()}
        tables[table] = _joined([getattr(model, table) for model in models], starts)
    return Matched(**tables)


def _joined(tables: Sequence[pl.DataFrame], starts: Mapping[str, Sequence[int]]) -> pl.DataFrame:
    """The tables below each other, with each one's numbers counting on from its start."""
    rows = pl.concat(tables, how="diagonal_relaxed")
    model = np.repeat(np.arange(len(tables)), [len(table) for table in tables])

    return rows.with_columns(
        pl.col(name) + pl.Series(np.array(start)[model]) for name, start in starts.items()
    )
