"""Continuous boxes as rows of (x_min, y_min, x_max, y_max), with no +1 (GEN-1)."""

import numpy as np

from lesionscore.geometry.arrays import Floats

BOX = ("x_min", "y_min", "x_max", "y_max")


def areas(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def shared_areas(first: Floats, second: Floats) -> Floats:
    """The area that each box of `first` shares with the same row of `second`."""
    sides = (np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])).clip(0)
    return np.asarray(sides[:, 0] * sides[:, 1])


def iou_and_dice(shared: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """From the shared and the two own areas or volumes (MET-1)."""
    return shared / (first + second - shared), 2 * shared / (first + second)
