"""The cases tables of either side, and the pairs that a submission calls duplicates."""

import re
from collections.abc import Collection, Mapping
from types import MappingProxyType

import polars as pl

from lesionscore.errors import Problems, Unusable, refusal
from lesionscore.formats.cells import Cells, as_number
from lesionscore.formats.footers import MOST_FOOTER_ROWS
from lesionscore.formats.tables import ROW
from lesionscore.inputs.tables import schemas
from lesionscore.inputs.tables.case_columns import as_strata, without_placeholders
from lesionscore.inputs.tables.finding_cells import read_answers, read_truths
from lesionscore.inputs.tables.lesion_table import STATUSES, read_status
from lesionscore.inputs.tables.unknown_cases import unknown_in_table
from lesionscore.inputs.tables.usual_headers import OF_A_PERSON
from lesionscore.matching.columns import READER, SPACINGS, STRATUM, TRUTH
from lesionscore.messages import Message
from lesionscore.rules.model import Finding

FORGERIES = ("not_human", "stitched")
OTHER_IDS = ("patient_id", "duplicate_of", "perturbed_of")
NO_FINDINGS: Mapping[str, Finding] = MappingProxyType({})

# A repeated header, a total, or a long number or a date as a spreadsheet shows it.
DEBRIS = (
    r"(?i)^(case[ _-]?id|grand total|合计|总计|小计|\d(\.\d+)?e\+\d+|\d{4}-\d\d-\d\d 00:00:00)$"
)


def read_package_cases(
    cells: Cells,
    *,
    needs_status: bool,
    sure_cases: Collection[str] = (),
    findings: Mapping[str, Finding] = NO_FINDINGS,
    has_images: bool = False,
) -> tuple[pl.DataFrame, Problems]:
    """Any column without a meaning of its own is one to stratify by, unless it names people.

    The `sure_cases` are known from elsewhere, so none of them is a note under the table.
    """
    cells.require("case_id", *["status"] * needs_status)
    if cells.frame.is_empty():
        raise refusal(
            cells.table.name,
            Message("it lists no case"),
            Message("list every case, lesion-free ones too"),
        )
    rows = pl.DataFrame(
        [
            cells.frame[ROW].alias("row"),
            cells.ids("case_id"),
            *(without_placeholders(cells.ids(name)) for name in OTHER_IDS),
            cells.parsed("frames", _frames, {"frames": pl.List(pl.Int64)}).to_series(),
            *map(cells.numbers, SPACINGS),
            # In a column that marks forgeries, an empty cell is an image that is not marked.
            *(
                cells.flags(name).fill_null(False) if name in cells else cells.flags(name)
                for name in FORGERIES
            ),
            read_status(cells),
            *read_truths(cells, findings),
        ]
    )
    if has_images:
        names = cells.ids("images").str.split(";").list.eval(pl.element().str.strip_chars())
        rows = rows.with_columns(names)
    rows = rows.with_columns(
        as_strata(cells.text(name)).alias(STRATUM + name)
        for name in cells.frame.columns
        if name not in cells.used and not OF_A_PERSON.fullmatch(name)
    )
    # `positive` is a stratum too, so it is read apart.
    positive = Cells(cells.table).flags("positive")
    rows = rows.with_columns(positive.clear(len(rows)) if unclear_positives(cells) else positive)
    columns = {"case_id": schemas.text(), **{name: schemas.positive() for name in SPACINGS}}
    if needs_status:
        columns["status"] = schemas.one_of(STATUSES)
    both = pl.col("spacing_x").is_null() == pl.col("spacing_y").is_null()
    checks = [
        schemas.row_check(
            "spacing_y",
            both,
            Message("and spacing_x are not both given"),
            Message("give both, or neither"),
        )
    ]
    fix = Message("delete the row; or format the column as text, and restore the ids")
    checks.append(
        schemas.row_check(
            "case_id",
            ~pl.col("case_id").str.contains(DEBRIS) & ~pl.lit(_is_total(cells)),
            Message("is a total, a header, or an id that Excel has turned into a number or a date"),
            fix,
        )
    )
    _report_stray_last_line(cells, sure_cases)
    return rows, schemas.validate(cells, rows, columns, checks, ["case_id"])


def with_readers(
    cases: pl.DataFrame, readers: Mapping[str, Cells], findings: Mapping[str, Finding]
) -> pl.DataFrame:
    """Add what each reader says of each finding. Raises `Rejected` for a fault in their tables."""
    problems = Problems()
    for reader, cells in sorted(readers.items()):
        cells.require("case_id")
        ids = cells.frame[ROW].alias("row"), cells.ids("case_id")
        rows = pl.DataFrame([*ids, *read_truths(cells, findings)])
        problems += schemas.validate(cells, rows, {"case_id": schemas.text()}, key=["case_id"])
        problems += cells.problems
        problems += unknown_in_table(cells.table.name, rows, cases["case_id"])
        own = {TRUTH + name: f"{READER}{name}.{reader}" for name in findings}
        rows = rows.drop("row").rename(own, strict=False)
        cases = cases.join(rows, "case_id", "left", maintain_order="left")
    problems.raise_any()
    return cases


def _filled_cells(frame: pl.DataFrame) -> pl.Series:
    has_text = [(pl.col(name).fill_null("") != "").cast(pl.Int64) for name in frame.columns[1:]]
    return frame.select(pl.sum_horizontal(has_text)).to_series()


def _is_total(cells: Cells) -> pl.Series:
    """A case may be called `total`. It then fills as many cells as the others do."""
    is_named_so = cells.text("case_id").str.to_lowercase().eq_missing("total")
    filled = _filled_cells(cells.frame)
    return is_named_so & (filled < (filled.filter(~is_named_so).min() or 0))


def _report_stray_last_line(cells: Cells, sure_cases: Collection[str]) -> None:
    """A footer of unknown wording: words unlike every id above, set apart from the table."""
    frame = cells.frame
    ids = cells.text("case_id")
    if len(frame) < 3:
        return
    is_wordy = ids.str.contains(r"[\s:：,，。]|\p{Han}").fill_null(False)
    filled = _filled_cells(frame)
    # At least the first rows are the table's own.
    if is_wordy.head(max(2, len(frame) - MOST_FOOTER_ROWS)).any():
        return
    is_odd = is_wordy & (filled == 1) & ~ids.is_in(list(sure_cases))
    is_after_gap = (frame[ROW].diff() > 1).fill_null(False)
    is_apart = is_after_gap | bool(filled.filter(~is_odd).min() != 1)
    cause = Message("looks like a note under the table, and not a case")
    fix = Message("delete that line")
    cells.report(is_odd & is_apart, "case_id", cause, fix)


def unclear_positives(cells: Cells) -> Problems:
    """A problem for each cell of the column `positive` (MET-20) that is neither true nor false."""
    apart = Cells(cells.table)
    apart.flags("positive")
    return apart.problems


def _frames(cell: str) -> list[list[int]]:
    numbers = [
        as_number(part.strip('" '))
        for part in re.split("[;；]" if cell[0] != "[" else ",", cell.strip("[];"))
    ]
    if not all(number.is_integer() and 1 <= number < 2**31 for number in numbers):
        raise Unusable(
            Message("is not a list of frames"), Message("count frames from 1 and join them with ;")
        )
    return [sorted({int(number) - 1 for number in numbers})]


def read_delivered_cases(
    cells: Cells, findings: Mapping[str, Finding] = NO_FINDINGS
) -> tuple[pl.DataFrame, Problems]:
    """A submission's cases table, and the problems that spoil the whole table."""
    cells.require("case_id")
    probabilities = (*FORGERIES, "duplicate", "case_probability")
    ids = map(cells.ids, ("case_id", "duplicate_of"))
    rows = pl.DataFrame([cells.frame[ROW].alias("row"), *ids, *map(cells.shares, probabilities)])
    columns = {"case_id": schemas.text(), **{name: schemas.probability() for name in probabilities}}
    rows = rows.with_columns(cells.numbers("processing_ms", lenient=True))
    answers = read_answers(cells, findings)
    fatal = schemas.validate(cells, rows, columns, key=["case_id"])
    if findings:
        # A row without any answer has delivered nothing.
        is_answered = pl.any_horizontal(False, *(pl.col(a.name).is_not_null() for a in answers))
        is_invalid = pl.col("row").is_in([problem.row for problem in cells.problems])
        says_more = pl.any_horizontal(pl.col(*FORGERIES, "duplicate_of").is_not_null())
        rows = rows.with_columns(answers).filter(is_answered | says_more | is_invalid)
    return rows.rename({name: f"{name}_probability" for name in FORGERIES}), fatal


def read_duplicate_pairs(cells: Cells) -> tuple[pl.DataFrame, Problems]:
    """The pairs of cases reported as duplicates, and the problems that spoil the whole table."""
    cells.require("case_id", "duplicate_of", "probability")
    ids = map(cells.ids, ("case_id", "duplicate_of"))
    rows = pl.DataFrame([cells.frame[ROW].alias("row"), *ids, cells.shares("probability")])
    columns = {
        "case_id": schemas.text(),
        "duplicate_of": schemas.text(),
        "probability": schemas.probability(nullable=False),
    }
    return rows, schemas.validate(cells, rows, columns)
