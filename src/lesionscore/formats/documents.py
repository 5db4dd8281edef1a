"""YAML and JSON documents."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from lesionscore.errors import refusal
from lesionscore.formats.files import read_bytes, write_atomically
from lesionscore.formats.records import stored_form
from lesionscore.messages import Message, in_english

MAX_YAML_BYTES = 2**18
MAX_YAML_DEPTH = 20
MAX_JSON_BYTES = 2**27
MAX_JSON_VALUES = 6_000_000
# In the indent, or beside the colon after a key.
_SPACE = "(?:\u00a0|\u3000|\u202f)"
ODD_SPACE = re.compile(f"^[ -]*{_SPACE} *\\S|^[^:\"']*(?:{_SPACE}:|:{_SPACE})".encode())
Model = TypeVar("Model")


def read_yaml(path: Path, *, as_typed: bool = False) -> Any:
    """Read a YAML file, as `parse_yaml` does."""
    return parse_yaml(read_bytes(path, MAX_YAML_BYTES), path.name, as_typed=as_typed)


def parse_yaml(data: bytes, name: str, *, as_typed: bool = False) -> Any:
    """Parse YAML, and reject aliases and deep nesting. `name` is the file's, for messages.

    With `as_typed` every scalar stays the text that was typed:

    >>> parse_yaml(b"version: 1.10", "package.yaml", as_typed=True)
    {'version': '1.10'}
    """
    try:
        _refuse_odd_spaces(data, name)
        depth = 0
        for event in YAML(typ="base", pure=True).parse(data):
            if isinstance(event, CollectionStartEvent):
                depth += 1
            elif isinstance(event, CollectionEndEvent):
                depth -= 1
            elif isinstance(event, AliasEvent):
                raise refusal(
                    name,
                    Message("it uses a YAML alias, which can expand without end"),
                    Message("write the value out"),
                )
            if depth > MAX_YAML_DEPTH:
                raise refusal(
                    name,
                    Message(
                        "it is nested over {max_yaml_depth} deep", max_yaml_depth=MAX_YAML_DEPTH
                    ),
                    Message("flatten it"),
                )
        return YAML(typ="base" if as_typed else "safe", pure=True).load(data)
    except (YAMLError, ValueError, TypeError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        fix = Message(
            "save it as UTF-8, one `key: value` a line, with an ASCII colon and spaces, not tabs"
        )
        raise refusal(
            name,
            Message("it is not valid YAML ({cause})", cause=cause),
            fix,
            row=mark.line + 1 if mark else 0,
        ) from None


def _refuse_odd_spaces(data: bytes, name: str) -> None:
    """YAML takes these for letters, so the line would mean something else, or nothing."""
    for row, line in enumerate(data.splitlines(), 1):
        if ODD_SPACE.search(line.partition(b"#")[0]):
            cause = Message("it has a no-break or full-width space, which looks like a plain one")
            raise refusal(name, cause, Message("type the spaces of this line again"), row=row)


def yaml_text(fields: Mapping[str, object]) -> str:
    """Flat fields as YAML, without those that are None.

    Text is quoted wherever it could be taken for something else.

    >>> yaml_text({"track": "lung", "version": "1.10", "note": None}).splitlines()
    ['track: lung', 'version: "1.10"']
    """

    def scalar(value: object) -> str:
        if isinstance(value, str) and re.fullmatch(r"(?!null$|true$|false$)[a-z][\w-]*", value):
            return value
        return json.dumps(value, ensure_ascii=False)

    return "".join(
        f"{key}: {scalar(value)}\n" for key, value in fields.items() if value is not None
    )


def read_json(path: Path, *, as_typed: bool = False) -> Any:
    """Read a JSON file, as `parse_json` does."""
    return parse_json(read_bytes(path, MAX_JSON_BYTES), path.name, as_typed=as_typed)


def parse_json(data: bytes | str, name: str, *, as_typed: bool = False) -> Any:
    """Parse JSON, and reject an object with a repeated key. `name` is the file's, for messages.

    With `as_typed` every number stays text, so that ids keep their digits:

    >>> parse_json('{"case_id": 1.10}', "cases.json", as_typed=True)
    {'case_id': '1.10'}
    """

    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries = dict(pairs)
        if len(entries) < len(pairs):
            keys = [key for key, _ in pairs]
            twice = next(key for key in entries if keys.count(key) > 1)
            raise refusal(
                name,
                Message("an object holds the key {twice!r} twice", twice=twice),
                Message("keep one"),
            )
        return entries

    marks = (",", "[", "{") if isinstance(data, str) else (b",", b"[", b"{")
    if sum(map(data.count, marks)) > MAX_JSON_VALUES:  # type: ignore[arg-type]
        cause = Message(
            "it holds over {max_json_values:,} values, which is past the limit",
            max_json_values=MAX_JSON_VALUES,
        )
        raise refusal(name, cause, Message("give a large table as CSV or Parquet"))
    number = str if as_typed else None
    try:
        return json.loads(
            data,
            parse_int=number,
            parse_float=number,
            parse_constant=number,
            object_pairs_hook=unique_keys,
        )
    except RecursionError:
        raise refusal(name, Message("it is nested too deeply"), Message("flatten it")) from None
    except UnicodeError:
        raise refusal(
            name, Message("it is not UTF-8 text"), Message("save it with the UTF-8 encoding")
        ) from None
    except ValueError as error:
        raise refusal(
            name,
            Message("it is not valid JSON ({error})", error=error),
            Message("write the file again"),
        ) from None


def as_model(
    document: Any, model: type[Model], file: object, fix: str = Message("correct that entry")
) -> Model:
    """Convert a parsed document to the type `model`, or reject `file`, naming the wrong entry."""
    try:
        return msgspec.convert(document, model, strict=False)
    except msgspec.ValidationError as error:
        raise refusal(file, str(error).replace("`$.", "`"), fix) from None
    except UnicodeError:
        raise refusal(file, Message("a value holds an incomplete Unicode character"), fix) from None


def json_text(document: Any, *, keeps_facts: bool = False) -> str:
    """A document as indented JSON with a final newline. NaN and infinity raise `ValueError`.

    Its messages are in English, unless it `keeps_facts` for `records.decode` to read.
    """
    plain = msgspec.to_builtins(document, enc_hook=stored_form if keeps_facts else in_english)
    return json.dumps(plain, ensure_ascii=False, allow_nan=False, indent=1) + "\n"


def write_json(path: Path, document: Any, *, keeps_facts: bool = False) -> None:
    """Write a document as JSON, atomically."""
    write_atomically(path, json_text(document, keeps_facts=keeps_facts))
