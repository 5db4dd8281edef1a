"""A result's figures as tables, and as the flat numbers that a logger takes."""

from typing import TYPE_CHECKING

import polars as pl

from lesionscore.metrics.figure import Figure
from lesionscore.scoring.results.scores import Scores

if TYPE_CHECKING:
    import pandas as pd

FIGURE_COLUMNS = {
    **dict.fromkeys(("value", "ci_low", "ci_high"), pl.Float64()),
    "n": pl.Int64(),
    **dict.fromkeys(("unit", "clause", "reason", "method", "interval_reason"), pl.String()),
}


def _cells(figure: Figure) -> list[object]:
    return [getattr(figure, name) for name in FIGURE_COLUMNS]


def figure_tables(scores: Scores) -> dict[str, pl.DataFrame]:
    """`metrics` has a row for each metric, and `strata` one for each metric in each stratum."""
    overall = [(name, *_cells(figure)) for name, figure in scores.metrics.items()]
    by_stratum = [
        (name, column, value, *_cells(figure))
        for column, strata in scores.strata.items()
        for value, stratum in strata.items()
        for name, figure in stratum.metrics.items()
    ]
    keys = dict.fromkeys(("metric", "by", "stratum"), pl.String())
    return {
        "metrics": pl.DataFrame(overall, {"metric": pl.String(), **FIGURE_COLUMNS}, orient="row"),
        "strata": pl.DataFrame(by_stratum, keys | FIGURE_COLUMNS, orient="row"),
    }


def as_pandas(table: pl.DataFrame) -> "pd.DataFrame":
    """Column by column, since polars' own conversion would need pyarrow."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in table})


def flat_values(scores: Scores, prefix: str, *, intervals: bool) -> dict[str, float]:
    """Every count, and every metric that has a value."""
    values: dict[str, float | None] = {**scores.counts}
    for name, figure in scores.metrics.items():
        values[name] = figure.value
        if intervals:
            values |= {f"{name}_ci_low": figure.ci_low, f"{name}_ci_high": figure.ci_high}
    return {prefix + name: float(value) for name, value in values.items() if value is not None}
