"""What a submission must meet to be pushed, and what its push records."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import msgspec

from lesionscore.errors import Frozen, Problem, Problems, Rejected, refusal
from lesionscore.formats.documents import yaml_text
from lesionscore.formats.files import folder_sha256, listing
from lesionscore.inputs import competition, format_files
from lesionscore.inputs.admission import admit, rule_problems
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.layout_file import OWN_FILE, layout_files, layout_for
from lesionscore.inputs.manifests import (
    SUBMISSION_FILE,
    SubmissionManifest,
    is_test,
    parse_name,
    trained_at,
)
from lesionscore.inputs.submission import read_submission, submission_manifest
from lesionscore.inputs.units import is_scalable_on_every_lesion, needs_scaling
from lesionscore.repository.intake import looks, overrides
from lesionscore.repository.intake.portable_names import name_problems
from lesionscore.repository.intake.staging import Staging, UsesALook
from lesionscore.repository.pipeline.admitted import remember
from lesionscore.repository.records.entries import SubmissionPushed, Unfreeze
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage import membership
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.layout import PARAMS
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission, with_current
from lesionscore.scoring.align import mask_problems

CLOCK_ERROR = timedelta(minutes=10)
GIVE_A_REASON = "record why with --reason"


class Identity(TypedDict):
    """The four names that identify a submission."""

    track: str
    set: str
    team: str
    model: str


def push_submission(staging: Staging, defaults: dict[str, str]) -> None:
    """Check and publish the staged submission. The outcome is left in `staging.pushed`."""
    checkout = staging.checkout
    manifest = submission_manifest(staging.copy, defaults, checkout.rulebook.site)
    if staging.team and manifest.team != staging.team:
        cause = f"it says team {manifest.team}, but your account's team is {staging.team}"
        raise refusal(SUBMISSION_FILE, cause, f"write `team: {staging.team}`", code="policy")
    _refuse_if_frozen(checkout.ledger, manifest.track)
    source_sha256 = folder_sha256(staging.copy)
    current = _package_for(staging, manifest)
    if not (staging.copy / SUBMISSION_FILE).exists():
        manifest = msgspec.structs.replace(manifest, rules=parse_name(current.name).rules)
        text = yaml_text(msgspec.structs.asdict(manifest))
        (staging.copy / SUBMISSION_FILE).write_bytes(text.encode())
    _add_layout(staging, manifest.track)
    track = checkout.rulebook.track(manifest.track, manifest.rules)
    submission = read_submission(staging.copy, manifest, track)
    staging.refuse_if_erased(submission.sha256)
    # A version that 0.1.0 stored with other files in it keeps its hash.
    if not checkout.ledger.find(SubmissionPushed, sha256=submission.sha256):
        package = staging.current_package(current) if submission.voiding else None
        submission = staging.with_only(submission, format_files.of_submission(submission, package))
    is_own_team = not staging.sender and not overrides.of_team(checkout, manifest.team)
    checkout.publish(lambda: _plan_submission(staging, submission, source_sha256))
    if is_own_team:
        membership.join(checkout, manifest.team)
        membership.guide_plain_dvc(checkout)


def _add_layout(staging: Staging, track: str) -> None:
    """The site's layout goes with the files, so that a later edit never changes their reading."""
    files, site = listing(staging.copy), staging.checkout.rulebook.site
    is_released = layout_for(track, files, site) == layout_for(track, files, None)
    if competition.case_files(files) and not is_released:
        shutil.copyfile(layout_files(site)[track], staging.copy / OWN_FILE)


def _package_for(staging: Staging, manifest: SubmissionManifest) -> CurrentPackage:
    params = staging.checkout.params
    if current := params.package(manifest.track, manifest.set):
        return current
    cause = f"the {manifest.set} set of {manifest.track} has no package"
    if sets := [entry.set for entry in params.packages if entry.track == manifest.track]:
        cause += f" (its sets are {', '.join(sets)})"
    fix = "push the package first, or correct `track` and `set`"
    raise refusal(SUBMISSION_FILE, cause, fix, code="policy")


def _plan_submission(
    staging: Staging, submission: Submission, source_sha256: str
) -> tuple[Changes, str]:
    checkout, manifest = staging.checkout, submission.manifest
    params, ledger = checkout.params, checkout.ledger
    _refuse_if_frozen(ledger, manifest.track)
    staging.refuse_if_erased(submission.sha256)
    current = _package_for(staging, manifest)
    identity: Identity = {
        "track": manifest.track,
        "set": manifest.set,
        "team": manifest.team,
        "model": manifest.model,
    }
    name = parse_name(current.name)
    entry = CurrentSubmission(
        **identity, sha256=submission.sha256, pushed_for=current.sha256, number=name.number
    )
    staging.pushed.path, staging.pushed.unit = entry.path, entry.unit
    staging.pushed.sha256 = entry.sha256
    staging.pushed.title = f"{entry.team}/{entry.model} for {current.name}"
    staging.pushed.voiding, staging.pushed.notes = submission.voiding, submission.notes
    replaced = next((other for other in params.submissions if other.unit == entry.unit), None)
    pushes = ledger.find(SubmissionPushed, **identity)
    is_known = any(ledger.content_now(pushed) == entry.sha256 for pushed in pushes)
    if is_known and replaced and replaced.sha256 == entry.sha256:
        staging.pushed.is_new = False
        return staging.stored(entry.path, []), f"Store {entry.unit} again"

    causes = overrides.of_team(checkout, entry.team) | overrides.of_removing(checkout, replaced)
    if staging.team:
        causes = {}  # a team's accounts share its models
    predictions = looks.predictions_sha256(submission) if is_test(entry.set) else None
    look = looks.look_of(ledger, submission, predictions) if predictions and not is_known else None
    problems = Problems(rule_problems(manifest, current.track, name.rules))
    package = None if problems else staging.current_package(current)
    problems += _name_problems(ledger, entry)
    if not staging.reason:
        problems += _needing_a_reason(staging, submission, look, causes)
    if package and package.sha256 == current.sha256:
        with problems.gathering():
            _check_against(staging, submission, package)
    problems.raise_any()
    if look and staging.sender and not staging.sender.agrees_to_a_look:
        raise UsesALook(look, staging.pushed.title, staging.pushed.voiding)

    pushed = SubmissionPushed(
        **identity,
        sha256=entry.sha256,
        pushed_for=entry.pushed_for,
        checkpoint_sha256=manifest.checkpoint_sha256,
        trained_at=manifest.trained_at,
        look=look,
        reason=staging.reason,
        overrides=list(causes),
        predictions_sha256=predictions,
        source_sha256=source_sha256,
    )
    others = [other for other in params.submissions if other != replaced]
    changes = {
        **staging.stored(entry.path, [replaced.path] if replaced else []),
        PARAMS: with_current(checkout.root, submissions=[*others, entry]),
        **ledger.appended(pushed),
    }
    return changes, f"Push {entry.unit}"


def _check_against(staging: Staging, submission: Submission, package: Package) -> None:
    """A message may quote the reference. So of test labels, a team learns only the row at fault."""
    is_secret = bool(staging.team) and is_test(package.set)
    if is_secret and needs_scaling(submission.manifest, package.track):
        _refuse_unscalable(submission, package)
    try:
        admitted = admit(submission, package)
        in_masks = mask_problems(package, admitted, staging.runner)
    except Rejected as rejected:
        if not is_secret:
            raise
        cause = "it does not fit the test set, whose details are hidden"
        fix = "check the case ids and the units, or ask a manager"
        raise Rejected(replace(each, cause=cause, fix=fix) for each in rejected.problems) from None
    if not is_secret:
        staging.pushed.voiding = admitted.voiding + in_masks
    # Without some of its files, the stored copy could be read another way.
    if not staging.pushed.left_out:
        remember(staging.checkout.root, package.sha256, admitted, staging.checkout.scratch())


def _refuse_unscalable(submission: Submission, package: Package) -> None:
    """Only a case with a lesion needs a spacing. So the answer must not depend on the cases."""
    for task, rows in submission.tasks.items():
        if not is_scalable_on_every_lesion(rows, package.cases, package.tasks[task]):
            cause = "its coordinates are in pixels, but the test set lacks a spacing"
            raise refusal(SUBMISSION_FILE, cause, "give the coordinates in mm, or ask a manager")


def _refuse_if_frozen(ledger: Ledger, track: str) -> None:
    if freeze := ledger.freeze(track):
        raise Frozen(
            f"The {track} track has been frozen since {freeze.time}: its official example changed. "
            f"Its lead runs `lesionscore unfreeze {track}`."
        )


def _name_problems(ledger: Ledger, entry: CurrentSubmission) -> Iterator[Problem]:
    teams = (pushed.team for pushed in ledger.find(SubmissionPushed))
    models = (pushed.model for pushed in ledger.find(SubmissionPushed, team=entry.team))
    yield from name_problems(SUBMISSION_FILE, "team", entry.team, teams)
    yield from name_problems(SUBMISSION_FILE, "model", entry.model, models)


def _needing_a_reason(
    staging: Staging, submission: Submission, look: int | None, causes: overrides.Causes
) -> Iterator[Problem]:
    ledger, manifest = staging.checkout.ledger, submission.manifest
    with_a_reason = "ask a manager to send it with a reason" if staging.team else GIVE_A_REASON
    faults = [
        (cause, f"correct `team` and `model`, or {GIVE_A_REASON}") for cause in causes.values()
    ]
    if look and look > 1:
        faults.append(
            (f"this would be run {look} of the model on the {manifest.set} set", with_a_reason)
        )
    has_lesions = staging.checkout.rulebook.track(manifest.track, manifest.rules).has_lesions
    if look and has_lesions and (fault := looks.threshold_fault(ledger, submission)):
        faults.append((fault[0], f"{fault[1]}; no look at the test set has been used"))
    unfreeze = ledger.last(Unfreeze, track=manifest.track)
    if unfreeze and not _is_trained_after(ledger, manifest, unfreeze):
        cause = (
            f"nothing shows that the checkpoint was trained after the unfreeze of {unfreeze.time} "
            f"(trained_at is {manifest.trained_at or 'missing'}, and must lie between then and now)"
        )
        faults.append((cause, f"state `trained_at` of a newer checkpoint; or {with_a_reason}"))
    return (Problem("policy", SUBMISSION_FILE, cause, fix) for cause, fix in faults)


def _is_trained_after(ledger: Ledger, manifest: SubmissionManifest, unfreeze: Unfreeze) -> bool:
    trained, checkpoint = trained_at(manifest), manifest.checkpoint_sha256 or ""
    pushes = ledger.find(SubmissionPushed, track=manifest.track, checkpoint_sha256=checkpoint)
    if trained is None or (pushes and pushes[0].id < unfreeze.id):
        return False
    return datetime.fromisoformat(unfreeze.time) <= trained <= datetime.now(UTC) + CLOCK_ERROR
