"""COCO's 101-point precision and its recall. They never share a name with MET-6's `ap`."""

import numpy as np
from numpy.typing import NDArray

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.compiled import compiled

RECALLS = np.linspace(0.0, 1.0, 101)
EPSILON = float(np.spacing(1))


@compiled
def precision_and_recall(
    outcomes: NDArray[np.uint8], case: Ints, class_starts: Ints, objects: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Means over the classes that have an object: one row a threshold, one column a resample.

    Detections are sorted by class, then falling score; an outcome is 0 if false, 1 if true, else ignored.
    `objects` is each class's weighted count.
    """
    levels, resamples = outcomes.shape[1], weights.shape[1]
    precision, recall = np.zeros((levels, resamples)), np.zeros((levels, resamples))
    true, false = np.empty((levels, resamples)), np.empty((levels, resamples))
    always_false, classes = np.empty(resamples), np.zeros(resamples)
    best = np.empty((levels, len(RECALLS), resamples))
    for category in range(len(objects)):
        if not objects[category].any():
            continue
        true[:], false[:], always_false[:], best[:] = 0.0, 0.0, 0.0, 0.0
        for index in range(class_starts[category], class_starts[category + 1]):
            row, kinds = case[index], 0
            for level in range(levels):
                kinds |= outcomes[index, level]
            if not kinds:
                for column in range(resamples):
                    always_false[column] += weights[row, column]
                continue
            for level in range(levels):
                if outcomes[index, level] == 0:
                    for column in range(resamples):
                        false[level, column] += weights[row, column]
                elif outcomes[index, level] == 1:
                    for column in range(resamples):
                        if weights[row, column]:
                            found = true[level, column] = true[level, column] + weights[row, column]
                            reached = found / objects[category, column]
                            point = min(int(reached * 100) + 1, 100)
                            while RECALLS[point] > reached:
                                point -= 1
                            share = found / (
                                false[level, column] + always_false[column] + found + EPSILON
                            )
                            best[level, point, column] = max(best[level, point, column], share)
        for column in range(resamples):
            if objects[category, column]:
                classes[column] += 1
                for level in range(levels):
                    envelope = 0.0
                    for point in range(100, -1, -1):
                        envelope = max(envelope, best[level, point, column])
                        precision[level, column] += envelope / len(RECALLS)
                    recall[level, column] += true[level, column] / objects[category, column]
    return precision / classes, recall / classes
