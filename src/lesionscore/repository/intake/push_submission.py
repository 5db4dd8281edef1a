"""What a submission must meet to be pushed, and what its push records."""

from datetime import UTC, datetime, timedelta
from typing import TypedDict

import msgspec

from lesionscore.errors import Frozen, Problem, Problems, refusal
from lesionscore.formats.documents import yaml_text
from lesionscore.inputs.admission import admit, rule_problems
from lesionscore.inputs.contents import Submission
from lesionscore.inputs.manifests import SUBMISSION_FILE, is_test, parse_name, trained_at
from lesionscore.inputs.submission import read_submission, submission_manifest
from lesionscore.repository.intake.staging import Pushed, Staging
from lesionscore.repository.records.entries import SubmissionPushed, Unfreeze
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.layout import PARAMS
from lesionscore.repository.storage.params import CurrentSubmission, with_current
from lesionscore.scoring.align import mask_problems

CLOCK_ERROR = timedelta(minutes=10)


class Identity(TypedDict):
    """The four names that identify a submission."""

    track: str
    set: str
    team: str
    model: str


def push_submission(staging: Staging, defaults: dict[str, str]) -> None:
    """Check and publish the staged submission. The outcome is left in `staging.pushed`."""
    manifest = submission_manifest(staging.copy, defaults)
    if not (staging.copy / SUBMISSION_FILE).exists():
        current = staging.checkout.params.package(manifest.track, manifest.set)
        manifest = msgspec.structs.replace(
            manifest, rules=parse_name(current.name).rules if current else manifest.rules
        )
        (staging.copy / SUBMISSION_FILE).write_bytes(
            yaml_text(msgspec.structs.asdict(manifest)).encode()
        )
    _refuse_if_frozen(staging.checkout.ledger, manifest.track)
    submission = read_submission(
        staging.copy, manifest, staging.checkout.rulebook.track(manifest.track, manifest.rules)
    )
    staging.checkout.publish(lambda: _plan_submission(staging, submission))


def _plan_submission(staging: Staging, submission: Submission) -> tuple[Changes, str]:
    params = staging.checkout.params
    ledger = staging.checkout.ledger
    manifest = submission.manifest
    _refuse_if_frozen(ledger, manifest.track)
    current = params.package(manifest.track, manifest.set)
    if current is None:
        cause = f"the {manifest.set} set of {manifest.track} has no package"
        if sets := [entry.set for entry in params.packages if entry.track == manifest.track]:
            cause += f" (its sets are {', '.join(sets)})"
        raise refusal(
            SUBMISSION_FILE,
            cause,
            "push the package first, or correct `track` and `set`",
            code="policy",
        )
    entry = CurrentSubmission(
        manifest.track,
        manifest.set,
        manifest.team,
        manifest.model,
        submission.sha256,
        current.sha256,
        parse_name(current.name).number,
    )
    staging.pushed = Pushed(
        entry.path,
        f"{entry.team}/{entry.model} for {current.name}",
        voiding=submission.voiding,
        notes=submission.notes,
    )
    earlier_pushes = ledger.find(SubmissionPushed, **_identity(entry), sha256=entry.sha256)
    if earlier_pushes and any(
        (other.unit, other.sha256) == (entry.unit, entry.sha256) for other in params.submissions
    ):
        staging.pushed.is_new = False
        staging.stored(entry.path)
        return {}, ""
    problems = Problems(rule_problems(manifest, current.track, parse_name(current.name).rules))
    look = (
        _look(ledger, entry, manifest.checkpoint_sha256)
        if is_test(entry.set) and not earlier_pushes
        else None
    )
    if not staging.reason:
        problems += _needing_a_reason(ledger, submission, look)
    package = (
        None
        if any(problem.code == "rule_mismatch" for problem in problems)
        else staging.current_package(current)
    )
    if package:
        with problems.gathering():
            admitted = admit(submission, package)
            staging.pushed.voiding = admitted.voiding + mask_problems(
                package, admitted, staging.runner
            )
    problems.raise_any()
    changes = staging.stored(entry.path)
    changes[PARAMS] = with_current(
        staging.checkout.root,
        submissions=[*(other for other in params.submissions if other.unit != entry.unit), entry],
    )
    pushed = SubmissionPushed(
        **_identity(entry),
        sha256=entry.sha256,
        pushed_for=entry.pushed_for,
        checkpoint_sha256=manifest.checkpoint_sha256,
        trained_at=manifest.trained_at,
        look=look,
        reason=staging.reason,
    )
    return changes | ledger.appended(pushed), f"Push {entry.unit}"


def _identity(entry: CurrentSubmission) -> Identity:
    return {"track": entry.track, "set": entry.set, "team": entry.team, "model": entry.model}


def _refuse_if_frozen(ledger: Ledger, track: str) -> None:
    if freeze := ledger.freeze(track):
        raise Frozen(
            f"The {track} track has been frozen since {freeze.time}: its official example changed. "
            f"Its lead runs `lesionscore unfreeze {track}`."
        )


def _look(ledger: Ledger, entry: CurrentSubmission, checkpoint: str | None) -> int:
    """The number of this run of the model on this test set, from 1.

    The same checkpoint under a new name is the same model.
    """
    return 1 + sum(
        (other.team, other.model) == (entry.team, entry.model)
        or other.checkpoint_sha256 == (checkpoint or "")
        for other in ledger.looks(track=entry.track, set=entry.set)
    )


def _needing_a_reason(ledger: Ledger, submission: Submission, look: int | None) -> list[Problem]:
    manifest = submission.manifest
    causes = []
    if look and look > 1:
        causes.append(f"this would be run {look} of the model on the {manifest.set} set")
    if unfreeze := ledger.last(Unfreeze, track=manifest.track):
        trained = trained_at(manifest)
        checkpoint_pushes = ledger.find(
            SubmissionPushed,
            track=manifest.track,
            checkpoint_sha256=manifest.checkpoint_sha256 or "",
        )
        if (
            trained is None
            or not datetime.fromisoformat(unfreeze.time)
            <= trained
            <= datetime.now(UTC) + CLOCK_ERROR
            or (checkpoint_pushes and checkpoint_pushes[0].id < unfreeze.id)
        ):
            causes.append(
                f"nothing shows that the checkpoint was trained after "
                f"the unfreeze of {unfreeze.time} "
                f"(trained_at is {manifest.trained_at or 'missing'}, "
                "and must lie between then and now)"
            )
    return [
        Problem("policy", SUBMISSION_FILE, cause, "record why with --reason") for cause in causes
    ]
