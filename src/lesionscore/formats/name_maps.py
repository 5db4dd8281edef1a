"""A file that says which name becomes which, for `--map`."""

import csv
from pathlib import Path

from lesionscore.errors import refusal
from lesionscore.formats.documents import as_model, read_yaml
from lesionscore.formats.files import read_text
from lesionscore.messages import Message

MAX_BYTES = 2**20
FIX = Message("write THEIRS=OURS on each line, or two cells")


def read_names(path: Path | str, encoding: str | None = None) -> dict[str, str]:
    """From lines of `THEIRS=OURS`, a CSV file of two columns, or a mapping in YAML or JSON."""
    path = Path(path)
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return as_model(read_yaml(path, as_typed=True), dict[str, str], path.name, FIX)
    names: dict[str, str] = {}
    for row, line in enumerate(read_text(path, MAX_BYTES, encoding).splitlines(), 1):
        if not line.strip(" ,;\t") or line.startswith("#"):
            continue
        separator = next((mark for mark in "=\t,;" if mark in line), ",")
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
        if len(cells) != 2 or not all(cells):
            raise refusal(path.name, Message("it is not a pair of names"), FIX, row=row)
        if names.setdefault(*cells) != cells[1]:
            cause = Message("{name!r} is mapped twice", name=cells[0])
            raise refusal(path.name, cause, Message("keep one"), row=row)
    return names
