"""The confidence of each lesion, from a map of probabilities or from nnU-Net's `.npz`.

Neither file says how it belongs to its mask, so each reading is checked: it must give the mask.
"""

import math
from collections.abc import Iterator
from itertools import permutations, product
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from lesionscore.errors import Unusable
from lesionscore.formats.archives import check_expansion
from lesionscore.formats.masks import Reading, open_voxels
from lesionscore.formats.shading import WHITE
from lesionscore.geometry.detection_maps import highest_in_each
from lesionscore.geometry.headers import shares_a_transform
from lesionscore.geometry.mask import LabelMap
from lesionscore.geometry.resampling import has_same_voxels, resample
from lesionscore.messages import Message

MAX_PROBABILITY_BYTES = 2**33
MAX_ROUNDED_PROBABILITY = 1.001  # a sum of rounded probabilities can be a little over 1
SUM_ROUNDING = 0.02  # of 16-bit probabilities
LEAST_EXPLAINED = 0.9  # of a mask's voxels; smoothing or filling holes may have added the rest
CUT = 0.5
FAINT = 0.2
MOSTLY = 0.6

OTHER_MASK = Message("give the probabilities that this mask was made from, on the same grid")

Array = NDArray[Any]


def confidences_of(
    lesions: LabelMap, path: Path, source: LabelMap, *, by_class: bool = False
) -> dict[int, float]:
    """The highest probability inside each lesion, by its label.

    `source` holds the same voxels under the model's own labels. The `.npz` channels of the labels
    that it has are added up, unless each lesion counts `by_class`.
    """
    if not lesions.masks:
        return {}
    if path.suffix.lower() == ".npz":
        highest = _of_nnunet(lesions, _channels(path), source, by_class=by_class)
    else:
        highest = _of_map(lesions, path)
    # In 32 bits, 0.95 is a little less, and would miss a threshold of 0.95.
    return {label: _as_written(value) for label, value in highest.items()}


def _as_written(value: float) -> float:
    return float(str(np.float32(value))) if np.float32(value) == np.float64(value) else value


def _of_map(lesions: LabelMap, path: Path) -> dict[int, float]:
    with open_voxels(path, Reading(threshold=WHITE, allows_shear=True)) as voxels:
        grid = voxels.grid
        runs, values = voxels.intensities()
    if grid.placed and lesions.grid.placed and not shares_a_transform(grid, lesions.grid):
        if not has_same_voxels(lesions.grid, grid):
            raise Unusable(
                Message("its grid differs from its mask's"), Message("save both on one grid")
            )
        lesions = resample(lesions, grid)
    elif grid.size != lesions.grid.size:
        raise Unusable(
            Message("its size differs from its mask's"), Message("save both on one grid")
        )
    # A picture stores probabilities as grey levels.
    peak = values.max(initial=0)
    full_scale = WHITE if not grid.placed and peak > 1 else 1
    if peak > full_scale * MAX_ROUNDED_PROBABILITY:
        raise Unusable(
            Message("it holds {peak:g}, which is not a probability", peak=peak),
            Message("save values from 0 to 1"),
        )

    highest = highest_in_each(lesions, runs, values)
    best = max(highest.values())
    everywhere = float(values @ (runs[:, 3] - runs[:, 2])) / math.prod(grid.size)
    if not min(highest.values()):
        raise Unusable(
            Message("it is 0 throughout a lesion, so it cannot give the mask"), OTHER_MASK
        )
    is_of_background = everywhere > max(best * (1 + SUM_ROUNDING), MOSTLY * full_scale)
    if best < peak * FAINT or is_of_background:
        cause = Message(
            "it reaches only {number:.2g} inside the mask, and is higher outside",
            number=best / full_scale,
        )
        raise Unusable(cause, OTHER_MASK)
    return {label: min(value / full_scale, 1.0) for label, value in highest.items()}


def _channels(path: Path) -> Array:
    check_expansion(path, MAX_PROBABILITY_BYTES)
    try:
        with np.load(path) as stored:
            channels = np.asarray(stored["softmax" if "softmax" in stored else "probabilities"])
    except (BadZipFile, KeyError, ValueError, EOFError, MemoryError, TypeError) as error:
        cause = Message("it is not nnU-Net's probabilities ({error})", error=error)
        raise Unusable(cause, Message("predict with --save_probabilities")) from None
    if channels.ndim not in (3, 4) or not 0 <= channels.min() <= channels.max() <= 1 + SUM_ROUNDING:
        cause = Message("it does not hold channels of probabilities from 0 to 1")
        raise Unusable(cause, Message("predict with --save_probabilities"))
    return channels if channels.ndim == 4 else channels[:, None]


def _of_nnunet(
    lesions: LabelMap, channels: Array, source: LabelMap, *, by_class: bool
) -> dict[int, float]:
    numbers = lesions.to_array()
    inside = np.nonzero(numbers)
    labels = source.to_array()[inside]
    # A model of labels shares each voxel out, background first. A model of regions does not.
    is_softmax = len(channels) > 1 and np.abs(channels.sum(axis=0) - 1).max() <= SUM_ROUNDING
    called = channels[0] < channels[1:].max(axis=0) if is_softmax else channels.max(axis=0) >= CUT

    shares = _at_voxels(channels, called, numbers.shape, inside)
    if is_softmax:
        if labels.max() >= len(channels):
            raise Unusable(
                Message("it has no channel for the mask's label {max}", max=labels.max()),
                OTHER_MASK,
            )
        of_chosen_label = shares[labels, np.arange(len(labels))]
        chances = of_chosen_label if by_class else shares[np.unique(labels)].sum(axis=0)
    else:
        chances = _of_regions(shares, labels)
    highest = np.zeros(numbers.max() + 1)
    np.maximum.at(highest, numbers[inside], chances)
    return {label: min(float(highest[label]), 1.0) for label in lesions.masks}


def _orientations(shape: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...]]]:
    """Each order of the axes with each choice of flips. The first changes nothing."""
    for order in permutations(range(3)):
        steps = [(1, -1) if shape[axis] > 1 else (1,) for axis in order]
        for signs in product(*steps):
            yield order, tuple(slice(None, None, sign) for sign in signs)


def _at_voxels(
    channels: Array, called: Array, shape: tuple[int, ...], inside: tuple[Array, ...]
) -> Array:
    """Each channel at the mask's voxels, in the orientation that gives the mask.

    nnU-Net may turn a mask back to its image's orientation, but not its probabilities.
    """
    fitting = []
    for order, flips in _orientations(called.shape):
        turned = called.transpose(order)[flips]
        if turned.shape == shape:
            fitting.append((float(turned[inside].mean()), order, flips))
    if not fitting:
        raise Unusable(
            Message(
                "its shape {shape} is not its mask's, {other_shape}",
                shape=called.shape,
                other_shape=shape,
            ),
            OTHER_MASK,
        )
    explained = max(share for share, *_ in fitting)
    if explained < LEAST_EXPLAINED:
        cause = Message(
            "in no orientation does it give the mask: at best, {explained:.0%} of its voxels",
            explained=explained,
        )
        raise Unusable(cause, OTHER_MASK)
    best = [(order, flips) for share, order, flips in fitting if share == explained]
    readings = (
        np.array([channel.transpose(order)[flips][inside] for channel in channels], np.float64)
        for order, flips in best
    )
    first = next(readings)
    is_as_stored = best[0] == next(_orientations(called.shape))
    if not is_as_stored and not all(np.allclose(first, other) for other in readings):
        raise Unusable(
            Message("several orientations of it give the mask"),
            Message("save both in one orientation"),
        )
    return first


def _of_regions(shares: Array, labels: Array) -> Array:
    """Each voxel's probability of being in any of the labels that were kept.

    Regions nest, and a later one paints over an earlier. So a label's own is the last that holds
    it, and the kept labels' regions are all that count.
    """
    fitting_labels = set()
    for label in np.unique(labels):
        holds = (shares[:, labels == label] >= CUT).mean(axis=1)
        fitting_labels.add(int(np.flatnonzero(holds >= min(LEAST_EXPLAINED, holds.max()))[-1]))
    return np.asarray(shares[sorted(fitting_labels)].max(axis=0))
