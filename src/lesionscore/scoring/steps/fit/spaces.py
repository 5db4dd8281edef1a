"""Two sides that plainly lie in different spaces. No case of one is compared with the other's."""

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.matching.overlaps import with_extents
from lesionscore.messages import Message
from lesionscore.scoring.steps.fit.slip import BY_LUCK, LEAST_LESIONS, Slip

ROWS_TRIED = 2000
LEAST_FRACTIONS = 2
MOST_FRACTION = 1.1
LEAST_PICTURE = 8.0
MOST_INDEX = 4096


def centres_of(rows: pl.DataFrame) -> Floats:
    """Of points, boxes, polygons and measured masks. A flat one has z = 0."""
    is_polygon = rows["geometry"] == "polygon"
    middles = [
        (pl.col(low) + pl.col(high)) / 2 for low, high in zip(BOX_3D[:3], BOX_3D[3:], strict=True)
    ]
    own = (
        pl.coalesce(middle, axis, 0.0).alias(axis)
        for middle, axis in zip(middles, POINT, strict=True)
    )
    centres = rows.select(own).to_numpy(writable=True)
    if is_polygon.any():
        drawn = rows.filter(is_polygon).with_columns(outline=pl.lit(None, pl.String))
        centres[is_polygon.to_numpy()] = with_extents(drawn, 2).select(POINT).to_numpy()
    return centres


def other_space(reference: pl.DataFrame, marks: pl.DataFrame) -> Slip | None:
    """From the range of each side's places alone."""
    sides = []
    for rows in (reference, marks):
        placed = rows.filter(
            pl.col("geometry").is_not_null(),
            (pl.col("geometry") != "mask") | pl.col("x").is_not_null(),
        )
        sides.append(centres_of(placed.gather_every(len(placed) // ROWS_TRIED + 1)))
    lesions, predictions = sides
    for side, name, own, other in (
        ("prediction", Message("the predictions"), predictions, lesions),
        ("reference", Message("the reference's lesions"), lesions, predictions),
    ):
        if _are_fractions(own, other):
            cause = Message(
                "{name} all lie between 0 and 1, as fractions of the image do, and the other side "
                "does not",
                name=name,
            )
            return Slip(cause, Message("multiply them by the image's width and height"))
        if _are_indices(own, other):
            cause = Message(
                "{name} look like voxel indices: none is negative, while the other side is in the "
                "patient's mm",
                name=name,
            )
            return Slip(
                cause,
                Message("convert them to mm in LPS"),
                f"--{side}-coordinates voxel --like IMAGES",
            )
    return None


def _are_fractions(own: Floats, other: Floats) -> bool:
    flat = own[:, :2]
    if len(np.unique(flat, axis=0)) < LEAST_FRACTIONS or len(other) < LEAST_FRACTIONS:
        return False
    return bool(
        flat.min() > 0
        and flat.max() <= MOST_FRACTION
        and np.median(np.abs(other[:, :2])) > LEAST_PICTURE
    )


def _are_indices(own: Floats, other: Floats) -> bool:
    """Indices are spread along every axis, are never negative, and reach beyond the other side."""
    if min(len(own), len(other)) < LEAST_LESIONS or own.min() < 0 or own.max() > MOST_INDEX:
        return False
    is_spread = min(len(np.unique(own[:, axis])) for axis in range(2)) > 2
    share_like_indices = ((other >= 0).all(axis=1).sum() + 0.5) / (len(other) + 1)
    is_apart = (np.median(own, axis=0) > np.percentile(other, 90, axis=0)).any()
    return bool(
        is_spread
        and is_apart
        and share_like_indices < 0.5
        and share_like_indices ** len(own) < BY_LUCK
    )
