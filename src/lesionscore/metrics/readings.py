"""The ratings of a reader study, and their figures of merit with a jackknife (READ-2).

A jackknife leaves out one patient's weight at a time. These figures are sums over items or over
pairs of them, so each such value is the whole sum less that patient's part.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.metrics.placements import outranked

NO_MARK = -np.inf


class Reading(NamedTuple):
    """All that one reader said in one condition. Where a case is rated whole, it has no marks."""

    of_cases: Floats  # with marks, each case's highest
    of_lesions: Floats | None = None
    of_false_marks: Floats | None = None  # each case's highest


@dataclass(frozen=True)
class Truth:
    """The cases, and the lesions in them. The weights of one case's lesions add up to 1."""

    patient: Ints
    is_positive: Bools
    lesion_case: Ints
    lesion_weight: Floats

    @property
    def patients(self) -> int:
        return int(self.patient.max()) + 1


class Design(NamedTuple):
    """`readings` are by condition and reader, in the order in which those were first named."""

    truth: Truth
    readings: dict[tuple[str, str], Reading]
    notes: list[str]  # on how the files were read
    hit_rule: str | None = None
    are_annotators: bool = False  # the readers helped to make the reference


class Merit(NamedTuple):
    """A figure, and its value without each patient."""

    value: float
    left_out: Floats


class Scored(NamedTuple):
    """The positive items, with their cases and weights, and the negative cases."""

    positives: Floats
    case: Ints
    weight: Floats
    negatives: Floats


def by_case(truth: Truth, reading: Reading) -> Scored:
    """What the Wilcoxon AUC ranks."""
    case = np.flatnonzero(truth.is_positive)
    ratings = reading.of_cases
    return Scored(ratings[case], case, np.ones(len(case)), ratings[~truth.is_positive])


def by_lesion(truth: Truth, reading: Reading) -> Scored:
    """What wAFROC ranks: each lesion, against the highest false mark of each negative case."""
    assert reading.of_lesions is not None and reading.of_false_marks is not None
    negatives = reading.of_false_marks[~truth.is_positive]
    return Scored(reading.of_lesions, truth.lesion_case, truth.lesion_weight, negatives)


def area(truth: Truth, scored: Scored) -> Merit:
    """The weighted share of pairs in which the positive item is rated higher. A tie counts half.

    >>> truth = Truth(np.arange(4), np.array([True, True, False, False]), *np.empty((2, 0), int))
    >>> merit = area(truth, by_case(truth, Reading(np.array([3.0, 1, 2, 0]))))
    >>> merit.value, merit.left_out.tolist()
    (0.75, [0.5, 1.0, 1.0, 0.5])
    """
    positives, case, weight, negatives = scored
    of_positive = truth.patient[case]
    of_negative = truth.patient[~truth.is_positive]

    def by_patient(patient: Ints, values: Floats | None) -> Floats:
        return np.bincount(patient, values, truth.patients).astype(np.float64)

    wins = weight * outranked(positives, negatives)
    losses = outranked(-negatives, -positives, weight)
    # A pair within one patient would be taken out twice. Each patient gets a range of their own.
    rank = np.unique(np.append(positives, negatives), return_inverse=True)[1]
    keys = (np.append(of_positive, of_negative) * len(rank) + rank).astype(np.float64)
    own = outranked(keys[: len(case)], keys[len(case) :])
    own -= outranked(of_positive.astype(np.float64) - 0.5, of_negative.astype(np.float64))
    left = wins.sum() - by_patient(of_positive, wins - weight * own)
    left -= by_patient(of_negative, losses)
    pairs_left = weight.sum() - by_patient(of_positive, weight)
    pairs_left *= len(negatives) - by_patient(of_negative, None)
    return Merit(float(wins.sum() / (weight.sum() * len(negatives))), left / pairs_left)


def share(truth: Truth, case: Ints, is_right: Bools) -> Merit:
    """Of some items, each in its case."""
    patient = truth.patient[case]
    right_left = is_right.sum() - np.bincount(patient, is_right, truth.patients)
    items_left = len(case) - np.bincount(patient, minlength=truth.patients)
    return Merit(float(is_right.mean()), right_left / items_left)


def _sensitivity(truth: Truth, reading: Reading, threshold: float) -> Merit:
    case = np.flatnonzero(truth.is_positive)
    return share(truth, case, reading.of_cases[case] >= threshold)


def _specificity(truth: Truth, reading: Reading, threshold: float) -> Merit:
    case = np.flatnonzero(~truth.is_positive)
    return share(truth, case, reading.of_cases[case] < threshold)


def _lesion_sensitivity(truth: Truth, reading: Reading, threshold: float) -> Merit:
    assert reading.of_lesions is not None
    return share(truth, truth.lesion_case, reading.of_lesions >= threshold)


# By the names that a result's metrics have. Only the last three use the threshold.
MERITS: dict[str, Callable[[Truth, Reading, float], Merit]] = {
    "wafroc": lambda truth, reading, _: area(truth, by_lesion(truth, reading)),
    "case_auc": lambda truth, reading, _: area(truth, by_case(truth, reading)),
    "case_sensitivity": _sensitivity,
    "case_specificity": _specificity,
    "sensitivity": _lesion_sensitivity,
}


def curve_at(scored: Scored, false_shares: Floats) -> Floats:
    """The ROC or wAFROC curve at some shares of the negative cases. Its area is `area`'s."""
    cuts = np.unique(np.append(scored.positives, scored.negatives))[::-1]
    reached = []
    for ratings, weights in ((scored.negatives, None), (scored.positives, scored.weight)):
        counts = np.bincount(np.searchsorted(-cuts, -ratings), weights, len(cuts))
        reached.append(np.append(0, counts.cumsum() / counts.sum()))
    return np.asarray(np.interp(false_shares + 1e-12, reached[0], reached[1]))
