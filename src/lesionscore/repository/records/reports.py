"""The reports of a repository's current results, with what the repository knows about each."""

import shutil
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesionscore.errors import WrongUsage
from lesionscore.execution import content_key
from lesionscore.formats.files import write_atomically
from lesionscore.repository.pipeline.stage_folder import prune
from lesionscore.repository.records.history import current_scores, history, score_rows
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.params import details_of
from lesionscore.rules.names import NUMBERS, folder_of

if TYPE_CHECKING:
    from lesionscore.report.context import Context
    from lesionscore.scoring.result import Result

FILES = {"en": "report.html", "zh": "report.zh.html"}


def result_of(checkout: Checkout, unit: str) -> "Result":
    """With its case-level part where this clone has the one that belongs to the recorded score."""
    from lesionscore.scoring.result import Result

    recorded, details = (
        Result.read(checkout.root / "results" / unit),
        checkout.root / details_of(unit),
    )
    full = Result.read(details) if (details / "scores.json").is_file() else None
    return full if full and full.scores["provenance"] == recorded.scores["provenance"] else recorded


def find_unit(checkout: Checkout, name: str) -> str:
    """From a result's folder, or the end of its path, such as team/model."""
    scored = [unit for unit, scores in current_scores(checkout.root).items() if scores["metrics"]]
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
    checkout: Checkout, scores: dict[str, Any], past: list[dict[str, Any]] | None = None
) -> "Context":
    from lesionscore.report.context import Context
    from lesionscore.repository.intake.register import departures

    ledger, source, track = checkout.ledger, scores["provenance"], scores["track"]
    if not source["versioned"] or track not in NUMBERS:
        return Context()
    unit = f"{folder_of(track)}/{source['set']}/{source['team']}/{source['model']}"
    refused = [entry for entry in ledger.rejections() if entry["track"] == track]
    return Context(
        in_repository=True,
        versions=[
            entry
            for entry in reversed(history(checkout.git) if past is None else past)
            if entry["unit"] == unit
        ],
        rejections=dict(
            Counter(f"{entry['of']}: {code}" for entry in refused for code in entry["codes"])
        ),
        registration=ledger.last("registration", track=track),
        departures=departures(ledger, scores),
        test_runs=ledger.looks(track=track),
    )


def refresh_reports(checkout: Checkout) -> None:
    """Write again those whose score, or whose track's ledger, has changed."""
    folder, results, ledger = (
        checkout.root / "reports",
        current_scores(checkout.root),
        checkout.ledger,
    )
    scored, past = {unit: scores for unit, scores in results.items() if scores["metrics"]}, None
    prune(folder, scored, 4)
    for unit, scores in scored.items():
        own = ledger.find("rejection", "registration", "threshold", track=scores["track"])
        own += [
            entry for entry in ledger.find("submission", track=scores["track"]) if entry["look"]
        ]
        key, stamp = (
            content_key(scores, own, (checkout.root / details_of(unit)).is_dir()),
            folder / unit / ".key",
        )
        if not (
            stamp.is_file() and stamp.read_text() == key and (folder / unit / FILES["en"]).is_file()
        ):
            from lesionscore.report.page import Report

            shutil.rmtree(folder / unit, ignore_errors=True)
            past = history(checkout.git) if past is None else past
            report = Report(result_of(checkout, unit), context_of(checkout, scores, past))
            for language, name in FILES.items():
                write_atomically(folder / unit / name, report.html(language))
            write_atomically(stamp, key)
    if results:
        from lesionscore.report.rendering import index_page

        write_atomically(folder / "index.html", index_page(score_rows(results), FILES))
