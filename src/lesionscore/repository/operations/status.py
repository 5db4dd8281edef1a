"""`status`: where each track stands."""

import msgspec

from lesionscore.inputs.manifests import parse_name
from lesionscore.messages import Message
from lesionscore.repository.pipeline.quality import is_current
from lesionscore.repository.records.history import current_scores
from lesionscore.repository.storage.entries import DeliveryFailures, ModelFailures, failures_of
from lesionscore.repository.storage.params import CurrentSubmission, Params
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores
from lesionscore.scoring.results.words import headline_cells


class PackageStatus(msgspec.Struct):
    """The current package of one set."""

    set: str
    package: str
    rules: str


class ModelStatus(msgspec.Struct, rename={"interval": "95% interval"}):
    """`metric` is the headline or, for a model without a score, its state."""

    set: str
    model: str
    metric: str
    value: str
    interval: str
    delivery_failures: DeliveryFailures
    model_failures: ModelFailures | None  # None on a test set
    counts_lesions: bool  # a mask track has no missed lesions or false positives


class TrackStatus(msgspec.Struct):
    """What `status` shows for one track."""

    track: str
    packages: list[PackageStatus]
    models: list[ModelStatus]
    rejections: dict[str, int]
    frozen_since: str | None
    example_unreachable_since: str | None


def status(checkout: Checkout) -> list[TrackStatus]:
    """Of every track that has anything to show."""
    params = checkout.params
    ledger = checkout.ledger
    results = current_scores(checkout.root)
    rejections = ledger.rejections()
    found = []
    for track in dict.fromkeys(
        [*checkout.rulebook.names(), *(each.track for each in params.packages), "unknown"]
    ):
        packages = [
            PackageStatus(entry.set, entry.name, parse_name(entry.name).rules)
            for entry in params.packages
            if entry.track == track
        ]
        models = [
            _model(entry, results.get(entry.result_path), params)
            for entry in params.submissions
            if entry.track == track
        ]
        refused = [entry.of for entry in rejections if entry.track == track]
        freeze = ledger.freeze(track)
        outage = ledger.unreachable(track)
        if packages or models or refused or freeze or outage:
            counts = {
                "packages": refused.count("package"),
                "submissions": refused.count("submission"),
            }
            times = (entry.time if entry else None for entry in (freeze, outage))
            found.append(TrackStatus(track, packages, models, counts, *times))
    return found


def _model(entry: CurrentSubmission, scores: Scores | None, params: Params) -> ModelStatus:
    name = f"{entry.team}/{entry.model}"
    if not (scores and is_current(scores, entry, params)):
        none = DeliveryFailures(0, 0), ModelFailures(0, 0)
        return ModelStatus(
            entry.set, name, Message("awaiting a run"), "", "", *none, counts_lesions=False
        )
    counts_lesions = scores.has_lesions and not scores.release
    return ModelStatus(
        entry.set, name, *headline_cells(scores), *failures_of(scores), counts_lesions
    )
