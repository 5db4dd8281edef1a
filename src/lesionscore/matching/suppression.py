"""Greedy non-maximum suppression."""

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats, Ints
from lesionscore.geometry.compiled import compiled


def suppressors(boxes: Floats, confidence: Floats, group: Ints, limit: float) -> Ints:
    """For each 2-D box, the position of the box that suppresses it, or -1 if it stays (CXR-1).

    In falling confidence, a box suppresses the later boxes of its group whose IoU with it is above
    `limit`. A suppressed box suppresses nothing. No boxes give an empty array.

    >>> boxes = np.array([[0.0, 0, 10, 10], [1.0, 0, 11, 10], [20.0, 0, 30, 10]])
    >>> suppressors(boxes, np.array([0.6, 0.9, 0.5]), np.array([0, 0, 0]), 0.5).tolist()
    [1, -1, -1]
    """
    order = np.lexsort((-confidence, group))
    suppressor = _suppress(np.ascontiguousarray(boxes[order]), group[order], limit + ROUNDING_SLACK)
    result = np.empty(len(order), np.int64)
    result[order] = np.where(suppressor >= 0, order[suppressor], -1)
    return result


@compiled
def _suppress(boxes: Floats, group: Ints, limit: float) -> Ints:
    """As `suppressors`, for boxes that are sorted by group, then by falling confidence."""
    suppressor = np.full(len(boxes), -1)
    for kept in range(len(boxes)):
        if suppressor[kept] >= 0:
            continue
        area = (boxes[kept, 2] - boxes[kept, 0]) * (boxes[kept, 3] - boxes[kept, 1])
        for other in range(kept + 1, len(boxes)):
            if group[other] != group[kept]:
                break
            width = min(boxes[kept, 2], boxes[other, 2]) - max(boxes[kept, 0], boxes[other, 0])
            height = min(boxes[kept, 3], boxes[other, 3]) - max(boxes[kept, 1], boxes[other, 1])
            if suppressor[other] < 0 and width > 0 and height > 0:
                other_width = boxes[other, 2] - boxes[other, 0]
                other_area = other_width * (boxes[other, 3] - boxes[other, 1])
                if width * height / (area + other_area - width * height) > limit:
                    suppressor[other] = kept
    return suppressor
