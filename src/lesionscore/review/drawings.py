"""A mask that has to be drawn: the files for Slicer or ITK-SNAP, and the mask that comes back."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.formats.files import write_atomically
from lesionscore.formats.masks import read_labels
from lesionscore.formats.scans import read_scan
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.resampling import align
from lesionscore.geometry.sketch import sketch_of
from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.review.cases import outline_of_mask
from lesionscore.review.outlines import SAME_PLACE, Outline
from lesionscore.review.picture import Placed
from lesionscore.review.records import Item, Lesion, Shapes
from lesionscore.tracks.lesions import LesionTrack

MOST_RUNS = 2**21
MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.3.json#"
)
INSTRUCTIONS = (
    Message("image.nii.gz is the case's image. If it is not here, the server has none."),
    Message("mask.nii.gz is the mask to draw. It is empty for a missed lesion."),
    Message(
        "marks.nii.gz shows where the reviewers saw the lesion. marks.mrk.json has the same places."
    ),
    Message("others.nii.gz has the case's other lesions. Do not draw on them."),
    Message("In ITK-SNAP, open the image, and then the mask as its segmentation."),
    Message("In 3D Slicer, drop the files on the window, and load the masks as segmentations."),
    Message(
        "Draw this one lesion. Save it as NIfTI or NRRD, and upload that file on the same item."
    ),
)


def ball_mask(grid: Grid, outline: Outline, *, is_flat: bool) -> Mask:
    """The voxels of a mark. On a picture or in a clip, it is a disc on one frame."""
    centre = grid.to_index(np.array(outline.centre))
    reach = np.maximum(outline.diameter / 2 / np.array(grid.spacing), 0.9)
    if is_flat:
        centre[2], reach[2] = np.rint(centre[2]) * (grid.size[2] > 1), 0.1
    z, y = (
        np.arange(np.floor(centre[axis] - reach[axis]), centre[axis] + reach[axis] + 1)
        for axis in (2, 1)
    )
    z, y = (each.ravel() for each in np.meshgrid(z, y, indexing="ij"))
    left = 1 - ((z - centre[2]) / reach[2]) ** 2 - ((y - centre[1]) / reach[1]) ** 2
    half = reach[0] * np.sqrt(left.clip(0))
    runs = np.column_stack([z, y, np.ceil(centre[0] - half), np.floor(centre[0] + half) + 1])
    return Mask.from_runs(grid, runs[left > 0])


def is_flat(shapes: Shapes) -> bool:
    """Whether the third axis measures no space."""
    return bool(shapes.task["frames"] or shapes.task["dimensions"] == 2)


@dataclass(frozen=True)
class Easel:
    """One item with all that its mask is drawn on. `package` is the folder of its labels."""

    item: Item
    removed: Collection[str | None]  # the case's lesions that are decided to go
    shapes: Shapes
    track: LesionTrack
    package: Path
    grid: Grid

    @property
    def _in_files(self) -> Grid:
        """A picture gets a header too, since the editors show nothing without one."""
        return replace(self.grid, placed=True)

    def _mask_of(self, lesion: Lesion) -> Mask:
        if not lesion.file:
            return Mask.empty(self._in_files)
        labels = read_labels(self.package / lesion.file)
        own = [lesion.label] if lesion.label and lesion.label in labels.masks else None
        return Mask(self._in_files, labels.select(own).runs)

    def _others(self) -> Mask:
        others = (
            each
            for each in self.item.lesions
            if each.id not in (self.item.lesion_id, *self.removed)
        )
        return Mask.union(self._in_files, [Mask.empty(self._in_files), *map(self._mask_of, others)])

    def _marks(self) -> list[Outline]:
        given = (each.finding.outline for each in self.item.standing if each.finding)
        return list(filter(None, given)) or [self.item.outline]

    def _masks(self) -> dict[str, Mask]:
        grid = self._in_files
        own = self._mask_of(self.item.lesion) if self.item.lesion else Mask.empty(grid)
        balls = (ball_mask(grid, each, is_flat=is_flat(self.shapes)) for each in self._marks())
        return {"mask": own, "marks": Mask.union(grid, balls), "others": self._others()}

    def write(self, folder: Path, image: Placed | None, say: Words) -> None:
        """No file names the case or a reviewer, and no header of the image is copied."""
        from lesionscore.formats.itk_volumes import write_labels, write_volume

        for name, mask in self._masks().items():
            write_labels(folder / f"{name}.nii.gz", mask.labelled())
        if image:
            write_volume(folder / "image.nii.gz", read_scan(image.path).values, image.grid)
        points = [
            {"label": f"{each.diameter:.1f}", "position": each.centre} for each in self._marks()
        ]
        markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}
        document = {"@schema": MARKUPS_SCHEMA, "markups": [markup]}
        write_atomically(folder / "marks.mrk.json", json.dumps(document, indent=2))
        write_atomically(folder / "README.txt", "\ufeff" + "\r\n".join(map(say, self._lines())))

    def _lines(self) -> Iterator[str]:
        yield from INSTRUCTIONS
        if frames := self.shapes.case.get("frames"):
            numbers = ", ".join(str(each + 1) for each in frames)
            yield Message("Only these frames are scored, counted from 1: {frames}", frames=numbers)

    def taken_back(self, path: Path) -> tuple[str, Outline]:
        """The sketch and the outline of a drawn mask. Raises `Unusable` if it is not the item's."""
        labels = read_labels(path)
        if len(labels.masks) != 1:
            cause = Message("it holds {count} labels", count=len(labels.masks))
            raise Unusable(cause, Message("draw this one lesion, with one label"))
        drawn = Mask(self._in_files, align(labels, self._in_files)[0].select().runs)
        if any(np.array_equal(drawn.runs, each.runs) for each in self._masks().values()):
            cause = Message("it is the mask that was handed out")
            raise Unusable(cause, Message("save your drawing, and upload that"))
        mask = drawn.without(self._others())
        if 2 * mask.voxels <= drawn.voxels:
            cause = Message("most of it lies on other lesions, or outside the image")
            raise Unusable(cause, Message("draw this one lesion, with one label"))
        self._check_pieces(drawn)
        scored = self.track.masks.scored_part(mask, self.shapes.case.get("frames"))
        if not scored.voxels:
            cause = Message("it has no pixel on a frame that is scored")
            raise Unusable(cause, Message("draw it on the frames that README.txt lists"))
        if len(mask.runs) > MOST_RUNS:
            raise Unusable(Message("it is too large for one lesion"), Message("check them"))
        return sketch_of([Mask(self.grid, mask.runs)], MOST_RUNS), outline_of_mask(scored)

    def _check_pieces(self, drawn: Mask) -> None:
        pieces = drawn.components().masks.values()
        marks = self._marks()
        astray = [
            piece
            for piece in pieces
            if not any(self._is_at(outline_of_mask(piece), mark) for mark in marks)
        ]
        if len(astray) == len(pieces):
            cause = Message("it does not lie where this item's lesion is")
            raise Unusable(cause, Message("check that it is this item's mask"))
        if astray:
            cause = Message(
                "{count} of its {pieces} separate pieces lie away from this item's lesion",
                count=len(astray),
                pieces=len(pieces),
            )
            raise Unusable(cause, Message("draw this one lesion, with one label"))

    def _is_at(self, drawn: Outline, mark: Outline) -> bool:
        """In a clip, the lesion may be marked on another frame than it is drawn on."""
        if is_flat(self.shapes):
            drawn, mark = (Outline((*it.centre[:2], 0), (*it.sides[:2], 0)) for it in (drawn, mark))
        return drawn.meets(mark, SAME_PLACE)
