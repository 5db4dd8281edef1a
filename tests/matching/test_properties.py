"""Assignment, curves and weighted metrics against plain definitions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lesionscore.matching.assignment import hungarian
from lesionscore.metrics import classification, summaries
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.metric import Weights
from lesionscore.metrics.totals import total_score
from lesionscore.rules.loading import load_rules
from lesionscore.study.compare import holm

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@settings(max_examples=600)
@given(seeds)
def test_the_assignment_equals_brute_force(random):
    reference, prediction = np.nonzero(random.random(random.integers(1, 6, 2)) < 0.55)
    reference, prediction = reference[:13], prediction[:13]
    # Few distinct values, so that the later goals have ties to break.
    iou, distance = (
        random.choice([0, 0.1, 0.2, 0.3], len(reference)),
        random.choice([0.001, 1, 2, 40], len(reference)),
    )

    def merit(pairs):
        return len(pairs), round(iou[pairs].sum(), 9), -round(distance[pairs].sum(), 9)

    def one_to_one(pairs):
        return len(set(reference[pairs])) == len(set(prediction[pairs])) == len(pairs)

    subsets = (
        list(pairs) for count in range(6) for pairs in combinations(range(len(reference)), count)
    )
    kept = hungarian(reference, prediction, iou, distance).tolist()
    assert one_to_one(kept)
    assert merit(kept) == max(map(merit, filter(one_to_one, subsets)))


def plain_points(confidence, true):
    levels = np.unique(confidence)[::-1]
    return (
        np.array([0, *((side & (confidence >= level)).sum() for level in levels)])
        for side in (true, ~true)
    )


@settings(max_examples=200)
@given(seeds)
def test_a_weight_is_that_many_copies_of_a_case(random):
    case, weights = random.integers(6, size=25), random.integers(0, 4, (6, 1))
    weights[case[:2]] += 1
    true, score, other = (
        np.append([True, False], random.random(23) < 0.5),
        random.integers(8, size=25) / 8,
        random.random(25),
    )
    copies, drawn = np.repeat(np.arange(25), weights[case, 0]), Weights(weights.astype(float))
    found, false = plain_points(score[copies], true[copies])
    curve, lesions = Curve(case, score, true, ~true, case[true], np.arange(6)), true[copies].sum()
    assert curve.average_precision(drawn)[0] == pytest.approx(
        (np.diff(found) * found[1:] / (found + false)[1:]).sum() / lesions
    )
    for level in (0, 0.125, 0.5, 1, 8):
        assert curve.sensitivity_at(drawn, [level])[0, 0] == pytest.approx(
            np.interp(level * weights.sum(), false, found) / lesions
        )
    positive, negative = score[copies][true[copies]], score[copies][~true[copies]]
    area = stats.mannwhitneyu(positive, negative, method="asymptotic").statistic / (
        len(positive) * len(negative)
    )
    assert classification.roc_area(case, true, score)(drawn)[0] == pytest.approx(area)
    assert summaries.median(case, other)(drawn)[0] == pytest.approx(np.median(other[copies]))
    assert summaries.spearman(case, score, other)(drawn)[0] == pytest.approx(
        stats.spearmanr(score[copies], other[copies]).statistic
    )
    first, second = (score * 8).astype(int), (other * 8).astype(int)
    by_chance = (np.subtract.outer(first[copies], second[copies]) ** 2).mean()
    assert classification.quadratic_kappa(case, first, second)(drawn)[0] == pytest.approx(
        1 - ((first - second)[copies] ** 2).mean() / by_chance
    )


def test_holms_correction():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_the_totals_published_example():
    assert total_score(
        load_rules("lung", "v1").shared, np.array(0.8), np.array(0.75)
    ) == pytest.approx(76.2)
