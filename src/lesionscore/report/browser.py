"""The lesion browser's data, by column, so that 50,000 rows stay small."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from lesionscore.geometry.boxes import BOX
from lesionscore.matching.outcomes import Outcomes
from lesionscore.scoring.explanation import matches_table
from lesionscore.scoring.result import Result
from lesionscore.tracks.registry import track_for

KEY = ["case_id", "task", "side", "lesion_id"]
WORDS = (
    "case_id",
    "task",
    "side",
    "lesion_id",
    "outcome",
    "class",
    "clause",
    "reason",
    "downstream",
)
NUMBERS = ("confidence", "size", "iou", "iou_limit", "distance", "distance_limit")
MAX_ROWS = 200_000
URGENCY = {"fn": 0, "fp": 1, "tp": 2}


def _shape(row: dict[str, Any]) -> dict[str, Any]:
    """In mm on the lesion's plane."""
    if row["outline"]:
        import shapely

        from lesionscore.geometry.polygons import rings

        return {"rings": rings(shapely.from_wkb(row["outline"]))}
    if row["geometry"] == "box":
        return {"box": [round(row[name], 2) for name in BOX]}
    point = {"point": [round(row[axis], 2) for axis in "xyz"]}
    return point | json.loads(row["sketch"]) if row.get("sketch") else point


def _shapes(outcomes: Outcomes, rows: pl.DataFrame) -> list[dict[str, Any] | None]:
    wanted = ("case_id", "lesion_id", "geometry", "x", "y", "z", *BOX, "outline", "sketch")
    tables = [
        table.select(name for name in wanted if name in table.columns).with_columns(
            task=pl.lit(task), side=pl.lit(side)
        )
        for task, matched in (("lesion", outcomes.main), ("bone", outcomes.bone))
        for side, table in (("reference", matched.reference), ("prediction", matched.predictions))
    ]
    joined = rows.select(KEY).join(
        pl.concat(tables, how="diagonal"), KEY, "left", maintain_order="left"
    )
    return [_shape(row) if row["geometry"] else None for row in joined.iter_rows(named=True)]


def lesion_rows(result: Result) -> pl.DataFrame | None:
    if result.rules and result.outcomes:
        track = track_for(result.rules)
        return matches_table(track, result.outcomes) if track.has_lesions else None
    rows = result.tables.get("matches")
    return None if rows is None else rows.with_columns(nearest="partner", task=pl.lit("lesion"))


def browser_data(result: Result, rows: pl.DataFrame, images: Path | None) -> dict[str, Any]:
    """Misses come first, then false positives by falling confidence."""
    total = len(rows)
    rows = rows.with_columns(
        pl.lit(None, pl.String if name in WORDS else pl.Float64).alias(name)
        for name in (*WORDS, *NUMBERS)
        if name not in rows.columns
    )
    rows = rows.sort(
        pl.col("side") != "reference", -pl.col("confidence"), maintain_order=True
    ).head(MAX_ROWS)
    rows = rows.sort(
        pl.col("outcome").replace_strict(URGENCY, default=3), maintain_order=True
    ).with_row_index("place")
    opposite = (
        pl.when(pl.col("side") == "reference")
        .then(pl.lit("prediction"))
        .otherwise(pl.lit("reference"))
    )
    rows = rows.join(
        rows.select("case_id", "task", side=opposite, nearest="lesion_id", other="place").unique(
            ["case_id", "task", "side", "nearest"], keep="first"
        ),
        ["case_id", "task", "side", "nearest"],
        "left",
        maintain_order="left",
    )
    shapes = _shapes(result.outcomes, rows) if result.outcomes else []
    data: dict[str, Any] = {
        "total": total,
        "other": rows["other"].to_list(),
        "shapes": shapes,
        "images": {},
    }
    data["numbers"] = {name: rows[name].round(4).to_list() for name in NUMBERS}
    data["words"] = {}
    for name in WORDS:
        column = rows[name].fill_null("")
        data["words"][name] = {
            "values": column.unique().sort().to_list(),
            "codes": (column.rank("dense") - 1).to_list(),
        }
    if images and result.outcomes:
        from lesionscore.report.backdrops import backdrops

        data["images"] = backdrops(images, result, rows, shapes)
    return data
