"""Whether the model tells cases with disease from cases without it (MET-20, MET-21)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.messages import Message
from lesionscore.metrics.calibration import BRIER, ECE, calibration_metrics
from lesionscore.metrics.classification import roc_area
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric, Weights
from lesionscore.metrics.summaries import mean

PROBABILITY_CUT = 0.5
CASE_AUC = Definition("case_auc", "MET-20")
CASE_SENSITIVITY = Definition(
    "case_sensitivity", "MET-20", partner="case_specificity", is_proportion=True
)
CASE_SPECIFICITY = Definition("case_specificity", "MET-20", is_proportion=True)
CASE_PPV = Definition("case_ppv", "MET-20", partner="case_npv", is_proportion=True)
CASE_NPV = Definition("case_npv", "MET-20", is_proportion=True)
CASE_LEVEL = (
    *(CASE_AUC, CASE_SENSITIVITY, CASE_SPECIFICITY, CASE_PPV, CASE_NPV),
    *(BRIER.prefixed("case_"), ECE.prefixed("case_")),
)


@dataclass(frozen=True)
class CaseCalls:
    """For each case, the truth and what the model made of it.

    Sensitivity and specificity are the shares of positive and negative cases that were called
    rightly. PPV and NPV are the shares of positive and negative calls that were right. Each is
    undefined where there is no such case or call, and the AUC where either kind of case is absent.

    >>> truth, score = np.array([True, True, False]), np.array([0.9, 0.0, 0.4])
    >>> calls = CaseCalls(np.arange(3), truth, score, score > 0)
    >>> {m.name: float(m(Weights.once_each(3))[0]) for m in calls.metrics()[:3]}
    {'case_auc': 0.5, 'case_sensitivity': 0.5, 'case_specificity': 0.0}
    """

    case: Ints
    is_positive: Bools
    score: Floats  # infinite for a case that was not delivered
    is_called: Bools

    def _auc(self, among: Bools) -> Metric:
        case = self.case[among]
        truth = self.is_positive[among]
        positives = case[truth]
        negatives = case[~truth]

        def has_both(weights: Weights) -> Bools:
            return (weights.total(positives) > 0) & (weights.total(negatives) > 0)

        area = roc_area(case, truth, self.score[among])
        reason = Message("the cases are all positive or all negative")
        rarer = min(positives, negatives, key=len)
        return Metric(CASE_AUC, area, case, reason, has_both, rarer_class=rarer)

    def _share_right(self, definition: Definition, among: Bools, reason: str) -> Metric:
        is_right = self.is_called == self.is_positive
        return Metric(definition, mean(self.case[among], is_right[among]), self.case[among], reason)

    def metrics(self) -> list[Metric]:
        """Every figure of MET-20 and MET-21."""
        return [
            self._auc(np.ones(len(self.case), bool)),
            self._share_right(CASE_SENSITIVITY, self.is_positive, Message("no case is positive")),
            self._share_right(CASE_SPECIFICITY, ~self.is_positive, Message("no case is negative")),
            self._share_right(CASE_PPV, self.is_called, Message("no case was called positive")),
            self._share_right(CASE_NPV, ~self.is_called, Message("no case was called negative")),
            *calibration_metrics("case_", self.case, self.is_positive, self.score),
        ]

    def of_size(self, cases_with_that_size: Ints) -> list[Metric]:
        """In a size stratum: its positive cases, against all the negative ones."""
        positive = self.is_positive & np.isin(self.case, cases_with_that_size)
        return [
            self._auc(positive | ~self.is_positive),
            self._share_right(CASE_SENSITIVITY, positive, Message("no case is positive")),
        ]


def with_failures_ranked(outcomes: Outcomes, is_positive: Bools, score: Floats) -> Floats:
    """A case that was not delivered ranks last if it is positive, and first if it is negative."""
    is_wrong = outcomes.cases["counts_as_wrong"].fill_null(False).to_numpy()
    return np.where(is_wrong, np.where(is_positive, -np.inf, np.inf), score)


def case_calls(outcomes: Outcomes) -> CaseCalls:
    """MET-20, over the cases that are scored clinically."""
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
    return CaseCalls(real, is_positive[real], score[real], is_called[real])
