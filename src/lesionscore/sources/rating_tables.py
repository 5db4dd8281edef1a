"""A reader study's tables: its cases, its lesions, and each reader's ratings or marks (READ-1)."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, WrongUsage, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.frames import table_of_frame
from lesionscore.formats.tables import ROW, Table
from lesionscore.inputs.tables import schemas
from lesionscore.inputs.tables.case_columns import without_placeholders
from lesionscore.inputs.tables.finding_cells import read_answers, read_truths
from lesionscore.inputs.tables.unknown_cases import unknown_in_table
from lesionscore.messages import Message
from lesionscore.metrics.readings import NO_MARK, Design, Reading, Truth
from lesionscore.sources.reader_columns import (
    BINARY,
    ONLY_CONDITION,
    reader_and_condition,
    reader_headers,
)
from lesionscore.sources.table_mapping import IDS, TableMapping, among
from lesionscore.spelling import column_name

COLUMNS = (
    *("case_id", "patient_id", "positive", "reader", "condition", "rating", "lesion_id", "weight"),
)
SHOWN_CASES = 5


class Tables:
    """Reads each table of a study under our names. `columns` gives other headers for those."""

    def __init__(
        self, columns: Mapping[str, str], encoding: str | None, usual: tuple[str, ...] = IDS
    ) -> None:
        self._usual = usual
        self._columns = dict(columns)
        self._encoding = encoding
        self._unused = set(columns)
        self.notes: list[str] = []

    def read(self, source: object, title: str) -> Cells:
        """A file, or a data frame, which goes by the `title`."""
        given = Path(source) if isinstance(source, Path | str) else table_of_frame(title, source)
        if isinstance(given, Path) and not given.is_file():
            raise refusal(given, Message("there is no such file"), Message("check the path"))
        table = TableMapping(dict(self._columns), usual=self._usual).read(given, self._encoding)
        self.notes += table.notes
        present = table.frame.columns
        headers = {k: column_name(among(theirs, present)) for k, theirs in self._columns.items()}
        found = {ours: theirs for ours, theirs in headers.items() if theirs in present}
        self._unused -= found.keys()
        others = (name for name in present if name not in (*found, *found.values()))
        return Cells(replace(table, frame=table.frame.select(*others, **found)))

    def refuse_unused(self) -> None:
        """A column that was named, and that no table has, is a slip."""
        for ours in sorted(self._unused):
            raise WrongUsage(
                Message("No table has the column {theirs!r}.", theirs=self._columns[ours])
            )


def require(cells: Cells, *columns: str) -> None:
    """As `Cells.require`, with the option that names another header."""
    present = ", ".join(cells.frame.columns[1:])
    for column in (each for each in columns if each not in cells):
        cause = Message(
            "the column {column} is missing (it has {present})", column=column, present=present
        )
        fix = Message("name it with --column {column}=THEIRS", column=column)
        raise refusal(cells.table.name, cause, fix)
    if cells.frame.is_empty():
        raise refusal(cells.table.name, Message("it holds no case"), Message("check the path"))


def _checked(cells: Cells, rows: pl.DataFrame, filled: list[str], key: list[str]) -> pl.DataFrame:
    rows = rows.with_columns(row=cells.frame[ROW])
    columns = {name: schemas.Column(rows.schema[name], nullable=False) for name in filled}
    Problems([*schemas.validate(cells, rows, columns, key=key), *cells.problems]).raise_any()
    return rows


def _lesions_of(cells: Cells, cases: pl.Series) -> pl.DataFrame:
    require(cells, "case_id", "lesion_id")
    weight = (
        cells.numbers("weight")
        if "weight" in cells
        else pl.repeat(1.0, len(cells.frame), eager=True)
    )
    cells.report(weight <= 0, "weight", Message("is not above 0"), Message("correct it"))
    rows = pl.DataFrame([cells.ids("case_id"), cells.ids("lesion_id"), weight.alias("weight")])
    rows = _checked(cells, rows, rows.columns, ["case_id", "lesion_id"])
    Problems(unknown_in_table(cells.table.name, rows, cases)).raise_any()
    return rows.with_columns(pl.col("weight") / pl.col("weight").sum().over("case_id")).sort(
        "case_id", "lesion_id"
    )


def _cases_of(cells: Cells, lesions: Cells | None) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """With lesions, a case is positive if it has one."""
    require(cells, "case_id", *["positive"] * (lesions is None))
    truths = read_truths(cells, {"positive": BINARY})
    rows = pl.DataFrame([cells.ids("case_id"), without_placeholders(cells.ids("patient_id"))])
    rows = rows.with_columns(each.cast(pl.Boolean).alias("positive") for each in truths)
    cases = _checked(cells, rows, ["case_id", *["positive"] * len(truths)], ["case_id"])
    found = None
    if lesions is not None:
        found = _lesions_of(lesions, cases["case_id"])
        has_one = cases["case_id"].is_in(found["case_id"].implode())
        if truths:
            cause = Message("disagrees with the table of lesions")
            cells.report(cases["positive"] != has_one, "positive", cause, Message("correct one"))
            cells.problems.raise_any()
        cases = cases.with_columns(positive=has_one)
    return cases.sort("case_id").with_row_index("case"), found


def _as_long_table(cells: Cells, of_cases: list[str], model: str | None, notes: list[str]) -> Cells:
    """A table with a column for each reader. A column that describes the case is left out."""
    frame = cells.frame
    others = [name for name in frame.columns[1:] if name not in COLUMNS]
    headers = reader_headers(cells, [name for name in others if name not in of_cases], model)
    if len(headers) < 2:
        require(cells, "reader", "rating")
    if unread := ", ".join(name for name in others if name not in headers):
        notes.append(Message("{name}: not used: {unread}", name=cells.table.name, unread=unread))
    is_one_condition = "condition" not in cells
    # A header has lost its capitals. In these names, they are nearly always those of AI.
    names = {
        header: [re.sub("(?<![a-z])ai(?![a-z])", "AI", part) for part in parts]
        for header, parts in reader_and_condition(headers, model and column_name(model)).items()
    }
    readers = ", ".join(dict.fromkeys(each[0] for each in names.values()))
    notes.append(Message("Taken for readers: {readers}", readers=readers))
    parts = [
        frame.select(
            ROW,
            "case_id",
            reader=pl.lit(names[header][0] if is_one_condition else header),
            condition=pl.lit(names[header][1]) if is_one_condition else "condition",
            rating=header,
        )
        for header in headers
    ]
    return Cells(Table(cells.table.name, pl.concat(parts), cells.table.commas_are_decimal))


def rating_rows(cells: Cells) -> pl.DataFrame:
    """Who read which case in which condition, and the rating. Words for yes and no are 1 and 0."""
    require(cells, "case_id", "reader", "rating")
    (rating,) = read_answers(cells, {"rating": BINARY})
    rows = pl.DataFrame(
        [cells.ids(name) for name in ("case_id", "reader", "condition", "lesion_id")]
    )
    if not rows["condition"].count():
        rows = rows.with_columns(condition=pl.lit(ONLY_CONDITION))
    elif cells.frame["condition"].eq(ONLY_CONDITION).any():
        # A model's rows may leave it empty.
        rows = rows.with_columns(pl.col("condition").fill_null(ONLY_CONDITION))
    return _checked(cells, rows.with_columns(rating.alias("rating")), ["case_id", "reader"], [])


def gap(file: str, reader: str, condition: str, cases: list[str]) -> Problem:
    """READ-1: a reader has not read these cases in a condition."""
    cause = Message(
        "the reader {reader} has no reading{where} of {count} cases, such as {cases}",
        reader=reader,
        where=Message(" in the condition {condition}", condition=condition) if condition else "",
        count=len(cases),
        cases=", ".join(cases[:SHOWN_CASES]),
    )
    fix = Message("add those readings, or leave that reader or those cases out for everyone")
    return Problem("schema", file, cause, fix)


def _highest(count: int, place: pl.Series, rating: pl.Series) -> np.ndarray:
    highest = np.full(count, NO_MARK)
    np.maximum.at(highest, place.to_numpy(), rating.to_numpy())
    return highest


def _of_ratings(
    file: str, rows: pl.DataFrame, cases: pl.DataFrame
) -> dict[tuple[str, str], Reading]:
    rows = rows.drop_nulls("rating")
    key = pl.struct("condition", "reader", "case")
    cause = Message("its reader has rated this case before, in the same condition")
    fix = Message("keep one; or, if these are marks, list the lesions with --lesions")
    twice = rows.filter(~key.is_first_distinct()).select("row", "case_id").head(1000).rows()
    problems = Problems(Problem("schema", file, cause, fix, *each) for each in twice)
    readings = {}
    for (condition, reader), own in rows.partition_by("condition", "reader", as_dict=True).items():
        ratings = _highest(len(cases), own["case"], own["rating"])
        readings[condition, reader] = Reading(ratings)
        if unread := cases["case_id"].filter(ratings == NO_MARK).to_list():
            problems.append(gap(file, reader, condition, unread))
    problems.raise_any()
    return readings


def _of_marks(
    file: str, rows: pl.DataFrame, cases: int, lesions: pl.DataFrame
) -> dict[tuple[str, str], Reading]:
    """A case without a mark needs no row. A row without a rating only says that it was read."""
    numbers = lesions.with_row_index("lesion").select("case_id", "lesion_id", "lesion")
    rows = rows.join(numbers, ["case_id", "lesion_id"], "left", maintain_order="left")
    cause = Message("the table of lesions has no such lesion in this case")
    fix = Message("correct the id, or leave it empty for a false mark")
    unknown = rows.filter(pl.col("lesion_id").is_not_null(), pl.col("lesion").is_null())
    places = unknown.select("row", "case_id").head(1000).rows()
    Problems(Problem("schema", file, cause, fix, *each) for each in places).raise_any()
    readings = {}
    for key, every in rows.partition_by("condition", "reader", as_dict=True).items():
        own = every.drop_nulls("rating")
        true = own.drop_nulls("lesion")
        false = own.filter(pl.col("lesion").is_null())
        readings[key[0], key[1]] = Reading(
            _highest(cases, own["case"], own["rating"]),
            _highest(len(lesions), true["lesion"], true["rating"]),
            _highest(cases, false["case"], false["rating"]),
        )
    return readings


def read_design(
    tables: Tables, cases: object, ratings: object, lesions: object, model: str | None
) -> Design:
    """Each is a file or a data frame. Raises `Rejected` with the gaps, and with any bad cell."""
    of_cases = tables.read(cases, Message("the cases"))
    of_ratings = tables.read(ratings, Message("the ratings"))
    of_lesions = None if lesions is None else tables.read(lesions, Message("the lesions"))
    tables.refuse_unused()
    is_one_table = of_cases.frame.equals(of_ratings.frame)
    if is_one_table and ("reader" in of_cases or "condition" in of_cases):
        facts = pl.selectors.by_name("case_id", "patient_id", "positive", require_all=False)
        each_once = of_cases.frame.unique(facts, keep="first", maintain_order=True)
        of_cases = Cells(replace(of_cases.table, frame=each_once))
    listed, known_lesions = _cases_of(of_cases, of_lesions)
    if "reader" not in of_ratings and "rating" not in of_ratings:
        described = [] if is_one_table else of_cases.frame.columns
        of_ratings = _as_long_table(of_ratings, described, model, tables.notes)
    file = of_ratings.table.name
    rows = rating_rows(of_ratings)
    Problems(unknown_in_table(file, rows, listed["case_id"])).raise_any()
    numbers = listed.select("case_id", "case")
    rows = rows.join(numbers, "case_id", maintain_order="left")

    if known_lesions is None:
        if rows["lesion_id"].count():
            cause = Message("its rows name lesions")
            raise refusal(file, cause, Message("list every lesion with --lesions"))
        readings = _of_ratings(file, rows, listed)
        known_lesions = numbers.clear().with_columns(weight=1.0)
    else:
        require(of_ratings, "lesion_id")
        readings = _of_marks(file, rows, len(listed), known_lesions)
        known_lesions = known_lesions.join(numbers, "case_id", maintain_order="left")
    patient = pl.coalesce("p" + pl.col("patient_id"), "c" + pl.col("case_id")).rank("dense") - 1
    truth = Truth(
        listed.select(patient.cast(pl.Int64)).to_series().to_numpy(),
        listed["positive"].to_numpy(),
        known_lesions["case"].cast(pl.Int64).to_numpy(),
        known_lesions["weight"].to_numpy(),
    )
    return Design(truth, readings, list(dict.fromkeys(tables.notes)))
