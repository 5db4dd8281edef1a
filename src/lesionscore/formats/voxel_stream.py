"""Raw voxels from an open file, a piece at a time."""

from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionscore.errors import Unusable
from lesionscore.geometry.encoding import rows_per_piece
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message

MAX_TRAILING_BYTES = 2**20


def pieces(file: BufferedIOBase, grid: Grid, dtype: np.dtype[Any]) -> Iterator[NDArray[Any]]:
    """The grid's voxels from the file's current position, as flat arrays of whole rows.

    Raises `EOFError` if the file is too short, and `Unusable` if it is much too long.
    """
    width, height, depth = grid.size
    total_bytes = width * height * depth * dtype.itemsize
    piece_bytes = rows_per_piece(grid, dtype.itemsize) * width * dtype.itemsize
    for start in range(0, total_bytes, piece_bytes):
        wanted_bytes = min(piece_bytes, total_bytes - start)
        data = file.read(wanted_bytes)
        if len(data) < wanted_bytes:
            raise EOFError(Message("it ends before its last voxel"))
        yield np.frombuffer(data, dtype)
    # A compressed stream checks its checksum only on reaching its end.
    if len(file.read(MAX_TRAILING_BYTES)) == MAX_TRAILING_BYTES:
        raise Unusable(
            Message("it holds far more data than its header describes"), Message("export it again")
        )
