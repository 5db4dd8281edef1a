"""A progress bar for long work. Only our own commands turn it on, and only on a terminal."""

import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

SHOWS_PROGRESS = ContextVar("shows_progress", default=False)
PROGRESS_WORDS = ContextVar[Callable[[str], str]]("progress_words", default=str)  # translates


def tracked(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    """The same items, with a bar while they are used."""
    if total < 2 or not (SHOWS_PROGRESS.get() and sys.stderr.isatty()):
        return items
    from rich.console import Console
    from rich.progress import track

    title = PROGRESS_WORDS.get()(description)
    return track(items, title, total=total, console=Console(stderr=True), transient=True)
