"""Loose files, with no package and no repository. Each result is marked unversioned.

Every function takes `cases`, a table whose `patient_id` groups the resamples and whose other
columns become strata. For folders, `reference_name` and `prediction_name` are patterns such as
`{case}_seg`, and `predicted_only` leaves out the references that have no prediction.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lesionscore.api.places import Place, optional_path
from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.inputs.loose import FolderLayout
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.scoring.result import Result


def _steps(spacing: Sequence[float]) -> tuple[float, ...]:
    if isinstance(spacing, str):
        raise WrongUsage(f"Give a spacing as numbers, such as (0.5, 0.5), and not as {spacing!r}.")
    return tuple(map(float, spacing))


def quick_masks(
    reference: Place,
    prediction: Place,
    *,
    labels: Sequence[int] = (),
    groups: Mapping[str, Sequence[int]] | None = None,
    threshold: float | None = None,
    ignore: int | None = None,
    tolerance: float = 1.0,
    tolerances: Mapping[str, float] | None = None,
    metrics: Sequence[str] = (),
    dataset: Place | None = None,
    spacing: Sequence[float] = (),
    common_spacing: Sequence[float] = (),
    colours: Mapping[tuple[int, int, int], int] | None = None,
    reference_name: str | None = None,
    prediction_name: str | None = None,
    predicted_only: bool = False,
    cases: Place | None = None,
    encoding: str | None = None,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Score two folders of label maps, label by label. A reference without a prediction is a miss.

    `spacing` is (x, y) for pictures, which have none of their own. `tolerances` gives some labels
    their own, `metrics` names the costly ones to measure too, and `dataset` is nnU-Net's file.
    """
    from lesionscore.protocols.masks import MaskOptions, score_mask_folders

    options = MaskOptions(
        labels=list(labels),
        groups=groups or {},
        threshold=threshold,
        ignore=ignore,
        tolerance=tolerance,
        tolerances={str(label): mm for label, mm in (tolerances or {}).items()},
        metrics=[metrics] if isinstance(metrics, str) else list(metrics),
        dataset=optional_path(dataset),
        spacing=_steps(spacing),
        common_spacing=_steps(common_spacing),
        colours=colours,
        layout=FolderLayout(reference_name, prediction_name, predicted_only),
        cases=optional_path(cases),
        encoding=encoding,
    )
    with Runner(workers, scheduler) as runner:
        return score_mask_folders(
            Path(reference).absolute(), Path(prediction).absolute(), options, runner, bootstrap
        )


def quick_challenge(
    name: str,
    reference: Place,
    prediction: Place,
    *,
    reference_name: str | None = None,
    prediction_name: str | None = None,
    predicted_only: bool = False,
    cases: Place | None = None,
    encoding: str | None = None,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """The official figures of kits23, brats23-gli, brats23-men, brats23-met, isles22 or autopet.

    A reference without a prediction is scored against an empty one.
    """
    from lesionscore.protocols.challenges import score_challenge

    folders = Path(reference).absolute(), Path(prediction).absolute()
    layout = FolderLayout(reference_name, prediction_name, predicted_only)
    with Runner(workers, scheduler) as runner:
        return score_challenge(
            name, *folders, layout, optional_path(cases), encoding, runner, bootstrap
        )


def quick_lesions(
    reference: Place,
    prediction: Place,
    *,
    hit: str | Sequence[str],
    geometry: str | None = None,
    dimensions: int | None = None,
    units: str | None = None,
    lesions: str = "component",
    connectivity: int = 26,
    pairing: str = "hungarian",
    extra_hits: str = "fp",
    min_size: float = 0.0,
    classes: bool | Sequence[str] = False,
    threshold: float | None = None,
    only: Sequence[int] = (),
    ignore: int | None = None,
    probabilities: Place | None = None,
    spacing: Sequence[float] = (),
    colours: Mapping[tuple[int, int, int], int] | None = None,
    reference_name: str | None = None,
    prediction_name: str | None = None,
    predicted_only: bool = False,
    cases: Place | None = None,
    encoding: str | None = None,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Score lesions in two folders of label maps, or in two tables, under TASK's options.

    Without a lesion, sensitivity is None. Without a prediction, so is PPV.
    """
    from lesionscore.protocols.lesions import LesionFiles, score_lesions
    from lesionscore.rules.task_options import TaskOptions

    task = TaskOptions(
        hit=hit,
        geometry=geometry,
        dimensions=dimensions,
        units=units,
        lesions=lesions,
        connectivity=connectivity,
        pairing=pairing,
        extra_hits=extra_hits,
        min_size=min_size,
        classes=classes,
    )
    files = LesionFiles(
        cases=optional_path(cases),
        encoding=encoding,
        threshold=threshold,
        only=list(only),
        ignore=ignore,
        probabilities=Path(probabilities).absolute() if probabilities else None,
        spacing=_steps(spacing),
        colours=colours,
        layout=FolderLayout(reference_name, prediction_name, predicted_only),
    )
    with Runner(workers, scheduler) as runner:
        return score_lesions(
            Path(reference).absolute(), Path(prediction).absolute(), task, files, runner, bootstrap
        )


def quick_luna16(
    annotations: Place,
    results: Place,
    *,
    excluded: Place | None,
    series: Place,
    cases: Place | None = None,
    bootstrap: int = RESAMPLES,
    encoding: str | None = None,
) -> Result:
    """LUNA16's official FROC and CPM. A scan without a mark has its nodules missed."""
    from lesionscore.protocols.luna16 import score_luna16

    files = Path(annotations), Path(results), optional_path(excluded or None), Path(series)
    return score_luna16(*files, bootstrap, encoding, optional_path(cases))


def quick_coco(
    reference: Place,
    detections: Place,
    *,
    cases: Place | None = None,
    bootstrap: int = RESAMPLES,
    encoding: str | None = None,
) -> Result:
    """pycocotools' twelve box figures. Where it gives −1, the value is None."""
    from lesionscore.protocols.coco import score_coco

    return score_coco(Path(reference), Path(detections), bootstrap, encoding, optional_path(cases))


def quick_picai(
    labels: Place,
    detections: Place,
    *,
    cases: Place | None = None,
    encoding: str | None = None,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
) -> Result:
    """picai_eval's AP and AUROC, and their mean. A missing detection map is a miss."""
    from lesionscore.protocols.picai import score_picai

    with Runner(workers) as runner:
        return score_picai(
            Path(labels), Path(detections), runner, bootstrap, optional_path(cases), encoding
        )
