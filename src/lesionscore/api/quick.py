"""Plain files, with no package and no repository. Each result is marked unversioned.

Either side is a folder, a file or a zip of any kind that is read, or a data frame. The keywords of
`Reading` say how to read them. `cases` is a table whose `patient_id` groups the resamples and whose
other columns become strata. `reference_name` and `prediction_name` are patterns such as
`{case}_seg`, and `predicted_only` leaves out the references that have no prediction.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from lesionscore.api.options import LesionOptions, PairOptions
from lesionscore.api.places import Place
from lesionscore.execution import Runner
from lesionscore.inputs.options import stated
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.scoring.results.result import Result

Files = Any  # a path, or a polars or pandas frame


def quick_masks(
    reference: Files,
    prediction: Files,
    *,
    labels: Sequence[int | str] = (),
    groups: Mapping[str, Sequence[int | str]] | None = None,
    tolerance: float = 1.0,
    tolerances: Mapping[str, float] | None = None,
    metrics: Sequence[str] = (),
    common_spacing: Sequence[float] = (),
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[PairOptions],
) -> Result:
    """Score label by label. A reference without a prediction is a miss.

    A label is its number or its name. `tolerances` gives some labels their own, and `metrics` names
    the costly ones to measure too.
    """
    from lesionscore.scoring.plain_files.masks import MaskOptions, score_masks
    from lesionscore.scoring.plain_files.pair import opened_plain_pair

    options = MaskOptions(
        labels=[labels] if isinstance(labels, str) else list(labels),
        groups=groups or {},
        tolerance=tolerance,
        tolerances={str(label): mm for label, mm in (tolerances or {}).items()},
        metrics=[metrics] if isinstance(metrics, str) else list(metrics),
        common_spacing=tuple(map(float, stated({"spacing": common_spacing}).get("spacing", ()))),
    )
    with (
        Runner(workers, scheduler) as runner,
        opened_plain_pair(reference, prediction, reading) as pair,
    ):
        return score_masks(pair, options, runner, bootstrap)


def quick_challenge(
    name: str,
    reference: Files,
    prediction: Files,
    *,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Result:
    """The official figures of kits23, brats23-gli, brats23-men, brats23-met, isles22 or autopet.

    A reference without a prediction is scored against an empty one.
    """
    from lesionscore.scoring.plain_files.masks import score_challenge
    from lesionscore.scoring.plain_files.pair import opened_plain_pair

    with (
        Runner(workers, scheduler) as runner,
        opened_plain_pair(reference, prediction, reading) as pair,
    ):
        return score_challenge(name, pair, runner, bootstrap)


def quick_lesions(
    reference: Files,
    prediction: Files,
    *,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[LesionOptions],
) -> Result:
    """Score lesion by lesion, under TASK's options.

    Without a lesion, sensitivity is None. Without a prediction, so is PPV.
    """
    from lesionscore.rules.task_options import TaskOptions
    from lesionscore.scoring.plain_files.lesions import score_lesions
    from lesionscore.scoring.plain_files.pair import opened_plain_pair

    task, reading = TaskOptions.among(options)
    with (
        Runner(workers, scheduler) as runner,
        opened_plain_pair(reference, prediction, reading) as pair,
    ):
        return score_lesions(pair, task, runner, bootstrap)


def quick_diagnosis(
    reference: Files,
    prediction: Files,
    *,
    findings: Sequence[str] = (),
    specificities: Sequence[float] = (),
    sensitivities: Sequence[float] = (),
    bootstrap: int = RESAMPLES,
    **reading: Unpack[PairOptions],
) -> Result:
    """Score two tables with a row for each case. A case without a prediction is wrong.

    Each column that both have is a finding, unless `findings` names some, each like `pneumonia`,
    `truth=score` or `stage:grade:I,II,III`. The sensitivity is read at each of the `specificities`,
    and the reverse; by default at 0.9.
    """
    from lesionscore.scoring.plain_files.diagnosis import score_diagnosis
    from lesionscore.scoring.plain_files.pair import opened_plain_pair

    named = [findings] if isinstance(findings, str) else findings
    levels = {"specificity_levels": specificities, "sensitivity_levels": sensitivities}
    with Runner(1) as runner, opened_plain_pair(reference, prediction, reading) as pair:
        return score_diagnosis(pair, named, levels, runner, bootstrap)


def quick_luna16(
    annotations: Place,
    results: Place,
    *,
    excluded: Place | None,
    series: Place,
    bootstrap: int = RESAMPLES,
    **options: Any,
) -> Result:
    """LUNA16's official FROC and CPM. A scan without a mark has its nodules missed."""
    from lesionscore.protocols.fit import checked_points
    from lesionscore.protocols.luna16 import PROTOCOL, score_luna16
    from lesionscore.scoring.plain_files.pair import opened_plain_pair

    reading = stated({**options, "series": series, "excluded": excluded, "kind": "luna16"})
    inputs = [Path(path).name for path in (annotations, results, excluded, series) if path]
    with opened_plain_pair(annotations, results, reading) as pair:
        result = score_luna16(*pair.drafts(PROTOCOL), inputs, bootstrap)
    return checked_points(result, inputs[1], as_given=reading.get("as_given", False))


def quick_coco(
    reference: Files,
    detections: Files,
    *,
    bootstrap: int = RESAMPLES,
    **options: Unpack[PairOptions],
) -> Result:
    """pycocotools' twelve figures, of boxes in any kind of file. Its −1 is None."""
    from lesionscore.protocols.coco import score_coco
    from lesionscore.protocols.coco_inputs import coco_boxes_of
    from lesionscore.protocols.fit import checked_boxes
    from lesionscore.scoring.plain_files.pair import opened_plain_pair

    with opened_plain_pair(reference, detections, options) as pair:
        inputs = [pair.reference.name, pair.prediction.name]
        boxes = coco_boxes_of(pair)
        return checked_boxes(score_coco(boxes, inputs, bootstrap), boxes, pair)


def quick_picai(
    labels: Place,
    detections: Place,
    *,
    cases: Place | None = None,
    encoding: str | None = None,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    as_given: bool = False,
) -> Result:
    """picai_eval's AP and AUROC, and their mean. A missing detection map is a miss."""
    from lesionscore.protocols.fit import checked_detection_maps
    from lesionscore.protocols.picai import PROTOCOL, score_picai
    from lesionscore.scoring.plain_files.pair import opened_plain_pair
    from lesionscore.sources.detection_maps import SOURCE, read_detections
    from lesionscore.sources.drafting import Given

    truth, maps = (Given(SOURCE, Path(path), Path(path).name) for path in (labels, detections))
    reading = stated({"cases": cases, "encoding": encoding})
    with Runner(workers) as runner, opened_plain_pair(truth, maps, reading) as pair:
        drafts = pair.drafts(PROTOCOL)
        result = score_picai(*drafts, read_detections(*drafts, runner), bootstrap)
        return checked_detection_maps(result, *drafts, as_given=as_given)
