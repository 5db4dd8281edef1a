"""What can go wrong, in words that a user can act on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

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
    code: Code
    file: str
    cause: str
    fix: str
    row: int = 0
    case: str = ""

    def __str__(self) -> str:
        place = [
            self.file,
            f"row {self.row}" if self.row else "",
            f"case {self.case}" if self.case else "",
        ]
        return f"[{self.code}] {', '.join(filter(None, place))}: {self.cause}. Fix: {self.fix}."


class Failure(Exception):
    """A failure with a message for the user, who sees no traceback."""

    exit_status = 1


class WrongUsage(Failure):
    exit_status = 2


class Rejected(Failure):
    """Input that cannot be accepted, with every problem found in it."""

    exit_status = 3

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    @property
    def codes(self) -> list[str]:
        return sorted({problem.code for problem in self.problems})


class Frozen(Failure):
    exit_status = 4


class Unusable(Failure):
    """Content that cannot be used, raised by code that does not know which file it came from."""

    exit_status = 3

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause, self.fix = cause, fix

    def __str__(self) -> str:
        return f"{self.cause}. Fix: {self.fix}."


def refusal(file: object, cause: str, fix: str, *, code: Code = "schema", row: int = 0) -> Rejected:
    return Rejected([Problem(code, str(file), cause, fix, row)])


@contextmanager
def blaming(file: object, case: str = "") -> Iterator[None]:
    """Name the file that unusable content came from."""
    try:
        yield
    except Unusable as error:
        raise Rejected([Problem("schema", str(file), error.cause, error.fix, case=case)]) from None


class Problems(list[Problem]):
    """Gathers problems, so that one run lists them all."""

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except Rejected as rejected:
            self.extend(rejected.problems)

    def raise_any(self) -> None:
        if self:
            raise Rejected(self)
