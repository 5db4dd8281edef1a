"""What a submission must meet to be pushed, and what its push records."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import msgspec
import polars as pl

from lesionscore.errors import Frozen, Problem, Problems, Rejected, refusal
from lesionscore.formats.documents import yaml_text
from lesionscore.formats.files import folder_sha256, listing
from lesionscore.formats.portable_names import name_problems
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.gates import format_files
from lesionscore.inputs.gates.admission import admit, named_cases, rule_problems
from lesionscore.inputs.gates.submission import read_submission, submission_manifest
from lesionscore.inputs.layouts import competition
from lesionscore.inputs.layouts.layout_file import OWN_FILE, layout_files, layout_for
from lesionscore.inputs.manifests import (
    SUBMISSION_FILE,
    SubmissionManifest,
    is_test,
    parse_name,
    trained_at,
)
from lesionscore.inputs.tables.units import is_scalable_on_every_lesion, needs_scaling
from lesionscore.messages import Message
from lesionscore.repository.intake import looks, overrides
from lesionscore.repository.intake.admitted import remember
from lesionscore.repository.intake.delivery import Delivered
from lesionscore.repository.intake.returning import drop_withdrawn_cases
from lesionscore.repository.intake.staging import Look, Staging, UsesALook
from lesionscore.repository.storage import membership
from lesionscore.repository.storage.entries import (
    LookGranted,
    PackagePushed,
    SubmissionPushed,
    Unfreeze,
)
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.layout import PARAMS
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission, with_current
from lesionscore.scoring.privacy.release import would_release
from lesionscore.scoring.steps.align import check_delivery
from lesionscore.scoring.steps.fit.reading import what_was_read
from lesionscore.scoring.steps.fit.spaces import other_space
from lesionscore.tracks.lesions import LesionTrack

CLOCK_ERROR = timedelta(minutes=10)
NO_FIT = Message(
    "Its coordinates cannot be checked against hidden labels. If the validation set needed an "
    "option, such as --coordinates ras, give the same one here."
)
UNKNOWN_CASE = Message("the reference has no such case")
GIVE_A_REASON = Message("record why with --reason")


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
        cause = Message(
            "it says team {team}, but your account's team is {other_team}",
            team=manifest.team,
            other_team=staging.team,
        )
        raise refusal(
            SUBMISSION_FILE,
            cause,
            Message("write `team: {team}`", team=staging.team),
            code="policy",
        )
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
    if drop_withdrawn_cases(staging, submission, current):
        submission = read_submission(staging.copy, manifest, track)
    if _is_current_but_for_erasures(staging, submission):
        return
    staging.refuse_if_erased(submission.sha256)
    # A version that 0.1.0 stored with other files in it keeps its hash.
    if not checkout.ledger.find(SubmissionPushed, sha256=submission.sha256):
        package = staging.current_package(current) if submission.voiding else None
        submission = staging.with_only(submission, format_files.of_submission(submission, package))
    staging.pushed.notes += submission.notes
    if staging.trial:
        staging.trial.submission = submission
    is_own_team = not staging.sender and not overrides.of_team(checkout, manifest.team)
    checkout.publish(lambda: _plan_submission(staging, submission, source_sha256))
    if is_own_team:
        membership.join(checkout, manifest.team)
        membership.guide_plain_dvc(checkout)


def _is_current_but_for_erasures(staging: Staging, submission: Submission) -> bool:
    """The same files were pushed before, and what erasures have left of them is current."""
    ledger = staging.checkout.ledger
    manifest = submission.manifest
    remains = ledger.last_hash_of(submission.sha256)
    for entry in staging.checkout.params.submissions if remains != submission.sha256 else ():
        if entry.sha256 == remains:
            shutil.rmtree(staging.copy)
            staging.pushed.path = entry.path
            staging.pushed.result_path = entry.result_path
            staging.pushed.sha256 = entry.sha256
            staging.pushed.is_new = False
            staging.pushed.title = f"{manifest.team}/{manifest.model}"
            staging.pushed.notes.append(
                Message("A case was erased from it since, and stays left out.")
            )
            return True
    return False


def _add_layout(staging: Staging, track: str) -> None:
    """The site's layout goes with the files, so that a later edit never changes their reading."""
    files = listing(staging.copy)
    site = staging.checkout.rulebook.site
    if competition.case_files(files) and OWN_FILE not in files and layout_for(track, files, site):
        shutil.copyfile(layout_files(site)[track], staging.copy / OWN_FILE)


def _package_for(staging: Staging, manifest: SubmissionManifest) -> CurrentPackage:
    params = staging.checkout.params
    if current := params.package(manifest.track, manifest.set):
        return current
    cause = Message(
        "the {set} set of {track} has no package", set=manifest.set, track=manifest.track
    )
    if sets := [entry.set for entry in params.packages if entry.track == manifest.track]:
        cause += Message(" (its sets are {sets})", sets=", ".join(sets))
    fix = Message("push the package first, or correct `track` and `set`")
    raise refusal(SUBMISSION_FILE, cause, fix, code="policy")


def _plan_submission(
    staging: Staging, submission: Submission, source_sha256: str
) -> tuple[Changes, str]:
    checkout = staging.checkout
    manifest = submission.manifest
    params = checkout.params
    ledger = checkout.ledger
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
    staging.pushed.path = entry.path
    staging.pushed.result_path = entry.result_path
    staging.pushed.sha256 = entry.sha256
    staging.pushed.title = Message(
        "{team}/{model} for {current}", team=entry.team, model=entry.model, current=current.name
    )
    staging.pushed.voiding = submission.voiding
    staging.take_place(entry.result_path)
    replaced = next(
        (other for other in params.submissions if other.result_path == entry.result_path), None
    )
    pushes = ledger.find(SubmissionPushed, **identity)
    is_known = any(ledger.content_now(pushed) == entry.sha256 for pushed in pushes)
    if is_known and replaced and replaced.sha256 == entry.sha256:
        staging.pushed.is_new = False
        return staging.stored(entry.path, []), f"Store {entry.result_path} again"

    causes = overrides.of_team(checkout, entry.team) | overrides.of_removing(checkout, replaced)
    if staging.team:
        causes = {}  # a team's accounts share its models
    was_looked_at = any(
        ledger.content_now(each) == entry.sha256 for each in ledger.looks(**identity)
    )
    uses_a_look = is_test(entry.set) and not was_looked_at
    problems = Problems(rule_problems(manifest, current.track, name.rules))
    package = None if problems else staging.current_package(current)
    problems += _name_problems(ledger, entry)
    if not staging.reason:
        problems += _needing_a_reason(staging, submission, causes, uses_a_look=uses_a_look)
    if (decision := overrides.undone_decision(ledger, entry)) and not staging.is_by_manager:
        problems.append(
            Problem("policy", SUBMISSION_FILE, decision, Message("ask a manager to send it"))
        )
    look = None
    grant = None
    if uses_a_look:
        with problems.gathering():
            look, grant = _next_look(staging, ledger, entry)
    elif was_looked_at:
        with problems.gathering():
            grant = _restoring(staging, ledger, entry, identity)
    delivered = _delivered_by_its_list(ledger, submission, current)
    # The answer tells of the hidden labels, so a submission that cannot be taken gets none.
    if package and package.sha256 == current.sha256 and not (problems and is_test(entry.set)):
        with problems.gathering():
            if look and staging.team:
                looks.count_check(checkout, entry, package, look.allowed)
            delivered = _check_against(staging, submission, package, is_known=is_known)
    if uses_a_look and not (problems or staging.as_given):
        with problems.gathering():
            _refuse_other_space(staging, submission)
    if uses_a_look and delivered and not problems:
        problems += delivered.problems()
    problems.raise_any()
    if look:
        staging.pushed.look = replace(look, delivered=delivered)
        if not staging.agrees_to_a_look:
            raise UsesALook(staging.pushed.look, staging.pushed)

    pushed = SubmissionPushed(
        **identity,
        sha256=entry.sha256,
        pushed_for=entry.pushed_for,
        checkpoint_sha256=manifest.checkpoint_sha256,
        trained_at=manifest.trained_at,
        look=look.number if look else None,
        reason=staging.reason,
        overrides=list(causes),
        by_manager=staging.is_by_manager,
        source_sha256=source_sha256,
    )
    others = [other for other in params.submissions if other != replaced]
    changes = {
        **staging.stored(entry.path, [replaced.path] if replaced else []),
        PARAMS: with_current(checkout.root, submissions=[*others, entry]),
        **(ledger.appended(grant) if grant else {}),
        **ledger.appended(pushed),
    }
    return changes, f"Push {entry.result_path}"


def _may_grant(staging: Staging) -> bool:
    return bool(staging.reason and not staging.team and staging.checkout.holds_test_labels)


def _next_look(
    staging: Staging, ledger: Ledger, entry: CurrentSubmission
) -> tuple[Look, LookGranted | None]:
    """HID-2. A manager's push with a reason brings the grant that it needs."""
    teams = membership.joined_teams(staging.checkout)
    if teams and entry.team not in teams and not (staging.sender or staging.is_by_manager):
        cause = Message(
            "the team is {team}, but this clone works for {teams}",
            team=entry.team,
            teams=", ".join(teams),
        )
        raise refusal(
            SUBMISSION_FILE,
            cause,
            Message("correct `team`: looks belong to the team"),
            code="policy",
        )
    place = entry.track, entry.set, entry.team
    number = len(ledger.looks(track=entry.track, set=entry.set, team=entry.team)) + 1
    allowed = looks.looks_allowed(staging.checkout, ledger, *place)
    if number <= allowed:
        return Look(number, allowed, None), None
    if not _may_grant(staging):
        raise Rejected([looks.no_look_left(entry.team, entry.set, allowed)])
    grant = looks.signed_grant(staging.checkout, *place, staging.reason or "")
    return Look(number, number, None), grant


def _restoring(
    staging: Staging, ledger: Ledger, entry: CurrentSubmission, identity: Identity
) -> LookGranted | None:
    """HID-4: only a manager goes back to an earlier look of a model."""
    looked_at = {ledger.content_now(look) for look in ledger.looks(**identity)}
    pushed = map(ledger.content_now, ledger.find(SubmissionPushed, **identity))
    standing = [content for content in pushed if content in looked_at][-1]
    if standing == entry.sha256:
        return None
    if not _may_grant(staging):
        raise Rejected([looks.earlier_look()])
    place = entry.track, entry.set, entry.team
    return looks.signed_grant(staging.checkout, *place, staging.reason or "", entry.sha256)


def _delivered_by_its_list(
    ledger: Ledger, submission: Submission, current: CurrentPackage
) -> Delivered | None:
    """Without the test labels, only the number of their cases is known. The run counts again."""
    pushed = ledger.last(PackagePushed, set=current.set, name=current.name)
    if not (pushed and pushed.sha256 == current.sha256 and pushed.figures.cases):
        return None
    cases = pushed.figures.cases
    invalid = {each.case for each in submission.voiding}
    named = len(named_cases(submission) | invalid) if submission.lists_its_cases else cases
    return Delivered(cases, max(cases - named, 0), min(len(invalid), cases), is_counted=False)


def _refuse_other_space(staging: Staging, submission: Submission) -> None:
    """FIT-3: a test submission is held against the validation labels, which every team may know."""
    manifest = submission.manifest
    if not (submission.lesions["geometry"] != "mask").any():
        return
    if NO_FIT not in staging.pushed.notes:
        staging.pushed.notes.append(NO_FIT)
    current = staging.checkout.params.package(manifest.track, "validation")
    if current is None:
        return
    package = staging.current_package(current)
    is_comparable = package and not needs_scaling(manifest, package.track)
    if package and is_comparable and (slip := other_space(package.lesions, submission.lesions)):
        raise slip.refusal(f"{manifest.team}/{manifest.model}")


def _check_against(
    staging: Staging, submission: Submission, package: Package, *, is_known: bool
) -> Delivered:
    """A message may quote the reference. So of test labels, a team learns only the row at fault."""
    is_secret = bool(staging.team) and is_test(package.set)
    if is_secret and needs_scaling(submission.manifest, package.track):
        _refuse_unscalable(submission, package)
    try:
        admitted = admit(submission, package)
        found = check_delivery(package, admitted, staging.runner)
    except Rejected as rejected:
        if not is_secret:
            raise
        cause = Message("it does not fit the test set, whose details are hidden")
        fix = Message("check the case ids and the units, or ask a manager")
        # Every team is given the ids of the cases to predict.
        of_ids = Message("check it against the list of cases on the set's page")
        raise Rejected(
            replace(each, cause=UNKNOWN_CASE, fix=of_ids)
            if each.code == "unknown_case"
            else replace(each, cause=cause, fix=fix)
            for each in rejected.problems
        ) from None
    if not is_secret:
        staging.pushed.voiding = admitted.voiding + found.mask_problems
        said = [*admitted.notes, *map(str, found.void_masks)]
        staging.pushed.notes += [each for each in said if each not in staging.pushed.notes]
    if not is_test(package.set):
        read = what_was_read(package, admitted, staging.runner)
        if not (is_known or staging.as_given):
            read.fit.refuse_slip(f"{submission.manifest.team}/{submission.manifest.model}")
        said = [*read.sentences, *read.fit.notes]
        staging.pushed.notes += [each for each in said if each not in staging.pushed.notes]
    if staging.trial:
        staging.trial.package = package
        staging.trial.admitted = admitted
    # Without some of its files, the stored copy could be read another way.
    elif not staging.pushed.left_out:
        remember(staging.checkout.root, package.sha256, admitted, staging.checkout.scratch())
    releases_figures = would_release(*_patients(package, admitted))
    return Delivered(
        found.cases, found.missing, found.invalid, found.without_rows, True, releases_figures
    )


def _patients(package: Package, submission: Submission) -> tuple[int, int]:
    """How many patients there are, and how many of them may have a prediction."""
    predicted = named_cases(submission)
    if isinstance(package.track, LesionTrack):
        answered = submission.cases.drop_nulls("case_probability")
        predicted = set(answered["case_id"]).union(
            *(t["case_id"] for t in submission.tasks.values())
        )
    patients = package.cases.select("case_id", patient=pl.coalesce("patient_id", "case_id"))
    with_predictions = patients.filter(pl.col("case_id").is_in(list(predicted)))
    return patients["patient"].n_unique(), with_predictions["patient"].n_unique()


def _refuse_unscalable(submission: Submission, package: Package) -> None:
    """Only a case with a lesion needs a spacing. So the answer must not depend on the cases."""
    for task, rows in submission.tasks.items():
        if not is_scalable_on_every_lesion(rows, package.cases, package.tasks[task]):
            cause = Message("its coordinates are in pixels, but the test set lacks a spacing")
            raise refusal(
                SUBMISSION_FILE,
                cause,
                Message("give the coordinates in mm, or the images with --like"),
            )


def _refuse_if_frozen(ledger: Ledger, track: str) -> None:
    if freeze := ledger.freeze(track):
        raise Frozen(
            Message(
                "The {track} track has been frozen since {time}: its official example changed. "
                "Its lead runs `lesionscore unfreeze {track}`.",
                track=track,
                time=freeze.time,
            )
        )


def _name_problems(ledger: Ledger, entry: CurrentSubmission) -> Iterator[Problem]:
    teams = (pushed.team for pushed in ledger.find(SubmissionPushed))
    models = (pushed.model for pushed in ledger.find(SubmissionPushed, team=entry.team))
    yield from name_problems(SUBMISSION_FILE, "team", entry.team, teams)
    yield from name_problems(SUBMISSION_FILE, "model", entry.model, models)


def _needing_a_reason(
    staging: Staging, submission: Submission, causes: overrides.Causes, *, uses_a_look: bool
) -> Iterator[Problem]:
    ledger = staging.checkout.ledger
    manifest = submission.manifest
    with_a_reason = (
        Message("ask a manager to send it with a reason") if staging.team else GIVE_A_REASON
    )
    faults = [
        (
            cause,
            Message("correct `team` and `model`, or {give_a_reason}", give_a_reason=GIVE_A_REASON),
        )
        for cause in causes.values()
    ]
    track = staging.checkout.rulebook.track(manifest.track, manifest.rules)
    has_lesions = isinstance(track, LesionTrack)
    if uses_a_look and (
        fault := looks.threshold_fault(ledger, submission, has_lesions=has_lesions)
    ):
        faults.append(
            (fault[0], Message("{fault}; no look at the test set has been used", fault=fault[1]))
        )
    unfreeze = ledger.last(Unfreeze, track=manifest.track)
    if unfreeze and not _is_trained_after(ledger, manifest, unfreeze):
        cause = Message(
            "nothing shows that the checkpoint was trained after the unfreeze of {time} "
            "(trained_at is {trained_at}, and must lie between then and now)",
            time=unfreeze.time,
            trained_at=manifest.trained_at or Message("missing"),
        )
        faults.append(
            (
                cause,
                Message(
                    "state `trained_at` of a newer checkpoint; or {with_a_reason}",
                    with_a_reason=with_a_reason,
                ),
            )
        )
    return (Problem("policy", SUBMISSION_FILE, cause, fix) for cause, fix in faults)


def _is_trained_after(ledger: Ledger, manifest: SubmissionManifest, unfreeze: Unfreeze) -> bool:
    trained = trained_at(manifest)
    checkpoint = manifest.checkpoint_sha256 or ""
    pushes = ledger.find(SubmissionPushed, track=manifest.track, checkpoint_sha256=checkpoint)
    if trained is None or (pushes and pushes[0].id < unfreeze.id):
        return False
    return datetime.fromisoformat(unfreeze.time) <= trained <= datetime.now(UTC) + CLOCK_ERROR
