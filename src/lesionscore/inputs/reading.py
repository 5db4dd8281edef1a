"""How a label map becomes lesions, and how a loose file becomes a label map.

The image code loads only when a file is really read.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lesionscore.errors import Unusable
from lesionscore.rules.task import Matching

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap, Mask

Colour = tuple[int, int, int]
# In a map of numbered lesions, the ignore label must be one that no lesion can get.
IGNORED_AMONG_LESIONS = 2**16 - 1
NAME_THE_SHAPES = "name the values to take, as in --only 0"


class FoundLesions(NamedTuple):
    """The lesions of one label map."""

    numbered: "LabelMap"  # one label for each lesion
    source: "LabelMap"  # the same voxels, under the labels that they had
    label_of: dict[int, int]  # the label that each lesion had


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

    def lesions_in(self, labels: "LabelMap", ignored: "Mask | None" = None) -> FoundLesions:
        """Split every label of a map. The caller has applied `only`."""
        from lesionscore.geometry.mask import LabelMap

        if self.by_label:
            return FoundLesions(labels, labels, {label: label for label in labels.masks})
        if not self.has_classes:
            lesions = labels.select().components(self.connectivity, ignored)
            return FoundLesions(lesions, labels, dict.fromkeys(lesions.masks, 1))
        parts = [
            (label, part)
            for label, mask in labels.masks.items()
            for part in mask.components(self.connectivity, ignored).masks.values()
        ]
        lesions = LabelMap.of_masks(labels.grid, enumerate((part for _, part in parts), 1))
        return FoundLesions(lesions, labels, {n: label for n, (label, _) in enumerate(parts, 1)})


def taken(labels: "LabelMap", only: tuple[int, ...]) -> "LabelMap":
    """The labels in `only`, or without any, all. A shape that is drawn in 0 gets the next label.

    A black and white mask is read as 0 and 1, unless white is asked for.
    """
    from lesionscore.formats.shading import WHITE, white_as_one

    if WHITE not in only and 0 not in only:
        labels = white_as_one(labels)
    if not only:
        return labels
    changes = {label: 0 for label in labels.masks if label not in only}
    return labels.renumbered(changes | ({0: max(only) + 1} if 0 in only else {}))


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


def refuse_unstated_meanings(labels: "LabelMap", fix: str = NAME_THE_SHAPES) -> None:
    """Where the user has named no label, refuse a reference value that is no anatomy."""
    from lesionscore.formats.shading import looks_like_ignore, refuse_lit_background

    refuse_lit_background(labels, fix)
    if looks_like_ignore(labels):
        listed = ",".join(map(str, labels.masks))
        cause = "it holds 255 beside small labels, which often marks unannotated voxels"
        raise Unusable(cause, f"give --ignore 255; or, if it is anatomy, --only {listed}")


@dataclass(frozen=True)
class LooseReading:
    """The options of a `quick` command that say what a file's values mean."""

    is_reference: bool
    threshold: float | None = None  # binarises predictions, and joins the reference's labels
    colours: tuple[tuple[Colour, int], ...] = ()
    splitting: Splitting | None = None
    ignore: int | None = None  # MET-18
    names_labels: bool = False  # the user has said which labels to score

    @classmethod
    def for_both_sides(
        cls,
        threshold: float | None,
        colours: Mapping[Colour, int] | None,
        splitting: Splitting | None = None,
        ignore: int | None = None,
        *,
        names_labels: bool = False,
    ) -> "tuple[LooseReading, LooseReading]":
        """The reference's, then the prediction's."""
        listed = tuple((colours or {}).items())
        reference = cls(True, threshold, listed, splitting, ignore, names_labels)
        return reference, replace(reference, is_reference=False)

    def labels(self, path: Path, spacing: tuple[float, ...] | None) -> "LabelMap":
        """A file's labels, before any splitting."""
        from lesionscore.formats.masks import Reading, read_labels
        from lesionscore.formats.shading import refuse_lit_background

        colours = dict(self.colours) or None
        reading = Reading(self.threshold, spacing, colours, allows_shear=not self.is_reference)
        if not self.is_reference:
            return read_labels(path, reading)
        try:
            labels = read_labels(path, replace(reading, threshold=None))
        except Unusable:
            if self.threshold is None:
                raise
            # It is no label map either, and the threshold says how to make it one.
            return read_labels(path, reading)
        if self.splitting:
            return labels
        if not self.names_labels and self.ignore is None:
            refuse_lit_background(labels, "name the values to score, as in --labels 0")
        if self.threshold is None:
            return labels
        return labels.renumbered({label: 1 for label in labels.masks if label != self.ignore})

    def lesions(
        self, path: Path, spacing: tuple[float, ...] | None, changes: Mapping[int, int]
    ) -> FoundLesions:
        """A file's lesions, after some `changes` of label. Ignored voxels keep a label."""
        labels = self.labels(path, spacing).renumbered(changes)
        splitting = self.splitting or Splitting()
        if self.threshold is not None and not self.is_reference:
            splitting = replace(splitting, only=(), by_label=False)
        if self.is_reference and self.ignore is None and not splitting.only:
            refuse_unstated_meanings(labels)
        return split_around_ignored(labels, splitting, self.ignore, is_reference=self.is_reference)


def split_around_ignored(
    labels: "LabelMap", splitting: Splitting, ignore: int | None, *, is_reference: bool
) -> FoundLesions:
    """The ignore label is never a lesion. A reference keeps it, as `IGNORED_AMONG_LESIONS`."""
    from lesionscore.geometry.mask import LabelMap

    # A prediction with nothing but that value is a black and white mask.
    if ignore not in labels.masks or (not is_reference and len(labels.masks) == 1):
        return splitting.lesions_in(taken(labels, splitting.only))
    ignored = labels.select([ignore])
    found = splitting.lesions_in(taken(labels, splitting.only).without(ignored), ignored)
    if not is_reference:
        return found
    parts = [*found.numbered.masks.items(), (IGNORED_AMONG_LESIONS, ignored)]
    return found._replace(numbered=LabelMap.of_masks(labels.grid, parts))
