"""Detection and overlap figures that every lesion track reports."""

from collections.abc import Sequence

import polars as pl

from lesionscore.geometry.arrays import Ints
from lesionscore.matching.outcomes import ENOUGH_IOU, Matched, cases_of
from lesionscore.metrics.attributes import over_matches
from lesionscore.metrics.curves import Curve, count_metrics
from lesionscore.metrics.metric import SHARE, Metric


def curve_of(gains: pl.DataFrame, lesions: pl.DataFrame, cases: Ints) -> Curve:
    confidence, true, false = (gains[name].to_numpy() for name in ("confidence", "tp", "fp"))
    return Curve(cases_of(gains), confidence, true, false, cases_of(lesions), cases)


def detection_metrics(
    matched: Matched, cases: Ints, levels: Sequence[float] = (), prefix: str = ""
) -> list[Metric]:
    """Sensitivity, PPV, F1, false positives per case and AP; with `levels`, then CPM and each level."""
    missed, false = (
        matched.reference.filter(outcome="fn"),
        matched.predictions.select("case", "outcome").filter(outcome="fp"),
    )
    curve = curve_of(matched.gains, matched.lesions, cases)
    return [
        *count_metrics(cases_of(matched.found), cases_of(missed), cases_of(false), cases, prefix),
        Metric(f"{prefix}ap", curve.average_precision, curve.lesions, "MET-6"),
        *(curve.froc_metrics(levels) if levels else ()),
    ]


def matched_metrics(matched: Matched, columns: Sequence[str], unit: str) -> list[Metric]:
    """Means over the matched pairs that have the geometry for them."""
    metrics = []
    for column in columns:
        rows, is_distance = matched.found.drop_nulls(column), column.endswith("_mm")
        possible = matched.lesions.filter(
            pl.col("geometry") == "mask" if is_distance else pl.col("geometry") != "point"
        )
        clause, own_unit = ("MET-2", unit) if is_distance else ("MET-1", SHARE)
        metrics.append(
            over_matches(
                f"matched_{column}",
                clause,
                cases_of(rows),
                rows[column].to_numpy(),
                cases_of(possible),
                own_unit,
            )
        )
    return metrics


def outcome_counts(matched: Matched, prefix: str = "") -> dict[str, int]:
    lesions, marks = matched.reference["outcome"], matched.predictions["outcome"]
    sides = {"tp": lesions, "fp": marks, "fn": lesions, "ignored": marks}
    return {prefix + outcome: int((side == outcome).sum()) for outcome, side in sides.items()}


def distance_only_hits(matched: Matched) -> int:
    """SAFE-5: masks that hit by their centre alone. Where there is no IoU limit, those with no overlap."""
    too_little = (
        pl.when(pl.col("iou_limit").is_null()).then(pl.col("iou") == 0).otherwise(~ENOUGH_IOU)
    )
    return len(matched.found.filter(too_little))


def displaced_matches(matched: Matched) -> int:
    """SAFE-6: lesions whose match, among all predictions, is less confident than a false positive that hits them."""
    net = matched.gains.group_by("prediction", "reference").agg(pl.col("tp", "fp").sum())
    true = net.filter(pl.col("tp") > 0)
    own = true.select("reference").with_columns(
        own=matched.predictions["confidence"].gather(true["prediction"])
    )
    spare = matched.pairs.filter(
        "hit", pl.col("prediction").is_in(net.filter(pl.col("fp") > 0)["prediction"].implode())
    )
    return (
        spare.join(own, "reference")
        .filter(pl.col("confidence") > pl.col("own"))["reference"]
        .n_unique()
    )
