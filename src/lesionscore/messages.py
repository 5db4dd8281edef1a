"""A message is a template and its facts. It is put into a language only where it is shown.

`Message` is also its own English text, so it goes wherever a `str` does. An f-string or `str.join`
gives plain text, which stays English. Combine messages as facts of another, with `+`, or with
`joined`.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

# As in `str.format`. Any other braces are text.
BLANK = re.compile(r"\{(?P<name>\w+)(?P<quoted>!r)?(?::(?P<form>[^{}\s]+))?\}")


class Message(str):
    """A fact is a user's own word, which is never translated, or else another message.

    >>> message = Message("{count:,} rows of {file!r} are empty", count=1200, file="a.csv")
    >>> print(message)
    1,200 rows of 'a.csv' are empty
    >>> message.facts
    {'count': '1,200', 'file': "'a.csv'"}
    """

    __slots__ = ("facts", "template")
    template: str
    facts: dict[str, str]

    def __new__(cls, template: str, /, **facts: object) -> Self:
        """A blank that gets no fact stays, and can be filled when the message is said."""
        return cls.of_texts(template, written_facts(template, facts))

    @classmethod
    def of_texts(cls, template: str, facts: Mapping[str, str]) -> Self:
        """From facts that are written out already."""
        english = template
        if facts:
            english = BLANK.sub(lambda blank: facts.get(blank["name"], blank[0]), template)
        message = super().__new__(cls, english)
        message.template = str.__str__(template)
        message.facts = dict(facts)
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message.of_texts, (self.template, self.facts)

    def __str__(self) -> Self:
        """It stays a message, so `str(error)` has the facts that the error was raised with."""
        return self

    def __add__(self, other: str) -> "Message":
        return joined("", [self, other]) if isinstance(other, str) else NotImplemented

    def __radd__(self, other: str) -> "Message":
        return joined("", [other, self]) if isinstance(other, str) else NotImplemented


def written_facts(template: str, facts: Mapping[str, object]) -> dict[str, str]:
    """Each fact as text, in the form that its blank asks for."""
    texts = {}
    for name, quoted, form in BLANK.findall(template) if facts else ():
        if name not in facts:
            continue
        if quoted:
            texts[name] = repr(facts[name])
        elif form:
            texts[name] = format(facts[name], form)
        else:
            texts[name] = str(facts[name])
    return texts


def joined(joint: str, parts: Iterable[object]) -> Message:
    """As `joint.join(parts)`, but each part stays a message. So does the joint, if it is one.

    >>> print(joined(SEMICOLON, [Message("it is empty"), "a.csv"]))
    it is empty; a.csv
    """
    facts = {str(number): str(part) for number, part in enumerate(parts)}
    template = "{joint}".join(f"{{{name}}}" for name in facts)
    return Message.of_texts(template, facts | {"joint": joint})


def with_changed_facts(text: str, change: Callable[[str], str]) -> str:
    """A message whose users' words are changed. Plain text is changed as a whole."""
    if not isinstance(text, Message):
        return change(text)
    facts = {name: with_changed_facts(fact, change) for name, fact in text.facts.items()}
    return Message.of_texts(text.template, facts)


def in_english(message: object) -> str:
    """The plain text of a message, for a library that takes no subclass of `str`."""
    if not isinstance(message, str):
        raise TypeError(f"{type(message).__name__} is not text")
    return str.__str__(message)


def stored_text(text: str) -> str:
    """Marks a text that results store as it is, such as a unit. It is translated when shown."""
    return text


COMMA = Message(", ")
SEMICOLON = Message("; ")
COLON = Message(": ")
