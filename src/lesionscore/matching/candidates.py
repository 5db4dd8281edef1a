"""From tables of either side to a scene: lesions in a fixed order, and the pairs worth a look."""

import json
from typing import Any

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.boxes import BOX, extents, iou_and_dice, shared_extents
from lesionscore.matching.engine import with_limits
from lesionscore.matching.outcomes import Scene, cases_of
from lesionscore.matching.pairing import same_case_pairs
from lesionscore.tracks.base import Track

CENTRE = ("x", "y", "z")
# Pairs this far beyond the limit are kept too, so that a study can vary the limit.
REACH_FACTOR, REACH_MM = 2.0, 2.0


def build_scene(
    track: Track,
    cases: pl.DataFrame,
    reference: pl.DataFrame,
    predictions: pl.DataFrame,
    overlaps: pl.DataFrame | None = None,
) -> Scene:
    """`cases` numbers the cases to score. `overlaps` are those of masks, by the rows of both tables."""
    planar = "box" in track.reference_geometry
    reference, predictions = (
        _ordered(cases, _flat(rows) if planar else rows) for rows in (reference, predictions)
    )
    reference = reference.with_columns(
        size=pl.coalesce("diameter_mm", "size") if "point" in track.reference_geometry else "size"
    )
    reach = with_limits(track, reference)["distance_limit"].to_numpy() * REACH_FACTOR + REACH_MM
    overlap = (
        _PlanarOverlap(reference, predictions)
        if planar
        else _MaskOverlap(reference, predictions, overlaps)
    )
    centres = [rows.select(CENTRE).to_numpy() for rows in (reference, predictions)]
    counts, batches = ~reference["ignore"].to_numpy(), []
    for first, second in same_case_pairs(cases_of(reference), cases_of(predictions)):
        distance = np.sqrt(
            sum((centres[0][first, axis] - centres[1][second, axis]) ** 2 for axis in range(3))
        )
        iou, dice = overlap(first, second)
        to_lesion = np.where(counts[first], distance, np.nan)
        keep = (
            (iou > 0)
            | (distance <= reach[first])
            | _is_least(to_lesion, first)
            | _is_least(to_lesion, second)
        )
        batches.append(
            pl.DataFrame(
                {
                    "reference": first,
                    "prediction": second,
                    "iou": iou,
                    "dice": dice,
                    "distance": distance,
                }
            ).filter(keep)
        )
    return Scene(reference, predictions, pl.concat(batches).fill_nan(None))


def _is_least(values: Floats, group: Ints) -> np.ndarray:
    least = np.full(group.max(initial=0) + 1, np.inf)
    np.fmin.at(least, group, values)
    return np.asarray(values <= least[group])


def geometry_keys(rows: pl.DataFrame) -> list[pl.Expr]:
    """What tells lesions apart by place and size."""
    return [
        pl.col(name).round(6)
        for name in (*CENTRE, *BOX, "volume", "diameter_mm")
        if name in rows.columns
    ]


def _ordered(cases: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """GEN-4: by geometry, and only then by id, so that the order of rows decides nothing."""
    keys = geometry_keys(rows)
    keys += [-pl.col("confidence")] if "confidence" in rows.columns else []
    rows = rows.join(cases.select("case_id", "case", "delivery"), "case_id").sort(
        "case", *keys, "lesion_id"
    )
    return rows.with_columns(index=pl.int_range(pl.len()))


def _flat(rows: pl.DataFrame) -> pl.DataFrame:
    """Give boxes, polygons and 2-D masks a box, an area and a centre."""
    boxes = rows.select(BOX).to_numpy(writable=True)
    size, centre = extents(boxes), (boxes[:, :2] + boxes[:, 2:]) / 2
    drawn = np.flatnonzero((rows["geometry"] != "box").fill_null(False).to_numpy())
    outlines = rows["outline"].clone()
    if len(drawn):
        import shapely

        from lesionscore.geometry.polygons import of_vertices

        shapes = np.array(
            [
                shapely.from_wkb(wkb) if wkb else of_vertices(np.array(json.loads(polygon)))
                for wkb, polygon in rows[drawn].select("outline", "polygon").iter_rows()
            ]
        )
        boxes[drawn], size[drawn], centre[drawn] = (
            shapely.bounds(shapes),
            shapely.area(shapes),
            shapely.get_coordinates(shapely.centroid(shapes)),
        )
        outlines.scatter(drawn, shapely.to_wkb(shapes, hex=True).tolist())
    measured = dict(
        zip((*BOX, "x", "y"), map(pl.Series, np.hstack([boxes, centre]).T), strict=True)
    )
    return rows.with_columns(**measured, z=pl.lit(0.0), size=pl.Series(size), outline=outlines)


def outline_of(rows: pl.DataFrame) -> Any:
    """Each row's exact shape."""
    import shapely

    drawn = shapely.from_wkb(np.array(rows["outline"].to_list(), object))
    return np.where(shapely.is_missing(drawn), shapely.box(*rows.select(BOX).to_numpy().T), drawn)


class _PlanarOverlap:
    def __init__(self, reference: pl.DataFrame, predictions: pl.DataFrame) -> None:
        self._sides = [rows.select(*BOX, "outline") for rows in (reference, predictions)]
        self._boxes = [rows.select(BOX).to_numpy(order="c") for rows in self._sides]
        self._areas = [rows["size"].to_numpy() for rows in (reference, predictions)]
        self._drawn = [rows["outline"].is_not_null().to_numpy() for rows in self._sides]

    def __call__(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        shared = shared_extents(self._boxes[0][first], self._boxes[1][second])
        exact = (shared > 0) & (self._drawn[0][first] | self._drawn[1][second])
        if exact.any():
            import shapely

            shapes = (
                outline_of(self._sides[0][first[exact]]),
                outline_of(self._sides[1][second[exact]]),
            )
            shared[exact] = shapely.area(shapely.intersection(*shapes))
        return iou_and_dice(shared, self._areas[0][first], self._areas[1][second])


class _MaskOverlap:
    """Looks up what `resample` measured. A pair with a point on either side has no overlap at all."""

    def __init__(
        self, reference: pl.DataFrame, predictions: pl.DataFrame, overlaps: pl.DataFrame | None
    ) -> None:
        self._drawn = [(rows["geometry"] == "mask").to_numpy() for rows in (reference, predictions)]
        self._known = overlaps
        if overlaps is not None:
            self._known = overlaps.join(
                reference.select(reference_row="row", reference="index"), "reference_row"
            ).join(predictions.select(prediction_row="row", prediction="index"), "prediction_row")

    def __call__(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        none = np.where(self._drawn[0][first] & self._drawn[1][second], 0.0, np.nan)
        if self._known is None or self._known.is_empty():
            return none, none
        pairs = pl.DataFrame({"reference": first, "prediction": second})
        found = pairs.join(self._known, ["reference", "prediction"], "left", maintain_order="left")
        return np.fmax(found["iou"].to_numpy(), none), np.fmax(found["dice"].to_numpy(), none)
