"""One spelling for the names that people type in several ways."""

import re
import shlex
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache


def folded(text: str) -> str:
    """A class name in one spelling, for comparing names that people have typed.

    Letter case, character width, spaces, `_`, `/` and `-` do not count, and 2.0 is 2. Text that
    starts with `-` stays as it is, so that -1 does not become 1.

    >>> folded("Part Solid"), folded("２.0"), folded("-1")
    ('partsolid', '2', '-1')
    """
    if text.startswith("-"):
        return text
    plain = re.sub(r"[\s_/\-]+", "", unicodedata.normalize("NFKC", text)).casefold()
    return re.sub(r"^(\d+)[.,]0+$", r"\1", plain)


def spelt(text: str, spellings: Mapping[str, str]) -> str | None:
    """The class that a cell names, or None. `spellings` has each class by its `folded` spellings.

    A class may stand with its code, unless that code is another class's.

    >>> lobes = {"2": "2", "3": "3", "左中叶": "2"}
    >>> [spelt(text, lobes) for text in ("2左中叶", "左中叶（2）", "3.左中叶")]
    ['2', '2', None]
    """
    plain = folded(text)
    if plain in spellings:
        return spellings[plain]
    parts = re.fullmatch(r"(\d+)[.、:=(]?(\D.*?)\)?|(.+?)\((\w+)\)", plain)
    if not parts:
        return None
    first, second = filter(None, parts.groups())
    meant = {spellings[part] for part in (first, second) if part in spellings}
    is_named = all(part in spellings or part.isdecimal() for part in (first, second))
    return meant.pop() if len(meant) == 1 and is_named else None


@lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    """A header in its standard spelling. What follows a dot is a class, and keeps its spelling.

    >>> column_name("Case ID"), column_name("Density.PartSolid")
    ('case_id', 'density.PartSolid')
    """
    name, dot, rest = (
        unicodedata.normalize("NFKC", header).strip().strip("\ufeff\u200b").partition(".")
    )
    return re.sub(r"[\s\-_]+", "_", name.strip()).lower() + dot + rest.strip()


def first_few(names: Sequence[str], most: int) -> str:
    """A list for a message, which shows where it was cut.

    >>> first_few(["a", "b"], 2), first_few(["a", "b", "c"], 2)
    ('a, b', 'a, b…')
    """
    return ", ".join(names[:most]) + "…" * (len(names) > most)


def quoted(argument: str) -> str:
    """As it must be typed in a command. Windows knows only double quotes."""
    if re.fullmatch(r"[\w=+:./\\-]+", argument):
        return argument
    return f'"{argument}"' if sys.platform == "win32" else shlex.quote(argument)
