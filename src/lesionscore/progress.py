"""A progress bar for long work. Only our own commands turn it on, and only on a terminal."""

import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import TypeVar

from lesionscore.language import requested_words

Item = TypeVar("Item")

SHOWS_PROGRESS = ContextVar("shows_progress", default=False)


def tracked(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    """The same items, with a bar while they are used."""
    if total < 2 or not (SHOWS_PROGRESS.get() and sys.stderr.isatty()):
        return items
    from rich.console import Console
    from rich.progress import track

    title = requested_words().message(description)
    return track(items, title, total=total, console=Console(stderr=True), transient=True)
