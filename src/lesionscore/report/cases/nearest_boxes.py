"""The box that each of COCO's errors overlaps most. Its scoring does not look, to stay fast."""

from dataclasses import replace

import polars as pl

from lesionscore.geometry.boxes import BOX
from lesionscore.matching.outcomes import Matched

ERRORS = ["no_free_detection", "no_free_object"]


def with_nearest_boxes(matched: Matched) -> Matched:
    """Rows of any other protocol or track are left as they are."""
    return replace(
        matched,
        reference=_with_nearest(matched.reference, matched.predictions),
        predictions=_with_nearest(matched.predictions, matched.reference),
    )


def _with_nearest(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    errors = rows.filter(pl.col("reason").is_in(ERRORS))
    if errors.is_empty():
        return rows

    def shared(axis: str) -> pl.Expr:
        low = pl.max_horizontal(f"{axis}_min", f"{axis}_min_right")
        return (pl.min_horizontal(f"{axis}_max", f"{axis}_max_right") - low).clip(0)

    area = (pl.col("x_max") - pl.col("x_min")) * (pl.col("y_max") - pl.col("y_min"))
    own, other = (side.lazy().select("case", "index", *BOX, area=area) for side in (errors, others))
    both = shared("x") * shared("y")
    iou = both / (pl.col("area") + pl.col("area_right") - both)
    pairs = own.join(other, "case").filter(both > 0).select("index", nearest="index_right", iou=iou)
    best = pairs.sort(-pl.col("iou"), "nearest").unique("index", keep="first").collect()
    return rows.update(best, on="index")
