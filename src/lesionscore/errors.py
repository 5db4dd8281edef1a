"""What can go wrong, in words that a user can act on."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from lesionscore.messages import COMMA, Message, joined

Code = Literal[
    "unversioned_name",
    "rule_mismatch",
    "missing_checklist",
    "hash_mismatch",
    "unreviewed_lesion",
    "primary_lesion",
    "centre_mismatch",
    "unknown_case",
    "schema",
    "policy",
]


@dataclass(frozen=True, order=True)
class Problem:
    """One thing that is wrong with an input, and how to fix it.

    `row` counts from 1. A `row` of 0 or an empty `case` is left out of the message.

    >>> print(Problem("schema", "lesions.csv", "x is not a number", "write a number", row=3))
    [schema] lesions.csv, row 3: x is not a number. Fix: write a number.
    """

    code: Code
    file: str
    cause: str
    fix: str
    row: int = 0
    case: str = ""

    def __str__(self) -> str:
        place = [
            self.file,
            Message("row {row}", row=self.row) if self.row else "",
            Message("case {case}", case=self.case) if self.case else "",
        ]
        return Message(
            "[{code}] {place}: {cause}. Fix: {fix}.",
            code=self.code,
            place=joined(COMMA, filter(None, place)),
            cause=self.cause,
            fix=self.fix,
        )


class Failure(Exception):
    """A failure with a message for the user, who sees no traceback."""

    exit_status = 1


class Passing(Failure):
    """A failure that may be over in a moment, such as a remote that does not answer."""


class Busy(Passing):
    """Another command has the repository, and the caller would not wait for it."""


class WrongUsage(Failure):
    """The arguments or options of a command are wrong."""

    exit_status = 2


class NotFound(WrongUsage):
    """What was asked for is not there, or is not the caller's to know of."""


class Unreadable(WrongUsage):
    """The options do not fit the files. Unlike other wrong usage, only their sender can mend it."""


class Rejected(Failure):
    """Input that cannot be accepted, with every problem found in it."""

    exit_status = 3

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return joined("\n", self.problems)

    @property
    def codes(self) -> list[str]:
        """The distinct codes of the problems, sorted."""
        return sorted({problem.code for problem in self.problems})


class Frozen(Failure):
    """A submission is refused because its track is frozen."""

    exit_status = 4


class ModelsFailed(Failure):
    """The run published its results, but some models have none."""


class Unusable(Failure):
    """Content that cannot be used, raised by code that does not know which file it came from."""

    exit_status = 3

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return Message("{cause}. Fix: {fix}.", cause=self.cause, fix=self.fix)


def refusal(file: object, cause: str, fix: str, *, code: Code = "schema", row: int = 0) -> Rejected:
    """A `Rejected` with one problem, for the caller to raise."""
    return Rejected([Problem(code, str(file), cause, fix, row)])


@contextmanager
def blaming(file: object, case: str = "") -> Iterator[None]:
    """Turn `Unusable` into `Rejected`, naming the file and case that the content came from."""
    try:
        yield
    except Unusable as error:
        raise Rejected([Problem("schema", str(file), error.cause, error.fix, case=case)]) from None


class Problems(list[Problem]):
    """Gathers problems, so that one run lists them all."""

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Catch a `Rejected` from the block, and add its problems to this list."""
        try:
            yield
        except Rejected as rejected:
            self.extend(rejected.problems)

    def raise_any(self) -> None:
        """Raise `Rejected` with all the problems, if there are any."""
        if self:
            raise Rejected(self)


def describe(error: BaseException) -> str:
    """A failure for the user to read. A full disk or memory gets its fix too."""
    if isinstance(error, MemoryError):
        return Message("The machine ran out of memory. Use fewer --workers, or split the input.")
    if not isinstance(error, OSError):
        return str(error)
    fix = Message("Check the path and its permissions")
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        fix = Message("Free some space")
    elif isinstance(error, PermissionError) and sys.platform == "win32":
        fix = Message("If a program such as Excel has it open, close it there")
    file = error.filename or Message("A file")
    cause = (error.strerror or str(error)).rstrip(".。")
    return Message(
        "{file}: {cause}. {fix}, then run the command again.", file=file, cause=cause, fix=fix
    )
