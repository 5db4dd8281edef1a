"""Acceptance tests: whether a result's interval clears a target that was fixed in advance."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace

from lesionscore.errors import Rejected, WrongUsage
from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message, stored_text
from lesionscore.metrics.bootstrap import SEED, Panel, draws, estimate, interval_of, rounded
from lesionscore.metrics.definition import LIMITS, RESAMPLES, UNLIMITED
from lesionscore.metrics.intervals import (
    LEAST_PATIENTS,
    Interval,
    acceptance_interval,
    cautious_difference_interval,
    difference_interval,
)
from lesionscore.metrics.metric import Metric, not_tested
from lesionscore.protocols.registry import scorer_of
from lesionscore.rules.checks import suggestion
from lesionscore.rules.model import Rules
from lesionscore.scoring.groups.patients import patients_by_id
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import Verdict
from lesionscore.scoring.steps.estimate import all_metrics
from lesionscore.study.comparable import comparable
from lesionscore.study.conditions import EACH, Condition, SizeClass
from lesionscore.study.failures import with_failures_charged, worst_case

Status = Literal["met", "not met", "not tested"]
NUMBER = r"(?:\d+\.?\d*|\.\d+)"
TARGET = re.compile(
    rf"\s*(?P<metric>[\w.-]+)\s*(?:\[(?P<subgroup>[^\[\]]*)\])?\s*(?P<sign>>=|<=)\s*"
    rf"(?:(?P<bound>-?{NUMBER})|(?P<rival>.+?)\s*(?P<margin>[+-]\s*{NUMBER}))\s*"
)
NO_VALUE = Message("the result has no value for it")
NO_SUBGROUP = stored_text(
    "the cases have no such column or value, or the metric has no value there"
)
FAILED_SHARE = "failed_share"
FAILED_CASES = "failed_cases"
NO_RIVAL = Message("the other model cannot be compared with it")
LATE = stored_text("registered after this model's test run")
NO_INTERVAL = stored_text("the value has no interval")
NO_CASES = stored_text(
    "it needs the case-level results, which only a manager or the model's team has"
)
NOT_AMONG_DELIVERED = stored_text("the delivered cases alone are too few to test it")
NOT_IF_DELIVERED = stored_text("it is not met on the delivered cases alone")
NOT_IF_CHARGED = stored_text("it is not met if each undelivered case holds a false alarm")
NOT_IF_WORST = stored_text(
    "it is not met if each undelivered case is as bad as the worst delivered one"
)


@dataclass(frozen=True)
class Target:
    """A bound on a metric or, with a `rival`, on its difference from another model's.

    >>> Target.parse("sensitivity ≥ 0.8").bound, Target.parse("mean_dice>=team/u-net-0.03").rival
    (0.8, 'team/u-net')
    """

    metric: str
    is_lower_bound: bool
    bound: float
    rival: str | None = None
    subgroup: Condition | SizeClass | None = None

    @classmethod
    def of_failures(cls, limit: str) -> "Target":
        """A limit on the missing and invalid cases: a share, or else a whole number of them.

        >>> [str(Target.of_failures(limit)) for limit in ("2%", "0.02", "3")]
        ['failed_share<=0.02', 'failed_share<=0.02', 'failed_cases<=3']
        """
        found = re.fullmatch(rf"\s*({NUMBER})\s*([%％]?)\s*", limit)
        if not found or not (found[2] or found[1].isdecimal() or float(found[1]) < 1):
            raise WrongUsage(
                Message("Write the limit on failed cases like 2%, or 3 for three cases.")
            )
        if found[1].isdecimal() and not found[2]:
            return cls(FAILED_CASES, False, float(found[1]))
        return cls(FAILED_SHARE, False, float(found[1] + ("e-2" if found[2] else "")))

    @property
    def is_of_failures(self) -> bool:
        return self.metric in (FAILED_SHARE, FAILED_CASES)

    @classmethod
    def parse(cls, text: str) -> "Target":
        """Raises `WrongUsage` with the two forms."""
        found = TARGET.fullmatch(text.replace("≥", ">=").replace("≤", "<="))
        if not found:
            raise WrongUsage(
                Message(
                    "{text!r} is not a target. Write a metric, >= or <=, and a plain number, in "
                    "quotes: 'sensitivity>=0.8'. For non-inferiority, write "
                    "'mean_dice>=team/model-0.03'.",
                    text=text,
                )
            )
        bound = float((found["bound"] or found["margin"]).replace(" ", ""))
        subgroup = None if found["subgroup"] is None else Condition.parse(found["subgroup"])
        return cls(found["metric"], found["sign"] == ">=", bound, found["rival"], subgroup)

    def __str__(self) -> str:
        bound = np.format_float_positional(self.bound, trim="-", sign=bool(self.rival))
        name = f"{self.metric}[{self.subgroup}]" if self.subgroup else self.metric
        return f"{name}{'>=' if self.is_lower_bound else '<='}{self.rival or ''}{bound}"

    def is_cleared_by(self, low: float, high: float) -> bool:
        """Whether a whole interval lies on the right side of the bound."""
        return low >= self.bound if self.is_lower_bound else high <= self.bound

    @property
    def is_for_each(self) -> bool:
        return isinstance(self.subgroup, Condition) and self.subgroup.value == EACH

    def in_each_subgroup(self, result: Result) -> "list[Target]":
        """With `*`, one for each of a result's subgroups. Otherwise this one alone."""
        if not (self.is_for_each and result.rules and result.outcomes):
            return [self]
        assert isinstance(self.subgroup, Condition)
        subgroups = self.subgroup.each(scorer_of(result.rules), result.outcomes)
        return [dataclasses.replace(self, subgroup=each) for each in subgroups]

    def refuse_unknown(self, limits: dict[str, tuple[float, float]]) -> None:
        """`limits` has each known metric's least and greatest value."""
        if self.is_of_failures:
            is_a_share = self.metric == FAILED_SHARE
            if (
                self.is_lower_bound
                or self.rival
                or self.subgroup
                or (is_a_share and self.bound >= 1)
            ):
                raise WrongUsage(
                    Message("Write the limit on failed cases like 2%, or 3 for three cases.")
                )
            return
        if self.metric not in limits:
            raise WrongUsage(
                Message(
                    "There is no metric {metric}: {suggestion}.",
                    metric=self.metric,
                    suggestion=suggestion(self.metric, limits),
                )
            )
        least, most = limits[self.metric]
        if self.rival:
            least, most = least - most, most - least
        if not least < self.bound < most:
            raise WrongUsage(
                Message(
                    "The bound of {target} must lie between {least:g} and {most:g}.",
                    target=self,
                    least=least,
                    most=most,
                )
            )


def parsed_targets(texts: str | Sequence[str], max_failed: str | None = None) -> list[Target]:
    """The targets as they are written, and then the limit on failed cases."""
    targets = list(map(Target.parse, [texts] if isinstance(texts, str) else texts))
    return targets if max_failed is None else [*targets, Target.of_failures(str(max_failed))]


@dataclass(frozen=True)
class Tested:
    """What a target is tested on: one model's metric, or two models' on the same patients."""

    own: Metric
    rival: Metric | None
    patient: Ints
    only: Bools | None = None  # the cases that count, if not all do
    stand_in: int | None = None  # the case that takes the weight of those that do not

    @classmethod
    def of(cls, target: Target, result: Result, rival: Result | None) -> "Tested":
        """Raises `Rejected` if they lack their outcomes, or rest on different references."""
        scored = comparable(
            {Message("the result"): result} | ({Message("its rival"): rival} if rival else {})
        )
        metric, *other = (_metric_of(target, *each) for each in scored.values())
        return cls(
            metric, other[0] if other else None, patients_by_id(scored[Message("the result")][1])
        )

    def values(self, drawn: Floats) -> Floats:
        """One for each column of case weights."""
        weights = Panel([], self.only).weights(drawn)
        if self.only is not None and self.stand_in is not None:
            weights.cases[self.stand_in] += drawn[~self.only].sum(axis=0)
        return self.own(weights) - self.rival(weights) if self.rival else self.own(weights)

    def interval(self, value: float, resampled: Floats, times: Ints | None = None) -> Interval:
        """`times` says how often each patient is in the sample; by default, once."""
        panel = Panel([], self.only)
        if self.rival is None:
            plain = interval_of(self.own, panel, self.patient, value, resampled, times)
            if plain.low is None or plain.high is None:
                return plain
            sample = self.patient[panel.sample(self.own)]
            limits = self.own.definition.limits
            count = len(sample) if times is None else int(times[sample].sum())
            return Interval(*acceptance_interval(value, plain.low, plain.high, count, limits))
        samples = np.concatenate([panel.sample(self.own), panel.sample(self.rival)])
        informing = np.unique(self.patient[samples])
        patients = len(informing) if times is None else int(times[informing].sum())
        return cautious_difference_interval(self.own.definition, value, resampled, patients)

    def _value(self) -> float:
        return float(self.values(np.ones((len(self.patient), 1)))[0])

    def _resampled(self) -> Floats:
        return np.hstack([*map(self.values, draws(self.patient, RESAMPLES, SEED))])

    def verdict(self, target: Target) -> Verdict:
        """From resamples of its own."""
        value = self._value()
        if math.isnan(value):
            reason = NO_SUBGROUP if target.subgroup else NO_VALUE
            return Verdict(str(target), "not tested", reason=reason)
        verdict = _judged(target, value, *self.interval(value, self._resampled())[:2])
        figure = estimate(Panel([self.own], self.only), self.patient)[self.own.name]
        return replace(verdict, n=figure.n, patients=figure.patients)

    def without_help(
        self, charged: Metric, is_delivered: Bools, *, is_higher: bool
    ) -> dict[str, "Tested"]:
        """The same test in each way that keeps failed cases from helping, by what its failure says.

        `charged` is the own metric with a false alarm in each such case.
        """
        # Where a failed case is already as wrong as it can be, no stand-in could be worse.
        definition = self.own.definition
        is_wrong_already = (
            definition.name == "sensitivity"
            or (definition.subject and definition.direction != "neither")
            or definition.name == "mean_auc"
        )
        if is_wrong_already and self.rival is None:
            return {NOT_IF_DELIVERED: Tested(self.own, None, self.patient, is_delivered)}
        worst = None
        if is_delivered.any():
            sign = -1 if is_higher else 1
            worst = worst_case(lambda weights: sign * self.values(weights), is_delivered)
        return {
            NOT_IF_DELIVERED: Tested(self.own, self.rival, self.patient, is_delivered),
            NOT_IF_CHARGED: Tested(charged, self.rival, self.patient),
            NOT_IF_WORST: Tested(self.own, self.rival, self.patient, is_delivered, worst),
        }

    def stays_clear_of_zero(self, *, is_higher: bool) -> bool:
        """Whether the paired difference keeps its sign, in its value and in its whole interval."""
        value = self._value()
        resampled = self._resampled()
        patients = len(np.unique(self.patient if self.only is None else self.patient[self.only]))
        low, high, *_ = difference_interval(self.own.definition, value, resampled, patients)
        ends = [end for end in (value, low, high) if end is not None]
        has_its_sign = all(end > 0 if is_higher else end < 0 for end in ends)
        return has_its_sign and patients >= LEAST_PATIENTS


def _metric_of(target: Target, rules: Rules, outcomes: Outcomes) -> Metric:
    track = scorer_of(rules)
    whole = all_metrics(track, outcomes)[target.metric]
    if target.subgroup is None:
        return whole
    return target.subgroup.metric(whole, track, outcomes) or not_tested(whole.definition)


def overall(verdicts: Iterable[Verdict]) -> Status:
    """Met only if each is. One that is not met decides, whatever could not be tested."""
    statuses = {each.status for each in verdicts}
    if r"not met" in statuses:
        return "not met"
    return "met" if statuses == {"met"} else "not tested"


def check_targets(
    result: Result, targets: Sequence[Target], find_rival: Callable[[str], Result | None]
) -> list[Verdict]:
    """Each target's verdict. `find_rival` gives another model's result by its name, if it can."""
    return [
        _verdict(result, each, find_rival(each.rival) if each.rival else None) for each in targets
    ]


def _verdict(result: Result, target: Target, rival: Result | None) -> Verdict:
    """MET-23: it must hold on all cases, and must not hang on those that were not delivered."""
    scores = result.summary
    cases = scores.counts.get("cases", 0) + scores.counts.get("forged_cases", 0)
    share = round(scores.undelivered_cases / max(cases, 1), 12)
    if target.is_of_failures:
        # They are counted, and not estimated.
        failed = scores.undelivered_cases + scores.counts.get("partly_answered_cases", 0)
        value = round(failed / max(cases, 1), 12) if target.metric == FAILED_SHARE else failed
        status: Status = "met" if target.is_cleared_by(value, value) else "not met"
        return Verdict(str(target), status, float(value), undelivered=share, n=cases)
    if target.is_for_each and result.rules and result.outcomes:
        return replace(_for_each_subgroup(result, target, rival), undelivered=share)
    verdict = _on_all_cases(result, target, rival)
    verdict.undelivered = share
    has_failures = any(each.summary.undelivered_cases for each in (result, rival) if each)
    if verdict.status != "met" or not has_failures:
        return verdict
    if not (result.rules and result.outcomes):
        return replace(verdict, status="not tested", reason=NO_CASES)

    tested = Tested.of(target, result, rival)
    charged = _metric_of(target, result.rules, charged_outcomes(result))
    is_delivered = delivered_by_all([result, rival])
    if target.subgroup:
        is_delivered |= ~target.subgroup.members(result.outcomes.cases)
    further_tests = tested.without_help(charged, is_delivered, is_higher=target.is_lower_bound)
    for reason, further in further_tests.items():
        found = further.verdict(target)
        if found.status == "met":
            continue
        if found.value is None:
            return replace(verdict, status="not tested", reason=NOT_AMONG_DELIVERED)
        # Where every patient has the same value, there is no interval, and the value decides.
        if found.ci_low is not None or not target.is_cleared_by(found.value, found.value):
            return replace(verdict, status="not met", reason=reason)
        if len(np.unique(tested.patient[is_delivered])) < LEAST_PATIENTS:
            return replace(verdict, status="not tested", reason=NOT_AMONG_DELIVERED)
    return verdict


def _for_each_subgroup(result: Result, target: Target, rival: Result | None) -> Verdict:
    """A subgroup with nothing to test, such as one without a lesion, has no verdict."""
    verdicts = [_verdict(result, each, rival) for each in target.in_each_subgroup(result)]
    tested = [each for each in verdicts if each.reason != NO_SUBGROUP]
    return Verdict(
        str(target),
        overall(tested),
        reason=None if tested else NO_SUBGROUP,
        patients=min((each.patients or 0 for each in tested), default=None),
        subgroups=verdicts,
    )


def charged_outcomes(result: Result) -> Outcomes:
    """A result's outcomes if each undelivered case had raised a false alarm."""
    assert result.rules and result.outcomes
    return with_failures_charged(scorer_of(result.rules), result.outcomes)


def delivered_by_all(results: Iterable[Result | None]) -> Bools:
    """For each case, whether every one of some results has it delivered."""
    failed = [each.outcomes.is_undelivered for each in results if each and each.outcomes]
    return np.asarray(~np.any(failed, axis=0))


def _on_all_cases(result: Result, target: Target, rival: Result | None) -> Verdict:
    if result.summary.release:
        return Verdict(str(target), "not tested", reason=NO_CASES)
    figure = result.summary.metrics.get(target.metric)
    if figure is None or figure.value is None:
        return Verdict(str(target), "not tested", reason=NO_VALUE)
    if target.rival and (rival is None or rival.values.get(target.metric) is None):
        return Verdict(str(target), "not tested", reason=NO_RIVAL)
    # A public protocol's own interval covers too little where it is marked so.
    if rival or figure.caution or target.subgroup:
        try:
            return Tested.of(target, result, rival).verdict(target)
        except Rejected:
            reason = NO_CASES if target.subgroup else NO_INTERVAL
            return Verdict(str(target), "not tested", reason=NO_RIVAL if rival else reason)
    low = figure.ci_low
    high = figure.ci_high
    if low is not None and high is not None and figure.n:
        limits = LIMITS.get(figure.unit, UNLIMITED if low < 0 else (0.0, math.inf))
        low, high = acceptance_interval(figure.value, low, high, figure.n, limits)
    return replace(_judged(target, figure.value, low, high), n=figure.n, patients=figure.patients)


def _judged(target: Target, value: float, low: float | None, high: float | None) -> Verdict:
    if low is None or high is None:
        return Verdict(str(target), "not tested", rounded(value), reason=NO_INTERVAL)
    is_met = target.is_cleared_by(low, high)
    ends = rounded(low), rounded(high)
    return Verdict(str(target), "met" if is_met else "not met", rounded(value), *ends)
