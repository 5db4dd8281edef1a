"""Shapes drawn on a picture, in pixels, as whatever geometry the track takes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import shapely
from shapely.affinity import rotate
from shapely.geometry.base import BaseGeometry

from lesionscore.errors import Unusable, WrongUsage
from lesionscore.formats.coco import rotated_box
from lesionscore.geometry import polygons
from lesionscore.geometry.boxes import BOX
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask
from lesionscore.inputs.drafts.draft import DROP, IGNORE, Draft
from lesionscore.messages import Message
from lesionscore.sources.segments import Segment, SegmentWriter


@dataclass(frozen=True)
class Drawing:
    """One named shape on a picture."""

    name: str
    shape: BaseGeometry
    is_box: bool = False
    confidence: Any = None
    ignored: bool = False
    columns: Mapping[str, object] = field(default_factory=dict)  # further ones of its lesion


def polygon_of(points: Any) -> BaseGeometry:
    """The polygon through some points. Fewer than three give an empty polygon.

    >>> polygon_of([0, 0, 4, 0, 4, 3]).area
    6.0
    """
    try:
        vertices = np.array(points, float).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):
        vertices = np.array([[np.nan, np.nan]])
    if not (np.abs(vertices) < 1e7).all():
        raise Unusable(
            Message("a shape's points are not usable numbers"), Message("export it again")
        )
    if len(vertices) > 2 and polygons.crosses_itself_often(vertices):
        cause = Message(
            "a shape crosses itself over {max_crossings} times",
            max_crossings=polygons.MAX_CROSSINGS,
        )
        raise Unusable(cause, Message("list its points in their order"))
    return polygons.of_vertices(vertices) if len(vertices) > 2 else shapely.Polygon()


def box_of(left: float, top: float, right: float, bottom: float) -> BaseGeometry:
    """A box from its corners. Raises `Unusable` if they are in the wrong order."""
    if right < left or bottom < top:
        cause = Message("the box {bbox} is impossible", bbox=[left, top, right, bottom])
        raise Unusable(cause, Message("give two corners, not a width and height"))
    return shapely.box(left, top, right, bottom)


def of_run_lengths(counts: Any, height: Any, width: Any) -> BaseGeometry:
    """From runs that alternate background and foreground down the columns, as COCO's do."""
    try:
        height = int(height)
        width = int(width)
        lengths = np.array(counts, np.int64)
        is_whole = lengths.ndim == 1 and lengths.sum() == height * width and lengths.min() >= 0
        if not (is_whole and 0 < min(height, width) <= max(height, width) <= 2**16):
            raise ValueError
    except (TypeError, ValueError, OverflowError):
        raise Unusable(
            Message("a segmentation's run lengths do not fill its size"), Message("export it again")
        ) from None
    ends = lengths.cumsum().tolist()
    strips = [
        shapely.box(
            column, max(start - column * height, 0), column + 1, min(end - column * height, height)
        )
        for start, end in zip(ends[::2], ends[1::2], strict=False)
        for column in range(start // height, -(-end // height))
        if end > start
    ]
    return shapely.union_all(strips).simplify(0)


class DrawingWriter:
    """Adds the shapes of 2-D pictures to a draft."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._kinds = draft.track.geometries
        self._segments = SegmentWriter(draft)
        self._flat = 0  # how many shapes have no area
        if draft.track.masks.needs_mm and draft.is_reference and not draft.reading.get("spacing"):
            raise WrongUsage(
                Message(
                    "This track's limits are in mm, and the source is in pixels. Give the pixel "
                    "size with --spacing, or declare a task with --units px."
                )
            )

    def add(
        self, case: str, size: tuple[int | None, int | None], drawings: Sequence[Drawing]
    ) -> None:
        """Add one picture's shapes. `size` is its width and height."""
        if size[0] and size[1]:
            self._draft.grids[case] = Grid.of_picture((size[0], size[1], 1))
        if "point" in self._kinds:
            self._add_points(case, drawings)
            return
        solid = [drawing for drawing in drawings if drawing.shape.area > 0]
        self._flat += len(drawings) - len(solid)

        def grid() -> Grid:
            if not (size[0] and size[1]):
                raise Unusable(
                    Message("the image's width and height are not given"),
                    Message("export them too"),
                )
            return Grid.of_picture((size[0], size[1], 1)).checked()

        if not {"box", "polygon"} & set(self._kinds):
            segments = [
                Segment(
                    d.name, None, rasterised(d.shape, grid()), d.confidence, d.ignored, d.columns
                )
                for d in solid
            ]
            if self._draft.keeps_label_maps_whole:
                segments = self._painted_in_order(segments)
            self._segments.add_placed(case, grid(), segments)
            return
        for drawing in solid:
            meaning = self._draft.meaning(drawing.name)
            shape = drawing.shape
            if meaning == DROP:
                continue
            geometry: dict[str, object] = dict(zip(BOX, shape.bounds, strict=True))
            if "polygon" in self._kinds and not (drawing.is_box and "box" in self._kinds):
                if isinstance(shape, shapely.Polygon) and not shape.interiors:
                    geometry = {"polygon": json.dumps(shapely.get_coordinates(shape)[:-1].tolist())}
                else:
                    geometry = {
                        "mask": self._draft.add_own_mask(case, rasterised(shape, grid()).labelled())
                    }
            extra = {"ignore": True} if drawing.ignored and meaning != IGNORE else {}
            self._draft.add_lesion(
                case, meaning, confidence=drawing.confidence, **geometry, **extra, **drawing.columns
            )

    def _add_points(self, case: str, drawings: Sequence[Drawing]) -> None:
        """A shape stands for its centre. Its longer side is its diameter."""
        for drawing in drawings:
            if drawing.shape.is_empty:
                self._flat += 1
            elif (meaning := self._draft.meaning(drawing.name)) != DROP:
                x, y = shapely.get_coordinates(drawing.shape.centroid)[0].tolist()
                left, top, right, bottom = drawing.shape.bounds
                columns = {"x": x, "y": y, **drawing.columns}
                if self._draft.track.units == "px" and self._draft.is_reference:
                    columns["diameter_px"] = max(right - left, bottom - top) or None
                self._draft.add_lesion(case, meaning, confidence=drawing.confidence, **columns)

    def _painted_in_order(self, segments: list[Segment]) -> list[Segment]:
        """A label map holds one label a pixel, so a later shape paints over an earlier one."""
        painted: list[Segment] = []
        for segment in segments:
            if self._draft.mapped(segment.name) not in (DROP, IGNORE):
                painted = [replace(each, mask=each.mask.without(segment.mask)) for each in painted]
            painted.append(segment)
        return painted

    def turned(self, drawing: Drawing, degrees: float) -> Drawing:
        """A shape that is rotated about its centre, clockwise on the screen, as CVAT does it."""
        if degrees % 180 == 0:
            return drawing
        if self._kinds == ("box",) and degrees % 90 and drawing.is_box:
            raise rotated_box(degrees)
        return replace(
            drawing,
            shape=rotate(drawing.shape, degrees),
            is_box=drawing.is_box and not degrees % 90,
        )

    def close(self) -> None:
        """Add the notes for the user, after the last picture."""
        self._segments.close()
        self._draft.describe(
            Message("Coordinates are in pixels")
            + (Message(", and each shape is its bounding box.") if self._kinds == ("box",) else ".")
        )
        if self._flat:
            self._draft.notes.append(
                Message(
                    "{flat} points and lines enclose no area, and are left out.", flat=self._flat
                )
            )


def rasterised(shape: BaseGeometry, grid: Grid) -> Mask:
    """The pixels whose centres the shape covers. If there are none, the pixel it lies in."""
    left, top, right, bottom = np.clip(shape.bounds, 0, grid.size[:2] * 2)
    columns = np.arange(int(left), int(np.ceil(right)))
    shapely.prepare(shape)
    runs = [np.empty((0, 4))]
    for row in range(int(top), int(np.ceil(bottom))):
        inside = shapely.intersects_xy(shape, columns + 0.5, row + 0.5)
        changes = np.flatnonzero(np.diff(inside, prepend=False, append=False))
        ends = changes.reshape(-1, 2) + int(left)
        runs.append(np.column_stack([np.zeros(len(ends)), np.full(len(ends), row), ends]))
    mask = Mask.from_runs(grid, np.vstack(runs))
    if mask.voxels:
        return mask
    x, y = np.floor(shapely.get_coordinates(shape.representative_point())[0])
    return Mask.from_runs(grid, np.array([[0, y, x, x + 1]]))
