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
        for event in YAML(typ="base").parse(data):
            if isinstance(event, CollectionStartEvent):
                depth += 1
            elif isinstance(event, CollectionEndEvent):
                depth -= 1
            elif isinstance(event, AliasEvent):
                raise refusal(
                    name,
                    "it uses a YAML alias, which can expand without end",
                    "write the value out",
                )
            if depth > MAX_YAML_DEPTH:
                raise refusal(name, f"it is nested over {MAX_YAML_DEPTH} deep", "flatten it")
        return YAML(typ="base" if as_typed else "safe").load(data)
    except (YAMLError, ValueError, TypeError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        fix = "save it as UTF-8, one `key: value` a line, with an ASCII colon and spaces, not tabs"
        raise refusal(
            name, f"it is not valid YAML ({cause})", fix, row=mark.line + 1 if mark else 0
        ) from None


def _refuse_odd_spaces(data: bytes, name: str) -> None:
    """YAML takes these for letters, so the line would mean something else, or nothing."""
    for row, line in enumerate(data.splitlines(), 1):
        if ODD_SPACE.search(line.partition(b"#")[0]):
            cause = "it has a no-break or full-width space, which looks like a plain one"
            raise refusal(name, cause, "type the spaces of this line again", row=row)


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
            raise refusal(name, f"an object holds the key {twice!r} twice", "keep one")
        return entries

    marks = (",", "[", "{") if isinstance(data, str) else (b",", b"[", b"{")
    if sum(map(data.count, marks)) > MAX_JSON_VALUES:  # type: ignore[arg-type]
        cause = f"it holds over {MAX_JSON_VALUES:,} values, which is past the limit"
        raise refusal(name, cause, "give a large table as CSV or Parquet")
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
        raise refusal(name, "it is nested too deeply", "flatten it") from None
    except UnicodeError:
        raise refusal(name, "it is not UTF-8 text", "save it with the UTF-8 encoding") from None
    except ValueError as error:
        raise refusal(name, f"it is not valid JSON ({error})", "write the file again") from None


def as_model(
    document: Any, model: type[Model], file: object, fix: str = "correct that entry"
) -> Model:
    """Convert a parsed document to the type `model`, or reject `file`, naming the wrong entry."""
    try:
        return msgspec.convert(document, model, strict=False)
    except msgspec.ValidationError as error:
        raise refusal(file, str(error).replace("`$.", "`"), fix) from None
    except UnicodeError:
        raise refusal(file, "a value holds an incomplete Unicode character", fix) from None


def json_text(document: Any) -> str:
    """A document as indented JSON with a final newline. NaN and infinity raise `ValueError`."""
    return (
        json.dumps(msgspec.to_builtins(document), ensure_ascii=False, allow_nan=False, indent=1)
        + "\n"
    )


def write_json(path: Path, document: Any) -> None:
    """Write a document as JSON, atomically."""
    write_atomically(path, json_text(document))
