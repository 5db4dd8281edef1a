"""The `matching` block of a task that a site declares (TASK-1 to TASK-7)."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, get_args

import msgspec

from lesionscore.errors import WrongUsage
from lesionscore.messages import Message
from lesionscore.rules.values import Size, not_rising
from lesionscore.spelling import folded

Geometry = Literal["mask", "box", "point", "polygon"]
Measure = Literal["iou", "dice", "overlap", "distance", "radius", "inside"]
Pairing = Literal["hungarian", "greedy", "any"]
Units = Literal["mm", "px"]

CLASS = "class"  # the attribute that holds a lesion's class (TASK-7)
OVERLAP_MEASURES = ("iou", "dice", "overlap")
WITHOUT_LIMIT = ("overlap", "inside")
HIT_FORMS = Message("iou=0.5, dice=0.5, overlap, distance=5, radius=1 or inside")

Fault = tuple[str, str]  # a cause, and its fix


class Hit(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One way in which a prediction can hit a reference lesion (TASK-3).

    With `tiers`, which are bounds of the reference's size, `limit` is a list that is one longer.
    `floor` and `ceiling` bound the limit. For `radius` they bound the distance that it gives.
    """

    measure: Measure
    limit: Size | list[Size] | None = None
    tiers: list[Size] = []
    floor: Size | None = None
    ceiling: Size | None = None

    @classmethod
    def parse(cls, text: str) -> "Hit":
        """A hit rule as the command line writes it.

        >>> Hit.parse("iou=0.25").limit, Hit.parse("inside").measure
        (0.25, 'inside')
        """
        measure, equals, limit = (part.strip() for part in text.lower().partition("="))
        try:
            fields = {"measure": measure, "limit": float(limit) if equals else None}
            return msgspec.convert(fields, cls)
        except ValueError:
            raise WrongUsage(
                Message(
                    "{text!r} is not a hit rule. Write {hit_forms}.", text=text, hit_forms=HIT_FORMS
                )
            ) from None

    @property
    def limits(self) -> list[float]:
        """The limit of each tier."""
        if self.limit is None:
            return []
        return self.limit if isinstance(self.limit, list) else [self.limit]

    @property
    def depends_on_scale(self) -> bool:
        """Whether the rule would give other hits in pixels than in mm."""
        bounded = self.floor is not None or self.ceiling is not None
        return (
            bool(self.tiers) or self.measure == "distance" or (self.measure == "radius" and bounded)
        )

    def faults(self) -> Iterator[Fault]:
        """Each mistake in this hit rule, and how to correct it."""
        name = Message("the hit rule `{measure}`", measure=self.measure)
        if self.measure in WITHOUT_LIMIT:
            if self != Hit(self.measure):
                yield (
                    Message("{name} takes no limit", name=name),
                    Message("write `{measure}` alone", measure=self.measure),
                )
            return
        if len(self.limits) != len(self.tiers) + 1:
            if self.tiers or len(self.limits) > 1:
                yield (
                    Message("{name} needs one limit more than it has `tiers`", name=name),
                    Message("give each tier its limit"),
                )
            else:
                yield (
                    Message("{name} needs a limit", name=name),
                    Message("write it like {hit_forms}", hit_forms=HIT_FORMS),
                )
        bounds = [bound for bound in (self.floor, self.ceiling) if bound is not None]
        if self.measure in OVERLAP_MEASURES and not all(0 < x <= 1 for x in self.limits + bounds):
            yield (
                Message("{name} needs a limit above 0 and at most 1", name=name),
                Message("for any overlap, write `overlap`"),
            )
        if bounds != sorted(bounds):
            yield Message("{name} has its floor above its ceiling", name=name), Message("swap them")
        for cause in not_rising("tiers", self.tiers):
            yield cause, Message("sort it")


class Matching(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a declared task finds and pairs lesions. A default never changes."""

    geometry: Geometry
    hit: Annotated[list[Hit], msgspec.Meta(min_length=1)]
    # Of boxes and points. If it is left out, each package's own table decides.
    dimensions: Literal[2, 3] | None = None
    units: Units = "mm"
    lesions: Literal["component", "label"] = "component"
    connectivity: Literal[6, 18, 26] = 26
    pairing: Pairing = "hungarian"
    extra_hits: Literal["fp", "ignore"] = "fp"
    min_size: Size = 0.0
    # Lesions match within the attribute `class`.
    classes: bool = False
    # The class that each value of a label map stands for.
    class_labels: dict[str, Annotated[int, msgspec.Meta(gt=0)]] = {}
    authenticity: bool = False

    def uses(self, *measures: Measure) -> bool:
        """Whether any hit rule uses one of these measures."""
        return any(hit.measure in measures for hit in self.hit)

    @property
    def depends_on_scale(self) -> bool:
        return self.min_size > 0 or any(hit.depends_on_scale for hit in self.hit)

    @property
    def needs_diameters(self) -> bool:
        """Whether each reference point must give its size."""
        by_size = self.uses("radius", "inside") or any(hit.tiers for hit in self.hit)
        return self.geometry == "point" and (by_size or self.min_size > 0)

    def faults(self) -> Iterator[Fault]:
        """Each mistake in the matching settings, and how to correct it."""
        for hit in self.hit:
            yield from hit.faults()
        if self.geometry == "point" and self.uses("iou", "dice", "overlap"):
            yield Message("points cannot overlap"), Message("use distance=X, radius=X or inside")
        if self.geometry == "polygon" and self.dimensions == 3:
            yield Message("a polygon has two dimensions"), Message("use masks or boxes in 3-D")
        if self.geometry != "mask" and (self.lesions, self.connectivity) != ("component", 26):
            yield (
                Message("`lesions` and `connectivity` apply to label maps only"),
                Message("leave them out"),
            )
        if len(set(self.class_labels.values())) < len(self.class_labels):
            yield Message("two classes have one label"), Message("give each class its own")
        if not math.isfinite(self.min_size):
            yield Message("`min_size` is not a number"), Message("give a size, or leave it out")


def geometry_of(text: str) -> tuple[Geometry, Literal[2, 3] | None]:
    """A geometry as the command line writes it, and its dimensions if it states them.

    >>> geometry_of("box"), geometry_of("box3d")
    (('box', None), ('box', 3))
    """
    endings: dict[str, Literal[2, 3] | None] = {"": None, "2d": 2, "3d": 3}
    for geometry in get_args(Geometry):
        for ending, dimensions in endings.items():
            if folded(text) == geometry + ending:
                return geometry, dimensions
    raise WrongUsage(
        Message(
            "{text!r} is not a geometry. Choose from mask, box, point, polygon and case.", text=text
        )
    )
