"""A track's hit rule, and what a miss costs, in a clinician's words. All is from the rule file."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lesionscore.language import Words
from lesionscore.messages import SEMICOLON, Message, joined
from lesionscore.protocols.registry import scorer_of
from lesionscore.report.vocabulary import known_class_title, label_title, subject_title
from lesionscore.rules.model import Rules
from lesionscore.rules.task import Hit, Matching
from lesionscore.rules.wording import checklist_entry
from lesionscore.tracks.aneurysm import Aneurysm
from lesionscore.tracks.breast import Breast
from lesionscore.tracks.chest_xray import ChestXray
from lesionscore.tracks.glioma import Glioma
from lesionscore.tracks.kidney import Kidney
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.lung import Lung
from lesionscore.tracks.prostate import Prostate
from lesionscore.tracks.thyroid import Thyroid

CLAUSE_CODES = re.compile(r" ?[(（][A-Z]{3,4}(-\d+)?[)）]")
IOU = Message(
    "The overlap (IoU) is the part that both outlines share, as a share of all that either covers."
)
DICE = Message(
    "Dice is twice the part that both outlines share, divided by their two sizes together. It is 1 "
    "for equal outlines, and 0 for outlines that do not touch."
)
OR = Message(", or ")
MISS_COSTS = {
    "zero": Message("It also gets no credit, where they apply, for: {names}."),
    "chance": Message("It counts as a guess with even odds, where they apply, for: {names}."),
    "excluded": Message("It is left out, and costs nothing more, for: {names}."),
}


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _overlaps(share: float) -> Message:
    return Message("the overlap is at least {share}", share=_percent(share))


def _within(distance: float, unit: str = "mm") -> Message:
    return Message("the centres are at most {length} apart", length=f"{distance:g} {unit}")


def _found_if(condition: str) -> Message:
    return Message("A lesion counts as found if {condition}.", condition=condition)


def _by_size(bounds: Sequence[float], unit: str, conditions: Sequence[str]) -> Message:
    """A size that equals a bound is above it."""
    sizes = [f"{bound:g} {unit}" for bound in bounds]
    ranges = [
        Message("under {size}", size=sizes[0]),
        *(
            Message("from {low} to under {high}", low=low, high=high)
            for low, high in pairwise(sizes)
        ),
        Message("of {size} or more", size=sizes[-1]),
    ]
    return _tiers(ranges, conditions)


def _tiers(ranges: Sequence[str], conditions: Sequence[str]) -> Message:
    tiers = (
        Message("for one {sizes}, {condition}", sizes=sizes, condition=condition)
        for sizes, condition in zip(ranges, conditions, strict=True)
    )
    return Message("it meets the limit for its size: {tiers}", tiers=joined(SEMICOLON, tiers))


def _of_aneurysm(track: Aneurysm) -> Message:
    values = track.values
    low, high = (f"{bound:g} mm" for bound in values.tier_bounds)
    ranges = [
        Message("under {size}", size=low),
        Message("from {low} up to {high}", low=low, high=high),
        Message("over {size}", size=high),
    ]
    joint = OR if values.tier_combination == "or" else Message(", and ")
    limits = zip(values.tier_iou, values.tier_distance_mm, strict=True)
    return _tiers(ranges, [joined(joint, [_overlaps(iou), _within(mm)]) for iou, mm in limits])


def _of_hit(hit: Hit, matching: Matching) -> Message:
    unit = matching.units
    if hit.measure == "overlap":
        return Message("the two outlines share any part")
    if hit.measure == "inside":
        return Message("the prediction's centre lies inside it")

    def condition(limit: float) -> Message:
        if hit.measure == "radius":
            text = Message("the centres are at most {limit:g} times its radius apart", limit=limit)
            if hit.floor is not None:
                text += Message(
                    " (but {length} is always near enough)", length=f"{hit.floor:g} {unit}"
                )
            if hit.ceiling is not None:
                text += Message(" (and never more than {length})", length=f"{hit.ceiling:g} {unit}")
            return text
        limit = min(max(limit, hit.floor or 0), limit if hit.ceiling is None else hit.ceiling)
        if hit.measure == "dice":
            return Message("their Dice is at least {limit:g}", limit=limit)
        return _overlaps(limit) if hit.measure == "iou" else _within(limit, unit)

    conditions = list(map(condition, hit.limits))
    is_flat = matching.dimensions == 2 or matching.geometry == "polygon"
    power = "" if matching.geometry == "point" else "²" if is_flat else "³"
    return _by_size(hit.tiers, unit + power, conditions) if hit.tiers else conditions[0]


def _hit_sentences(rules: Rules, say: Words) -> Iterator[str]:
    track = scorer_of(rules)
    if isinstance(track, Lung):
        yield Message(
            "A nodule counts as found if a mark's centre lies within {share} of the nodule's mean "
            "diameter from the nodule's centre. That distance is never under {floor:g} mm, and "
            "never over {ceiling:g} mm.",
            share=_percent(track.values.hit_diameter_factor),
            floor=track.values.hit_floor_mm,
            ceiling=track.values.hit_ceiling_mm,
        )
    elif isinstance(track, Kidney):
        by_radius = Message(
            "the centres are at most {share} of its radius apart, taking it for a ball",
            share=_percent(track.values.hit_radius_factor),
        )
        ways = _overlaps(track.values.hit_iou), _within(track.values.hit_floor_mm), by_radius
        yield from (_found_if(joined(OR, ways)), IOU)
    elif isinstance(track, Aneurysm):
        yield from (
            _found_if(_of_aneurysm(track)),
            Message("The size is its largest diameter."),
            IOU,
        )
    elif isinstance(track, Prostate):
        yield _found_if(_overlaps(track.values.hit_iou))
        yield Message(
            "For a bone lesion's box, it must be {share} on the same slice.",
            share=_percent(track.values.bone_iou),
        )
        yield IOU
    elif isinstance(track, Thyroid):
        yield _found_if(_overlaps(track.values.hit_iou))
        yield from (Message("In a video, that is the mean over the annotated frames."), IOU)
    elif isinstance(track, Breast | ChestXray):
        limits = list(map(_overlaps, track.values.tier_iou))
        yield _found_if(_by_size(track.values.tier_bounds, "mm²", limits))
        if isinstance(track, ChestXray):
            findings = (known_class_title(name, say) for name in track.values.diffuse_findings)
            yield Message(
                "These diffuse findings need {share} at any size: {findings}. The prediction must "
                "name the same finding.",
                share=_percent(track.values.diffuse_iou),
                findings=say.listed(findings),
            )
        yield IOU
    elif isinstance(track, Glioma):
        yield Message(
            "Each case's two masks and its findings are compared with the reference's. A mask that "
            "is not on its image's grid makes both of the case's masks score 0."
        )
        yield DICE
    elif (matching := rules.matching) and not track.is_protocol:
        yield _found_if(joined(OR, (_of_hit(hit, matching) for hit in matching.hit)))
        if matching.classes:
            yield Message("The prediction must name the same class.")
        yield from [IOU] * matching.uses("iou") + [DICE] * matching.uses("dice")
    else:
        stated = CLAUSE_CODES.sub("", checklist_entry(rules, "matching", say))
        yield re.sub(r"[a-z_]+(?= = )", lambda region: label_title(region[0], say), stated)
        if "IoU" in stated:
            yield IOU
        elif rules.track == "masks" or "Dice" in stated:
            yield DICE


def hit_rule(rules: Rules, say: Words) -> str:
    """What counts as a hit, or how a mask is measured."""
    return say.sentences(_hit_sentences(rules, say))


def cost_of_a_miss(rules: Rules, say: Words) -> str:
    """What a missed lesion, or an empty mask, does to the score."""
    if rules.findings:
        return say("A case that is missing or invalid, or has no answer, counts as wrong.")
    if not isinstance(scorer_of(rules), LesionTrack):
        return say("A structure that the prediction lacks gets the worst score for its case.")
    sentences: list[str] = [Message("A missed lesion lowers the sensitivity.")]
    for miss, sentence in MISS_COSTS.items():
        scored = (edge.end for edge in rules.graph if edge.miss == miss)
        if titles := [subject_title(name, say) for name in scored if name in rules.attributes]:
            sentences.append(say(sentence, names=say.listed(titles)))
    sentences.append(Message("In a case that is missing or invalid, every lesion is missed."))
    return say.sentences(sentences)
