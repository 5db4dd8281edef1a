"""The leaderboards of a repository: its current models, and no retired one."""

from collections import Counter
from contextlib import suppress

import msgspec

from lesionscore import __version__
from lesionscore.errors import Failure
from lesionscore.execution import content_key
from lesionscore.formats.files import write_atomically
from lesionscore.inputs.manifests import is_test
from lesionscore.report import leaderboard
from lesionscore.report.leaderboard import Board, Entry, Standing, TrackBoards
from lesionscore.repository.intake.register import departures
from lesionscore.repository.pipeline.quality import is_current
from lesionscore.repository.records.results import result_of
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import CurrentSubmission, Params
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores


def boards_of(
    checkout: Checkout,
    results: dict[str, Scores],
    *,
    may_compare: bool = True,
    for_managers: bool = False,
) -> list[TrackBoards]:
    """Of every track that has a package, a model, a freeze or a rejection.

    Unless it `may_compare`, only what an earlier call found is said of who is level with a leader.
    On a test set that is no part of the release (HID-1), and so it is only `for_managers`.
    """
    params = checkout.params
    ledger = checkout.ledger
    found = []
    rejections = ledger.rejections()
    for track in dict.fromkeys([*checkout.rulebook.names(), *(each.track for each in rejections)]):
        sets = {each.set for each in params.packages if each.track == track}
        sets |= {each.set for each in params.submissions if each.track == track}
        boards = [_board(params, ledger, results, track, name) for name in sorted(sets)]
        for board in boards:
            if for_managers or not is_test(board.set):
                _add_standings(checkout, board, results, may_compare)
        codes = Counter(code for each in rejections if each.track == track for code in each.codes)
        freeze = ledger.freeze(track)
        if boards or codes or freeze:
            found.append(TrackBoards(track, boards, freeze.time if freeze else None, dict(codes)))
    return found


def _entry(
    model: CurrentSubmission, scores: Scores | None, params: Params, ledger: Ledger
) -> Entry:
    entry = Entry(model.result_path, model.team, model.model)
    is_fresh = scores is not None and is_current(scores, model, params)
    if scores is None or not scores.is_scored:
        entry.marks = [scores.status if scores and is_fresh else "pending"]
        entry.codes = list(scores.codes or ()) if scores and is_fresh else []
        return entry
    kinds = {departure.kind for departure in departures(ledger, scores)}
    values = scores.values
    limits = params.entry_gates.get(scores.track, {})
    entry.failed_gates = [
        name
        for name, least in limits.items()
        if (value := values.get(name)) is not None and value < least
    ]
    marks = {
        "under_a_gate": bool(entry.failed_gates),
        "stale": not is_fresh,
        "incomplete": "incomplete" in scores.flags,
        "missing_cases": "missing_cases" in scores.flags,
        "withheld": bool(scores.release) and scores.headline is None,
        "before_erasure": "before_erasure" in scores.flags,
        "synthetic": scores.provenance.synthetic,
        "not_for_release": bool(kinds & {"rules", "guideline"}),
        "departs": bool(kinds - {"rules", "guideline"}),
    }
    entry.marks = [mark for mark, applies in marks.items() if applies]
    entry.has_report = True
    return entry


def _board(
    params: Params, ledger: Ledger, results: dict[str, Scores], track: str, set_name: str
) -> Board:
    entries = [
        _entry(model, results.get(model.result_path), params, ledger)
        for model in params.submissions
        if (model.track, model.set) == (track, set_name)
    ]
    scored = [entry for entry in entries if entry.has_report]
    fresh = [entry for entry in scored if "stale" not in entry.marks]
    headlines = Counter(results[entry.result_path].headline for entry in fresh or scored)
    del headlines[None]  # a release may hide its headline
    metric = max(headlines, key=headlines.__getitem__, default=None)
    for entry in scored:
        entry.figure = results[entry.result_path].metrics.get(metric or "")
    package = params.package(track, set_name)
    looks = Counter(look.team for look in ledger.looks(track=track, set=set_name))
    name = package.name if package else None
    return Board(set_name, name, metric, leaderboard.ranked(entries), dict(looks))


def _add_standings(
    checkout: Checkout, board: Board, results: dict[str, Scores], may_compare: bool
) -> None:
    contenders = [entry for entry in board.entries if entry.rank]
    if board.metric and len(contenders) > 1:
        best = {
            each.result_path: results[each.result_path]
            for each in contenders[: leaderboard.MOST_COMPARED]
        }
        standings = _standings(checkout, best, board.metric, may_compare)
        for entry in contenders:
            entry.standing = (
                "leader" if entry.rank == 1 else standings.get(entry.result_path, "unknown")
            )


def _standings(
    checkout: Checkout, scores: dict[str, Scores], metric: str, may_compare: bool
) -> dict[str, Standing]:
    """The test needs case-level results, which a team's clone has only for its own models."""
    result_paths = [
        result_path
        for result_path in scores
        if (checkout.root / layout.details_of(result_path)).is_dir()
    ]
    if len(result_paths) < 2 or result_paths[0] != next(iter(scores)):
        return {}
    key = content_key(
        [scores[result_path].provenance for result_path in result_paths], metric, __version__
    )
    board = ResultPlace.at(result_paths[0]).board
    kept = checkout.root / layout.STANDINGS / f"{board.track_folder}-{board.set}"
    with suppress(OSError, msgspec.DecodeError):
        known_key, known = msgspec.json.decode(
            kept.read_bytes(), type=tuple[str, dict[str, Standing]]
        )
        if known_key == key:
            return known
    if not may_compare:
        return {}
    try:
        found = leaderboard.standings(
            {result_path: result_of(checkout, result_path) for result_path in result_paths}, metric
        )
    except Failure:
        return {}
    write_atomically(kept, msgspec.json.encode([key, found]))
    return found
