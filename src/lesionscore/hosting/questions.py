"""What a site asks a sender about the reading of plain files, and what the answers mean."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from lesionscore.errors import Unreadable, WrongUsage
from lesionscore.messages import Message

# A question's id is an option's flag, or one of these, a colon and the sender's own word.
COLUMN = "column"
CASE_COLUMN = "case-column"
VALUE = "value"  # with our column before the sender's word
NAME = "map"
NOT_USED = "-"
SUBGROUP = "subgroup"
YES = "yes"
MOST_CHARACTERS = 4000


class Choice(msgspec.Struct, frozen=True):
    """`title` is a message, or else the name of a class or an attribute."""

    value: str
    title: str = ""


class Question(msgspec.Struct, kw_only=True):
    """Without `choices`, its answer is typed. Only an `is_optional` one may stay empty."""

    id: str
    choices: list[Choice] = []
    examples: list[str] = []  # of the sender's own cells
    suggested: str = ""
    is_optional: bool = False
    is_pressing: bool = False  # a problem points to it
    is_remembered: bool = False  # its answer is the one from the last time

    @property
    def setting(self) -> str:
        return self.id.partition(":")[0]

    @property
    def subject(self) -> str:
        """The sender's own word that it is about, if any."""
        parts = self.id.split(":", 2 if self.setting == VALUE else 1)
        return parts[-1] if len(parts) > 1 else ""

    def checked(self, answer: str) -> str:
        """Raises `WrongUsage` for an answer that was not offered."""
        answer = answer.strip()[:MOST_CHARACTERS]
        is_offered = not self.choices or answer in (each.value for each in self.choices)
        if not (is_offered if answer else self.is_optional):
            raise WrongUsage(Message("Answer each question with one of its choices."))
        return answer


def _numbers(text: str) -> list[str]:
    return re.split(r"[\s,，、;；x×]+", text)


def _entries(text: str) -> list[str]:
    """One on each line, or several with commas between them.

    >>> _entries("1=2, 2=1"), _entries("a, b=c")
    (['1=2', ' 2=1'], ['a, b=c'])
    """
    return [
        entry
        for line in text.splitlines()
        for entry in (re.split("[,，;；]", line) if len(re.findall("[=＝]", line)) > 1 else [line])
    ]


def _pairs(text: str) -> dict[str, str]:
    lines = (re.split("[=＝]", line) for line in _entries(text) if line.strip())
    return {theirs.strip(): ours.strip() for theirs, ours in lines}


def _colours(text: str) -> dict[tuple[int, int, int], int]:
    colours = {}
    for colour, label in _pairs(text).items():
        red, green, blue = bytes.fromhex(colour.removeprefix("#"))
        colours[red, green, blue] = int(label)
    return colours


def _spacing(text: str) -> list[float]:
    steps = list(map(float, _numbers(text)))
    return steps * 2 if len(steps) == 1 else steps


# By its flag: each option that one answer gives, and how that is read.
OPTIONS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "coordinates": ("coordinates", str),
    "encoding": ("encoding", str),
    "zip-encoding": ("zip_encoding", str),
    "as-given": ("as_given", bool),
    "leave-out": ("leave_out", bool),
    "threshold": ("threshold", float),
    "threshold-of": ("thresholds", _pairs),
    "spacing": ("spacing", _spacing),
    "only": ("only", lambda text: list(map(int, _numbers(text)))),
    "ignore": ("ignore", int),
    "by": ("by", str),
    "name": ("name", str),
    "colour": ("colours", _colours),
    "section": ("section", str),
    "box-mode": ("box_mode", str),
    NAME: ("names", _pairs),
}


def answered(answers: Mapping[str, str], setting: str) -> dict[str, str]:
    """The answers about the sender's own words, by each word.

    >>> answered({"map:1": "liver", "map:2": "", "threshold": "0.5"}, "map")
    {'1': 'liver'}
    """
    start = f"{setting}:"
    own = {id_.removeprefix(start): answers[id_] for id_ in answers if id_.startswith(start)}
    return {word: answer for word, answer in own.items() if answer}


def _columns(roles: Mapping[str, str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for header, role in (each for each in roles.items() if each[1] != NOT_USED):
        for ours in [header] if role == SUBGROUP else role.split():
            if columns.setdefault(ours, header) != header:
                raise Unreadable(
                    Message(
                        "The columns {first!r} and {second!r} have one meaning. Change one of them "
                        "under --column.",
                        first=columns[ours],
                        second=header,
                    )
                )
    return columns


def options_in(answers: Mapping[str, str]) -> dict[str, Any]:
    """The reading options that some answers give. Raises `Unreadable` for a slip in one."""
    options: dict[str, Any] = {}
    for flag, (option, parse) in OPTIONS.items():
        try:
            options |= {option: parse(answers[flag])} if answers.get(flag) else {}
        except ValueError:
            raise Unreadable(
                Message(
                    "{typed!r} is not in the form that {option} takes.",
                    typed=answers[flag],
                    option=f"--{flag}",
                )
            ) from None
    renamed = {theirs: ours for theirs, ours in answered(answers, NAME).items() if theirs != ours}
    return options | {
        "names": renamed | options.get("names", {}),
        "columns": _columns(answered(answers, COLUMN)),
        "case_columns": _columns(answered(answers, CASE_COLUMN)),
    }


def values_in(answers: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """For each of our columns, what the sender's values mean."""
    values: dict[str, dict[str, str]] = {}
    for key, meaning in answered(answers, VALUE).items():
        column, _, theirs = key.partition(":")
        values.setdefault(column, {})[theirs] = "" if meaning == NOT_USED else meaning
    return values
