"""The reports of a repository's current results, with what the repository knows about each."""

import shutil
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.errors import WrongUsage
from lesionscore.execution import content_key
from lesionscore.formats.files import file_sha256, write_atomically
from lesionscore.installation import SOURCE
from lesionscore.report.context import Context, PastScore, Registered, TestRun
from lesionscore.repository.intake.register import departures
from lesionscore.repository.pipeline.stage_folder import prune
from lesionscore.repository.records import entries
from lesionscore.repository.records.history import RecordedScore, current_scores, history
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.scoring.scores import Scores

FILES = {"en": "report.html", "zh": "report.zh.html"}
INDEX = "index.html"

if TYPE_CHECKING:
    from lesionscore.scoring.result import Result


def result_of(checkout: Checkout, unit: str) -> "Result":
    """With its case-level part, if this clone has the one that belongs to the recorded score."""
    from lesionscore.scoring.result import SCORES, Result

    recorded = Result.read(checkout.root / layout.RESULTS / unit)
    details = checkout.root / layout.details_of(unit)
    full = Result.read(details) if (details / SCORES).is_file() else None
    return full if full and full.summary.provenance == recorded.summary.provenance else recorded


def find_unit(checkout: Checkout, name: str) -> str:
    """A scored result, from its folder or from the end of its path, such as team/model."""
    scored = [unit for unit, scores in current_scores(checkout.root).items() if scores.metrics]
    ending = "/" + (Path(name).resolve().as_posix() if Path(name).is_dir() else name).strip("/")
    units = [unit for unit in scored if f"/{unit}".endswith(ending) or ending.endswith(f"/{unit}")]
    if len(units) != 1:
        raise WrongUsage(
            "\n  ".join(
                [f"{name!r} does not name one scored result. Choose from:", *(units or scored)]
            )
        )
    return units[0]


def context_of(
    checkout: Checkout, scores: Scores, past: list[RecordedScore] | None = None
) -> Context:
    """What the history and the ledger say of a result. `past` spares reading the history again."""
    source, track = scores.provenance, scores.track
    if not source.versioned:
        return Context()
    ledger, model = checkout.ledger, (track, source.set, source.team, source.model)
    versions = [
        PastScore(entry.rev, entry.time, entry.package, entry.counts, entry.metrics)
        for entry in reversed(history(checkout.git) if past is None else past)
        if (entry.track, entry.set, entry.team, entry.model) == model
    ]
    refused = [entry for entry in ledger.rejections() if entry.track == track]
    registered = None
    if entry := ledger.last(entries.Registration, track=track):
        registered = Registered(
            entry.time, entry.rules, entry.guideline, entry.test_freeze, entry.threshold_rule
        )
    return Context(
        in_repository=True,
        versions=versions,
        rejections=dict(
            Counter(f"{entry.of}: {code}" for entry in refused for code in entry.codes)
        ),
        registration=registered,
        departures=departures(ledger, scores),
        test_runs=[
            TestRun(run.time, run.set, run.team, run.model, run.look or 1, run.reason)
            for run in ledger.looks(track=track)
        ],
    )


def _report_code() -> list[str]:
    """The report is not in the scorer's fingerprint, so its own files show when it changed."""
    paths = (
        path for path in sorted((SOURCE / "report").rglob("*")) if "__pycache__" not in path.parts
    )
    return [file_sha256(path) for path in paths if path.is_file()]


def refresh_reports(checkout: Checkout) -> Path | None:
    """Write again each report whose score or ledger has changed. Returns the index, if any."""
    folder, results, ledger = (
        checkout.root / layout.REPORTS,
        current_scores(checkout.root),
        checkout.ledger,
    )
    scored, past, code = (
        {unit: scores for unit, scores in results.items() if scores.metrics},
        None,
        _report_code(),
    )
    prune(folder, scored)
    for unit, scores in scored.items():
        kinds = (entries.Rejection, entries.Registration, entries.ThresholdChosen)
        shown = [[entry.id for entry in ledger.find(kind, track=scores.track)] for kind in kinds]
        has_details = (checkout.root / layout.details_of(unit)).is_dir()
        key = content_key(scores, shown, ledger.looks(track=scores.track), has_details, code)
        stamp = folder / unit / ".key"
        if stamp.is_file() and stamp.read_text() == key and (folder / unit / FILES["en"]).is_file():
            continue
        from lesionscore.report.page import Report

        shutil.rmtree(folder / unit, ignore_errors=True)
        past = history(checkout.git) if past is None else past
        report = Report(result_of(checkout, unit), context_of(checkout, scores, past))
        for language, name in FILES.items():
            write_atomically(folder / unit / name, report.html(language))
        write_atomically(stamp, key)
    if not results:
        return None
    from lesionscore.report.rendering import index_page

    write_atomically(folder / INDEX, index_page(results, FILES))
    return folder / INDEX
