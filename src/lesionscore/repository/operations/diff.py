"""`diff`: two revisions' inputs, scored in every mix of old and new."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import msgspec

from lesionscore.errors import Failure, Rejected
from lesionscore.execution import Runner
from lesionscore.inputs.gates.admission import admit
from lesionscore.inputs.gates.package import read_package
from lesionscore.inputs.gates.submission import read_submission, submission_manifest
from lesionscore.messages import Message
from lesionscore.metrics.bootstrap import rounded
from lesionscore.repository.operations.reproduce import fetch_inputs, scratch_clone
from lesionscore.repository.records.history import parsed, scores_at, scoring_revision
from lesionscore.repository.records.results import whole_scores_at
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.membership import Scope
from lesionscore.repository.storage.params import load_params
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import Scores, shared_headline
from lesionscore.scoring.steps import in_order
from lesionscore.study.attribution import FACTORS, Mix, parts
from lesionscore.study.changes import ChangedLesion, ChangedMask, changed_lesions, changed_masks
from lesionscore.tracks.registry import Rulebook

DEPENDS_ON = {
    "labels": ("package_sha256",),
    "rules": ("rules_sha256", "common_spacing"),
    "submission": ("submission_sha256",),
}
VERSIONS = ("package", "rules", "submission_sha256", "scorer")


class MovedMetric(msgspec.Struct):
    """A metric at two revisions. `parts` splits the change by its causes."""

    before: float
    after: float
    change: float | None
    parts: dict[str, float | None]  # of labels, rules, submission and scorer


class Account(msgspec.Struct, kw_only=True):
    """Why one result moved between two revisions."""

    result: str
    changed: list[str]
    versions: dict[str, list[str | None]]
    readable: bool  # whether this clone may read the labels, and so can split the change
    headline: str | None
    metrics: dict[str, MovedMetric]
    lesions: list[ChangedLesion]
    masks: list[ChangedMask] = []


@dataclass(frozen=True)
class Inputs:
    """What gave one model its recorded score at a revision."""

    root: Path
    package: Path
    submission: Path
    scores: Scores


def diff(
    checkout: Checkout, revisions: tuple[str, str], only: str = "", *, is_exact: bool = False
) -> list[Account]:
    """An account of each result that both revisions have, and whose figures differ.

    `only` is a part of their paths or, if it `is_exact`, one whole path.
    """
    commits = [scoring_revision(checkout.git, revision) for revision in revisions]
    old, new = (_scored_at(checkout, commit) for commit in commits)
    shared = [result_path for result_path in old if result_path in new and only in result_path]
    if is_exact:
        shared = [result_path for result_path in shared if result_path == only]
    if not shared:
        raise Failure(
            Message(
                "These revisions have no score of the same model. `lesionscore history` lists them."
            )
        )
    accounts = []
    with ExitStack() as stack:
        roots = [stack.enter_context(scratch_clone(checkout, commit)) for commit in commits]
        runner = stack.enter_context(Runner(cache=checkout.root / layout.CACHE))
        for result_path in (
            result_path for result_path in shared if _has_moved(old[result_path], new[result_path])
        ):
            sides = zip(commits, roots, (old[result_path], new[result_path]), strict=True)
            inputs = [
                _inputs(checkout, commit, root, scores, result_path)
                for commit, root, scores in sides
            ]
            accounts.append(
                _account(
                    result_path,
                    old[result_path],
                    new[result_path],
                    list(filter(None, inputs)),
                    runner,
                )
            )
    return accounts


def _scored_at(checkout: Checkout, commit: str) -> dict[str, Scores]:
    results = {
        result_path: parsed(data) for result_path, data in scores_at(checkout.git, commit).items()
    }
    return {
        result_path: (whole_scores_at(checkout, commit, result_path) if scores.release else None)
        or scores
        for result_path, scores in results.items()
        if scores and scores.is_scored
    }


def _has_moved(old: Scores, new: Scores) -> bool:
    """A figure that a later scorer adds is no movement."""
    before = {**old.counts, **old.values}
    after = {**new.counts, **new.values}
    return any(after.get(name) != value for name, value in before.items())


def _inputs(
    checkout: Checkout, commit: str, root: Path, scores: Scores, result_path: str
) -> Inputs | None:
    """None where this clone may not read them, or where they were erased."""
    params = load_params(root)
    entry = next((entry for entry in params.submissions if entry.result_path == result_path), None)
    package = params.package(entry.track, entry.set) if entry else None
    if not (entry and package):
        return None
    # Another team's predictions must not stay behind in this clone's cache.
    is_ours = entry.path in Scope(checkout)
    if fetch_inputs(checkout, commit, package, entry, root, use_cache=is_ours):
        return None
    return Inputs(root, root / package.path, root / entry.path, scores)


def _scored(labels: Inputs, rules: Inputs, model: Inputs, runner: Runner) -> Result:
    source = rules.scores.provenance
    track = Rulebook(rules.root / layout.RULES).track(rules.scores.track, source.rules or "v1")
    package = read_package(labels.package, runner, track, sealed=False)
    submission = read_submission(
        model.submission, submission_manifest(model.submission), track, is_stored=True
    )
    admitted = admit(submission, package, first_time=False)
    return in_order.score(
        package, admitted, runner, resamples=0, spacing=source.common_spacing or ()
    )


def _account(
    result_path: str, old: Scores, new: Scores, inputs: list[Inputs], runner: Runner
) -> Account:
    def both(key: str) -> list[str | None]:
        return [getattr(scores.provenance, key) for scores in (old, new)]

    factors = [
        name for name in FACTORS if any(both(key)[0] != both(key)[1] for key in DEPENDS_ON[name])
    ]
    mixes = (
        frozenset(some)
        for count in range(len(factors) + 1)
        for some in combinations(factors, count)
    )
    results: dict[Mix, Result] = {}
    for mix in mixes if len(inputs) == 2 else ():
        # Old labels may use a class that new rules lack. Such a mix has no score.
        with suppress(Rejected):
            labels, rules, model = (inputs[name in mix] for name in FACTORS)
            results[mix] = _scored(labels, rules, model, runner)

    metrics = {}
    later = new.values
    values = {mix: result.values for mix, result in results.items()}
    for name, before in old.values.items():
        after = later.get(name)
        if before is not None and after is not None:
            shares = parts(
                {mix: by_metric.get(name) for mix, by_metric in values.items()},
                factors,
                before,
                after,
            )
            if before != after or any(shares.values()):
                metrics[name] = MovedMetric(before, after, rounded(after - before), shares)
    return Account(
        result=result_path,
        changed=factors,
        versions={key: both(key) for key in VERSIONS},
        readable=bool(results),
        headline=shared_headline(old, new),
        metrics=metrics,
        lesions=changed_lesions(results, factors),
        masks=changed_masks(results, factors),
    )
