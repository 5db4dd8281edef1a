"""Greedy non-maximum suppression."""

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats, Ints
from lesionscore.geometry.compiled import compiled


def suppressors(boxes: Floats, confidence: Floats, group: Ints, limit: float) -> Ints:
    """For each box, the box of its group that suppresses it, or -1. A suppressed box suppresses nothing."""
    order = np.lexsort((-confidence, group))
    by = _suppress(np.ascontiguousarray(boxes[order]), group[order], limit + ROUNDING_SLACK)
    result = np.empty(len(order), np.int64)
    result[order] = np.where(by >= 0, order[by], -1)
    return result


@compiled
def _suppress(boxes: Floats, group: Ints, limit: float) -> Ints:
    by = np.full(len(boxes), -1)
    for kept in range(len(boxes)):
        if by[kept] >= 0:
            continue
        area = (boxes[kept, 2] - boxes[kept, 0]) * (boxes[kept, 3] - boxes[kept, 1])
        for other in range(kept + 1, len(boxes)):
            if group[other] != group[kept]:
                break
            width = min(boxes[kept, 2], boxes[other, 2]) - max(boxes[kept, 0], boxes[other, 0])
            height = min(boxes[kept, 3], boxes[other, 3]) - max(boxes[kept, 1], boxes[other, 1])
            if by[other] < 0 and width > 0 and height > 0:
                other_area = (boxes[other, 2] - boxes[other, 0]) * (
                    boxes[other, 3] - boxes[other, 1]
                )
                if width * height / (area + other_area - width * height) > limit:
                    by[other] = kept
    return by
