"""Looks at a test set: how many a team has, and what must be settled before one is used."""

import secrets

from msgspec.structs import replace

from lesionscore.errors import Problem, WrongUsage, refusal
from lesionscore.formats.files import composed
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.manifests import SUBMISSION_FILE, is_test
from lesionscore.messages import Message
from lesionscore.repository.alerts.delivering import deliver_alerts
from lesionscore.repository.storage import approval
from lesionscore.repository.storage.entries import (
    LookGranted,
    Registration,
    SubmissionPushed,
    ThresholdChosen,
)
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.notes import HiddenNotes
from lesionscore.repository.storage.params import CurrentSubmission
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.rules.fixed_thresholds import FixedThresholds

CHECKS_A_LOOK = 4


def grants(checkout: Checkout, ledger: Ledger, **wanted: object) -> list[LookGranted]:
    """A clone with the test labels believes only those that a manager has signed, each once."""
    listed = ledger.find(LookGranted, **wanted)
    if not (listed and checkout.holds_test_labels):
        return listed
    notes = HiddenNotes(checkout)
    signed = (each for each in listed if each.signature == notes.keyed_hash(*each.signed_parts))
    return list({each.signature: each for each in signed}.values())


def looks_allowed(checkout: Checkout, ledger: Ledger, track: str, set_name: str, team: str) -> int:
    """HID-2: the setting, and one more for each grant."""
    granted = grants(checkout, ledger, track=track, set=set_name, team=team)
    return approval.approved_looks(checkout) + sum(grant.looks for grant in granted)


def signed_grant(
    checkout: Checkout, track: str, set_name: str, team: str, reason: str, restores: str = ""
) -> LookGranted:
    """An entry for the ledger. Only a clone with the test labels can make it."""
    ledger = checkout.ledger
    used = len(ledger.looks(track=track, set=set_name, team=team))
    past_the_limit = max(used - looks_allowed(checkout, ledger, track, set_name, team), 0)
    grant = LookGranted(
        looks=0 if restores else past_the_limit + 1,
        track=track,
        set=set_name,
        team=team,
        reason=reason,
        restores=restores,
        nonce=secrets.token_hex(8),
    )
    return replace(grant, signature=HiddenNotes(checkout).keyed_hash(*grant.signed_parts))


def grant_look(checkout: Checkout, track: str, set_name: str, team: str, reason: str) -> int:
    """Give a team one more look. Returns how many it has left."""
    team = composed(team)
    if not reason.strip():
        raise WrongUsage(Message("Say why with --reason. It goes to the ledger."))
    if not checkout.holds_test_labels:
        raise WrongUsage(
            Message("Only a clone with the hidden remote can grant a look. Ask a manager.")
        )
    with checkout.locked():
        checkout.sync()
        if not (is_test(set_name) and checkout.params.package(track, set_name)):
            raise WrongUsage(
                Message(
                    "{track} has no test set {set_name!r}. Check --track and --set.",
                    track=track,
                    set_name=set_name,
                )
            )
        teams = sorted({each.team for each in checkout.ledger.find(SubmissionPushed)})
        if team not in teams:
            raise WrongUsage(
                Message(
                    "No team {team!r} has pushed. Choose from: {teams}.",
                    team=team,
                    teams=", ".join(teams) or Message("none"),
                )
            )
        grant = signed_grant(checkout, track, set_name, team, reason.strip())
        checkout.record(f"Grant {team} a look", grant)
        deliver_alerts(checkout)
        ledger = checkout.ledger
        used = len(ledger.looks(track=track, set=set_name, team=team))
        return max(looks_allowed(checkout, ledger, track, set_name, team) - used, 0)


def count_check(
    checkout: Checkout, entry: CurrentSubmission, package: Package, allowed: int
) -> None:
    """Raise `Rejected` once a team has had many test uploads checked, whether it used them or not.

    Only a case with a reference mask can have the wrong grid. Where not every case has one, the
    number of invalid cases tells which do, and so it cannot be had for nothing without end.
    """
    from filelock import FileLock

    with_masks = set(package.masks).union(package.lesions.drop_nulls("mask")["case_id"])
    if len(with_masks) in (0, len(package.cases)):
        return
    notes = HiddenNotes(checkout)
    name = f"checks-{notes.keyed_hash(entry.track, entry.set, entry.team)}"
    # A trial holds no lock, and two may count at once.
    with FileLock(checkout.state / "checks-lock"):
        checked = {*(notes.read(name) or b"").decode().split(), entry.sha256}
        if len(checked) > CHECKS_A_LOOK * allowed:
            cause = Message(
                "the team has had {number} uploads checked against the {set} set",
                number=len(checked) - 1,
                set=entry.set,
            )
            fix = Message(
                "try the files on the validation set, and ask a manager to grant one more look"
            )
            raise refusal(SUBMISSION_FILE, cause, fix, code="policy")
        notes.write(name, "\n".join(sorted(checked)).encode())


def no_look_left(team: str, set_name: str, allowed: int) -> Problem:
    """HID-2."""
    cause = Message(
        "the team {team} has used all its {allowed} looks at the {set_name} set",
        team=team,
        allowed=allowed,
        set_name=set_name,
    )
    return Problem("policy", SUBMISSION_FILE, cause, Message("ask a manager to grant one more"))


def earlier_look() -> Problem:
    """HID-4."""
    cause = Message(
        "it is an earlier look of this model at the test set, and the latest look stands"
    )
    return Problem(
        "policy", SUBMISSION_FILE, cause, Message("ask a manager to send it with a reason")
    )


def threshold_fault(
    ledger: Ledger, submission: Submission, *, has_lesions: bool
) -> tuple[str, str] | None:
    """The cause and the fix, if the track is registered and this is not the threshold it chose."""
    manifest = submission.manifest
    registered = ledger.last(Registration, track=manifest.track)
    if registered is None:
        return None
    if fixed := FixedThresholds.of_rule(registered.threshold_rule):
        if fixed.are_kept(manifest.threshold, manifest.thresholds):
            return None
        cause = Message(
            "it does not keep to the registered threshold ({threshold_rule})",
            threshold_rule=registered.threshold_rule,
        )
        return cause, Message("state that threshold, and no other")
    if not has_lesions:
        return None
    model = {"track": manifest.track, "team": manifest.team, "model": manifest.model}
    chosen = ledger.last(ThresholdChosen, **model, rule=registered.threshold_rule)
    if chosen is None:
        cause = Message(
            "the registered rule {threshold_rule} has not yet chosen a threshold for it",
            threshold_rule=registered.threshold_rule,
        )
        return cause, Message(
            "run `lesionscore threshold` on the validation set, and write what it gives"
        )
    if chosen.threshold != manifest.threshold:
        stated = Message("not stated") if manifest.threshold is None else manifest.threshold
        cause = Message(
            "its threshold is {stated}, but the registered rule chose {threshold}",
            stated=stated,
            threshold=chosen.threshold,
        )
        return cause, Message("write `threshold: {threshold}`", threshold=chosen.threshold)
    return None
