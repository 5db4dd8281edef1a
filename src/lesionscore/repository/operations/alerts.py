"""Alerts through Apprise. They are worded from ledger entries, so they cannot hold a case id.

An alert is pending on each channel until the ledger records its delivery there.
"""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lesionscore.errors import Failure
from lesionscore.repository.records import entries
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.scoring.words import number

log = logging.getLogger(__name__)

VARIABLE = "LESIONSCORE_ALERTS"
RETRY_AFTER_SECONDS = (1, 3)


class Alert(NamedTuple):
    """One message for one channel."""

    mark: str  # the entry's id, @, and the channel
    channel: str
    url: str
    title: str
    body: str


def wording(entry: entries.TrackEntry) -> tuple[str, str] | None:
    """An entry's title and body, if it is worth an alert."""
    match entry:
        case entries.Rejection():
            body = (
                f"Codes: {', '.join(entry.codes)}. Content: {entry.sha256[:12]}. "
                f"Refused by {entry.by}."
            )
            return f"a {entry.of} was rejected", body
        case entries.ScoreRecorded(changed=True):
            change = f"{entry.metric} was {number(entry.before)} and is {number(entry.value)}"
            return "a score changed", f"{entry.unit} on {entry.package}: {change}."
        case entries.Freeze():
            check = "It passes our format check."
            if not entry.passes:
                check = f"It fails our format check: {', '.join(entry.codes)}."
            return (
                "the official example changed, and the track is frozen",
                f"{entry.change} {check}",
            )
        case entries.Unfreeze():
            return "unfrozen", f"It was frozen for {entry.downtime_seconds / 3600:.1f} hours."
        case entries.Unreachable():
            body = f"{entry.cause}. Until it can, a change would go unseen."
            return "the official example cannot be reached", body
    return None


def _channels(track: str) -> Iterator[tuple[str, str]]:
    """Each Apprise URL, under a name that gives away no secret."""
    seen = set()
    for variable in (VARIABLE, f"{VARIABLE}_{track.upper().replace('-', '_')}"):
        for position, url in enumerate(os.environ.get(variable, "").split(), 1):
            if url not in seen:
                seen.add(url)
                yield f"{variable}.{position}", url


def pending(ledger: Ledger) -> list[Alert]:
    """Each alert that a channel has still to get."""
    done = {mark for entry in ledger.find(entries.AlertsDelivered) for mark in entry.alerts}
    alerts = []
    for entry in ledger.find(entries.TrackEntry):
        if words := wording(entry):
            title, body = f"lesionscore {entry.track}: {words[0]}", words[1]
            for channel, url in _channels(entry.track):
                alerts.append(Alert(f"{entry.id}@{channel}", channel, url, title, body))
    return [alert for alert in alerts if alert.mark not in done]


def _send(alert: Alert) -> bool:
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its messages quote the URL
    notifier = apprise.Apprise()
    if not notifier.add(alert.url):
        return False
    for pause in (0, *RETRY_AFTER_SECONDS):
        time.sleep(pause)
        if notifier.notify(title=alert.title, body=alert.body):
            return True
    return False


def deliver_alerts(checkout: Checkout) -> None:
    """Send pending alerts. A channel that fails does not fail the command: the next retries."""
    sent_from_here = checkout.state / "sent"
    delivered: list[str] = []
    failed_channels: set[str] = set()
    for alert in pending(checkout.ledger):
        # Noted on disk at once, so that a kill before the ledger's commit causes no repeat.
        note = sent_from_here / alert.mark
        if note.exists() or (alert.channel not in failed_channels and _send(alert)):
            sent_from_here.mkdir(exist_ok=True)
            note.touch()
            delivered.append(alert.mark)
        else:
            failed_channels.add(alert.channel)
    for channel in sorted(failed_channels):
        log.warning(
            "Alerts to %s were not delivered, and will be tried again. Check that URL.", channel
        )
    if delivered:
        with suppress(Failure):
            checkout.record("Record delivered alerts", entries.AlertsDelivered(alerts=delivered))
