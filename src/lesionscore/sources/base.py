"""What a source is: one kind of outside file, and the way from it to a draft."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lesionscore.errors import Rejected, refusal
from lesionscore.formats.files import is_litter
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.options import Reading
from lesionscore.messages import Message
from lesionscore.rules.task import Geometry, Units

OPENING_BYTES = 2**16


@dataclass(frozen=True, kw_only=True)
class Source:
    """Its functions are given a path, or a table or arrays that are in memory already."""

    title: str  # in messages
    recognises: Callable[[Path], bool]
    fill: Callable[[Draft, Any], None]
    geometries: tuple[str, ...]  # those that it can give; the first is its own
    options: tuple[str, ...] = ()  # beside `OF_EVERY_SOURCE`
    track: str | None = None  # the one that `import` takes by default
    is_final_reference: bool = False  # its files are reviewed labels, and of that track
    units: Units = "mm"
    binarises: bool = False  # a threshold cuts its voxels, and not its lesions
    # Where the files decide the geometry and the unit, which `quick lesions` needs first.
    outline: Callable[[Any, Reading], tuple[Geometry, Units]] | None = None


def files_in(source: Path, *suffixes: str) -> list[Path]:
    """The file itself, or those of a folder, with one of these endings."""
    paths = sorted(source.iterdir()) if source.is_dir() else [source]
    return [
        path
        for path in paths
        if path.name.lower().endswith(suffixes) and not is_litter(path.name) and path.is_file()
    ]


def source_files(source: Path, *suffixes: str) -> list[Path]:
    """As `files_in`, but one file may have any name, and there must be one."""
    files = [source] if source.is_file() else files_in(source, *suffixes)
    if not files:
        raise refusal(
            source,
            Message("there is no {suffixes} file there", suffixes=Message(" or ").join(suffixes)),
            Message("check the path"),
        )
    return files


def json_keys(path: Path, *keys: str) -> set[str]:
    """Those of the keys that stand near the start or the end of a JSON file. It is not parsed."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return set()
    with path.open("rb") as file:
        ends = file.read(OPENING_BYTES)
        file.seek(max(path.stat().st_size - OPENING_BYTES, 0))
        ends += file.read()
    return {key for key in keys if re.search(rb'"%b"\s*:' % key.encode(), ends)}


def has_column(path: Path, column: str) -> bool:
    """Whether a file is a table with this column."""
    from lesionscore.formats.table_files import read_parts

    with suppress(Rejected):
        return path.is_file() and column in next(read_parts(path, [column])).frame.columns
    return False
