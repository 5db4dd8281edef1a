"""A workbook that comes back. Its answers are kept together, and each unused row is named."""

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from openpyxl import load_workbook

from lesionscore.errors import Problem, Problems, Unusable, refusal
from lesionscore.formats.files import composed
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.geometry.grid import Grid
from lesionscore.language import LANGUAGES, Words
from lesionscore.messages import Message
from lesionscore.report.vocabulary import subject_title
from lesionscore.review.cases import changeable
from lesionscore.review.desk import Desk
from lesionscore.review.records import Answer, Item, WorkbookRow
from lesionscore.review.typed import Typed
from lesionscore.review.workbook import ASKED_TITLES, GIVEN_TITLES, key_start
from lesionscore.rules.model import Rules
from lesionscore.spelling import column_name

# A workbook of format 1 has one attribute in each row, and no last answer in its keys.
FIRST_TITLES = {"attribute": Message("Attribute"), "value": Message("Value")}
KEY = re.compile(r"(q[0-9a-f]{6}-)(\d+)(?:-(\d+))?")
Row = dict[str, str]


class Sheet:
    """The rows of a workbook, under our names for its columns. Raises `Rejected`."""

    def __init__(self, path: Path, rules: Rules) -> None:
        names: dict[str, str] = {}
        for say in map(Words, LANGUAGES):
            titles = {name: subject_title(name, say) for name in changeable(rules)}
            titles |= {
                it: say(title) for it, title in (GIVEN_TITLES | ASKED_TITLES | FIRST_TITLES).items()
            }
            names |= {column_name(title): name for name, title in titles.items()}
        table = read_table(path, [title for title, name in names.items() if name == "item"])
        frame = table.frame.rename(lambda column: names.get(column, column))
        if not {"item", "answer"} <= set(frame.columns):
            cause = Message("it is not a queue's workbook")
            raise refusal(path.name, cause, Message("give the file that was exported"))
        self.name = path.name
        self.notes = table.notes
        self.rows: dict[int, Row] = {
            row.pop(ROW): {name: cell or "" for name, cell in row.items()}
            for row in frame.to_dicts()
        }
        self.saved = ""
        if path.suffix.lower() == ".xlsx":
            with path.open("rb") as file:
                self.saved = str(load_workbook(file, read_only=True).properties.modified)

    def has_a_length(self, row: Row) -> bool:
        """Whether a row gives a place or a size, which must then fit its case's image."""
        return any(row.get(name) for name in ("diameter", *POINT, *BOX_3D))


class Reading:
    """Of one workbook, at one reviewer's desk."""

    def __init__(self, desk: Desk, sheet: Sheet, grid_of: Callable[[Item], Grid | None]) -> None:
        self._desk = desk
        self._sheet = sheet
        self._grid_of = grid_of
        keys = [key for row in sheet.rows.values() if (key := KEY.fullmatch(row["item"]))]
        if any(key[1] != key_start(desk.review, desk.reviewer) for key in keys):
            cause = Message("it was exported for another queue or another reviewer")
            raise refusal(sheet.name, cause, Message("check the queue and the reviewer's name"))
        self._exported = min((int(key[3] or 0) for key in keys), default=0)
        self._workbook = f"{desk.review.queue.id}-{self._exported}"
        self._problems = Problems()
        self._unanswered: list[int] = []
        self._unused = list(sheet.notes)
        self._put: list[tuple[int, Item, list[Item]]] = []  # a row, its item, and those it is about
        self._answered = set[int]()
        cells = repr(list(sheet.rows.values())).encode()
        desk.row = WorkbookRow(self._workbook, sheet.saved, hashlib.sha256(cells).hexdigest()[:16])
        self._before = {
            id(item): [each for each in item.answers if each.reviewer == desk.reviewer]
            for items in desk.review.cases.values()
            for item in items
        }

    def read(self) -> list[str]:
        """A sentence for each row that is not used. Raises `Rejected` with every fault."""
        for number, row in self._sheet.rows.items():
            try:
                if cause := self._read_row(number, row):
                    self._unused.append(
                        Message("Row {row} is not used: {cause}.", row=number, cause=cause)
                    )
            except Unusable as error:
                self._fault(number, error)
        self._take_back_deleted_rows()
        self._check()
        self._problems.raise_any()
        if self._unanswered:
            rows = ", ".join(map(str, self._unanswered))
            self._unused.append(Message("These rows have no answer: {rows}.", rows=rows))
        return self._unused

    def _fault(self, number: int, error: Unusable) -> None:
        name, case = self._sheet.name, self._sheet.rows[number].get("case", "")
        self._problems.append(Problem("schema", name, error.cause, error.fix, number, case))

    def _read_row(self, number: int, row: Row) -> str | None:
        """Why it is not used, if it is not."""
        review = self._desk.review
        key = KEY.fullmatch(row["item"])
        has_a_place = any(row.get(name) for name in (*POINT, *BOX_3D))
        if not key:
            return self._read_mark(number, row) if has_a_place else self._without_an_item(row)
        item = next((each for each in review.open_items if each.number == int(key[2])), None)
        if item is None:
            return Message("its item is closed") if row["answer"] else None
        typed = Typed(self._desk, item, row)
        if item.since > self._exported:
            return (
                Message("its label has changed since the workbook was made")
                if row["answer"]
                else None
            )
        if not (row["answer"] or typed.says_something):
            self._unanswered.append(number)
            return None
        if cause := self._why_too_old(item):
            return cause
        is_repeat = item.number in self._answered
        if is_repeat and has_a_place and item.lesion_id and typed.is_a_mark:
            self._put.append((number, item, typed.answer(adds_up=True)))
            return None
        if is_repeat:
            raise Unusable(
                Message("its item is there twice"), Message("keep one row for each item")
            )
        self._answered.add(item.number)
        self._put.append((number, item, typed.answer(adds_up=False)))
        return None

    def _without_an_item(self, row: Row) -> str:
        cases = self._desk.review.cases
        if composed(row.get("case", "")) in cases and (row["answer"] or row.get("diameter")):
            raise Unusable(
                Message("the missed lesion has no place"), Message("give its x, y and z")
            )
        return Message("it has no item, and no place of a missed lesion")

    def _read_mark(self, number: int, row: Row) -> str | None:
        case = composed(row.get("case", ""))
        opened = next((it for it in self._desk.review.open_items if it.case_id == case), None)
        if opened is None:
            if any(item.case_id == case for item in self._desk.review.items):
                return Message("its item is closed")
            raise Unusable(
                Message("its case is not in this queue"), Message("copy the case's id from its row")
            )
        typed = Typed(self._desk, opened, row)
        items = self._desk.review.cases[case]
        if cause := next(filter(None, map(self._why_too_old, items)), None):
            return cause
        if typed.is_labelled_since():
            return Message("its item is closed")
        self._put.append((number, opened, [typed.mark()]))
        return None

    def _why_too_old(self, item: Item) -> str | None:
        """An answer on the site, or in a later copy of this workbook, is never undone."""
        own: list[Answer] = self._before.get(id(item), [])
        if not own or own[-1].id <= self._exported:
            return None
        last, this = own[-1].row, self._desk.row
        assert this
        if not last or last.workbook != this.workbook:
            return Message("it was answered after this workbook was made")
        was_read = this.digest != last.digest and any(
            it.row and it.row.digest == this.digest for it in own
        )
        if this.saved < last.saved or (this.saved == last.saved and was_read):
            return Message("a later copy of this workbook has been read")
        return None

    def _marks_of_this_workbook(self) -> Iterator[Item]:
        for items in self._desk.review.cases.values():
            for item in (each for each in items if each.is_raised):
                answer = item.answer_of(self._desk.reviewer)
                is_own = answer and answer.row and answer.row.workbook == self._workbook
                if (
                    answer
                    and is_own
                    and not (answer.is_third or any(map(self._why_too_old, items)))
                ):
                    yield item

    def _take_back_deleted_rows(self) -> None:
        stated = {id(item) for _, _, items in self._put for item in items}
        for item in [each for each in self._marks_of_this_workbook() if id(each) not in stated]:
            self._desk.put(item, item, None)

    def _check(self) -> None:
        for at, (number, opened, items) in enumerate(self._put, 1):
            gates = self._desk.gates(opened, self._grid_of)
            try:
                self._desk.check(gates, opened, items)
                if all(later.case_id != opened.case_id for _, later, _ in self._put[at:]):
                    gates.check_primary(self._desk.version(opened))
            except Unusable as error:
                self._fault(number, error)
