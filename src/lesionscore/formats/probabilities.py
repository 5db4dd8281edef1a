"""The confidence of each lesion, from a map of probabilities or from nnU-Net's `.npz`."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.formats.archives import check_expansion
from lesionscore.formats.masks import WHITE, open_voxels
from lesionscore.geometry.detection_maps import highest_in_each
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.mask import LabelMap

MAX_PROBABILITY_BYTES = 2**33
MAX_ROUNDED_PROBABILITY = 1.001  # a sum of rounded probabilities can be a little over 1


def confidences_of(lesions: LabelMap, path: Path, only: Sequence[int] = ()) -> dict[int, float]:
    """The highest probability inside each lesion, by its label.

    The channels of an `.npz` are added up: those in `only`, or else all but the background.
    """
    if path.suffix == ".npz":
        grid = lesions.grid
        runs, values = _softmax(path, lesions, only).intensities()
    else:
        with open_voxels(path) as voxels:
            grid = voxels.grid
            runs, values = voxels.intensities()
    is_picture = not grid.placed
    same_grid = grid.size == lesions.grid.size if is_picture else grid.same_as(lesions.grid)
    if not same_grid:
        raise Unusable("its grid differs from its mask's", "save both on one grid")
    # A picture stores probabilities as grey levels.
    full_scale = WHITE if is_picture and values.max(initial=0) > 1 else 1
    if values.max(initial=0) > full_scale * MAX_ROUNDED_PROBABILITY:
        cause = f"it holds {values.max():g}, which is not a probability"
        raise Unusable(cause, "save values from 0 to 1")
    highest = highest_in_each(lesions, runs, values)
    return {label: min(value / full_scale, 1.0) for label, value in highest.items()}


def _softmax(path: Path, lesions: LabelMap, only: Sequence[int]) -> Voxels:
    """nnU-Net's saved probabilities: one channel for each label, background first."""
    check_expansion(path, MAX_PROBABILITY_BYTES)
    try:
        with np.load(path) as stored:
            channels = stored["probabilities"]
        foreground = channels[list(only)].sum(axis=0) if only else channels[1:].sum(axis=0)
    except (BadZipFile, KeyError, ValueError, IndexError, EOFError, MemoryError) as error:
        cause = f"it is not nnU-Net's probabilities ({error})"
        raise Unusable(cause, "predict with --save_probabilities") from None
    if foreground.shape != lesions.grid.size[::-1]:
        raise Unusable(f"its shape {foreground.shape} is not its mask's", "save both on one grid")
    return Voxels.of_array(np.where(lesions.to_array() > 0, foreground, 0), lesions.grid)
