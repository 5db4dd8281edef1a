"""DICOM SR (TID 1500): each measurement group with a place is a lesion."""

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from lesionscore.errors import Unusable, blaming
from lesionscore.formats.dicom_files import (
    dicom_files_in,
    modality_of,
    naming_dicom_damage,
    read_header,
    refuse_name_as_id,
)
from lesionscore.formats.dicom_series import Series
from lesionscore.formats.structured_reports import Group, Region, groups_of
from lesionscore.geometry import contours
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.drafts.draft import DROP, Draft
from lesionscore.inputs.options import Reading
from lesionscore.messages import Message
from lesionscore.rules.task import Geometry, Units
from lesionscore.sources.base import Source
from lesionscore.sources.dicom_cases import DicomCase, dicom_cases, holds, image_of
from lesionscore.sources.drawings import Drawing, DrawingWriter, polygon_of
from lesionscore.sources.segments import Segment, SegmentWriter
from lesionscore.sources.tables import LESION_COLUMNS, TELLING_COLUMNS
from lesionscore.tracks.base import WHOLE_MAPS

ROUND_POINTS = 256
UID_TAG = 0x00080018
RESERVED = (*LESION_COLUMNS, *TELLING_COLUMNS, "status")  # a measurement must not take their place


def outline(source: Path, reading: Reading) -> tuple[Geometry, Units]:
    """Segments are masks. Shapes are points in mm, unless they all lie on one picture a case."""
    reports = []
    for path in dicom_files_in(source):
        if modality_of(path) == "SR":
            with blaming(path.name), naming_dicom_damage():
                reports.append(groups_of(read_header(path)))
    if any(group.segment for groups in reports for group in groups):
        return "mask", "mm"
    regions = [[each for group in groups for each in group.regions] for groups in reports]
    images = [{each.image for each in of_report} for of_report in regions]
    if "like" in reading or any(None in uids or len(uids) > 1 for uids in images):
        return "point", "mm"
    has_areas = any(len(_rim(each)) > 2 for of_report in regions for each in of_report)
    return "polygon" if has_areas else "point", "mm" if reading.get("spacing") else "px"


def fill(draft: Draft, source: Path) -> None:
    """Each file is a case, or else each folder."""
    kinds = draft.track.geometries
    is_flat = draft.track.units == "px" or "polygon" in kinds or draft.dimensions == 2
    drawings = DrawingWriter(draft) if is_flat else None
    segments = SegmentWriter(draft)
    if not is_flat:
        draft.units = "mm"
    for each in dicom_cases(draft, source, "SR"):
        with draft.problems.gathering(), blaming(each.name, each.case):
            report = _Report(draft, each)
            if drawings:
                drawings.add(each.case, (None, None), report.drawings())
            elif {"point", "box"} & set(kinds):
                report.add_rows()
            else:
                report.add_segments(segments)
    (drawings or segments).close()
    draft.describe(Message("No patient, study or series attribute was copied."))


def _rim(region: Region) -> Floats:
    """A shape's points, with a circle or an ellipse as a polygon."""
    points = region.points
    turn = np.linspace(0, 2 * math.pi, ROUND_POINTS, endpoint=False)[:, None]
    if region.shape == "CIRCLE":
        radius = math.dist(*points)
        return np.asarray(points[0] + radius * np.hstack([np.cos(turn), np.sin(turn)]))
    if region.shape == "ELLIPSE":
        major, minor = (points[1::2] - points[::2]) / 2
        return np.asarray(points.mean(axis=0) + np.cos(turn) * major + np.sin(turn) * minor)
    return points


def _encloses(region: Region) -> bool:
    return region.shape not in ("POINT", "MULTIPOINT", "ELLIPSOID") and len(_rim(region)) > 2


class _Report:
    """One case's groups, in the geometry that its track takes."""

    def __init__(self, draft: Draft, case: DicomCase) -> None:
        self._draft = draft
        self._case = case
        dataset = read_header(case.path)
        with naming_dicom_damage():
            refuse_name_as_id(dataset, case.case)
            groups = groups_of(dataset)
        self._segments: dict[str, list[Segment]] = {}  # by the UID of their file
        self._groups: list[Group] = []
        for group in groups:
            if not (group.regions or group.segment):
                self._leave_out(group, Message("it has no place in the image"))
            elif draft.mapped(group.name) == DROP:
                draft.meaning(group.name)
            else:
                self._groups.append(group)

    def _leave_out(self, group: Group, reason: str) -> None:
        self._draft.notes.append(
            Message(
                "{case}: {name!r} is left out: {reason}",
                case=self._case.case,
                name=group.name,
                reason=reason,
            )
        )

    def _columns(self, group: Group) -> dict[str, object]:
        in_mm = {"diameter_mm": group.diameter_mm} if self._draft.track.units == "mm" else {}
        measured = {
            name: value for name, value in group.measurements.items() if name not in RESERVED
        }
        return {**measured, **in_mm}

    @cached_property
    def _series(self) -> Series | None:
        uids = {region.image for group in self._groups for region in group.regions if region.image}
        return image_of(self._draft, self._case, "", uids)

    def _in_world(self, group: Group, region: Region) -> Floats:
        if region.image is None:
            return _rim(region)
        series = self._series
        if series is None or region.image not in series.slice_of or not series.grid.placed:
            cause = Message(
                "{name!r} is drawn in the pixels of an image that is not at hand", name=group.name
            )
            raise Unusable(
                cause, Message("give the case's DICOM images with --like, or in its folder")
            )
        pixels = _rim(region) - 0.5  # an index is a pixel's centre
        depths = np.full(len(pixels), series.slice_of[region.image])
        return series.grid.to_world(np.column_stack([pixels, depths]))

    def drawings(self) -> list[Drawing]:
        """The shapes of a 2-D task, in pixels."""
        images = {region.image for group in self._groups for region in group.regions} - {None}
        if len(images) > 1:
            cause = Message(
                "its shapes lie on {count} images, and this task is 2-D", count=len(images)
            )
            raise Unusable(cause, Message("use a 3-D task, or give a report for each image"))
        found = []
        for group in self._groups:
            regions = [region for region in group.regions if region.image is not None]
            if not regions:
                cause = Message(
                    "{name!r} is not drawn on the picture, and this task is 2-D", name=group.name
                )
                raise Unusable(
                    cause, Message("use a 3-D task; or add --map '{name}=drop'", name=group.name)
                )
            areas = [polygon_of(_rim(region)) for region in regions if _encloses(region)]
            points = np.vstack([region.points for region in regions])
            shape = shapely.union_all(areas) if areas else shapely.Point(points.mean(axis=0))
            found.append(
                Drawing(group.name, shape, confidence=group.score, columns=self._columns(group))
            )
        return found

    def add_rows(self) -> None:
        """Points or boxes in 3-D. A point is the middle of its shape."""
        for group in self._groups:
            columns = self._columns(group)
            if group.regions:
                points = np.vstack([self._in_world(group, region) for region in group.regions])
                low = points.min(axis=0)
                high = points.max(axis=0)
                centre = (low + high) / 2
            else:
                mask = self._segment(group).mask
                corners = mask.grid.to_world(mask.bounds + np.array([[-0.5], [0.5]]))
                low = corners.min(axis=0)
                high = corners.max(axis=0)
                centre = mask.centre
            if "point" in self._draft.track.geometries:
                columns |= zip(POINT, centre.tolist(), strict=True)
                columns["diameter_mm"] = group.diameter_mm or float((high - low).max()) or None
            else:
                columns |= zip(BOX_3D, [*low.tolist(), *high.tolist()], strict=True)
            meaning = self._draft.meaning(group.name)
            self._draft.add_lesion(self._case.case, meaning, confidence=group.score, **columns)

    def add_segments(self, writer: SegmentWriter) -> None:
        """Referenced segments as they are, and outlines filled on the image's grid."""
        found = []
        for group in self._groups:
            outlines = [region for region in group.regions if _encloses(region)]
            if group.segment:
                found.append(self._segment(group))
            elif outlines:
                found.append(self._filled(group, outlines))
            else:
                self._leave_out(group, Message("points and open lines enclose no volume"))
        grid = found[0].mask.grid if found else Grid((1, 1, 1))
        writer.add(self._case.case, grid, found)

    def _filled(self, group: Group, outlines: list[Region]) -> Segment:
        structure = [self._in_world(group, region) for region in outlines]
        if self._series is None or not contours.lies_on_slices([structure], self._series.grid):
            cause = Message("its contours do not lie on the slices of its image")
            raise Unusable(
                cause, Message("give the case's DICOM images with --like, or in its folder")
            )
        mask = contours.filled(structure, self._series.grid)
        return Segment(group.name, 1, mask, group.score, columns=self._columns(group))

    def _segment(self, group: Group) -> Segment:
        assert group.segment
        uid, number = group.segment
        if uid not in self._segments:
            self._segments[uid] = self._read_segments(uid)
        segment = next((each for each in self._segments[uid] if each.number == number), None)
        if segment is None or not segment.mask.voxels:
            cause = Message(
                "its SEG file lacks the segment {number}, or that is empty", number=number
            )
            raise Unusable(cause, Message("export both again"))
        return replace(
            segment, name=group.name, confidence=group.score, columns=self._columns(group)
        )

    def _read_segments(self, uid: str) -> list[Segment]:
        from lesionscore.sources.dicom_seg import read_segments

        for path in self._case.files_beside():
            if (
                modality_of(path) == "SEG"
                and read_header(path, UID_TAG).get("SOPInstanceUID") == uid
            ):
                return read_segments(path, self._case.case, None, None)[1]
        cause = Message("it refers to a DICOM SEG file that is not beside it")
        raise Unusable(cause, Message("put that file in the same folder"))


SOURCE = Source(
    title="DICOM SR",
    recognises=lambda path: holds(path, "SR"),
    fill=fill,
    geometries=("point", "polygon", "box", "mask", WHOLE_MAPS),
    options=("like",),
    units="px",
    outline=outline,
)
