"""Our own records as JSON. A message in one is stored as its template and its facts.

What older releases stored as finished English is read as plain text, and stays English.
"""

from functools import cache
from types import UnionType
from typing import Any, TypeVar, overload

import msgspec

from lesionscore.messages import Message

Record = TypeVar("Record")
TEMPLATE = "template"
FACTS = "facts"


def stored_form(message: object) -> dict[str, object]:
    """The form in which a message is stored."""
    if not isinstance(message, Message):
        raise TypeError(f"{type(message).__name__} cannot be stored")
    return {TEMPLATE: message.template, FACTS: message.facts}


def with_messages(document: Any) -> Any:
    """Parsed JSON, with a message in the place of each stored one."""
    if isinstance(document, list):
        return [with_messages(part) for part in document]
    if not isinstance(document, dict):
        return document
    parts = {key: with_messages(part) for key, part in document.items()}
    if parts.keys() == {TEMPLATE, FACTS} and isinstance(parts[FACTS], dict):
        stored = msgspec.convert([parts[TEMPLATE], parts[FACTS]], tuple[str, dict[str, str]])
        return Message.of_texts(*stored)
    return parts


def encode(record: object) -> bytes:
    """A record as JSON.

    >>> decode(encode([Message("{count} rows", count=3), "a.csv"]), list[str])[0].facts
    {'count': '3'}
    """
    return msgspec.json.encode(record, enc_hook=stored_form)


@overload
def decode(data: bytes | str, kind: type[Record]) -> Record: ...
@overload
def decode(data: bytes | str, kind: UnionType) -> Any: ...
def decode(data: bytes | str, kind: Any) -> Any:
    """What `encode` was given. Raises `msgspec.DecodeError` if the data is no such record."""
    encoded = data.encode() if isinstance(data, str) else data
    if f'"{TEMPLATE}"'.encode() not in encoded:
        return _decoder(kind).decode(encoded)
    return msgspec.convert(with_messages(msgspec.json.decode(encoded)), kind, str_keys=True)


@cache
def _decoder(kind: Any) -> Any:
    return msgspec.json.Decoder(kind)
