"""A subgroup's curve leaves out the other cases' points, and gives the same figures."""

import numpy as np
import pytest

from lesionscore.metrics.curves import Curve
from lesionscore.metrics.metric import Part, Weights

CASES = 12


def figures(curve, weights):
    return np.vstack(
        [
            curve.average_precision(weights),
            curve.roc_area(weights),
            curve.sensitivity_within(weights, [0, 0.1, 0.5]),
            curve.specificity_from(weights, 0.9),
            curve.best_precision_from(weights, 0.5),
            curve.partial_average_precision(weights, 0.2, 0.8),
            curve.sensitivity_at(weights, [0, 0.25, 1, 8]),
            curve.precision_at(weights, [0.3, 0.9]),
        ]
    )


@pytest.mark.parametrize("takes_back", [False, True])
def test_with_ties_and_with_empty_subgroups(takes_back):
    random = np.random.default_rng(3)
    for _ in range(150):
        case = random.integers(CASES, size=random.integers(30))
        true = random.random(len(case)) < 0.4
        # A gain may take back an earlier false positive.
        false = 1.0 * ~true - takes_back * true * (random.random(len(case)) < 0.2)
        confidence = random.integers(8, size=len(case)) / 8
        curve = Curve(case, confidence, true, false, np.append(case[true], 0), np.arange(CASES))
        only = random.random(CASES) < random.random()
        drawn = random.integers(3, size=(CASES, 5)) * only[:, None] * 1.0
        whole = figures(curve, Weights(drawn))
        if takes_back:  # only the FROC is asked of such a curve
            whole = whole[-6:]
        part = figures(curve, Weights(drawn, Part(only)))[-len(whole) :]
        np.testing.assert_allclose(part, whole, atol=1e-12)
