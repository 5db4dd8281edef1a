"""Continuous boxes as rows of (x_min, y_min, x_max, y_max), with no +1 (GEN-1)."""

from functools import reduce

import numpy as np

from lesionscore.geometry.arrays import Floats

BOX = ("x_min", "y_min", "x_max", "y_max")
BOX_3D = ("x_min", "y_min", "z_min", "x_max", "y_max", "z_max")
POINT = ("x", "y", "z")


def extents(boxes: Floats) -> Floats:
    """The area of each 2-D box, or the volume of each 3-D one."""
    axes = boxes.shape[1] // 2
    return _product(boxes[:, axes:] - boxes[:, :axes])


def shared_extents(first: Floats, second: Floats) -> Floats:
    """The area or volume that each box of `first` shares with the same row of `second`."""
    axes = first.shape[1] // 2
    high = np.minimum(first[:, axes:], second[:, axes:])
    low = np.maximum(first[:, :axes], second[:, :axes])
    return _product((high - low).clip(0))


def _product(sides: Floats) -> Floats:
    # Several times faster than `prod` along so short an axis.
    return np.asarray(reduce(np.multiply, sides.T))


def iou_and_dice(shared: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """From the shared and the two own areas or volumes (MET-1)."""
    return shared / (first + second - shared), 2 * shared / (first + second)
