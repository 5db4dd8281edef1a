"""Scoring in a training loop: batches of arrays go in, and one result comes out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lesionscore.errors import Unusable, WrongUsage, blaming
from lesionscore.execution import Runner
from lesionscore.inputs.mask_reading import MaskReading, Splitting
from lesionscore.inputs.options import Place, stated
from lesionscore.messages import Message
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.rules.task_options import TaskOptions
from lesionscore.scoring.plain_files.lesions import quick_track, score_lesions
from lesionscore.scoring.plain_files.masks import MaskOptions, score_masks
from lesionscore.scoring.plain_files.pair import opened_plain_pair
from lesionscore.scoring.results.result import Result
from lesionscore.sources import arrays
from lesionscore.sources.drafting import Given

SPATIAL_RANKS = (2, 3)


class Accumulator:
    """Takes batches of arrays or CPU tensors, and gives one result for them all.

    With `hit` and TASK's other options, it scores lesions as `quick lesions` does. Without, it
    scores label by label as `quick masks` does. It keeps only the runs of each mask's foreground.

    >>> reference = np.zeros((2, 8, 8), int)
    >>> reference[:, 1:3, 1:3] = 1
    >>> epoch = Accumulator(hit="iou=0.5")
    >>> epoch.add(reference, reference * [[[1]], [[0]]], spacing=(1.0, 1.0))
    >>> epoch.result(bootstrap=0).values["sensitivity"]
    0.5
    """

    def __init__(
        self,
        *,
        argmax: bool = False,
        threshold: float | None = None,
        ignore: int | None = None,
        only: Sequence[int] = (),
        groups: Mapping[str, Sequence[int]] | None = None,
        metrics: Sequence[str] = (),
        **task: Any,
    ) -> None:
        """`argmax` takes each voxel's highest channel, and `threshold` cuts a single channel."""
        if argmax and threshold is not None:
            raise WrongUsage(Message("Give argmax or a threshold, and not both."))
        self._decoding = arrays.Decoding(argmax, threshold)
        self._reading = {"ignore": ignore, "only": list(only)}
        self._masks = MaskOptions(groups=groups or {}, metrics=list(metrics))
        self._task = None
        self._lesion_reading = None
        if task:
            self._task, others = TaskOptions.among(task)
            if others or groups or metrics:
                unused = min(others or ["groups" if groups else "metrics"])
                raise WrongUsage(
                    Message(
                        "{unused} does not apply to lesions in arrays. Leave it out.", unused=unused
                    )
                )
            splitting = Splitting.of(quick_track(self._task, "mask", "mm").rules.matching)
            self._lesion_reading = MaskReading(
                is_reference=False, only=tuple(only), ignore=ignore, splitting=splitting
            )
        self.reset()

    def reset(self) -> None:
        """Forget every batch, for the next epoch."""
        self._cases: set[str] = set()
        self._references: list[arrays.DraftMask] = []
        self._predictions: list[arrays.DraftMask] = []

    def add(
        self, reference: Any, prediction: Any, spacing: Any, case_ids: Sequence[str] | None = None
    ) -> None:
        """One batch: arrays whose first axis holds the samples, or lists of samples.

        A sample is a label map, or channels where channel k is label k. `spacing` is in the arrays'
        own axis order: one for the batch, or one for each sample.
        """
        with blaming(Message("the arrays")):
            spacings = arrays.as_array(spacing).astype(float)
            if spacings.ndim == 1:
                spacings = np.tile(spacings, (len(reference), 1))
            if spacings.ndim != 2 or spacings.shape[1] not in SPATIAL_RANKS:
                raise Unusable(
                    Message("the spacing has the shape {shape}", shape=spacings.shape),
                    Message("give 2 or 3 steps"),
                )
            first = len(self._references) + 1
            numbers = (f"{number:06d}" for number in range(first, first + len(reference)))
            cases = [str(case) for case in (numbers if case_ids is None else case_ids)]
            if len({len(reference), len(prediction), len(spacings), len(cases)}) > 1:
                cause = Message(
                    "the batch's references, predictions, spacings and ids differ in number"
                )
                raise Unusable(
                    cause, Message("give one of each for every sample, along the first axis")
                )
            if case_ids is not None and len(set(cases) - self._cases) < len(cases):
                raise Unusable(
                    Message("a case's id comes twice"),
                    Message("give each its own; reset() starts anew"),
                )
        samples = []
        for case, truth, output, steps in zip(cases, reference, prediction, spacings, strict=True):
            with blaming(Message("the arrays"), case):
                sample = arrays.Sample(case, steps.tolist(), truth, output)
                samples.append(sample.masks(self._decoding, self._lesion_reading))
        self._cases.update(cases)
        self._references += [truth for truth, _ in samples]
        self._predictions += [predicted for _, predicted in samples]

    def result(
        self, *, cases: Place | None = None, bootstrap: int = RESAMPLES, workers: int | None = 1
    ) -> Result:
        """The result of all batches so far. `cases` is a table of patients and strata."""
        if not self._references:
            raise WrongUsage(Message("Add a batch first."))
        reference = Given(arrays.SOURCE, self._references, Message("the reference"))
        prediction = Given(arrays.SOURCE, self._predictions, Message("the prediction"))
        # An early epoch may look like a slip. That is flagged, and must not stop the training.
        reading = stated({**self._reading, "cases": cases, "as_given": True})
        with Runner(workers) as runner, opened_plain_pair(reference, prediction, reading) as pair:
            if self._task:
                return score_lesions(pair, self._task, runner, bootstrap)
            return score_masks(pair, self._masks, runner, bootstrap)
