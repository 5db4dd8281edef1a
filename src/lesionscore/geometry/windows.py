"""Applying a library's operation on arrays to a mask, within the mask's bounding box."""

from collections.abc import Callable

import numpy as np

from lesionscore.geometry.arrays import Bools, Ints
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask


def transformed(mask: Mask, operation: Callable[[Bools], Bools], margin: Ints | int = 0) -> Mask:
    """`operation` gets the box as (z, y, x), wider by an (x, y, z) `margin` on every side.

    The mask must not be empty. What leaves the grid is cut off.

    >>> mask = Mask.from_runs(Grid((8, 1, 1)), np.array([[0, 0, 3, 5]]))
    >>> transformed(mask, np.logical_not, np.array([1, 0, 0])).runs.tolist()
    [[0, 0, 2, 3], [0, 0, 5, 6]]
    """
    corner = (mask.bounds[0] - margin)[[2, 1, 0, 0]]
    window = Grid(tuple((np.diff(mask.bounds, axis=0)[0] + 2 * margin + 1).tolist()))
    changed = operation(Mask.from_runs(window, mask.runs - corner).labelled().to_array() > 0)
    return Mask.from_runs(mask.grid, Voxels.of_array(changed, window).labels().runs + corner)
