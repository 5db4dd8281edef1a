"""The current results of each track and set, from the best down, with every mark against them."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import msgspec

from lesionscore.messages import Message
from lesionscore.metrics.figure import Figure

if TYPE_CHECKING:
    from lesionscore.scoring.results.result import Result

MOST_COMPARED = 50
MARK_TITLES = {
    "pending": Message("Waiting to be scored"),
    "rejected": Message("Rejected"),
    "failed": Message("Scoring failed"),
    "stale": Message("Stale: the labels, rules or submission have changed since"),
    "under_a_gate": Message("Under an entry gate, so not ranked"),
    "incomplete": Message("Incomplete: some cases are invalid"),
    "missing_cases": Message("Some cases were not delivered"),
    "withheld": Message("No figure is shown: it would rest on too few patients"),
    "before_erasure": Message("From before a case was erased"),
    "synthetic": Message("Synthetic data"),
    "not_for_release": Message("Not for release"),
    "departs": Message("The study has a departure"),
}
STANDING_TITLES = {
    "leader": Message("Leader"),
    "level": Message("Cannot be told from the leader"),
    "too_few": Message("Too few cases to tell"),
    "behind": Message("Behind the leader"),
    "unknown": Message("Not compared"),
}
Standing = Literal["leader", "level", "too_few", "behind", "unknown"]


class Entry(msgspec.Struct):
    """One model on one set. Only a current score has a `rank`."""

    result_path: str
    team: str
    model: str
    figure: Figure | None = None
    marks: list[str] = []
    codes: list[str] = []  # of its rejection
    failed_gates: list[str] = []  # the metrics that are under their limits (TOT-5)
    has_report: bool = False
    rank: int | None = None
    standing: Standing | None = None


class Board(msgspec.Struct):
    """The models of one set. Scores of two boards are never comparable."""

    set: str
    package: str | None
    metric: str | None
    entries: list[Entry]
    looks: dict[str, int] = {}  # on a test set, by team


class TrackBoards(msgspec.Struct):
    """One track's boards, and what holds for all of them."""

    track: str
    boards: list[Board]
    frozen_since: str | None
    rejections: dict[str, int]  # by code


def ranked(entries: Sequence[Entry]) -> list[Entry]:
    """The entries in order, with their ranks. Equal scores share one."""

    def merit(entry: Entry) -> float | None:
        is_out = "stale" in entry.marks or entry.failed_gates
        if entry.figure is None or entry.figure.value is None or is_out:
            return None
        value = entry.figure.value
        return {"higher": value, "lower": -value, "neither": -abs(value)}[entry.figure.direction]

    merits = sorted(each for each in map(merit, entries) if each is not None)
    for entry in entries:
        its_merit = merit(entry)
        entry.rank = None if its_merit is None else 1 + len(merits) - bisect(merits, its_merit)
    return sorted(
        entries, key=lambda entry: (entry.rank is None, entry.rank or 0, entry.result_path)
    )


def standings(results: Mapping[str, "Result"], metric: str) -> dict[str, Standing]:
    """Each result against the first. Only those comparisons are corrected for (MET-22)."""
    from lesionscore.study.compare import SAME, compare, could_tell

    rows = compare(results, [metric], against_first=True).comparisons
    found: dict[str, Standing] = {}
    for row in rows:
        if row.verdict != SAME:
            found[row.second] = "behind"
        else:
            found[row.second] = "level" if could_tell(row.patients, len(rows)) else "too_few"
    return found
