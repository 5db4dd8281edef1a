"""The reports of a repository's current results, with what the repository knows about each.

Pages that hold test labels lie under `hidden/`. Those under `reports/shareable/` hold no case.
"""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from lesionscore.execution import content_key
from lesionscore.formats.files import file_sha256, write_atomically
from lesionscore.installation import SOURCE
from lesionscore.language import CATALOGUES, LANGUAGES, Words, requested_words
from lesionscore.report.context import Context, PastScore, Registered, TestRun
from lesionscore.repository.intake.register import departures
from lesionscore.repository.pipeline.quality import is_current
from lesionscore.repository.pipeline.stage_folder import prune
from lesionscore.repository.records.attempts import rates_in
from lesionscore.repository.records.history import (
    RecordedScore,
    as_released,
    current_scores,
    history,
)
from lesionscore.repository.records.results import images_of, result_of
from lesionscore.repository.records.verdicts import has_targets, registered_verdicts
from lesionscore.repository.storage import entries, layout
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.repository.storage.site_database import has_site
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores, Verdict

FILES = {language: Words(language).file_name("report") for language in LANGUAGES}
REJECTIONS = {language: Words(language).file_name("rejections") for language in LANGUAGES}
INDEXES = {language: Words(language).file_name("index") for language in LANGUAGES}
STAMPS = f"{layout.STATE}/report-keys"

if TYPE_CHECKING:
    from lesionscore.scoring.results.result import Result


def verdicts_of(checkout: Checkout, result: "Result") -> list[Verdict]:
    """On the registered targets, with the current results as rivals."""
    scores = result.summary

    def on_same_set(model: str) -> "Result | None":
        for result_path, other in current_scores(checkout.root).items():
            source = other.provenance
            place = other.track, source.set, f"{source.team}/{source.model}"
            if place == (scores.track, scores.provenance.set, model):
                return result_of(checkout, result_path)
        return None

    return registered_verdicts(checkout.ledger, result, on_same_set)


def _is_stale(checkout: Checkout, scores: Scores) -> bool:
    params = checkout.params
    source = scores.provenance
    model = scores.track, source.set, source.team, source.model
    return not any(
        is_current(scores, each, params)
        for each in params.submissions
        if (each.track, each.set, each.team, each.model) == model
    )


def context_of(
    checkout: Checkout, result: "Result", past: list[RecordedScore] | None = None
) -> Context:
    """What the history and the ledger say of a result. `past` spares reading the history again."""
    scores = result.summary
    source = scores.provenance
    track = scores.track
    if not source.versioned:
        return Context()
    ledger = checkout.ledger
    model = (track, source.set, source.team, source.model)
    of_this_model = [
        entry
        for entry in reversed(history(checkout.git, released=True) if past is None else past)
        if (entry.track, entry.set, entry.team, entry.model) == model
    ]
    versions = [
        PastScore(
            now.rev, now.time, now.package, now.counts, now.metrics, now.changes_since(before)
        )
        for before, now in zip([*of_this_model[:1], *of_this_model], of_this_model, strict=False)
    ]
    refused = [entry for entry in ledger.rejections() if entry.track == track]
    registered = None
    if entry := ledger.last(entries.Registration, track=track):
        registered = Registered(
            entry.time,
            entry.rules,
            entry.guideline,
            entry.test_freeze,
            entry.threshold_rule,
            entry.baseline,
        )
    return Context(
        is_stale=_is_stale(checkout, scores),
        versions=versions,
        rejections=dict(Counter(code for entry in refused for code in entry.codes)),
        registration=registered,
        departures=departures(ledger, scores),
        verdicts=verdicts_of(checkout, result) if has_targets(ledger, track) else [],
        test_runs=[
            TestRun(run.time, run.set, run.team, run.model, run.look or 1, run.reason)
            for run in ledger.looks(track=track)
        ],
    )


class _Pages:
    """Writes the pages of one result after another."""

    def __init__(self, checkout: Checkout, results: dict[str, Scores]) -> None:
        self._checkout = checkout
        self._results = results
        self._ledger = checkout.ledger
        # The report is not in the scorer's fingerprint, so its own files show when it changed.
        paths = [*sorted((SOURCE / "report").rglob("*.*")), *sorted(CATALOGUES.rglob("*.mo"))]
        self._code = [file_sha256(path) for path in paths if "__pycache__" not in path.parts]

    @cached_property
    def _past(self) -> list[RecordedScore]:
        return history(self._checkout.git, released=True)

    def refresh(self, result_path: str, scores: Scores) -> None:
        root = self._checkout.root
        ledger = self._ledger
        has_details = (root / layout.details_of(result_path)).is_dir()
        board = ResultPlace.at(result_path).board
        # The form that each folder gets.
        folders = {
            layout.SHAREABLE: "shareable",
            layout.REPORTS: "shareable" if board.is_test else "whole",
        }
        if board.is_test and has_details:
            folders[layout.TEST_REPORTS] = "whole"
        if not board.is_test and has_site(root):
            folders[layout.TEAM_REPORTS] = "team"
        kinds = (entries.Rejection, entries.Registration, entries.ThresholdChosen)
        shown = [[entry.id for entry in ledger.find(kind, track=scores.track)] for kind in kinds]
        # A target may rest on another model's result.
        others = self._results.values() if has_targets(ledger, scores.track) else ()
        rivals = [other.provenance for other in others if other.track == scores.track]
        images = images_of(root, scores.track, board.set) if has_details else None
        pictures = (
            [
                (path.name, path.stat().st_mtime_ns)
                for path in sorted(images.iterdir())
                if path.exists()
            ]
            if images
            else []
        )
        looks = ledger.looks(track=scores.track)
        # The details in this clone may be those of an earlier score, until the next pull.
        whole_scores = root / layout.details_of(result_path) / "scores.json"
        details = whole_scores.is_file() and file_sha256(whole_scores)
        is_stale = _is_stale(self._checkout, scores)
        key = content_key(scores, shown, rivals, looks, details, is_stale, pictures, self._code)
        stamp = root / STAMPS / result_path / "key"
        are_there = all((root / top / result_path / FILES["en"]).is_file() for top in folders)
        if are_there and stamp.is_file() and stamp.read_text() == key:
            return
        from lesionscore.report.page import Report
        from lesionscore.scoring.results.result import Result

        result = result_of(self._checkout, result_path)
        context = context_of(self._checkout, result, self._past)
        report = Report(result, context, images=images if result.outcomes else None)
        forms = {"whole": report, "shareable": report.shareable_copy(), "team": report.team_copy()}
        if board.is_test:
            # What others see is made from the recorded release alone, as in a team's own clone.
            release = Result(as_released(scores), result.rules)
            of_release = context_of(self._checkout, release, self._past)
            forms["shareable"] = Report(release, of_release, shareable=True)
        pages = {
            (form, language): forms[form].html(language)
            for form in set(folders.values())
            for language in FILES
        }
        for top, form in folders.items():
            for language, name in FILES.items():
                write_atomically(root / top / result_path / name, pages[form, language])
        write_atomically(stamp, key)


def refresh_reports(checkout: Checkout) -> Path | None:
    """Write again each report whose score or ledger has changed. Returns the index, if any."""
    from lesionscore.report.page_words import PageWords
    from lesionscore.report.rendering import rendered
    from lesionscore.repository.operations.boards import boards_of

    root = checkout.root
    results = current_scores(checkout.root)
    pages = _Pages(checkout, results)
    scored = {result_path: scores for result_path, scores in results.items() if scores.is_scored}
    for top in (layout.REPORTS, layout.SHAREABLE, layout.TEST_REPORTS, layout.TEAM_REPORTS):
        prune(root / top, scored)
    for result_path, scores in scored.items():
        pages.refresh(result_path, scores)

    rates = rates_in(checkout.ledger)
    if not (results or rates.total.attempts):
        return None
    released = {result_path: as_released(scores) for result_path, scores in results.items()}
    tracks = dict.fromkeys((layout.REPORTS, layout.SHAREABLE), boards_of(checkout, released))
    tracks[layout.TEST_REPORTS] = boards_of(checkout, released, for_managers=True)
    for language, index in INDEXES.items():
        say = PageWords(language)
        page = rendered("rejections.html", say, rates=rates)
        write_atomically(root / layout.REPORTS / REJECTIONS[language], page)
        for top in (layout.REPORTS, layout.SHAREABLE, layout.TEST_REPORTS):
            present = {result_path for result_path in scored if (root / top / result_path).is_dir()}
            if present or top != layout.TEST_REPORTS:
                page = rendered(
                    "index.html",
                    say,
                    tracks=tracks[top],
                    links={
                        result_path: f"{quote(result_path)}/{FILES[language]}"
                        for result_path in present
                    },
                    indexes=INDEXES,
                    rejections=REJECTIONS[language] if top == layout.REPORTS else None,
                )
                write_atomically(root / top / index, page)
    return root / layout.REPORTS / INDEXES[requested_words().language] if results else None
