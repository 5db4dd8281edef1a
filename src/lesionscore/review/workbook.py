"""A queue as a workbook, for a reviewer who has no site."""

import hashlib
from io import BytesIO
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter, quote_sheetname
from openpyxl.worksheet.datavalidation import DataValidation

from lesionscore.geometry.boxes import POINT
from lesionscore.language import Words
from lesionscore.matching.overlaps import box_columns
from lesionscore.messages import Message
from lesionscore.report.vocabulary import COLUMN_TITLES, subject_title
from lesionscore.review.case_forms import aspect_title
from lesionscore.review.decisions import Review
from lesionscore.review.records import Item
from lesionscore.review.typed import VERDICT_TITLES, Verdict, choices_of, value_title, verdicts_for
from lesionscore.tracks.lesions import LesionTrack

GIVEN_TITLES = {
    "item": Message("Item"),
    "case": Message("Case"),
    "lesion": Message("Lesion"),
    "where": Message("Where"),
    "question": Message("In dispute"),
}
ASKED_TITLES = {
    "answer": Message("Answer"),
    "diameter": Message("Diameter"),
    **{axis: axis for axis in POINT},
    **{name: COLUMN_TITLES[name] for name in box_columns(3)},
    "primary": Message("Primary lesion"),
    "comment": Message("Comment"),
}
WIDTHS = {"item": 16, "case": 24, "where": 50, "question": 20, "answer": 18, "comment": 40}
SPARE_ROWS = 50
INSTRUCTIONS = (
    Message(
        "Look up each place in the case's image, and choose an answer. An empty answer is skipped."
    ),
    Message(
        "To correct a lesion, change any of its cells, and choose “To be corrected”. A size or a "
        "place that you leave empty stays as it is."
    ),
    Message(
        "Where the row has no lesion and you see one, choose “A missed lesion”, and measure it."
    ),
    Message(
        "For each other missed lesion, fill in an empty row: its case, its place and its diameter."
    ),
    Message(
        "Coordinates are those of DICOM: x to the patient's left, y to the back, z to the head."
    ),
    Message("To correct an answer, change it in this same workbook, and hand it in again."),
)


def key_start(review: Review, reviewer: str) -> str:
    """It ties a workbook to its reviewer, so that one person's answers cannot count twice."""
    return f"q{hashlib.sha256(f'{review.queue.key}{reviewer}'.encode()).hexdigest()[:6]}-"


def _where(item: Item, track: LesionTrack) -> str:
    def listed(values: Any, unit: str) -> str:
        pairs = zip(POINT[: track.dimensions], values, strict=False)
        return f"{', '.join(f'{axis} {value:.1f}' for axis, value in pairs)} {unit}"

    centre = item.outline.centre
    text = listed(centre, track.units)
    if item.pixel_size:
        pixels = (place / step for place, step in zip(centre, item.pixel_size, strict=False))
        text += f" ({listed(pixels, 'px')})"
    if lesion := item.lesion:
        sides = lesion.outline.sides[: 1 if lesion.geometry == "point" else track.dimensions]
        text += f"; {' × '.join(f'{side:.1f}' for side in sides)} {track.units}"
    return text


def _titles(review: Review, track: LesionTrack, say: Words) -> dict[str, str]:
    queue = review.queue
    names = ["answer", "diameter", *POINT[: track.dimensions]]
    names += box_columns(track.dimensions) if queue.adds == "box" else []
    names += ["primary"] * queue.needs_primary
    titles = {name: say((GIVEN_TITLES | ASKED_TITLES)[name]) for name in (*GIVEN_TITLES, *names)}
    titles |= {name: subject_title(name, say) for name in queue.attributes}
    return titles | {"comment": say(ASKED_TITLES["comment"])}


def _row(review: Review, item: Item, track: LesionTrack, say: Words) -> dict[str, str]:
    cells = {name: value_title(track.rules, name, it, say) for name, it in item.labels.items()}
    return cells | {
        "case": item.case_id,
        "lesion": item.lesion_id or say("No label here"),
        "where": _where(item, track),
        "question": say.listed(aspect_title(name, say) for name in review.disputed(item)),
        "primary": say("yes") if item.lesion and item.lesion.is_primary else "",
    }


def workbook_of(
    review: Review, track: LesionTrack, reviewer: str, say: Words, moment: int
) -> bytes:
    """The items that still need a reviewer. It holds no model, score or other reviewer's answer."""
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = say("Review")
    sheet.freeze_panes = "C2"
    titles = _titles(review, track, say)
    letters = {name: get_column_letter(number) for number, name in enumerate(titles, 1)}
    sheet.append(list(titles.values()))
    items = review.open_for(reviewer)
    for item in items:
        key = f"{key_start(review, reviewer)}{item.number}-{moment}"
        cells = _row(review, item, track, say) | {"item": key}
        sheet.append([cells.get(name) or None for name in titles])
        for cell in filter(lambda cell: cell.value, sheet[sheet.max_row]):
            cell.data_type = "s"  # never a formula
    last = len(items) + 1 + SPARE_ROWS
    for name, letter in letters.items():
        sheet.column_dimensions[letter].width = WIDTHS.get(name, 14)
        sheet[f"{letter}1"].font = Font(bold=True)
        sheet[f"{letter}1"].alignment = Alignment(wrap_text=True)
        if name not in GIVEN_TITLES:
            sheet[f"{letter}1"].fill = PatternFill("solid", fgColor="FFF4DC")
    sheet.column_dimensions[letters["case"]].number_format = "@"  # so that 007 stays 007

    spare: tuple[Verdict, ...] = ("missed_lesion",)
    offered = [*map(verdicts_for, items), *[spare] * SPARE_ROWS]
    for verdicts in dict.fromkeys(offered):
        choices = ",".join(say(VERDICT_TITLES[each]) for each in verdicts)
        sheet.add_data_validation(rule := DataValidation("list", f'"{choices}"', allow_blank=True))
        for number in (at for at, each in enumerate(offered, 2) if each == verdicts):
            rule.add(f"{letters['answer']}{number}")

    notes = book.create_sheet(say("How to answer"))
    for line in INSTRUCTIONS:
        notes.append([say(line)])
    for name in (each for each in review.queue.attributes if choices_of(track.rules, each)):
        values = [value_title(track.rules, name, it, say) for it in choices_of(track.rules, name)]
        notes.append([titles[name], *values])
        row, end = notes.max_row, get_column_letter(len(values) + 1)
        if track.rules.attributes[name].kind != "multilabel":
            place = f"{quote_sheetname(notes.title)}!$B${row}:${end}${row}"
            sheet.add_data_validation(rule := DataValidation("list", place, allow_blank=True))
            rule.add(f"{letters[name]}2:{letters[name]}{last}")
    book.save(file := BytesIO())
    return file.getvalue()
