"""How often pushes are rejected: by week, track, code and sender."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date

import msgspec

from lesionscore.repository.storage.entries import PackagePushed, Rejection, SubmissionPushed
from lesionscore.repository.storage.ledger import BY_PIPELINE, BY_PUSH, Ledger

UNKNOWN_SENDER = "unknown"


class Attempt(msgspec.Struct):
    """One push. It was accepted if it has no codes."""

    week: str
    track: str
    sender: str
    sha256: str
    codes: list[str]


class Rate(msgspec.Struct):
    """How many of some pushes were rejected."""

    attempts: int
    rejected: int
    rate: float | None  # None without attempts


class Rates(msgspec.Struct):
    """The rate of all pushes, and of each group. A code's is its share of all pushes."""

    total: Rate
    by_week: dict[str, Rate]
    by_track: dict[str, Rate]
    by_code: dict[str, Rate]
    by_sender: dict[str, Rate]


def week_of(time: str) -> str:
    """Such as 2026-W07."""
    year, week, _ = date.fromisoformat(time[:10]).isocalendar()
    return f"{year}-W{week:02d}"


def attempts_of(ledger: Ledger) -> list[Attempt]:
    """Every push, with the verdict that it got at once."""
    attempts = []
    for entry in ledger:
        if isinstance(entry, Rejection) and entry.by == BY_PUSH:
            codes = entry.codes
        elif isinstance(entry, PackagePushed | SubmissionPushed):
            codes = []
        else:
            continue
        sender = entry.actor or UNKNOWN_SENDER
        attempts.append(Attempt(week_of(entry.time), entry.track, sender, entry.sha256, codes))
    return attempts


def _rate(rejected: int, attempts: int) -> Rate:
    return Rate(attempts, rejected, round(rejected / attempts, 4) if attempts else None)


def rates_of(attempts: Sequence[Attempt], by_pipeline: Iterable[Rejection]) -> Rates:
    """A push that the pipeline refused later counts as rejected too."""
    later = {entry.sha256: entry.codes for entry in by_pipeline}
    judged = [
        msgspec.structs.replace(each, codes=each.codes or later.get(each.sha256, []))
        for each in attempts
    ]

    def of(group: Sequence[Attempt]) -> Rate:
        return _rate(sum(bool(each.codes) for each in group), len(group))

    def grouped(key: Callable[[Attempt], str]) -> dict[str, Rate]:
        names = sorted(set(map(key, judged)))
        return {name: of([each for each in judged if key(each) == name]) for name in names}

    codes = [code for each in judged for code in each.codes]
    return Rates(
        total=of(judged),
        by_week=grouped(lambda each: each.week),
        by_track=grouped(lambda each: each.track),
        by_code={code: _rate(codes.count(code), len(judged)) for code in sorted(set(codes))},
        by_sender=grouped(lambda each: each.sender),
    )


def rates_in(ledger: Ledger) -> Rates:
    """The rates of all that a ledger records."""
    return rates_of(attempts_of(ledger), ledger.find(Rejection, by=BY_PIPELINE))
