"""Whether the model tells cases with disease from cases without it (MET-20, MET-21)."""

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.metrics.calls import Calls
from lesionscore.metrics.definition import CASE, Definition
from lesionscore.metrics.metric import Metric
from lesionscore.rules.values import SharedValues

PROBABILITY_CUT = 0.5


def case_metrics(calls: Calls, values: SharedValues) -> tuple[list[Metric], list[Metric]]:
    """The figures that each stratum repeats, and those of all cases alone."""
    at_threshold = calls.at_threshold()
    calibration = calls.calibration()
    return (
        [calls.auc, *at_threshold[:4], *calibration[:2]],
        [*at_threshold[4:], *calls.at_levels(values), *calibration[2:]],
    )


def case_definitions(values: SharedValues) -> list[Definition]:
    """Those of `case_metrics`."""
    parts = case_metrics(Calls.of_no_case(CASE), values)
    return [metric.definition for part in parts for metric in part]


def of_size(calls: Calls, cases_with_that_size: Ints) -> list[Metric]:
    """In a size stratum: its positive cases, against all the negative ones."""
    within = calls.among(~calls.is_positive | np.isin(calls.case, cases_with_that_size))
    return [within.auc, within.at_threshold()[0]]


def with_failures_ranked(outcomes: Outcomes, is_positive: Bools, score: Floats) -> Floats:
    """A case that was not delivered ranks last if it is positive, and first if it is negative."""
    is_wrong = outcomes.cases["counts_as_wrong"].fill_null(False).to_numpy()
    return np.where(is_wrong, np.where(is_positive, -np.inf, np.inf), score)


def case_calls(outcomes: Outcomes) -> Calls:
    """MET-20, over the cases that are scored clinically."""
    return outcomes.once("case calls", lambda: _case_calls(outcomes))


def _case_calls(outcomes: Outcomes) -> Calls:
    main = outcomes.main
    cases = outcomes.cases
    # A prediction says nothing of its case if it was dropped, or only hits an ignored finding.
    on_lesions = main.pairs.filter("hit", "active", ~pl.col("ignore"))
    marks = pl.concat([rows.select("case", "confidence") for rows in (main.gains, on_lesions)])
    highest = np.full(len(cases), np.nan)
    np.fmax.at(highest, cases_of(marks), marks["confidence"].to_numpy())

    stated = cases["case_probability"].to_numpy()
    score = np.nan_to_num(np.where(np.isnan(stated), highest, stated))
    threshold = cases.select(pl.coalesce("threshold", pl.lit(outcomes.threshold, pl.Float64)))
    cut = threshold.to_series().to_numpy()
    without_cut = np.where(np.isnan(stated), ~np.isnan(highest), stated >= PROBABILITY_CUT)
    is_called = np.where(np.isnan(cut), without_cut, score >= cut)

    has_lesion = pl.Series(np.isin(cases_of(cases), cases_of(main.lesions)))
    is_positive = cases["positive"].fill_null(has_lesion).to_numpy()
    score = with_failures_ranked(outcomes, is_positive, score)
    is_called = np.where(np.isinf(score), ~is_positive, is_called)
    real = outcomes.real_cases
    return Calls(real, is_positive[real], score[real], is_called[real])
