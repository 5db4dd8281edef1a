"""COCO's greedy matching of boxes, at each of its IoU thresholds."""

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.geometry.compiled import compiled, inlined

THRESHOLDS = np.linspace(0.5, 0.95, 10)
MAX_DETECTIONS = 100
FALSE = 0
TRUE = 1
IGNORED = 2
CocoMatches = tuple[NDArray[np.uint8], Ints, Floats]


@inlined
def _overlap(
    x: float, y: float, width: float, height: float, objects: Floats, crowd: Bools, other: int
) -> float:
    across = min(x + width, objects[other, 0] + objects[other, 2]) - max(x, objects[other, 0])
    down = min(y + height, objects[other, 1] + objects[other, 3]) - max(y, objects[other, 1])
    if across <= 0 or down <= 0:
        return 0.0
    union = width * height + objects[other, 2] * objects[other, 3] - across * down
    return float(across * down / (width * height if crowd[other] else union))


@compiled
def candidates(
    objects: Floats,
    crowd: Bools,
    object_groups: Ints,
    detections: Floats,
    groups: Ints,
    order: Ints,
) -> tuple[Ints, Ints, Ints, Ints]:
    """Each detection's rank in its image and class; then those that could match, with `first` and
    `end` for `coco_matches`. The objects are sorted by group, and `order` sorts the detections so.
    """
    rank = np.empty(len(order), np.int64)
    near = np.empty((3, len(order)), np.int64)
    count = first = end = since = 0
    for place, index in enumerate(order):
        if place == 0 or groups[index] != groups[order[place - 1]]:
            since, first = place, end
            while first < len(objects) and object_groups[first] < groups[index]:
                first += 1
            end = first
            while end < len(objects) and object_groups[end] == groups[index]:
                end += 1
        rank[index] = place - since
        x, y = detections[index, 0], detections[index, 1]
        width, height = detections[index, 2], detections[index, 3]
        for other in range(first, end if place - since < MAX_DETECTIONS else first):
            if _overlap(x, y, width, height, objects, crowd, other) >= THRESHOLDS[0]:
                near[0, count], near[1, count], near[2, count] = index, first, end
                count += 1
                break
    return rank, near[0, :count].copy(), near[1, :count].copy(), near[2, :count].copy()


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
        x, y = detections[index, 0], detections[index, 1]
        width, height = detections[index, 2], detections[index, 3]
        largest = 0.0
        for other in range(first[index], end[index]):
            overlap[other] = _overlap(x, y, width, height, objects, crowd, other)
            largest = max(largest, overlap[other])
        for level in range(len(THRESHOLDS)):
            match = -1
            # An ignored object is taken only if no other matches. Of equal IoUs, the last wins.
            if largest >= THRESHOLDS[level]:
                best = THRESHOLDS[level]
                for other in range(first[index], end[index]):
                    is_free = crowd[other] or not taken[other, level]
                    if not is_free or overlap[other] < THRESHOLDS[level]:
                        continue
                    is_of_same_kind = match < 0 or ignored[other] == ignored[match]
                    if overlap[other] >= best if is_of_same_kind else ignored[match]:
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
