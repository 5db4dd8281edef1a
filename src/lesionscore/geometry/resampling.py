"""Bringing a prediction onto the reference's grid (MET-14)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import SAME_PLACE_VOXELS, Grid
from lesionscore.geometry.mask import LabelMap
from lesionscore.geometry.run_loops import sample_slice

UNCHANGED, REORIENTED, RESAMPLED = "unchanged", "reoriented", "resampled"
MIN_SHARED_VOLUME = 0.9
TIE_NUDGE_VOXELS = 1e-4
OBLIQUE_SAMPLES = 48


def align(
    labels: LabelMap, grid: Grid, min_shared: float = MIN_SHARED_VOLUME
) -> tuple[LabelMap, str]:
    """The labels on `grid`, and what was done to them."""
    own = labels.grid
    if not (own.placed and grid.placed):
        if own.size != grid.size:
            raise Unusable(
                f"it is {own.size_text} but the reference is {grid.size_text}, and no header says how they align",
                "save the prediction at the reference's size",
            )
        return labels.on_grid(grid), UNCHANGED
    own = _with_thickness_of(own, grid)
    if own.same_as(grid):
        return labels.on_grid(grid), UNCHANGED
    share = shared_volume(own, grid)
    if share < min_shared - 1e-6:
        raise Unusable(
            f"its grid shares {share:.0%} of its volume with the reference's, under the {min_shared:.0%} "
            f"that MET-14 asks: {_likely_cause(own, grid)}",
            "copy the origin, spacing and direction from the image when saving the mask",
        )
    return resample(labels.on_grid(own), grid), REORIENTED if is_lossless(own, grid) else RESAMPLED


def overhangs(labels: LabelMap, grid: Grid) -> bool:
    """Whether any foreground lies beyond `grid`, where it cannot be scored."""
    own = labels.grid
    if not (len(labels.runs) and own.placed and grid.placed) or own.same_as(grid):
        return False
    ends = np.vstack([labels.runs[:, [2, 1, 0]], labels.runs[:, [3, 1, 0]] - [1, 0, 0]])
    beyond = (
        np.abs(grid.to_index(own.to_world(ends)) - (np.array(grid.size) - 1) / 2)
        > np.array(grid.size) / 2 + 0.01
    )
    return bool(beyond[:, grid.spatial_axes].any())


def _with_thickness_of(own: Grid, grid: Grid) -> Grid:
    """A single slice has no thickness to disagree about."""
    if own.flat_axis < 0 or grid.flat_axis < 0:
        return own
    spacing = list(own.spacing)
    spacing[own.flat_axis] = grid.spacing[grid.flat_axis]
    return replace(own, spacing=tuple(spacing))


def _index_affine(start: Grid, end: Grid) -> Floats:
    """The 3×4 map from one grid's indices to another's."""
    mapped = end.to_index(start.to_world(np.vstack([np.eye(3), np.zeros(3)])))
    return np.column_stack([(mapped[:3] - mapped[3]).T, mapped[3]])


def is_lossless(own: Grid, grid: Grid) -> bool:
    """Whether flips, axis swaps and a crop turn one grid into the other."""
    affine = _index_affine(own, grid)
    whole = np.rint(affine)
    drift = np.abs(affine - whole) @ (*own.size, 1)
    return bool((np.abs(whole[:, :3]).sum(axis=0) == 1).all() and drift.max() <= SAME_PLACE_VOXELS)


def has_same_voxels(own: Grid, grid: Grid) -> bool:
    """Whether flips and axis swaps alone do, with no crop and no shift."""
    corners = grid.to_index(own.to_world(own.corners()))
    extent = np.array([corners.min(axis=0) + 0.5, corners.max(axis=0) + 0.5 - grid.size])
    return is_lossless(own, grid) and bool(np.abs(extent).max() < 0.5)


def shared_volume(first: Grid, second: Grid) -> float:
    """The share of the smaller grid's volume that lies inside the other."""
    small, large = sorted((first, second), key=lambda grid: np.prod(grid.size) * grid.voxel_volume)
    edge = np.array(large.size) - 0.5
    if np.abs(large.axes.T @ small.axes).max(axis=0).min() > 1 - 1e-6:
        corners = large.to_index(small.to_world(small.corners()))
        low, high = corners.min(axis=0), corners.max(axis=0)
        return float(
            np.prod((np.minimum(high, edge) - np.maximum(low, -0.5)).clip(0) / (high - low))
        )
    steps = (np.indices((OBLIQUE_SAMPLES,) * 3).reshape(3, -1).T + 0.5) / OBLIQUE_SAMPLES
    points = large.to_index(small.to_world(steps * small.size - 0.5))
    return float(((points >= -0.5) & (points <= edge)).all(axis=1).mean())


def _likely_cause(own: Grid, grid: Grid) -> str:
    if not any(own.origin) and own.spacing == (1, 1, 1):
        return "the header looks lost (origin 0, spacing 1)"
    flip = np.array([-1.0, -1.0, 1.0])
    mirrored = replace(
        own, origin=tuple(flip * own.origin), direction=tuple((flip[:, None] * own.axes).flat)
    )
    if shared_volume(mirrored, grid) >= MIN_SHARED_VOLUME:
        return "the header looks like RAS written for LPS"
    return "the header was lost or belongs to another image"


def resample(labels: LabelMap, grid: Grid) -> LabelMap:
    """Nearest-neighbour resampling, over the foreground's bounding box only."""
    own = labels.grid
    if not len(labels.runs):
        return labels.on_grid(grid)
    first, last = labels.select().bounds
    corners = np.array(list(product(*zip(first - 0.5, last + 0.5, strict=True))))
    reach = grid.to_index(own.to_world(corners))
    low = np.floor(reach.min(axis=0)).clip(0, np.array(grid.size) - 1).astype(np.int64)
    high = np.ceil(reach.max(axis=0)).clip(low, np.array(grid.size) - 1).astype(np.int64)
    affine = _index_affine(grid, own)
    # A voxel centre exactly between two sources goes the same way in the world, however the mask is stored.
    towards_positive = np.sign(own.axes[np.abs(own.axes).argmax(axis=0), np.arange(3)])
    affine[:, 3] += affine[:, :3] @ low + 0.5 + TIE_NUDGE_VOXELS * towards_positive
    rows = labels.runs[:, 0].astype(np.int64) * own.size[1] + labels.runs[:, 1]
    row_starts = np.searchsorted(rows, np.arange(own.size[1] * own.size[2] + 1))
    window = Grid(tuple((high - low + 1).tolist()))
    plane = np.empty(window.size[1::-1], np.int64)

    def sampled(z: int) -> np.ndarray:
        sample_slice(labels.runs, labels.values, row_starts, np.array(own.size), affine, z, plane)
        return plane.ravel()

    found = Voxels(window, map(sampled, range(window.size[2]))).labels()
    return LabelMap(grid, found.runs + low[[2, 1, 0, 0]].astype(np.int32), found.values)


def on_common_spacing(maps: Sequence[LabelMap], spacing: Sequence[float]) -> list[LabelMap] | None:
    """Maps of one grid, all at a common spacing. None if they stay as they are.

    They do if a label would vanish, since a perfect prediction must not become a miss.
    """
    if not (maps and spacing) or maps[0].grid.unit != "mm":
        return None
    grid = maps[0].grid.respaced(tuple(spacing))
    if grid.same_as(maps[0].grid):
        return None
    moved = [resample(labels, grid) for labels in maps]
    return (
        moved
        if all(old.masks.keys() == new.masks.keys() for old, new in zip(maps, moved, strict=True))
        else None
    )
