"""What a site's pages show of the repository. It is worked out once for each revision."""

import threading
from collections import Counter
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path

from lesionscore.report.leaderboard import TrackBoards
from lesionscore.repository.operations.boards import boards_of
from lesionscore.repository.records.attempts import Rates, rates_in, week_of
from lesionscore.repository.records.history import (
    RecordedScore,
    as_released,
    history,
    parsed,
    scores_at,
)
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.entries import Registration, Retirement, ScoreRecorded
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores


class Overview:
    """Aggregates only. They are read from Git, since a run may be rewriting the files."""

    def __init__(self, checkout: Checkout, commit: str) -> None:
        self._checkout = checkout
        self._commit = commit

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """Of each current model, by the path of its result."""
        current = {entry.result_path for entry in self._checkout.params.submissions}
        stored = scores_at(self._checkout.git, self._commit).items()
        return {
            result_path: as_released(found)
            for result_path, data in stored
            if result_path in current and (found := parsed(data))
        }

    @property
    def places(self) -> list[ResultPlace]:
        return list(map(ResultPlace.at, self.scores))

    @cached_property
    def tracks(self) -> list[TrackBoards]:
        return boards_of(self._checkout, self.scores, may_compare=False)

    @cached_property
    def tracks_for_managers(self) -> list[TrackBoards]:
        """With who is level with the leader on a test set too."""
        return boards_of(self._checkout, self.scores, may_compare=False, for_managers=True)

    @cached_property
    def registered(self) -> set[str]:
        """The tracks that are registered."""
        return {entry.track for entry in self._checkout.ledger.find(Registration)}

    def track_names(self, *, with_labels: bool) -> list[str]:
        """Every track, or only those that have a package."""
        labelled = {package.track for package in self._checkout.params.packages}
        return [
            name for name in self._checkout.rulebook.names() if name in labelled or not with_labels
        ]

    def hash_now(self, sha256: str) -> str:
        """Of what erasures have left of some content."""
        return self._checkout.ledger.last_hash_of(sha256)

    @cached_property
    def rates(self) -> Rates:
        return rates_in(self._checkout.ledger)

    @cached_property
    def history(self) -> list[tuple[RecordedScore, list[str] | None]]:
        """Newest first, each with what changed. A model's first score has None."""
        last: dict[str, RecordedScore] = {}
        found = []
        for entry in reversed(history(self._checkout.git, released=True)):
            before = last.get(entry.result_path)
            last[entry.result_path] = entry
            found.append((entry, entry.changes_since(before) if before else None))
        return found[::-1]

    @cached_property
    def undelivered_by_week(self) -> dict[str, int]:
        """The missing and invalid cases in each model's last score of the week."""
        scored = self._checkout.ledger.find(ScoreRecorded)
        last = {
            (week_of(entry.time), entry.result_path): entry.delivery_failures for entry in scored
        }
        counts = Counter[str]()
        for (week, _), failures in last.items():
            counts[week] += failures.missing_cases + failures.invalid_cases
        return dict(sorted(counts.items()))

    @cached_property
    def best_by_week(self) -> dict[tuple[str, str], dict[str, RecordedScore]]:
        """For each track and set, the best of the scores that stood at the end of each week."""
        retirements = self._checkout.ledger.find(Retirement)

        def is_retired(entry: RecordedScore, week: str) -> bool:
            return any(
                each.name == entry.result_path
                and datetime.fromisoformat(each.time) >= datetime.fromisoformat(entry.time)
                and week_of(each.time) <= week
                for each in retirements
            )

        standing: dict[tuple[str, str], dict[str, RecordedScore]] = {}
        best: dict[tuple[str, str], dict[str, RecordedScore]] = {}
        for entry, _ in reversed(self.history):
            figure = entry.metrics.get(entry.headline or "")
            if not figure or figure.value is None:
                continue
            board = (entry.track, entry.set or "")
            week = week_of(entry.time)
            standing.setdefault(board, {})[entry.result_path] = entry
            rivals = [
                each
                for each in standing[board].values()
                if (each.package_sha256, each.headline) == (entry.package_sha256, entry.headline)
                and not is_retired(each, week)
            ]
            pick = min if figure.direction == "lower" else max
            by_week = best.setdefault(board, {})
            by_week.pop(week, None)
            if rivals:
                by_week[week] = pick(
                    rivals, key=lambda each: each.metrics[each.headline or ""].value or 0
                )
        return {board: by_week for board, by_week in best.items() if by_week}


class Overviews:
    """Gives the overview of the revision that stands now."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._latest: tuple[object, Overview] | None = None

    def current(self) -> Overview:
        """A run compares the leaders after it has published, so their file is watched too."""
        checkout = Checkout(self._root)
        compared = 0
        with suppress(FileNotFoundError):
            compared = (self._root / layout.STANDINGS).stat().st_mtime_ns
        # A commit's files reach the clone an instant after HEAD names it.
        key = (commit := checkout.head), compared, (self._root / layout.PARAMS).stat().st_mtime_ns
        with self._lock:
            if self._latest is None or self._latest[0] != key:
                self._latest = key, Overview(checkout, commit)
            return self._latest[1]
