"""The box that each of COCO's errors overlaps most. Its scoring does not look, to stay fast."""

from dataclasses import replace

import polars as pl

from lesionscore.geometry.boxes import BOX, extents, iou_and_dice, shared_extents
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

    pairs = errors.select("case", "index").join(others.select("case", nearest="index"), "case")
    own = rows.select(BOX).to_numpy()[pairs["index"]]
    other = others.select(BOX).to_numpy()[pairs["nearest"]]
    shared = shared_extents(own, other)
    meet = shared > 0
    iou, _ = iou_and_dice(shared[meet], extents(own[meet]), extents(other[meet]))
    pairs = pairs.filter(meet).select("index", "nearest", iou=iou)
    best = pairs.sort(-pl.col("iou"), "nearest").unique("index", keep="first")
    return rows.update(best, on="index")
