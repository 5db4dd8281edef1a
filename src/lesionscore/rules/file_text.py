"""What the first rule file of any declared task begins with."""

import json

import msgspec

HEADER = """\
# A task of this site. A version never changes once it is used: copy this file to a new version.
# v1.cases.csv holds examples, and this version can be used only while they all hold."""


def quoted(value: object) -> str:
    """A value as YAML."""
    return json.dumps(msgspec.to_builtins(value), ensure_ascii=False)


def heading_lines(name: str, number: int, file_format: int) -> list[str]:
    """The lines that name the task."""
    lines = [HEADER, f"format: {file_format}", f"track: {quoted(name)}", f"number: {number}"]
    return [*lines, "version: v1", 'source: "This site\'s own."', ""]
