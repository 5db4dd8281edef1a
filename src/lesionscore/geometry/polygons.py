"""Exact outlines in the plane, so that boxes, polygons and 2-D masks can meet."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.mask import Mask


def of_vertices(vertices: Floats) -> BaseGeometry:
    """The area inside a ring, also where a hand-drawn ring crosses itself."""
    return shapely.make_valid(shapely.Polygon(vertices), method="structure", keep_collapsed=False)


def of_mask(mask: Mask) -> BaseGeometry:
    """The area that a 2-D mask's pixels cover, in world coordinates."""
    _, y, first, end = mask.runs.T
    pixels = shapely.union_all(shapely.box(first - 0.5, y - 0.5, end - 0.5, y + 0.5)).simplify(0)
    return shapely.transform(
        pixels,
        lambda points: mask.grid.to_world(np.column_stack([points, np.zeros(len(points))]))[:, :2],
    )


def rings(shape: BaseGeometry) -> list[list[list[float]]]:
    """Every outer and inner ring's vertices, for drawing."""
    found = shapely.get_rings(shapely.get_parts(shape))
    return [shapely.get_coordinates(ring).round(2).tolist() for ring in found]
