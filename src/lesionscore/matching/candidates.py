"""From the tables of both sides to a scene: rows in a fixed order, and the pairs worth judging."""

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.geometry.boxes import BOX, POINT
from lesionscore.matching.engine import with_limits
from lesionscore.matching.images import with_images
from lesionscore.matching.links import is_too_small
from lesionscore.matching.outcomes import Scene, cases_of
from lesionscore.matching.overlaps import MaskOverlaps, ShapeOverlaps, with_extents
from lesionscore.matching.pairing import same_case_pairs
from lesionscore.matching.rule import MatchingRule

# Pairs this far beyond the limit are kept too, so that a study can vary the limit.
REACH_FACTOR = 2.0
REACH_MM = 2.0
IS_ONLY_LESION = (~pl.col("ignore")).sum().over("case_id") == 1  # GEN-8


def build_scene(
    rule: MatchingRule,
    cases: pl.DataFrame,
    reference: pl.DataFrame,
    predictions: pl.DataFrame,
    mask_overlaps: pl.DataFrame | None = None,
) -> Scene:
    """`cases` numbers the cases to score. `mask_overlaps` goes by the rows of both tables."""
    reference = _prepared(rule, cases, reference)
    predictions = _prepared(rule, cases, predictions)
    if rule.least_size:
        reference = reference.with_columns(ignore=pl.col("ignore") | is_too_small(rule))
        reference = reference.with_columns(primary=pl.col("primary") | IS_ONLY_LESION)

    overlaps: ShapeOverlaps | MaskOverlaps
    if "box" in rule.reference_geometry:
        overlaps = ShapeOverlaps(rule, reference, predictions)
    else:
        overlaps = MaskOverlaps(reference, predictions, mask_overlaps)
    reach = with_limits(rule, reference)["distance_limit"].to_numpy() * REACH_FACTOR + REACH_MM
    lesion_centres = reference.select(POINT).to_numpy()
    mark_centres = predictions.select(POINT).to_numpy()
    is_lesion = ~reference["ignore"].to_numpy()

    lesion_kind, mark_kind = _kinds(rule, reference, predictions)

    images = [with_images(rows, cases)["image"] for rows in (reference, predictions)]
    batches = []
    for of_lesions, of_marks in same_case_pairs(cases_of(reference), cases_of(predictions)):
        lesion, mark = of_lesions, of_marks
        if images[0].count():  # THY-10
            is_beside = images[0].gather(lesion).eq_missing(images[1].gather(mark)).to_numpy()
            lesion, mark = lesion[is_beside], mark[is_beside]
        squares = (
            (lesion_centres[lesion, axis] - mark_centres[mark, axis]) ** 2 for axis in range(3)
        )
        distance = np.sqrt(sum(squares))
        iou, dice, inside = overlaps.of(lesion, mark)
        # Each row keeps its nearest pair of its own class too, to show how far off it was.
        could_match = is_lesion[lesion] & (lesion_kind[lesion] == mark_kind[mark])
        to_lesion = np.where(could_match, distance, np.nan)
        is_nearest = _is_least(to_lesion, lesion) | _is_least(to_lesion, mark)
        pairs = {"reference": lesion, "prediction": mark, "iou": iou, "dice": dice}
        table = pl.DataFrame({**pairs, "distance": distance, "inside": inside})
        batches.append(table.filter((iou > 0) | inside | (distance <= reach[lesion]) | is_nearest))
    return Scene(reference, predictions, pl.concat(batches).fill_nan(None))


def geometry_keys(rows: pl.DataFrame) -> list[pl.Expr]:
    """What tells lesions apart by place and size."""
    names = (*POINT, *BOX, "z_min", "volume", "diameter_mm")
    return [pl.col(name).round(6) for name in names if name in rows.columns]


def _kinds(rule: MatchingRule, *sides: pl.DataFrame) -> list[Ints]:
    """A number for each row of both sides. Rows of one class and frame get the same."""
    if not rule.compared:
        return [np.zeros(len(rows), np.int64) for rows in sides]
    both = pl.concat([rows.select(rule.compared) for rows in sides], how="vertical_relaxed")
    kinds = both.select(pl.struct(pl.all()).rank("dense").cast(pl.Int64)).to_series().to_numpy()
    return np.split(kinds, [len(sides[0])])


def _prepared(rule: MatchingRule, cases: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows with centres and sizes, numbered by geometry and only then by id (GEN-4)."""
    if "box" in rule.reference_geometry:
        rows = with_extents(rows, rule.dimensions)
    elif rule.dimensions == 2:
        rows = rows.with_columns(z=pl.lit(0.0))
    if "point" in rule.reference_geometry and "diameter_mm" in rows.columns:
        rows = rows.with_columns(size=pl.coalesce("diameter_mm", "size"))
    rows = rule.with_sizes(rows).join(cases.select("case_id", "case", "delivery"), "case_id")

    keys = geometry_keys(rows)
    if "confidence" in rows.columns:
        keys.append(-pl.col("confidence"))
    return rows.sort("case", *keys, "lesion_id").with_columns(index=pl.int_range(pl.len()))


def _is_least(values: Floats, group: Ints) -> Bools:
    least = np.full(group.max(initial=0) + 1, np.inf)
    np.fmin.at(least, group, values)
    return np.asarray(values <= least[group])
