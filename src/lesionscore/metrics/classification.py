"""ROC and PR areas, kappa and multi-label F1 (MET-8, MET-9).

The arguments have one entry for each item, such as a lesion, and `case` is the number of the item's
case. A `Compute` takes the cases' weights, and returns one value for each resample.
"""

from collections.abc import Callable, Sequence

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.figure import Confusion
from lesionscore.metrics.metric import Compute, Tally, Weights, rank_bins, ratio

Area = Callable[[Ints, Bools, Floats], Compute]


def roc_area(case: Ints, truth: Bools, probability: Floats) -> Compute:
    """The area under the ROC curve: the chance that a positive scores higher than a negative.

    A tie counts as half. The result is NaN unless there are both positives and negatives.

    >>> truth = np.array([False, False, True, True])
    >>> area = roc_area(np.arange(4), truth, np.array([0.1, 0.4, 0.35, 0.8]))
    >>> area(Weights(np.ones((4, 1)))).tolist()
    [0.75]
    """
    distinct, bins = rank_bins(probability)
    positives = Tally(bins, len(distinct), case, truth)
    negatives = Tally(bins, len(distinct), case, ~truth)

    def compute(weights: Weights) -> Floats:
        positive = positives(weights)
        negative = negatives(weights)
        outranked = negative.cumsum(axis=0) - negative / 2
        return ratio(
            (positive * outranked).sum(axis=0), positive.sum(axis=0) * negative.sum(axis=0)
        )

    return compute


def ranking_curve(case: Ints, truth: Bools, probability: Floats) -> Curve:
    """The curve of a binary classifier, on which each item is a true or a false positive.

    An empty sample gives only the point (0, 0).

    >>> curve = ranking_curve(np.arange(2), np.array([True, False]), np.array([0.9, 0.2]))
    >>> [counts.ravel().tolist() for counts in curve.points(Weights(np.ones((2, 1))))]
    [[0.0, 1.0, 1.0], [0.0, 0.0, 1.0]]
    """
    return Curve(case, probability, truth, ~truth, case[truth], case)


def pr_area(case: Ints, truth: Bools, probability: Floats) -> Compute:
    """Average precision: the sum of (gain in recall) × precision over the thresholds (MET-6).

    Unlike COCO's, the precision is not interpolated. The result is NaN without a positive.

    >>> area = pr_area(np.arange(2), np.array([False, True]), np.array([0.9, 0.2]))
    >>> area(Weights(np.ones((2, 1)))).tolist()
    [0.5]
    """
    return ranking_curve(case, truth, probability).average_precision


def one_vs_rest(area: Area, case: Ints, truth: Ints, probabilities: Floats) -> Compute:
    """The mean of each class's area against the rest, weighted by its number of items.

    `probabilities` has one column for each class, and `truth` holds column numbers. A class whose
    area is undefined is left out. The result is NaN if no class is left.

    >>> probabilities = np.array([[0.8, 0.2], [0.3, 0.7]])
    >>> area = one_vs_rest(roc_area, np.arange(2), np.array([0, 1]), probabilities)
    >>> area(Weights(np.ones((2, 1)))).tolist()
    [1.0]
    """
    classes = [
        (case[truth == k], area(case, truth == k, probabilities[:, k])) for k in np.unique(truth)
    ]

    def compute(weights: Weights) -> Floats:
        total = weights.constant(0.0)
        prevalence = weights.constant(0.0)
        for members, class_area in classes:
            value = class_area(weights)
            count = np.where(np.isnan(value), 0, weights.total(members))
            total += count * np.nan_to_num(value)
            prevalence += count
        return ratio(total, prevalence)

    return compute


def quadratic_kappa(case: Ints, truth: Ints, called: Ints) -> Compute:
    """Cohen's kappa with quadratic weights (Cohen, 1968): 1 - observed / expected disagreement.

    The observed disagreement is the mean of (true grade - called grade)² over the items. The
    expected one is that mean over all combinations of a true and a called grade. Grades are places
    on the full scale, so an unused grade still separates its neighbours.

    The result is NaN for an empty sample, and if both sides use only one and the same grade.

    >>> kappa = quadratic_kappa(np.arange(3), np.array([0, 1, 2]), np.array([0, 2, 1]))
    >>> kappa(Weights(np.ones((3, 1)))).tolist()
    [0.5]
    """
    true_grade = truth.astype(np.float64)
    called_grade = called.astype(np.float64)

    def compute(weights: Weights) -> Floats:
        # Both are scaled by n². Over all combinations, Σ(t - c)² = n Σ(t² + c²) - 2 Σt Σc.
        count = weights.total(case)
        expected = count * weights.total(case, true_grade**2 + called_grade**2)
        expected -= 2 * weights.total(case, true_grade) * weights.total(case, called_grade)
        observed = count * weights.total(case, (true_grade - called_grade) ** 2)
        return 1 - ratio(observed, expected)

    return compute


def farthest_grade(truth: Ints, grades: int) -> Ints:
    """The end of the scale 0 to `grades - 1` that is farthest from each true grade.

    It is the grade that a missed lesion gets in kappa. A tie takes the lower end.

    >>> farthest_grade(np.array([0, 1, 2]), grades=3).tolist()
    [2, 0, 0]
    """
    return np.where(truth >= grades - 1 - truth, 0, grades - 1)


def confusion_of(classes: Sequence[str], truth: Ints, called: Ints) -> Confusion:
    """`truth` and `called` are places among the classes. Any other call goes into the last column.

    >>> confusion_of(["a", "b"], np.array([0, 1, 1]), np.array([0, 0, -1])).counts
    [[1, 0, 0], [1, 0, 1]]
    """
    count = len(classes)
    column = np.where((called >= 0) & (called < count), called, count)
    cells = np.bincount(truth * (count + 1) + column, minlength=count * (count + 1))
    return Confusion(list(classes), cells.reshape(count, count + 1).tolist())


def set_f1(truth: Bools, called: Bools) -> Floats:
    """Each row's F1 between its true and called labels: 2 |T ∩ C| / (|T| + |C|).

    There is one column for each label. Two empty sets give 1.

    >>> truth = np.array([[True, True, True], [False, False, False]])
    >>> called = np.array([[True, False, False], [False, False, False]])
    >>> set_f1(truth, called).tolist()
    [0.5, 1.0]
    """
    sizes = truth.sum(axis=1) + called.sum(axis=1)
    return np.nan_to_num(ratio(2.0 * (truth & called).sum(axis=1), sizes), nan=1.0)
