"""Masks in a small form that a result keeps, so that its report can draw them without the files."""

import base64
from bisect import bisect_left
from collections.abc import Sequence

import msgspec
import numpy as np
from zlib_ng import zlib_ng

from lesionscore.geometry.arrays import Floats, Ints, Runs
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask

MOST_RUNS = 150_000
LEAST_RUNS = 100
SHRINKING = 0.9  # of a cube's side, at each try


class Sketch(msgspec.Struct, omit_defaults=True):
    """One mask, or a reference and its prediction. `kept` is set if only a part of them is here."""

    grid: Grid
    # For each mask: the z, y, first x and end x of its runs, column after column. Each is a 16-bit
    # step from the run before. They are deflated, and written in base 64.
    masks: list[str]
    kept: list[list[int]] | None = None  # the lowest and the highest (x, y, z) index


def sketch_of(masks: Sequence[Mask], most_runs: int = MOST_RUNS, kept: Ints | None = None) -> str:
    """Masks of one grid as JSON. Large ones are cut to a cube round their largest difference.

    >>> mask = Mask.from_runs(Grid((8, 8, 8)), np.array([[1, 2, 3, 6]]))
    >>> masks_of(sketch_of([mask]))[0][0].runs.tolist()
    [[1, 2, 3, 6]]
    """
    grid = masks[0].grid
    if sum(len(mask.runs) for mask in masks) > most_runs:
        masks, cube = _cut_down(masks, most_runs)
        kept = cube if kept is None else np.clip(cube, *kept)
    encoded = []
    for mask in masks:
        steps = np.diff(mask.runs.T.astype("<u2", order="C"), prepend=np.uint16(0))
        encoded.append(base64.b64encode(zlib_ng.compress(steps.tobytes(), 2)).decode())
    sketch = Sketch(grid, encoded, None if kept is None else kept.tolist())
    return msgspec.json.encode(sketch).decode()


def masks_of(text: str) -> tuple[list[Mask], Ints | None]:
    """The masks of a sketch, and the part of the grid that it kept."""
    sketch = msgspec.json.decode(text, type=Sketch)
    masks = []
    for encoded in sketch.masks:
        steps = np.frombuffer(zlib_ng.decompress(base64.b64decode(encoded)), "<u2").reshape(4, -1)
        runs = np.ascontiguousarray(steps.cumsum(axis=1, dtype=np.uint16).T, np.int32)
        runs[runs[:, 3] == 0, 3] = 2**16  # the one end that 16 bits cannot hold
        masks.append(Mask(sketch.grid, runs))
    return masks, None if sketch.kept is None else np.array(sketch.kept)


def shrunk(text: str, length: int) -> str | None:
    """A sketch of about so many characters or fewer, or None if that leaves too little to show."""
    if len(text) <= length:
        return text
    masks, kept = masks_of(text)
    runs = sum(len(mask.runs) for mask in masks) * length // len(text)
    return sketch_of(masks, runs, kept) if runs >= LEAST_RUNS else None


def fair_length(lengths: Sequence[int], total: int) -> int:
    """The length to cut the longest sketches to, so that all of them fit into a total.

    >>> fair_length([10, 500, 900], 210)
    100
    """
    for done, length in enumerate(sorted(lengths)):
        share = total // (len(lengths) - done)
        if length > share:
            return share
        total -= length
    return max(lengths, default=0)


def largest_difference(masks: Sequence[Mask]) -> Floats:
    """The (x, y, z) index of a voxel on the slice across the body where two masks differ most.

    For one mask, or two equal ones, it is on the largest slice. Some mask must have a voxel.
    """
    first = masks[0]
    last = masks[-1]
    runs = np.concatenate([first.without(last).runs, last.without(first).runs])
    if not len(runs):
        runs = first.runs
    z, y, start, end = runs.T.astype(np.int64)
    axis = int(np.abs(first.grid.axes[2]).argmax())
    if axis == 0:
        width = first.grid.size[0] + 1
        changes = np.bincount(start, minlength=width) - np.bincount(end, minlength=width)
        x = changes.cumsum().argmax()
        crossing = np.flatnonzero((start <= x) & (x < end))
        chosen = crossing[len(crossing) // 2]
        return np.array([x, y[chosen], z[chosen]], float)
    level = y if axis == 1 else z
    on_slice = level == np.bincount(level, end - start).argmax()
    chosen = np.where(on_slice, end - start, 0).argmax()
    return np.array([(start[chosen] + end[chosen] - 1) // 2, y[chosen], z[chosen]], float)


def _on_worst_slice(first: Mask, last: Mask) -> tuple[Mask, Mask]:
    """Counting the wrong voxels of each slice is far quicker than finding them all."""
    first_areas = first.per_slice()
    other = last.per_slice()
    wrong = first_areas + other - 2 * first.shared_per_slice(last)
    z = int((wrong if wrong.any() else first_areas).argmax())
    return Mask(first.grid, _on_slices(first, z, z)), Mask(last.grid, _on_slices(last, z, z))


def _cut_down(masks: Sequence[Mask], most_runs: int) -> tuple[Sequence[Mask], Ints]:
    grid = masks[0].grid
    # On noise, a search of every run would cost as much as the scoring.
    stride = 1 + sum(len(mask.runs) for mask in masks) // (4 * MOST_RUNS)
    thinned = [_every_nth_slice(mask, stride) for mask in masks]
    centre = largest_difference(_on_worst_slice(thinned[0], thinned[-1]))
    reach = _reach_of(thinned, centre, most_runs // stride)
    while True:
        steps = (np.ceil(reach / np.array(grid.spacing)) - 1).clip(0)
        cube = (centre + np.outer([-1, 1], steps)).clip(0, np.subtract(grid.size, 1)).astype(int)
        masks = [_within(mask, cube) for mask in masks]
        if sum(len(mask.runs) for mask in masks) <= most_runs:
            return masks, cube
        reach *= SHRINKING


def _reach_of(masks: Sequence[Mask], centre: Floats, runs: int) -> float:
    """Half the side of the cube round a voxel that so many runs reach into."""
    z, y, start, end = np.concatenate([mask.runs for mask in masks]).T
    (at_x, at_y, at_z) = centre
    (wide, high, deep) = masks[0].grid.spacing
    across = np.maximum(start - at_x, at_x + 1 - end) * wide
    away = np.maximum(across, np.maximum(abs(y - at_y) * high, abs(z - at_z) * deep))
    place = min(runs, len(away) - 1)
    return float(np.partition(away, place)[place])


def _every_nth_slice(mask: Mask, stride: int) -> Mask:
    if stride == 1 or not len(mask.runs):
        return mask
    chosen = range(mask.runs[0, 0], mask.runs[-1, 0] + 1, stride)
    return Mask(mask.grid, np.concatenate([_on_slices(mask, z, z) for z in chosen]))


def _on_slices(mask: Mask, first: int, last: int) -> Runs:
    # NumPy's own search would first copy the whole column.
    slices = mask.runs[:, 0]
    return mask.runs[bisect_left(slices, first) : bisect_left(slices, last + 1)]


def _within(mask: Mask, cube: Ints) -> Mask:
    (left, top, first_slice), (right, bottom, last_slice) = cube
    runs = _on_slices(mask, first_slice, last_slice)
    _, y, start, end = runs.T
    runs = runs[(y >= top) & (y <= bottom) & (end > left) & (start <= right)]
    runs[:, 2:] = runs[:, 2:].clip(left, right + 1)
    return Mask(mask.grid, runs)
