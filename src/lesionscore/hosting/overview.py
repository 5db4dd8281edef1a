"""What a site's pages show of the repository. It is worked out once for each revision."""

import threading
from collections import Counter
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lesionscore.errors import Rejected
from lesionscore.hosting.sets import LabelledSet
from lesionscore.hosting.upload_record import Upload
from lesionscore.inputs.manifests import is_test
from lesionscore.report.leaderboard import Board, TrackBoards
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
from lesionscore.repository.storage.entries import (
    Erasure,
    Retirement,
    ScoreRecorded,
    SubmissionPushed,
)
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import Rulebook


class Fate(NamedTuple):
    """`first` is the score that an upload got, and `now` the one that stands for it today."""

    is_current: bool
    retirement: Retirement | None
    first: RecordedScore | None
    now: RecordedScore | None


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

    @cached_property
    def tracks(self) -> list[TrackBoards]:
        return boards_of(self._checkout, self.scores, may_compare=False)

    @cached_property
    def tracks_for_managers(self) -> list[TrackBoards]:
        """With who is level with the leader on a test set too."""
        return boards_of(self._checkout, self.scores, may_compare=False, for_managers=True)

    @cached_property
    def every_track(self) -> dict[str, Track]:
        """Also those without labels, under their first rules, if those load."""
        found = {}
        for name in self._checkout.rulebook.names():
            with suppress(Rejected):
                found[name] = Rulebook(self._checkout.root / layout.RULES).track(name)
        return found

    @cached_property
    def ledger(self) -> Ledger:
        return self._checkout.ledger

    @property
    def teams(self) -> list[str]:
        """Those that have pushed."""
        return sorted({entry.team for entry in self.ledger.find(SubmissionPushed)})

    @property
    def erasures(self) -> int:
        """How many there have been."""
        return len(self.ledger.find(Erasure))

    @cached_property
    def sets(self) -> dict[tuple[str, str], LabelledSet]:
        """By track and name. In a track, validation comes first."""
        order = self._checkout.rulebook.names()
        packages = sorted(
            (each for each in self._checkout.params.packages if each.track in order),
            key=lambda each: (order.index(each.track), is_test(each.set), each.set),
        )
        return {(each.track, each.set): LabelledSet(self._checkout, each) for each in packages}

    def board_of(self, labelled: LabelledSet, *, for_manager: bool) -> Board | None:
        """The leaderboard of one set."""
        tracks = self.tracks_for_managers if for_manager else self.tracks
        boards = (
            board for each in tracks if each.track == labelled.track_name for board in each.boards
        )
        return next((board for board in boards if board.set == labelled.name), None)

    def scores_of(self, result_path: str) -> list[RecordedScore]:
        """Each recorded score of one model, oldest first."""
        return [entry for entry, _ in reversed(self.history) if entry.result_path == result_path]

    def fate_of(self, upload: Upload) -> Fate:
        """What has become of a stored upload since."""
        params = self._checkout.params
        hashes = {upload.sha256, now := self.ledger.last_hash_of(upload.sha256)}
        sent = datetime.fromisoformat(upload.time)
        history = self.scores_of(upload.result_path or "")
        own = [
            each
            for each in history
            if self.ledger.last_hash_of(each.submission_sha256 or "") == now
        ]
        # What was current already has no score from after its upload.
        since = [each for each in own if datetime.fromisoformat(each.time) >= sent]
        was_current = bool(own) and not upload.is_new
        earlier = [each for each in own if each not in since]
        first = earlier[-1] if was_current and earlier else next(iter(since or own[-1:]), None)
        standing = [(each.result_path, each.sha256) for each in params.submissions]
        standing += [("", each.sha256) for each in params.packages]
        is_current = (upload.result_path or "", now) in standing
        retirements = (each for each in self.ledger.find(Retirement) if each.sha256 in hashes)
        retired = [each for each in retirements if datetime.fromisoformat(each.time) >= sent]
        is_scored_now = is_current and bool(own) and own[-1] is history[-1]
        return Fate(
            is_current,
            None if is_current or not retired else retired[-1],
            first,
            own[-1] if is_scored_now else None,
        )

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
