"""Why each invalid case is invalid, as the columns `problem` and `stored_problems` of the cases."""

from collections.abc import Iterable
from itertools import groupby, islice
from operator import attrgetter

import polars as pl

from lesionscore.errors import Problem
from lesionscore.formats import records
from lesionscore.messages import joined

KEPT_PROBLEMS = 20  # of one case


def problem_table(problems: Iterable[Problem]) -> pl.DataFrame:
    """One row for each case that has a problem."""
    rows = []
    case_of = attrgetter("case")
    for case, of_case in groupby(sorted(sorted(problems), key=case_of), case_of):
        kept = list(islice(of_case, KEPT_PROBLEMS))
        rows.append((case, "\n".join(map(str, kept)), records.encode(kept).decode()))
    schema = dict.fromkeys(("case_id", "problem", "stored_problems"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def problems_by_case(cases: pl.DataFrame) -> dict[str, list[Problem]]:
    """A result of an earlier release has none, since it kept only the English text."""
    rows = cases.select("case_id", "stored_problems").drop_nulls()
    return {case: records.decode(stored, list[Problem]) for case, stored in rows.iter_rows()}


def messages_by_text(cases: pl.DataFrame) -> dict[str, str]:
    """Each text of the column `problem`, as a message that can be translated."""
    messages = (joined("\n", problems) for problems in problems_by_case(cases).values())
    return {message: message for message in messages}
