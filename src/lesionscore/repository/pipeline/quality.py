"""The `quality` stage: all that goes to Git. That is the aggregate scores, and the rejections."""

import logging
from collections import Counter
from pathlib import Path

import msgspec

from lesionscore.errors import Failure
from lesionscore.formats.documents import write_json
from lesionscore.formats.files import folder_sha256
from lesionscore.messages import Message
from lesionscore.metrics.bootstrap import usable_resamples
from lesionscore.repository.pipeline.fingerprint import read_pushes
from lesionscore.repository.pipeline.plots import publish_curves, publish_rates
from lesionscore.repository.pipeline.stage_folder import (
    Item,
    pipeline_rejections,
    prune,
    read_index,
)
from lesionscore.repository.records.attempts import Rates, rates_of
from lesionscore.repository.records.history import as_released, parsed
from lesionscore.repository.records.verdicts import has_targets, registered_verdicts
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.entries import DeliveryFailures, ModelFailures, failures_of
from lesionscore.repository.storage.ledger import Ledger, merged_rejections
from lesionscore.repository.storage.params import CurrentSubmission, Params, load_params
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.scoring.privacy.release import BEFORE_ERASURE, for_everyone, kept_over_erasure
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import Provenance, Scores, Verdict
from lesionscore.scoring.results.stored_scores import parse_scores

log = logging.getLogger(__name__)

SUMMARISED = ("sensitivity", "ppv", "cpm")  # beside each result's headline


class Failures(msgspec.Struct):
    """One model's failures. Those of the delivery are kept apart from those of the model."""

    delivery_failures: DeliveryFailures
    model_failures: ModelFailures | None  # None on a test set


class Quality(msgspec.Struct, kw_only=True):
    """`results/quality.json`. All but `attempts` counts distinct contents."""

    format: int = 3  # format 2 added `attempts`; in 3, a test set has no `model_failures`
    rejected_packages: int
    rejected_submissions: int
    by_code: dict[str, int]
    by_track: dict[str, int]
    by_model: dict[str, Failures]
    attempts: Rates


def is_current(scores: Scores, entry: CurrentSubmission, params: Params) -> bool:
    """Whether a result is of what is current now, under today's settings."""
    package = params.package(entry.track, entry.set)
    source = scores.provenance
    if (source.package_sha256, source.submission_sha256) != (
        package and package.sha256,
        entry.sha256,
    ):
        return False
    settings = usable_resamples(params.scoring.resamples), params.scoring.seed, list(params.spacing)
    return (
        not scores.is_scored
        or (source.resamples, source.seed, source.requested_spacing) == settings
    )


def run(root: Path) -> None:
    """Write each model's aggregate scores, and the summary of rejections and failures."""
    params = load_params(root)
    items = read_index(root, "bootstrap").items
    ledger = Ledger.read(root)
    results = {
        entry.result_path: _published(root, entry, items, params, ledger)
        for entry in params.submissions
    }
    scored = {
        result_path: scores for result_path, scores in results.items() if scores.status == "scored"
    }
    prune(root / layout.RESULTS, results)
    with_curves = {
        result_path for result_path in scored if not ResultPlace.at(result_path).board.is_test
    }
    made = [result_path for result_path in with_curves if items[result_path].status == "ready"]
    publish_curves(root, made, with_curves - set(made))

    pushes = read_pushes(root)
    rejected_now = pipeline_rejections(root)
    rejections = merged_rejections(pushes.rejections + rejected_now)
    codes = Counter(code for entry in rejections for code in entry.codes)
    quality = Quality(
        rejected_packages=sum(entry.of == "package" for entry in rejections),
        rejected_submissions=sum(entry.of == "submission" for entry in rejections),
        by_code=dict(sorted(codes.items())),
        by_track=dict(sorted(Counter(entry.track for entry in rejections).items())),
        by_model={
            result_path: Failures(*failures_of(scores)) for result_path, scores in scored.items()
        },
        attempts=rates_of(pushes.attempts, merged_rejections(pushes.by_pipeline + rejected_now)),
    )
    write_json(root / layout.QUALITY, quality)
    publish_rates(root, quality.attempts)
    write_json(root / layout.SUMMARY, _summary(scored, quality))


def _summary(scored: dict[str, Scores], quality: Quality) -> dict[str, object]:
    """The few figures that `dvc metrics` shows."""
    summary: dict[str, object] = {
        "rejected_packages": quality.rejected_packages,
        "rejected_submissions": quality.rejected_submissions,
    }
    for result_path, scores in scored.items():
        values = scores.values
        names = (scores.headline or "", *SUMMARISED)
        summary[result_path] = {
            name: values[name] for name in names if values.get(name) is not None
        }
    return summary


def _verdicts(
    root: Path, entry: CurrentSubmission, items: dict[str, Item], ledger: Ledger
) -> list[Verdict]:
    """Those that a test result's release holds."""
    if not (entry.place.board.is_test and has_targets(ledger, entry.track)):
        return []
    board = entry.place.board.path

    def on_same_set(model: str) -> Result | None:
        result_path = f"{board}/{model}"
        is_ready = result_path in items and items[result_path].status == "ready"
        return Result.read(root / layout.details_of(result_path)) if is_ready else None

    return registered_verdicts(
        ledger, Result.read(root / layout.details_of(entry.result_path)), on_same_set
    )


def _differ_by_erasure(standing: Scores, fresh: Scores, ledger: Ledger) -> bool:
    """Whether two releases are of one look on the same labels, but for cases that were erased."""
    old = standing.provenance
    new = fresh.provenance
    if not standing.release or old.definitions != new.definitions:
        return False
    remains = [
        ledger.last_hash_of(each or "") for each in (old.package_sha256, old.submission_sha256)
    ]
    has_lost_cases = old.package_sha256 != new.package_sha256 or BEFORE_ERASURE in standing.flags
    return has_lost_cases and remains == [new.package_sha256, new.submission_sha256]


def _published(
    root: Path, entry: CurrentSubmission, items: dict[str, Item], params: Params, ledger: Ledger
) -> Scores:
    """Write a model's file for Git. If it has no score, a file that says so replaces the old."""
    path = root / layout.scores_path(entry.result_path)
    item = items[entry.result_path]
    standing = parsed(path.read_bytes()) if path.is_file() else None
    if item.status == "absent":
        log.info(
            Message(
                "quality: {result_path} was not scored here, since this checkout lacks its inputs",
                result_path=entry.result_path,
            )
        )
        if standing and is_current(standing, entry, params):
            return as_released(standing)
    if item.status == "ready":
        details = root / layout.details_of(entry.result_path)
        # They are no stage's output, so DVC does not know if they were changed since.
        if not details.is_dir() or folder_sha256(details) != item.files:
            raise Failure(
                Message(
                    "The details of {result_path} have changed. Run `dvc repro -f`.",
                    result_path=entry.result_path,
                )
            )
        whole = parse_scores((details / path.name).read_bytes(), path.name)
        scores = for_everyone(whole, _verdicts(root, entry, items, ledger))
        if standing and _differ_by_erasure(standing, scores, ledger):
            scores = kept_over_erasure(standing, scores)
    else:
        source = Provenance(
            set=entry.set, team=entry.team, model=entry.model, submission_sha256=entry.sha256
        )
        if package := params.package(entry.track, entry.set):
            source.package = package.name
            source.package_sha256 = package.sha256
        scores = Scores(
            track=entry.track,
            status="pending" if item.status == "absent" else item.status,
            provenance=source,
        )
        if item.rejection:
            scores.rejected = item.rejection.of
            scores.codes = item.rejection.codes
    if scores != standing:
        write_json(path, scores)
    return scores
