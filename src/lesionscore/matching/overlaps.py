"""How much each pair overlaps: exactly for boxes and polygons, and by looking it up for masks."""

import json
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lesionscore.geometry.arrays import ROUNDING_SLACK, Bools, Floats, Ints
from lesionscore.geometry.boxes import BOX, BOX_3D, POINT, extents, iou_and_dice, shared_extents
from lesionscore.matching.rule import MatchingRule


class Overlaps(NamedTuple):
    """One entry for each pair. A pair with a point on either side has NaN for IoU and Dice."""

    iou: Floats
    dice: Floats
    inside: Bools  # the predicted centre lies in the reference; False unless the rule asks


def box_columns(dimensions: int) -> tuple[str, ...]:
    """The columns of a box: its low corner, then its high one."""
    return BOX_3D if dimensions == 3 else BOX


def with_extents(rows: pl.DataFrame, dimensions: int) -> pl.DataFrame:
    """Give boxes, polygons and 2-D masks a box, a centre, and their area or volume as `size`."""
    corners = box_columns(dimensions)
    boxes = rows.select(corners).to_numpy(writable=True)
    size = extents(boxes)
    centres = np.zeros((len(rows), 3))
    centres[:, :dimensions] = (boxes[:, :dimensions] + boxes[:, dimensions:]) / 2

    drawn = np.flatnonzero((rows["geometry"] != "box").fill_null(False).to_numpy())
    outlines = rows["outline"].clone()
    if len(drawn):
        import shapely

        from lesionscore.geometry.polygons import of_vertices

        shapes = np.array(
            [
                shapely.from_wkb(outline) if outline else of_vertices(np.array(json.loads(polygon)))
                for outline, polygon in rows[drawn].select("outline", "polygon").iter_rows()
            ]
        )
        boxes[drawn] = shapely.bounds(shapes)
        size[drawn] = shapely.area(shapes)
        centres[drawn, :2] = shapely.get_coordinates(shapely.centroid(shapes))
        outlines.scatter(drawn, shapely.to_wkb(shapes, hex=True).tolist())
    measured = map(pl.Series, (*corners, *POINT), np.hstack([boxes, centres]).T)
    return rows.with_columns(*measured, size=pl.Series(size), outline=outlines)


def outline_of(rows: pl.DataFrame) -> NDArray[Any]:
    """Each 2-D row's exact shape, as Shapely's."""
    import shapely

    drawn = shapely.from_wkb(np.array(rows["outline"].to_list(), object))
    return np.where(shapely.is_missing(drawn), shapely.box(*rows.select(BOX).to_numpy().T), drawn)


def boxes_hold(boxes: Floats, points: Floats) -> Bools:
    """Whether each point lies in its box, or on its edge.

    >>> boxes_hold(np.array([[0.0, 0, 4, 4]] * 2), np.array([[4.0, 1], [5, 1]])).tolist()
    [True, False]
    """
    axes = boxes.shape[1] // 2
    low = boxes[:, :axes] - ROUNDING_SLACK
    high = boxes[:, axes:] + ROUNDING_SLACK
    return np.asarray(((points[:, :axes] >= low) & (points[:, :axes] <= high)).all(axis=1))


class _Side:
    def __init__(self, rows: pl.DataFrame, dimensions: int) -> None:
        self.shapes = rows.select(*BOX, "outline")
        self.boxes = rows.select(box_columns(dimensions)).to_numpy(order="c")
        self.sizes = rows["size"].to_numpy()
        self.is_drawn = rows["outline"].is_not_null().to_numpy()


class ShapeOverlaps:
    """Boxes, polygons and 2-D masks. Outlines are intersected only where their boxes meet."""

    def __init__(self, rule: MatchingRule, reference: pl.DataFrame, marks: pl.DataFrame) -> None:
        self._lesions = _Side(reference, rule.dimensions)
        self._marks = _Side(marks, rule.dimensions)
        self._centres = marks.select(POINT).to_numpy() if rule.tests_inside else None

    def of(self, lesion: Ints, mark: Ints) -> Overlaps:
        """The overlaps of some pairs, by each side's `index`."""
        lesions = self._lesions
        marks = self._marks
        shared = shared_extents(lesions.boxes[lesion], marks.boxes[mark])
        is_drawn = (shared > 0) & (lesions.is_drawn[lesion] | marks.is_drawn[mark])
        if is_drawn.any():
            import shapely

            first = outline_of(lesions.shapes[lesion[is_drawn]])
            second = outline_of(marks.shapes[mark[is_drawn]])
            shared[is_drawn] = shapely.area(shapely.intersection(first, second))
        iou, dice = iou_and_dice(shared, lesions.sizes[lesion], marks.sizes[mark])
        return Overlaps(iou, dice, self._inside(lesion, mark))

    def _inside(self, lesion: Ints, mark: Ints) -> Bools:
        if self._centres is None:
            return np.zeros(len(lesion), bool)
        inside = boxes_hold(self._lesions.boxes[lesion], self._centres[mark])
        is_drawn = inside & self._lesions.is_drawn[lesion]
        if is_drawn.any():
            import shapely

            outlines = outline_of(self._lesions.shapes[lesion[is_drawn]])
            centres = shapely.points(self._centres[mark[is_drawn], :2])
            inside[is_drawn] = shapely.distance(outlines, centres) <= ROUNDING_SLACK
        return inside


class MaskOverlaps:
    """Looks up what the `align` step found, by each side's `row`."""

    def __init__(
        self, reference: pl.DataFrame, marks: pl.DataFrame, known: pl.DataFrame | None
    ) -> None:
        self._lesion_is_mask = (reference["geometry"] == "mask").to_numpy()
        self._mark_is_mask = (marks["geometry"] == "mask").to_numpy()
        self._known = known
        if known is not None:
            lesion_indices = reference.select(reference_row="row", reference="index")
            mark_indices = marks.select(prediction_row="row", prediction="index")
            self._known = known.join(lesion_indices, "reference_row")
            self._known = self._known.join(mark_indices, "prediction_row")

    def of(self, lesion: Ints, mark: Ints) -> Overlaps:
        """The overlaps of some pairs, by each side's `index`."""
        apart = np.where(self._lesion_is_mask[lesion] & self._mark_is_mask[mark], 0.0, np.nan)
        if self._known is None or self._known.is_empty():
            return Overlaps(apart, apart, np.zeros(len(lesion), bool))
        pairs = pl.DataFrame({"reference": lesion, "prediction": mark})
        found = pairs.join(self._known, ["reference", "prediction"], "left", maintain_order="left")
        return Overlaps(
            np.fmax(found["iou"].to_numpy(), apart),
            np.fmax(found["dice"].to_numpy(), apart),
            found["inside"].fill_null(False).to_numpy(),
        )
