"""The fit check of the public protocols. Their places are tried under the nearest declared task."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from lesionscore.errors import Rejected
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.matching import columns
from lesionscore.matching.outcomes import Matched
from lesionscore.protocols.coco import score_coco
from lesionscore.protocols.coco_inputs import boxes_of_drafts
from lesionscore.rules.task import CLASS, Geometry, Units
from lesionscore.rules.task_options import TaskOptions
from lesionscore.scoring.plain_files.lesions import quick_track
from lesionscore.scoring.plain_files.pair import PlainPair
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.steps.fit.check import SAMPLE_CASES, Fit, slip_in_rows
from lesionscore.scoring.steps.fit.classes import misnamed
from lesionscore.scoring.steps.fit.numberings import Numbers
from lesionscore.scoring.steps.fit.positions import matched_trials, sample_of
from lesionscore.scoring.steps.fit.slip import SUSPECT_BELOW, Slip, spread_over
from lesionscore.sources.coco_boxes import CocoBoxes
from lesionscore.tracks.lesions import as_lesion_track

MOST_MARKS_TRIED = 20_000


def _finds_little(main: Matched) -> bool:
    lesions = main.reference.filter(~pl.col("ignore"))
    return bool(len(main.predictions)) and (lesions["outcome"] == "tp").sum() < SUSPECT_BELOW * len(
        lesions
    )


def _checked(result: Result, slip: Slip | None, file: str, *, as_given: bool) -> Result:
    fit = Fit(slip=slip)
    if not as_given:
        fit.refuse_slip(file)
    fit.flag(result.summary)
    result.notes.extend(fit.notes)
    return result


def _slip(
    result: Result, task: TaskOptions, geometry: Geometry, units: Units, numbers: Numbers
) -> Slip | None:
    assert result.outcomes
    main = result.outcomes.main
    track = as_lesion_track(quick_track(task, geometry, units))
    given = [*columns.LESION, *([columns.ATTRIBUTE + CLASS] if task.classes else [])]
    reference = main.lesions.select(*given, "ignore", primary=False, diameter_mm="size")
    marks = main.predictions.select(*given, "confidence", repaired=False)
    reference = columns.with_declared(reference, columns.SHAPE)
    cases = columns.with_declared(result.outcomes.cases, columns.REFERENCE_CASE)
    finds_little = _finds_little(main)
    slip = slip_in_rows(track, cases, reference, marks) if finds_little else None
    if slip or not task.classes:
        return slip
    # A rare class shows only in all of the cases.
    reference, marks = sample_of(reference, reference, marks, whole=len(marks) <= MOST_MARKS_TRIED)
    sample = matched_trials(track, reference, [marks])
    return misnamed(sample, CLASS, len(reference), numbers, main, finds_little=finds_little)


def checked_points(result: Result, file: str, *, as_given: bool) -> Result:
    """LUNA16's result, unless its marks are in another convention."""
    if not (result.outcomes and _finds_little(result.outcomes.main)):
        return result
    slip = _slip(result, TaskOptions(hit="radius=1", dimensions=3), "point", "mm", Numbers({}, {}))
    return _checked(result, slip, file, as_given=as_given)


def checked_boxes(result: Result, boxes: CocoBoxes, pair: PlainPair) -> Result:
    """COCO's result, likewise."""
    finds_little = result.outcomes and _finds_little(result.outcomes.main)
    are_all_unlisted = boxes.unknown_category and not len(boxes.detections.case)
    numbers = Numbers(boxes.class_ids, boxes.written_classes)
    if not (finds_little or are_all_unlisted or numbers.may_be_misread()):
        return result
    whole = result
    if result.counts["unknown_category"]:
        # The boxes that the protocol leaves out may be those of a class with another number.
        with suppress(Rejected):
            whole = score_coco(boxes_of_drafts(pair, keeps_unlisted=True), [], 0)
    task = TaskOptions(hit="iou=0.5", dimensions=2, pairing="greedy", classes=True)
    as_given = pair.of_prediction.get("as_given", False)
    slip = _slip(whole, task, "box", "px", numbers)
    return _checked(result, slip, pair.prediction.name, as_given=as_given)


def checked_detection_maps(result: Result, labels: Draft, maps: Draft, *, as_given: bool) -> Result:
    """PI-CAI's result, likewise. As in picai_eval, the headers do not count."""
    if not (result.outcomes and _finds_little(result.outcomes.main)):
        return result
    from lesionscore.scoring.steps.fit.masks import SampledCase, misdrawn
    from lesionscore.sources.detection_maps import components_in

    truth, predicted = (
        {mask.case: Path(mask.name) for mask in side.masks} for side in (labels, maps)
    )
    cases = sorted(set(result.outcomes.main.lesions["case_id"]) & predicted.keys())
    sample = [
        SampledCase(components_in(truth[case]), components_in(predicted[case]), by_name=False)
        for case in spread_over(cases, SAMPLE_CASES)
    ]
    return _checked(result, misdrawn(sample), maps.name, as_given=as_given)
