"""Reading one side of a case, and measuring its lesions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from lesionscore.errors import Problem, Problems, Rejected, Unusable, blaming
from lesionscore.formats.compact import unpack
from lesionscore.formats.masks import Reading, read_labels
from lesionscore.formats.shading import is_white, white_as_one
from lesionscore.geometry.encoding import MAX_RUNS
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.headers import overhang
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.resampling import UNCHANGED
from lesionscore.inputs.masks.case_files import CaseFiles, CaseSetting, Shape
from lesionscore.matching.images import image_of
from lesionscore.messages import Message
from lesionscore.tracks.base import Track


@dataclass
class CaseMasks:
    """One side's masks. A prediction's are on the reference's grid."""

    grid: Grid | None = None
    lesions: list[Mask] = field(default_factory=list)
    # Where a case has several images (THY-10): the grid of each, and each lesion's image.
    grids: dict[str, Grid] = field(default_factory=dict)
    images: list[str | None] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    regions: dict[str, LabelMap] = field(default_factory=dict)
    actions: set[str] = field(default_factory=set)
    own_spacing: str | None = None
    unlisted_labels: int = 0
    ignored: Mask | None = None  # of the lesions' grid (MET-18)
    beyond_grid: bool = False


def read_files(files: CaseFiles, setting: CaseSetting) -> dict[str, LabelMap]:
    """Each file of one side, as it is stored. Raises `Rejected` with all that cannot be read."""
    if files.decoded:
        # A draft's masks are read before the cases' spacings are known.
        return {
            name: labels.on_grid(labels.grid.with_spacing(setting.spacing))
            for name, labels in unpack(files.decoded).items()
        }
    stored = {}
    problems = Problems()
    for name in files.files:
        with problems.gathering(), blaming(name, files.case_id):
            path = files.path(name)
            if files.loose is None:
                stored[name] = read_labels(
                    path,
                    Reading(
                        spacing=setting.spacing,
                        allows_shear=files.is_delivery,
                        allows_two_files=False,
                    ),
                )
            else:
                stored[name] = files.loose.chosen(files.loose.stored(path, setting.spacing))
        if sum(len(labels.runs) for labels in stored.values()) > MAX_RUNS:
            cause = Message(
                "the case's masks have over {max_runs:,} separate stretches of foreground",
                max_runs=MAX_RUNS,
            )
            raise Rejected(
                [Problem("schema", name, cause, Message("check them"), case=files.case_id)]
            )
    problems.raise_any()
    return stored


def case_masks(
    track: Track,
    files: CaseFiles,
    setting: CaseSetting,
    stored: dict[str, LabelMap],
    reference: CaseMasks | None = None,
) -> CaseMasks:
    """The reference's masks or, given those, the prediction's on their grids. Raises `Rejected`."""
    return _CaseBuilder(track, files, setting, reference).build(stored)


def in_task_units(track: Track, grid: Grid, padding: tuple[int, int, int] = (0, 0, 0)) -> Grid:
    """A task in pixels counts voxels, whatever the header says. It counts none of the `padding`."""
    if track.units != "px":
        return grid
    picture = Grid.of_picture(grid.size)
    return replace(picture, origin=tuple(np.subtract(picture.origin, padding).tolist()))


def region_labels(
    files: CaseFiles, name: str, stored: Mapping[str, LabelMap], ignore: int | None
) -> LabelMap:
    """A region's file. Where it is a part of a label map, that part, and any ignored voxels."""
    labels = stored[files.regions[name]].renumbered(files.renumbered)
    if name not in files.parts:
        return labels
    parts = [(1, white_as_one(labels).select(files.parts[name]))]
    return LabelMap.of_masks(
        labels.grid, parts + ([(ignore, labels.select([ignore]))] if ignore else [])
    )


class _CaseBuilder:
    def __init__(
        self, track: Track, files: CaseFiles, setting: CaseSetting, reference: CaseMasks | None
    ) -> None:
        self._track = track
        self._files = files
        self._setting = setting
        self._reference = reference
        self._is_prediction = reference is not None
        self._case = (
            CaseMasks(reference.grid, grids=dict(reference.grids), ignored=reference.ignored)
            if reference
            else CaseMasks()
        )

    def build(self, stored: dict[str, LabelMap]) -> CaseMasks:
        files = self._files
        case = self._case
        problems = Problems()
        sources = [lesion.file or files.label_map for lesion in files.lesions]
        placed = {}
        for name in dict.fromkeys(filter(None, [files.label_map, *sources])):
            with problems.gathering(), blaming(name, files.case_id):
                placed[name] = self._lesion_map(name, stored[name])
        for name, file in files.regions.items():
            truth = self._reference.regions.get(name) if self._reference else None
            with problems.gathering(), blaming(file, files.case_id):
                if files.is_delivery:
                    self._track.masks.check_submitted(stored[file])
                if self._reference is None or truth:
                    labels = region_labels(files, name, stored, self._setting.ignore_label)
                    self._check_labels(name, labels)
                    case.regions[name] = self._placed(labels, truth.grid if truth else None)
        if files.parts:
            named = {self._setting.ignore_label}.union(*files.parts.values())
            case.unlisted_labels += sum(
                len(white_as_one(each).masks.keys() - named) for each in stored.values()
            )
        if None in sources:
            cause = Message("its lesions have labels, but it has no label map")
            fix = Message("add masks/{case_id}.nii.gz", case_id=files.case_id)
            problems.append(Problem("schema", "masks", cause, fix, case=files.case_id))
        problems.raise_any()

        for lesion, name in zip(files.lesions, filter(None, sources), strict=True):
            with problems.gathering(), blaming(name, files.case_id):
                self._add_lesion(*placed[name], lesion.label or 1)
                case.images.append(self._image_of(name))
        problems.raise_any()
        return case

    def _check_labels(self, structure: str, labels: LabelMap) -> None:
        """A label that no region holds suggests another numbering."""
        if structure and not self._track.regions.takes_structures:
            raise Unusable(
                Message("this track scores label maps, and no structures"),
                Message("give one map a case"),
            )
        scored = self._track.regions.scored_labels(self._setting.regions)
        others = labels.masks.keys() - scored - {self._setting.ignore_label}
        if structure or not scored or (is_white(labels) and 1 in scored):
            return
        if others and not self._is_prediction:
            cause = Message("it holds the label {others}, which no region has", others=min(others))
            fix = Message(
                "renumber it; the regions have {scored}", scored=", ".join(map(str, sorted(scored)))
            )
            raise Unusable(cause, fix)
        self._case.unlisted_labels += len(others)

    def _lesion_map(self, name: str, stored: LabelMap) -> tuple[LabelMap, LabelMap]:
        """A file of lesions as it is stored, and on the case's grid."""
        files = self._files
        case = self._case
        ignore = self._setting.ignore_label
        if not self._is_prediction and name == files.label_map and ignore in stored.masks:
            case.ignored = stored.select([ignore])
            stored = stored.renumbered({ignore: 0})
        listed = {label for label, file in files.lesions if (file or files.label_map) == name}
        if None in listed or (is_white(stored) and not stored.masks.keys() & listed):
            if len(stored.masks) > 1:
                cause = Message("a lesion's own mask holds {count} labels", count=len(stored.masks))
                raise Unusable(cause, Message("save it as 0 and 1, or give its `label`"))
            stored = stored.select().labelled()
        if files.is_delivery:
            self._track.masks.check_submitted(stored)
        if image := self._image_of(name):
            placed = self._placed(stored, case.grids.get(image))
            case.grids[image] = placed.grid
        else:
            placed = self._placed(stored, case.grid)
        case.grid = placed.grid
        case.unlisted_labels += len(stored.masks.keys() - {label or 1 for label in listed})
        return stored, placed

    def _image_of(self, name: str) -> str | None:
        """None, unless the case has several."""
        images = self._setting.images or []
        if len(images) < 2:
            return None
        if image := image_of(name, images):
            return image
        cause = Message("the case has several images, and this path names none of them (THY-10)")
        raise Unusable(cause, Message("put the mask in a folder that is named as its series"))

    def _placed(self, stored: LabelMap, grid: Grid | None) -> LabelMap:
        """A map on `grid`. The first map of a case has none to go onto."""
        case = self._case
        setting = self._setting
        case.own_spacing = case.own_spacing or stored.grid.spacing_text
        if grid is None:
            if setting.in_pixels and setting.images and not setting.spacing:
                return stored.on_grid(replace(stored.grid, unit="px"))
            is_picture = setting.in_pixels and setting.spacing and stored.grid.size[2] == 1
            if self._is_prediction and is_picture:
                return stored.on_grid(
                    Grid.of_picture(stored.grid.size).with_spacing(setting.spacing)
                )
            if stored.grid.unit == "px" and self._track.masks.needs_mm:
                fix = Message("give spacing_x and spacing_y in the cases table, or --spacing")
                raise Unusable(Message("a picture has no spacing"), fix)
            return stored
        if not self._is_prediction and not stored.grid.same_as(grid):
            cause = Message("its grid differs from that of the case's other masks")
            raise Unusable(cause, Message("save them all on the image's grid"))
        labels, action = self._track.masks.place(stored, grid)
        case.actions.add(action)
        case.beyond_grid |= action != UNCHANGED and bool(overhang(stored, grid).any())
        return labels

    def _add_lesion(self, stored: LabelMap, placed: LabelMap, label: int) -> None:
        track = self._track
        is_a_still = len(self._setting.images or ()) > 1 and placed.grid.size[2] == 1
        frames = None if is_a_still else self._setting.frames
        if label not in stored.masks and not (
            self._is_prediction and track.masks.screens_empty_masks
        ):
            cause = Message(
                "the lesions table names label {label}, which no voxel has", label=label
            )
            raise Unusable(cause, Message("correct the table or the mask"))
        if not self._is_prediction and frames and max(frames) >= placed.grid.size[2]:
            cause = Message(
                "it has {size} frames, but frame {number} is listed",
                size=placed.grid.size[2],
                number=max(frames) + 1,
            )
            raise Unusable(cause, Message("correct `frames`"))
        grid = in_task_units(track, placed.grid, self._setting.padding)
        whole = track.masks.scored_part(Mask(grid, placed.select([label]).runs), frames)
        mask = whole.without(self._case.ignored) if self._case.ignored else whole
        if not self._is_prediction and not mask.voxels:
            cause = Message(
                "label {label} has no pixel on an annotated frame, or all are ignored", label=label
            )
            raise Unusable(
                cause, Message("correct `frames`, counting from 1, or the ignored voxels")
            )

        # A prediction that is too small for the reference's grid, or is ignored, still has a place.
        drawn = mask if mask.voxels else stored.select([label])
        centre = drawn.centre if drawn.voxels else np.zeros(3)
        if drawn is not mask and grid is not placed.grid:
            centre = grid.to_world(placed.grid.to_index(centre))
        x, y, z = centre.tolist()
        shape = Shape(x, y, z, track.masks.volume_of(mask), len(grid.spatial_axes))
        shape.size = track.masks.size_of(mask) if mask.voxels else None
        if not self._is_prediction:
            shape.at_edge = mask.touches_edge
        elif whole.voxels and not mask.voxels:
            shape.is_ignored = True
        if "polygon" in track.geometries and drawn.voxels:
            from lesionscore.geometry.polygons import of_mask

            shape.outline = of_mask(drawn).wkb_hex
        self._case.lesions.append(mask)
        self._case.shapes.append(shape)
