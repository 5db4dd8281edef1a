"""Names that every clone can make a folder of, on Windows and macOS too."""

import re
import unicodedata
from collections.abc import Iterable

from lesionscore.errors import Problem
from lesionscore.messages import Message

RESERVED = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?", re.IGNORECASE)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def name_problems(file: str, what: str, name: str, taken: Iterable[str]) -> list[Problem]:
    """A problem if Windows reserves the name, or if it differs from a taken one in case alone."""
    taken = set(taken)
    if name in taken:
        return []
    if RESERVED.fullmatch(name):
        cause = Message(
            "Windows cannot make a folder for the {what} {name!r}", what=what, name=name
        )
        return [Problem("policy", file, cause, Message("choose another name"))]
    return [
        Problem(
            "policy",
            file,
            Message(
                "the {what} {name!r} differs from {other!r} only in case, and Windows and macOS "
                "would take them for one",
                what=what,
                name=name,
                other=other,
            ),
            Message("write {other!r}, or choose another name", other=other),
        )
        for other in sorted(taken)
        if _folded(other) == _folded(name)
    ]
