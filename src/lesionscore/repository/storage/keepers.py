"""The parts of the product that keep cases in the site's records: uploads and label review.

They are built on the repository, so it cannot import them. Yet an erasure must reach them from any
command or flow. So each registers itself as an entry point, in `pyproject.toml`.
"""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from lesionscore.errors import Failure
from lesionscore.messages import Message
from lesionscore.repository.storage.site_database import has_site

if TYPE_CHECKING:
    from lesionscore.inputs.contents import Package

ENTRY_POINTS = "lesionscore.keepers"


class Keeper(Protocol):
    """What an erasure, or the push of a draft, asks of each."""

    def forget_erased(self, root: Path, folders: Collection[str]) -> None:
        """Remove the erased cases. `folders` are the stored versions that have changed."""

    def tracks_waiting_with(self, root: Path, case: str) -> set[str]:
        """The tracks for which it holds a case that is not stored yet."""

    def mentions(self, root: Path, case: str) -> bool:
        """Whether a message that it keeps names a case."""

    def overtaken_cases(self, root: Path, draft: "Package", last_answer: int) -> list[str]:
        """Those in which a later answer has altered a change of a review's draft."""


def keepers_in(root: Path) -> list[Keeper]:
    """There are none in a clone that has never had a site."""
    if not has_site(root):
        return []
    from importlib.metadata import entry_points

    keepers = [entry.load()() for entry in entry_points(group=ENTRY_POINTS)]
    if not keepers:
        raise Failure(Message("The site's records cannot be reached. Install lesionscore again."))
    return keepers
