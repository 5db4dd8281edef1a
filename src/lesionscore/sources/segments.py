"""Named masks, which may overlap: each a lesion, or on the `masks` track a label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from lesionscore.errors import Problem, Unusable
from lesionscore.formats.mask_names import structure_name
from lesionscore.formats.segment_names import Numbering, telling
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.resampling import align
from lesionscore.inputs.drafts.draft import DROP, Draft
from lesionscore.messages import Message
from lesionscore.sources.images import Images
from lesionscore.spelling import folded


@dataclass(frozen=True)
class Segment:
    """One named mask of a case."""

    name: str
    number: int | None  # the source's own label value, if it has one
    mask: Mask
    confidence: Any = None
    ignored: bool = False
    columns: Mapping[str, object] = field(default_factory=dict)  # further ones of its lesion


class SegmentWriter:
    """Adds segments to a draft.

    The option `like` gives each case the grid of its image, since tools crop a segmentation.
    """

    def __init__(self, draft: Draft, *, may_overlap: bool = False) -> None:
        """Segments that `may_overlap` become structures, unless --map gives them label values."""
        self._draft = draft
        self._images = Images.given(draft.reading)
        numbers_them = any(ours.isdecimal() for ours in draft.names.values())
        self._makes_structures = (
            may_overlap
            and draft.keeps_label_maps_whole
            and draft.track.regions.takes_structures
            and not numbers_them
        )
        self._structures: dict[str, str] = {}  # by their folded names
        self._empty_cases: dict[str, Grid] = {}
        self._labels: set[tuple[str, int]] = set()
        self._voxels: dict[str, int] = {}
        self._numbering = Numbering()

    def image_grid(self, case: str) -> Grid | None:
        """The grid of a case's image, if images were given."""
        return self._images.grid_of(case) if self._images else None

    def add(self, case: str, grid: Grid, segments: Sequence[Segment]) -> None:
        """Add one case's segments. An empty segment is left out, with a note."""
        if image := self.image_grid(case):
            grid = image
            segments = [
                replace(segment, mask=_on_image(segment.mask, grid)) for segment in segments
            ]
        self.add_placed(case, grid, segments)

    def add_placed(self, case: str, grid: Grid, segments: Sequence[Segment]) -> None:
        """As `add`, for segments that are on their image's grid already."""
        self._draft.grids[case] = grid
        named = [(self._draft.meaning(segment.name), segment) for segment in segments]
        self._draft.notes += [
            Message(
                "{case}: {segment!r} is empty, and is left out.", case=case, segment=segment.name
            )
            for _, segment in named
            if not segment.mask.voxels
        ]
        named = [
            (meaning, segment)
            for meaning, segment in named
            if meaning != DROP and segment.mask.voxels
        ]
        for _, segment in named:
            self._voxels[segment.name] = self._voxels.get(segment.name, 0) + segment.mask.voxels
        if self._makes_structures:
            self._add_structures(case, grid, named)
            return
        if self._draft.keeps_label_maps_whole:
            self._add_label_map(case, grid, named)
            return
        for meaning, segment in named:
            mask = self._draft.add_own_mask(case, segment.mask.labelled())
            self._draft.add_lesion(
                case,
                meaning,
                mask=mask,
                confidence=segment.confidence,
                ignore=segment.ignored or None,
                **segment.columns,
            )

    def _add_structures(self, case: str, grid: Grid, named: Sequence[tuple[str, Segment]]) -> None:
        by_structure: dict[str, list[Segment]] = {}
        for meaning, segment in named:
            name = structure_name(meaning).strip("_") or "structure"
            by_structure.setdefault(self._structures.setdefault(folded(name), name), []).append(
                segment
            )
        for name, parts in by_structure.items():
            if len(parts) > 1 and sum(part.name not in self._draft.names for part in parts) > 1:
                first, second = parts[0].name, parts[1].name
                cause = Message(
                    "{first!r} and {second!r} would be one structure", first=first, second=second
                )
                raise Unusable(
                    cause, Message("give each of the two an entry of --map: a new name, or drop")
                )
            self._draft.add_structure(
                case, name, Mask.union(grid, (part.mask for part in parts)).labelled()
            )
        if not named:
            self._empty_cases[case] = grid

    def _add_label_map(self, case: str, grid: Grid, named: Sequence[tuple[str, Segment]]) -> None:
        masks: dict[int, Mask] = {}
        for meaning, segment in named:
            is_number = meaning.isascii() and meaning.isdigit() and len(meaning) <= 5
            is_mapped = is_number and 0 < int(meaning) < 2**16
            label = int(meaning) if is_mapped else segment.number
            if label is None:
                raise Unusable(
                    Message("{segment!r} has no label value", segment=segment.name),
                    Message("add --map '{segment}=1', or =drop", segment=segment.name),
                )
            if not is_mapped:
                # Tools number segments in the order of drawing, so the name decides.
                self._numbering.add([telling({label: meaning})])
                label = self._numbering.changes({label: meaning}).get(label, label)
                self._labels.add((self._numbering.names.get(label, meaning), label))
            for other, mask in masks.items():
                if other != label and mask.shared(segment.mask):
                    raise Unusable(
                        Message(
                            "{segment!r} overlaps label {other}, and a label map holds one label "
                            "a voxel",
                            segment=segment.name,
                            other=other,
                        ),
                        Message(
                            "leave one out with --map '{segment}=drop', or import to a track with "
                            "lesions",
                            segment=segment.name,
                        ),
                    )
            masks[label] = Mask.union(grid, [masks.get(label, segment.mask), segment.mask])
        self._draft.add_label_map(case, LabelMap.of_masks(grid, masks.items()))

    def close(self) -> None:
        """After the last case, check that names and labels pair one to one, and add notes."""
        # A case without any structure still needs a mask, to show that it was looked at.
        for case, grid in self._empty_cases.items():
            for name in islice(self._structures.values(), 1):
                self._draft.add_structure(case, name, Mask.empty(grid).labelled())
        labels = sorted(self._labels)
        values = {value for _, value in labels}
        if len({name for name, _ in labels}) < len(labels) or len(values) < len(labels):
            pairs = ", ".join(f"{name} = {label}" for name, label in labels)
            self._draft.problems.append(
                Problem(
                    "schema",
                    Message("the source"),
                    Message("names and label values do not pair one to one: {pairs}", pairs=pairs),
                    Message("number them with --map NAME=LABEL"),
                )
            )
        label_of = dict(labels)
        if names := telling({label: name for name, label in labels}):
            self._draft.entries["label_names"] = names
        for name, count in self._voxels.items():
            as_label = (
                Message(", as label {label}", label=label_of[name]) if name in label_of else ""
            )
            self._draft.describe(
                Message(
                    "{name}: {count} voxels{as_label}", name=name, count=count, as_label=as_label
                )
            )


def _on_image(mask: Mask, grid: Grid) -> Mask:
    return align(mask.labelled(), grid)[0].select() if mask.voxels else Mask.empty(grid)
