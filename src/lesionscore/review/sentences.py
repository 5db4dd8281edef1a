"""A finding in words."""

from collections.abc import Iterator

from lesionscore.language import Words
from lesionscore.report.vocabulary import subject_title
from lesionscore.review.outlines import Outline
from lesionscore.review.records import Finding, Item
from lesionscore.review.typed import VERDICT_TITLES, value_title
from lesionscore.tracks.lesions import LesionTrack


def _size(outline: Outline, track: LesionTrack, say: Words) -> str:
    sides = outline.sides[: track.dimensions]
    lengths = " × ".join(f"{side:.1f}" for side in (sides if len(set(sides)) > 1 else sides[:1]))
    return f"{lengths} {say(track.units)}"


def _parts(item: Item, finding: Finding, track: LesionTrack, say: Words) -> Iterator[str]:
    lesion, outline = item.lesion, finding.outline
    if not lesion:
        yield say(VERDICT_TITLES["missed_lesion"])
    if finding.redraw:
        yield say(VERDICT_TITLES["redraw"])
    if outline and outline.diameter and not (lesion and outline.sides == lesion.outline.sides):
        before = f"{_size(lesion.outline, track, say)} → " if lesion else ""
        yield before + _size(outline, track, say)
    if outline and not (lesion and outline.centre == lesion.outline.centre):
        place = ", ".join(f"{value:.1f}" for value in outline.centre[: track.dimensions])
        yield say("at {place}", place=place)
    for name, value in finding.values.items():
        old, new = (
            value_title(track.rules, name, each, say) or "–"
            for each in (item.labels.get(name, ""), value)
        )
        yield f"{subject_title(name, say)} {f'{old} → ' if lesion else ''}{new}"
    if finding.is_primary:
        yield say("Primary lesion")


def finding_text(item: Item, finding: Finding | None, track: LesionTrack, say: Words) -> str:
    """None is an answer that takes an earlier one back."""
    if finding is None:
        return say("Taken back")
    if not finding.exists:
        return say(VERDICT_TITLES["not_a_lesion"])
    return " · ".join(_parts(item, finding, track, say)) or say(VERDICT_TITLES["correct"])
