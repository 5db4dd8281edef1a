"""Explaining results, and keeping a study honest. Inside a repository, these use its records."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesionscore.api.places import (
    Place,
    checkout_near,
    managed_folder,
    optional_path,
    rulebook_near,
)
from lesionscore.errors import Rejected, WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.files import write_atomically
from lesionscore.inputs.options import PlainFiles, stated
from lesionscore.language import Language
from lesionscore.messages import Message
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.scoring.results.result import Result

if TYPE_CHECKING:
    from lesionscore.repository.syncing.checkout import Checkout
    from lesionscore.study.agreement import ReaderPair
    from lesionscore.study.compare import Comparison
    from lesionscore.study.fragile import Fragility
    from lesionscore.study.threshold import ThresholdChoice

log = logging.getLogger(__name__)

SHOWN_PROBLEMS = 20
COMPARISON = "comparison.json"
Results = Place | Sequence[Place | Result] | Mapping[str, Place | Result]


def read_result(result: Place | Result) -> Result:
    """A folder that `--out` named or, in a repository, the end of a result's path."""
    if isinstance(result, Result):
        return result
    folder = Path(result)
    checkout = checkout_near(result)
    if (folder / COMPARISON).is_file():
        models = ", ".join(str(path.parent) for path in sorted(folder.glob("*/scores.json")))
        raise WrongUsage(
            Message(
                "{folder} holds several models. Give one of them: {models}.",
                folder=folder,
                models=models,
            )
        )
    if checkout and (
        not folder.is_dir() or folder.resolve().is_relative_to(checkout.root / "results")
    ):
        from lesionscore.repository.records.results import find_result, result_of

        checkout.heed_erasures()
        return result_of(checkout, find_result(checkout, str(result)))
    return Result.read(folder)


def report(
    result: Place | Result,
    out: Place,
    *,
    lang: Language = "en",
    images: Place | None = None,
    shareable: bool = False,
) -> Path:
    """Write one HTML file that explains a result. `shareable` leaves out all that is case-level."""
    near = None if isinstance(result, Result) else checkout_near(result)
    return write_report(
        read_result(result), near, Path(out), lang, optional_path(images), shareable
    )


def write_report(
    result: Result,
    checkout: "Checkout | None",
    out: Path,
    lang: Language,
    images: Path | None,
    shareable: bool,
) -> Path:
    """The report, with what a repository knows of the result."""
    from lesionscore.report.context import Context
    from lesionscore.report.page import Report

    context = Context()

    if checkout:
        from lesionscore.repository.operations.report_context import context_of

        context = context_of(checkout, result)
    page = Report(result, context, images=images, shareable=shareable)
    if used := page.images:
        if not used.named:
            fix = Message("name each image, or each folder of a DICOM series, as its case")
            raise refusal(images, Message("no image is named as a case"), fix)
        if used.problems and not (used.blocks or used.thumbnails):
            raise Rejected(page.image_problems)
        log.info(
            Message(
                "Used {count} of the {named} images that are named as cases.",
                count=len(used.blocks.keys() | used.thumbnails.keys()),
                named=used.named,
            )
        )
        for problem in page.image_problems[:SHOWN_PROBLEMS]:
            log.warning("  " + str(problem))
    write_atomically(out, page.html(lang))
    return out


def compare(
    results: Results, *, metrics: Sequence[str] = (), bootstrap: int = RESAMPLES
) -> "Comparison":
    """Paired differences between models on one reference; by default, of the headline metric.

    A mapping names the models. Otherwise each goes by its team and model, or by its folder.
    """
    from lesionscore.study import compare as comparing

    names = [metrics] if isinstance(metrics, str) else metrics
    return comparing.compare(named_results(results), names, bootstrap)


def named_results(results: Results | Result, *, by_folder: bool = False) -> dict[str, Result]:
    """Each result by its model's name. The folder of a `quick` of several models gives them all.

    `by_folder` prefers a folder's own name to its whole path.
    """
    from lesionscore.formats.documents import as_model, read_json
    from lesionscore.study.compare import Comparison

    if isinstance(results, Mapping):
        return {name: read_result(result) for name, result in results.items()}
    places: list[Place | Result] = []
    for place in [results] if isinstance(results, str | os.PathLike | Result) else results:
        if not isinstance(place, Result) and Path(place).name == COMPARISON:
            continue  # a shell's * gives it with the models' folders
        if isinstance(place, Result) or not (path := Path(place, COMPARISON)).is_file():
            places.append(place)
            continue
        rows = as_model(read_json(path), Comparison, path).comparisons
        names = dict.fromkeys(name for row in rows for name in (row.first, row.second))
        places += [Path(place, name) for name in names]
        by_folder = True
    return _by_best_name(places, by_folder=by_folder)


def _by_best_name(results: Sequence[Place | Result], *, by_folder: bool) -> dict[str, Result]:
    by_place = {
        f"result {number}" if isinstance(result, Result) else str(result): read_result(result)
        for number, result in enumerate(results, 1)
    }
    sources = [result.summary.provenance for result in by_place.values()]
    titles = {f"{source.team}/{source.model}": None for source in sources if source.versioned}
    folders = {Path(place).absolute().name: None for place in by_place}
    for names in (titles, folders) if by_folder else (titles,):
        if len(names) == len(by_place):
            return dict(zip(names, by_place.values(), strict=True))
    return by_place


def fragile(
    package: Place,
    submissions: Sequence[Place],
    *,
    rules: Place | None = None,
    workers: int | None = None,
) -> "Fragility":
    """The lesions that 1 mm would flip, and what the assumed values do to score and ranking."""
    from lesionscore.sources.opening import opened_any_pair
    from lesionscore.study.fragile import fragility

    paths = [submissions] if isinstance(submissions, str | Path) else list(submissions)
    checkout = checkout_near(package)
    rulebook = rulebook_near(package, rules)
    stored = checkout.ledger.stored_submissions() if checkout else set()
    with Runner(workers) as runner, ExitStack() as folders:
        pairs = [
            folders.enter_context(
                opened_any_pair(Path(package), Path(path), {}, rulebook, runner, stored)
            )
            for path in paths
        ]
        models = {f"{model.manifest.team}/{model.manifest.model}": model for _, model in pairs}
        if len(models) < len(pairs):
            models = {str(path): model for path, (_, model) in zip(paths, pairs, strict=True)}
        return fragility(pairs[0][0], models, runner)


def agreement(
    package: Place,
    *,
    bootstrap: int = RESAMPLES,
    rules: Place | None = None,
    workers: int | None = None,
) -> "list[ReaderPair]":
    """Each two readers of a package against each other, by the track's own matching."""
    from lesionscore.inputs.gates.opening import opened
    from lesionscore.inputs.gates.package import read_package
    from lesionscore.study import agreement as agreeing

    with Runner(workers) as runner, opened(Path(package)) as root:
        return agreeing.agreement(
            read_package(root, runner, rulebook_near(package, rules)), runner, bootstrap
        )


def threshold(
    package: Place,
    submission: Place,
    *,
    rule: str | None = None,
    write: bool = False,
    rules: Place | None = None,
    workers: int | None = None,
    **options: Any,
) -> "ThresholdChoice":
    """Choose the operating threshold on a validation package; by default, by the registered rule.

    In a repository where the track is registered, the choice goes into the ledger. With `write`, it
    goes into the submission's manifest. The `options` describe plain files.
    """
    from lesionscore.inputs.gates.submission import submission_manifest, write_threshold

    folder = Path(submission)
    if write and (
        not folder.is_dir() or managed_folder(folder) or stated(options).keys() & {"kind", "track"}
    ):
        raise WrongUsage(
            Message(
                "--write needs a submission's own folder, which is not a stored one. For other "
                "files, leave it out, and give the choice to `export` with --threshold."
            )
        )
    near = checkout_near(package)
    manifest = (
        submission_manifest(folder, None, rulebook_near(package, rules).site) if write else None
    )
    choice = chosen_threshold(near, package, submission, rule, rules, workers, stated(options))
    if manifest:
        write_threshold(folder, manifest, choice.threshold)
    return choice


def chosen_threshold(
    checkout: "Checkout | None",
    package: Place,
    submission: Place,
    rule: str | None,
    rules: Place | None,
    workers: int | None,
    options: PlainFiles | None = None,
) -> "ThresholdChoice":
    """The choice, with a given repository's registration and ledger."""
    from lesionscore.authoring.exporting import with_answers_as_written
    from lesionscore.inputs.layouts.layout_file import layout_for
    from lesionscore.repository.storage.entries import Registration, ThresholdChosen
    from lesionscore.sources.opening import opened_any_pair
    from lesionscore.study.threshold import RULES, ThresholdRule, choose_threshold, refuse_test

    if checkout and checkout.params.git_push:
        with checkout.locked():
            checkout.sync()
    stored = checkout.ledger.stored_submissions() if checkout else set()
    rulebook = checkout.rulebook if checkout and not rules else rulebook_near(package, rules)
    with (
        Runner(workers) as runner,
        opened_any_pair(
            Path(package), Path(submission), options or {}, rulebook, runner, stored
        ) as (reference, model),
    ):
        refuse_test(reference)
        registered = (
            checkout.ledger.last(Registration, track=reference.rules.track) if checkout else None
        )
        rule = rule or (registered.threshold_rule if registered else None)
        if not rule:
            raise WrongUsage(
                Message(
                    "No rule is registered for this track. Register one, or give --rule: {rules}.",
                    rules=RULES,
                )
            )
        written = model
        if layout := layout_for(reference.rules.track, {}, rulebook.site):
            written = with_answers_as_written(model, reference.track, layout)
        choice = choose_threshold(reference, written, ThresholdRule.parse(rule), runner)
    if checkout and registered:
        entry = ThresholdChosen(
            track=reference.rules.track,
            team=model.manifest.team,
            model=model.manifest.model,
            package_sha256=reference.sha256,
            submission_sha256=model.sha256,
            rule=choice.rule,
            threshold=choice.threshold,
        )
        with checkout.locked():
            checkout.record("Record a chosen threshold", entry)
        choice.after_a_test_run = bool(
            checkout.ledger.looks(track=entry.track, team=entry.team, model=entry.model)
        )
    return choice
