"""What a repository knows about a result, for its report and its other documents."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from lesionscore.inputs.manifests import is_test
from lesionscore.report.context import Context, PastScore, Registered, TestRun
from lesionscore.repository.intake.register import departures
from lesionscore.repository.pipeline.quality import is_current
from lesionscore.repository.records.history import RecordedScore, history
from lesionscore.repository.records.results import result_of
from lesionscore.repository.records.verdicts import has_targets, registered_verdicts
from lesionscore.repository.storage import entries, layout
from lesionscore.repository.storage.ledger import Ledger, merged_rejections
from lesionscore.repository.storage.params import CurrentSubmission, Params
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores, Verdict

if TYPE_CHECKING:
    from lesionscore.scoring.results.result import Result


def verdicts_of(checkout: Checkout, result: "Result") -> list[Verdict]:
    """On the registered targets, with the current results as rivals."""
    scores = result.summary

    def on_same_set(model: str) -> "Result | None":
        for other in checkout.params.submissions:
            place = other.track, other.set, other.place.model_name
            is_there = place == (scores.track, scores.provenance.set, model)
            if is_there and (checkout.root / layout.scores_path(other.result_path)).is_file():
                return result_of(checkout, other.result_path)
        return None

    return registered_verdicts(checkout.ledger, result, on_same_set)


def _current_entry(params: Params, scores: Scores) -> CurrentSubmission | None:
    source = scores.provenance
    model = scores.track, source.set, source.team, source.model
    return next(
        (
            each
            for each in params.submissions
            if (each.track, each.set, each.team, each.model) == model
        ),
        None,
    )


def from_the_ledger(ledger: Ledger, scores: Scores, *, whole_track: bool) -> Context:
    """Unless it is of the `whole_track`, no other model's push or rejection changes it (law 9).

    It then has this model's rejections and test runs; on a test set, all its team's runs there.
    """
    source = scores.provenance
    track = scores.track
    own: dict[str, str | None] = {}
    if whole_track:
        refused = [entry for entry in ledger.rejections() if entry.track == track]
    else:
        name = f"{source.set}/{source.team}/{source.model}"
        refused = merged_rejections(ledger.find(entries.Rejection, track=track, name=name))
        own = {"set": source.set} if is_test(source.set or "") else {"model": source.model}
        own["team"] = source.team
    registered = None
    if entry := ledger.last(entries.Registration, track=track):
        registered = Registered(
            entry.time,
            entry.rules,
            entry.guideline,
            entry.test_freeze,
            entry.threshold_rule,
            entry.baseline,
        )
    return Context(
        is_of_the_track=whole_track,
        rejections=dict(Counter(code for entry in refused for code in entry.codes)),
        registration=registered,
        departures=departures(ledger, scores),
        test_runs=[
            TestRun(run.time, run.set, run.team, run.model, run.look or 1, run.reason)
            for run in ledger.looks(track=track, **own)
        ],
    )


def context_of(
    checkout: Checkout, result: "Result", past: list[RecordedScore] | None = None
) -> Context:
    """What the history and the ledger say of a result.

    A page that the repository keeps brings its model's `past`, and speaks only of that model.
    """
    scores = result.summary
    source = scores.provenance
    if not source.versioned:
        return Context()
    ledger = checkout.ledger
    params = checkout.params
    model = (scores.track, source.set, source.team, source.model)
    of_this_model = [
        entry
        for entry in reversed(history(checkout.git, released=True) if past is None else past)
        if (entry.track, entry.set, entry.team, entry.model) == model
    ]
    versions = [
        PastScore(
            now.rev, now.time, now.package, now.counts, now.metrics, now.changes_since(before)
        )
        for before, now in zip([*of_this_model[:1], *of_this_model], of_this_model, strict=False)
    ]
    entry = _current_entry(params, scores)
    return replace(
        from_the_ledger(ledger, scores, whole_track=past is None),
        is_stale=not (entry and is_current(scores, entry, params)),
        versions=versions,
        verdicts=verdicts_of(checkout, result) if has_targets(ledger, scores.track) else [],
    )
