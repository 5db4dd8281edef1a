"""Every reference and prediction that share a case."""

from collections.abc import Iterator

import numpy as np

from lesionscore.geometry.arrays import Ints, ranges

BATCH_PAIRS = 2**20


def same_case_pairs(reference_case: Ints, prediction_case: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Positions of each such pair, in batches that bound memory. Both inputs are sorted by case."""
    first = np.searchsorted(prediction_case, reference_case, "left")
    counts = np.searchsorted(prediction_case, reference_case, "right") - first
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // BATCH_PAIRS)) + 1
    for batch in np.split(np.arange(len(reference_case)), cuts):
        yield np.repeat(batch, counts[batch]), ranges(first[batch], counts[batch])
