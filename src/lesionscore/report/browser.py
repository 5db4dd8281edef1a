"""The lesion browser's data, by column, so that 50,000 rows stay small."""

import json
from pathlib import Path
from typing import TypedDict

import polars as pl

from lesionscore.geometry.boxes import BOX, POINT
from lesionscore.matching import columns
from lesionscore.matching.outcomes import Outcomes
from lesionscore.scoring.result import Result

KEY = ["case_id", "task", "side", "lesion_id"]
WORDS = (*KEY, "outcome", "class", "clause", "reason", "downstream")
NUMBERS = (
    "confidence",
    "size",
    "iou",
    "iou_limit",
    "dice",
    "dice_limit",
    "distance",
    "distance_limit",
)
MAX_ROWS = 200_000
URGENCY = {"fn": 0, "fp": 1, "tp": 2}


class Drawing(TypedDict, total=False):
    """A lesion in its plane: rings, a box, a point, or the runs of a mask on slice `z`."""

    rings: list[list[list[float]]]
    box: list[float]
    point: list[float]
    z: int
    spacing: list[float]
    own: list[int]
    other: list[int]  # the runs of its nearest, on the same slice


class Backdrop(TypedDict):
    """The picture behind a drawing, and the area that it shows."""

    view: list[float]  # x, y and the side of the square
    jpeg: str


class CodedColumn(TypedDict):
    """A text column in short form: its distinct values, and a code for each row."""

    values: list[str]
    codes: list[int]


class BrowserData(TypedDict):
    """The data that the report's lesion browser reads."""

    total: int
    other: list[int | None]  # the place of each row's nearest
    shapes: list[Drawing | None]
    images: dict[int, Backdrop]
    numbers: dict[str, list[float | None]]
    words: dict[str, CodedColumn]


def _drawings(outcomes: Outcomes, rows: pl.DataFrame) -> list[Drawing | None]:
    parts = ("geometry", "outline", "sketch", "z_min", *POINT, *BOX)
    tables = [
        table.select("case_id", "lesion_id", *parts).with_columns(
            task=pl.lit(task), side=pl.lit(side)
        )
        for task, matched in outcomes.tasks.items()
        for side, table in (("reference", matched.reference), ("prediction", matched.predictions))
    ]
    joined = (
        rows.select(KEY).join(pl.concat(tables), KEY, "left", maintain_order="left").select(parts)
    )
    drawings: list[Drawing | None] = []
    for geometry, outline, sketch, z_min, *numbers in joined.with_columns(
        pl.col(*POINT, *BOX).round(2)
    ).iter_rows():
        point, box = numbers[:3], numbers[3:]
        if outline:
            import shapely

            from lesionscore.geometry.polygons import rings

            drawings.append({"rings": rings(shapely.from_wkb(outline))})
        elif geometry == "box":
            drawings.append({"box": box} if z_min is None else {"box": box, "point": point})
        elif sketch:
            drawings.append(json.loads(sketch) | {"point": point})
        else:
            drawings.append({"point": point} if geometry else None)
    return drawings


def _coded(column: pl.Series) -> CodedColumn:
    column = column.fill_null("")
    return {
        "values": column.unique().sort().to_list(),
        "codes": (column.rank("dense") - 1).to_list(),
    }


def browser_data(result: Result, matches: pl.DataFrame, images: Path | None) -> BrowserData:
    """Misses come first, and then false positives by falling confidence."""
    assert result.outcomes, "a result with matches has outcomes"
    rows = columns.with_declared(matches, columns.LIMITS)
    rows = rows.sort(
        pl.col("side") != "reference", -pl.col("confidence"), maintain_order=True
    ).head(MAX_ROWS)
    urgency = pl.col("outcome").replace_strict(URGENCY, default=len(URGENCY))
    rows = rows.sort(urgency, maintain_order=True).with_row_index("place")

    opposite = pl.when(side="reference").then(pl.lit("prediction")).otherwise(pl.lit("reference"))
    link = ["case_id", "task", "side", "nearest"]
    as_nearest = rows.select("case_id", "task", side=opposite, nearest="lesion_id", other="place")
    rows = rows.join(as_nearest.unique(link, keep="first"), link, "left", maintain_order="left")
    drawings, backdrops = _drawings(result.outcomes, rows), {}
    if images:
        from lesionscore.report.backdrops import backdrops_for

        backdrops = backdrops_for(images, result, rows, drawings)
    return {
        "total": len(matches),
        "other": rows["other"].to_list(),
        "shapes": drawings,
        "images": backdrops,
        "numbers": {name: rows[name].round(4).to_list() for name in NUMBERS if rows[name].count()},
        "words": {name: _coded(rows[name]) for name in WORDS},
    }
