"""CSV and its kin: text with commas, semicolons or tabs between its cells."""

import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import TextIO

from lesionscore.errors import refusal
from lesionscore.formats.footers import is_footer
from lesionscore.formats.tables import TITLE_ROWS, Row, Table, is_header, no_header, pieces_of
from lesionscore.messages import Message

HEADER_SEARCH_CHARACTERS = 2**16
MAX_LINE_CHARACTERS = 2**23


def first_rows(name: str, start: str) -> list[tuple[list[str], str]]:
    """Each line that may be the header, split by each of the separators."""
    if "\0" in start:
        raise refusal(
            name,
            Message("it holds NUL bytes: UTF-16 or binary data"),
            Message("save it as CSV UTF-8"),
        )
    return [
        (next(csv.reader([line], delimiter=delimiter), []), delimiter)
        for line in start.splitlines()[:TITLE_ROWS]
        for delimiter in ",;\t"
    ]


def read_delimited(name: str, file: TextIO, keys: Collection[str]) -> Iterator[Table]:
    """The table in pieces."""
    start = file.read(HEADER_SEARCH_CHARACTERS).removeprefix("\ufeff")
    # Of the three separators, the one that splits the header into the most columns.
    headers = [split for split in first_rows(name, start) if is_header(split[0], keys)]
    if not headers:
        raise no_header(name, keys)
    header, separator = max(headers, key=lambda candidate: len(candidate[0]))
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        rest = iter(lambda: file.readline(MAX_LINE_CHARACTERS), "")
        for last_line in chain(io.StringIO(start + file.readline(MAX_LINE_CHARACTERS)), rest):
            if len(last_line) >= MAX_LINE_CHARACTERS:
                cause = Message(
                    "a line has over {max_line_characters:,} characters",
                    max_line_characters=MAX_LINE_CHARACTERS,
                )
                raise refusal(
                    name, cause, Message("check the file, or give long outlines as masks")
                )
            yield last_line

    # The default is too small for a polygon. It is one setting for the whole process.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)

    def rows() -> Iterator[Row]:
        cells: list[str] = []
        try:
            for cells in reader:
                # The garbage collector would walk millions of lists, but passes over such tuples.
                yield reader.line_num, tuple(cells)
        except csv.Error as error:
            raise refusal(
                name,
                Message("it cannot be split ({error})", error=error),
                Message("check its quotes"),
                row=reader.line_num,
            ) from None
        is_short = any(cells) and any(header[len(cells) :]) and not is_footer(cells)
        if is_short and not last_line.endswith("\n"):
            raise refusal(
                name,
                Message("it ends in the middle of a row"),
                Message("copy the whole file"),
                row=reader.line_num,
            )

    for piece in pieces_of(name, rows(), keys):
        yield replace(piece, commas_are_decimal=separator == ";")
