"""Rows and files that name a case which the package does not have."""

from collections.abc import Iterable, Mapping

import polars as pl

from lesionscore.errors import Problem
from lesionscore.formats.tables import MAX_PROBLEMS
from lesionscore.messages import Message


def loosely(case: str) -> str:
    """An id without what a spreadsheet changes in it.

    >>> loosely("007") == loosely("7.0")
    True
    """
    return case.lstrip("0").casefold().removesuffix(".0")


def unknown_cases(
    file: str, rows: Iterable[tuple[str, int]], known: Iterable[str]
) -> list[Problem]:
    """A problem for each (case, row). It names the case that a spreadsheet may have changed."""
    alike = {loosely(case): case for case in known}
    problems = []
    for case, row in rows:
        fix = Message("correct the id; or remove its rows; or add the case to the cases table")
        if meant := alike.get(loosely(case)):
            fix = Message("ids are text; write {meant!r} if that is meant", meant=meant)
        problems.append(
            Problem("unknown_case", file, Message("the reference has no such case"), fix, row, case)
        )
    return problems


def unknown_in_table(
    file: str, table: pl.DataFrame, known: pl.Series, column: str = "case_id"
) -> list[Problem]:
    """A problem for the first row of each unknown case."""
    rows = table.filter(~pl.col(column).is_in(known.implode()))
    rows = rows.unique(column, keep="first", maintain_order=True).head(MAX_PROBLEMS)
    return unknown_cases(file, rows.select(column, "row").iter_rows(), known) if len(rows) else []


def unknown_in_masks(
    masks: Mapping[str, str], structures: Mapping[str, Mapping[str, str]], known: pl.Series
) -> list[Problem]:
    """A problem for each mask file of an unknown case."""
    cases = set(known)
    return [
        problem
        for files in (masks, *structures.values())
        for case, file in files.items()
        if case not in cases
        for problem in unknown_cases(file, [(case, 0)], cases)
    ]
