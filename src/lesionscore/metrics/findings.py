"""The metrics of findings, which are scored on whole cases (DIAG)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.matching.columns import CALL, SCORE, TRUTH
from lesionscore.matching.outcomes import cases_of
from lesionscore.metrics import calls as of_calls
from lesionscore.metrics.calls import AUC, AUC_PR, ONE_KIND, Calls, named
from lesionscore.metrics.classification import confusion_of, farthest_grade, quadratic_kappa
from lesionscore.metrics.definition import AS_MEASURED, ERROR, KAPPA, Definition
from lesionscore.metrics.figure import Figure
from lesionscore.metrics.metric import Compute, Metric, Tally, Weights, not_tested, ratio
from lesionscore.metrics.summaries import mean, mean_of_defined, median
from lesionscore.rules.case_task import finding_name
from lesionscore.rules.model import Finding
from lesionscore.rules.values import SharedValues

MEAN_AUC = Definition("mean_auc", "DIAG-2")
MACRO_AUC = Definition("macro_auc", "DIAG-2")
WEIGHTED_KAPPA = Definition("kappa", "MET-9", KAPPA)
ABSOLUTE_ERROR = Definition("absolute_error", "MET-10", AS_MEASURED, "lower")
MEDIAN_ERROR = Definition("error", "MET-10", ERROR, "lower")
MEAN_ERROR = Definition("mean_error", "SAFE-4", ERROR, "lower", family="safe")
HEADLINE_OF_KIND = {
    "binary": AUC,
    "class": of_calls.ACCURACY,
    "grade": WEIGHTED_KAPPA,
    "measurement": ABSOLUTE_ERROR,
}


@dataclass(frozen=True)
class FindingMetrics:
    """`calls` has a binary finding's one question, or that of each class against the rest."""

    by_stratum: list[Metric]
    overall: list[Metric] = field(default_factory=list)
    calls: list[Calls] = field(default_factory=list)


def class_subjects(name: str, finding: Finding) -> list[str]:
    """What the names of each class's metrics begin with. Classes such as + and ++ get numbers.

    >>> class_subjects("type", Finding(kind="class", classes={"Basal cell": "", "mel": ""}))
    ['type.basal_cell', 'type.mel']
    """
    parts = list(map(finding_name, finding.classes))
    if not all(parts) or len(set(parts)) < len(parts):
        parts = [f"class_{number}" for number in range(1, len(parts) + 1)]
    return [f"{name}.{part}" for part in parts]


def _numbers(rows: pl.DataFrame, column: str) -> Floats:
    """NaN stands for an empty cell."""
    if column not in rows.columns:
        return np.full(len(rows), np.nan)
    return rows[column].to_numpy()


def finding_metrics(
    name: str, finding: Finding, cases: pl.DataFrame, values: SharedValues
) -> FindingMetrics:
    """Over the real cases that the reference labels. An answer that is absent is wrong."""
    own = pl.selectors.matches(rf"^({TRUTH}|{SCORE}|{CALL}){name}(\..*)?$")
    rows = cases.select("case", own).filter(cases["real"])
    rows = rows.drop_nulls(TRUTH + name) if TRUTH + name in rows.columns else rows.clear()
    if finding.kind == "measurement":
        return _of_measurement(name, rows)
    if finding.kind != "binary":
        return _of_classes(name, finding, rows, values)
    is_positive = _numbers(rows, TRUTH + name) == 1
    score = _numbers(rows, SCORE + name)
    has_a_cut = CALL + name in rows.columns or np.isnan(score).all()
    is_called = _numbers(rows, CALL + name) == 1 if has_a_cut else None
    calls = Calls.with_absent_wrong(cases_of(rows), is_positive, score, is_called, name)
    return FindingMetrics(
        [calls.auc, calls.auc_pr, *calls.at_threshold()],
        [*calls.at_levels(values), *calls.calibration()],
        [calls],
    )


def mean_auc(aucs: list[Metric], cases: Ints) -> Metric:
    """DIAG-2: the plain mean over the binary findings that have both kinds of case."""
    defined = [each for each in aucs if each.rarer_class is not None and len(each.rarer_class)]
    if not defined:
        return not_tested(MEAN_AUC)
    return _mean_of(MEAN_AUC, defined, cases)


def _mean_of(definition: Definition, areas: list[Metric], cases: Ints) -> Metric:
    """An area is no surer than its rarer class allows, and their mean is little surer."""
    rarer = [each.rarer_class for each in areas if each.rarer_class is not None]
    return Metric(
        definition,
        mean_of_defined([each.compute for each in areas]),
        cases,
        ONE_KIND,
        left_out_if_undefined=True,
        rarer_class=np.concatenate(rarer) if rarer else None,
        mean_of=[each.name for each in areas],
    )


def _by_prevalence(areas: Mapping[Calls, Metric]) -> Compute:
    """MET-8: each class against the rest, weighted by its number of cases."""
    members = [each.case[each.is_positive] for each in areas]

    def compute(weights: Weights) -> Floats:
        values = np.array([area(weights) for area in areas.values()])
        counts = np.array([weights.total(each) for each in members]) * ~np.isnan(values)
        return ratio(np.nansum(counts * values, axis=0), counts.sum(axis=0))

    return compute


def _matthews_of_classes(case: Ints, truth: Ints, called: Ints, classes: int) -> Compute:
    """Gorodkin's form (2004). A call that is no class counts as the commonest wrong one."""
    first, second = np.argsort(-np.bincount(truth, minlength=classes), kind="stable")[:2]
    is_a_class = (called >= 0) & (called < classes)
    called = np.where(is_a_class, called, np.where(truth == first, second, first))
    of_truth, of_calls = (Tally(side, classes, case) for side in (truth, called))

    def compute(weights: Weights) -> Floats:
        true = of_truth(weights)
        said = of_calls(weights)
        count = true.sum(axis=0)
        shared = weights.total(case, truth == called) * count - (true * said).sum(axis=0)
        spreads = [count**2 - (side**2).sum(axis=0) for side in (true, said)]
        value = np.nan_to_num(ratio(shared, np.sqrt(spreads[0] * spreads[1])))
        return np.where(spreads[0] > 0, value, np.nan)

    return compute


def _of_classes(
    name: str, finding: Finding, rows: pl.DataFrame, values: SharedValues
) -> FindingMetrics:
    case = cases_of(rows)
    truth = _numbers(rows, TRUTH + name).astype(np.int64)
    answer = _numbers(rows, CALL + name)
    is_absent = np.isnan(answer)
    called = np.nan_to_num(answer, nan=-1).astype(np.int64)
    classes = list(finding.classes)
    each_class = []
    for place, subject in enumerate(class_subjects(name, finding)):
        score = _numbers(rows, f"{SCORE}{name}.{classes[place]}")
        # A plain class has the whole of the probability.
        score = np.where(is_absent, np.nan, np.where(np.isnan(score), called == place, score))
        each_class.append(
            Calls.with_absent_wrong(case, truth == place, score, called == place, subject)
        )
    at_threshold = {calls: calls.at_threshold() for calls in each_class}
    present = [calls for calls in each_class if calls.is_positive.any()] or each_class
    others = case[truth != np.bincount(truth, minlength=1).argmax()]

    of_truth = Tally(truth, len(classes), case)

    def has_two_classes(weights: Weights) -> Bools:
        return np.asarray((weights.once(of_truth) > 0).sum(axis=0) > 1)

    def whole(definition: Definition, compute: Compute) -> Metric:
        if not len(case):
            return not_tested(named(definition, name))
        rarer = None if definition.is_proportion else others
        testable = None if definition.is_proportion else has_two_classes
        return Metric(named(definition, name), compute, case, ONE_KIND, testable, rarer_class=rarer)

    def macro(definition: Definition, of_class: Definition) -> Metric:
        place = list(of_calls.FORMULAS).index(of_class)
        return whole(definition, mean_of_defined([at_threshold[c][place].compute for c in present]))

    def add_confusion(figure: Figure) -> None:
        figure.confusion = confusion_of(classes, truth, called)

    metrics = [
        replace(whole(of_calls.ACCURACY, mean(case, truth == called)), annotate=add_confusion),
        macro(of_calls.BALANCED_ACCURACY, of_calls.SENSITIVITY),
        macro(of_calls.F1, of_calls.F1),
        whole(of_calls.MCC, _matthews_of_classes(case, truth, called, len(classes))),
        whole(AUC, _by_prevalence({calls: calls.auc for calls in present})),
        whole(MACRO_AUC, mean_of_defined([calls.auc.compute for calls in present])),
        whole(AUC_PR, _by_prevalence({calls: calls.auc_pr for calls in present})),
    ]
    if finding.kind == "grade":
        graded = np.where(is_absent, farthest_grade(truth, len(classes)), called)
        metrics.insert(0, whole(WEIGHTED_KAPPA, quadratic_kappa(case, truth, graded)))
    of_each_class = [
        metric
        for calls in each_class
        for metric in (
            *(calls.auc, calls.auc_pr),
            *(replace(each, annotate=None) for each in at_threshold[calls]),
            *calls.at_levels(values),
            *calls.calibration(),
        )
    ]
    return FindingMetrics(metrics, of_each_class, each_class)


def _of_measurement(name: str, rows: pl.DataFrame) -> FindingMetrics:
    """An absent answer is taken for 0, and is at least as wrong as the worst one that was given."""
    case = cases_of(rows)
    truth = _numbers(rows, TRUTH + name)
    error = np.abs(_numbers(rows, SCORE + name) - truth)
    is_absent = np.isnan(error)

    def with_absent(errors: Floats, of_zero: Floats | float) -> Floats:
        worst = np.nanmax(errors, initial=0)
        return np.where(is_absent, np.maximum(of_zero, worst), errors)

    has_a_size = truth != 0
    relative = with_absent(ratio(error, np.abs(truth)), 1.0)[has_a_size]
    sized = case[has_a_size]
    return FindingMetrics(
        [
            Metric(
                named(ABSOLUTE_ERROR, name), mean(case, with_absent(error, np.abs(truth))), case
            ),
            Metric(named(MEDIAN_ERROR, name), median(sized, relative), sized),
            Metric(named(MEAN_ERROR, name), mean(sized, relative), sized),
        ]
    )
