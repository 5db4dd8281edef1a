"""A few of a mask's voxels stand in for it. Turning a whole mask costs far more."""

from functools import cached_property

import numpy as np

from lesionscore.geometry.arrays import Ints
from lesionscore.geometry.mask import Mask

VOXELS = 512


class Probed:
    """A mask that is not empty. Voxels are rows of x, y and z."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask

    @cached_property
    def voxels(self) -> Ints:
        """Drawn at random, and the same each time."""
        ends = self._mask.lengths.cumsum()
        drawn = np.random.default_rng(0).integers(0, ends[-1], VOXELS)
        run = np.searchsorted(ends, drawn, "right")
        z, y, _, end = self._mask.runs[run].T
        return np.column_stack([end - (ends[run] - drawn), y, z])

    @cached_property
    def _starts(self) -> Ints:
        z, y, x, _ = self._mask.runs.T
        return self._on_one_line(x, y, z)

    def _on_one_line(self, x: Ints, y: Ints, z: Ints) -> Ints:
        width, height, _ = self._mask.grid.size
        return (z.astype(np.int64) * height + y) * width + x

    def share_of(self, voxels: Ints) -> float:
        """How many of some voxels the mask holds, from 0 to 1.

        >>> from lesionscore.geometry.grid import Grid
        >>> probed = Probed(Mask.from_runs(Grid((8, 8, 8)), np.array([[1, 2, 3, 6]])))
        >>> probed.share_of(probed.voxels), probed.share_of(np.array([[5, 2, 1], [6, 2, 1]]))
        (1.0, 0.5)
        """
        places = self._on_one_line(*voxels.T)
        run = np.searchsorted(self._starts, places, "right") - 1
        return float(np.mean((run >= 0) & (places - self._starts[run] < self._mask.lengths[run])))
