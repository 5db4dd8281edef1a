"""Centrelines, by scikit-image (MET-17)."""

import numpy as np

from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask


def skeleton(mask: Mask) -> Mask:
    """Only the mask's bounding box is built in full. The mask must not be empty."""
    from skimage.morphology import skeletonize

    corner = mask.bounds[0][[2, 1, 0, 0]]
    window = Grid(tuple((np.diff(mask.bounds, axis=0)[0] + 1).tolist()))
    box = Mask.from_runs(window, mask.runs - corner).labelled().to_array() > 0
    # Thinning depends on the order of the axes. NIfTI readers, and so most scripts, have x first.
    if mask.grid.flat_axis < 0:
        thin = skeletonize(np.ascontiguousarray(box.T)).T
    else:
        thin = skeletonize(box.squeeze(2 - mask.grid.flat_axis)).reshape(box.shape)
    runs = Voxels.of_array(np.ascontiguousarray(thin), window).labels().runs
    return Mask.from_runs(mask.grid, runs + corner)
