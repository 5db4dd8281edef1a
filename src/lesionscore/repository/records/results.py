"""Finding a repository's current results, and their cases' images."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.errors import WrongUsage
from lesionscore.formats.files import write_atomically
from lesionscore.repository.records.history import current_scores
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.checkout import Checkout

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
    if not scored:
        raise WrongUsage(
            f"{name!r} is no folder, and nothing is scored yet. Run `lesionscore run`."
        )
    if len(units) != 1:
        raise WrongUsage(
            "\n  ".join(
                [f"{name!r} does not name one scored result. Choose from:", *(units or scored)]
            )
        )
    return units[0]


def images_of(root: Path, track: str, set_name: str) -> Path | None:
    """The folder of a set's images, if this clone has one."""
    folder, ignore_all = (
        root / layout.IMAGES / track / set_name,
        root / layout.IMAGES / ".gitignore",
    )
    if not folder.is_dir():
        return None
    if not ignore_all.exists():
        write_atomically(ignore_all, "*\n")
    return folder
