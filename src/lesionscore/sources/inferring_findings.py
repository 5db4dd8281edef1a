"""The findings that two tables have in common, and the kind of each (DIAG-1)."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from lesionscore.errors import Rejected, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.tables import Table
from lesionscore.inputs.drafts.draft import DROP
from lesionscore.inputs.tables.finding_cells import yes_or_no
from lesionscore.inputs.tables.usual_headers import OF_A_PERSON
from lesionscore.messages import Message
from lesionscore.rules.case_task import RESERVED, Stated, finding_name
from lesionscore.rules.model import Finding
from lesionscore.sources.finding_columns import (
    LIST_MARKS,
    MOST_CLASSES,
    class_columns,
    column_of,
    listed_items,
    without_affix,
)
from lesionscore.spelling import column_name, folded, spelt

MOST_GRADES = 11
SHOWN_VALUES = 8
# Where both tables repeat such a column, it describes the case and is no answer.
OF_THE_CASE = re.compile(
    r"(^|_)(age|sex|gender|cent(re|er)|site|hospital|scanner|vendor|device|date|time|name|fold|"
    r"split|id|uid|path|file|filename|no|index)$|年龄|性别|中心|医院|设备|机型|日期|时间|姓名|号$"
)
NO_FINDING = re.compile("nofinding|none|normal|negative|正常|未见异常|无|阴性")
KIND_TITLES = {
    "binary": Message("yes or no"),
    "class": Message("a class"),
    "grade": Message("a grade"),
    "measurement": Message("a measurement"),
}


@dataclass(frozen=True)
class Side:
    """A table, the headers that may be findings, and what --map makes of a value."""

    table: Table
    headers: list[str]
    mapped: Callable[[str], str]

    def values(self, header: str) -> pl.Series:
        """The different cells of a column. Of very many, a few are enough to tell its kind."""
        cells = self.table.frame[header].replace("", None).drop_nulls()
        distinct = cells.unique(maintain_order=True).head(10 * MOST_CLASSES)
        meant = (self.mapped(cell) for cell in distinct)
        return pl.Series([each for each in meant if each != DROP], dtype=pl.String)

    def numbers(self, header: str) -> pl.Series:
        """Those of them that are numbers."""
        values = self.values(header)
        frame = pl.DataFrame({"#row": range(len(values)), "cell": values})
        return Cells(replace(self.table, frame=frame)).shares("cell", lenient=True).drop_nulls()


@dataclass
class Inferred:
    """The findings, and each side's header for our columns where it is not plain to see."""

    findings: dict[str, Finding] = field(default_factory=dict)
    of_reference: dict[str, str] = field(default_factory=dict)
    of_prediction: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def infer_findings(reference: Side, prediction: Side, stated: Sequence[Stated]) -> Inferred:
    """Where any is `stated`, there are no others. Raises `Rejected` for what is not clear."""
    inference = _Inference(reference, prediction)
    for each in stated:
        inference.add_stated(each)
    if not stated:
        inference.add_shared()
    found = inference.found
    if not found.findings:
        cause = Message(
            "it shares no finding with the reference (it has {own}; the reference has {other})",
            own=", ".join(prediction.headers),
            other=", ".join(reference.headers),
        )
        fix = Message("say which column answers which, as in --finding TRUTH=SCORE")
        raise refusal(prediction.table.name, cause, fix)
    for kind, title in KIND_TITLES.items():
        if names := [name for name, each in found.findings.items() if each.kind == kind]:
            found.notes.append(
                Message("Scored as {kind}: {findings}.", kind=title, findings=", ".join(names))
            )
    return found


def _shown(values: pl.Series) -> str:
    return ", ".join(values.sort().head(SHOWN_VALUES)) + (", …" * (len(values) > SHOWN_VALUES))


def _are_whole(numbers: pl.Series, values: pl.Series) -> bool:
    return len(numbers) == len(values) > 0 and bool((numbers == numbers.round()).all())


class _Inference:
    def __init__(self, reference: Side, prediction: Side) -> None:
        self._reference = reference
        self._prediction = prediction
        self._free = list(prediction.headers)
        self.found = Inferred()

    def add_stated(self, stated: Stated) -> None:
        header = self._header_in(self._reference, stated.header)
        column = stated.column and self._header_in(self._prediction, stated.column)
        column = column or column_of(stated.name, self._free, predicted=True)
        if not self._add(header, column, stated):
            self._header_in(self._prediction, stated.header)

    def add_shared(self) -> None:
        columns = {
            header: column_of(finding_name(header), self._free, predicted=True)
            for header in self._reference.headers
            if finding_name(header) not in RESERVED
        }
        self._free = [name for name in self._free if name not in columns.values()]
        for header, column in columns.items():
            if not (column and self._only_describes(header, column)):
                self._add(header, column, Stated(header))

    @staticmethod
    def _header_in(side: Side, header: str) -> str:
        if column_name(header) not in side.headers:
            fix = Message("choose from {present}", present=", ".join(side.headers))
            cause = Message("it has no column {theirs!r}", theirs=header)
            raise refusal(side.table.name, cause, fix)
        return column_name(header)

    def _only_describes(self, header: str, column: str) -> bool:
        """Such as the age, which the model's table repeats. A model may also predict it."""
        cells = [
            side.table.frame.select(case_id="#id", cell=name)
            for side, name in ((self._reference, header), (self._prediction, column))
        ]
        both = cells[0].join(cells[1], "case_id")
        if not both["cell"].equals(both["cell_right"]) or both.is_empty():
            return False
        if (
            OF_THE_CASE.search(header)
            or OF_A_PERSON.fullmatch(header)
            or len(self._reference.values(header)) > MOST_CLASSES
        ):
            return True
        self.found.notes.append(
            Message(
                "{column} is the same in both tables. If it is no finding, name the findings with "
                "--finding.",
                column=header,
            )
        )
        return False

    def _add(self, header: str, column: str | None, stated: Stated) -> bool:
        """Whether the prediction has anything to say of this column."""
        name = finding_name(header)
        values = self._reference.values(header)
        items = listed_items(values)
        has_lists = not stated.kind and items and values.str.contains(LIST_MARKS).any()
        if has_lists and (column is None or self._has_other_lists(column, values)):
            return self._add_listed(items, has_lists=column is not None)
        is_binary = set(values.str.normalize("NFKC").str.to_lowercase()) <= yes_or_no(name).keys()
        as_classes = self._with_classes(header, stated)
        scores = {}
        if as_classes and not stated.column and not (is_binary and column):
            scores = class_columns(name, as_classes, self._free)
        if (
            as_classes
            and scores
            and {spelt(v, as_classes.spellings()) for v in values} <= {*scores}
        ):
            self._add_with_scores(header, as_classes, scores)
            return True
        if column is None:
            return bool(items) and not is_binary and self._add_listed(items, has_lists=False)
        if stated.kind == "binary" or (is_binary and not stated.kind):
            finding = Finding(kind="binary")
        else:
            finding = self._of_one_column(header, column, stated, as_classes)
        self.found.findings[name] = finding
        self.found.of_reference[name] = header
        self.found.of_prediction[name] = column
        return True

    def _has_other_lists(self, column: str, values: pl.Series) -> bool:
        """A class's name may hold a comma. In lists, an item also stands in other company."""
        cells = {*values, *self._prediction.values(column)}
        items = [item for cell in cells for item in re.split(LIST_MARKS, cell)]
        return len(set(items)) < len(items) and bool(set(items) & cells)

    def _with_classes(self, header: str, stated: Stated) -> Finding | None:
        """The column as classes, if it can be taken so. Whole numbers are grades."""
        if stated.kind in ("binary", "measurement"):
            return None
        values = self._reference.values(header)
        numbers = self._reference.numbers(header)
        kind = stated.kind or "class"
        labels: Sequence[str] = stated.classes
        if not labels and _are_whole(numbers, values) and stated.kind != "class":
            low, high = int(numbers.sort()[0]), int(numbers.sort()[-1])
            if high - low >= (MOST_CLASSES if stated.kind else MOST_GRADES):
                return None
            kind = "grade"
            labels = [str(grade) for grade in range(low, max(high, low + 1) + 1)]
        elif not labels:
            if stated.kind == "grade" or len(values) > MOST_CLASSES:
                return None
            if len(numbers) == len(values) and not stated.kind:
                return None
            labels = sorted({folded(each): each for each in values.sort(descending=True)}.values())
        classes = dict.fromkeys(labels, "")
        return Finding(kind=kind, classes=classes, takes_other_classes=not stated.classes)

    def _add_with_scores(self, header: str, finding: Finding, scores: dict[str, str]) -> None:
        """A class that no case has is known by its share in a sum of 1."""
        name = finding_name(header)
        others = [each for each in self._free if each not in scores.values()]
        top = Cells(replace(self._prediction.table, frame=self._prediction.table.frame.head(100)))
        shares = {each: top.shares(each, lenient=True) for each in (*scores.values(), *others)}
        others = [each for each in others if shares[each].count()]

        def sums_to_one(headers: Collection[str]) -> bool:
            sums = pl.select(pl.sum_horizontal(shares[each] for each in headers)).to_series()
            return bool(((sums.filter(sums != 0) - 1).abs() < 1e-2).all())

        if not sums_to_one(scores.values()) and sums_to_one([*scores.values(), *others]):
            scores = scores | {
                without_affix(each).removeprefix(f"{name}_"): each for each in others
            }
            is_numbered = all(label.isdecimal() for label in scores)
            labels = sorted(scores, key=int) if is_numbered else sorted(scores)
            finding = Finding(kind=finding.kind, classes=dict.fromkeys(labels, ""))
        self._free = [each for each in self._free if each not in scores.values()]
        self.found.findings[name] = finding
        self.found.of_reference[name] = header
        self.found.of_prediction |= {f"{name}.{label}": each for label, each in scores.items()}

    def _add_listed(self, items: Collection[str], *, has_lists: bool) -> bool:
        """Each item of a column of lists is a binary finding, if the prediction answers it."""
        names = [finding_name(item) for item in sorted(items)]
        if has_lists:
            names = [name for name in names if name and not NO_FINDING.fullmatch(folded(name))]
        else:
            names = [name for name in names if column_of(name, self._free, predicted=True)]
        self.found.findings |= {name: Finding(kind="binary") for name in names}
        return bool(names)

    def _of_one_column(
        self, header: str, column: str, stated: Stated, as_classes: Finding | None
    ) -> Finding:
        truths = self._reference.values(header)
        answers = self._prediction.values(column)
        numbers = self._prediction.numbers(column)
        are_numbers = len(self._reference.numbers(header)) == len(truths)
        if stated.kind == "measurement" or (as_classes is None and are_numbers and not stated.kind):
            return Finding(kind="measurement")
        if as_classes is None:
            fix = Message(
                "state its kind and classes, as in --finding {name}:grade:low,high", name=header
            )
            raise self._unclear(header, fix)
        known = [each for each in answers if each[0] == "{" or spelt(each, as_classes.spellings())]
        is_many = len(numbers) > MOST_GRADES and not known[MOST_GRADES:]
        is_scored = len(numbers) * 2 > len(answers) and (
            is_many or not _are_whole(numbers, numbers)
        )
        if is_scored and are_numbers and len(truths) > 2 and not numbers.is_between(0, 1).all():
            return Finding(kind="measurement")
        if is_scored:
            fix = Message(
                "the prediction has a score, so say which values are positive and which are not, "
                "as in --reference-map A=1 --reference-map B=0; drop leaves a value out"
            )
            raise self._unclear(header, fix)
        if len(answers) and not known:
            cause = Message(
                "{column} holds {own}, and the reference has {other}",
                column=column,
                own=_shown(answers),
                other=_shown(truths),
            )
            fix = Message("say which is which, with --prediction-map THEIRS=OURS")
            raise refusal(self._prediction.table.name, cause, fix)
        if others := [each for each in answers if each not in known]:
            self.found.notes.append(
                Message(
                    "{column}: the reference has no {values}, so those answers are wrong.",
                    column=column,
                    values=_shown(pl.Series(others)),
                )
            )
        return as_classes

    def _unclear(self, header: str, fix: str) -> Rejected:
        values = _shown(self._reference.values(header))
        cause = Message("{column} holds {values}", column=header, values=values)
        return refusal(self._reference.table.name, cause, fix)
