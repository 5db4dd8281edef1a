"""The report of one result."""

import copy
from collections import Counter
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from lesionscore.errors import Problem, WrongUsage
from lesionscore.language import Words
from lesionscore.matching.outcomes import MAIN_TASK, Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.definition import MEDIAN, NONEMPTY
from lesionscore.protocols.registry import scorer_of
from lesionscore.report import figures, plain_rules, summary
from lesionscore.report.cases import sentences
from lesionscore.report.cases.images import Images, images_for
from lesionscore.report.cases.lesions import WITHIN_THE_LIMIT, lesion_listing, side_rows
from lesionscore.report.cases.listing import Listing
from lesionscore.report.cases.nearest_boxes import with_nearest_boxes
from lesionscore.report.cases.regions import region_listing
from lesionscore.report.cases.thumbnails import add_thumbnails
from lesionscore.report.context import Context
from lesionscore.report.curves import calibration_curve, detection_curves
from lesionscore.report.diagnosis import FindingView, confusion_in, finding_views
from lesionscore.report.graph import Branch, branches
from lesionscore.report.inline_charts import curve_chart
from lesionscore.report.labels import Distribution, distributions
from lesionscore.report.losses import CAUSE_TITLES, LossView, loss_title, loss_view
from lesionscore.report.metric_titles import mask_meaning
from lesionscore.report.page_words import PageWords
from lesionscore.report.rendering import rendered
from lesionscore.report.studies.acceptance import verdict_rows
from lesionscore.report.vocabulary import class_title
from lesionscore.rules import wording
from lesionscore.rules.model import Rules, shown
from lesionscore.scoring.privacy.release import is_hidden, release_of
from lesionscore.scoring.privacy.sharing import for_outsiders
from lesionscore.scoring.results.invalid_cases import messages_by_text
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import Scores
from lesionscore.scoring.results.words import flag_texts
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack, lesion_tasks

SECTION_TITLES = {
    "lesions": Message("Lesions"),
    "regions": Message("Masks, case by case"),
    "outcomes": Message("What became of each lesion"),
    "labels": Message("Each label"),
    "findings": Message("Each finding"),
    "subgroups": Message("Subgroups"),
    "curves": Message("Curves"),
    "cases": Message("Case by case"),
    "confusion": Message("Which class is taken for which"),
    "graph": Message("What a miss costs"),
    "metrics": Message("All metrics"),
    "history": Message("History"),
    "failures": Message("Delivery and rejections"),
    "study": Message("Registration and test runs"),
    "rules": Message("Rules and versions"),
}


class ReasonCount(NamedTuple):
    """How many rows have one outcome for one reason."""

    task: str
    side: str
    outcome: str
    reason: str
    clause: str
    rows: int


@dataclass(frozen=True)
class Parts:
    """All that a page can show. A part that `shareable` does not name is private."""

    scores: Scores
    context: Context
    rules: Rules | None = None
    reasons: list[ReasonCount] = field(default_factory=list)
    lines: dict[str, pl.DataFrame] = field(default_factory=dict)
    graph: list[Branch] = field(default_factory=list)
    distributions: list[Distribution] = field(default_factory=list)
    findings: list[FindingView] = field(default_factory=list)
    listings: dict[str, Listing] = field(default_factory=dict)
    undelivered: list[tuple[str, str | None]] = field(default_factory=list)  # a case, and its fault
    problems: dict[str, str] = field(default_factory=dict)  # each fault as a message, by its text
    images: Images | None = None
    loss_view: LossView | None = None
    is_shareable: bool = False

    def shareable(self) -> "Parts":
        """Only aggregates, and nothing that someone typed about a case."""
        if is_hidden(self.scores):
            release = release_of(self.scores, self.context.verdicts)
            return Parts(release, self.context.of_release(release), self.rules, is_shareable=True)
        scores = for_outsiders(self.scores)
        return Parts(
            scores=scores,
            context=self.context.shareable(),
            rules=self.rules,
            reasons=self.reasons,
            lines=self.lines,
            graph=self.graph,
            distributions=[each.shareable(scores) for each in self.distributions],
            findings=[each.shareable(scores) for each in self.findings],
            loss_view=self.loss_view and self.loss_view.shareable(scores),
            is_shareable=True,
        )


def listings_of(track: Track, outcomes: Outcomes) -> dict[str, Listing]:
    """The lesions, the masks of each case, or both."""
    listings = {}
    if isinstance(track, LesionTrack):
        listings["lesions"] = lesion_listing(track, outcomes)
    if len(outcomes.regions):
        listings["regions"] = region_listing(track, outcomes)
    return listings


def _parts(result: Result, context: Context, images: Path | None) -> Parts:
    scores = result.summary
    rules = result.rules
    outcomes = result.outcomes
    if not (rules and outcomes):
        return Parts(scores, context, rules)
    track = scorer_of(rules)
    listings = listings_of(track, outcomes)
    undelivered = outcomes.cases.filter(pl.col("delivery").is_in(["missing", "invalid"]), "real")
    messages = messages_by_text(outcomes.cases)
    findings = finding_views(track, outcomes, scores)
    pictures = None
    if images:
        pictures = images_for(images, track, outcomes.cases, [*listings.values()])
        wrong = (error.case_id for each in findings for error in each.errors)
        add_thumbnails(pictures, images, outcomes.cases, wrong)
    return Parts(
        scores,
        context,
        rules,
        reasons=_reason_counts(track, outcomes),
        lines=detection_curves(track, outcomes, scores),
        graph=branches(rules, outcomes.main),
        distributions=distributions(track, outcomes),
        listings=listings,
        problems=messages,
        undelivered=[
            (case, messages.get(text, text))
            for case, text in undelivered["case_id", "problem"].rows()
        ],
        findings=findings,
        images=pictures,
        loss_view=loss_view(track, outcomes, scores, listings.get("lesions")),
    )


def _reason_counts(track: Track, outcomes: Outcomes) -> list[ReasonCount]:
    """A match is counted once, by its reference lesion."""
    rules = lesion_tasks(track)
    counts = Counter(
        (task, side, *row)
        for task, matched in with_nearest_boxes(outcomes).items()
        if task in rules
        for side in ("reference", "prediction")
        for row in side_rows(rules[task], matched, side)
        .select("outcome", "reason", "clause")
        .iter_rows()
        if side == "reference" or row[0] != "tp"
    )
    tasks = list(outcomes.tasks)
    return sorted(
        (ReasonCount._make([*key, count]) for key, count in counts.items()),
        key=lambda row: (
            tasks.index(row.task),
            row.side != "reference",
            row.outcome not in ("tp", "fp"),
            row.outcome != "fn",
            -row.rows,
            row.reason,
        ),
    )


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
        if not result.summary.is_scored:
            raise WrongUsage(
                Message(
                    "This result has no score to report: it is {status}.",
                    status=result.summary.status,
                )
            )
        if images and (shareable or result.outcomes is None):
            raise WrongUsage(
                Message("--images needs a result's case-level part, and not --shareable.")
            )
        parts = _parts(result, context, images)
        self._parts = parts.shareable() if shareable else parts

    @property
    def images(self) -> Images | None:
        return self._parts.images

    @property
    def image_problems(self) -> list[Problem]:
        return sorted(self.images.problems.values()) if self.images else []

    def shareable_copy(self) -> "Report":
        """The same report without anything case-level. The curves are not worked out again."""
        report = copy.copy(self)
        report._parts = self._parts.shareable()
        return report

    def team_copy(self) -> "Report":
        """For the model's own team: its cases, without images or anything that others typed."""
        report = copy.copy(self)
        report._parts = replace(self._parts, context=self._parts.context.shareable(), images=None)
        return report

    def html(self, language: str) -> str:
        """The whole page, in `en` or `zh`."""
        say = PageWords(language)
        parts = self._parts
        scores = parts.scores
        context = parts.context
        rules = parts.rules
        dice = next((each.spreads for each in parts.distributions if each.column == "dice"), [])
        spreads = (spread for each in parts.distributions for spread in each.spreads)
        of_labels = {
            spread.metric + ending for spread in spreads for ending in ("", NONEMPTY, MEDIAN)
        }
        misses = Counter[str]()
        for row in parts.reasons:
            if (row.task, row.outcome) == (MAIN_TASK, "fn"):
                misses[row.reason] += row.rows
        reliability = {
            name: calibration_curve(figure.reliability)
            for name, figure in scores.metrics.items()
            if figure.reliability and figure.value is not None
        }
        with_a_view = {f"{one.subject}_ece" for each in parts.findings for one in each.questions}
        attributes = rules.attributes if rules else {}
        worked_out = {
            "calibration": reliability,
            "confusions": {
                name: found for name in attributes if (found := confusion_in(scores, name))
            },
            "opening": summary.opening(
                scores,
                {each.label: each.metric for each in dice},
                misses,
                say,
                parts.loss_view.losses if parts.loss_view else None,
            ),
            "verdict_rows": verdict_rows(context.verdicts, say),
            "tiles": figures.tiles(scores),
            "not_in_subgroups": summary.not_in_subgroups(scores, say),
            "pairs": figures.pair_tables(scores),
            "families": figures.family_tables(scores.metrics, without=of_labels),
            "reliability": {
                name: reliability[name] for name in reliability if name not in with_a_view
            },
            "departures": [summary.departure_text(each, say) for each in context.departures],
            "operating_point": parts.lines and summary.operating_point(parts.lines["froc"], say),
            "flags": list(map(say, flag_texts(scores, without=("unversioned", "missing_cases")))),
            "hit_rule": plain_rules.hit_rule(rules, say)
            if rules
            else say.message(scores.hit_rule_message),
        }
        applies = {
            **{name: name in parts.listings for name in ("lesions", "regions")},
            "outcomes": parts.reasons,
            "labels": parts.distributions,
            "findings": parts.findings and scores.has_findings,
            "cases": not scores.has_findings and any(each.questions for each in parts.findings),
            "confusion": worked_out["confusions"],
            "subgroups": worked_out["pairs"] or worked_out["not_in_subgroups"],
            "curves": parts.lines or worked_out["reliability"],
            "graph": parts.graph and scores.counts["tp"] + scores.counts["fn"],
            "history": len(context.versions) > 1,
            "failures": context.rejections or figures.delivery_failures(scores, context),
            "study": context.registration or context.test_runs or context.departures,
        }
        return rendered(
            "report.html",
            say,
            **{part.name: getattr(parts, part.name) for part in fields(parts)},
            **worked_out,
            sections={
                name: say(t) for name, t in SECTION_TITLES.items() if applies.get(name, True)
            },
            source=scores.provenance,
            image_problems=self.image_problems,
            page_data=self._page_data(say),
            delivery=figures.delivery_failures(scores, context),
            versions=figures.versions_column(scores, context),
            happened=sentences.WHAT_HAPPENED,
            wording=wording,
            cause_titles=CAUSE_TITLES,
            loss_title=partial(loss_title, say=say),
            confusion_in=partial(confusion_in, scores),
            class_title=rules and partial(class_title, rules, say=say),
            shown=shown,
            curve=partial(curve_chart, say=say),
        )

    def _page_data(self, say: Words) -> dict[str, object]:
        parts = self._parts
        if not (parts.rules and parts.listings):
            return {}
        codes = sentences.wording(parts.rules, parts.problems, say)
        measures = [
            {
                "name": each.column,
                "title": mask_meaning(each.column, say, each.definition.unit).title,
                "direction": each.definition.direction,
                "isCount": each.column in ("tp", "fp", "fn", "lesion_count_difference"),
                "isDistance": each.definition.unit in ("mm", "px"),
            }
            for each in parts.distributions
        ]
        return {
            "lists": {name: listing.for_page(codes) for name, listing in parts.listings.items()},
            "images": list(parts.images.blocks.items()) if parts.images else [],
            "unfitImages": list(parts.images.problems) if parts.images else [],
            "measures": measures,
            "lost": parts.loss_view.rows if parts.loss_view else {},
            "withinTheLimit": WITHIN_THE_LIMIT,
            "threshold": parts.scores.provenance.threshold,
        }
