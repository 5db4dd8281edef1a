"""The document of an acceptance test, for a committee to sign. It names no case."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.report import plain_rules, summary
from lesionscore.report.context import Context
from lesionscore.report.documents import ABSENT, decimals_for, interval, number
from lesionscore.report.metric_titles import target_title
from lesionscore.report.rendering import rendered
from lesionscore.report.vocabulary import OVERALL_TITLES
from lesionscore.rules.model import Rules
from lesionscore.scoring.results.scores import Scores, Verdict
from lesionscore.scoring.results.words import flag_texts
from lesionscore.study.targets import FAILED_CASES, FAILED_SHARE, LATE, Target, overall

MOST_SUBGROUPS = 14  # over all targets, so that two pages are enough
INTERVAL_FALLS_SHORT = Message("the value is within the bound, but its interval is not")


class Row(NamedTuple):
    """One target, or one subgroup of a target, in words."""

    title: str
    value: str
    interval: str
    n: str
    status: str
    remarks: list[str]
    is_subgroup: bool = False


def _row(verdict: Verdict, say: Words, *, is_subgroup: bool = False) -> Row:
    digits = decimals_for([verdict.value])
    value = "" if verdict.subgroups else number(verdict.value, digits)
    if verdict.value is not None and verdict.metric in (FAILED_SHARE, FAILED_CASES):
        value = f"{verdict.value:.2%}" if verdict.metric == FAILED_SHARE else f"{verdict.value:.0f}"
    remarks = [verdict.reason, LATE if verdict.is_late else None]
    if verdict.status == "not met" and verdict.value is not None and not verdict.reason:
        bound = Target.parse(verdict.target.replace(verdict.metric, "metric", 1))
        remarks += [INTERVAL_FALLS_SHORT] * bound.is_cleared_by(verdict.value, verdict.value)
    return Row(
        target_title(verdict.target, say),
        value,
        "" if verdict.subgroups else interval(verdict, say, digits),
        "" if verdict.subgroups else ABSENT if verdict.n is None else str(verdict.n),
        verdict.status,
        [say(each) for each in remarks if each],
        is_subgroup,
    )


def verdict_rows(verdicts: Sequence[Verdict], say: Words, most: int | None = None) -> list[Row]:
    """Each target, and under it its subgroups. Of too many, those that are not met come first."""
    subgroups = [each for verdict in verdicts for each in verdict.subgroups]
    shown = sorted(subgroups, key=lambda each: ("not met", "not tested", "met").index(each.status))
    rows = []
    for verdict in verdicts:
        rows.append(_row(verdict, say))
        others = Counter[str]()
        for each in verdict.subgroups:
            if each in shown[:most]:
                rows.append(_row(each, say, is_subgroup=True))
            else:
                others[each.status] += 1
        rows += [
            Row(say("{count} more subgroups", count=count), "", "", "", status, [], True)
            for status, count in others.items()
        ]
    return rows


def _cautions(
    scores: Scores, context: Context, say: Words, *, are_registered: bool
) -> Iterator[str]:
    """What a committee must know before it trusts the verdict."""
    if not are_registered:
        yield say(
            "These targets were not registered, so nothing shows that they were fixed before the "
            "test."
        )
    if any(verdict.is_late for verdict in context.verdicts):
        yield say("Some targets were registered only after this model's test run.")
    if context.departures:
        yield say("The test departs from its plan. See below.")
    if context.is_stale:
        yield say("The labels, the rules or the submission have changed since this score.")
    if scores.provenance.set == "validation":
        yield say("This is the validation set, which teams can see. It is not an independent test.")
    if scores.provenance.synthetic:
        yield say("Synthetic data. No patient is behind it.")


def acceptance_page(
    scores: Scores, rules: Rules | None, context: Context, say: Words, *, are_registered: bool
) -> str:
    """On the `context`'s verdicts."""
    verdicts = context.verdicts
    counts = Counter(verdict.status for verdict in verdicts)
    status = overall(verdicts)
    return rendered(
        "acceptance.html",
        say,
        scores=scores,
        source=scores.provenance,
        context=context,
        status=status,
        headline=say(OVERALL_TITLES[status]),
        tally=say(
            "Targets: {met} met, {not_met} not met, {not_tested} not tested.",
            met=counts["met"],
            not_met=counts["not met"],
            not_tested=counts["not tested"],
        ),
        cautions=list(_cautions(scores, context, say, are_registered=are_registered)),
        rows=verdict_rows(verdicts, say, MOST_SUBGROUPS),
        flags=list(map(say, flag_texts(scores, without=("unversioned", "missing_cases")))),
        hit_rule=plain_rules.hit_rule(rules, say)
        if rules
        else say.message(scores.hit_rule_message),
        departures=[summary.departure_text(each, say) for each in context.departures],
        looks=[
            run
            for run in context.test_runs
            if (run.set, run.team) == (scores.provenance.set, scores.provenance.team)
        ],
    )
