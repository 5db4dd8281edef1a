"""The box that best explains each of COCO's errors. Its scoring does not look, to stay fast."""

from dataclasses import replace

import polars as pl

from lesionscore.geometry.boxes import BOX, extents, iou_and_dice, shared_extents
from lesionscore.matching.outcomes import Matched, Outcomes

MISS = "no_free_detection"
FALSE_BOX = "no_free_object"
PAIRS_AT_ONCE = 2**17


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
    errors = rows.select("case", "index", "reason").filter(
        pl.col("reason").is_in([MISS, FALSE_BOX])
    )
    if errors.is_empty():
        return rows
    step = max(1, PAIRS_AT_ONCE * max(others["case"].n_unique(), 1) // max(len(others), 1))
    best = (_best_of(part, rows, others, misnamed) for part in errors.iter_slices(step))
    changed = rows.select("index", "nearest", "iou", "reason").update(pl.concat(best), on="index")
    return rows.with_columns(changed)


def _best_of(
    errors: pl.DataFrame, rows: pl.DataFrame, others: pl.DataFrame, misnamed: str
) -> pl.DataFrame:
    pairs = errors.select("case", "index").join(others.select("case", nearest="index"), "case")
    boxes = rows.select(BOX)[pairs["index"]].to_numpy()
    other_boxes = others.select(BOX)[pairs["nearest"]].to_numpy()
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
    return ranked.unique("index", keep="first").select("index", "nearest", "iou", reason=reason)
