"""Detection and overlap over lesions (MET-5 to MET-7, TASK-8), and the SAFE counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.matching.outcomes import Matched, cases_of
from lesionscore.matching.rule import ENOUGH_DICE, ENOUGH_IOU
from lesionscore.messages import Message
from lesionscore.metrics.case_means import median_beside, worst_of
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.definition import LENGTH, PER_CASE, Definition
from lesionscore.metrics.figure import Figure
from lesionscore.metrics.metric import Compute, Metric, Weights, ratio
from lesionscore.metrics.regions import matched_definition
from lesionscore.metrics.summaries import mean, mean_of_defined, median

SENSITIVITY = Definition("sensitivity", "MET-5", partner="ppv", is_proportion=True)
PPV = Definition("ppv", "MET-5", is_proportion=True)
F1 = Definition("f1", "MET-5", is_proportion=True)
FP_PER_CASE = Definition("fp_per_case", "MET-5", PER_CASE, "lower")
AP = Definition("ap", "MET-6")
CPM = Definition("cpm", "MET-7")
SQ = Definition("sq", "TASK-8")
PQ = Definition("pq", "TASK-8")
DETECTION = (SENSITIVITY, PPV, F1, FP_PER_CASE, AP)
# These would weigh all false positives against the lesions of one size (MET-12).
NOT_BY_SIZE = (PPV, F1, PQ)
NO_MATCH = Message("no lesion was matched")


def count_metrics(
    found: Ints, missed: Ints, false: Ints, cases: Ints, prefix: str = ""
) -> list[Metric]:
    """MET-5, from the case of each true positive (TP), miss (FN) and false positive (FP).

    Sensitivity is TP / (TP + FN), PPV is TP / (TP + FP), and F1 is 2 TP / (2 TP + FN + FP).
    Each is undefined where its denominator is 0.

    >>> metrics = count_metrics(np.array([0]), np.array([0]), np.array([1, 1, 1]), np.arange(2))
    >>> {metric.name: float(metric(Weights.once_each(2))[0]) for metric in metrics}
    {'sensitivity': 0.5, 'ppv': 0.25, 'f1': 0.3333333333333333, 'fp_per_case': 1.5}
    """
    lesions = np.concatenate([found, missed])
    marks = np.concatenate([found, false])

    def quotient(part: Ints, whole: Ints, factor: float = 1.0) -> Compute:
        return lambda weights: factor * ratio(weights.total(part), weights.total(whole))

    f1 = quotient(found, np.concatenate([lesions, marks]), 2)
    return [
        Metric(SENSITIVITY.prefixed(prefix), quotient(found, lesions), lesions),
        Metric(
            PPV.prefixed(prefix), quotient(found, marks), marks, Message("no prediction was scored")
        ),
        Metric(F1.prefixed(prefix), f1, np.append(lesions, false)),
        Metric(FP_PER_CASE.prefixed(prefix), quotient(false, cases), cases),
    ]


def counted_metrics(matched: Matched, cases: Ints, prefix: str = "") -> list[Metric]:
    """MET-5 at the operating point."""

    def cases_with(rows: pl.DataFrame, outcome: str) -> Ints:
        return rows["case"].filter(rows["outcome"] == outcome).to_numpy()

    found = cases_with(matched.reference, "tp")
    missed = cases_with(matched.reference, "fn")
    return count_metrics(found, missed, cases_with(matched.predictions, "fp"), cases, prefix)


def ppv_of(marks: pl.DataFrame) -> Metric:
    """The share of true positives among some true and false positives."""
    case = cases_of(marks)
    return Metric(PPV, mean(case, (marks["outcome"] == "tp").to_numpy()), case)


def curve_of(gains: pl.DataFrame, lesions: pl.DataFrame, cases: Ints) -> Curve:
    """The curve of some gains, over the lesions that they could find."""
    confidence, true, false = (gains[name].to_numpy() for name in ("confidence", "tp", "fp"))
    return Curve(cases_of(gains), confidence, true, false, cases_of(lesions), cases)


def average_precision(curve: Curve, definition: Definition = AP) -> Metric:
    """MET-6. It is undefined without a lesion."""
    return Metric(definition, curve.average_precision, curve.lesions)


def level_definitions(levels: Sequence[float]) -> list[Definition]:
    """The sensitivity at each level of false positives per case."""
    return [
        Definition(f"sensitivity_at_{level:g}_fp", "MET-7", is_proportion=True) for level in levels
    ]


def froc_metrics(curve: Curve, levels: Sequence[float]) -> tuple[Metric, list[Metric]]:
    """MET-7: the CPM, and the sensitivities that it is the mean of. Undefined without a lesion.

    >>> case, true = np.array([0, 0]), np.array([False, True])
    >>> curve = Curve(case, np.array([0.9, 0.8]), true, ~true, case[true], np.array([0]))
    >>> cpm, _ = froc_metrics(curve, [0.5, 1])
    >>> cpm(Weights.once_each(1)).tolist()
    [0.5]
    """

    def table(weights: Weights) -> Floats:
        return curve.sensitivity_at(weights, levels)

    def at_level(index: int, definition: Definition) -> Metric:
        def add_threshold(figure: Figure) -> None:
            figure.threshold = curve.threshold_at(levels[index])

        def compute(weights: Weights) -> Floats:
            return np.asarray(weights.once(table)[index])

        return Metric(definition, compute, curve.lesions, annotate=add_threshold)

    cpm = Metric(CPM, lambda weights: weights.once(table).mean(axis=0), curve.lesions)
    return cpm, [at_level(*entry) for entry in enumerate(level_definitions(levels))]


def class_definition(name: str) -> Definition:
    """The average precision of one class."""
    return Definition(f"ap_{name}", "MET-6")


def mean_average_precision(
    definition: Definition, matched: Matched, column: str, classes: Sequence[str], cases: Ints
) -> tuple[Metric, list[Metric]]:
    """MET-6: the mean AP over the classes that have a reference lesion, and the AP of each."""
    lesions = matched.lesions.select("case", column)
    gains = matched.gains.with_columns(
        matched.predictions[column].gather(matched.gains["prediction"])
    )
    present = set(lesions[column])
    parts = []
    for name in classes:
        if name in present:
            is_of_class = pl.col(column) == name
            curve = curve_of(gains.filter(is_of_class), lesions.filter(is_of_class), cases)
            parts.append(average_precision(curve, class_definition(name)))
    compute = mean_of_defined([part.compute for part in parts])
    names = [part.name for part in parts]
    return Metric(definition, compute, cases_of(lesions), mean_of=names), parts


def false_positives_outside_map(
    matched: Matched, column: str, classes: Sequence[str]
) -> dict[str, int]:
    """A class with no reference lesion is not in `map`, so its false positives count here."""
    false = matched.predictions.filter(outcome="fp")[column]
    unseen = set(false) - set(matched.lesions[column])
    return {f"fp_{name}": int((false == name).sum()) for name in classes if name in unseen}


def over_matches(
    definition: Definition, rows: pl.DataFrame, values: Floats, lesions: Ints
) -> Metric:
    """A mean over some `rows`. It is tested wherever there are `lesions`, found or not."""
    case = cases_of(rows)
    return Metric(
        definition, mean(case, values), case, NO_MATCH, lambda weights: weights.total(lesions) > 0
    )


def matched_metrics(matched: Matched, columns: Sequence[str], unit: str) -> list[Metric]:
    """MET-1 and MET-2: means over the matched pairs whose geometry has the figure."""
    found = matched.found
    lesions = matched.lesions
    metrics = []
    for column in columns:
        definition = matched_definition(column)
        rows = found.drop_nulls(column)
        needs_mask = definition.unit == LENGTH
        could_have_it = (
            pl.col("geometry") == "mask" if needs_mask else pl.col("geometry") != "point"
        )
        possible = cases_of(lesions.filter(could_have_it))
        cases = cases_of(rows)
        values = rows[column].to_numpy()
        metric = over_matches(definition.in_unit(unit), rows, values, possible)
        metrics.append(replace(metric, worst=worst_of(definition, cases, values)))
        if definition.unit == LENGTH:
            middle = median_beside(metric.definition)
            metrics.append(replace(metric, definition=middle, compute=median(cases, values)))
    return metrics


def panoptic_metrics(matched: Matched) -> list[Metric]:
    """TASK-8: `sq` is the mean IoU of the pairs, and `pq` is that times F1, pooled over cases.

    Without a pair `sq` is undefined and `pq` is 0. With no lesion and no false positive, both are
    undefined.
    """
    found = matched.found
    lesions = cases_of(matched.lesions)
    iou = found["iou"].to_numpy()
    false = cases_of(matched.predictions.filter(outcome="fp"))
    both_sides = np.concatenate([lesions, cases_of(found), false])

    def panoptic_quality(weights: Weights) -> Floats:
        return ratio(2 * weights.total(cases_of(found), iou), weights.total(both_sides))

    return [
        over_matches(SQ, found, iou, lesions),
        Metric(PQ, panoptic_quality, np.append(lesions, false)),
    ]


def outcome_counts(matched: Matched, prefix: str = "") -> dict[str, int]:
    """True positives and misses are counted on the reference, and the rest on the predictions."""
    lesions = matched.reference["outcome"]
    marks = matched.predictions["outcome"]
    sides = {"tp": lesions, "fp": marks, "fn": lesions, "ignored": marks}
    return {prefix + outcome: int((side == outcome).sum()) for outcome, side in sides.items()}


def distance_only_hits(matched: Matched) -> int:
    """SAFE-5: hits by the centre alone. Where no limit is on overlap, those with no overlap."""
    has_no_limit = pl.col("iou_limit").is_null() & pl.col("dice_limit").is_null()
    too_little = (
        pl.when(has_no_limit).then(pl.col("iou") == 0).otherwise(~(ENOUGH_IOU | ENOUGH_DICE))
    )
    return len(matched.found.filter(too_little))


def displaced_matches(matched: Matched) -> int:
    """SAFE-6: lesions whose match is less confident than a false positive that hits them."""
    net = matched.gains.group_by("prediction", "reference").agg(pl.col("tp", "fp").sum())
    true = net.filter(pl.col("tp") > 0)
    false = net.filter(pl.col("fp") > 0)
    confidence = matched.predictions["confidence"].gather(true["prediction"])
    matches = true.select("reference").with_columns(match_confidence=confidence)
    spare = matched.pairs.filter("hit", pl.col("prediction").is_in(false["prediction"].implode()))
    more_confident = pl.col("confidence") > pl.col("match_confidence")
    return spare.join(matches, "reference").filter(more_confident)["reference"].n_unique()
