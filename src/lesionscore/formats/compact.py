"""Label maps as compressed runs. One step hands them to the next, so files are read once."""

from collections.abc import Mapping

import msgspec
import numpy as np
from zlib_ng import zlib_ng

from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap

SUFFIX = ".runs"  # of a scratch file. No source takes one from a user
COLUMNS = 5  # the four of a run, and its label


def pack(maps: Mapping[str, LabelMap]) -> bytes:
    """Some named label maps as bytes. Each run is stored as its step from the one before."""
    parts = {}
    for name, labels in maps.items():
        columns = np.vstack([labels.runs.T, labels.values.astype(np.int32)])
        steps = np.diff(columns, prepend=np.int32(0))
        parts[name] = labels.grid, zlib_ng.compress(steps.tobytes(), 1)
    return msgspec.msgpack.encode(parts)


def unpack(data: bytes) -> dict[str, LabelMap]:
    """The label maps that `pack` was given.

    >>> from lesionscore.geometry.mask import Mask
    >>> labels = Mask.from_runs(Grid((4, 2, 1)), np.array([[0, 1, 0, 3]])).labelled(7)
    >>> unpack(pack({"a": labels}))["a"].to_array().tolist()
    [[[0, 0, 0, 0], [7, 7, 7, 0]]]
    """
    maps = {}
    parts = msgspec.msgpack.decode(data, type=dict[str, tuple[Grid, bytes]])
    for name, (grid, compressed) in parts.items():
        steps = np.frombuffer(zlib_ng.decompress(compressed), np.int32).reshape(COLUMNS, -1)
        columns = steps.cumsum(axis=1, dtype=np.int32)
        maps[name] = LabelMap(
            grid, np.ascontiguousarray(columns[:4].T), columns[4].astype(np.int64)
        )
    return maps
