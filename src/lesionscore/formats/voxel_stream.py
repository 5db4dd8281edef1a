"""Raw voxels from an open file, a piece at a time."""

from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.encoding import rows_per_piece
from lesionscore.geometry.grid import Grid

MAX_TRAILING_BYTES = 2**20


def pieces(file: BufferedIOBase, grid: Grid, dtype: np.dtype[Any]) -> Iterator[NDArray[Any]]:
    width, height, depth = grid.size
    total, step = (
        width * height * depth * dtype.itemsize,
        rows_per_piece(grid, dtype.itemsize) * width * dtype.itemsize,
    )
    for done in range(0, total, step):
        data = file.read(min(step, total - done))
        if len(data) < min(step, total - done):
            raise EOFError("it ends before its last voxel")
        yield np.frombuffer(data, dtype)
    # A compressed stream checks its checksum only on reaching its end.
    if len(file.read(MAX_TRAILING_BYTES)) == MAX_TRAILING_BYTES:
        raise EOFError("it holds more data than its header describes")
