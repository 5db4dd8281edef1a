"""Per-case scores of labelled regions, and their means."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from lesionscore.metrics.metric import SHARE, Metric
from lesionscore.metrics.summaries import mean

CLAUSES = {
    "dice": "MET-1",
    "iou": "MET-1",
    "hd_mm": "MET-2",
    "hd95_mm": "MET-2",
    "hd95_directed_mm": "MET-3",
    "assd_mm": "MET-2",
    "nsd": "MET-3",
    "sensitivity": "MET-1",
    "ppv": "MET-1",
}
SCHEMA: dict[str, Any] = {
    "case": pl.Int64,
    "label": pl.String,
    **dict.fromkeys(CLAUSES, pl.Float64),
    "empty": pl.String,
    "size": pl.Float64,
}


def region_table(
    rows_by_case: Mapping[int, Sequence[Mapping[str, Any]]], labels: Sequence[str] = ()
) -> pl.DataFrame:
    """A row for every case and label. One that neither side of a case has is marked, with no values (MET-4)."""
    found = pl.DataFrame(
        [{"case": case, **row} for case, rows in rows_by_case.items() for row in rows], SCHEMA
    )
    names = sorted(
        {*found["label"], *labels}, key=lambda name: (not name.isdigit(), name.zfill(10))
    )
    cases = pl.DataFrame({"case": sorted(rows_by_case)}, {"case": pl.Int64})
    every = cases.join(
        pl.DataFrame({"label": names}, {"label": pl.String}),
        how="cross",
        maintain_order="left_right",
    )
    table = every.join(found, ["case", "label"], "left", maintain_order="left")
    return table.with_columns(
        empty=pl.when(pl.col("dice").is_null()).then(pl.lit("both")).otherwise("empty")
    )


def region_metrics(
    table: pl.DataFrame, label: str, prefix: str, unit: str, columns: Sequence[str] = tuple(CLAUSES)
) -> list[Metric]:
    """Means over the cases where either side has the label. A total miss stays in."""
    rows = table.filter(pl.col("label") == label, pl.col("dice").is_not_null())
    case = rows["case"].to_numpy()
    return [
        Metric(
            f"{prefix}_{column}",
            mean(case, rows[column].to_numpy()),
            case,
            CLAUSES[column],
            unit if column.endswith("_mm") else SHARE,
        )
        for column in columns
    ]


def label_metrics(table: pl.DataFrame, unit: str) -> list[Metric]:
    labels = table["label"].unique(maintain_order=True)
    return [
        metric
        for label in labels
        for metric in region_metrics(table, label, f"label_{label}", unit)
    ]


def empty_counts(table: pl.DataFrame) -> dict[str, int]:
    return {
        f"empty_{side}": int((table["empty"] == side).sum())
        for side in ("reference", "prediction", "both")
    }
