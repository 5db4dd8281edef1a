"""How a label map becomes lesions, and how a loose file becomes a label map.

The image code loads only when a file is really read.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.errors import Unusable
from lesionscore.rules.task import Matching

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Splitting:
    """TASK-2: what one lesion is in a label map."""

    by_label: bool = False
    connectivity: int = 26
    only: tuple[int, ...] = ()  # the labels to take; empty takes all
    has_classes: bool = False  # each label is a class, so a component never joins two labels

    @classmethod
    def of(cls, matching: Matching | None, only: tuple[int, ...] = ()) -> "Splitting":
        """As a declared task says. A built-in track takes the 26-connected components."""
        if matching is None:
            return cls(only=only)
        return cls(matching.lesions == "label", matching.connectivity, only, matching.classes)

    def lesions_in(self, labels: "LabelMap") -> "tuple[LabelMap, dict[int, int]]":
        """A map with one label for each lesion, and the label that each lesion had before."""
        from lesionscore.geometry.mask import LabelMap

        if self.only:
            kept = ((label, labels.select([label])) for label in self.only)
            labels = LabelMap.of_masks(labels.grid, kept)
        if self.by_label:
            return labels, {label: label for label in labels.masks}
        if not self.has_classes:
            lesions = labels.select().components(self.connectivity)
            return lesions, dict.fromkeys(lesions.masks, 1)
        parts = [
            (label, part)
            for label, mask in labels.masks.items()
            for part in mask.components(self.connectivity).masks.values()
        ]
        lesions = LabelMap.of_masks(labels.grid, enumerate((part for _, part in parts), 1))
        return lesions, {number: label for number, (label, _) in enumerate(parts, 1)}


def class_of_label(matching: Matching, label: int) -> str:
    """The class that a label map's value stands for (TASK-7). Without a list, it is the value."""
    if not matching.class_labels:
        return str(label)
    for name, value in matching.class_labels.items():
        if value == label:
            return name
    known = ", ".join(f"{name}={value}" for name, value in matching.class_labels.items())
    raise Unusable(
        f"it holds the label {label}, which is none of the classes ({known})",
        "add it to the classes, or name the labels to take with --only",
    )


@dataclass(frozen=True)
class LooseReading:
    """The options of a `quick` command that say what a file's values mean."""

    is_reference: bool
    threshold: float | None = None  # binarises predictions, and joins the reference's labels
    colours: tuple[tuple[Colour, int], ...] = ()
    splitting: Splitting | None = None

    @classmethod
    def for_both_sides(
        cls,
        threshold: float | None,
        colours: Mapping[Colour, int] | None,
        splitting: Splitting | None = None,
    ) -> "tuple[LooseReading, LooseReading]":
        """The reference's, then the prediction's."""
        listed = tuple((colours or {}).items())
        return cls(True, threshold, listed, splitting), cls(False, threshold, listed, splitting)

    def labels(self, path: Path, spacing: tuple[float, ...] | None) -> "LabelMap":
        """A file's labels, before any splitting."""
        from lesionscore.formats.masks import Reading, read_labels

        colours = dict(self.colours) or None
        if self.threshold is None or not self.is_reference:
            return read_labels(path, Reading(self.threshold, spacing, colours))
        try:
            labels = read_labels(path, Reading(None, spacing, colours))
        except Unusable:
            # It is no label map either, and the threshold says how to make it one.
            return read_labels(path, Reading(self.threshold, spacing, colours))
        return labels if self.splitting else labels.select().labelled()

    def lesions(
        self, path: Path, spacing: tuple[float, ...] | None
    ) -> "tuple[LabelMap, dict[int, int]]":
        """A file's lesions, and the label that each had in it."""
        from dataclasses import replace

        from lesionscore.formats.masks import WHITE, white_as_one

        labels, splitting = self.labels(path, spacing), self.splitting or Splitting()
        if self.threshold is not None and not self.is_reference:
            splitting = replace(splitting, only=(), by_label=False)
        return splitting.lesions_in(labels if WHITE in splitting.only else white_as_one(labels))
