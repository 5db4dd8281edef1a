"""One pair of loose label maps, from files to rows, as it runs in a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lesionscore.errors import Problem, Problems, Unusable, blaming
from lesionscore.formats.masks import Reading, read_labels, white_as_one
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.resampling import RESAMPLED, align, on_common_spacing, overhangs
from lesionscore.metrics.segmentation import compare_regions, regions_of


@dataclass(frozen=True)
class MaskOptions:
    labels: Sequence[int] = ()  # empty for every label found
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    threshold: float | None = None  # binarises the predictions, and joins the reference's labels
    tolerance: float = 1.0
    spacing: tuple[float, ...] | None = None  # of pictures, which have none of their own
    common_spacing: tuple[float, ...] | None = None
    colours: Mapping[tuple[int, int, int], int] | None = None


@dataclass
class PairScores:
    rows: list[dict[str, Any]] = field(default_factory=list)
    case: dict[str, Any] = field(default_factory=dict)
    unreadable: list[Problem] = field(default_factory=list)


def score_files(task: tuple[str, Path, Path | None, MaskOptions]) -> PairScores:
    case, reference_path, prediction_path, options = task
    problems, reading = Problems(), Reading(None, options.spacing, options.colours)
    with problems.gathering(), blaming(reference_path, case):
        reference = _read_reference(reference_path, reading, options.threshold)
    prediction = None
    with problems.gathering(), blaming(prediction_path, case):
        prediction = prediction_path and read_labels(
            prediction_path, Reading(options.threshold, options.spacing, options.colours)
        )
    if problems:
        return PairScores(unreadable=list(problems))
    notes: dict[str, Any] = {
        "case_id": case,
        "delivery": "missing",
        "spacing": reference.grid.spacing_text,
    }
    aligned = Mask.empty(reference.grid).labelled()
    if prediction_path and prediction:
        notes |= {"delivery": "delivered", "prediction_spacing": prediction.grid.spacing_text}
        try:
            aligned, notes["action"] = align(prediction, reference.grid)
            notes["clipped"] = overhangs(prediction, reference.grid)
        except Unusable as error:
            notes |= {
                "delivery": "invalid",
                "problem": str(
                    Problem("schema", prediction_path.name, error.cause, error.fix, case=case)
                ),
            }
    with blaming(reference_path, case):
        if moved := on_common_spacing([reference, aligned], options.common_spacing or ()):
            (reference, aligned), notes["action"] = moved, RESAMPLED
    notes |= {"scored_spacing": reference.grid.spacing_text, "unit": reference.grid.unit}
    return PairScores(score_labels(reference, aligned, options), notes)


def _read_reference(path: Path, reading: Reading, threshold: float | None) -> LabelMap:
    if threshold is None:
        return read_labels(path, reading)
    try:
        return read_labels(path, reading).select().labelled()
    except Unusable:
        # It is no label map either, and the threshold says how to make it one.
        return read_labels(path, Reading(threshold, reading.spacing, reading.colours))


def score_labels(
    reference: LabelMap, prediction: LabelMap, options: MaskOptions
) -> list[dict[str, Any]]:
    reference, prediction = white_as_one(reference, prediction), white_as_one(prediction, reference)
    return compare_regions(
        reference,
        prediction,
        regions_of(reference, prediction, options.labels, options.groups),
        options.tolerance,
    )
