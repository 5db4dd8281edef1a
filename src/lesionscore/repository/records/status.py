"""`status`: where each track stands."""

from dataclasses import dataclass
from typing import Any

from lesionscore.inputs.manifests import parse_name
from lesionscore.repository.pipeline.quality import failures_of, is_current
from lesionscore.repository.records.history import current_scores, headline_cells
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.rules.names import NUMBERS


@dataclass(frozen=True)
class TrackStatus:
    track: str
    packages: list[dict[str, str]]
    models: list[dict[str, Any]]
    rejections: dict[str, int]
    frozen_since: str | None
    example_unreachable_since: str | None


def status(checkout: Checkout) -> list[TrackStatus]:
    """Of every track that has anything to show."""
    params, ledger, results = checkout.params, checkout.ledger, current_scores(checkout.root)
    found = []
    for track in (*NUMBERS, "unknown"):
        packages = [
            {"set": entry.set, "package": entry.name, "rules": parse_name(entry.name).rules}
            for entry in params.packages
            if entry.track == track
        ]
        models = []
        for entry in filter(lambda entry: entry.track == track, params.submissions):
            scores = results.get(entry.unit)
            if scores is None or not is_current(scores, entry, params):
                scores = {"status": "awaiting a run", "metrics": {}, "counts": {}}
            models.append(
                {
                    "set": entry.set,
                    "model": f"{entry.team}/{entry.model}",
                    **headline_cells(scores),
                    **failures_of(scores["counts"]),
                }
            )
        refused = [entry["of"] for entry in ledger.rejections() if entry["track"] == track]
        freeze, source = ledger.freeze(track), ledger.last("unreachable", "reachable", track=track)
        down = source["time"] if source and source["kind"] == "unreachable" else None
        if packages or models or refused or freeze or down:
            rejections = {f"{of}s": refused.count(of) for of in ("package", "submission")}
            found.append(
                TrackStatus(
                    track, packages, models, rejections, freeze["time"] if freeze else None, down
                )
            )
    return found
