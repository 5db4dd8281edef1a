"""The patterns that a Unix shell fills in, and that Windows leaves to each program."""

import glob
from collections.abc import Iterable
from pathlib import Path


def expanded(arguments: Iterable[str]) -> list[str]:
    """Only `*` and `?` are wild, since no name on Windows can hold them.

    Typer would also take `model[v2]` for a pattern, and give `modelv` in its place.
    """
    found = []
    for typed in arguments:
        argument = str(Path(typed).expanduser()) if typed.startswith(("~/", "~\\")) else typed
        is_pattern = "*" in argument or "?" in argument
        # Path.glob takes no absolute pattern.
        pattern = argument.replace("[", "[[]")
        matches = glob.glob(pattern, recursive=True) if is_pattern else []  # noqa: PTH207
        found += sorted(matches) or [argument]
    return found
