"""Raw voxels from an open file, a piece at a time."""

from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from lesionscore.errors import Unusable
from lesionscore.geometry.encoding import rows_per_piece
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message

MAX_TRAILING_BYTES = 2**20
GZIP_SIGNATURE = b"\x1f\x8b"
EITHER_HEADER = 32  # added to the window bits, it lets zlib tell its own header from gzip's
COMPRESSED_READ_BYTES = 2**14


class SeveralChannels(Unusable):
    """A volume in colour or in layers, which may be an image, but is no label map."""


class Inflater(BufferedIOBase):
    """A zlib or gzip stream as a file. As for ITK, other bytes may follow the stream."""

    def __init__(self, file: BufferedIOBase) -> None:
        self._file = file
        self._stream = zlib_ng.decompressobj(zlib_ng.MAX_WBITS + EITHER_HEADER)
        self._stored = b""

    def read(self, size: int | None = -1) -> bytes:
        """The next `size` bytes, or fewer at the end. Raises `EOFError` if it breaks off."""
        assert size is not None and size >= 0, "a stream may expand without end"
        parts = []
        while size and self._has_more():
            stored = self._stored or self._file.read(COMPRESSED_READ_BYTES)
            parts.append(self._stream.decompress(stored, size))
            self._stored = self._stream.unconsumed_tail
            if not (stored or parts[-1] or self._stream.eof):
                raise EOFError(Message("it ends before its last voxel"))
            size -= len(parts[-1])
        return b"".join(parts)

    def _has_more(self) -> bool:
        """Parallel compressors write a gzip file as several streams."""
        if self._stream.eof:
            self._stored = self._stream.unused_data + self._file.read(len(GZIP_SIGNATURE))
            if self._stored.startswith(GZIP_SIGNATURE):
                self._stream = zlib_ng.decompressobj(zlib_ng.MAX_WBITS + EITHER_HEADER)
        return not self._stream.eof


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
