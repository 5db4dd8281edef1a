"""One spelling for the names that people type in several ways."""

import re
import unicodedata


def folded(text: str) -> str:
    """A class name without the differences that typing makes: case, width, spaces, and 2.0 for 2.

    >>> folded("Part Solid"), folded("２.0"), folded("-1")
    ('partsolid', '2', '-1')
    """
    if text.startswith("-"):
        return text
    plain = re.sub(r"[\s_/\-]+", "", unicodedata.normalize("NFKC", text)).casefold()
    return re.sub(r"^(\d+)[.,]0+$", r"\1", plain)
