"""A queue as a workbook, for a reviewer who has no site."""

import hashlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

from openpyxl import Workbook
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from lesionscore.errors import Problem, Problems, Unusable, refusal
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW
from lesionscore.language import LANGUAGES, Words
from lesionscore.messages import Message
from lesionscore.report.vocabulary import class_titles, subject_title
from lesionscore.review.answers import changeable
from lesionscore.review.queues import VERDICT_TITLES, Answer, Item, Review
from lesionscore.rules.model import Rules
from lesionscore.tracks.lesions import LesionTrack

GIVEN_TITLES = {
    "item": Message("Item"),
    "case": Message("Case"),
    "lesion": Message("Lesion"),
    "where": Message("Where"),
    "labels": Message("Labels"),
}
ASKED_TITLES = {
    "answer": Message("Answer"),
    "attribute": Message("Attribute"),
    "value": Message("Value"),
    "diameter": Message("Diameter"),
    **{axis: axis for axis in "xyz"},
    "comment": Message("Comment"),
}
WIDTHS = {
    "case": 24,
    "lesion": 16,
    "where": 44,
    "labels": 60,
    "answer": 20,
    "attribute": 20,
    "comment": 40,
}
INSTRUCTIONS = (
    Message(
        "Look up each place in the case's image, and choose an answer. An empty answer is skipped."
    ),
    Message(
        "Where the row has no lesion, choose “Correct” if nothing is there, or “A missed lesion”."
    ),
    Message(
        "For “Another attribute”, give the attribute and its value. The values are listed below."
    ),
    Message(
        "For “A missed lesion”, give its diameter. If the row has a lesion, give x, y and z too."
    ),
)


def value_title(rules: Rules, value: str, say: Words) -> str:
    """An attribute's value for a reader."""
    titles = {"true": say("yes"), "false": say("no"), **class_titles(rules, say)}
    return ";".join(titles.get(part, part) for part in value.split(";"))


def _key_start(review: Review, reviewer: str) -> str:
    """It ties a workbook to its reviewer, so that one person's answers cannot count twice."""
    return f"q{hashlib.sha256(f'{review.queue.key}{reviewer}'.encode()).hexdigest()[:6]}-"


def _where(item: Item, track: LesionTrack) -> str:
    def listed(values: list[float], unit: str) -> str:
        pairs = zip("xyz"[: track.dimensions], values, strict=False)
        return f"{', '.join(f'{axis} {value:.1f}' for axis, value in pairs)} {unit}"

    return listed(item.place, track.units) + (
        f" ({listed(item.pixel, 'px')})" if item.pixel else ""
    )


def workbook_of(review: Review, track: LesionTrack, reviewer: str, say: Words) -> bytes:
    """The items that still need a reviewer. It holds no model, score or other reviewer's answer."""
    book = Workbook()
    rules = track.rules
    sheet = book.worksheets[0]
    titles = GIVEN_TITLES | ASKED_TITLES
    sheet.title = say("Review")
    sheet.freeze_panes = "C2"
    sheet.append([say(title) for title in titles.values()])
    for item in review.open_for(reviewer):
        labels = (
            f"{subject_title(name, say)}: {value_title(rules, value, say)}"
            for name, value in item.labels.items()
        )
        sheet.append(
            [
                f"{_key_start(review, reviewer)}{item.number}",
                item.case_id,
                item.lesion_id or say("No label here"),
                _where(item, track),
                " | ".join(labels),
            ]
        )
        for cell in sheet[sheet.max_row][: len(GIVEN_TITLES)]:
            cell.data_type = "s"  # never a formula
    attributes = changeable(rules)
    choices = {
        "answer": [say(title) for title in VERDICT_TITLES.values()],
        "attribute": [subject_title(name, say) for name in attributes],
    }
    for number, name in enumerate(titles, 1):
        letter = get_column_letter(number)
        sheet.column_dimensions[letter].width = WIDTHS.get(name, 12)
        sheet[f"{letter}1"].font = Font(bold=True)
        if name in ASKED_TITLES:
            sheet[f"{letter}1"].fill = PatternFill("solid", fgColor="FFF4DC")
        if choices.get(name):
            rule = DataValidation("list", f'"{",".join(choices[name])}"', allow_blank=True)
            sheet.add_data_validation(rule)
            rule.add(f"{letter}2:{letter}{max(sheet.max_row, 2)}")

    notes = book.create_sheet(say("How to answer"))
    for line in INSTRUCTIONS:
        notes.append([say(line)])
    for name, attribute in attributes.items():
        values = ["true", "false"] if attribute.kind == "binary" else list(attribute.classes)
        listed = say.listed(value_title(rules, each, say) for each in values)
        notes.append([f"{subject_title(name, say)}: {listed}"])
    file = BytesIO()
    book.save(file)
    return file.getvalue()


def answers_in(
    path: Path, review: Review, reviewer: str, answer_of: Callable[[Item, dict[str, str]], Answer]
) -> list[Answer]:
    """Of a workbook that came back, in any order of rows. Raises `Rejected` with every fault."""
    names = {
        Words(language)(title).lower(): name
        for language in LANGUAGES
        for name, title in (GIVEN_TITLES | ASKED_TITLES).items()
    }
    table = read_table(path, [title for title, name in names.items() if name == "item"])
    rows = table.frame.rename(lambda column: names.get(column, column))
    if not {"item", "answer"} <= set(rows.columns):
        raise refusal(
            path.name,
            Message("it is not a queue's workbook"),
            Message("give the file that was exported"),
        )
    start = _key_start(review, reviewer)
    if not all(key.startswith(start) for key in rows["item"] if key):
        cause = Message("it was exported for another queue or another reviewer")
        raise refusal(path.name, cause, Message("check the queue and the reviewer's name"))
    items = {f"{start}{item.number}": item for item in review.items}
    answers = dict[str, Answer]()
    problems = Problems()
    for row in rows.iter_rows(named=True):
        key = row["item"] or ""
        # An item whose case was erased since is no longer in the queue.
        is_gone = key not in items and key.startswith(start)
        if not (row["answer"] or "").strip() or is_gone:
            continue
        try:
            if key not in items or key in answers:
                raise Unusable(
                    Message("its item is empty, or is there twice"),
                    Message("keep one row for each item"),
                )
            answers[key] = answer_of(items[key], row)
        except Unusable as error:
            problems.append(Problem("schema", path.name, error.cause, error.fix, row[ROW]))
    problems.raise_any()
    return list(answers.values())
