"""The lesions of two masks of one case, and which of them touch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lesionscore.geometry.arrays import Bools, Ints
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.row_loops import dilate
from lesionscore.geometry.run_loops import overlapping_runs


@dataclass(frozen=True)
class Touching:
    """Each side's lesions, numbered from 1, and the pairs of them that touch.

    Two dilations join these two voxels into one lesion, and let it reach the prediction:

    >>> from lesionscore.geometry.grid import Grid
    >>> reference = Mask.from_runs(Grid((9, 1, 1)), np.array([[0, 0, 0, 1], [0, 0, 3, 4]]))
    >>> prediction = Mask.from_runs(reference.grid, np.array([[0, 0, 5, 9]]))
    >>> [Touching.of(reference, prediction, 26, n).is_found.tolist() for n in (0, 2)]
    [[False, False], [True]]
    """

    reference: LabelMap
    prediction: LabelMap
    pairs: Ints  # rows of a reference lesion's number and a predicted one's

    @classmethod
    def of(cls, reference: Mask, prediction: Mask, connectivity: int, dilations: int) -> "Touching":
        """Reference voxels that one dilated component holds are one lesion, with its reach."""
        grid = reference.grid
        predicted = prediction.components(connectivity)
        if dilations and reference.voxels:
            grown = Mask(grid, dilate(reference.runs, dilations, np.array(grid.size)))
            reach = grown.components(connectivity)
            holder = overlapping_runs(reference.runs, reach.runs)[:, 1]
            lesions = LabelMap(grid, reference.runs, reach.values[holder])
        else:
            lesions = reach = reference.components(connectivity)
        lesion_runs, other = overlapping_runs(reach.runs, predicted.runs).T
        stride = int(predicted.values.max(initial=0)) + 1
        keys = np.unique(reach.values[lesion_runs] * stride + predicted.values[other])
        return cls(lesions, predicted, np.column_stack(np.divmod(keys, stride)))

    @cached_property
    def reference_voxels(self) -> Ints:
        return _voxels(self.reference)

    @cached_property
    def predicted_voxels(self) -> Ints:
        return _voxels(self.prediction)

    @cached_property
    def is_found(self) -> Bools:
        """For each reference lesion, whether any prediction touches it."""
        return np.isin(np.arange(len(self.reference_voxels)) + 1, self.pairs[:, 0])

    @cached_property
    def is_false(self) -> Bools:
        """For each predicted lesion, whether it touches none of the reference."""
        return ~np.isin(np.arange(len(self.predicted_voxels)) + 1, self.pairs[:, 1])

    def partner_of(self, lesion: int) -> Mask:
        """The union of the predicted lesions that touch one of the reference's."""
        return self.prediction.select(self.pairs[self.pairs[:, 0] == lesion, 1].tolist())


def _voxels(lesions: LabelMap) -> Ints:
    return np.bincount(lesions.values, lesions.runs[:, 3] - lesions.runs[:, 2])[1:].astype(np.int64)
