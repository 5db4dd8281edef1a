"""The steps in order. The command, the API and the stages all call these."""

from collections.abc import Sequence
from typing import Any

from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission
from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.bootstrap import RESAMPLES, SEED
from lesionscore.scoring import estimate as figures
from lesionscore.scoring.align import resample
from lesionscore.scoring.explanation import cases_table, matches_table
from lesionscore.scoring.match import match
from lesionscore.scoring.result import Result, Scores, new_scores
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import track_for


def outcomes_of(
    package: Package, submission: Submission, runner: Runner, spacing: Sequence[float] = ()
) -> Outcomes:
    return match(
        package, submission, resample(package, submission, runner, spacing), runner, spacing
    )


def provenance(
    package: Package, submission: Submission, spacing: Sequence[float]
) -> dict[str, Any]:
    rules, manifest = package.rules, submission.manifest
    return {
        "versioned": True,
        "synthetic": package.manifest.synthetic,
        "package": package.name,
        "package_sha256": package.sha256,
        "set": package.set,
        "labels": package.manifest.labels,
        "guideline": package.manifest.guideline,
        "rules": rules.version,
        "rules_sha256": rules.sha256,
        "assumed": rules.assumed,
        "team": manifest.team,
        "model": manifest.model,
        "submission_sha256": submission.sha256,
        "submission_rules": manifest.rules,
        "checkpoint_sha256": manifest.checkpoint_sha256,
        "threshold": manifest.threshold,
        "withdrawn_cases": len(submission.withdrawn),
        "requested_spacing": list(spacing),
        "common_spacing": list(track_for(rules).common_spacing(spacing)) or None,
    }


def estimated_scores(
    package: Package, submission: Submission, outcomes: Outcomes, spacing: Sequence[float] = ()
) -> Scores:
    """The `metrics` step: everything but the intervals."""
    track = track_for(package.rules)
    scores = new_scores(
        track.name,
        provenance(package, submission, spacing),
        hit_rule=track.rules.filled(track.rules.checklist["matching"]),
        grid=figures.grid_summary(outcomes.cases),
        **figures.estimates(track, outcomes),
    )
    return scores | {"flags": figures.flags(track, outcomes, scores)}


def finished(
    track: Track,
    outcomes: Outcomes,
    scores: Scores,
    resamples: int,
    seed: int,
    notes: Sequence[str] = (),
) -> Result:
    """The `bootstrap` step, and the tables that explain the score."""
    figures.bootstrap(track, outcomes, scores, resamples, seed)
    tables = {"cases": cases_table(outcomes.cases, outcomes.regions)}
    if track.has_lesions:
        tables["matches"] = matches_table(track, outcomes)
    invalid = [
        line for problem in outcomes.cases["problem"].drop_nulls() for line in problem.splitlines()
    ]
    return Result(scores, tables, [*invalid, *notes], track.rules, outcomes)


def score(
    package: Package,
    submission: Submission,
    runner: Runner,
    *,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    spacing: Sequence[float] = (),
) -> Result:
    """Score an admitted submission."""
    outcomes = outcomes_of(package, submission, runner, spacing)
    scores = estimated_scores(package, submission, outcomes, spacing)
    unplaced = [
        str(problem)
        for problem in submission.voiding
        if problem.case not in outcomes.cases["case_id"]
    ]
    return finished(
        track_for(package.rules), outcomes, scores, resamples, seed, [*unplaced, *submission.notes]
    )
