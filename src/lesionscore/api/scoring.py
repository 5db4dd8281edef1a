"""Gates and scoring, with no repository."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesionscore.api.places import Place, rulebook_near
from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.language import Language, Words
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.scoring.result import Result

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from lesionscore.inputs.contents import Package, Submission
    from lesionscore.rules.model import Rules
    from lesionscore.scoring.array_scores import ArrayScores


def seal(
    package: Place, *, rules: Place | None = None, workers: int | None = None, lang: Language = "en"
) -> "Package":
    """Check a package's folder, then write its checklist, in `lang`, and its hashes."""
    from lesionscore.inputs.package import seal_package

    if not Path(package).is_dir():
        raise WrongUsage(
            f"{package} is not a folder. Seal the folder first, and zip it afterwards."
        )
    with Runner(workers) as runner:
        return seal_package(
            Path(package).resolve(), runner, rulebook_near(package, rules), Words(lang)
        )


def check(
    path: Place,
    *,
    package: Place | None = None,
    rules: Place | None = None,
    workers: int | None = None,
    zip_encoding: str | None = None,
) -> "Package | Submission":
    """Run the gates on a package or a submission.

    A submission's `voiding` lists what makes single cases invalid. With `package`, its cases and
    masks are checked against that too.
    """
    from lesionscore.inputs import opening
    from lesionscore.inputs.mask_gates import submitted_mask_problems
    from lesionscore.inputs.package import read_package
    from lesionscore.scoring.align import check_delivery

    rulebook = rulebook_near(package or path, rules)
    with Runner(workers) as runner:
        if package:
            with opening.opened_pair(
                Path(package), Path(path), runner, rulebook, zip_encoding
            ) as pair:
                in_masks = check_delivery(*pair, runner).mask_problems
                return replace(pair[1], voiding=pair[1].voiding + in_masks)
        with opening.opened(Path(path), zip_encoding) as root:
            if opening.is_package(root):
                return read_package(root, runner, rulebook)
            submission = opening.submission_alone(root, rulebook)
            track = rulebook.track(submission.manifest.track, submission.manifest.rules)
            in_masks = submitted_mask_problems(submission, track, runner)
            return replace(submission, voiding=submission.voiding + in_masks)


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
    """Gate both, then score. A case with nothing delivered has all its lesions missed (GEN-6).

    `scheduler` is the address of a Dask cluster.
    """
    from lesionscore.inputs.opening import opened_pair
    from lesionscore.scoring import steps

    rulebook = rulebook_near(package, rules)
    with (
        Runner(workers, scheduler) as runner,
        opened_pair(Path(package), Path(submission), runner, rulebook, zip_encoding) as pair,
    ):
        return steps.score(*pair, runner, resamples=bootstrap, spacing=common_spacing)


def declare_task(
    name: str, *, rules: Place, geometry: str, hit: str | Sequence[str], **options: Any
) -> "Rules":
    """Write a new task's rule file and first cases into the folder `rules`.

    The other `options` are those of `quick_lesions` from `dimensions` to `classes`.
    """
    from lesionscore.importers import new_task
    from lesionscore.rules.task_options import TaskOptions

    return new_task.declare_task(
        Path(rules), name, TaskOptions(geometry=geometry, hit=hit, **options)
    ).rules


def score_arrays(
    reference: "ArrayLike",
    prediction: "ArrayLike",
    spacing: "ArrayLike",
    *,
    labels: "ArrayLike" = (),
    groups: "Mapping[str, ArrayLike] | None" = None,
    threshold: float | None = None,
    tolerance: float = 1.0,
    metrics: Sequence[str] = (),
    batch: bool | None = None,
    channels: bool | None = None,
) -> "ArrayScores":
    """The mask metrics of two 2-D or 3-D arrays or CPU tensors, by label and group.

    `spacing` is in the arrays' own axis order, and says how many axes are spatial. Before those may
    stand an axis of samples and then one of channels; with only one, `batch` or `channels` says
    which it is, unless the values show it. Channel k is label k. A batch gives a list.

    A label that neither array has is left out. One that only one has scores Dice 0, and the
    image's diagonal as its distances. `metrics` names the costly ones to measure too.

    >>> import numpy as np
    >>> reference = np.zeros((4, 6), int)
    >>> reference[1:3, 1:3] = 1
    >>> score_arrays(reference, np.roll(reference, 1, axis=1), spacing=(2.0, 0.5))["1"].dice
    0.5
    """
    from lesionscore.scoring.arrays import ArrayOptions, score_array_pair

    options = ArrayOptions.of(spacing, labels, groups or {}, threshold, tolerance, metrics)
    return score_array_pair(reference, prediction, options, batch=batch, channels=channels)
