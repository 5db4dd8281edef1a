"""Finding a repository's current results, and their cases' images."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.errors import Failure, WrongUsage
from lesionscore.formats.files import write_atomically
from lesionscore.messages import Message, joined
from lesionscore.repository.records.history import current_scores, parsed
from lesionscore.repository.storage import layout
from lesionscore.repository.syncing.checkout import Checkout

if TYPE_CHECKING:
    from lesionscore.scoring.results.result import Result
    from lesionscore.scoring.results.scores import Scores


def result_of(checkout: Checkout, result_path: str) -> "Result":
    """With its case-level part, if this clone has the one that belongs to the recorded score."""
    from lesionscore.scoring.results.result import SCORES, Result

    recorded = Result.read(checkout.root / layout.RESULTS / result_path)
    details = checkout.root / layout.details_of(result_path)
    full = Result.read(details) if (details / SCORES).is_file() else None
    if full and full.summary.provenance.is_same_scoring(recorded.summary.provenance):
        return full
    return recorded


def whole_scores_at(checkout: Checkout, commit: str, result_path: str) -> "Scores | None":
    """A past test result as a whole, if this clone can read the hidden details."""
    from lesionscore.scoring.results.result import SCORES

    path = layout.details_of(result_path)
    if not checkout.versions.reaches(path):
        return None
    try:
        entry, files = checkout.versions.files_of(path, commit)
        return parsed(checkout.store.cached(entry, files[SCORES]).read_bytes())
    except (Failure, KeyError):
        return None


def find_result(checkout: Checkout, name: str) -> str:
    """A scored result, from its folder or from the end of its path, such as team/model."""
    scored = [
        result_path
        for result_path, scores in current_scores(checkout.root).items()
        if scores.is_scored
    ]
    ending = "/" + (Path(name).resolve().as_posix() if Path(name).is_dir() else name).strip("/")
    result_paths = [
        result_path
        for result_path in scored
        if f"/{result_path}".endswith(ending) or ending.endswith(f"/{result_path}")
    ]
    if not scored:
        raise WrongUsage(
            Message(
                "{name!r} is no folder, and nothing is scored yet. Run `lesionscore run`.",
                name=name,
            )
        )
    if len(result_paths) != 1:
        raise WrongUsage(
            joined(
                "\n  ",
                [
                    Message("{name!r} does not name one scored result. Choose from:", name=name),
                    *(result_paths or scored),
                ],
            )
        )
    return result_paths[0]


def images_of(root: Path, track: str, set_name: str) -> Path | None:
    """The folder of a set's images, if this clone has one."""
    folder = root / layout.IMAGES / track / set_name
    ignore_all = root / layout.IMAGES / ".gitignore"
    if not folder.is_dir():
        return None
    if not ignore_all.exists():
        write_atomically(ignore_all, "*\n")
    return folder
