"""What a run tells its stages of the test sets. Only a clone with the test labels knows it."""

from pathlib import Path

import msgspec

from lesionscore.errors import Problem
from lesionscore.formats import records
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.entries import PackageFigures


class FirstLook(msgspec.Struct):
    """A test submission of which no score has been released yet."""

    result_path: str
    team: str  # with its track and set, since that is what looks are counted by
    refusal: Problem  # for when its team has no look left


class Terms(msgspec.Struct):
    """`reproduce` and plain DVC have none, and then score whatever is current."""

    first_looks: list[FirstLook] = []  # in the order of their pushes
    looks_left: dict[str, int] = {}  # by `FirstLook.team`
    refused: dict[str, Problem] = {}  # by result_path
    figures: dict[str, PackageFigures] = {}  # of earlier test packages, by their hash


def read_terms(root: Path) -> Terms | None:
    """Those of the run that is going on."""
    data = journal.content_of(root / layout.TERMS)
    return records.decode(data, Terms) if data else None
