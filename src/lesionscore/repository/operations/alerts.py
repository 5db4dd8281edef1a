"""Alerts through Apprise. They are worded from ledger entries, so they cannot hold a case id.

An alert is pending on each channel until the ledger records its delivery there.
"""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from lesionscore.errors import Failure
from lesionscore.repository.records.ledger import Entry, Ledger
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.scoring.words import number

VARIABLE = "LESIONSCORE_ALERTS"
RETRY_AFTER_SECONDS = (1, 3)


def wording(entry: Entry) -> tuple[str, str] | None:
    """An entry's title and body, if it is worth an alert."""
    track = entry.get("track")
    match entry["kind"]:
        case "rejection":
            return (
                f"{track}: a {entry['of']} was rejected",
                f"Codes: {', '.join(entry['codes'])}. Content: {entry['sha256'][:12]}. Refused by {entry['by']}.",
            )
        case "score" if entry["changed"]:
            return (
                f"{track}: a score changed",
                f"{entry['unit']} on {entry['package']}: "
                f"{entry['metric']} was {number(entry['before'])} and is {number(entry['value'])}.",
            )
        case "freeze":
            check = (
                "It passes our format check."
                if entry["passes"]
                else f"It fails our format check: {', '.join(entry['codes'])}."
            )
            return (
                f"{track}: the official example changed, and the track is frozen",
                f"{entry['change']} {check}",
            )
        case "unfreeze":
            return (
                f"{track}: unfrozen",
                f"It was frozen for {entry['downtime_seconds'] / 3600:.1f} hours.",
            )
        case "unreachable":
            return (
                f"{track}: the official example cannot be reached",
                f"{entry['cause']}. Until it can, a change would go unseen.",
            )
    return None


def _channels(track: str) -> Iterator[tuple[str, str]]:
    """Each Apprise URL, under a name that gives away no secret."""
    seen = set()
    for variable in (VARIABLE, f"{VARIABLE}_{track.upper()}"):
        for position, url in enumerate(os.environ.get(variable, "").split(), 1):
            if url not in seen:
                seen.add(url)
                yield f"{variable}.{position}", url


def pending(ledger: Ledger) -> list[tuple[Entry, str, str]]:
    """Each alert, channel and URL still to be delivered."""
    done = {mark for entry in ledger.find("delivery") for mark in entry["alerts"]}
    alerts = filter(wording, ledger.entries)
    return [
        (entry, channel, url)
        for entry in alerts
        for channel, url in _channels(entry["track"])
        if f"{entry['id']}@{channel}" not in done
    ]


def _send(url: str, title: str, body: str) -> bool:
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its messages quote the URL
    notifier = apprise.Apprise()
    if not notifier.add(url):
        return False
    for pause in (0, *RETRY_AFTER_SECONDS):
        time.sleep(pause)
        if notifier.notify(title=f"lesionscore {title}", body=body):
            return True
    return False


def deliver_alerts(checkout: Checkout) -> None:
    """Send what is pending. A channel that fails never fails the command: the next one tries again."""
    bypass_proxy_for_loopback()
    sent_here, delivered, down = checkout.state / "sent", [], set()
    for entry, channel, url in pending(checkout.ledger):
        # Noted here at once, so that a kill before the ledger's commit does not send it again.
        mark = sent_here / f"{entry['id']}@{channel}"
        if mark.exists() or (channel not in down and _send(url, *(wording(entry) or ("", "")))):
            sent_here.mkdir(exist_ok=True)
            mark.touch()
            delivered.append(mark.name)
        else:
            down.add(channel)
    for channel in sorted(down):
        print(
            f"Alerts to {channel} were not delivered, and will be tried again. Check that URL.",
            file=sys.stderr,
        )
    if delivered:
        with suppress(Failure):
            checkout.record("Record delivered alerts", "delivery", alerts=delivered)


def bypass_proxy_for_loopback() -> None:
    known = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or ""
    hosts = ",".join(dict.fromkeys(filter(None, [*known.split(","), "127.0.0.1", "localhost"])))
    os.environ.update(NO_PROXY=hosts, no_proxy=hosts)
