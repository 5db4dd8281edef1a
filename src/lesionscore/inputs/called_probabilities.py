"""A probability from a call and its confidence, as the competition's thyroid files give them.

It is not known whether the confidence is in the call, or in the positive class. One reading must
hold for a whole submission, or the order of its probabilities would be lost.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEAST_TELLING = 3


class Call(NamedTuple):
    """What a model said of one nodule."""

    is_positive: bool
    confidence: float


def probabilities_of(calls: Sequence[Call]) -> list[float]:
    """By the reading under which the positive calls rank above the negative ones.

    >>> probabilities_of([Call(False, 0.75), Call(True, 0.625)])
    [0.25, 0.625]
    >>> probabilities_of([Call(False, 0.25), Call(False, 0.625), Call(True, 0.75)])
    [0.25, 0.625, 0.75]
    """
    if not _is_in_the_call(calls):
        return [call.confidence for call in calls]
    return [call.confidence if call.is_positive else 1 - call.confidence for call in calls]


def _is_in_the_call(calls: Sequence[Call]) -> bool:
    negative = np.array([call.confidence for call in calls if not call.is_positive])
    positive = np.sort([call.confidence for call in calls if call.is_positive])

    def misordered(probabilities: np.ndarray) -> int:
        return int(np.searchsorted(positive, probabilities, "right").sum())

    if (as_given := misordered(negative)) != (turned := misordered(1 - negative)):
        return turned < as_given
    # Both fit. Confidences in the call are over a half, and would rarely all lie below the others.
    all_lie_below = len(positive) > 0 and len(negative) >= LEAST_TELLING and not as_given
    return bool((negative >= 0.5).all()) and not all_lie_below
