"""One spelling for the names that people type in several ways."""

import re
import unicodedata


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
