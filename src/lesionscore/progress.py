"""A progress bar for long work. Only our own commands turn it on, and only on a terminal."""

import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

# A command that wants bars sets this to what puts a bar's title into the user's language.
TITLE_OF_BAR = ContextVar[Callable[[str], str] | None]("title_of_bar", default=None)


def tracked(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    """The same items, with a bar while they are used."""
    title_of = TITLE_OF_BAR.get()
    if total < 2 or not (title_of and sys.stderr.isatty()):
        return items
    from rich.console import Console
    from rich.progress import track

    title = title_of(description)
    return track(items, title, total=total, console=Console(stderr=True), transient=True)
