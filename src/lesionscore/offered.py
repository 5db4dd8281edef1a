"""How a keyword of the Python interface is offered on the command line."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Offered:
    """An annotation of a keyword. The command's option is made from it and the keyword's type."""

    help: str
    form: str | None = None  # how a value is written
    flag: str | None = None  # where it is not the keyword's own name
