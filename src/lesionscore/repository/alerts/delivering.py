"""Alerts, from the ledger's entries and from how this clone's runs go.

An alert is pending on each channel until its delivery there is recorded.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lesionscore.errors import Failure
from lesionscore.messages import Message
from lesionscore.repository.alerts import health
from lesionscore.repository.alerts.channels import Channel, channels_for, has_channels
from lesionscore.repository.alerts.words import AlertText, Speaker
from lesionscore.repository.storage import entries
from lesionscore.repository.syncing.checkout import Checkout

log = logging.getLogger(__name__)

SENT = "sent"
MOST_AT_ONCE = 20  # for one channel. A long backlog must not hold the repository's lock.


class Alert(NamedTuple):
    """One message for one channel."""

    mark: str  # the entry's id, @, and the channel
    channel: str
    url: str
    title: str
    body: str


def _addressed(name: str, words: AlertText, track: str | None) -> Iterator[Alert]:
    title = f"lesionscore {track}: {words.title}" if track else f"lesionscore: {words.title}"
    for channel, url in channels_for(track, words.team):
        yield Alert(f"{name}@{channel}", channel, url, title, words.body)


def _of_the_ledger(checkout: Checkout, speaker: Speaker) -> Iterator[Alert]:
    ledger = checkout.ledger
    rejected = set()
    done = {mark for entry in ledger.find(entries.AlertsDelivered) for mark in entry.alerts}
    for entry in ledger:
        if isinstance(entry, entries.Rejection):
            # The same content, tried again, is no news.
            if (key := (entry.of, entry.sha256, *entry.codes)) in rejected:
                continue
            rejected.add(key)
        if words := speaker.of(entry):
            track = entry.track if isinstance(entry, entries.TrackEntry) else None
            yield from (
                each for each in _addressed(entry.id, words, track) if each.mark not in done
            )


def _of_the_runs(checkout: Checkout, speaker: Speaker) -> Iterator[Alert]:
    """Each is sent once, until a run has ended well again."""
    state = health.read_health(checkout)
    if state is None:
        return
    since = f"{state.since:%Y%m%dT%H%M%S%f}"
    time = state.since.isoformat(timespec="seconds")
    news = {}
    if state.failure:
        cause = Message("A remote did not answer, or failed.")
        if state.failure != "remote":
            cause = Message("Its log gives the cause.")
        body = cause + Message(" No run has ended well since {time}.", time=time)
        news[f"failed-{since}"] = speaker.words(Message("a run failed"), body)
    elif health.is_overdue(state, checkout.params.schedules):
        body = Message("No run has ended well since {time}. Check the server.")
        news[f"overdue-{since}"] = speaker.words(Message("a run is overdue"), body, time=time)
    if state.waiting_code:
        news[f"code-{state.waiting_code}"] = speaker.words(
            Message("changed code is waiting"),
            Message(
                "The server runs the code that was last approved. Run `lesionscore settings "
                "approve` there."
            ),
        )
    if state.other_scorer:
        news[f"scorer-{state.other_scorer}"] = speaker.words(
            Message("no score is being recorded"),
            Message(
                "This clone's scorer is not the repository's. Install that one, or run "
                "`lesionscore upgrade` here."
            ),
        )
    for name, words in news.items():
        yield from (each for each in _addressed(name, words, None) if not _was_sent(checkout, each))


def _was_sent(checkout: Checkout, alert: Alert) -> bool:
    return (checkout.state / SENT / alert.mark).exists()


def pending(checkout: Checkout) -> list[Alert]:
    """Each alert that a channel has still to get."""
    if not has_channels():
        return []
    speaker = Speaker(checkout.params.alert_language)
    return [*_of_the_runs(checkout, speaker), *_of_the_ledger(checkout, speaker)]


def _send(checkout: Checkout, alerts: list[Alert]) -> list[Alert]:
    """Those that were delivered, now or before a kill. A channel that fails is left alone."""
    channels = dict[str, Channel]()
    failed = set[str]()
    count = Counter[str]()
    delivered = []
    for alert in alerts:
        if not _was_sent(checkout, alert):
            count[alert.channel] += 1
            if alert.channel in failed or count[alert.channel] > MOST_AT_ONCE:
                continue
            if alert.url not in channels:
                channels[alert.url] = Channel(alert.url)
            if not channels[alert.url].send(alert.title, alert.body):
                failed.add(alert.channel)
                continue
            (checkout.state / SENT).mkdir(parents=True, exist_ok=True)
            (checkout.state / SENT / alert.mark).touch()
        delivered.append(alert)
    for channel in sorted(failed):
        log.warning(
            Message(
                "Alerts to {channel} were not delivered, and will be tried again. Check that URL.",
                channel=channel,
            )
        )
    return delivered


def alert_on_runs(checkout: Checkout) -> None:
    """Send the alerts about this clone's runs. It needs no lock, which a hung run may hold."""
    if has_channels():
        with suppress(Failure, OSError):
            _send(checkout, list(_of_the_runs(checkout, Speaker(checkout.params.alert_language))))


def deliver_alerts(checkout: Checkout) -> None:
    """Send pending alerts. A channel that fails does not fail the command: the next retries."""
    if checkout.is_trial:
        return
    alert_on_runs(checkout)
    with suppress(Failure, OSError):
        speaker = Speaker(checkout.params.alert_language)
        alerts = list(_of_the_ledger(checkout, speaker)) if has_channels() else []
        if marks := [alert.mark for alert in _send(checkout, alerts)]:
            checkout.record("Record delivered alerts", entries.AlertsDelivered(alerts=marks))
