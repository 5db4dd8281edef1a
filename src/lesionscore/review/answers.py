"""What a reviewer typed or chose, as an answer that can change a label."""

import math
import re
from collections.abc import Mapping

from lesionscore.errors import Unusable
from lesionscore.language import LANGUAGES, Words
from lesionscore.messages import SEMICOLON, Message, joined
from lesionscore.report.vocabulary import subject_title
from lesionscore.review.queues import VERDICT_TITLES, VERDICTS, Answer, Item, Verdict
from lesionscore.rules.model import Attribute, Rules
from lesionscore.spelling import folded
from lesionscore.tracks.lesions import LesionTrack

LONGEST_COMMENT = 500
TRUTH = {"true": "true", "yes": "true", "1": "true", "是": "true"}
TRUTH |= {"false": "false", "no": "false", "0": "false", "否": "false"}
WITH_AN_ATTRIBUTE = ("other_attribute", "missed_lesion")


def verdicts_for(item: Item) -> tuple[Verdict, ...]:
    """A place without a label has no lesion, or a missed one. Its box may need redrawing."""
    if item.lesion_id:
        return VERDICTS
    return ("correct", "missed_lesion", "redraw") if item.box else ("correct", "missed_lesion")


def changeable(rules: Rules) -> dict[str, Attribute]:
    """The attributes that an answer can set. A keypoint has to be drawn."""
    return {name: each for name, each in rules.delivered.items() if each.kind != "keypoint"}


def needs_diameter(track: LesionTrack, item: Item) -> bool:
    """Whether a missed lesion becomes a point or a box of the size that the reviewer gives."""
    return not item.box and bool({"point", "box"} & set(track.reference_geometry))


def _number(text: str, name: str, least: float = -math.inf) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not least < value < 1e6:
        raise Unusable(
            Message("{name} {text!r} is not a usable number", name=name, text=text),
            Message("write a number such as 6.5"),
        )
    return value


def _value(name: str, attribute: Attribute, text: str) -> str:
    if attribute.kind == "measurement":
        return f"{_number(text, name, 0):g}"
    spellings = TRUTH if attribute.kind == "binary" else attribute.spellings()
    parts = re.split("[;；]", text) if attribute.kind == "multilabel" else [text]
    values = {spellings.get(folded(part)) if spellings else part.strip() for part in parts}
    if not all(values):
        allowed = ", ".join(dict.fromkeys(spellings.values())) or Message("a name")
        raise Unusable(
            Message("{text!r} is not a value of {name}", text=text, name=name),
            Message("use {allowed}", allowed=allowed),
        )
    return ";".join(sorted(filter(None, values)))


def _by_any_title(titles: Mapping[str, list[str]], text: str) -> str | None:
    return next(
        (
            name
            for name, its_titles in titles.items()
            if folded(text) in map(folded, [name, *its_titles])
        ),
        None,
    )


def answer_from(track: LesionTrack, item: Item, reviewer: str, typed: Mapping[str, str]) -> Answer:
    """From a form or a workbook's row, in either language. Raises `Unusable`."""
    cell = {
        name: (typed.get(name) or "").strip()
        for name in ("answer", "attribute", "value", "diameter", "comment", *"xyz")
    }
    speakers = [Words(language) for language in LANGUAGES]
    allowed = verdicts_for(item)
    titles = {str(each): [say(VERDICT_TITLES[each]) for say in speakers] for each in allowed}
    chosen = _by_any_title(titles, cell["answer"])
    verdict = next((each for each in allowed if each == chosen), None)
    if verdict is None:
        names = joined(SEMICOLON, (VERDICT_TITLES[each] for each in allowed))
        raise Unusable(
            Message("{answer!r} is not an answer for this item", answer=cell["answer"]),
            Message("use {names}", names=names),
        )
    answer = Answer(
        item=item.number,
        reviewer=reviewer,
        verdict=verdict,
        comment=cell["comment"][:LONGEST_COMMENT],
    )

    attributes = changeable(track.rules)
    required = track.class_attribute if verdict == "missed_lesion" else None
    if verdict == "other_attribute" or required or (verdict in WITH_AN_ATTRIBUTE and cell["value"]):
        titles = {name: [subject_title(name, say) for say in speakers] for name in attributes}
        answer.attribute = required or _by_any_title(titles, cell["attribute"])
        if answer.attribute is None or not cell["value"]:
            choices = required or ", ".join(attributes)
            raise Unusable(
                Message("the answer needs an attribute and its value"),
                Message("choose from {choices}", choices=choices),
            )
        answer.value = _value(answer.attribute, attributes[answer.attribute], cell["value"])
    if verdict == "missed_lesion":
        answer.place = _place(track, item, cell, answer.value if required else None)
        if needs_diameter(track, item):
            answer.diameter = _number(cell["diameter"], "diameter", 0)
    return answer


def _place(
    track: LesionTrack, item: Item, cell: Mapping[str, str], kind: str | None
) -> list[float]:
    if item.lesion_id is None:
        return item.place
    place = [_number(cell[axis] or "0", axis) for axis in "xyz"]
    if (
        not all(cell[axis] for axis in "xyz"[: track.dimensions])
        or math.dist(place, item.place) < 1
    ):
        raise Unusable(
            Message("the missed lesion needs a place apart from the outlined one"),
            Message("point at it, or give its x, y and z"),
        )
    if any(
        math.dist(place, spot.centre) < spot.radius for spot in item.labelled if spot.kind == kind
    ):
        raise Unusable(
            Message("that place lies in a lesion that is labelled already"),
            Message("point at the missed lesion, or choose another answer"),
        )
    return place
