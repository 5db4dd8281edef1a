"""Every reference and prediction that share a case."""

from collections.abc import Iterator

import numpy as np

from lesionscore.geometry.arrays import Ints, ranges

BATCH_PAIRS = 2**20


def same_case_pairs(reference_case: Ints, prediction_case: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The positions of every reference and prediction that share a case.

    Both inputs must be sorted by case. The pairs come in batches, to limit memory. Without any
    pair, there is one empty batch.

    >>> batches = same_case_pairs(np.array([0, 1]), np.array([1, 1, 2]))
    >>> [(references.tolist(), predictions.tolist()) for references, predictions in batches]
    [([1, 1], [0, 1])]
    """
    first = np.searchsorted(prediction_case, reference_case, "left")
    counts = np.searchsorted(prediction_case, reference_case, "right") - first
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // BATCH_PAIRS)) + 1
    for batch in np.split(np.arange(len(reference_case)), cuts):
        yield np.repeat(batch, counts[batch]), ranges(first[batch], counts[batch])
