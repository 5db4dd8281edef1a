"""MET-11, on small studies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.metrics.bootstrap import evaluate
from lesionscore.metrics.definition import KAPPA, LENGTH, PER_CASE, SHARE, Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean


def figure_of(values, resamples=1000, **definition):
    cases = np.arange(len(values))
    metric = Metric(
        Definition("m", "MET-1", **definition), mean(cases, np.array(values, float)), cases
    )
    return evaluate([metric], cases, resamples)["m"]


@pytest.mark.parametrize(
    ("found", "lesions"), [(32, 32), (0, 12), (3, 3), (9, 10), (20, 40), (99, 100)]
)
def test_a_share_of_single_lesions_is_clopper_and_pearsons(found, lesions):
    figure = figure_of(np.arange(lesions) < found, is_proportion=True)
    exact = binomtest(found, lesions).proportion_ci()
    assert (figure.ci_low, figure.ci_high) == pytest.approx(exact, abs=0.012)
    assert figure.method == "beta"


@given(
    st.lists(st.sampled_from([0, 0.001, 0.5, 0.93, 1]), min_size=5, max_size=200),
    st.sampled_from([SHARE, KAPPA, LENGTH, PER_CASE]),
    st.sampled_from([1, 5, 200]),
)
def test_an_interval_holds_its_estimate_and_has_a_width(values, unit, resamples):
    figure = figure_of(values, resamples, unit=unit)
    if unit == LENGTH and len(set(values)) == 1:
        assert figure.interval_reason == "every patient has the same value"
    else:
        assert figure.ci_low <= figure.value <= figure.ci_high and figure.ci_low < figure.ci_high


def test_a_mean_of_four_patients_has_no_interval():
    figure = figure_of([0.9, 0.8, 0.7, 0.95])
    assert (figure.ci_low, figure.interval_reason) == (None, "under 5 patients")


def test_many_patients_get_percentiles():
    values = np.random.default_rng(0).beta(5, 2, 400)
    figure = figure_of(values)
    assert figure.method == "percentile"
    assert figure.ci_high - figure.ci_low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_no_false_positive_in_30_cases_allows_for_some():
    assert figure_of([0] * 30, unit=PER_CASE).ci_high == pytest.approx(-np.log(0.025) / 30)


def test_a_further_column_of_the_submission_moves_no_other_interval(tmp_path):
    random = np.random.default_rng(1)
    cases = [f"c{number}" for number in range(30)]
    package = write_package(
        tmp_path, rows=[nodule(case, malignant=True) for case in cases[:20]], cases=cases
    )
    marks = [mark(case, int(random.choice([0, 0, 50])), random.random()) for case in cases[5:25]]
    richer = [row | {"malignant": random.random(), "density": "Solid"} for row in marks]
    answers = [{"case_id": case, "not_human": random.random()} for case in cases]
    plain = api.score(package, write_submission(tmp_path / "a", rows=marks)).scores["metrics"]
    more = api.score(package, write_submission(tmp_path / "b", rows=richer, cases=answers)).scores[
        "metrics"
    ]
    assert all(
        plain[name] == more[name] for name in ("sensitivity", "ppv", "cpm", "ap", "case_auc")
    )
