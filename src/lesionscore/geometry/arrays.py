"""Array types and the tolerance shared by every limit."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
# A run is an unbroken stretch of foreground along x: (z, y, first x, one past the last x).
# Runs are kept in raster order, which means sorted by z, then y, then x.
Runs = NDArray[np.int32]

ROUNDING_SLACK = 1e-9  # GEN-2


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate `range(start, start + length)` for each pair. No pairs give an empty array.

    >>> ranges(np.array([10, 20]), np.array([3, 2])).tolist()
    [10, 11, 12, 20, 21]
    """
    output_starts = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(starts - output_starts, lengths) + np.arange(lengths.sum()))


def stable_order(keys: Ints) -> Ints:
    """As a stable `argsort` of keys from 0 to under 2³¹, and many times as fast.

    >>> stable_order(np.array([7, 2, 7, 0])).tolist()
    [3, 1, 0, 2]
    """
    numbered = keys.astype(np.int64)
    numbered <<= 32
    numbered |= np.arange(len(keys))
    numbered.sort()
    numbered &= 2**32 - 1
    return numbered
