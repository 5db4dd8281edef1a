"""Bringing a prediction onto the reference's grid (MET-14)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import SAME_PLACE_VOXELS, Grid
from lesionscore.geometry.headers import refuse_lost_header
from lesionscore.geometry.mask import LabelMap
from lesionscore.geometry.run_loops import sample_slice
from lesionscore.messages import Message

UNCHANGED = "unchanged"
REORIENTED = "reoriented"
RESAMPLED = "resampled"
MIN_SHARED_VOLUME = 0.9
SHARE_ROUNDING = 1e-6

TIE_NUDGE_VOXELS = 1e-4
PARALLEL_COSINE = 1 - 1e-6
OBLIQUE_SAMPLES = 48  # points along each axis, to estimate what two tilted grids share


def align(
    labels: LabelMap, grid: Grid, min_shared: float = MIN_SHARED_VOLUME
) -> tuple[LabelMap, str]:
    """The labels on `grid`, and what was done: `UNCHANGED`, `REORIENTED` or `RESAMPLED`.

    Raises `Unusable` if the grids share less than `min_shared` of the smaller one's volume, if a
    header was lost, or if a picture has another size. Empty labels are checked in the same way,
    and stay empty.

    >>> from lesionscore.geometry.mask import Mask
    >>> crop = Grid((2, 1, 1), origin=(1.0, 0.0, 0.0))
    >>> labels = Mask.from_runs(crop, np.array([[0, 0, 0, 2]])).labelled()
    >>> aligned, action = align(labels, Grid((4, 1, 1)))
    >>> aligned.to_array().tolist(), action
    ([[[0, 1, 1, 0]]], 'reoriented')
    """
    source = labels.grid
    if not (source.placed and grid.placed):
        if source.size != grid.size:
            raise Unusable(
                Message(
                    "it is {size_text} but the reference is {other_size_text}, and no header says "
                    "how they align",
                    size_text=source.size_text,
                    other_size_text=grid.size_text,
                ),
                Message("save the prediction at the reference's size"),
            )
        return labels.on_grid(grid), UNCHANGED
    source = _with_thickness_of(source, grid)
    if source.same_as(grid):
        return labels.on_grid(grid), UNCHANGED
    if not has_same_voxels(source, grid):
        refuse_lost_header(source, grid)
    share = shared_volume(source, grid)
    if share < min_shared - SHARE_ROUNDING:
        raise Unusable(
            Message(
                "its grid shares {share:.0%} of its volume with the reference's, under the "
                "{min_shared:.0%} that MET-14 asks: {likely_cause}",
                share=share,
                min_shared=min_shared,
                likely_cause=_likely_cause(source, grid),
            ),
            Message("copy the origin, spacing and direction from the image when saving the mask"),
        )
    action = REORIENTED if is_lossless(source, grid) else RESAMPLED
    return resample(labels.on_grid(source), grid), action


def _with_thickness_of(source: Grid, grid: Grid) -> Grid:
    """If both are single slices, `source` takes the thickness of `grid`: it does not matter."""
    if source.flat_axis < 0 or grid.flat_axis < 0:
        return source
    spacing = list(source.spacing)
    spacing[source.flat_axis] = grid.spacing[grid.flat_axis]
    return replace(source, spacing=tuple(spacing))


def _index_affine(start: Grid, end: Grid) -> Floats:
    """The 3×4 map from one grid's indices to another's."""
    mapped = end.to_index(start.to_world(np.vstack([np.eye(3), np.zeros(3)])))
    return np.column_stack([(mapped[:3] - mapped[3]).T, mapped[3]])


def is_lossless(source: Grid, grid: Grid) -> bool:
    """Whether flips, axis swaps and a crop turn one grid into the other.

    >>> is_lossless(Grid((2, 2, 2), origin=(1.0, 0.0, 0.0)), Grid((4, 4, 4)))
    True
    >>> is_lossless(Grid((2, 2, 2), origin=(0.5, 0.0, 0.0)), Grid((4, 4, 4)))
    False
    """
    affine = _index_affine(source, grid)
    whole = np.rint(affine)
    drift = np.abs(affine - whole) @ (*source.size, 1)
    return bool((np.abs(whole[:, :3]).sum(axis=0) == 1).all() and drift.max() <= SAME_PLACE_VOXELS)


def has_same_voxels(stored: Grid, grid: Grid) -> bool:
    """Whether flips and axis swaps alone turn the grid `own` into `grid`, with no crop or shift.

    >>> flipped = Grid((4, 4, 4), origin=(3, 0, 0), direction=(-1, 0, 0, 0, 1, 0, 0, 0, 1))
    >>> has_same_voxels(flipped, Grid((4, 4, 4))), has_same_voxels(flipped, Grid((5, 4, 4)))
    (True, False)
    """
    corners = grid.to_index(stored.to_world(stored.corners()))
    edge_gaps = np.array([corners.min(axis=0) + 0.5, corners.max(axis=0) + 0.5 - grid.size])
    return is_lossless(stored, grid) and bool(np.abs(edge_gaps).max() < 0.5)


def shared_volume(first: Grid, second: Grid) -> float:
    """The share of the smaller grid's volume that lies inside the other, from 0 to 1.

    It is exact for grids with parallel axes, and estimated from a lattice of points otherwise.

    >>> shared_volume(Grid((4, 4, 4), origin=(-1.0, 0.0, 0.0)), Grid((8, 8, 8)))
    0.75
    """
    small, large = sorted((first, second), key=lambda grid: np.prod(grid.size) * grid.voxel_volume)
    edge = np.array(large.size) - 0.5
    if np.abs(large.axes.T @ small.axes).max(axis=0).min() > PARALLEL_COSINE:
        corners = large.to_index(small.to_world(small.corners()))
        low = corners.min(axis=0)
        high = corners.max(axis=0)
        return float(
            np.prod((np.minimum(high, edge) - np.maximum(low, -0.5)).clip(0) / (high - low))
        )
    steps = (np.indices((OBLIQUE_SAMPLES,) * 3).reshape(3, -1).T + 0.5) / OBLIQUE_SAMPLES
    points = large.to_index(small.to_world(steps * small.size - 0.5))
    return float(((points >= -0.5) & (points <= edge)).all(axis=1).mean())


def _likely_cause(source: Grid, grid: Grid) -> str:
    if not any(source.origin) and source.spacing == (1, 1, 1):
        return Message("the header looks lost (origin 0, spacing 1)")
    flip = np.array([-1.0, -1.0, 1.0])
    mirrored = replace(
        source,
        origin=tuple(flip * source.origin),
        direction=tuple((flip[:, None] * source.axes).flat),
    )
    if shared_volume(mirrored, grid) >= MIN_SHARED_VOLUME:
        return Message("the header looks like RAS written for LPS")
    return Message("the header was lost or belongs to another image")


def resample(labels: LabelMap, grid: Grid) -> LabelMap:
    """The labels on `grid`: each voxel takes the label of the nearest source voxel.

    Only the foreground's bounding box is sampled. Empty labels stay empty.

    >>> from lesionscore.geometry.mask import Mask
    >>> labels = Mask.from_runs(Grid((2, 1, 1)), np.array([[0, 0, 1, 2]])).labelled()
    >>> resample(labels, labels.grid.respaced((0.5, 1.0, 1.0))).to_array().tolist()
    [[[0, 0, 1, 1]]]
    """
    source = labels.grid
    if not len(labels.runs):
        return labels.on_grid(grid)
    first, last = labels.select().bounds
    corners = np.array(list(product(*zip(first - 0.5, last + 0.5, strict=True))))
    target_corners = grid.to_index(source.to_world(corners))
    low = np.floor(target_corners.min(axis=0)).clip(0, np.array(grid.size) - 1).astype(np.int64)
    high = np.ceil(target_corners.max(axis=0)).clip(low, np.array(grid.size) - 1).astype(np.int64)
    affine = _index_affine(grid, source)
    # A centre exactly between two source voxels takes the one on the world's positive side, so
    # that the result does not depend on how the mask is stored.
    towards_positive = np.sign(source.axes[np.abs(source.axes).argmax(axis=0), np.arange(3)])
    affine[:, 3] += affine[:, :3] @ low + 0.5 + TIE_NUDGE_VOXELS * towards_positive
    rows = labels.runs[:, 0].astype(np.int64) * source.size[1] + labels.runs[:, 1]
    row_starts = np.searchsorted(rows, np.arange(source.size[1] * source.size[2] + 1))
    window = Grid(tuple((high - low + 1).tolist()))
    plane = np.empty(window.size[1::-1], np.int64)

    def sampled(z: int) -> np.ndarray:
        sample_slice(
            labels.runs, labels.values, row_starts, np.array(source.size), affine, z, plane
        )
        return plane.ravel()

    in_window = Voxels(window, map(sampled, range(window.size[2]))).labels()
    return LabelMap(grid, in_window.runs + low[[2, 1, 0, 0]].astype(np.int32), in_window.values)


def on_common_spacing(maps: Sequence[LabelMap], spacing: Sequence[float]) -> list[LabelMap] | None:
    """Label maps of one grid, resampled to `spacing` in mm. None means: use them as they are.

    The result is None without maps or a spacing, for maps in pixels, and for maps that already
    have the spacing. It is also None if a label would vanish, since a perfect prediction must not
    become a miss.

    >>> from lesionscore.geometry.mask import Mask
    >>> one_voxel = Mask.from_runs(Grid((8, 8, 8)), np.array([[0, 0, 0, 1]])).labelled()
    >>> on_common_spacing([one_voxel], (0.5, 0.5, 0.5))[0].select().voxels
    8
    >>> on_common_spacing([one_voxel], (4.0, 4.0, 4.0)) is None
    True
    """
    if not (maps and spacing) or maps[0].grid.unit != "mm":
        return None
    grid = maps[0].grid.respaced(tuple(spacing))
    if grid.same_as(maps[0].grid):
        return None
    resampled = [resample(labels, grid) for labels in maps]
    for before, after in zip(maps, resampled, strict=True):
        if before.masks.keys() != after.masks.keys():
            return None
    return resampled
