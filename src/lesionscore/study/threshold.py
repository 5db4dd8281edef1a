"""Choosing the operating threshold on a validation package, by a rule that is fixed in advance."""

import re
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.geometry.arrays import ROUNDING_SLACK
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.manifests import is_test
from lesionscore.messages import Message
from lesionscore.metrics.attributes import attribute_figures
from lesionscore.metrics.bootstrap import rounded
from lesionscore.metrics.metric import Weights
from lesionscore.metrics.summaries import mean_of_defined
from lesionscore.metrics.totals import points_of
from lesionscore.rules.fixed_thresholds import PREFIX
from lesionscore.scoring.steps.align import Aligned, align
from lesionscore.scoring.steps.estimate import all_metrics, value_of
from lesionscore.scoring.steps.match import match
from lesionscore.tracks.lesions import as_lesion_track
from lesionscore.tracks.registry import track_for

RULES = Message("max_f1, max_clinical_score, fp_per_case=N (at most) or sensitivity=S (at least)")
SHOWN_THRESHOLDS = 12
TRIED_THRESHOLDS = 50


@dataclass(frozen=True)
class ThresholdRule:
    """A rule for choosing a confidence threshold, and its target if it has one."""

    name: str
    target: float = 0.0

    @classmethod
    def parse(cls, text: str) -> "ThresholdRule":
        """A rule as the command line writes it.

        >>> str(ThresholdRule.parse("fp_per_case = 1.0"))
        'fp_per_case=1'
        """
        if text.startswith(PREFIX):
            raise WrongUsage(Message("The registered threshold is fixed, so none is chosen."))
        pattern = r"(max_f1|max_clinical_score)|(fp_per_case|sensitivity)=(\d*\.?\d+)"
        parts = re.fullmatch(pattern, text.replace(" ", ""))
        if not parts or (parts[2] == "sensitivity" and float(parts[3]) > 1):
            raise WrongUsage(
                Message("{text!r} is not a threshold rule. Use {rules}.", text=text, rules=RULES)
            )
        return cls(parts[1] or parts[2], float(parts[3] or 0))

    def __str__(self) -> str:
        has_target = self.name in ("fp_per_case", "sensitivity")
        return f"{self.name}={self.target:g}" if has_target else self.name


class OperatingPoint(msgspec.Struct):
    """The figures of files that are cut at the threshold, as `export` writes them.

    `downstream` is the mean of the points that the scored attributes earn (TOT-1).
    """

    threshold: float
    sensitivity: float | None
    ppv: float | None
    f1: float | None
    fp_per_case: float | None
    clinical_score: float | None
    downstream: float | None
    total_score: float | None = None


class ThresholdChoice(msgspec.Struct, kw_only=True):
    """The threshold that a rule chose, and the table of operating points."""

    rule: str
    threshold: float
    after_a_test_run: bool = False
    rows: list[OperatingPoint]


def refuse_test(package: Package) -> None:
    """Raise `Rejected` for a test package."""
    if is_test(package.set):
        cause = Message("a threshold chosen on a test package would flatter the model")
        raise refusal(package.name, cause, Message("give a validation package"), code="policy")


def _operating_point(
    package: Package, submission: Submission, aligned: Aligned, threshold: float
) -> OperatingPoint:
    track = package.track
    is_kept = pl.col("confidence") >= threshold
    cut = replace(
        submission,
        manifest=msgspec.structs.replace(submission.manifest, threshold=None),
        lesions=submission.lesions.filter(is_kept),
        subtasks={name: rows.filter(is_kept) for name, rows in submission.subtasks.items()},
    )
    again = replace(match(package, cut, aligned), regions=aligned.regions)
    rules = track.rules
    metrics = all_metrics(track, again)
    scored = {name for group in rules.score for name in group.metrics}
    answered = [
        each.definition.name
        for each in attribute_figures(rules)
        if each.attribute in rules.delivered
    ]
    downstream = mean_of_defined(
        [partial(points_of, metrics[name]) for name in answered if name in scored]
    )
    names = ("sensitivity", "ppv", "f1", "fp_per_case", "clinical_score", "total_score")
    values = {name: value_of(metrics[name], again) if name in metrics else None for name in names}
    points = rounded(downstream(Weights.once_each(len(again.cases)))[0])
    return OperatingPoint(threshold, **values, downstream=points)


def choose_threshold(
    package: Package, submission: Submission, rule: ThresholdRule, runner: Runner
) -> ThresholdChoice:
    """The threshold, and the operating points around it. A tie takes the higher threshold."""
    refuse_test(package)
    if package.rules.findings:
        raise WrongUsage(
            Message(
                "For a finding, the report gives the threshold at each chosen sensitivity and "
                "specificity. Register one of those with --threshold."
            )
        )
    aligned = align(package, submission, runner)
    outcomes = match(package, submission, aligned)
    if outcomes.main.predictions.is_empty() or outcomes.main.lesions.is_empty():
        raise WrongUsage(
            Message("A threshold needs reference lesions, and predictions with confidences.")
        )
    point_at = partial(_operating_point, package, submission, aligned)
    at_every_threshold = as_lesion_track(
        track_for(package.rules.with_values({"curve_matching": "per_threshold"}))
    )
    main = at_every_threshold.matched_again(outcomes, None).main
    steps = (
        main.gains.group_by("confidence")
        .agg(pl.col("tp", "fp").sum())
        .sort("confidence", descending=True)
    )
    confidence = steps["confidence"].to_numpy()
    true = steps["tp"].cum_sum().to_numpy()
    false = steps["fp"].cum_sum().to_numpy()

    # The thresholds to show are spread over those at which a lesion is gained.
    gaining = confidence[steps["tp"].to_numpy() != 0]
    count = TRIED_THRESHOLDS if rule.name == "max_clinical_score" else SHOWN_THRESHOLDS
    spread = (
        np.quantile(gaining, np.linspace(0, 1, count), method="nearest")
        if len(gaining)
        else gaining
    )
    points = {each: point_at(each) for each in np.unique(spread)[::-1].tolist()}

    if rule.name == "max_clinical_score":
        confidence = np.array(list(points))
        merit = np.array([point.clinical_score for point in points.values()], float)
        is_allowed = ~np.isnan(merit)
        if not is_allowed.any():
            raise WrongUsage(
                Message("These rules and labels give no clinical score. Choose another rule.")
            )
    elif rule.name == "fp_per_case":
        is_allowed = false <= rule.target * len(outcomes.real_cases) + ROUNDING_SLACK
        merit = true
    elif rule.name == "sensitivity":
        is_allowed = true >= rule.target * len(main.lesions) - ROUNDING_SLACK
        merit = confidence
    else:
        is_allowed = true >= 0
        merit = 2 * true / (true + false + len(main.lesions))
    if not is_allowed.any():
        raise WrongUsage(
            Message("No threshold meets {rule} on this package. Choose another rule.", rule=rule)
        )
    chosen = float(confidence[is_allowed][merit[is_allowed].argmax()])
    points[chosen] = points.get(chosen) or point_at(chosen)
    return ThresholdChoice(
        rule=str(rule),
        threshold=chosen,
        rows=[points[each] for each in sorted(points, reverse=True)],
    )
