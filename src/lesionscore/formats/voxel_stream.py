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
    remaining = width * height * depth
    buffer = np.empty(min(remaining, rows_per_piece(grid, dtype.itemsize) * width), dtype)
    while remaining:
        piece = buffer[: min(remaining, len(buffer))]
        if file.readinto(piece.view(np.uint8).data) < piece.nbytes:
            raise EOFError("it ends before its last voxel")
        remaining -= len(piece)
        yield piece
    # A compressed stream checks its checksum only on reaching its end.
    if len(file.read(MAX_TRAILING_BYTES)) == MAX_TRAILING_BYTES:
        raise EOFError("it holds more data than its header describes")
