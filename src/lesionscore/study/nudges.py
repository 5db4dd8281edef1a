"""What 1 mm of centre or contour would do to a reference lesion's pairs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.boxes import iou_and_dice
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask
from lesionscore.matching.candidates import CENTRE, outline_of
from lesionscore.tracks.base import Track

STEP_MM = 1.0
Row = dict[str, Any]


@dataclass(frozen=True)
class Nudge:
    change: str
    move: Floats  # of the centre, in mm
    size: float
    volume: float | None
    overlaps: Floats | None = (
        None  # IoU and Dice with each near prediction; None leaves them as they are
    )


def _moves(lesion: Row, near: pl.DataFrame) -> Iterator[Floats]:
    """Towards and away from each near prediction."""
    for offset in near.select(CENTRE).to_numpy() - [lesion[axis] for axis in CENTRE]:
        length = np.linalg.norm(offset)
        direction = offset / length if length else np.array([1.0, 0, 0])
        yield from (sign * STEP_MM * direction for sign in (1, -1))


def point_nudges(lesion: Row, near: pl.DataFrame) -> Iterator[Nudge]:
    yield from (
        Nudge("move", move, lesion["size"], lesion["volume"]) for move in _moves(lesion, near)
    )
    for change, sign in (("grow", 1), ("shrink", -1)):
        if lesion["geometry"] == "point" and (size := lesion["size"] + 2 * sign * STEP_MM) > 0:
            yield Nudge(change, np.zeros(3), size, None)


def outline_nudges(lesion: pl.DataFrame, near: pl.DataFrame) -> Iterator[Nudge]:
    import shapely
    from shapely.affinity import translate

    shape, others = outline_of(lesion)[0], outline_of(near)
    compass = [
        np.array([x, y, 0]) * STEP_MM / math.hypot(x, y)
        for x, y in product((-1, 0, 1), repeat=2)
        if x or y
    ]
    variants = [
        ("move", move, translate(shape, *move[:2]))
        for move in (*compass, *_moves(lesion.row(0, named=True), near))
    ]
    variants += [
        (change, np.zeros(3), shape.buffer(sign * STEP_MM, join_style="mitre"))
        for change, sign in (("grow", 1), ("shrink", -1))
    ]
    for change, move, variant in variants:
        if variant.area:
            shared = shapely.area(shapely.intersection(variant, others))
            yield Nudge(
                change,
                move,
                variant.area,
                None,
                np.column_stack(iou_and_dice(shared, variant.area, shapely.area(others))),
            )


def mask_nudges(
    track: Track, lesion: Row, mask: Mask, others: list[Mask | None]
) -> Iterator[Nudge]:
    def overlaps(variant: Mask) -> Floats:
        return np.array(
            [
                (np.nan,) * 2
                if other is None
                else track.overlap(variant, other)
                if variant.voxels
                else (0, 0)
                for other in others
            ],
            float,
        )

    grid = mask.grid
    for axis, sign in product(track.spatial_axes(grid), (1, -1)):
        # Overlap between two whole-voxel shifts is interpolated, so thick slices can move 1 mm too.
        part, whole = math.modf(STEP_MM / grid.spacing[axis])
        before, after = (
            overlaps(mask.shifted(*np.eye(3, dtype=int)[axis] * sign * int(whole + step)))
            for step in (0, 1)
        )
        yield Nudge(
            "move",
            sign * STEP_MM * grid.axes[:, axis],
            lesion["size"],
            lesion["volume"],
            before + part * (after - before),
        )
    from scipy.ndimage import binary_dilation, binary_erosion

    for change, operation in (("grow", binary_dilation), ("shrink", binary_erosion)):
        variant = _reshaped(mask, track.spatial_axes(grid), operation)
        if variant.voxels not in (0, mask.voxels):
            size = lesion["size"] + track.size_of(variant) - track.size_of(mask)
            yield Nudge(
                change, variant.centre - mask.centre, size, variant.volume, overlaps(variant)
            )


def _reshaped(mask: Mask, axes: list[int], operation: Callable[..., Any]) -> Mask:
    """Dilated or eroded by the voxels within 1 mm."""
    spacing = np.array(mask.grid.spacing)
    reach = np.where(np.isin(range(3), axes), (STEP_MM + 1e-6) // spacing, 0).astype(int)
    offsets = np.mgrid[tuple(slice(-side, side + 1) for side in reach[::-1])]
    ball = ((offsets.T * spacing[::-1]) ** 2).sum(axis=-1).T <= STEP_MM**2 + 1e-6
    corner = (mask.bounds[0] - reach)[[2, 1, 0, 0]]
    window = Grid(tuple((np.diff(mask.bounds, axis=0)[0] + 2 * reach + 1).tolist()))
    changed = operation(Mask.from_runs(window, mask.runs - corner).labelled().to_array(), ball)
    return Mask.from_runs(mask.grid, Voxels.of_array(changed, window).labels().runs + corner)
