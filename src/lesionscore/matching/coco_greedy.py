"""COCO's greedy matching of boxes, at each of its IoU thresholds."""

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.geometry.compiled import compiled

THRESHOLDS = np.linspace(0.5, 0.95, 10)
FALSE = 0
TRUE = 1
IGNORED = 2
CocoMatches = tuple[NDArray[np.uint8], Ints, Floats]


@compiled
def coco_matches(
    objects: Floats,
    crowd: Bools,
    ignored: Bools,
    detections: Floats,
    outside: Bools,
    first: Ints,
    end: Ints,
) -> CocoMatches:
    """`TRUE`, `FALSE` or `IGNORED` for each detection (row) at each IoU threshold (column).

    Beside those come the object that each took at the first threshold, and its IoU, or -1 for both.

    Boxes are (x, y, width, height). Detection i competes for the objects `first[i]:end[i]`, and
    takes the free one with the highest IoU at or above the threshold. The detections of one image
    and class must come in falling score. A `crowd` object is always free, and its overlap is
    divided by the detection's area, not by the union.

    A detection is ignored if it takes an `ignored` object, or takes none and is `outside` the area
    range. Any other detection without an object is false. No detections give no rows.

    >>> truth, detection = np.array([[0.0, 0, 10, 10]]), np.array([[0.0, 0, 10, 6.2]])
    >>> no = np.array([False])
    >>> coco_matches(truth, no, no, detection, no, np.array([0]), np.array([1]))[0].tolist()
    [[1, 1, 1, 0, 0, 0, 0, 0, 0, 0]]
    """
    outcomes = np.empty((len(detections), len(THRESHOLDS)), np.uint8)
    taken = np.zeros((len(objects), len(THRESHOLDS)), np.bool_)
    overlap = np.empty(len(objects))
    partners = np.full(len(detections), -1)
    overlaps = np.full(len(detections), -1.0)
    for index in range(len(detections)):
        x, y, width, height = detections[index]
        largest = 0.0
        for other in range(first[index], end[index]):
            right = min(x + width, objects[other, 0] + objects[other, 2])
            across = right - max(x, objects[other, 0])
            bottom = min(y + height, objects[other, 1] + objects[other, 3])
            down = bottom - max(y, objects[other, 1])
            overlap[other] = 0.0
            if across > 0 and down > 0:
                union = width * height + objects[other, 2] * objects[other, 3] - across * down
                overlap[other] = across * down / (width * height if crowd[other] else union)
                largest = max(largest, overlap[other])
        for level in range(len(THRESHOLDS)):
            match = -1
            # An ignored object is taken only if no other matches. Of equal IoUs, the last wins.
            for among_ignored in (False, True):
                best = THRESHOLDS[level]
                if match < 0 and largest >= best:
                    for other in range(first[index], end[index]):
                        free = crowd[other] or not taken[other, level]
                        if ignored[other] == among_ignored and free and overlap[other] >= best:
                            best = overlap[other]
                            match = other
            if match < 0:
                outcomes[index, level] = IGNORED if outside[index] else FALSE
            else:
                taken[match, level] = True
                outcomes[index, level] = IGNORED if ignored[match] else TRUE
                if level == 0:
                    partners[index] = match
                    overlaps[index] = overlap[match]
    return outcomes, partners, overlaps
