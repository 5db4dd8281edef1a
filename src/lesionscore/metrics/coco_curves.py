"""COCO's 101-point precision and its recall. They never share a name with MET-6's `ap`."""

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.compiled import compiled

RECALL_STEPS = 100
RECALLS = np.linspace(0.0, 1.0, RECALL_STEPS + 1)
EPSILON = float(np.spacing(1))  # pycocotools adds it to the denominator of precision
# Outcomes, as `matching.coco_greedy` gives them.
FALSE = 0
TRUE = 1
# Most detections are near no object, and need no row of outcomes.
ALWAYS_FALSE = -1
LEFT_OUT = -2


@compiled
def precision_and_recall(
    outcomes: NDArray[np.uint8],
    rows: NDArray[np.int32],
    case: Ints,
    class_starts: Ints,
    objects: Floats,
    weights: Floats,
) -> tuple[Floats, Floats]:
    """COCO's average precision and its recall: one row an IoU threshold, one column a resample.

    Average precision is the mean, over 101 recalls from 0 to 1, of the best precision at that
    recall or a higher one. Both results are means over the classes that have an object, and NaN if
    none has. A class without detections scores 0.

    The detections are sorted by class, then by falling score. Class k has those from
    `class_starts[k]` to `class_starts[k + 1]`. Each has its row of `outcomes` in `rows`, or else is
    `ALWAYS_FALSE` or `LEFT_OUT`. An outcome other than `FALSE` or `TRUE` is ignored.
    `objects` is the weighted count of each class's objects, in each resample.

    One true detection, of two objects:

    >>> outcomes, objects = np.array([[TRUE]], np.uint8), np.array([[2.0]])
    >>> first = np.zeros(1, np.int32)
    >>> precision, recall = precision_and_recall(
    ...     outcomes, first, first, np.array([0, 1]), objects, np.ones((1, 1))
    ... )
    >>> round(precision.item(), 3), recall.item()
    (0.505, 0.5)
    """
    levels = outcomes.shape[1]
    resamples = weights.shape[1]
    precision = np.zeros((levels, resamples))
    recall = np.zeros((levels, resamples))
    true = np.empty((levels, resamples))
    false = np.empty((levels, resamples))
    always_false = np.empty(resamples)
    classes = np.zeros(resamples)
    best = np.empty((levels, len(RECALLS), resamples))
    for category in range(len(objects)):
        if not objects[category].any():
            continue
        true[:] = 0.0
        false[:] = 0.0
        always_false[:] = 0.0
        best[:] = 0.0
        for index in range(class_starts[category], class_starts[category + 1]):
            row = case[index]
            own = rows[index]
            if own == ALWAYS_FALSE:
                for column in range(resamples):
                    always_false[column] += weights[row, column]
            if own < 0:
                continue
            for level in range(levels):
                if outcomes[own, level] == FALSE:
                    for column in range(resamples):
                        false[level, column] += weights[row, column]
                elif outcomes[own, level] == TRUE:
                    for column in range(resamples):
                        if weights[row, column]:
                            hits = true[level, column] + weights[row, column]
                            true[level, column] = hits
                            recall_so_far = hits / objects[category, column]
                            # Start one point too high, since `RECALLS` has rounding errors.
                            point = min(int(recall_so_far * RECALL_STEPS) + 1, RECALL_STEPS)
                            while RECALLS[point] > recall_so_far:
                                point -= 1
                            counted = false[level, column] + always_false[column] + hits
                            share = hits / (counted + EPSILON)
                            best[level, point, column] = max(best[level, point, column], share)
        for column in range(resamples):
            if objects[category, column]:
                classes[column] += 1
                for level in range(levels):
                    envelope = 0.0
                    for point in range(RECALL_STEPS, -1, -1):
                        envelope = max(envelope, best[level, point, column])
                        precision[level, column] += envelope / len(RECALLS)
                    recall[level, column] += true[level, column] / objects[category, column]
    return precision / classes, recall / classes
