"""The Python interface. The commands of the same names call it.

Bad input raises `Rejected`, whose `problems` each give a code, file, row or case, cause and fix.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.errors import Problem, Rejected, Unusable, WrongUsage, blaming
from lesionscore.execution import Runner
from lesionscore.metrics.bootstrap import RESAMPLES
from lesionscore.rules.loading import load_rules, site_rules
from lesionscore.scoring.result import Result

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from lesionscore.inputs.contents import Package, Submission
    from lesionscore.metrics.segmentation import MaskScores

__all__ = [
    "Problem", "Rejected", "Result", "check", "quick_coco", "quick_luna16", "quick_masks", "quick_picai",
    "score", "score_arrays", "seal",
]  # fmt: skip
Place = Path | str


def rules_folder(rules: Place | None, near: Place) -> Path | None:
    return Path(rules) if rules else site_rules(Path(near), Path())


def seal(package: Place, *, rules: Place | None = None, workers: int | None = None) -> "Package":
    """Check a package folder, then write its checklist and hashes."""
    from lesionscore.inputs.package import seal_package

    if not Path(package).is_dir():
        raise WrongUsage(
            f"{package} is not a folder. Seal the folder first, and zip it afterwards."
        )
    with Runner(workers) as runner:
        return seal_package(Path(package).resolve(), runner, rules_folder(rules, package))


def check(
    path: Place,
    *,
    package: Place | None = None,
    rules: Place | None = None,
    workers: int | None = None,
    zip_encoding: str | None = None,
) -> "Package | Submission":
    """Run the gates on a package or a submission.

    A submission's `voiding` lists what makes single cases invalid. With `package`, its cases and masks are
    checked against that too.
    """
    from dataclasses import replace

    from lesionscore.inputs import opening
    from lesionscore.inputs.package import read_package
    from lesionscore.scoring.align import mask_problems

    site = rules_folder(rules, package or path)
    with Runner(workers) as runner:
        if package:
            with opening.opened_pair(Path(package), Path(path), runner, site, zip_encoding) as (
                reference,
                submission,
            ):
                return replace(
                    submission,
                    voiding=submission.voiding
                    + mask_problems(submission, runner, reference.rules, reference),
                )
        with opening.opened(Path(path), zip_encoding) as root:
            if opening.is_package(root):
                return read_package(root, runner, site)
            submission = opening.submission_alone(root, site)
            own_rules = load_rules(submission.manifest.track, submission.manifest.rules, site)
            return replace(
                submission,
                voiding=submission.voiding + mask_problems(submission, runner, own_rules),
            )


def score(
    package: Place,
    submission: Place,
    *,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    common_spacing: Sequence[float] = (),
    rules: Place | None = None,
    scheduler: str | None = None,
    zip_encoding: str | None = None,
) -> Result:
    """Gate both, then score. `scheduler` is the address of a Dask cluster."""
    from lesionscore.inputs.opening import opened_pair
    from lesionscore.scoring import steps as pipeline

    with (
        Runner(workers, scheduler) as runner,
        opened_pair(
            Path(package), Path(submission), runner, rules_folder(rules, package), zip_encoding
        ) as pair,
    ):
        return pipeline.score(*pair, runner, resamples=bootstrap, spacing=common_spacing)


def quick_masks(
    reference: Place,
    prediction: Place,
    *,
    labels: Sequence[int] = (),
    groups: Mapping[str, Sequence[int]] | None = None,
    threshold: float | None = None,
    tolerance: float = 1.0,
    spacing: Sequence[float] = (),
    common_spacing: Sequence[float] = (),
    colours: Mapping[tuple[int, int, int], int] | None = None,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Score two folders of label maps. `spacing` is (x, y) for pictures, which have none of their own."""
    from lesionscore.protocols.mask_pair import MaskOptions
    from lesionscore.protocols.masks import score_mask_folders

    options = MaskOptions(
        labels,
        groups or {},
        threshold,
        tolerance,
        tuple(spacing) or None,
        tuple(common_spacing) or None,
        colours,
    )
    with Runner(workers, scheduler) as runner:
        return score_mask_folders(
            Path(reference).absolute(), Path(prediction).absolute(), options, runner, bootstrap
        )


def score_arrays(
    reference: "ArrayLike",
    prediction: "ArrayLike",
    spacing: Sequence[float],
    *,
    labels: Sequence[int] = (),
    groups: Mapping[str, Sequence[int]] | None = None,
    threshold: float | None = None,
    tolerance: float = 1.0,
) -> "dict[str, MaskScores]":
    """Score two 2-D or 3-D label arrays, by label and group. `spacing` is in the arrays' own axis order.

    A label that neither array has is left out. One that only one has scores Dice 0 and the image's diagonal.
    """
    import numpy as np

    from lesionscore.geometry.encoding import Voxels
    from lesionscore.geometry.grid import Grid
    from lesionscore.metrics.regions import CLAUSES
    from lesionscore.metrics.segmentation import MaskScores
    from lesionscore.protocols.mask_pair import MaskOptions, score_labels

    first, second = np.asarray(reference), np.asarray(prediction)
    with blaming("the arrays"):
        if first.shape != second.shape or first.ndim not in (2, 3) or len(spacing) != first.ndim:
            cause = f"the shapes are {first.shape} and {second.shape}, with {len(spacing)} spacings"
            raise Unusable(
                cause, "give two arrays of one 2-D or 3-D shape, and a spacing for each axis"
            )
        if first.flags.f_contiguous and second.flags.f_contiguous:
            first, second, spacing = first.T, second.T, spacing[::-1]
        grid = Grid((*first.shape[::-1], 1)[:3], (*map(float, spacing[::-1]), 1.0)[:3]).checked()
        truth, said = (
            Voxels.of_array(first, grid).labels(),
            Voxels.of_array(second, grid).labels(threshold),
        )
    options = MaskOptions(labels, groups or {}, tolerance=tolerance)
    rows = score_labels(truth if threshold is None else truth.select().labelled(), said, options)
    return {row["label"]: MaskScores(**{name: row[name] for name in CLAUSES}) for row in rows}


def quick_luna16(
    annotations: Place,
    results: Place,
    *,
    excluded: Place | None,
    series: Place,
    bootstrap: int = RESAMPLES,
    encoding: str | None = None,
) -> Result:
    """LUNA16's official evaluation."""
    from lesionscore.protocols.luna16 import score_luna16

    return score_luna16(
        Path(annotations),
        Path(results),
        Path(excluded) if excluded else None,
        Path(series),
        bootstrap,
        encoding,
    )


def quick_coco(
    reference: Place, detections: Place, *, bootstrap: int = RESAMPLES, encoding: str | None = None
) -> Result:
    """pycocotools' twelve box figures."""
    from lesionscore.protocols.coco import score_coco

    return score_coco(Path(reference), Path(detections), bootstrap, encoding)


def quick_picai(
    labels: Place, detections: Place, *, bootstrap: int = RESAMPLES, workers: int | None = None
) -> Result:
    """picai_eval's AP, AUROC and their mean."""
    from lesionscore.protocols.picai import score_picai

    with Runner(workers) as runner:
        return score_picai(Path(labels), Path(detections), runner, bootstrap)
