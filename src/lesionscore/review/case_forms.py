"""A whole case, as one reviewer's page shows it and sends it back."""

from typing import Any

import msgspec

from lesionscore.errors import Unusable, WrongUsage
from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.report.vocabulary import subject_title
from lesionscore.review.decisions import EXISTS, Review, decision_on
from lesionscore.review.desk import Desk
from lesionscore.review.outlines import Outline, as_point
from lesionscore.review.records import DRAGGED, Finding, Item, Lesion, Value
from lesionscore.review.sentences import finding_text
from lesionscore.review.typed import choices_of, value_in, value_title
from lesionscore.review.versions import Gates, Seen, conditions_of
from lesionscore.rules.model import Rules
from lesionscore.tracks.lesions import LesionTrack

ASPECT_TITLES = {
    EXISTS: Message("whether there is a lesion"),
    "outline": Message("its size or place"),
    "redraw": Message("whether it must be redrawn"),
    "is_primary": Message("whether it is the primary lesion"),
}


class Stale(WrongUsage):
    """The page is older than the reviewer's last answer, or than the labels."""


class Card(msgspec.Struct, kw_only=True):
    """A labelled lesion by its place in the case, a place by its item, or else a mark."""

    lesion: int | None = None
    item: int | None = None
    finding: Finding | None = None  # none while the reviewer has said nothing


class Form(msgspec.Struct, kw_only=True):
    """`seen` says how the case stood when the page was made."""

    seen: str
    cards: list[Card]
    comment: str = ""


def aspect_title(name: str, say: Words) -> str:
    """Of what is in dispute."""
    return say(ASPECT_TITLES[name]) if name in ASPECT_TITLES else subject_title(name, say)


def _seen(review: Review, opened: Item, reviewer: str) -> str:
    items = review.cases.get(opened.case_id, [])
    own = (each.id for item in items for each in item.answers if each.reviewer == reviewer)
    return f"{review.queue.package.name}/{max(own, default=0)}"


def _is_question(review: Review, item: Item, reviewer: str) -> bool:
    """Whether the reviewer is asked about it, or has been."""
    answer = item.answer_of(reviewer)
    is_asked = bool(answer and (answer.is_third or not item.is_raised))
    return item.queue == review.queue.id and (is_asked or review.needs(reviewer, item))


def _card(
    review: Review, item: Item | None, reviewer: str | None, track: LesionTrack, say: Words
) -> dict[str, Any]:
    if item is None:
        return {}
    if reviewer is None:
        return {"isQuestion": True, "finding": decision_on(item).finding, "number": item.number}
    answer = item.answer_of(reviewer)
    is_question = _is_question(review, item, reviewer)
    disputed = review.disputed(item) if is_question and not answer else ()
    agreed = decision_on(item).agreed if disputed else None
    has_more = agreed and agreed != item.as_labelled
    return {
        "agreed": finding_text(item, agreed, track, say) if has_more else "",
        "isQuestion": is_question,
        "finding": answer and answer.finding,
        "disputed": say.listed(aspect_title(name, say) for name in disputed),
    }


def _attribute(rules: Rules, name: str, say: Words) -> dict[str, Any]:
    return {
        "name": name,
        "title": subject_title(name, say),
        "kind": rules.attributes[name].kind,
        "choices": [
            (each, value_title(rules, name, each, say)) for each in choices_of(rules, name)
        ],
        "needs": conditions_of(rules, name),
    }


def form_of(
    review: Review, opened: Item, track: LesionTrack, reviewer: str | None, say: Words
) -> dict[str, Any]:
    """For a reviewer, it holds no id and nobody else's answer. A manager gets the decisions."""
    items = review.cases[opened.case_id] if not opened.settled else [opened]
    by_lesion = {item.lesion_id: item for item in items}
    cards = [
        {
            "lesion": at,
            "isDragged": lesion.geometry in DRAGGED,
            **{name: getattr(lesion, name) for name in ("geometry", "outline", "size", "labels")},
            "isPrimary": lesion.is_primary,
            "isIgnored": lesion.is_ignored,
            **_card(review, by_lesion.get(lesion.id), reviewer, track, say),
        }
        for at, lesion in enumerate(opened.lesions)
    ]
    for item in (each for each in items if not each.lesion_id):
        card = _card(review, item, reviewer, track, say)
        if card["isQuestion"]:
            # Neither a model's box nor another reviewer's size may guide the answer.
            cards.append(card | {"item": item.number, "place": item.outline.centre})
        elif card["finding"] and card["finding"].exists:
            cards.append(card | {"place": item.outline.centre})
    answers = (item.answer_of(reviewer or "") for item in items)
    queue = review.queue
    return {
        "seen": _seen(review, opened, reviewer or ""),
        "comment": next((each.comment for each in answers if each and each.comment), ""),
        "cards": cards,
        "opened": opened.number,
        "attributes": [_attribute(track.rules, name, say) for name in queue.attributes],
        "adds": queue.adds or "point",
        "dimensions": track.dimensions,
        "needsPrimary": queue.needs_primary,
    }


def _checked(rules: Rules, finding: Finding, track: LesionTrack) -> Finding:
    """A page sends only what it was offered, but a program may send anything."""
    values: dict[str, Value] = {}
    for name, value in finding.values.items():
        if name not in rules.delivered or rules.attributes[name].kind == "keypoint":
            raise WrongUsage(Message("The request is not valid."))
        values[name] = value_in(
            rules, name, ";".join(value) if isinstance(value, list) else str(value)
        )
    outline = finding.outline
    if outline:
        axes = track.dimensions
        outline = Outline(as_point(outline.centre[:axes]), as_point(outline.sides[:axes]))
    return msgspec.structs.replace(finding, values=values, outline=outline)


def _lesion_at(opened: Item, at: int) -> Lesion:
    if not 0 <= at < len(opened.lesions) or opened.lesions[at].is_ignored:
        raise WrongUsage(Message("The request is not valid."))
    return opened.lesions[at]


class Faulty(Unusable):
    """`card` is the place of the one that is at fault."""

    card: int | None = None


def save_form(desk: Desk, opened: Item, form: Form, gates: Gates) -> None:
    """The form takes the place of all that the reviewer has said of the case."""
    review, reviewer = desk.review, desk.reviewer
    is_stale = form.seen != _seen(review, opened, reviewer)
    stale = Stale(Message("The case has changed since this page was loaded. Load it again."))
    if not form.seen.startswith(f"{review.queue.package.name}/"):
        raise stale
    items = list(review.cases[opened.case_id])
    questions = {item.number: item for item in items if _is_question(review, item, reviewer)}
    stated = _stated(desk, opened, form, questions)
    for item, _ in desk.own(opened.case_id):
        answer = item.answer_of(reviewer)
        is_own_find = item.is_raised and answer and not answer.is_third
        if id(item) not in stated and (
            is_own_find or (answer and answer.finding != item.as_labelled)
        ):
            desk.put(opened, item, None if is_own_find or item.lesion_id else item.as_labelled)
    for at, (_, item, finding) in enumerate(stated.values()):
        desk.put(opened, item, finding, "" if at else form.comment)
    if is_stale and desk.changed:
        raise stale
    _check(desk, opened, gates, {key: card for key, (card, _, _) in stated.items()})


def _stated(
    desk: Desk, opened: Item, form: Form, questions: dict[int, Item]
) -> dict[int, tuple[int, Item, Finding]]:
    """Each finding with its card and its item, by the item's `id()`. Questions come first."""
    stated: dict[int, tuple[int, Item, Finding]] = {}
    order = sorted(
        enumerate(form.cards), key=lambda it: it[1].lesion is None and it[1].item is None
    )
    for at, card in (each for each in order if each[1].finding):
        assert card.finding
        finding = _checked(desk.track.rules, card.finding, desk.track)
        item: Item | None
        if card.lesion is not None:
            item = desk.item_of(opened, _lesion_at(opened, card.lesion), finding)
        elif card.item is not None:
            # Others may have decided it since the page was loaded.
            item = questions.get(card.item) or next(
                (
                    it
                    for it in desk.review.cases[opened.case_id]
                    if (it.queue, it.number) == (opened.queue, card.item) and not it.lesion_id
                ),
                None,
            )
        elif finding.exists and finding.outline:
            taken = [key for key, (_, _, other) in stated.items() if other.exists]
            item = desk.place_of(opened, finding, taken)
        else:
            raise Unusable(Message("the missed lesion has no size"), Message("measure it"))
        if item:
            stated[id(item)] = at, item, finding
    return dict(sorted(stated.items(), key=lambda it: it[1][1] is not opened))


def _check(desk: Desk, opened: Item, gates: Gates, cards: dict[int, int]) -> None:
    version = desk.version(opened)
    seen: Seen | None = None
    try:
        for seen in (each for each in version if id(each.item) in cards):
            gates.check(seen, version)
        seen = None
        gates.check_primary(version)
    except Unusable as error:
        fault = Faulty(error.cause, error.fix)
        fault.card = cards[id(seen.item)] if seen else None
        raise fault from None
