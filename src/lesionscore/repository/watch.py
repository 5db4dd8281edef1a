"""The watch on each track's official example, and the freeze that a change brings.

Every repository's `flows/watch_examples.py` imports it.
"""

import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from lesionscore.errors import Problem, Rejected, WrongUsage
from lesionscore.formats.files import copy_files, folder_sha256, listing
from lesionscore.repository.operations import examples
from lesionscore.repository.operations.alerts import deliver_alerts
from lesionscore.repository.records import entries
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.layout import DATA, example_path
from lesionscore.repository.storage.store import pointer_text, replacing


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
    ledger, track, digest = checkout.ledger, check.track, folder_sha256(example)
    changes = ledger.appended(entries.Reachable(track=track)) if ledger.unreachable(track) else {}
    last = ledger.last(entries.ExampleSeen, track=track)
    if last and last.sha256 == digest:
        return changes, f"Record that the {track} example is reachable"

    check.state, check.problems = "first seen", examples.format_problems(checkout, track, example)
    kind, message = entries.ExampleSeen, f"Record the {track} example"
    if last:
        check.state, kind, message = "changed", entries.Freeze, f"Freeze {track}"
        check.change, check.files = examples.describe_change(
            examples.stored_example(checkout, track), example
        )
    before, added = checkout.store.current(DATA), checkout.store.add(example)
    files = replacing(before, DATA.inner(stored), added)
    checkout.store.upload(DATA, files, added, before)
    codes = Rejected(check.problems).codes
    entry = kind(track=track, sha256=digest, change=check.change, passes=not codes, codes=codes)
    return changes | ledger.appended(entry) | {DATA.pointer: pointer_text(DATA, files)}, message


def unfreeze(checkout: Checkout, track: str, reason: str | None = None) -> entries.Unfreeze:
    """Lift a freeze, if the stored example passes the format check."""

    def plan() -> tuple[Changes, str]:
        ledger = checkout.ledger
        began = ledger.freeze(track)
        if began is None:
            raise WrongUsage(f"The {track} track is not frozen.")
        if problems := examples.format_problems(
            checkout, track, examples.stored_example(checkout, track)
        ):
            cause = "the stored example fails our format check"
            fix = "once its source is mended, run `lesionscore watch`"
            raise Rejected([*problems, Problem("policy", track, cause, fix)])
        downtime = round((datetime.now(UTC) - datetime.fromisoformat(began.time)).total_seconds())
        entry = entries.Unfreeze(track=track, downtime_seconds=downtime, reason=reason)
        return ledger.appended(entry), f"Unfreeze {track}"

    with checkout.locked():
        checkout.publish(plan)
        deliver_alerts(checkout)
    return checkout.ledger.find(entries.Unfreeze, track=track)[-1]
