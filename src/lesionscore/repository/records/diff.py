"""`diff`: two revisions' inputs, scored in every mix of old and new."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from lesionscore.errors import Failure, Rejected
from lesionscore.execution import Runner
from lesionscore.inputs.admission import admit
from lesionscore.inputs.package import read_package
from lesionscore.inputs.submission import read_submission, submission_manifest
from lesionscore.metrics.bootstrap import rounded
from lesionscore.repository.records.history import Scores, parsed, scores_at, scoring_revision
from lesionscore.repository.records.reproduce import scratch_clone
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.fetching import fetch_revision
from lesionscore.repository.storage.params import load_params
from lesionscore.repository.storage.store import tracked_for
from lesionscore.scoring import steps as pipeline
from lesionscore.scoring.result import Result
from lesionscore.scoring.words import headline
from lesionscore.study.attribution import FACTORS, Mix, parts
from lesionscore.study.changes import changed_lesions
from lesionscore.tracks.registry import load_track

DEPENDS_ON = {
    "labels": ("package_sha256",),
    "rules": ("rules_sha256", "common_spacing"),
    "submission": ("submission_sha256",),
}


@dataclass(frozen=True)
class State:
    """One model's inputs and recorded score at a revision."""

    root: Path
    package: Path
    submission: Path
    scores: Scores


def difference(
    checkout: Checkout, revisions: tuple[str, str], only: str = ""
) -> list[dict[str, Any]]:
    """An account of each result that both revisions have, with different figures."""
    commits = [scoring_revision(checkout.git, revision) for revision in revisions]
    old, new = (
        {
            unit: scores
            for unit, data in scores_at(checkout.git, commit).items()
            if (scores := parsed(data)) and scores["metrics"]
        }
        for commit in commits
    )
    shared = [unit for unit in old if unit in new and only in unit]
    if not shared:
        raise Failure(
            "These revisions have no score of the same model. `lesionscore history` lists them."
        )
    accounts = []
    with ExitStack() as stack:
        roots = [stack.enter_context(scratch_clone(checkout, commit)) for commit in commits]
        runner = stack.enter_context(Runner(cache=checkout.state / "cache"))
        for unit in shared:
            if _figures(old[unit]) != _figures(new[unit]):
                states = [
                    _state(checkout, *side, unit)
                    for side in zip(commits, roots, (old[unit], new[unit]), strict=True)
                ]
                accounts.append({"result": unit, **_account(states, runner, old[unit], new[unit])})
    return accounts


def _figures(scores: Scores) -> Any:
    return scores["counts"], {name: figure["value"] for name, figure in scores["metrics"].items()}


def _state(checkout: Checkout, commit: str, root: Path, scores: Scores, unit: str) -> State | None:
    """None where this clone may not read the labels."""
    params = load_params(root)
    entry = next((entry for entry in params.submissions if entry.unit == unit), None)
    package = entry and params.package(entry.track, entry.set)
    if not (entry and package and checkout.store.reaches(tracked_for(package.path))):
        return None
    fetch_revision(checkout, commit, [package.path, entry.path], root, use_cache=True)
    return State(root, root / package.path, root / entry.path, scores)


def _scored(labels: State, rules: State, submission: State, runner: Runner) -> Result:
    source = rules.scores["provenance"]
    track = load_track(rules.scores["track"], source["rules"], rules.root / "rules")
    package = read_package(labels.package, runner, sealed=False, under=track)
    delivered = read_submission(
        submission.submission, submission_manifest(submission.submission), track
    )
    return pipeline.score(
        package,
        admit(delivered, package, first_time=False),
        runner,
        resamples=0,
        spacing=source["common_spacing"] or (),
    )


def _account(
    states: list[State | None], runner: Runner, old: Scores, new: Scores
) -> dict[str, Any]:
    factors = [
        name
        for name in FACTORS
        if any(old["provenance"][key] != new["provenance"][key] for key in DEPENDS_ON[name])
    ]
    results: dict[Mix, Result] = {}
    if readable := [state for state in states if state] if all(states) else []:
        for mix in (
            frozenset(some)
            for count in range(len(factors) + 1)
            for some in combinations(factors, count)
        ):
            # Old labels may use a class that new rules lack. Such a mix has no score.
            with suppress(Rejected):
                labels, rules, submission = (readable[name in mix] for name in FACTORS)
                results[mix] = _scored(labels, rules, submission, runner)
    metrics = {}
    for name, figure in old["metrics"].items():
        before, after = figure["value"], new["metrics"].get(name, {}).get("value")
        if before is not None and after is not None:
            shares = parts(
                {mix: result.values.get(name) for mix, result in results.items()},
                factors,
                before,
                after,
            )
            if before != after or any(shares.values()):
                metrics[name] = {
                    "before": before,
                    "after": after,
                    "change": rounded(after - before),
                    "parts": shares,
                }
    versions = {
        key: [old["provenance"][key], new["provenance"][key]]
        for key in ("package", "rules", "submission_sha256", "scorer")
    }
    return {
        "changed": factors,
        "versions": versions,
        "readable": bool(results),
        "headline": headline(old, new),
        "metrics": metrics,
        "lesions": changed_lesions(results, factors),
    }
