"""The steps in order. `score`, `quick`, the stages and the API all take this way."""

from collections.abc import Sequence

from msgspec import UNSET

from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.manifests import UNVERSIONED
from lesionscore.inputs.masks.label_names import unpaired_notes
from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.bootstrap import SEED
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.scoring.results.invalid_cases import problems_by_case
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import Provenance, Scores
from lesionscore.scoring.steps.align import align
from lesionscore.scoring.steps.estimate import add_intervals, estimate
from lesionscore.scoring.steps.fit.check import fit_of
from lesionscore.scoring.steps.match import match
from lesionscore.scoring.steps.measure import measure
from lesionscore.tracks.base import Track
from lesionscore.tracks.regions import RegionTrack


def outcomes_of(
    package: Package, submission: Submission, runner: Runner, spacing: Sequence[float] = ()
) -> Outcomes:
    """Align, match and measure."""
    aligned = align(package, submission, runner, spacing)
    return measure(
        package, submission, aligned, match(package, submission, aligned), runner, spacing
    )


def provenance_of(
    package: Package, submission: Submission, spacing: Sequence[float] = ()
) -> Provenance:
    """Of a versioned result."""
    rules = package.rules
    manifest = submission.manifest
    return Provenance(
        synthetic=package.manifest.synthetic,
        package=package.name,
        package_sha256=package.sha256,
        set=package.set,
        labels=package.manifest.labels,
        guideline=package.manifest.guideline,
        rules=rules.version,
        rules_sha256=rules.sha256,
        assumed=rules.assumed + ["THY-10"] * package.manifest.has_images,
        team=manifest.team,
        model=manifest.model,
        submission_sha256=submission.sha256,
        submission_rules=manifest.rules,
        checkpoint_sha256=manifest.checkpoint_sha256,
        threshold=manifest.threshold,
        thresholds=manifest.thresholds or UNSET,
        withdrawn_cases=len(submission.withdrawn),
        regions=package.manifest.regions or UNSET,
        ignore_label=package.manifest.ignore_label
        if isinstance(package.track, RegionTrack)
        else None,
        requested_spacing=list(spacing),
        common_spacing=list(package.track.masks.common_spacing(spacing)) or None,
    )


def loose_provenance(
    track: Track, inputs: Sequence[str], spacing: Sequence[float] = ()
) -> Provenance:
    """Of a `quick` result, which never enters a history."""
    return Provenance(
        versioned=False,
        package=UNVERSIONED,
        inputs=list(inputs),
        rules=track.name,
        rules_sha256=track.rules.sha256,
        requested_spacing=list(spacing),
        common_spacing=list(track.masks.common_spacing(spacing)) or None,
    )


def finished(
    track: Track,
    outcomes: Outcomes,
    scores: Scores,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    notes: Sequence[str] = (),
) -> Result:
    """Add the intervals. The notes begin with the cause of each invalid case."""
    add_intervals(track, outcomes, scores, resamples, seed)
    causes = [
        str(each) for problems in problems_by_case(outcomes.cases).values() for each in problems
    ]
    return Result(scores, track.rules, outcomes, [*causes, *notes])


def score(
    package: Package,
    submission: Submission,
    runner: Runner,
    *,
    resamples: int = RESAMPLES,
    spacing: Sequence[float] = (),
    provenance: Provenance | None = None,
    refuses_slips_of: str | None = None,
) -> Result:
    """Score an admitted submission. Loose files bring their own `provenance`.

    Predictions in another convention are flagged or, given the name of their file, refused.
    """
    outcomes = outcomes_of(package, submission, runner, spacing)
    fit = fit_of(package, submission, outcomes, runner)
    if refuses_slips_of is not None:
        fit.refuse_slip(refuses_slips_of)
    scores = estimate(
        package.track, outcomes, provenance or provenance_of(package, submission, spacing)
    )
    fit.flag(scores)
    known = set(outcomes.cases["case_id"]) if submission.voiding else set()
    is_whole = isinstance(package.track, RegionTrack)
    unpaired = unpaired_notes(package, submission) if is_whole else []
    without_a_case = [str(problem) for problem in submission.voiding if problem.case not in known]
    return finished(
        package.track,
        outcomes,
        scores,
        resamples,
        notes=[*fit.notes, *without_a_case, *submission.notes, *unpaired],
    )
