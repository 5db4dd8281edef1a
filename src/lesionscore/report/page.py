"""The report of one result."""

import copy
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.protocols.registry import scorer_of
from lesionscore.report.browser import browser_data
from lesionscore.report.context import Context
from lesionscore.report.curves import calibration_curve, detection_curves
from lesionscore.report.figures import Column, family_tables, pair_tables, tiles
from lesionscore.report.graph import branches
from lesionscore.report.inline_charts import curve_chart
from lesionscore.report.rendering import Words, environment
from lesionscore.rules.model import shown
from lesionscore.scoring.result import Result
from lesionscore.scoring.scores import Scores
from lesionscore.scoring.sharing import without_small_groups
from lesionscore.scoring.words import FLAGS, flag_texts

DEPARTURES = {
    "amended": "The registration was amended on {time}: {reason}",
    "amended_quietly": "The registration was amended on {time}.",
    "rules": "The rules are {used}, which differ from the registered {registered}.",
    "guideline": "The guideline is {used}, not the registered {registered}.",
    "late_package": "The test labels were pushed on {time}, after the freeze of {freeze}.",
    "early_run": "The model first ran on the test set on {time}, before the registration.",
    "threshold": "The threshold is {used}, but {rule} chose {chosen}.",
}
SECTIONS = {
    "versions": "Versions and assumptions",
    "matching": "Matching checks",
    "curves": "Curves",
    "metrics": "Metrics",
    "graph": "What a miss costs",
    "history": "Scores across versions",
    "failures": "Rejections and delivery failures",
    "study": "Test-set runs and departures",
    "browser": "Lesion browser",
}
SAFE_COUNTS = {"distance_only_hits": "SAFE-5", "displaced_matches": "SAFE-6"}


class ReasonCount(NamedTuple):
    """How many rows have one outcome for one reason."""

    task: str
    side: str
    outcome: str
    reason: str
    clause: str
    rows: int


class Report:
    """Everything is worked out once, and can then be written in either language."""

    def __init__(
        self,
        result: Result,
        context: Context,
        *,
        images: Path | None = None,
        shareable: bool = False,
    ) -> None:
        scores, rules, outcomes = result.summary, result.rules, result.outcomes
        if not scores.metrics:
            raise WrongUsage(f"This result has no score to report: it is {scores.status}.")
        matches = result.tables.get("matches")
        if images and (shareable or matches is None):
            raise WrongUsage(
                "--images draws lesions, so it needs a lesion track's full result, "
                "and not --shareable."
            )
        self.rules, self.context = rules, context
        self._show(scores, shareable=shareable)
        is_unregistered = any(
            departure.kind in ("rules", "guideline") for departure in context.departures
        )
        self.is_withheld = not scores.provenance.versioned or is_unregistered
        self.versions = Column(
            scores.headline or "",
            [entry.metrics.get(scores.headline or "") for entry in context.versions],
        )
        self.runs_by_team = Counter(run.team for run in context.test_runs)
        self.reasons = [] if matches is None else _reason_counts(matches)
        self.browser = (
            None if shareable or matches is None else browser_data(result, matches, images)
        )
        self.lines, self.graph, self.size_unit = {}, [], "mm"
        if rules and outcomes:
            track = scorer_of(rules)
            self.lines = detection_curves(track, outcomes, scores)
            self.graph = branches(rules, outcomes.main.reference)
            self.size_unit = track.size_bounds(outcomes)[1]

    def _show(self, scores: Scores, *, shareable: bool) -> None:
        self.shareable = shareable
        self.scores = without_small_groups(scores) if shareable else scores
        if shareable:
            self.context = self.context.shareable()
        self.tiles = tiles(self.scores)
        self.pairs = pair_tables(self.scores)
        self.families = family_tables(scores.metrics)
        self.reliability = {
            name: calibration_curve(figure.reliability)
            for name, figure in self.scores.metrics.items()
            if figure.reliability
        }

    def shareable_copy(self) -> "Report":
        """The same report without anything case-level. The curves are not worked out again."""
        report = copy.copy(self)
        report._show(self.scores, shareable=True)
        report.browser = None
        return report

    def _sections(self) -> dict[str, str]:
        """Only those that apply. Without the case-level part, two of them say what is absent."""
        is_partial = self.rules is None and self.scores.has_lesions
        applies = {
            "curves": self.lines or self.reliability or is_partial,
            "graph": self.graph or (is_partial and self.scores.provenance.versioned),
            "history": self.context.in_repository,
            "study": self.context.in_repository,
            "browser": self.browser,
        }
        return {name: title for name, title in SECTIONS.items() if applies.get(name, True)}

    def html(self, language: str) -> str:
        """The whole page, in `en` or `zh`."""
        say, rules = Words(language), self.rules
        departures = [
            say(
                DEPARTURES[kind],
                **{key: say("none") if fact is None else fact for key, fact in facts.items()},
            )
            for kind, facts in self.context.departures
        ]
        class_names: dict[str, str] = {}
        for attribute in rules.attributes.values() if rules and language == "zh" else ():
            class_names |= {
                name: text
                for name, text in attribute.classes.items()
                if text and not name.isdigit()
            }
        return (
            environment()
            .get_template("report.html")
            .render(
                **vars(self),
                source=self.scores.provenance,
                sections=self._sections(),
                language=language,
                _=say,
                shown=shown,
                flags=flag_texts(self.scores, say),
                incomplete=say(FLAGS["incomplete"]),
                departures=departures,
                safe_counts=SAFE_COUNTS,
                hit_rule=say.checklist(rules, "matching")
                if rules
                else say(self.scores.hit_rule or ""),
                curve=partial(curve_chart, say=say),
                words=say.known | class_names,
            )
        )


def _reason_counts(matches: pl.DataFrame) -> list[ReasonCount]:
    """How many rows each reason decided."""
    counts = matches.group_by(ReasonCount._fields[:-1]).len()
    counts = counts.sort("task", "side", "len", "reason", descending=[True, True, True, False])
    return [ReasonCount(*row) for row in counts.iter_rows()]
