"""The watch on each track's official example, and the freeze that a change brings.

Every repository's `flows/watch_examples.py` imports it.
"""

import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from lesionscore.errors import Failure, Problem, Rejected, WrongUsage
from lesionscore.formats.files import copy_files, folder_sha256, listing
from lesionscore.messages import Message
from lesionscore.repository.alerts.delivering import alert_on_runs, deliver_alerts
from lesionscore.repository.operations import examples
from lesionscore.repository.operations.example_check import describe_change, read_example
from lesionscore.repository.storage import entries
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.layout import example_path
from lesionscore.repository.syncing.checkout import Checkout


@dataclass
class ExampleCheck:
    """The result of checking one track's example."""

    track: str
    state: Literal["unchanged", "first seen", "changed", "unreachable"] = "unchanged"
    change: str = ""
    files: list[str] = field(default_factory=list)  # may be case ids, so they are never recorded
    problems: list[Problem] = field(default_factory=list)


def watch(root: Path) -> list[ExampleCheck]:
    """Check every source once."""
    checkout = Checkout(root)
    alert_on_runs(checkout)
    with checkout.locked():
        checkout.sync()
        checks = [
            _check(checkout, track, source) for track, source in checkout.params.examples.items()
        ]
        deliver_alerts(checkout)
    return checks


def _check(checkout: Checkout, track: str, source: str) -> ExampleCheck:
    stored = example_path(checkout.rulebook.folder_of(track))
    try:
        example = examples.fetch_example(checkout, source)
    except examples.Outage as outage:
        check = ExampleCheck(track, "unreachable", str(outage))
        checkout.publish(lambda: _plan_outage(checkout, check))
        return check
    check = ExampleCheck(track)
    checkout.publish(lambda: _plan_example(checkout, check, example, stored))
    if check.state != "unchanged":
        shutil.rmtree(checkout.root / stored, ignore_errors=True)
        copy_files(listing(example), checkout.root / stored)
    return check


def _plan_outage(checkout: Checkout, check: ExampleCheck) -> tuple[Changes, str]:
    ledger = checkout.ledger
    if ledger.unreachable(check.track):
        return {}, ""
    entry = entries.Unreachable(track=check.track, cause=check.change)
    return ledger.appended(entry), f"Record that the {check.track} example is unreachable"


def _plan_example(
    checkout: Checkout, check: ExampleCheck, example: Path, stored: str
) -> tuple[Changes, str]:
    ledger = checkout.ledger
    track = check.track
    digest = folder_sha256(example)
    changes = ledger.appended(entries.Reachable(track=track)) if ledger.unreachable(track) else {}
    last = ledger.last(entries.ExampleSeen, track=track)
    if last and last.sha256 == digest:
        return changes, f"Record that the {track} example is reachable"

    check.state = "first seen"
    kind = entries.ExampleSeen
    message = f"Record the {track} example"
    read_before: list[str] = []
    if last:
        check.state = "changed"
        kind = entries.Freeze
        message = f"Freeze {track}"
        earlier = examples.stored_example(checkout, track)
        check.change, check.files = describe_change(earlier, example)
        # During a freeze the stored example is not an accepted one.
        if began := ledger.freeze(track):
            read_before = began.read_before
        elif earlier:
            read_before = sorted(read_example(checkout, track, earlier).given)
    reading = read_example(checkout, track, example, read_before)
    check.problems = reading.problems + reading.changed_columns
    codes = Rejected(check.problems).codes
    entry = kind(
        track=track,
        sha256=digest,
        change=check.change,
        passes=not codes,
        codes=codes,
        read_before=read_before,
    )
    versions = checkout.versions
    pointers = versions.changes(versions.editable().plus(versions.upload(stored, example)))
    return {**changes, **ledger.appended(entry), **pointers}, message


def unfreeze(checkout: Checkout, track: str, reason: str | None = None) -> entries.Unfreeze:
    """Lift a freeze, if the stored example passes the format check."""

    def plan() -> tuple[Changes, str]:
        ledger = checkout.ledger
        began = ledger.freeze(track)
        if began is None:
            raise WrongUsage(Message("The {track} track is not frozen.", track=track))
        example = examples.stored_example(checkout, track)
        if example is None:
            raise Failure(
                Message(
                    "The storage lacks the {track} example. Run `lesionscore verify`.", track=track
                )
            )
        reading = read_example(checkout, track, example, began.read_before)
        if problems := reading.problems + ([] if reason else reading.changed_columns):
            cause = Message("the stored example fails our format check")
            fix = Message(
                "mend layouts/{track}.yaml; or, once the source is mended, run `lesionscore watch`",
                track=track,
            )
            raise Rejected([*problems, Problem("policy", track, cause, fix)])
        downtime = round((datetime.now(UTC) - datetime.fromisoformat(began.time)).total_seconds())
        entry = entries.Unfreeze(track=track, downtime_seconds=downtime, reason=reason)
        return ledger.appended(entry), f"Unfreeze {track}"

    with checkout.locked():
        checkout.publish(plan)
        deliver_alerts(checkout)
    return checkout.ledger.find(entries.Unfreeze, track=track)[-1]
