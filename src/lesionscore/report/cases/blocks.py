"""Small parts of an image, for the viewer to cut its slices from."""

import base64
import math
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple, TypedDict

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lesionscore.formats.scans import Scan
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.grid import Grid

# The most voxels in a block of a volume, and in a block of a picture.
VOLUME_VOXELS = 200_000
PICTURE_VOXELS = 160_000
LEAST_SIDE_VOXELS = 56
LEAST_SIDE_PIXELS = 256
MARGIN = 2.4
FRAMES_EACH_WAY = 3
JPEG_QUALITY = 82
JPEG_TILE = 8


class Box(NamedTuple):
    """The voxels from `start` up to, but without, `end`. Both are x, y and z."""

    start: Ints
    end: Ints


class Block(TypedDict):
    """Slices, side by side in one JPEG. Its 0 stands for the value `low`, and 255 for `high`."""

    grid: object
    tile: list[int]  # the width and height that each slice takes up
    low: float
    high: float
    jpeg: str
    isReduced: bool  # whether voxels were averaged


def blocks_of(scan: Scan, places: list[tuple[Floats, float]], *, has_frames: bool) -> list[Block]:
    """The whole image, coarsely, and then a finer block for each centre and diameter."""
    size = np.array(scan.grid.size)
    spacing = np.array(scan.grid.spacing)
    coarse = _strides(size, spacing, has_frames)
    finer_boxes: list[Box] = []
    for centre, diameter in places:
        start, end = _box_round(scan.grid, centre, diameter, has_frames)
        is_covered = any(
            (start >= box.start).all() and (end <= box.end).all() for box in finer_boxes
        )
        is_finer = (_strides(end - start, spacing, has_frames) < coarse).any()
        if is_finer and not is_covered:
            finer_boxes.append(Box(start, end))
    whole = Box(np.zeros(3, np.int64), size)
    return [_block(scan, box, has_frames) for box in (whole, *finer_boxes)]


def _box_round(grid: Grid, centre: Floats, diameter: float, has_frames: bool) -> Box:
    last = np.array(grid.size) - 1
    least_voxels = LEAST_SIDE_VOXELS if min(grid.size) > 1 else LEAST_SIDE_PIXELS
    side = max(MARGIN * diameter, least_voxels * min(grid.spacing[:2]))
    reach = side / 2 / np.array(grid.spacing)
    if has_frames:
        reach[2] = FRAMES_EACH_WAY
    index = grid.to_index(centre).clip(0, last)
    low = np.rint(index - reach).astype(np.int64).clip(0, last)
    high = np.rint(index + reach).astype(np.int64).clip(0, last)
    return Box(low, high + 1)


def _strides(size: Ints, spacing: Floats, has_frames: bool) -> Ints:
    """How many voxels to average along each axis. Frames are never mixed."""
    most = VOLUME_VOXELS if size.min() > 1 else PICTURE_VOXELS
    strides = np.ones(3, np.int64)
    while np.prod(size // strides) > most:
        can_grow = (size // (strides + 1) > 1) & [True, True, not has_frames]
        if not can_grow.any():
            break
        strides[np.where(can_grow, strides * spacing, np.inf).argmin()] += 1
    return strides


def _block(scan: Scan, box: Box, has_frames: bool) -> Block:
    strides = _strides(box.end - box.start, np.array(scan.grid.spacing), has_frames)
    size = (box.end - box.start) // strides
    values = _averaged(scan, Box(box.start, box.end - (box.end - box.start) % strides), strides)
    # Rare extremes, such as metal, would leave few of the 256 levels for the tissue.
    darkest, brightest = np.percentile(values, [0.02, 99.98]).tolist()
    shares = ((values - darkest) / (brightest - darkest or 1)).clip(0, 1)
    jpeg, tile = _as_one_jpeg(np.rint(shares * 255).astype(np.uint8))
    grid = replace(
        scan.grid,
        size=tuple(size.tolist()),
        spacing=tuple((strides * scan.grid.spacing).tolist()),
        origin=tuple(scan.grid.to_world(box.start + (strides - 1) / 2).tolist()),
    )
    return {
        "grid": msgspec.to_builtins(grid),
        "tile": tile,
        "isReduced": bool(strides.max() > 1),
        "low": darkest,
        "high": brightest,
        "jpeg": base64.b64encode(jpeg).decode(),
    }


def _averaged(scan: Scan, box: Box, strides: Ints) -> Floats:
    """The mean of each group of voxels in a box. The values' axes are z, y and x."""
    (x_start, y_start, z_start), (x_end, y_end, z_end) = box
    values = scan.values[z_start:z_end, y_start:y_end, x_start:x_end]
    for axis, stride in enumerate(strides[::-1]):
        # Adding every nth slice needs no copy of the whole volume as floats.
        slices = np.moveaxis(values, axis, 0)
        total = sum(slices[first::stride].astype(np.float32) for first in range(stride))
        values = np.moveaxis(np.asarray(total) / stride, 0, axis)
    return np.asarray(np.nan_to_num(values, posinf=0, neginf=0))


def _as_one_jpeg(slices: NDArray[np.uint8]) -> tuple[bytes, list[int]]:
    """The slices side by side, and the width and height that each takes up."""
    count, rows, columns = slices.shape
    # Slices begin on JPEG's own tiles, so that none bleeds into the next.
    width = math.ceil(columns / JPEG_TILE) * JPEG_TILE
    height = math.ceil(rows / JPEG_TILE) * JPEG_TILE
    across = math.ceil(math.sqrt(count * height / width))
    down = math.ceil(count / across)
    padding = [(0, across * down - count), (0, height - rows), (0, width - columns)]
    tiles = np.pad(slices, padding, "edge").reshape(down, across, height, width)
    sheet = tiles.swapaxes(1, 2).reshape(down * height, across * width)
    file = BytesIO()
    Image.fromarray(sheet).save(file, "JPEG", quality=JPEG_QUALITY, optimize=True)
    return file.getvalue(), [width, height]
