"""The box that best explains each of COCO's errors. Its scoring does not look, to stay fast."""

from dataclasses import replace

import polars as pl

from lesionscore.geometry.boxes import BOX, extents, iou_and_dice, shared_extents
from lesionscore.matching.outcomes import Matched, Outcomes

MISS = "no_free_detection"
FALSE_BOX = "no_free_object"


def with_nearest_boxes(outcomes: Outcomes) -> dict[str, Matched]:
    """Each task's rows. Those of any other protocol or track are left as they are."""

    def explained(matched: Matched) -> Matched:
        return replace(
            matched,
            reference=_with_nearest(matched.reference, matched.predictions, "misnamed"),
            predictions=_with_nearest(matched.predictions, matched.reference, "wrong_name"),
        )

    return outcomes.once(
        "nearest boxes", lambda: {name: explained(task) for name, task in outcomes.tasks.items()}
    )


def _with_nearest(rows: pl.DataFrame, others: pl.DataFrame, misnamed: str) -> pl.DataFrame:
    """A box of another class explains an error only if it is within the limit, and an error too."""
    errors = rows.filter(pl.col("reason").is_in([MISS, FALSE_BOX]))
    if errors.is_empty():
        return rows
    pairs = errors.select("case", "index").join(others.select("case", nearest="index"), "case")
    boxes = rows.select(BOX).to_numpy()[pairs["index"]]
    other_boxes = others.select(BOX).to_numpy()[pairs["nearest"]]
    shared = shared_extents(boxes, other_boxes)
    meet = shared > 0
    iou, _ = iou_and_dice(shared[meet], extents(boxes[meet]), extents(other_boxes[meet]))
    pairs = pairs.filter(meet).select("index", "nearest", iou=iou)
    pairs = pairs.with_columns(
        agrees=rows["category"].gather(pairs["index"])
        == others["category"].gather(pairs["nearest"]),
        is_within=pl.col("iou") >= rows["iou_limit"].gather(pairs["index"]),
        other_reason=others["reason"].gather(pairs["nearest"]),
    )
    is_hit = pl.col("agrees") & pl.col("is_within")
    is_misnamed = ~pl.col("agrees") & pl.col("is_within")
    is_misnamed &= pl.col("other_reason").is_in([MISS, FALSE_BOX])
    ranked = pairs.filter(pl.col("agrees") | is_misnamed).sort(~is_hit, -pl.col("iou"), "nearest")
    reason = (
        pl.when(is_misnamed)
        .then(pl.lit(misnamed))
        .when(is_hit & (pl.col("other_reason") == "over_the_cap"))
        .then(pl.lit("hit_dropped"))
    )
    best = ranked.unique("index", keep="first").select("index", "nearest", "iou", reason=reason)
    return rows.update(best, on="index")
