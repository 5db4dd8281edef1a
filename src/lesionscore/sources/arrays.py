"""Arrays and tensors, as the label maps of a draft."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionscore.errors import Unusable
from lesionscore.formats.compact import pack
from lesionscore.formats.shading import white_as_one
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.drafts.draft import DraftMask as DraftMask
from lesionscore.inputs.mask_reading import MaskReading
from lesionscore.messages import Message
from lesionscore.sources.base import Source
from lesionscore.sources.label_maps import choose_labels
from lesionscore.tracks.base import WHOLE_MAPS

Array = NDArray[Any]
SUM_TOLERANCE = 0.01  # probabilities in 16 bits add up to 1 no better than this


def as_array(values: Any) -> Array:
    """An array, a list or a CPU tensor as a NumPy array, without a copy where it can be helped."""
    if hasattr(values, "detach"):
        if values.device.type != "cpu":
            raise Unusable(
                Message("a tensor is on {device}", device=values.device),
                Message("move it with .cpu()"),
            )
        values = values.detach()
        # NumPy has no bfloat16.
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
    if isinstance(values, list | tuple) and any(hasattr(part, "detach") for part in values):
        values = [as_array(part) for part in values]
    try:
        array = np.asarray(list(values) if isinstance(values, set | range) else values)
    except ValueError:
        raise Unusable(
            Message("the samples differ in shape"), Message("score each one on its own")
        ) from None
    if array.dtype.kind not in "biuf":
        raise Unusable(
            Message("an array holds {dtype}, and not numbers", dtype=array.dtype),
            Message("give arrays of labels"),
        )
    return array


@dataclass(frozen=True)
class Decoding:
    """How a model's output becomes a label map."""

    argmax: bool
    threshold: float | None


class Sample:
    """One case of a batch. Each side has an axis of channels before its spatial axes."""

    def __init__(
        self, case: str, spacing: Sequence[float], reference: Any, prediction: Any
    ) -> None:
        sides = (as_array(reference), as_array(prediction))
        rank = len(spacing)
        is_one_grid = sides[0].shape[-rank:] == sides[1].shape[-rank:]
        if not is_one_grid or any(side.ndim not in (rank, rank + 1) for side in sides):
            cause = Message(
                "the shapes are {shape} and {other_shape}, with {rank} spacings",
                shape=sides[0].shape,
                other_shape=sides[1].shape,
                rank=rank,
            )
            raise Unusable(
                cause, Message("give each batch as (samples, …) or (samples, channels, …)")
            )
        self._case = case
        self._reference, self._prediction = (
            side if side.ndim > rank else side[None] for side in sides
        )
        size = (*self._reference.shape[:0:-1], 1)[:3]
        self._grid = Grid(size, (*spacing[::-1], 1.0)[:3]).checked()

    def masks(self, decoding: Decoding, lesions: MaskReading | None) -> tuple[DraftMask, DraftMask]:
        """Both sides in their compact form. With `lesions`, each predicted one has a confidence."""
        truth = self._labels(self._one_channel_of_reference())
        if decoding.threshold is not None:
            self._refuse_several_labels(truth, lesions)
        predicted = self._predicted(decoding)
        confidences = None
        if lesions and (decoding.argmax or decoding.threshold is not None):
            confidences = self._confidences(predicted, lesions, decoding)
        names = [f"{side} {self._case}" for side in ("reference", "prediction")]
        return (
            DraftMask(self._case, names[0], pack({names[0]: truth})),
            DraftMask(self._case, names[1], pack({names[1]: predicted}), confidences=confidences),
        )

    def _labels(self, array: Array, threshold: float | None = None) -> LabelMap:
        return Voxels.of_array(np.ascontiguousarray(array), self._grid).labels(threshold)

    def _one_channel_of_reference(self) -> Array:
        channels = self._reference
        if len(channels) == 1:
            return np.asarray(channels[0])
        if not np.isin(channels, (0, 1)).all() or (channels.sum(axis=0) != 1).any():
            cause = Message("the reference's channels are not one-hot")
            raise Unusable(
                cause, Message("give a label map, or channels with the background as channel 0")
            )
        return np.asarray(channels.argmax(axis=0))

    def _refuse_several_labels(self, truth: LabelMap, lesions: MaskReading | None) -> None:
        """A threshold gives label 1 alone. Only lesions without classes can do with that."""
        if lesions and lesions.splitting and not lesions.splitting.has_classes:
            return
        if white_as_one(truth).masks.keys() - {1, 255}:
            cause = Message("a threshold gives one label, and the reference has others")
            raise Unusable(cause, Message("give a channel for each label, with argmax=True"))

    def _predicted(self, decoding: Decoding) -> LabelMap:
        channels = self._prediction
        if decoding.argmax and len(channels) == 1:
            raise Unusable(
                Message("the prediction has one channel"),
                Message("give a threshold in place of argmax"),
            )
        if not decoding.argmax and len(channels) > 1:
            raise Unusable(
                Message("the prediction has {count} channels", count=len(channels)),
                Message("give argmax=True"),
            )
        if not np.isfinite(channels).all():
            raise Unusable(
                Message("the prediction holds NaN or infinity"), Message("check the model's output")
            )
        if decoding.argmax:
            return self._labels(channels.argmax(axis=0))
        return self._labels(channels[0], decoding.threshold)

    def _confidences(
        self, predicted: LabelMap, reading: MaskReading, decoding: Decoding
    ) -> dict[int, float]:
        """A lesion's highest probability: that of its class, or else that of any lesion."""
        chosen = reading.chosen(predicted)
        numbered, label_of = reading.lesions(chosen)
        numbers = numbered.to_array().reshape(self._prediction.shape[1:])
        inside = numbers > 0
        outputs = self._prediction[:, inside].astype(np.float64)
        if not decoding.argmax:
            probabilities = self._as_probabilities(outputs[0])
        else:
            shares = self._as_shares(outputs)
            if reading.splitting and reading.splitting.has_classes:
                probabilities = shares.max(axis=0, initial=0)
            else:
                probabilities = shares[list(reading.only) or slice(1, None)].sum(axis=0)
        highest = np.zeros(max(label_of, default=0) + 1)
        np.maximum.at(highest, numbers[inside], probabilities.clip(0, 1))
        return {number: float(highest[number]) for number in label_of}

    @staticmethod
    def _as_probabilities(values: Array) -> Array:
        if values.min(initial=0) < 0 or values.max(initial=0) > 1:
            raise Unusable(
                Message("the prediction is not from 0 to 1"), Message("give it after the sigmoid")
            )
        return values

    @staticmethod
    def _as_shares(outputs: Array) -> Array:
        """Logits go through the softmax. Probabilities stay as they are."""
        from scipy.special import softmax

        are_shares = (outputs >= 0).all() and np.allclose(outputs.sum(axis=0), 1, 0, SUM_TOLERANCE)
        return outputs if are_shares else np.asarray(softmax(outputs, axis=0))


def fill(draft: Draft, masks: Sequence[DraftMask]) -> None:
    """Each mask is a case."""
    choose_labels(draft, draft.reading.get("ignore"))
    for mask in masks:
        draft.add_case_file(mask.case, mask.name)
    draft.masks = list(masks)


SOURCE = Source(
    title="arrays",
    recognises=lambda _: False,
    fill=fill,
    geometries=("mask", WHOLE_MAPS),
    options=("only", "ignore"),
    binarises=True,
)
