"""A case as some findings would leave it, and the rules that it must then meet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.sketch import masks_of
from lesionscore.messages import Message
from lesionscore.report.cases.fitting import SLACK_VOXELS, is_inside
from lesionscore.review.outlines import Outline
from lesionscore.review.records import DRAGGED, Finding, Item, Lesion, Queue, Shapes, Value
from lesionscore.rules.model import Rules
from lesionscore.tracks.lesions import LesionTrack

SMALLEST = 0.5  # in the track's unit
LARGEST_DIAMETER_MM = 300
LARGEST_BOX_MM = 600  # a chest is narrower
LARGEST_PIXELS = 2**14
NO_CLASS = "None"  # as a class of a multi-label attribute


class Seen(NamedTuple):
    """One lesion of a case: a labelled one, a found one, or a labelled one with its changes."""

    lesion: Lesion | None
    finding: Finding
    item: Item | None

    @property
    def outline(self) -> Outline:
        subject = self.lesion or self.item
        assert subject, "a lesion is labelled, or has an item"
        return self.finding.outline or subject.outline

    @property
    def values(self) -> dict[str, Value]:
        both = (self.lesion.labels if self.lesion else {}) | self.finding.values
        return {name: value for name, value in both.items() if value != ""}


def version_of(lesions: Sequence[Lesion], found: Sequence[tuple[Item, Finding]]) -> list[Seen]:
    """The labelled lesions that stay, and then the added ones."""
    by_lesion = {item.lesion_id: Seen(item.lesion, finding, item) for item, finding in found}
    labelled = [by_lesion.get(each.id) or Seen(each, Finding(True), None) for each in lesions]
    added = [Seen(None, finding, item) for item, finding in found if not item.lesion_id]
    return [each for each in (*labelled, *added) if each.finding.exists]


def primaries_in(version: Sequence[Seen]) -> list[Seen]:
    """A reviewer's choice goes before the label. A case's only lesion is its primary."""
    real = [each for each in version if not (each.lesion and each.lesion.is_ignored)]
    chosen = [each for each in real if each.finding.is_primary]
    labelled = [each for each in real if each.lesion and each.lesion.is_primary]
    return real if len(real) == 1 else chosen or labelled


def lacks_its_primary(version: Sequence[Seen]) -> bool:
    """GEN-8."""
    is_empty = all(each.lesion and each.lesion.is_ignored for each in version)
    return not is_empty and len(primaries_in(version)) != 1


def conditions_of(rules: Rules, name: str) -> dict[str, list[str]]:
    """What other attributes must be for one to apply, such as malignant for a stage."""
    return {
        other: [str(each).lower() if isinstance(each, bool) else each for each in _listed(wanted)]
        for edge in rules.path_to(name)
        for other, wanted in edge.only.items()
        if other in rules.attributes
    }


def _listed(wanted: bool | str | list[str]) -> Sequence[bool | str]:
    return wanted if isinstance(wanted, list) else [wanted]


def ruled_out(rules: Rules, values: Mapping[str, Value]) -> Iterator[tuple[str, str]]:
    """Each attribute that has a value, with another whose value says that it can have none."""
    for name in (each for each in values if values[each]):
        for other, allowed in conditions_of(rules, name).items():
            if values.get(other) and values[other] not in allowed:
                yield name, other


def with_cleared(rules: Rules, finding: Finding, labels: Mapping[str, Value]) -> Finding:
    """A lesion that is now called benign loses its stage."""
    values = dict(finding.values)
    for name, other in ruled_out(rules, {**labels, **finding.values}):
        if {name, other} & finding.values.keys():
            values[name] = ""
    kept = {name: value for name, value in values.items() if value != "" or name in labels}
    return Finding(finding.exists, finding.outline, finding.redraw, kept, finding.is_primary)


def is_one_lesion(track: LesionTrack, first: Seen, second: Seen) -> bool:
    """Where lesions have classes, one may lie inside another."""
    kinds = {str(each.values.get(track.class_attribute or "")) for each in (first, second)}
    if len(kinds) > 1:
        return False
    if first.lesion and second.lesion:
        return first.outline.holds(second.outline.centre)
    if first.lesion or second.lesion:
        labelled, added = (first, second) if first.lesion else (second, first)
        return labelled.outline.holds(added.outline.centre)
    return first.outline.meets(second.outline)


@dataclass(frozen=True)
class Gates:
    """What a reviewer's findings in one case must meet. `grid` is the image's, or the masks'."""

    track: LesionTrack
    queue: Queue
    shapes: Shapes
    grid: Grid | None

    def check(self, seen: Seen, version: Sequence[Seen]) -> None:
        """Raises `Unusable`."""
        self._check_values(seen)
        if seen.lesion is None and self.queue.adds and not seen.finding.redraw:
            self._require_size(seen)
        if seen.finding.outline and seen.lesion and seen.lesion.geometry not in DRAGGED:
            raise Unusable(
                Message("this lesion's outline was drawn, so it has no size or place to set"),
                Message("choose “To be redrawn”"),
            )
        if seen.finding.outline or not seen.lesion:
            self._check_outline(seen)
            self._check_apart(seen, version)

    def check_primary(self, version: Sequence[Seen]) -> None:
        """Raises `Unusable`."""
        if self.queue.needs_primary and lacks_its_primary(version):
            raise Unusable(
                Message("the case must have exactly one primary lesion"),
                Message("choose which it is"),
            )

    def _check_values(self, seen: Seen) -> None:
        changed = seen.finding.values
        for name, other in ruled_out(self.track.rules, seen.values):
            if changed.get(name):
                cause = Message(
                    "{attributes} does not apply, given the lesion's {class_column}",
                    attributes=name,
                    class_column=other,
                )
                raise Unusable(cause, Message("leave it empty, or correct the other"))
        required = self.track.class_attribute
        if required and not seen.values.get(required):
            cause = Message("the lesion has no {attributes}", attributes=required)
            raise Unusable(cause, Message("choose one"))
        for name, value in changed.items():
            if isinstance(value, float) and name.endswith("_mm"):
                _check_length(value, 0, LARGEST_DIAMETER_MM, "mm")
            if isinstance(value, list) and NO_CLASS in value and len(value) > 1:
                cause = Message("{attributes} is none, and something else too", attributes=name)
                raise Unusable(cause, Message("keep one"))

    def _require_size(self, seen: Seen) -> None:
        if not (seen.finding.outline and seen.outline.diameter):
            raise Unusable(Message("the missed lesion has no size"), Message("measure it"))

    def _check_outline(self, seen: Seen) -> None:
        outline = seen.outline
        axes = self.track.dimensions
        is_box = (seen.lesion.geometry if seen.lesion else self.queue.adds) == "box"
        most = LARGEST_BOX_MM if is_box else LARGEST_DIAMETER_MM
        unit = str(self.shapes.task["unit"])
        for side in outline.sides[:axes] if seen.finding.outline and outline.diameter else ():
            _check_length(side, SMALLEST, most if unit == "mm" else LARGEST_PIXELS, unit)
        if self.queue.adds and seen.item and not seen.item.has_scale:
            raise Unusable(
                Message("the labels are in pixels, and this case has no pixel size"),
                Message("ask a manager to add it to the table of cases"),
            )
        is_within = axes == 3 or min(outline.centre) >= 0
        if self.grid:
            field = float(np.multiply(self.grid.size, self.grid.spacing)[:axes].max())
            corners = np.array(outline.corners if is_box else [outline.centre])
            is_within = bool(
                outline.diameter <= field + SLACK_VOXELS * max(self.grid.spacing)
                and is_inside(self.grid, np.array(outline.centre), 0, axes).all()
                and is_inside(self.grid, corners, SLACK_VOXELS, axes).all()
            )
        if not is_within:
            raise Unusable(
                Message("that place lies outside the case's image"),
                Message("check its place and its size"),
            )

    def _check_apart(self, seen: Seen, version: Sequence[Seen]) -> None:
        for other in (each for each in version if each is not seen):
            if other.lesion and self._covers(other, seen):
                raise Unusable(
                    Message("that place lies in a lesion that is labelled already"),
                    Message("point at the missed lesion, or choose another answer"),
                )
            if not other.lesion and is_one_lesion(self.track, seen, other):
                raise Unusable(Message("one lesion is marked twice"), Message("keep one"))

    def _covers(self, labelled: Seen, seen: Seen) -> bool:
        assert labelled.lesion
        row = next(each for each in self.shapes.rows if each["lesion_id"] == labelled.lesion.id)
        point = seen.outline.centre
        if labelled.lesion.geometry in DRAGGED or not (row["sketch"] or row["outline"]):
            return is_one_lesion(self.track, labelled, seen)
        if (
            len(
                {
                    str(each.values.get(self.track.class_attribute or ""))
                    for each in (labelled, seen)
                }
            )
            > 1
        ):
            return False
        if row["sketch"]:
            return masks_of(row["sketch"])[0][0].holds(np.array(point))
        import shapely

        return bool(shapely.contains_xy(shapely.from_wkb(row["outline"]), *point[:2]))


def _check_length(length: float, least: float, most: float, unit: str) -> None:
    if not least <= length <= most:
        raise Unusable(
            Message("a lesion cannot measure {length:g} {unit}", length=length, unit=unit),
            Message("give a length from {least:g} to {most:g}", least=least, most=most),
        )
