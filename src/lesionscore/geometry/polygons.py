"""Exact outlines in the plane, so that boxes, polygons and 2-D masks can be compared."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.mask import Mask

MAX_CROSSINGS = 200
EDGES_AT_ONCE = 32


def crosses_itself_often(vertices: Floats) -> bool:
    """Whether a ring is a scribble. Mending one takes time and memory by the square of its size.

    >>> crosses_itself_often(np.random.default_rng(0).random((3000, 2)))
    True
    """
    if len(vertices) * (len(vertices) - 3) / 2 <= MAX_CROSSINGS or not np.isfinite(vertices).all():
        return False
    if shapely.is_simple(shapely.LinearRing(vertices)):
        return False
    edges = np.asarray(
        shapely.linestrings(np.stack([vertices, np.roll(vertices, 1, axis=0)], axis=1))
    )
    tree = shapely.STRtree(edges)
    crossings = 0
    for start in range(0, len(edges), EDGES_AT_ONCE):
        crossings += tree.query(edges[start : start + EDGES_AT_ONCE], "crosses").shape[1]
        # Each crossing is met from both of its edges.
        if crossings > 2 * MAX_CROSSINGS:
            return True
    return False


def of_vertices(vertices: Floats) -> BaseGeometry:
    """The region inside a ring of (x, y) vertices, also where a hand-drawn ring crosses itself.

    A ring that encloses nothing gives an empty shape.

    >>> float(of_vertices(np.array([[0.0, 0.0], [4.0, 0.0], [0.0, 3.0]])).area)
    6.0
    """
    return shapely.make_valid(shapely.Polygon(vertices), method="structure", keep_collapsed=False)


def of_mask(mask: Mask) -> BaseGeometry:
    """The region that a 2-D mask's pixels cover, in world coordinates; empty for an empty mask.

    >>> from lesionscore.geometry.grid import Grid
    >>> of_mask(Mask.from_runs(Grid.of_picture((8, 8, 1)), np.array([[0, 2, 1, 4]]))).bounds
    (1.0, 2.0, 4.0, 3.0)
    """
    _, y, first, end = mask.runs.T
    pixels = shapely.union_all(shapely.box(first - 0.5, y - 0.5, end - 0.5, y + 0.5)).simplify(0)
    return shapely.transform(
        pixels,
        lambda points: mask.grid.to_world(np.column_stack([points, np.zeros(len(points))]))[:, :2],
    )


def rings(shape: BaseGeometry) -> list[list[list[float]]]:
    """The vertices of every outer and inner ring, to two decimals, for drawing.

    >>> rings(shapely.Polygon([(0, 0), (4, 0), (0, 3)]))
    [[[0.0, 0.0], [4.0, 0.0], [0.0, 3.0], [0.0, 0.0]]]
    """
    outlines = shapely.get_rings(shapely.get_parts(shape))
    return [shapely.get_coordinates(ring).round(2).tolist() for ring in outlines]
