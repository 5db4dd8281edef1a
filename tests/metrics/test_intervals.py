"""MET-11, on small studies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.metrics.agreement import AGREEMENT, agreement_metrics
from lesionscore.metrics.bootstrap import evaluate
from lesionscore.metrics.calibration import BRIER, ECE, calibration_metrics
from lesionscore.metrics.case_means import CaseValues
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


@pytest.mark.parametrize("misses", [0, 0.03])
def test_a_mean_distance_is_covered_despite_skew_and_rare_total_misses(misses):
    random, cases, diagonal, holds = np.random.default_rng(5), np.arange(20), 560.0, []
    truth = (1 - misses) * np.exp(1 + 1 / 2) + misses * diagonal
    for _ in range(300):
        is_missed = random.random(20) < misses
        values = np.where(is_missed, diagonal, random.lognormal(1, 1, 20))
        rows = CaseValues(cases, values, ~is_missed, np.full(20, diagonal))
        definition = Definition("m", "MET-2", LENGTH, "lower")
        metric = (
            rows.mean(definition, ("mm", "ml"), "")
            if misses
            else rows.nonempty_mean(definition, ("mm", "ml"))
        )
        (figure,) = evaluate([metric], cases, 200).values()
        holds.append(figure.ci_low <= truth <= figure.ci_high)
    assert np.mean(holds) >= 0.93


def calibration_error(random, cases):
    chance = random.random(len(cases))
    return calibration_metrics(
        [BRIER, ECE], cases, random.random(len(cases)) < chance, chance**1.2
    )[1]


def lower_limit_of_agreement(random, cases):
    volume = random.lognormal(3, 1, len(cases))
    predicted = volume * random.lognormal(0, 0.2, len(cases))
    return agreement_metrics(AGREEMENT, cases, volume, predicted)[0]


@pytest.mark.parametrize("drawn", [calibration_error, lower_limit_of_agreement])
def test_an_error_that_no_resample_shows_is_covered(drawn):
    random, many, few = np.random.default_rng(6), np.arange(10**5), np.arange(40)
    (truth,) = evaluate([drawn(random, many)], many, 0).values()
    runs = [each for _ in range(200) for each in evaluate([drawn(random, few)], few, 200).values()]
    assert np.mean([each.ci_low <= truth.value <= each.ci_high for each in runs]) >= 0.9
