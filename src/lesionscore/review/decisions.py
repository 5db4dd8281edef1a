"""When an item is decided, finding by finding, and who is asked about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lesionscore.errors import NotFound
from lesionscore.messages import Message
from lesionscore.review.outlines import Outline, are_alike
from lesionscore.review.records import Finding, Item, Queue, Value

EXISTS = "exists"
# One thing that reviewers can differ on: a field of a finding, or an attribute. Each class of a
# multi-label attribute is one of its own.
Aspect = tuple[str, ...]
OUTLINE, REDRAW, PRIMARY = ("outline",), ("redraw",), ("is_primary",)


class Decision(NamedTuple):
    """There is no `finding` while it waits. `disputed` names the fields and attributes."""

    finding: Finding | None
    disputed: Sequence[str] = ()
    agreed: Finding | None = None  # all else, while something is in dispute


def _aspects(findings: Sequence[Finding], labels: dict[str, Value]) -> Iterator[Aspect]:
    yield from (OUTLINE, REDRAW, PRIMARY)
    for name in sorted({name for each in findings for name in each.values}):
        values = [labels.get(name), *(each.values.get(name) for each in findings)]
        if lists := [each for each in values if isinstance(each, list)]:
            yield from (("value", name, label) for label in sorted(set[str]().union(*lists)))
        else:
            yield "value", name


def _opinion(item: Item, finding: Finding, aspect: Aspect) -> Any:
    """None if a mark says nothing about it. Of a labelled lesion, silence keeps the label."""
    lesion = item.lesion
    if aspect == OUTLINE:
        return finding.outline or (lesion and lesion.outline)
    if aspect in (REDRAW, PRIMARY):
        return getattr(finding, aspect[0])
    value = finding.values.get(aspect[1], lesion.labels.get(aspect[1], "") if lesion else None)
    return value if value is None or len(aspect) == 2 else aspect[2] in str_list(value)


def str_list(value: Value) -> list[str]:
    """The classes of a multi-label attribute, which may have no value."""
    return value if isinstance(value, list) else []


def _agree(first: Any, second: Any) -> bool:
    if isinstance(first, Outline) and isinstance(second, Outline):
        return first.agrees_with(second)
    if isinstance(first, float) and isinstance(second, float):
        return are_alike(first, second)
    return bool(first == second)


def differing(values: dict[str, Value], labels: dict[str, Value]) -> dict[str, Value]:
    """The values that do not repeat the label. An empty one repeats a label that is absent."""
    return {name: new for name, new in values.items() if (new or "") != (labels.get(name) or "")}


def _as_finding(item: Item, chosen: dict[Aspect, Any]) -> Finding:
    lesion = item.lesion
    values: dict[str, Value] = {}
    for aspect, value in chosen.items():
        if len(aspect) == 3:
            values[aspect[1]] = str_list(values.get(aspect[1], [])) + [aspect[2]] * bool(value)
        elif len(aspect) == 2 and value is not None:
            values[aspect[1]] = value
    labels = item.labels
    return Finding(
        exists=True,
        outline=None if lesion and chosen[OUTLINE] == lesion.outline else chosen[OUTLINE],
        redraw=chosen[REDRAW],
        values=differing(values, labels),
        is_primary=chosen[PRIMARY],
    )


def _merged(item: Item, first: Finding, second: Finding, third: Finding | None) -> Decision:
    judge = first if first.exists == second.exists else third
    if judge is None:
        return Decision(None, [EXISTS])
    if not judge.exists:
        return Decision(Finding(exists=False))
    seers = [each for each in (first, second) if each.exists]
    chosen: dict[Aspect, Any] = {}
    disputed = []
    for aspect in _aspects([*seers, *filter(None, [third])], item.labels):
        label = _opinion(item, Finding(exists=True), aspect)
        given = [it for each in seers if (it := _opinion(item, each, aspect)) is not None]
        # Nothing is ever averaged: the label stays, or else the earlier answer is taken whole.
        chosen[aspect] = label if label in given else next(iter(given), None)
        if len(seers) == 2 and (len(given) < 2 or _agree(*given)):
            continue
        if third is None:
            disputed.append(aspect[min(1, len(aspect) - 1)])
            chosen[aspect] = label
        elif third.exists and (thirds := _opinion(item, third, aspect)) is not None:
            chosen[aspect] = thirds
        elif item.lesion:
            chosen[aspect] = label
    if disputed:
        return Decision(None, list(dict.fromkeys(disputed)), _as_finding(item, chosen))
    return Decision(_as_finding(item, chosen))


def decision_on(item: Item) -> Decision:
    """Two who agree decide, and a third decides the rest. A queue's only reviewer decides alone.

    A raised item has no second answer if the other reader of its case has not found it.
    """
    if item.settled:
        return Decision(item.settled.finding or item.as_labelled)
    answers = sorted(item.standing, key=lambda each: each.is_third)
    findings = [each.finding for each in answers if each.finding]
    if item.is_raised and not any(not each.is_third for each in answers):
        return Decision(item.as_labelled)
    if len(answers) == 1 and (answers[0].is_alone or item.is_raised):
        stands = answers[0].is_alone or findings[0] == item.as_labelled
        return Decision(findings[0]) if stands else Decision(None)
    if item.is_raised and answers[1].is_third:
        findings.insert(1, item.as_labelled)
    if len(findings) < 2:
        return Decision(None)
    return _merged(item, findings[0], findings[1], next(iter(findings[2:]), None))


@dataclass
class Review:
    """A queue with its items. `cases` has the open items of every queue on the same labels."""

    queue: Queue
    items: list[Item]
    cases: dict[str, list[Item]] = field(repr=False)

    def item(self, number: int) -> Item:
        """Raises `NotFound` if there is none."""
        for item in self.items:
            if item.number == number:
                return item
        raise NotFound(Message("The queue has no such item."))

    @property
    def open_items(self) -> list[Item]:
        """Those that no label version has settled yet."""
        return [item for item in self.items if not item.settled]

    @property
    def undecided(self) -> list[Item]:
        return [item for item in self.items if not decision_on(item).finding]

    def readers_of(self, case: str) -> set[str]:
        """Who has answered anything about a case."""
        items = self.cases.get(case, [])
        answers = (each for item in items for each in item.standing)
        return {each.reviewer for each in answers}.union(*(item.read_by for item in items))

    def disputed(self, item: Item) -> Sequence[str]:
        """What a third reviewer has to decide."""
        finding, disputed, _ = decision_on(item)
        if finding or disputed or not item.is_raised or len(self.readers_of(item.case_id)) < 2:
            return disputed
        raised = item.standing[0].finding or item.as_labelled
        return _merged(item, raised, item.as_labelled, None).disputed or ["outline"]

    def needs(self, reviewer: str, item: Item) -> bool:
        """A second reader is never shown what the first has found."""
        if item.answer_of(reviewer) or decision_on(item).finding:
            return False
        if not item.is_raised:
            return True
        readers = self.readers_of(item.case_id)
        silent = readers - {each.reviewer for each in item.standing}
        # Whoever alone has passed over a finding is a party to the dispute.
        is_party = silent == {reviewer} and len(item.standing) == 1
        return len(readers) > 1 and not is_party

    def shows(self, reviewer: str, item: Item) -> bool:
        """Whether a reviewer may know of an item."""
        return not item.is_raised or bool(item.answer_of(reviewer)) or self.needs(reviewer, item)

    def open_for(self, reviewer: str) -> list[Item]:
        """The items that still need this reviewer."""
        return [item for item in self.open_items if self.needs(reviewer, item)]

    def by_case(self) -> list[list[Item]]:
        """The items of each case. A reviewer knows a case only by its place in this list."""
        cases: dict[str, list[Item]] = {}
        for item in self.items:
            cases.setdefault(item.case_id, []).append(item)
        return list(cases.values())
