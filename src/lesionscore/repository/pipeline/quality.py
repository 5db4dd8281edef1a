"""The `quality` stage: all that goes to Git. That is the aggregate scores, and the rejections."""

import logging
from collections import Counter
from pathlib import Path

import msgspec

from lesionscore.formats.documents import write_json
from lesionscore.metrics.bootstrap import usable_resamples
from lesionscore.repository.pipeline.fingerprint import read_rejections
from lesionscore.repository.pipeline.stage_folder import Item, prune, read_index
from lesionscore.repository.records.entries import (
    DeliveryFailures,
    ModelFailures,
    Rejection,
    failures_of,
)
from lesionscore.repository.records.history import parsed
from lesionscore.repository.records.ledger import merged_rejections
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.params import CurrentSubmission, Params, load_params
from lesionscore.scoring.scores import Provenance, Scores
from lesionscore.scoring.sharing import without_small_groups
from lesionscore.scoring.stored_scores import parse_scores

log = logging.getLogger(__name__)


class Failures(msgspec.Struct):
    """One model's failures. Those of the delivery are kept apart from those of the model."""

    delivery_failures: DeliveryFailures
    model_failures: ModelFailures


class Quality(msgspec.Struct, kw_only=True):
    """`results/quality.json`. It counts distinct contents, and not attempts."""

    format: int = 1
    rejected_packages: int
    rejected_submissions: int
    by_code: dict[str, int]
    by_track: dict[str, int]
    by_model: dict[str, Failures]


def pipeline_rejections(root: Path) -> list[Rejection]:
    """What the last run of the pipeline rejected."""
    index = read_index(root, "bootstrap")
    of_models = (item.rejection for item in index.items.values() if item.rejection)
    return merged_rejections([*index.rejected_packages, *of_models])


def is_current(scores: Scores, entry: CurrentSubmission, params: Params) -> bool:
    """Whether a result is of what is current now, under today's settings."""
    package, source = params.package(entry.track, entry.set), scores.provenance
    if (source.package_sha256, source.submission_sha256) != (
        package and package.sha256,
        entry.sha256,
    ):
        return False
    settings = usable_resamples(params.scoring.resamples), params.scoring.seed, list(params.spacing)
    return (
        not scores.metrics or (source.resamples, source.seed, source.requested_spacing) == settings
    )


def run(root: Path) -> None:
    """Write each model's aggregate scores, and the summary of rejections and failures."""
    params, items, by_model = load_params(root), read_index(root, "bootstrap").items, {}
    for entry in params.submissions:
        scores = _published(root, entry, items[entry.unit], params)
        if scores.status == "scored":
            by_model[entry.unit] = Failures(*failures_of(scores.counts))
    prune(root / layout.RESULTS, [entry.unit for entry in params.submissions])

    rejections = merged_rejections(read_rejections(root) + pipeline_rejections(root))
    codes = Counter(code for entry in rejections for code in entry.codes)
    summary = Quality(
        rejected_packages=sum(entry.of == "package" for entry in rejections),
        rejected_submissions=sum(entry.of == "submission" for entry in rejections),
        by_code=dict(sorted(codes.items())),
        by_track=dict(sorted(Counter(entry.track for entry in rejections).items())),
        by_model=by_model,
    )
    write_json(root / layout.QUALITY, summary)


def _published(root: Path, entry: CurrentSubmission, item: Item, params: Params) -> Scores:
    """Write a model's file for Git. If it has no score, a file that says so replaces the old."""
    path = root / layout.scores_path(entry.unit)
    if item.status == "absent":
        log.info(
            "quality: %s was not scored here, since this checkout lacks its inputs", entry.unit
        )
        standing = parsed(path.read_bytes()) if path.is_file() else None
        if standing and is_current(standing, entry, params):
            return standing
    if item.status == "ready":
        finished = layout.stage_folder(root, "bootstrap") / entry.unit / path.name
        scores = without_small_groups(parse_scores(finished.read_bytes(), path.name))
    else:
        source = Provenance(
            set=entry.set, team=entry.team, model=entry.model, submission_sha256=entry.sha256
        )
        if package := params.package(entry.track, entry.set):
            source.package, source.package_sha256 = package.name, package.sha256
        scores = Scores(
            track=entry.track,
            status="pending" if item.status == "absent" else item.status,
            provenance=source,
        )
        if item.rejection:
            scores.rejected, scores.codes = item.rejection.of, item.rejection.codes
    write_json(path, scores)
    return scores
