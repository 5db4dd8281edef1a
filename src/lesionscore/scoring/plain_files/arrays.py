"""Mask metrics of arrays in memory: label maps or channels, one pair or a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lesionscore.errors import Unusable, blaming
from lesionscore.formats.shading import WHITE, looks_like_ignore, white_as_one
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.messages import Message
from lesionscore.metrics.mask_metrics import measure_masks, metric_faults, with_usual
from lesionscore.scoring.plain_files.array_scores import (
    ArrayScores,
    BatchScores,
    LabelScores,
    MaskScores,
)
from lesionscore.sources.arrays import as_array

Array = NDArray[Any]
# Each label's mask. Those of channels may overlap.
Masks = dict[int, Mask]


@dataclass(frozen=True)
class ArrayOptions:
    """The options for scoring arrays, as plain Python values."""

    spacing: list[float]
    labels: list[int]
    groups: dict[str, list[int]]
    threshold: float | None
    tolerance: float
    metrics: tuple[str, ...]
    ignore: int | None = None

    @classmethod
    def of(
        cls,
        spacing: ArrayLike,
        labels: ArrayLike,
        groups: Mapping[str, ArrayLike],
        threshold: float | None,
        tolerance: float,
        metrics: Sequence[str],
    ) -> "ArrayOptions":
        """From lists, NumPy values or tensors alike."""

        def whole(values: ArrayLike) -> list[int]:
            return [int(value) for value in as_array(values).ravel()]

        with blaming(Message("the arrays")):
            if faults := metric_faults(metrics):
                raise Unusable(faults[0], Message("correct `metrics`"))
            steps = as_array(spacing).astype(float).ravel().tolist()
            members = {str(name): whole(values) for name, values in groups.items()}
            return cls(
                steps, whole(labels), members, threshold, float(tolerance), with_usual(metrics)
            )


def score_array_pair(
    reference: ArrayLike,
    prediction: ArrayLike,
    options: ArrayOptions,
    *,
    batch: bool | None,
    channels: bool | None,
) -> ArrayScores:
    """See `api.score_arrays`."""
    with blaming(Message("the arrays")):
        sides = [as_array(reference), as_array(prediction)]
        rank = len(options.spacing)
        leading = [side.ndim - rank for side in sides]
        shapes = Message(
            "the shapes are {shape} and {other_shape}, with {rank} spacings",
            shape=sides[0].shape,
            other_shape=sides[1].shape,
            rank=rank,
        )
        is_one_grid = sides[0].shape[-rank:] == sides[1].shape[-rank:]
        if rank not in (2, 3) or not is_one_grid or not all(0 <= count <= 2 for count in leading):
            raise Unusable(
                shapes,
                Message("give two arrays of one 2-D or 3-D shape, and a spacing for each axis"),
            )

        is_batch = _is_batch(sides, leading, batch, channels, options.threshold)
        if not all(is_batch <= count <= 1 + is_batch for count in leading):
            raise Unusable(
                shapes, Message("give each as (samples, channels, …), and say batch= or channels=")
            )
        # From here, every side has an axis of samples and one of channels.
        sides = [side if is_batch else side[None] for side in sides]
        truth, predicted = (side if side.ndim == rank + 2 else side[:, None] for side in sides)
        if len(truth) != len(predicted) or (
            min(truth.shape[1], predicted.shape[1]) > 1 and truth.shape[1] != predicted.shape[1]
        ):
            raise Unusable(shapes, Message("give both the same number of samples, and of channels"))
        _refuse_other_layouts(truth, predicted, options.ignore)
        has_background = _has_background(truth, predicted)
        scores = BatchScores(
            _score_sample(*sample, options, has_background)
            for sample in zip(truth, predicted, strict=True)
        )
    return scores if is_batch else scores[0]


def _is_one_hot(channels: Array, axis: int) -> bool:
    is_binary = bool(((channels == 0) | (channels == 1)).all())
    return is_binary and channels.shape[axis] > 1 and bool((channels.sum(axis=axis) == 1).all())


def _refuse_other_layouts(truth: Array, predicted: Array, ignore: int | None) -> None:
    """Channels are where they are expected, and there is one for each label of the other side."""
    if truth.shape[1] > 1 and not _is_one_hot(truth, 1) and _is_one_hot(truth, -1):
        raise Unusable(
            Message("the channels are the last axis"), Message("move them before the spatial axes")
        )
    for labels, channels in ((truth, predicted), (predicted, truth)):
        count = channels.shape[1]
        if labels.shape[1] > 1 or count == 1:
            continue
        if (highest := labels.max(initial=0, where=labels != ignore)) >= count:
            cause = Message(
                "one side has the label {highest:g}, and the other only {count} channels",
                highest=highest,
                count=count,
            )
            raise Unusable(
                cause, Message("give channel k for label k, with the background as channel 0")
            )


def _is_batch(
    sides: list[Array],
    leading: list[int],
    batch: bool | None,
    channels: bool | None,
    threshold: float | None,
) -> bool:
    if batch is not None:
        return batch
    if max(leading) != 1:
        return max(leading) == 2
    if channels is not None:
        return not channels
    if min(leading) == 0 or any(_is_one_hot(side, 0) for side in sides):
        return False
    if sides[0].max(initial=0) > 1 and not (threshold or 0) > 1:
        return True
    cause = Message(
        "the first axis of {shape} could hold samples, channels or slices", shape=sides[0].shape
    )
    raise Unusable(
        cause, Message("say batch=True or channels=True, or give a spacing for that axis too")
    )


def _has_background(truth: Array, predicted: Array) -> bool:
    """Whether channel 0 is background.

    It is if the channels share out every voxel, or are compared with a label map.
    """
    if truth.shape[1] > 1:
        return _is_one_hot(truth, 1) or predicted.shape[1] == 1
    return True


def _score_sample(
    truth: Array, predicted: Array, options: ArrayOptions, has_background: bool
) -> LabelScores:
    spacing = options.spacing
    if truth[0].flags.f_contiguous and predicted[0].flags.f_contiguous:
        # The runs then follow the memory, and nothing is copied.
        truth, predicted, spacing = (
            *(np.moveaxis(side.T, -1, 0) for side in (truth, predicted)),
            spacing[::-1],
        )
    grid = Grid((*truth.shape[:0:-1], 1)[:3], (*spacing[::-1], 1.0)[:3]).checked()

    def labels_of(array: Array, threshold: float | None = None) -> LabelMap:
        return Voxels.of_array(array, grid).labels(threshold)

    def masks_of(channels: Array, threshold: float | None) -> Masks:
        if len(channels) == 1:
            return labels_of(channels[0], threshold).masks
        maps = {
            k: labels_of(channel, threshold)
            for k, channel in enumerate(channels)
            if k or not has_background
        }
        if any(len(labels.masks) > 1 for labels in maps.values()):
            raise Unusable(
                Message("a channel holds several labels"),
                Message("give one-hot channels, or say batch=True"),
            )
        return {label: labels.select() for label, labels in maps.items()}

    if len(truth) == len(predicted) == 1:
        first = labels_of(truth[0])
        second = labels_of(predicted[0], options.threshold)
        first, ignored = _without_ignored(first, second.masks, options)
        if options.threshold is not None:
            first = first.select().labelled()
        sides = white_as_one(first, second).masks, white_as_one(second, first).masks
        return _scored(*sides, grid, options, ignored)
    prediction = masks_of(predicted, options.threshold)
    if len(truth) > 1:
        if options.ignore is not None:
            raise Unusable(
                Message("channels have no ignore value"),
                Message("give the reference as a label map"),
            )
        return _scored(masks_of(truth, None), prediction, grid, options, None)
    reference, ignored = _without_ignored(labels_of(truth[0]), prediction, options)
    return _scored(reference.masks, prediction, grid, options, ignored)


def _without_ignored(
    reference: LabelMap, prediction: Masks, options: ArrayOptions
) -> tuple[LabelMap, Mask | None]:
    """The reference without its unannotated voxels, and those voxels (MET-18)."""
    if options.ignore is not None and options.ignore in reference.masks:
        return reference.renumbered({options.ignore: 0}), reference.select([options.ignore])
    is_stated = options.labels or options.ignore is not None or WHITE in prediction
    if looks_like_ignore(reference) and not is_stated:
        cause = Message("the reference holds 255 beside small labels, and the prediction does not")
        raise Unusable(cause, Message("give ignore=255; or, if it is anatomy, name it in labels="))
    return reference, None


def _scored(
    reference: Masks, prediction: Masks, grid: Grid, options: ArrayOptions, ignored: Mask | None
) -> LabelScores:
    def union(masks: Masks, labels: list[int]) -> Mask:
        whole = Mask.union(grid, (masks[label] for label in labels if label in masks))
        return whole.without(ignored) if ignored else whole

    scores = LabelScores()
    labels = options.labels or sorted({*reference, *prediction})
    for name, members in ({str(label): [label] for label in labels} | options.groups).items():
        if values := measure_masks(
            union(reference, members),
            union(prediction, members),
            options.tolerance,
            options.metrics,
            ignored=ignored,
        ):
            scores[name] = MaskScores(**values)
    return scores
