"""The `quality` stage: all that goes to Git. Aggregate scores, and apart from them the rejections."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from lesionscore.formats.documents import write_json
from lesionscore.repository.pipeline.stage_folder import Item, prune, read_index
from lesionscore.repository.records.ledger import Entry, merged_rejections
from lesionscore.repository.storage.params import CurrentSubmission, Params, load_params
from lesionscore.scoring.sharing import without_small_strata

FORMAT = 1
Scores = dict[str, Any]


def pipeline_rejections(root: Path, params: Params) -> list[Entry]:
    items = read_index(root, "bootstrap")
    found = [
        *(item for name, item in items.items() if name.startswith("verdicts/")),
        *(items.get(entry.unit, {}) | {"track": entry.track} for entry in params.submissions),
    ]
    return merged_rejections([item for item in found if item.get("status") == "rejected"])


def is_current(scores: Scores, entry: CurrentSubmission, params: Params) -> bool:
    package, source = params.package(entry.track, entry.set), scores["provenance"]
    now = {
        "package_sha256": package and package.sha256,
        "submission_sha256": entry.sha256,
        **settings_of(params),
    }
    return all(source.get(key, value) == value for key, value in now.items())


def settings_of(params: Params) -> dict[str, Any]:
    return {
        "resamples": params.scoring.resamples,
        "seed": params.scoring.seed,
        "requested_spacing": list(params.spacing),
    }


def _scores(root: Path, entry: CurrentSubmission, item: Item, params: Params) -> Scores:
    """A model without a score says so, in the place of its old one."""
    if item["status"] == "ready":
        return without_small_strata(
            json.loads((root / "work" / "bootstrap" / entry.unit / "scores.json").read_bytes())
        )
    standing = root / "results" / entry.unit / "scores.json"
    if (
        item["status"] == "absent"
        and standing.is_file()
        and is_current(scores := json.loads(standing.read_bytes()), entry, params)
    ):
        return dict(scores)
    package = params.package(entry.track, entry.set)
    source = {
        "package": package and package.name,
        "package_sha256": package and package.sha256,
        "set": entry.set,
    }
    return {
        "format": FORMAT,
        "track": entry.track,
        "status": "pending" if item["status"] == "absent" else item["status"],
        **(
            {"rejected": item["of"], "codes": item["codes"]} if item["status"] == "rejected" else {}
        ),
        "provenance": source
        | {"team": entry.team, "model": entry.model, "submission_sha256": entry.sha256},
        "counts": {},
        "metrics": {},
    }


def failures_of(counts: dict[str, int]) -> dict[str, dict[str, int]]:
    """What was not delivered, apart from what the model got wrong."""
    return {
        "delivery_failures": {
            name: counts.get(name, 0) for name in ("missing_cases", "invalid_cases")
        },
        "model_failures": {
            "missed": counts.get("fn", 0) - counts.get("fn_undelivered", 0),
            "false_positives": counts.get("fp", 0),
        },
    }


def quality(root: Path) -> None:
    params, items, by_model = load_params(root), read_index(root, "bootstrap"), {}
    for entry in params.submissions:
        scores = _scores(root, entry, items[entry.unit], params)
        write_json(root / "results" / entry.unit / "scores.json", scores)
        if scores["status"] == "scored":
            by_model[entry.unit] = failures_of(scores["counts"])
        if items[entry.unit]["status"] == "absent":
            print(
                f"quality: {entry.unit} was not scored here, since this checkout lacks its inputs"
            )
    prune(root / "results", [entry.unit for entry in params.submissions], 4)
    rejections = merged_rejections(
        json.loads((root / "work" / "rejections.json").read_bytes())
        + pipeline_rejections(root, params)
    )
    summary = {
        "format": FORMAT,
        "rejected_packages": sum(entry["of"] == "package" for entry in rejections),
        "rejected_submissions": sum(entry["of"] == "submission" for entry in rejections),
        "by_code": dict(
            sorted(Counter(code for entry in rejections for code in entry["codes"]).items())
        ),
        "by_track": dict(sorted(Counter(entry["track"] for entry in rejections).items())),
        "by_model": by_model,
    }
    write_json(root / "results" / "quality.json", summary)
