"""Names that every system can make a file or a folder of, on Windows and macOS too."""

import re
import unicodedata
from collections.abc import Iterable

from lesionscore.errors import Problem, Rejected
from lesionscore.formats.files import composed
from lesionscore.messages import Message

RESERVED = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?", re.IGNORECASE)
FORBIDDEN = re.compile(r'[/\\:*?"<>|\x00-\x1f]')
MAX_BYTES = 200


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def windows_refuses(name: str) -> bool:
    """Whether no file or folder can have this name on Windows.

    >>> windows_refuses("NUL.nrrd"), windows_refuses("10:30.png"), windows_refuses("null.nrrd")
    (True, True, False)
    """
    return bool(RESERVED.fullmatch(name) or FORBIDDEN.search(name))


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


def file_stem(case: str, file: str = "masks") -> str:
    """The case's id, if it is safe as a file name. Raises `Rejected` if not.

    >>> file_stem("case-001")
    'case-001'
    """
    is_hidden = case.startswith((".", "~$"))
    if not case or is_hidden or windows_refuses(case) or len(case.encode()) > MAX_BYTES:
        cause = Message("the case's id cannot be a file name on every system")
        raise Rejected([Problem("schema", file, cause, Message("rename the case"), case=case)])
    return case


class FileStems:
    """The ids that name files in one folder. No file may take another's place, on any system."""

    def __init__(self, file: str = "masks") -> None:
        self._file = file  # for messages
        self._taken: dict[str, str] = {}

    def of(self, case: str) -> str:
        """As `file_stem`. It also refuses an id that Windows would take for an earlier one."""
        # Windows drops the dots and spaces that end a folder's name.
        other = self._taken.setdefault(composed(case).lower().rstrip(". "), case)
        if other != case:
            cause = Message(
                "Windows or macOS would give it the same file as the case {other!r}", other=other
            )
            raise Rejected([Problem("schema", self._file, cause, Message("rename one"), case=case)])
        return file_stem(case, self._file)
