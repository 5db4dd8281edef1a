"""How a plain file becomes a label map, and how a label map becomes lesions.

The image code loads only when a file is really read.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lesionscore.errors import Unusable
from lesionscore.inputs.options import Colour
from lesionscore.messages import Message
from lesionscore.rules.task import Matching

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap, Mask

# In a map of numbered lesions, the ignore label must be one that no lesion can get.
IGNORED_AMONG_LESIONS = 2**16 - 1


class FoundLesions(NamedTuple):
    """The lesions of one label map."""

    numbered: "LabelMap"  # one label for each lesion
    label_of: dict[int, int]  # the label that each lesion had


@dataclass(frozen=True)
class Splitting:
    """TASK-2: what one lesion is in a label map."""

    by_label: bool = False
    connectivity: int = 26
    has_classes: bool = False  # each label is a class, so a component never joins two labels

    @classmethod
    def of(cls, matching: Matching | None) -> "Splitting":
        """As a declared task says. A built-in track takes the 26-connected components."""
        if matching is None:
            return cls()
        return cls(matching.lesions == "label", matching.connectivity, matching.classes)

    def lesions_in(self, labels: "LabelMap", ignored: "Mask | None" = None) -> FoundLesions:
        """Split every label of a map."""
        from lesionscore.geometry.mask import LabelMap

        if self.by_label:
            return FoundLesions(labels, {label: label for label in labels.masks})
        if not self.has_classes:
            lesions = labels.select().components(self.connectivity, ignored)
            return FoundLesions(lesions, dict.fromkeys(lesions.masks, 1))
        parts = [
            (label, part)
            for label, mask in labels.masks.items()
            for part in mask.components(self.connectivity, ignored).masks.values()
        ]
        lesions = LabelMap.of_masks(labels.grid, enumerate((part for _, part in parts), 1))
        return FoundLesions(lesions, {n: label for n, (label, _) in enumerate(parts, 1)})


def class_of_label(matching: Matching, label: int) -> str:
    """The class that a label map's value stands for (TASK-7). Without a list, it is the value."""
    if not matching.class_labels:
        return str(label)
    for name, value in matching.class_labels.items():
        if value == label:
            return name
    known = ", ".join(f"{name}={value}" for name, value in matching.class_labels.items())
    raise Unusable(
        Message(
            "it holds the label {label}, which is none of the classes ({known})",
            label=label,
            known=known,
        ),
        Message("add it to the classes, or name the labels to take with --only"),
    )


@dataclass(frozen=True)
class MaskReading:
    """What the values of a plain file mean."""

    is_reference: bool
    threshold: float | None = None
    # The threshold is meant for the predictions. It cuts a reference only if that is no label map.
    prefers_labels: bool = False
    colours: tuple[tuple[Colour, int], ...] = ()
    only: tuple[int, ...] = ()  # the labels to take; empty takes all
    renumbered: tuple[tuple[int, int], ...] = ()  # to 0 drops a label
    ignore: int | None = None  # MET-18
    states_labels: bool = False  # the user has said what the values are
    # Whether 255 beside small labels is refused at once. Otherwise the predictions can settle it.
    doubts_255: bool = False
    splitting: Splitting | None = None  # None where whole label maps are scored
    takes_scratch_files: bool = False  # a source has made its masks in their compact form
    dropped_classes: tuple[int, ...] = ()  # the labels whose lesions are left out

    def stored(self, path: Path, spacing: tuple[float, ...] | None = None) -> "LabelMap":
        """A file's labels, before any is chosen."""
        from lesionscore.formats.compact import SUFFIX, unpack
        from lesionscore.formats.masks import Reading, read_labels

        if path.suffix == SUFFIX and self.takes_scratch_files:
            return unpack(path.read_bytes()).popitem()[1]
        colours = dict(self.colours) or None
        cutting = Reading(self.threshold, spacing, colours, allows_shear=not self.is_reference)
        if self.threshold is None or not self.prefers_labels:
            return read_labels(path, cutting)
        try:
            labels = read_labels(path, replace(cutting, threshold=None))
        except Unusable:
            return read_labels(path, cutting)
        if self.splitting:
            return labels
        self._refuse_unstated_meanings(labels)
        # The predictions will have one label, so the reference's are joined too.
        return labels.renumbered({label: 1 for label in labels.masks if label != self.ignore})

    def chosen(self, labels: "LabelMap") -> "LabelMap":
        """The labels after `only`, and then after `renumbered`."""
        from lesionscore.formats.shading import WHITE, is_white

        self._refuse_unstated_meanings(labels)
        changes = dict(self.renumbered)
        named = {*self.only, *changes, self.ignore}
        if WHITE not in named:
            # Whoever names label 1 means the foreground of a black and white mask.
            if 1 in named and is_white(labels):
                labels = labels.select().labelled()
            # Whoever makes 0 a shape has a white background.
            if changes.get(0):
                changes[WHITE] = 0
        if self.only:
            changes = self._taking_only(labels, changes)
        return labels.renumbered(changes)

    def _taking_only(self, labels: "LabelMap", changes: dict[int, int]) -> dict[int, int]:
        """The changes that also drop each label that `only` does not name."""
        kept = {*self.only, self.ignore}
        changes = {label: new for label, new in changes.items() if label in kept}
        changes |= {label: 0 for label in labels.masks if label not in kept}
        # 0 is the background from here on, so a shape that was 0 needs a free number.
        if 0 in self.only and 0 not in changes:
            changes[0] = max(self.only) + 1
        return changes

    def lesions(self, labels: "LabelMap") -> FoundLesions:
        """The lesions among the chosen labels.

        The ignore label is never a lesion. A reference keeps it, as `IGNORED_AMONG_LESIONS`.
        """
        from lesionscore.formats.shading import WHITE, white_as_one
        from lesionscore.geometry.mask import LabelMap

        assert self.splitting
        # A prediction with nothing but the ignore label is a black and white mask.
        is_plain_prediction = not self.is_reference and len(labels.masks) == 1
        ignored = None
        if self.ignore is not None and self.ignore in labels.masks and not is_plain_prediction:
            ignored = labels.select([self.ignore])
            labels = labels.without(ignored)
        elif WHITE not in self.only:
            labels = white_as_one(labels)
        numbered, label_of = self.splitting.lesions_in(labels, ignored)

        dropped = [number for number, label in label_of.items() if label in self.dropped_classes]
        numbered = numbered.renumbered(dict.fromkeys(dropped, 0))
        if ignored and self.is_reference:
            parts = [*numbered.masks.items(), (IGNORED_AMONG_LESIONS, ignored)]
            numbered = LabelMap.of_masks(labels.grid, parts)
        return FoundLesions(numbered, label_of)

    def _refuse_unstated_meanings(self, labels: "LabelMap") -> None:
        """Where the user has named no label, refuse a reference value that is no anatomy."""
        from lesionscore.formats.shading import looks_like_ignore, refuse_lit_background

        if self.states_labels or not self.is_reference:
            return
        refuse_lit_background(labels)
        if self.doubts_255 and looks_like_ignore(labels):
            listed = ",".join(map(str, labels.masks))
            cause = Message(
                "it holds 255 beside small labels, which often marks unannotated voxels"
            )
            raise Unusable(
                cause,
                Message("give --ignore 255; or, if it is anatomy, --only {listed}", listed=listed),
            )
