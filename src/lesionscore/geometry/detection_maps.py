"""Confidences from a map of probabilities."""

import numpy as np

from lesionscore.geometry.arrays import Floats, Runs
from lesionscore.geometry.mask import LabelMap


def highest_in_each(labels: LabelMap, runs: Runs, values: Floats) -> dict[int, float]:
    """The largest value of a probability map inside each label.

    `runs` and `values` are the map, on the same grid, as `Voxels.intensities` gives it. A label
    that no run overlaps gets 0. An empty label map gives an empty dict.

    >>> from lesionscore.geometry.grid import Grid
    >>> labels = LabelMap(Grid((8, 1, 1)), np.array([[0, 0, 0, 4]], np.int32), np.array([1]))
    >>> runs = np.array([[0, 0, 0, 2], [0, 0, 2, 3], [0, 0, 6, 8]], np.int32)
    >>> highest_in_each(labels, runs, np.array([0.2, 0.7, 0.9]))
    {1: 0.7}
    """
    width, height, _ = labels.grid.size

    def raster_position(some_runs: Runs, x_column: int) -> np.ndarray:
        row = some_runs[:, 0].astype(np.int64) * height + some_runs[:, 1]
        return row * (width + 1) + some_runs[:, x_column]

    # Each run of a label overlaps the map's runs `first:end`.
    first = np.searchsorted(raster_position(runs, 3), raster_position(labels.runs, 2), "right")
    end = np.searchsorted(raster_position(runs, 2), raster_position(labels.runs, 3), "left")
    highest = np.zeros(labels.values.max(initial=0) + 1)
    if len(first):
        # `reduceat` also reduces the gaps between the slices, so every second result is dropped.
        # The appended 0 keeps the last `end` a valid index.
        slice_edges = np.column_stack([first, end]).ravel()
        per_run = np.maximum.reduceat(np.append(values, 0.0), slice_edges)[::2]
        np.maximum.at(highest, labels.values, np.where(end > first, per_run, 0.0))
    return {label: float(highest[label]) for label in labels.masks}
