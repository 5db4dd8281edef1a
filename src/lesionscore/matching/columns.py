"""The columns of every table between the gates and the metrics, declared in one place.

Data moves one way: lesions → pairs → outcomes → metrics. A column that a user names always has a
prefix, so it can never be taken for one of ours.
"""

from collections.abc import Mapping
from functools import cache

import polars as pl

from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.rules.model import Attribute

Schema = Mapping[str, pl.DataType | type[pl.DataType]]

ATTRIBUTE = "attribute."  # a rule file's attribute
HAS_KEY = "has."  # whether a prediction's row has an attribute's key, if only as null (ANE-8)
PENALTY = "penalty."  # how a node of the penalty graph treats a reference lesion
STRATUM = "by."  # a column of the cases table
# Of a finding (DIAG), as numbers. A class is its place in the rule file's list, and true is 1.
TRUTH = "truth."
SCORE = "score."  # the model's number. With classes, `score.<finding>.<class>` for each
CALL = "call."  # what it comes to
READER = "reader."  # `reader.<finding>.<name>`: a reader's own call of a binary finding

# A lesion of either side, as its table gives it.
LESION: Schema = {
    "row": pl.Int64,
    "case_id": pl.String,
    "lesion_id": pl.String,
    "geometry": pl.String,
    **dict.fromkeys((*POINT, *BOX_3D), pl.Float64),
    "polygon": pl.String,
    "label": pl.Int64,
    "mask": pl.String,
}
# What is measured on a lesion's shape. `size` is the track's own measure of it.
SHAPE: Schema = {
    "row": pl.Int64,
    **dict.fromkeys((*POINT, "volume", "size"), pl.Float64),
    "dimensions": pl.Int64,
    "at_edge": pl.Boolean,
    "outline": pl.String,
    "is_ignored": pl.Boolean,  # a predicted mask that lies wholly on ignored voxels (MET-18)
}
LIMITS: Schema = dict.fromkeys(("iou_limit", "dice_limit", "distance_limit"), pl.Float64)
# A reference lesion and a prediction of one case, by their `index`.
PAIR: Schema = {
    "reference": pl.Int64,
    "prediction": pl.Int64,
    **dict.fromkeys(("iou", "dice", "distance"), pl.Float64),
    "inside": pl.Boolean,
}
# The same for masks that meet, as the `align` step finds them: by each side's `row`.
MASK_OVERLAP: Schema = {
    **dict.fromkeys(("reference_row", "prediction_row"), pl.Int64),
    **dict.fromkeys(("iou", "dice"), pl.Float64),
    "inside": pl.Boolean,
}
JUDGED_PAIR: Schema = {
    **PAIR,
    **LIMITS,
    "case": pl.Int64,
    "confidence": pl.Float64,
    **dict.fromkeys(("ignore", "active", "agrees", "within_limit", "hit"), pl.Boolean),
}
# What matching decides for a row. The figures are those of its partner, or else of its nearest.
DECISION: Schema = {
    **dict.fromkeys(("reason", "outcome", "clause"), pl.String),
    **dict.fromkeys(("partner", "nearest"), pl.Int64),
    **dict.fromkeys(("iou", "dice", "distance"), pl.Float64),
    **LIMITS,
}
_MATCHED: Schema = {
    **LESION,
    **SHAPE,
    "case": pl.Int64,
    "index": pl.Int64,
    "delivery": pl.String,
    **DECISION,
    "sketch": pl.String,  # see `geometry.sketch`
}
REFERENCE: Schema = {
    **_MATCHED,
    **dict.fromkeys(("primary", "ignore"), pl.Boolean),
    **dict.fromkeys(("diameter_mm", "hd95_mm", "assd_mm"), pl.Float64),
}
PREDICTION: Schema = {**_MATCHED, "confidence": pl.Float64, "repaired": pl.Boolean}
# The steps of the FROC and PR curves (GEN-9).
GAIN: Schema = {
    "case": pl.Int64,
    "confidence": pl.Float64,
    **dict.fromkeys(("prediction", "reference", "tp", "fp"), pl.Int64),
}

# What was done to a case's masks to put them on one grid (MET-14).
GRID_NOTES: Schema = {
    **dict.fromkeys(("spacing", "prediction_spacing", "scored_spacing"), pl.String),
    **dict.fromkeys(("unit", "action"), pl.String),
    "beyond_grid": pl.Boolean,
}
# A case, as the package gives it.
REFERENCE_CASE: Schema = {
    **dict.fromkeys(("case_id", "patient_id", "duplicate_of", "perturbed_of", "grid"), pl.String),
    **dict.fromkeys(("spacing_x", "spacing_y", "spacing_z"), pl.Float64),
    **dict.fromkeys(("not_human", "stitched", "positive"), pl.Boolean),
    "frames": pl.List(pl.Int64),
    "images": pl.List(pl.String),  # the names of its images, each with its own masks (THY-10)
}
# What a submission says of a whole case.
CASE_ANSWERS: Schema = dict.fromkeys(
    ("case_probability", "not_human_probability", "stitched_probability", "processing_ms"),
    pl.Float64,
)
CASE: Schema = {
    **REFERENCE_CASE,
    **CASE_ANSWERS,
    **GRID_NOTES,
    "case": pl.Int64,
    "real": pl.Boolean,
    **dict.fromkeys(("original", "delivery", "problem"), pl.String),
    "stored_problems": pl.String,  # the same with their facts, in the form of `formats.records`
    "unlisted_labels": pl.Int64,
    "dropped_pairs": pl.Int64,  # the claimed duplicates past the cap (TOT-6), by their first case
    "mask_problem": pl.String,  # why its masks score 0, though the case is valid (GLI-1)
    "without_rows": pl.Boolean,  # it is taken as delivered, though nothing names it (GEN-6)
    "counts_as_wrong": pl.Boolean,  # it was not delivered (MET-20). Null before format 3
    "diagonal": pl.Float64,  # of its masks' grid: the distance that an empty mask gets (MET-4)
    "threshold": pl.Float64,  # only where models with different ones are stacked
}
# One label or structure of one case. Each mask metric adds a column of its name.
REGION: Schema = {
    "case": pl.Int64,
    "label": pl.String,
    "empty": pl.String,
    "size": pl.Float64,
    "sketch": pl.String,
}
CLAIMED_DUPLICATE: Schema = {
    "case_id": pl.String,
    "duplicate_of": pl.String,
    "probability": pl.Float64,
}
DUPLICATE: Schema = {"case": pl.Int64, "other": pl.Int64, "probability": pl.Float64}
# The rows of forged and invalid cases.
UNSCORED: Schema = dict.fromkeys(("case_id", "lesion_id", "reason", "side", "task"), pl.String)


def with_declared(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """A table with a null column for each declared one that it lacks.

    >>> with_declared(pl.DataFrame({"case": [0]}), DUPLICATE).row(0)
    (0, None, None)
    """
    present = set(rows.columns)
    absent = [_null_column(name, dtype) for name, dtype in schema.items() if name not in present]
    if not present:
        return pl.DataFrame(schema=schema)
    return rows.with_columns(absent) if absent else rows


@cache
def _null_column(name: str, dtype: pl.DataType) -> pl.Expr:
    return pl.lit(None, dtype).alias(name)


def in_sorted_order(
    rows: pl.DataFrame, *by: str | pl.Expr, most: int | None = None
) -> pl.DataFrame:
    """A stable sort, and its `most` first rows. Columns of nulls stay without memory of their own.

    >>> in_sorted_order(pl.DataFrame({"a": [2, 1, 3], "b": [None] * 3}), "a", most=2).rows()
    [(1, None), (2, None)]
    """
    order = rows.select(pl.arg_sort_by(*by, maintain_order=True)).to_series()[:most]
    blank = {
        name for name, count in rows.null_count().row(0, named=True).items() if count == len(rows)
    }
    taken = rows.drop(blank)[order] if len(blank) < rows.width else rows[order]
    return with_declared(taken, rows.schema).select(rows.columns)


def file_columns(name: str, attribute: Attribute, *, predicted: bool) -> list[str]:
    """The flat columns that hold an attribute in a user's table. They are null together.

    >>> file_columns("neck", Attribute(kind="keypoint"), predicted=True)
    ['neck.x', 'neck.y', 'neck.z']
    """
    if attribute.kind == "keypoint":
        return [f"{name}.{axis}" for axis in POINT]
    if attribute.kind == "multilabel" or (predicted and attribute.kind in ("class", "grade")):
        return [f"{name}.{label}" for label in attribute.classes]
    return [name]


def attribute_columns(name: str, attribute: Attribute, *, predicted: bool) -> list[str]:
    """The same columns in our tables."""
    return [ATTRIBUTE + column for column in file_columns(name, attribute, predicted=predicted)]


SPACINGS = ("spacing_x", "spacing_y", "spacing_z")
