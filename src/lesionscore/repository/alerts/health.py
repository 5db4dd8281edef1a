"""Whether this clone's runs end, and end well. It is kept here, since Git may be what fails."""

from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec

from lesionscore.errors import Passing
from lesionscore.fingerprint import scorer_version
from lesionscore.formats.documents import write_json
from lesionscore.repository.records.scorers import may_record
from lesionscore.repository.storage import approval, journal
from lesionscore.repository.storage.params import Schedules, next_due
from lesionscore.repository.syncing.checkout import Checkout

FILE = "runs.json"
Cause = Literal["remote", "other"]


class Health(msgspec.Struct):
    """How the runs have gone."""

    since: datetime  # when one last ended well; or, before that, when the first was expected
    failure: Cause | None = None  # of the last one
    waiting_code: str | None = None  # the last commit of code that is not approved
    other_scorer: str | None = None  # this clone's, if it is not the repository's


def read_health(checkout: Checkout) -> Health | None:
    """None in a clone that has never run or served."""
    try:
        return msgspec.json.decode(journal.content_of(checkout.state / FILE) or b"", type=Health)
    except msgspec.DecodeError:
        return None


def expect_runs(checkout: Checkout) -> Health:
    """From now on, it is a fault if no run ends."""
    health = read_health(checkout) or Health(datetime.now(UTC))
    write_json(checkout.state / FILE, health)
    return health


def note_success(checkout: Checkout) -> None:
    """A run has ended well."""
    names = approval.unapproved(checkout)
    waiting = checkout.git("log", "-1", "--format=%H", "--", *names) if names else None
    other = scorer_version() if checkout.is_managers and not may_record(checkout) else None
    write_json(checkout.state / FILE, Health(datetime.now(UTC), None, waiting, other))


def note_failure(checkout: Checkout, error: BaseException) -> None:
    """A run has failed. Its message may name a case or hold a secret, so only its kind is kept."""
    health = expect_runs(checkout)
    health.failure = health.failure or ("remote" if isinstance(error, Passing) else "other")
    write_json(checkout.state / FILE, health)


def is_overdue(health: Health, schedules: Schedules) -> bool:
    """Whether the first run that was due after the last good one is late in ending."""
    if schedules.overdue_hours is None:
        return False
    due = next_due(schedules.rescore, schedules.timezone, health.since)
    return datetime.now(UTC) > due + timedelta(hours=schedules.overdue_hours)
