"""A registered baseline: each later period is held against it, and a fall is recorded (SHIFT-3)."""

import logging

from lesionscore.errors import Failure
from lesionscore.execution import content_key
from lesionscore.formats.files import write_atomically
from lesionscore.inputs.manifests import is_test
from lesionscore.language import requested_words
from lesionscore.messages import Message
from lesionscore.repository.alerts.words import Speaker
from lesionscore.repository.records.history import current_scores
from lesionscore.repository.records.results import result_of
from lesionscore.repository.storage import journal
from lesionscore.repository.storage.entries import Fall, Registration
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores

log = logging.getLogger(__name__)

STAMPS = "baseline-keys"


def watch_baselines(checkout: Checkout) -> None:
    """Everyone reads the ledger and the alerts, so a test set's periods are not watched (HID-1)."""
    registrations = {entry.track: entry for entry in checkout.ledger.find(Registration)}
    watched = {track: entry for track, entry in registrations.items() if entry.baseline}
    for path, scores in current_scores(checkout.root).items() if watched else ():
        registered = watched.get(scores.track)
        if not (registered and scores.is_scored) or is_test(scores.provenance.set or ""):
            continue
        stamp = checkout.state / STAMPS / content_key(path)
        key = content_key(scores.provenance, registered.id)
        if journal.content_of(stamp) == key.encode():
            continue
        try:
            falls = _falls(checkout, path, scores, registered)
        except Failure as failure:
            log.warning(
                Message(
                    "{path} is not held against its baseline. {cause}", path=path, cause=failure
                )
            )
            continue
        for fall in falls:
            same = {name: getattr(fall, name) for name in ("result_path", "metric", "period")}
            if not checkout.ledger.find(Fall, **same, baseline=fall.baseline):
                checkout.record("Record a fall below the baseline", fall)
                log.warning(Speaker(requested_words().language).of_fall(fall).body)
        write_atomically(stamp, key)


def _falls(checkout: Checkout, path: str, scores: Scores, registered: Registration) -> list[Fall]:
    from lesionscore.scoring.privacy.sharing import LEAST_SHARED
    from lesionscore.study.shift.samples import of_results
    from lesionscore.study.shift.sides import Choices, NothingToCompare
    from lesionscore.study.shift.testing import find_shift

    column, _, period = (registered.baseline or "").partition("=")
    sample = of_results({path: result_of(checkout, path)}, over_periods=True)
    try:
        choices = Choices(by=column, baseline=period, period=_kind_of(period))
        found = find_shift(sample, choices, is_standing=True)
    except NothingToCompare:
        return []
    return [
        Fall(
            track=scores.track,
            result_path=path,
            team=scores.provenance.team or "",
            metric=each.metric,
            baseline=each.baseline.name,
            period=each.other.name,
            before=each.baseline.value,
            value=each.other.value,
        )
        for each in found.alarms
        if min(each.baseline.patients, each.other.patients) >= LEAST_SHARED
    ]


def _kind_of(period: str) -> str:
    """The periods must stay the same as more of them come."""
    return "quarter" if "Q" in period else "month"
