"""Boxes as rows of (x_min, y_min, x_max, y_max), or of six numbers in 3-D.

Coordinates are continuous: a box's width is `x_max - x_min` (GEN-1).
"""

from functools import reduce

import numpy as np

from lesionscore.geometry.arrays import Floats

BOX = ("x_min", "y_min", "x_max", "y_max")
BOX_3D = ("x_min", "y_min", "z_min", "x_max", "y_max", "z_max")
POINT = ("x", "y", "z")


def extents(boxes: Floats) -> Floats:
    """The area of each 2-D box, or the volume of each 3-D one. No boxes give an empty array.

    >>> extents(np.array([[1.0, 1.0, 4.0, 3.0]])).tolist()
    [6.0]
    """
    axes = boxes.shape[1] // 2
    return _product(boxes[:, axes:] - boxes[:, :axes])


def shared_extents(first: Floats, second: Floats) -> Floats:
    """The area or volume that each box of `first` shares with the same row of `second`.

    Boxes that do not overlap share 0. No boxes give an empty array.

    >>> shared_extents(np.array([[0.0, 0.0, 4.0, 4.0]]), np.array([[3.0, 2.0, 9.0, 9.0]])).tolist()
    [2.0]
    """
    axes = first.shape[1] // 2
    high = np.minimum(first[:, axes:], second[:, axes:])
    low = np.maximum(first[:, :axes], second[:, :axes])
    return _product((high - low).clip(0))


def _product(sides: Floats) -> Floats:
    # Several times faster than `prod` along so short an axis.
    return np.asarray(reduce(np.multiply, sides.T))


def iou_and_dice(shared: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """IoU = |A ∩ B| / |A ∪ B| and Dice = 2 |A ∩ B| / (|A| + |B|), for pairs of shapes (MET-1).

    The arguments are the areas or volumes |A ∩ B|, |A| and |B|. One empty shape gives 0. Two empty
    shapes give NaN, so the caller must handle that case (MET-4).

    >>> iou, dice = iou_and_dice(np.array([2.0]), np.array([4.0]), np.array([6.0]))
    >>> iou.tolist(), dice.tolist()
    ([0.25], [0.4])
    """
    return shared / (first + second - shared), 2 * shared / (first + second)
