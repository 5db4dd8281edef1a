"""Small parts of an image, for the viewer to cut its slices from."""

import base64
import math
from dataclasses import replace
from io import BytesIO
from typing import TypedDict

import msgspec
import numpy as np
from PIL import Image

from lesionscore.formats.scans import Scan
from lesionscore.geometry.arrays import Floats, Ints

# The most voxels in a block of a volume, and in a block of a picture.
VOLUME_VOXELS, PICTURE_VOXELS = 200_000, 160_000
LEAST_SIDE_VOXELS, LEAST_SIDE_PIXELS, MARGIN = 56, 256, 2.4
JPEG_QUALITY, JPEG_TILE = 82, 8


class Block(TypedDict):
    """Slices, side by side in one JPEG. Its 0 stands for the value `low`, and 255 for `high`."""

    grid: object
    tile: list[int]  # the width and height that each slice takes up
    low: float
    high: float
    jpeg: str


def blocks_of(scan: Scan, places: list[tuple[Floats, float]], *, has_frames: bool) -> list[Block]:
    """The whole image, coarsely, and then a finer block for each centre and diameter."""
    size, spacing = np.array(scan.grid.size), np.array(scan.grid.spacing)
    boxes = [(np.zeros(3, np.int64), size)]
    coarse = _strides(size, spacing, has_frames)
    least = (LEAST_SIDE_VOXELS if size.min() > 1 else LEAST_SIDE_PIXELS) * spacing[:2].min()
    for centre, diameter in places if (coarse > 1).any() else ():
        reach = max(MARGIN * diameter, least) / 2 / spacing
        if has_frames:
            reach[2] = 3
        index = scan.grid.to_index(centre).clip(0, size - 1)
        low, high = (
            np.rint(end).astype(np.int64).clip(0, size - 1)
            for end in (index - reach, index + reach)
        )
        is_known = any((low >= start).all() and (high < end).all() for start, end in boxes[1:])
        if not is_known and (_strides(high + 1 - low, spacing, has_frames) < coarse).any():
            boxes.append((low, high + 1))
    return [_block(scan, low, end, has_frames) for low, end in boxes]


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


def _block(scan: Scan, low: Ints, end: Ints, has_frames: bool) -> Block:
    strides = _strides(end - low, np.array(scan.grid.spacing), has_frames)
    size = (end - low) // strides
    values = scan.values[tuple(map(slice, low[::-1], (low + size * strides)[::-1]))]
    for axis, stride in enumerate(strides[::-1]):
        parts = (values[(*[slice(None)] * axis, slice(k, None, stride))] for k in range(stride))
        values = np.asarray(sum(part.astype(np.float32) for part in parts)) / stride
    values = np.nan_to_num(values, posinf=0, neginf=0)
    # Rare extremes, such as metal, would leave few of the 256 levels for the tissue.
    darkest, brightest = (float(each) for each in np.percentile(values, [0.02, 99.98]))
    grey = np.rint(((values - darkest) / (brightest - darkest or 1)).clip(0, 1) * 255)

    # Slices begin on JPEG's own tiles, so that none bleeds into the next.
    width, height = (-(-int(side) // JPEG_TILE) * JPEG_TILE for side in size[:2])
    across = math.ceil(math.sqrt(size[2] * height / width))
    down = -(-size[2] // across)
    padding = (0, across * down - size[2]), (0, height - size[1]), (0, width - size[0])
    tiles = np.pad(grey.astype(np.uint8), padding, "edge").reshape(down, across, height, width)
    file = BytesIO()
    sheet = tiles.swapaxes(1, 2).reshape(down * height, across * width)
    Image.fromarray(sheet).save(file, "JPEG", quality=JPEG_QUALITY, optimize=True)
    grid = replace(
        scan.grid,
        size=tuple(size.tolist()),
        spacing=tuple((strides * scan.grid.spacing).tolist()),
        origin=tuple(scan.grid.to_world(low + (strides - 1) / 2).tolist()),
    )
    return {
        "grid": msgspec.to_builtins(grid),
        "tile": [width, height],
        "low": darkest,
        "high": brightest,
        "jpeg": base64.b64encode(file.getvalue()).decode(),
    }
