"""What has to be asked about someone's tables before they can be read."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from lesionscore.errors import Unreadable
from lesionscore.formats import cells
from lesionscore.formats.table_files import likely_header, read_parts
from lesionscore.formats.tables import ROW
from lesionscore.geometry.boxes import POINT
from lesionscore.hosting import column_roles
from lesionscore.hosting.questions import CASE_COLUMN, COLUMN, NOT_USED, VALUE, Choice, Question
from lesionscore.inputs.drafts.draft import DROP
from lesionscore.inputs.tables.attribute_cells import items_in
from lesionscore.inputs.tables.finding_cells import yes_or_no
from lesionscore.inputs.tables.lesion_table import STATUSES
from lesionscore.messages import Message
from lesionscore.rules.model import Attribute, Rules
from lesionscore.sources.finding_columns import finding_headers, list_column
from lesionscore.sources.table_mapping import CASE_COLUMNS
from lesionscore.sources.tables import SIDES, is_read_by_its_name
from lesionscore.spelling import folded, spelt
from lesionscore.tracks.lesions import LesionTrack

EXAMPLES = 3
EXAMPLE_ROWS = 20
EXAMPLE_CHARACTERS = 30
MOST_VALUES = 40  # a column with more unknown ones holds no classes
NUMBER = re.compile(r"[\d.,eE+% -]+")
NEGATION = re.compile("[非无不未]|no|un")
YES_OR_NO = [Choice("1", Message("yes")), Choice("0", Message("no"))]
LEFT_EMPTY = Choice(NOT_USED, Message("No value"))
STATUS_CHOICES = [
    Choice("reviewed", Message("Reviewed")),
    Choice("annotated", Message("Not reviewed yet")),
]


def top_of(path: Path, encoding: str | None) -> pl.DataFrame:
    """All of a usual table, and the start of a huge one, whatever its columns are called."""
    header = likely_header(path, encoding)
    return next(read_parts(path, header[:1] or ["case_id"], encoding)).frame.drop(ROW)


def _about_columns(
    setting: str, table: pl.DataFrame, choices: list[Choice], taken: set[str]
) -> Iterator[Question]:
    for column in table:
        role = column_roles.likely_role(column.name, choices)
        filled = column.filter(column != "").unique(maintain_order=True).head(EXAMPLES)
        yield Question(
            id=f"{setting}:{column.name}",
            choices=choices,
            examples=[cell[:EXAMPLE_CHARACTERS] for cell in filled],
            suggested=NOT_USED if role in taken else role,
        )
        taken.add(role)


def about_cases(table: pl.DataFrame) -> list[Question]:
    """Any column might name a patient, and teams get the validation labels. So each is asked."""
    choices = column_roles.case_roles()
    questions = list(_about_columns(CASE_COLUMN, table, choices, set()))
    for question in (each for each in questions if each.subject in ("case_id", *CASE_COLUMNS)):
        question.choices = [Choice(question.subject, column_roles.TITLES.get(question.subject, ""))]
        question.suggested = question.subject
    return questions


def about_lesions(
    table: pl.DataFrame,
    shown: pl.DataFrame,
    track: LesionTrack,
    answers: Mapping[str, str],
    *,
    is_labels: bool,
) -> list[Question]:
    """About each column that has no name of ours, and each value that is no class of ours."""
    ours = {name for name in table.columns if is_read_by_its_name(track, name)}
    choices = column_roles.lesion_roles(track, is_labels=is_labels)
    is_of_boxes = SIDES["x"] in (each.value for each in choices)
    ours -= set(POINT) if is_of_boxes and "x_min" not in ours else set()
    questions = list(_about_columns(COLUMN, shown.drop(ours), choices, set(ours)))
    for question in (each for each in questions if is_of_boxes and each.suggested in POINT):
        question.suggested = ""  # only the sender knows if it is a corner or the centre
    headers = {name: name for name in table.columns if name in ours}
    headers |= {answers.get(each.id, each.suggested): each.subject for each in questions}
    for role, header in headers.items():
        questions += _about_values(table[header], role, track, is_labels=is_labels)
    return questions


def about_findings(
    table: pl.DataFrame,
    shown: pl.DataFrame,
    rules: Rules,
    answers: Mapping[str, str],
    *,
    is_labels: bool,
) -> list[Question]:
    """About each column that no finding is named by, and each value that is not understood."""
    headers = finding_headers(rules.findings, table.columns, predicted=not is_labels)
    by_name = ("case_id", *CASE_COLUMNS) if is_labels else ("case_id",)
    headers |= {name: name for name in by_name if name in table.columns}
    lacking = [
        name
        for name, each in rules.findings.items()
        if each.kind == "binary" and name not in headers
    ]
    lists = list_column(table.drop(headers.values()), lacking)
    unknown = shown.drop(*headers.values(), *filter(None, [lists]))
    choices = column_roles.finding_roles(rules, is_labels=is_labels)
    questions = list(_about_columns(COLUMN, unknown, choices, set(headers)))
    headers |= {answers.get(each.id, each.suggested): each.subject for each in questions}
    for name in (name for name in rules.findings if name in headers):
        finding = rules.findings[name]
        if finding.kind != "measurement":
            words = {folded(word): word for word in yes_or_no(name)}
            spellings = words if finding.kind == "binary" else finding.spellings()
            choices = [*map(Choice, finding.classes)] or YES_OR_NO
            takes_numbers = finding.kind == "binary" and not is_labels
            questions += [
                Question(id=f"{VALUE}:{name}:{item}", choices=[*choices, LEFT_EMPTY])
                for item in _unknown_items(
                    table[headers[name]], None, spellings, takes_numbers=takes_numbers
                )
            ]
    return questions


def _unknown_items(
    column: pl.Series,
    attribute: Attribute | None,
    spellings: Mapping[str, str],
    *,
    takes_numbers: bool,
) -> list[str]:
    filled = column.filter(column != "").unique(maintain_order=True).head(50 * MOST_VALUES)
    items = (item for cell in filled if cell[0] not in "[{" for item in items_in(cell, attribute))
    unknown = [
        item
        for item in {folded(each): each for each in items}.values()
        if not (spelt(item, spellings) or (takes_numbers and NUMBER.fullmatch(item)))
    ]
    return unknown if len(unknown) <= MOST_VALUES else []


def _about_values(
    column: pl.Series, role: str, track: LesionTrack, *, is_labels: bool
) -> Iterator[Question]:
    attribute = track.rules.delivered.get(role)
    if role == "status":
        attribute = Attribute(kind="class", classes=STATUSES)
    is_flag = role in ("primary", "ignore") or bool(attribute and attribute.kind == "binary")
    if not (is_flag or (attribute and attribute.classes)):
        return
    spellings = attribute.spellings() if attribute else {}
    if is_flag and is_labels:
        words = *cells.YES, *cells.NO, *(cells.OF_MALIGNANCY if role == "malignant" else ())
        spellings = {folded(word): word for word in words}
    choices = [*map(Choice, attribute.classes), LEFT_EMPTY] if attribute else []
    if is_flag or role == "status":
        choices = [*YES_OR_NO, LEFT_EMPTY] if is_flag else STATUS_CHOICES
    elif role == track.class_attribute:
        choices[-1] = Choice(DROP, Message("Leave these rows out"))
    for item in _unknown_items(
        column, attribute, spellings, takes_numbers=is_flag and not is_labels
    ):
        likely = "" if is_flag or role == "status" else _likely_class(item, spellings)
        yield Question(id=f"{VALUE}:{role}:{item}", choices=choices, suggested=likely)


def _likely_class(item: str, spellings: Mapping[str, str]) -> str:
    """The class with the longest name inside a value, unless the value may say the opposite.

    Failing that, the only class whose name ends in it.
    >>> names = {"实性": "Solid", "部分实性": "PartSolid"}
    >>> _likely_class("部分实性结节", names), _likely_class("非实性", names)
    ('PartSolid', '')
    """
    plain = folded(item)
    inside = max((name for name in spellings if name in plain), key=len, default="")
    if not inside and len(plain) > 1:
        longer = {spellings[name] for name in spellings if name.endswith(plain)}
        return longer.pop() if len(longer) == 1 else ""
    rest = plain.replace(inside, "", 1)
    return (
        "" if not inside or NEGATION.search(rest) or re.search(r"\d", rest) else spellings[inside]
    )


def refuse_other_units(questions: list[Question], answers: Mapping[str, str]) -> None:
    """Raise `Unreadable` if a column in cm would be taken for mm."""
    for question in (each for each in questions if each.setting in (COLUMN, CASE_COLUMN)):
        if column_roles.is_in_another_unit(question.subject, answers.get(question.id, "")):
            raise Unreadable(
                Message(
                    "The column {header!r} is not in mm. Convert it, and upload the table again.",
                    header=question.subject,
                )
            )
