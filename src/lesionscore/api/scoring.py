"""Gates and scoring, with no repository."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from lesionscore.api.options import DeclaredChoices, PlainFiles
from lesionscore.api.places import Place, rulebook_near
from lesionscore.errors import Problem, Problems, WrongUsage
from lesionscore.execution import Runner
from lesionscore.inputs.manifests import UNVERSIONED
from lesionscore.inputs.options import stated
from lesionscore.language import Language, Words
from lesionscore.messages import Message
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.scoring.results.result import Result

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from lesionscore.inputs.contents import Package, Submission
    from lesionscore.rules.model import Rules
    from lesionscore.scoring.plain_files.array_scores import ArrayScores
    from lesionscore.sources.importing import Imported


def seal(
    package: Place, *, rules: Place | None = None, workers: int | None = None, lang: Language = "en"
) -> "Package":
    """Check a package's folder, then write its checklist, in `lang`, and its hashes."""
    from lesionscore.inputs.gates.package import seal_package

    if not Path(package).is_dir():
        raise WrongUsage(
            Message(
                "{package} is not a folder. Seal the folder first, and zip it afterwards.",
                package=package,
            )
        )
    with Runner(workers) as runner:
        return seal_package(
            Path(package).resolve(), runner, rulebook_near(package, rules), Words(lang)
        )


def import_files(
    source: Any,
    *,
    out: Place = ".",
    rules: Place | None = None,
    workers: int | None = None,
    **options: Unpack[PlainFiles],
) -> "Imported":
    """Make a package of plain files or a data frame, in `out`. With a `model`, a submission.

    The package is sealed if it is `reviewed`. Nothing that is there already is replaced.
    """
    from lesionscore.sources.drafting import opened_source
    from lesionscore.sources.importing import import_into

    chosen = stated(options)
    with Runner(workers) as runner, opened_source(source, chosen) as given:
        return import_into(Path(out), given, chosen, rulebook_near(out, rules), runner)


def check(
    path: Place,
    *,
    package: Place | None = None,
    rules: Place | None = None,
    workers: int | None = None,
    **options: Unpack[PlainFiles],
) -> "Package | Submission":
    """Run the gates on a package or a submission, or on plain files that the `options` describe.

    A submission's `voiding` lists what makes single cases invalid. With `package`, its cases and
    masks are checked against that too, and so is its fit (FIT-2). Its `notes` then say what
    was read. Files in a strict layout are rejected for any departure from it.
    """
    from lesionscore.inputs.gates.mask_gates import submitted_mask_problems
    from lesionscore.inputs.gates.opening import is_package, submission_alone
    from lesionscore.inputs.gates.package import read_package
    from lesionscore.scoring.steps.align import check_delivery
    from lesionscore.scoring.steps.fit.reading import what_was_read
    from lesionscore.sources.opening import in_our_format, opened_any_pair

    rulebook = rulebook_near(package or path, rules)
    chosen = stated(options)
    with Runner(workers) as runner:
        if package:
            with opened_any_pair(Path(package), Path(path), chosen, rulebook, runner) as pair:
                delivery = check_delivery(*pair, runner)
                in_masks = delivery.mask_problems
                read = what_was_read(*pair, runner)
                if not chosen.get("as_given"):
                    read.fit.refuse_slip(Path(path).name)
                _refuse_departures(pair[1], [*in_masks, *delivery.void_masks], pair[0])
                return replace(
                    pair[1],
                    voiding=pair[1].voiding + in_masks,
                    notes=[
                        *read.sentences,
                        *read.fit.notes,
                        *map(str, delivery.void_masks),
                        *pair[1].notes,
                    ],
                    missing_cases=read.missing,
                )
        with in_our_format(Path(path), chosen, rulebook) as folder:
            if is_package(folder.path):
                checked = read_package(folder.path, runner, rulebook)
                return replace(checked, notes=folder.notes + checked.notes)
            submission = submission_alone(folder.path, rulebook)
            track = rulebook.track(submission.manifest.track, submission.manifest.rules)
            invalid_cases = folder.in_source(submission.voiding)
            in_masks = submitted_mask_problems(submission, track, runner)
            _refuse_departures(submission, in_masks, None)
            notes = folder.notes + submission.notes
            if track.masks.voids_masks_alone:
                return replace(
                    submission, voiding=invalid_cases, notes=[*map(str, in_masks), *notes]
                )
            return replace(submission, voiding=invalid_cases + in_masks, notes=notes)


def _refuse_departures(
    submission: "Submission", in_masks: Sequence[Problem], package: "Package | None"
) -> None:
    """Files that pass a strict layout here must pass at the organiser's."""
    if not submission.is_strict:
        return
    problems = Problems([*submission.departures, *submission.voiding, *in_masks])
    named = {*submission.cases["case_id"], *(each.case for each in submission.voiding)}
    cause = Message("the case has no file")
    fix = Message("add one, also where nothing was found")
    problems += [
        Problem("schema", submission.root.name, cause, fix, case=case)
        for case in (package.cases["case_id"] if package else ())
        if case not in named
    ]
    problems.raise_any()


def score(
    package: Place,
    submission: Place,
    *,
    bootstrap: int = RESAMPLES,
    workers: int | None = None,
    common_spacing: Sequence[float] = (),
    rules: Place | None = None,
    scheduler: str | None = None,
    **options: Unpack[PlainFiles],
) -> Result:
    """Gate both, then score. A case with nothing delivered has all its lesions missed (GEN-6).

    Either may be plain files, which the `options` describe. With plain labels, the result is
    unversioned. `scheduler` is the address of a Dask cluster.
    """
    from lesionscore.scoring.steps import in_order
    from lesionscore.sources.opening import opened_any_pair

    paths = (Path(package), Path(submission))
    rulebook = rulebook_near(package, rules)
    with (
        Runner(workers, scheduler) as runner,
        opened_any_pair(*paths, stated(options), rulebook, runner) as (labels, predictions),
    ):
        provenance = in_order.provenance_of(labels, predictions, common_spacing)
        if labels.name == UNVERSIONED:
            provenance.versioned = False
            provenance.inputs = [path.name for path in paths]
        return in_order.score(
            labels,
            predictions,
            runner,
            resamples=bootstrap,
            spacing=common_spacing,
            provenance=provenance,
            refuses_slips_of=None if options.get("as_given") else paths[1].name,
        )


def declare_task(name: str, *, rules: Place, **choices: Unpack[DeclaredChoices]) -> "Rules":
    """Write a new task's rule file and first cases into the folder `rules`."""
    from lesionscore.authoring import new_task

    if unknown := sorted(choices.keys() - DeclaredChoices.__optional_keys__):
        raise WrongUsage(Message("There is no option {unknown!r}.", unknown=unknown[0]))
    if not choices.get("geometry"):
        raise WrongUsage(
            Message("Say what is scored with --geometry: mask, box, point, polygon or case.")
        )
    return new_task.declare_task(Path(rules), name, choices).rules


def score_arrays(
    reference: "ArrayLike",
    prediction: "ArrayLike",
    spacing: "ArrayLike",
    *,
    labels: "ArrayLike" = (),
    groups: "Mapping[str, ArrayLike] | None" = None,
    threshold: float | None = None,
    ignore: int | None = None,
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
    image's diagonal as its distances. `metrics` names the costly ones to measure too. `ignore` is
    the reference's value for unannotated voxels.

    >>> import numpy as np
    >>> reference = np.zeros((4, 6), int)
    >>> reference[1:3, 1:3] = 1
    >>> score_arrays(reference, np.roll(reference, 1, axis=1), spacing=(2.0, 0.5))["1"].dice
    0.5
    """
    from lesionscore.scoring.plain_files.arrays import ArrayOptions, score_array_pair

    options = ArrayOptions.of(spacing, labels, groups or {}, threshold, tolerance, metrics)
    return score_array_pair(
        reference, prediction, replace(options, ignore=ignore), batch=batch, channels=channels
    )
