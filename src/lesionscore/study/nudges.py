"""What 1 mm of centre or contour would do to a reference lesion's pairs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.boxes import BOX_3D, POINT, extents, iou_and_dice, shared_extents
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.windows import transformed
from lesionscore.matching.overlaps import boxes_hold, outline_of
from lesionscore.tracks.lesions import LesionTrack

STEP_MM = 1.0  # a task in pixels moves by one pixel
RESHAPINGS = (("grow", 1), ("shrink", -1))
STILL = np.zeros(3)


@dataclass(frozen=True)
class Nudge:
    """One small change to a lesion, and its geometry after that change."""

    change: str
    move: Floats  # of the centre
    size: float | None
    volume: float | None
    # IoU, Dice and `inside` with each near prediction. None leaves them as they are.
    overlaps: Floats | None = None


def _moves(lesion: pl.DataFrame, near: pl.DataFrame) -> Iterator[Floats]:
    """Towards and away from each near prediction."""
    for offset in near.select(POINT).to_numpy() - lesion.select(POINT).to_numpy():
        length = np.linalg.norm(offset)
        direction = offset / length if length else np.array([1.0, 0, 0])
        yield from (sign * STEP_MM * direction for sign in (1, -1))


def point_nudges(lesion: pl.DataFrame, near: pl.DataFrame) -> Iterator[Nudge]:
    """Of a lesion's centre and, for a point with a diameter, of that."""
    geometry, size, volume = lesion.select("geometry", "size", "volume").row(0)
    yield from (Nudge("move", move, size, volume) for move in _moves(lesion, near))
    for change, sign in RESHAPINGS if geometry == "point" and size else ():
        if size + 2 * sign * STEP_MM > 0:
            yield Nudge(change, STILL, size + 2 * sign * STEP_MM, None)


def _compass(dimensions: int) -> list[Floats]:
    """A step along each axis and each diagonal."""
    steps = (
        np.array([*step, 0][:3]) for step in product((-1, 0, 1), repeat=dimensions) if any(step)
    )
    return [step * STEP_MM / np.linalg.norm(step) for step in steps]


def box_nudges(lesion: pl.DataFrame, near: pl.DataFrame) -> Iterator[Nudge]:
    """Of a 3-D box."""
    box = lesion.select(BOX_3D).to_numpy()
    others = near.select(BOX_3D).to_numpy()
    variants = [
        ("move", move, box + np.tile(move, 2)) for move in (*_compass(3), *_moves(lesion, near))
    ]
    outwards = np.repeat([-STEP_MM, STEP_MM], 3)
    variants += [(change, STILL, box + sign * outwards) for change, sign in RESHAPINGS]
    for change, move, variant in variants:
        if (variant[:, 3:] > variant[:, :3]).all():
            volume = extents(variant)
            iou, dice = iou_and_dice(shared_extents(variant, others), volume, extents(others))
            inside = boxes_hold(variant, near.select(POINT).to_numpy())
            yield Nudge(change, move, volume[0], volume[0], np.column_stack([iou, dice, inside]))


def outline_nudges(lesion: pl.DataFrame, near: pl.DataFrame) -> Iterator[Nudge]:
    """Of a 2-D box, polygon or mask."""
    import shapely
    from shapely.affinity import translate

    shape = outline_of(lesion)[0]
    others = outline_of(near)
    moves = (*_compass(2), *_moves(lesion, near))
    variants = [("move", move, translate(shape, *move[:2])) for move in moves]
    variants += [
        (change, STILL, shape.buffer(sign * STEP_MM, join_style="mitre"))
        for change, sign in RESHAPINGS
    ]
    for change, move, variant in variants:
        if variant.area:
            shared = shapely.area(shapely.intersection(variant, others))
            iou, dice = iou_and_dice(shared, variant.area, shapely.area(others))
            inside = shapely.intersects_xy(variant, near["x"].to_numpy(), near["y"].to_numpy())
            yield Nudge(
                change, move, variant.area, variant.area, np.column_stack([iou, dice, inside])
            )


def mask_nudges(
    track: LesionTrack, lesion: pl.DataFrame, mask: Mask, others: list[Mask | None]
) -> Iterator[Nudge]:
    """Of a mask. A near prediction that is a point is None among the `others`."""
    from scipy.ndimage import binary_dilation, binary_erosion

    def overlaps(variant: Mask, move: Floats = STILL) -> Floats:
        """`move` is how far the mask is taken to lie from `variant`, for the test of `inside`."""
        table = np.zeros((len(others), 3))
        for row, other in zip(table, others, strict=True):
            if other is None:
                row[:2] = np.nan
            elif variant.voxels and other.voxels:
                row[:2] = track.masks.overlap(variant, other)
                row[2] = track.tests_inside and variant.holds(other.centre - move)
        return table

    grid = mask.grid
    (size, volume) = lesion.select("size", "volume").row(0)
    for axis, sign in product(track.masks.spatial_axes(grid), (1, -1)):
        # Overlap between two shifts by whole voxels is interpolated, so thick slices move 1 mm too.
        part, whole = math.modf(STEP_MM / grid.spacing[axis])
        shifts = (np.eye(3, dtype=int)[axis] * sign * int(whole + step) for step in (0, 1))
        before, after = (overlaps(mask.shifted(*shift)) for shift in shifts)
        move = sign * STEP_MM * grid.axes[:, axis]
        moved = before + part * (after - before)
        if track.tests_inside:
            moved[:, 2] = overlaps(mask, move)[:, 2]
        yield Nudge("move", move, size, volume, moved)
    for change, operation in (("grow", binary_dilation), ("shrink", binary_erosion)):
        variant = _reshaped(mask, track.masks.spatial_axes(grid), operation)
        if variant.voxels not in (0, mask.voxels):
            new_size = size + track.masks.size_of(variant) - track.masks.size_of(mask)
            yield Nudge(
                change,
                variant.centre - mask.centre,
                new_size,
                track.masks.volume_of(variant),
                overlaps(variant),
            )


def _reshaped(mask: Mask, axes: list[int], operation: Callable[..., np.ndarray]) -> Mask:
    """Dilated or eroded by the voxels within 1 mm."""
    spacing = np.array(mask.grid.spacing)
    reach = np.where(np.isin(range(3), axes), (STEP_MM + 1e-6) // spacing, 0).astype(int)
    offsets = np.mgrid[tuple(slice(-side, side + 1) for side in reach[::-1])]
    ball = ((offsets.T * spacing[::-1]) ** 2).sum(axis=-1).T <= STEP_MM**2 + 1e-6
    return transformed(mask, lambda box: operation(box, ball), reach)
