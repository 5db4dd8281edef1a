"""Array types and the tolerance shared by every limit."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
# One row (z, y, first x, one past the last x) for each stretch of foreground, in raster order.
Runs = NDArray[np.int32]

ROUNDING_SLACK = 1e-9  # GEN-2


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate `range(start, start + length)` for each pair."""
    before = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(starts - before, lengths) + np.arange(lengths.sum()))
