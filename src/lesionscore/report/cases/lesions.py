"""A row for each reference lesion and prediction, with all that explains its outcome."""

import numpy as np
import polars as pl

from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.geometry.grid import Grid
from lesionscore.matching.columns import ATTRIBUTE, LIMITS, PENALTY, in_sorted_order, with_declared
from lesionscore.matching.outcomes import REASONS, Matched, Outcomes
from lesionscore.matching.penalties import SCORED
from lesionscore.matching.rule import ENOUGH_DICE, ENOUGH_IOU, NEAR_ENOUGH
from lesionscore.metrics.attribute_samples import Sample
from lesionscore.report.cases.listing import Listing
from lesionscore.report.cases.nearest_boxes import with_nearest_boxes
from lesionscore.report.graph import causes
from lesionscore.scoring.results.explanation import class_of
from lesionscore.tracks.lesions import LesionTrack

MAX_ROWS = 200_000
URGENCY = {"fn": 0, "fp": 1, "tp": 2}
PASSES = ("iou_passes", "dice_passes", "distance_passes")
COLUMNS = (
    *("case_id", "task", "side", "lesion_id", "outcome", "reason", "clause", "class", "costs"),
    *("confidence", "size", "iou", "dice", "distance", *LIMITS, "geometry", *POINT, *BOX_3D),
    *("answers", "frame", "outline", "sketch", "index", "nearest", "inside", *PASSES),
)
# For these reasons, a row's nearest is within the limit. Any other nearest lends it nothing.
WITHIN_THE_LIMIT = (
    *("matched", "taken", "hit_below_threshold", "hit_suppressed", "misnamed", "spare"),
    *("wrong_name", "further_hit", "on_ignored", "hit_dropped"),
)


def _costs(track: LesionTrack, matched: Matched) -> pl.Expr:
    """A line for each attribute that a lesion lost: its name, penalty, cause and clause."""
    lines = []
    for edge in track.rules.graph:
        if edge.end in track.rules.attributes and PENALTY + edge.end in matched.reference.columns:
            penalty = pl.col(PENALTY + edge.end)
            cause = causes(track.rules, matched, edge.end)
            parts = pl.lit(edge.end), penalty, pl.lit(cause), pl.lit(edge.clause)
            lines.append(pl.when(penalty != SCORED).then(pl.concat_str(parts, separator="\t")))
    return pl.concat_str(pl.lit(None, pl.String), *lines, separator="\n", ignore_nulls=True)


def side_rows(track: LesionTrack, matched: Matched, side: str) -> pl.DataFrame:
    """One side's rows. A pair that is within the limit, but of two classes, is called misnamed."""
    rows = matched.reference
    other_side = "prediction"
    too_far = "too_far"
    misnamed = "misnamed"
    if side == "prediction":
        rows = matched.predictions
        other_side = "reference"
        too_far = "off_target"
        misnamed = "wrong_name"
    if not track.class_attribute:
        return rows
    pairs = matched.pairs.filter("within_limit", ~pl.col("hit"))
    pairs = pairs.select(index=side, nearest=other_side, is_misnamed=True)
    rows = rows.join(pairs, ["index", "nearest"], "left", maintain_order="left")
    is_misnamed = pl.col("is_misnamed") & (pl.col("reason") == too_far)
    rows = rows.with_columns(reason=pl.when(is_misnamed).then(pl.lit(misnamed)).otherwise("reason"))
    # Before format 3, a row's nearest could be an unrelated one of another class.
    others = matched.predictions if side == "reference" else matched.reference
    column = ATTRIBUTE + track.class_attribute
    differs = (pl.col(column) != others[column].gather(rows["nearest"])).fill_null(False)
    is_unrelated = differs & (pl.col("reason") == too_far)
    return rows.with_columns(
        pl.when(~is_unrelated).then(pl.col("nearest", "iou", "dice", "distance"))
    )


def _with_inside(
    track: LesionTrack, matched: Matched, rows: pl.DataFrame, side: str
) -> pl.DataFrame:
    """Where the rule asks it: whether the predicted centre lies in the reference, as 0 or 1."""
    if not track.tests_inside:
        return rows.with_columns(inside=pl.lit(None, pl.Float64))
    other_side = "prediction" if side == "reference" else "reference"
    pairs = matched.pairs.select("inside", index=side, nearest=other_side)
    rows = rows.join(pairs, ["index", "nearest"], "left", maintain_order="left")
    inside = pl.col("inside").fill_null(False).cast(pl.Float64)
    return rows.with_columns(inside=pl.when(pl.col("nearest").is_not_null()).then(inside))


def _listed_rows(
    track: LesionTrack, task: str, matched: Matched, side: str, size_unit: str
) -> pl.DataFrame:
    is_close = pl.col("reason").is_in(WITHIN_THE_LIMIT)
    if side == "reference":
        rows = side_rows(track, matched, side)
        of_nearest = matched.predictions["confidence"].gather(rows["nearest"])
        of_side = {
            "confidence": pl.when(is_close).then(of_nearest),
            "costs": _costs(track, matched),
            "answers": pl.lit(_answers(track, matched)),
        }
    else:
        rows = side_rows(track, matched, side)
        area = (pl.col("x_max") - pl.col("x_min")) * (pl.col("y_max") - pl.col("y_min"))
        extent = pl.coalesce(area, pl.when(geometry="mask").then("volume"))
        of_side = {
            "size": pl.col("size") if size_unit in ("mm", "px") else pl.coalesce("size", extent),
            "costs": pl.lit(None, pl.String),
            "answers": pl.lit(None, pl.String),
        }
    rows = with_declared(rows, {"frame": pl.Int64}).with_columns(
        class_of(track.rules, rows).alias("class"), task=pl.lit(task), side=pl.lit(side), **of_side
    )
    # The page's numbers are rounded, so it is told which limits a pair passes.
    is_near = pl.col("distance") < pl.col("distance_limit") if track.is_strict else NEAR_ENOUGH
    rows = rows.with_columns(
        passes.cast(pl.Float64).alias(name)
        for name, passes in zip(PASSES, (ENOUGH_IOU, ENOUGH_DICE, is_near), strict=True)
    )
    return _with_inside(track, matched, rows, side).select(COLUMNS)


def task_facts(track: LesionTrack, outcomes: Outcomes) -> dict[str, dict[str, object]]:
    """For each task: its units, and whether its shapes lie in a plane or on frames."""
    facts: dict[str, dict[str, object]] = {}
    for name, task in track.tasks.items():
        facts[name] = {
            "unit": outcomes.unit,
            "dimensions": task.dimensions,
            "sizeUnit": task.size_unit_of(outcomes),
            "testsInside": task.tests_inside,
            "frames": task.has_frames or len(task.masks.spatial_axes(Grid((2, 2, 2)))) == 2,
        }
    return facts


def lesion_listing(track: LesionTrack, outcomes: Outcomes) -> Listing:
    """Misses come first, and then false positives by falling confidence."""
    tracks = track.tasks
    tasks = with_nearest_boxes(outcomes)
    parts = [
        _listed_rows(tracks[task], task, matched, side, tracks[task].size_unit_of(outcomes))
        for task, matched in tasks.items()
        for side in ("reference", "prediction")
    ]
    unscored = {
        field: pl.col("reason").replace_strict(
            {name: getattr(reason, field) for name, reason in REASONS.items()},
            return_dtype=pl.String,
        )
        for field in ("outcome", "clause")
    }
    every = pl.concat([*parts, outcomes.unscored.with_columns(**unscored)], how="diagonal_relaxed")
    is_prediction = (pl.col("side") != "reference").alias("is_prediction")
    rows = in_sorted_order(every, is_prediction, -pl.col("confidence"), most=MAX_ROWS)
    urgency = pl.col("outcome").replace_strict(URGENCY, default=len(URGENCY))
    rows = in_sorted_order(rows, urgency)

    opposite = pl.when(side="reference").then(pl.lit("prediction")).otherwise(pl.lit("reference"))
    places = rows.select("task", side=opposite, nearest="index", other=pl.int_range(pl.len()))
    rows = rows.join(places, ["task", "side", "nearest"], "left", maintain_order="left")
    problems = outcomes.cases.select("case_id", "problem")
    rows = rows.join(problems, "case_id", "left", maintain_order="left")
    # An outline is exact in the plane, so a mask that has one is drawn by it.
    rows = rows.with_columns(
        pl.col(*POINT, *BOX_3D).round(4), sketch=pl.when(pl.col("outline").is_null()).then("sketch")
    )
    drawn = rows.drop("outline", "index", "nearest")
    return Listing(drawn, len(every), task_facts(track, outcomes), rings=rings_of(rows))


def _answers(track: LesionTrack, matched: Matched) -> pl.Series:
    """For each found lesion, a line for each wrong answer: its attribute, the truth, and itself."""
    lesions = matched.reference
    lines = [pl.repeat(None, len(lesions), dtype=pl.String, eager=True)]
    for name, field in track.rules.delivered.items():
        if field.kind not in ("binary", "class", "grade") or PENALTY + name not in lesions.columns:
            continue
        rows = lesions.filter(pl.col(PENALTY + name) == SCORED, outcome="tp")
        sample = Sample(track.rules, name, rows, matched.predictions)
        # The last one stands for no answer.
        names = np.array([*(field.classes or ("0", "1")), ""])
        said = (
            sample.answers[:, 0].round(3) if field.kind == "binary" else names[sample.called_class]
        )
        wrong = sample.is_wrong
        texts = [
            f"{name}\t{truth}\t{answer}"
            for truth, answer in zip(names[sample.true_class[wrong]], said[wrong], strict=True)
        ]
        places = rows["index"].to_numpy()[wrong]
        lines.append(
            lines[0].clone().scatter(places, texts).alias(name) if texts else lines[0].alias(name)
        )
    return pl.select(pl.concat_str(*lines, separator="\n", ignore_nulls=True)).to_series()


def rings_of(rows: pl.DataFrame) -> dict[int, object]:
    """The vertices of each row that has an outline, by its place."""
    outlines = rows.select("outline").with_row_index().drop_nulls()
    if outlines.is_empty():
        return {}
    import shapely

    from lesionscore.geometry.polygons import rings

    return {row: rings(shapely.from_wkb(wkb)) for row, wkb in outlines.iter_rows()}
