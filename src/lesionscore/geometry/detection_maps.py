"""Confidences from a map of probabilities."""

import numpy as np

from lesionscore.geometry.arrays import Floats, Runs
from lesionscore.geometry.mask import LabelMap


def highest_in_each(labels: LabelMap, runs: Runs, values: Floats) -> dict[int, float]:
    """The largest value under each label, from stretches of one value on the same grid."""
    width, height, _ = labels.grid.size

    def position(of: Runs, column: int) -> np.ndarray:
        return (of[:, 0].astype(np.int64) * height + of[:, 1]) * (width + 1) + of[:, column]

    first = np.searchsorted(position(runs, 3), position(labels.runs, 2), "right")
    end = np.searchsorted(position(runs, 2), position(labels.runs, 3), "left")
    highest = np.zeros(labels.values.max(initial=0) + 1)
    if len(first):
        per_run = np.maximum.reduceat(
            np.append(values, 0.0), np.column_stack([first, end]).ravel()
        )[::2]
        np.maximum.at(highest, labels.values, np.where(end > first, per_run, 0.0))
    return {label: float(highest[label]) for label in labels.masks}
