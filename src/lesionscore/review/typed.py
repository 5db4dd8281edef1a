"""What a reviewer typed into a workbook's row, or a program gave, as findings."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from lesionscore.errors import Unusable
from lesionscore.formats import cells
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.inputs.manifests import is_test
from lesionscore.inputs.tables.attribute_cells import LIST_MARKS
from lesionscore.language import LANGUAGES, Words
from lesionscore.messages import COMMA, SEMICOLON, Message, joined
from lesionscore.report.vocabulary import class_title, subject_title
from lesionscore.review.cases import changeable
from lesionscore.review.desk import Desk, as_changes
from lesionscore.review.outlines import SAME_PLACE, Outline
from lesionscore.review.records import DRAGGED, Finding, Item, Value
from lesionscore.rules.model import Rules
from lesionscore.spelling import folded, spelt

Verdict = Literal["correct", "changed", "not_a_lesion", "redraw", "missed_lesion"]
VERDICT_TITLES: dict[Verdict, str] = {
    "correct": Message("Correct"),
    "changed": Message("To be corrected"),
    "not_a_lesion": Message("Not a lesion"),
    "redraw": Message("To be redrawn"),
    "missed_lesion": Message("A missed lesion"),
}
OTHER_WORDS: dict[Verdict, tuple[str, ...]] = {
    "correct": ("ok", "对", "√", "✓", "同意", "无误", "标注正确"),
    "changed": ("other_attribute", "another attribute", "属性不同", "修改", "更正"),
    "not_a_lesion": ("no lesion", "非病灶", "无病灶", "不是结节", "假阳性"),
    "redraw": ("重新勾画", "重画"),
    "missed_lesion": ("missed", "漏标", "漏诊", "漏标病灶"),
}
BINARY_TITLES = {"true": Message("yes"), "false": Message("no")}
MALIGNANCY_TITLES = {"true": Message("Malignant"), "false": Message("Benign")}
LENGTH = re.compile(r"(?:约|[~≈φ⌀])?\s*([+-]?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)\s*(\D*)")
SCALES = {
    "mm": {"": 1, "mm": 1, "毫米": 1, "cm": 10, "厘米": 10},
    "px": {"": 1, "px": 1, "像素": 1},
}
GRADE = re.compile(r"(?:[pc]?t|pirads|tirads|tr|isup|grade|stage)?(\d)[a-c]?[级类期分]?")


def verdicts_for(item: Item) -> tuple[Verdict, ...]:
    """Those that a workbook offers for an item."""
    if not item.lesion:
        return "not_a_lesion", "missed_lesion"
    drawn: tuple[Verdict, ...] = () if item.lesion.geometry in DRAGGED else ("redraw",)
    return "correct", "changed", "not_a_lesion", *drawn


def value_title(rules: Rules, name: str, value: Value, say: Words) -> str:
    """An attribute's value for a reader."""
    if isinstance(value, list):
        return say.listed(class_title(rules, name, each, say) for each in value)
    if isinstance(value, float):
        return f"{value:g}"
    if rules.attributes[name].kind == "binary" and value:
        return say((MALIGNANCY_TITLES if name == "malignant" else BINARY_TITLES)[value])
    return value and class_title(rules, name, value, say)


def choices_of(rules: Rules, name: str) -> list[str]:
    """The values that an attribute can have, if there is a list of them."""
    attribute = rules.attributes[name]
    return list(BINARY_TITLES if attribute.kind == "binary" else attribute.classes)


def number_in(text: str, unit: str) -> float:
    """A length in the track's unit.

    >>> [number_in(text, "mm") for text in ("6mm", "０.６ cm", "约6,5毫米")]
    [6.0, 6.0, 6.5]
    """
    found = LENGTH.fullmatch(unicodedata.normalize("NFKC", text).strip().lower())
    is_grouped = re.search(r"\d,\d{3}(?!\d)", text)
    if not found or is_grouped or found[2] not in SCALES[unit]:
        raise Unusable(
            Message("{text!r} is not one length in {unit}", text=text, unit=unit),
            Message("write a number such as 6.5"),
        )
    return round(float(found[1].replace(",", ".")) * SCALES[unit][found[2]], 4)


def _truths(name: str) -> dict[str, str]:
    words = dict.fromkeys(cells.YES, True) | dict.fromkeys(cells.NO, False)
    words |= cells.OF_MALIGNANCY if name == "malignant" else {}
    return {folded(word): str(truth).lower() for word, truth in words.items()}


def value_in(rules: Rules, name: str, text: str) -> Value:
    """By a class's name or title, in either language.

    >>> from lesionscore.rules.loading import load_rules
    >>> lung = load_rules("lung", "v1")
    >>> value_in(lung, "signs", "分叶、毛刺"), value_in(lung, "t_stage", "T2a")
    (['Lobulation', 'Spiculation'], '2')
    """
    attribute = rules.attributes[name]
    choices = choices_of(rules, name)
    if not text or not choices:
        return text and (number_in(text, "mm") if attribute.kind == "measurement" else folded(text))
    spellings = _truths(name) if attribute.kind == "binary" else attribute.spellings()
    spellings |= {
        folded(value_title(rules, name, each, Words(language))): each
        for language in LANGUAGES
        for each in choices
    }

    def meant(part: str) -> str:
        grade = GRADE.fullmatch(folded(part)) if attribute.kind == "grade" else None
        found = spelt(part, spellings) or spelt(f"{part}征", spellings)
        found = found or spellings.get(grade[1] if grade else folded(part).removesuffix("征"))
        if not found:
            cause = Message("{text!r} is not a value of {attributes}", text=part, attributes=name)
            raise Unusable(cause, Message("use {classes}", classes=", ".join(choices)))
        return found

    if attribute.kind != "multilabel":
        return meant(text)
    if whole := spelt(text, spellings):  # a title may have a comma in it
        return [whole]
    parts = re.split(rf"{LIST_MARKS}|[+＋\n]| and |(?<![ -~])\s+(?![ -~])", text)
    return sorted({meant(part.strip()) for part in parts if part.strip()})


def _by_any_title(titles: Mapping[str, list[str]], text: str) -> str | None:
    return next(
        (name for name in titles if folded(text) in map(folded, [name, *titles[name]])), None
    )


def _verdict_in(item: Item, text: str) -> Verdict:
    titles = {
        str(each): [*(Words(language)(title) for language in LANGUAGES), *OTHER_WORDS[each]]
        for each, title in VERDICT_TITLES.items()
    }
    chosen = _by_any_title(titles, text.rstrip("。."))
    verdict = next((each for each in VERDICT_TITLES if each == chosen), None)
    has_a_shape = item.lesion_id or item.outline.diameter
    if (
        verdict is None
        or (verdict == "redraw" and not has_a_shape)
        or (verdict == "changed" and not item.lesion_id)
    ):
        names = joined(SEMICOLON, (VERDICT_TITLES[each] for each in verdicts_for(item)))
        raise Unusable(
            Message("{answer!r} is not an answer for this item", answer=text),
            Message("use {names}", names=names),
        )
    return verdict


class Typed:
    """The fields of one row. An attribute has a field of its own, or is `attribute` and `value`."""

    def __init__(self, desk: Desk, item: Item, fields: Mapping[str, object]) -> None:
        self._desk = desk
        self._item = item
        self._track = desk.track
        self._fields = {name: str(it).strip() for name, it in fields.items() if it is not None}
        self._comment = self._cell("comment")

    def _cell(self, name: str) -> str:
        return self._fields.get(name, "")

    def _values(self, named: str | None = None) -> dict[str, Value]:
        rules = self._track.rules
        attributes = changeable(rules)
        texts = {name: self._fields[name] for name in attributes if name in self._fields}
        if self._cell("value") or self._cell("attribute"):
            speakers = [Words(language) for language in LANGUAGES]
            titles = {name: [subject_title(name, say) for say in speakers] for name in attributes}
            name = _by_any_title(titles, self._cell("attribute")) or named
            if name is None or not self._cell("value"):
                raise Unusable(
                    Message("the answer needs an attribute and its value"),
                    Message("choose from {attributes}", attributes=", ".join(attributes)),
                )
            texts[name] = self._cell("value")
        return {name: value_in(rules, name, text) for name, text in texts.items()}

    def _numbers(self, names: tuple[str, ...]) -> list[float] | None:
        if not any(map(self._cell, names)):
            return None
        if not all(map(self._cell, names)):
            fix = Message("give {give}", give=joined(COMMA, names))
            raise Unusable(Message("its place is not whole"), fix)
        return [number_in(self._cell(name), self._track.units) for name in names]

    def _outline(self, start: Outline | None) -> Outline | None:
        """What is not given stays as it is in `start`. None if nothing is given."""
        axes = self._track.dimensions
        ends = tuple(name for name in BOX_3D if name[0] in POINT[:axes])
        if corners := self._numbers(tuple(sorted(ends, key=lambda name: name.endswith("max")))):
            return Outline.between(corners[:axes], corners[axes:])
        centre = self._numbers(POINT[:axes])
        diameter = self._numbers(("diameter",))
        if not (centre or start):
            cause = Message("the missed lesion needs a place apart from the outlined one")
            raise Unusable(cause, Message("give its x, y and z"))
        start = start or Outline((0, 0, 0))
        if diameter and diameter[0] <= 0:
            raise Unusable(Message("its diameter is not above 0"), Message("measure it"))
        moved = Outline.ball(centre or start.centre, diameter[0] if diameter else 0, axes)
        return moved if diameter else replace(moved, sides=start.sides) if centre else None

    def _finding(self, start: Outline | None) -> Finding:
        truths = _truths("primary")
        if self._cell("primary") and folded(self._cell("primary")) not in truths:
            cause = Message("{text!r} is not yes or no", text=self._cell("primary"))
            raise Unusable(cause, Message("write yes for the primary lesion"))
        return Finding(
            exists=True,
            outline=self._outline(start),
            values=self._values(self._track.class_attribute),
            is_primary=truths.get(folded(self._cell("primary"))) == "true",
        )

    @property
    def says_something(self) -> bool:
        """Whether a cell beside the answer differs from the label."""
        found = self._finding(self._item.outline)
        return as_changes(found, self._item.lesion) != Finding(exists=True)

    @property
    def is_a_mark(self) -> bool:
        """Whether its answer is a missed lesion."""
        return _verdict_in(self._item, self._cell("answer") or "correct") == "missed_lesion"

    def is_labelled_since(self) -> bool:
        """Whether a label version has taken up this mark already."""
        outline = self._finding(None).outline
        items = (it for it in self._desk.review.items if it.case_id == self._item.case_id)
        ended = (it.outline for it in items if it.settled and not it.lesion_id)
        return bool(outline) and any(outline and outline.meets(it, SAME_PLACE) for it in ended)

    def mark(self) -> Item:
        """Keep it as a missed lesion somewhere in the item's case."""
        finding = self._finding(None)
        place = self._desk.place_of(self._item, finding)
        self._desk.put(self._item, place, finding, self._comment)
        return place

    def answer(self, *, adds_up: bool) -> list[Item]:
        """Keep it, and give the items that it is about. With `adds_up`, earlier changes stay."""
        desk, item = self._desk, self._item
        is_implied = not self._cell("answer") and self.says_something
        implied: Verdict = "changed" if item.lesion_id else "missed_lesion"
        verdict = implied if is_implied else _verdict_in(item, self._cell("answer"))
        earlier = item.answer_of(desk.reviewer)
        kept = earlier.finding if earlier and earlier.finding and adds_up else None
        if verdict == "missed_lesion" and item.lesion_id:
            own = [name for name in item.labels if name != self._track.class_attribute]
            same = {
                name
                for name, it in self._values(self._track.class_attribute).items()
                if name in own and it == item.labels[name]
            }
            for name in (*same, "primary"):  # the row came filled in for the labelled lesion
                self._fields.pop(name, None)
            desk.put(item, item, kept or item.as_labelled, earlier.comment if earlier else "")
            return [item, self.mark()]
        if verdict == "correct" and item.lesion_id and self.says_something:
            raise Unusable(
                Message("the answer is “Correct”, but the row changes the label"),
                Message("choose “To be corrected”, or undo the change"),
            )
        finding = item.as_labelled if verdict == "correct" else Finding(exists=False)
        if verdict == "correct" and adds_up:
            desk.take_back_marks(item)
        elif verdict not in ("correct", "not_a_lesion"):
            finding = self._changes(verdict, kept if kept and kept.exists else Finding(True))
        desk.put(item, item, finding, self._comment)
        return [item]

    def _changes(self, verdict: Verdict, kept: Finding) -> Finding:
        item = self._item
        new = self._finding(kept.outline or item.outline)
        # A model's box would favour that model as a test label.
        is_usable = item.is_raised or not is_test(self._desk.review.queue.package.set)
        offered = item.outline if not item.lesion_id and is_usable and verdict != "redraw" else None
        finding = Finding(
            exists=True,
            outline=new.outline or kept.outline or offered,
            redraw=kept.redraw or verdict == "redraw",
            values=kept.values | new.values,
            is_primary=kept.is_primary or new.is_primary,
        )
        if not (item.lesion_id or finding.outline) and item.outline.diameter:
            return replace(finding, redraw=True)
        if verdict == "changed" and as_changes(finding, item.lesion) == Finding(True) == kept:
            raise Unusable(
                Message("the answer changes nothing"),
                Message("give the new value, size or place; or choose “Correct”"),
            )
        return finding
