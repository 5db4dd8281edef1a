"""Centrelines, by scikit-image (MET-17)."""

import numpy as np

from lesionscore.geometry.arrays import Bools
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.windows import transformed


def skeleton(mask: Mask) -> Mask:
    """The mask must not be empty."""
    from skimage.morphology import skeletonize

    def thinned(box: Bools) -> Bools:
        if mask.grid.flat_axis >= 0:
            return np.asarray(skeletonize(box.squeeze(2 - mask.grid.flat_axis))).reshape(box.shape)
        # Thinning depends on the order of the axes. NIfTI readers, and most scripts, have x first.
        return np.asarray(skeletonize(np.ascontiguousarray(box.T))).T

    return transformed(mask, thinned)
