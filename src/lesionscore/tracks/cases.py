"""The kind of track that scores what is said of each whole case (DIAG)."""

from collections.abc import Iterator

import polars as pl

from lesionscore.matching import columns
from lesionscore.matching.columns import CALL, SCORE, TRUTH
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.calls import Calls, named
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.findings import (
    HEADLINE_OF_KIND,
    MEAN_AUC,
    FindingMetrics,
    finding_metrics,
    mean_auc,
)
from lesionscore.metrics.metric import Metric
from lesionscore.rules.case_task import CASE_GEOMETRY
from lesionscore.rules.checks import suggestion
from lesionscore.rules.model import Rules
from lesionscore.rules.task import Fault
from lesionscore.tracks.base import Reported, Track


def answer_column(rules: Rules, name: str) -> str:
    """The column that is null where a finding has no answer."""
    return (CALL if rules.findings[name].classes else SCORE) + name


def unanswered(rules: Rules, cases: pl.DataFrame) -> dict[str, int]:
    """For each finding, the delivered cases that the reference labels and the model does not."""
    answers = {name: answer_column(rules, name) for name in rules.findings}
    both = [*answers.values(), *(TRUTH + name for name in answers)]
    rows = columns.with_declared(cases, dict.fromkeys(both, pl.Float64))
    is_delivered = pl.col("real") & (pl.col("delivery") == "delivered")
    counts = {
        name: (is_delivered & pl.col(TRUTH + name).is_not_null() & pl.col(column).is_null()).sum()
        for name, column in answers.items()
    }
    return rows.select(**counts).row(0, named=True) if counts else {}


class CaseTask(Track):
    """It has findings, and no lesions."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.binary = [name for name, each in rules.findings.items() if each.kind == "binary"]
        of_findings = (
            named(HEADLINE_OF_KIND[each.kind], name).name for name, each in rules.findings.items()
        )
        several = [MEAN_AUC.name] if len(self.binary) > 1 else []
        self.headlines = ("clinical_score", *several, *of_findings)

    @property
    def geometries(self) -> tuple[str, ...]:
        return (CASE_GEOMETRY,)

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        headline = self.rules.shared.headline
        names = [each.name for each in self.definitions()]
        if headline and headline not in names:
            yield (
                Message(
                    "the headline `{headline}` is not a metric of this track", headline=headline
                ),
                suggestion(headline, names),
            )

    def _findings(self, outcomes: Outcomes) -> dict[str, FindingMetrics]:
        def make() -> dict[str, FindingMetrics]:
            return {
                name: finding_metrics(name, finding, outcomes.cases, self.rules.shared)
                for name, finding in self.rules.findings.items()
            }

        return outcomes.once(("findings", self.rules.sha256), make)

    def definitions(self) -> list[Definition]:
        without_cases = Outcomes(pl.DataFrame(schema=dict(columns.CASE)))
        return [metric.definition for metric in self.reported(without_cases).all]

    def reported(self, outcomes: Outcomes) -> Reported:
        findings = self._findings(outcomes)
        by_stratum = [metric for each in findings.values() for metric in each.by_stratum]
        if self.binary:
            aucs = [findings[name].calls[0].auc for name in self.binary]
            by_stratum.append(mean_auc(aucs, outcomes.real_cases))
        by_stratum += self.mask_metrics(outcomes)
        overall = [metric for each in findings.values() for metric in each.overall]
        return self._with_totals(by_stratum, overall, outcomes)

    def mask_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """Those of a track that also has masks of whole cases."""
        return []

    def calls(self, outcomes: Outcomes) -> list[Calls]:
        return [calls for each in self._findings(outcomes).values() for calls in each.calls]

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        delivered = outcomes.cases.filter(delivery="delivered")
        return {
            "unanswered": sum(unanswered(self.rules, outcomes.cases).values()),
            "partly_answered_cases": self.partly_answered(delivered),
        }

    def expected_answers(self) -> list[str]:
        """The findings that every case should have an answer for."""
        return list(self.rules.findings)

    def partly_answered(self, answers: pl.DataFrame) -> int:
        """The cases that lack an answer which others have. It does not depend on the labels."""
        names = (answer_column(self.rules, name) for name in self.expected_answers())
        given = [name for name in names if name in answers.columns and answers[name].count()]
        return len(answers) - len(answers.drop_nulls(given)) if given else 0

    def flags(self, outcomes: Outcomes) -> list[str]:
        given = (calls.score[calls.is_answered] for calls in self.calls(outcomes))
        has_only_decisions = any(len(each) and ((each == 0) | (each == 1)).all() for each in given)
        flags = ["unanswered"] if self.counts(outcomes)["unanswered"] else []
        return flags + ["decisions_only"] * has_only_decisions
