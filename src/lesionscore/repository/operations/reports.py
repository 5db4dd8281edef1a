"""The reports of a repository's current results, with what the repository knows about each.

Pages that hold test labels lie under `hidden/`. Those under `reports/shareable/` hold no case.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from urllib.parse import quote

from lesionscore.execution import content_key
from lesionscore.formats.files import file_sha256, write_atomically
from lesionscore.installation import SOURCE
from lesionscore.language import CATALOGUES, LANGUAGES, Words, requested_words
from lesionscore.messages import Message
from lesionscore.repository.operations.report_context import context_of, from_the_ledger
from lesionscore.repository.pipeline.quality import is_current
from lesionscore.repository.pipeline.stage_folder import prune, runner_for
from lesionscore.repository.records.attempts import rates_in
from lesionscore.repository.records.history import (
    RecordedScore,
    as_released,
    current_scores,
    history,
)
from lesionscore.repository.records.results import images_of, result_of
from lesionscore.repository.records.verdicts import rivals_in
from lesionscore.repository.storage import entries, layout
from lesionscore.repository.storage.journal import content_of
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.repository.storage.site_database import has_site
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import Scores

FILES = {language: Words(language).file_name("report") for language in LANGUAGES}
REJECTIONS = {language: Words(language).file_name("rejections") for language in LANGUAGES}
INDEXES = {language: Words(language).file_name("index") for language in LANGUAGES}
STAMPS = f"{layout.STATE}/report-keys"


MOST_PATHS = 50  # that Git is asked for by name. For more, the whole history is read.


@dataclass(frozen=True)
class _Due:
    """The pages of one result, which are to be written."""

    root: Path
    result_path: str
    forms: dict[str, str]  # by the folder that gets each
    images: Path | None
    key: str
    past: list[RecordedScore]


def _write(due: _Due) -> None:
    from lesionscore.report.page import Report
    from lesionscore.scoring.results.result import Result

    checkout = Checkout(due.root, actor="reports")
    result = result_of(checkout, due.result_path)
    context = context_of(checkout, result, due.past)
    report = Report(result, context, images=due.images if result.outcomes else None)
    forms = {"whole": report, "shareable": report.shareable_copy(), "team": report.team_copy()}
    if ResultPlace.at(due.result_path).board.is_test:
        # What others see is made from the recorded release alone, as in a team's own clone.
        recorded = Result.read(due.root / layout.RESULTS / due.result_path).summary
        release = Result(as_released(recorded), result.rules)
        of_release = context_of(checkout, release, due.past)
        forms["shareable"] = Report(release, of_release, shareable=True)
    pages = {
        (form, language): forms[form].html(language)
        for form in set(due.forms.values())
        for language in FILES
    }
    for top, form in due.forms.items():
        for language, name in FILES.items():
            write_atomically(due.root / top / due.result_path / name, pages[form, language])
    write_atomically(due.root / STAMPS / due.result_path / "key", due.key)


@cache
def report_code() -> list[str]:
    """The report is not in the scorer's fingerprint, so its own files show when it changed."""
    paths = [*sorted((SOURCE / "report").rglob("*.*")), *sorted(CATALOGUES.rglob("*.mo"))]
    return [file_sha256(path) for path in paths if "__pycache__" not in path.parts]


def pictures_key(images: Path | None) -> str:
    """It changes with the images in a folder."""
    paths = sorted(images.iterdir()) if images else []
    return content_key([(path.name, path.stat().st_mtime_ns) for path in paths if path.exists()])


def _all_due(checkout: Checkout, results: dict[str, Scores]) -> Iterator[_Due]:
    """Those whose pages are absent, or rest on something that has changed."""
    root = checkout.root
    ledger = checkout.ledger
    params = checkout.params
    current = {entry.result_path: entry for entry in params.submissions}
    code = content_key(report_code())
    is_hosted = has_site(root)
    key_of_pictures = cache(pictures_key)
    for result_path, scores in results.items():
        if not scores.is_scored:
            continue
        board = ResultPlace.at(result_path).board
        # The details in this clone may be those of an earlier score, until the next pull.
        whole_scores = root / layout.details_of(result_path) / "scores.json"
        details = whole_scores.is_file() and file_sha256(whole_scores)
        forms = {
            layout.SHAREABLE: "shareable",
            layout.REPORTS: "shareable" if board.is_test else "whole",
        }
        if board.is_test and details:
            forms[layout.TEST_REPORTS] = "whole"
        if not board.is_test and is_hosted:
            forms[layout.TEAM_REPORTS] = "team"
        images = images_of(root, scores.track, board.set) if details else None
        registrations = ledger.find(entries.Registration, track=scores.track)
        rivals = [results.get(f"{board.path}/{model}") for model in rivals_in(registrations)]
        entry = current.get(result_path)
        key = content_key(
            scores,
            from_the_ledger(ledger, scores, whole_track=False),
            [each.id for each in registrations],
            [rival and rival.provenance for rival in rivals],
            details,
            bool(entry and is_current(scores, entry, params)),
            key_of_pictures(images),
            code,
        )
        pages = (root / top / result_path / name for top in forms for name in FILES.values())
        are_there = all(page.is_file() and page.stat().st_size for page in pages)
        if not (are_there and content_of(root / STAMPS / result_path / "key") == key.encode()):
            yield _Due(root, result_path, forms, images, key, [])


def _write_all(checkout: Checkout, due: list[_Due]) -> None:
    named = [layout.scores_path(each.result_path) for each in due]
    past = defaultdict(list)
    for score in history(
        checkout.git, paths=named if len(due) <= MOST_PATHS else [layout.RESULTS], released=True
    ):
        past[score.result_path].append(score)
    tasks = (replace(each, past=past[each.result_path]) for each in due)
    with runner_for(checkout.root, checkout.params) as runner:
        list(runner.map(_write, tasks, len(due), Message("Writing reports")))


def refresh_reports(checkout: Checkout) -> Path | None:
    """Write again each report whose score or ledger has changed. Returns the index, if any."""
    from lesionscore.report.page_words import PageWords
    from lesionscore.report.rendering import rendered
    from lesionscore.repository.operations.boards import boards_of

    root = checkout.root
    results = current_scores(checkout.root)
    scored = {result_path: scores for result_path, scores in results.items() if scores.is_scored}
    for top in (layout.REPORTS, layout.SHAREABLE, layout.TEST_REPORTS, layout.TEAM_REPORTS):
        prune(root / top, scored)
    if due := list(_all_due(checkout, results)):
        _write_all(checkout, due)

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
