"""What a report shows of each finding, and of a lesion track's score by case (DIAG)."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from lesionscore.matching.columns import CALL, READER, SCORE, TRUTH
from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.calls import Calls
from lesionscore.metrics.figure import Confusion
from lesionscore.report.curves import decision_curve, roc_curve
from lesionscore.scoring.privacy.sharing import LEAST_SHARED
from lesionscore.scoring.results.scores import Scores
from lesionscore.tracks.base import Track

ERRORS_OF_A_KIND = 6


class WrongAnswer(NamedTuple):
    """`reference` and `called` are classes, or a measurement's two values."""

    case_id: str
    reference: str
    called: str
    score: float | None


@dataclass(frozen=True)
class Question:
    """The curves of one yes-or-no question. `readers` is how many points the ROC curve has."""

    subject: str
    roc: pl.DataFrame
    decision: pl.DataFrame | None
    readers: int
    fewest_cases: int


@dataclass(frozen=True)
class FindingView:
    """One finding, with its most confident errors."""

    name: str
    questions: list[Question] = field(default_factory=list)
    errors: list[WrongAnswer] = field(default_factory=list)

    def shareable(self, shared: Scores) -> "FindingView":
        """Without the cases, and without the curves of a few patients."""
        hidden = {name for name, figure in shared.metrics.items() if figure.value is None}
        kept = [
            each
            for each in self.questions
            if each.fewest_cases >= LEAST_SHARED
            and not hidden & {f"{each.subject}_{end}" for end in ("auc", "sensitivity")}
        ]
        return replace(self, questions=kept, errors=[])


def confusion_in(scores: Scores, subject: str) -> Confusion | None:
    """That of a finding, or of an attribute of the lesions."""
    own = (each for name, each in scores.metrics.items() if name.rpartition("_")[0] == subject)
    in_pr_area = scores.metrics.get(f"{subject}_auc_pr")
    return next((each.confusion for each in (*own, in_pr_area) if each and each.confusion), None)


def readers_of(calls: Calls, cases: pl.DataFrame) -> Iterator[Calls]:
    """Each reader's own calls, on the cases that they read."""
    finding, _, label = calls.subject.partition(".")
    for column in cases.select(pl.selectors.starts_with(f"{READER}{finding}.")):
        said = column.to_numpy()[calls.case]
        if not label:
            read = calls.among(~np.isnan(said))
            yield replace(read, is_called=said[~np.isnan(said)] == 1)
        elif calls.is_positive.any():
            place = cases[TRUTH + finding][int(calls.case[calls.is_positive][0])]
            yield replace(calls.among(~np.isnan(said)), is_called=said[~np.isnan(said)] == place)


def questions_of(track: Track, outcomes: Outcomes, scores: Scores) -> list[Question]:
    """Those that have both kinds of case."""
    questions = []
    for calls in track.calls(outcomes):
        fewest = min(int(calls.is_positive.sum()), int((~calls.is_positive).sum()))
        if fewest and f"{calls.subject}_sensitivity" in scores.metrics:
            readers = list(readers_of(calls, outcomes.cases))
            is_calibrated = scores.values.get(f"{calls.subject}_brier") is not None
            is_calibrated &= bool(((calls.score > 0) & (calls.score < 1)).any())
            decision = decision_curve(calls) if is_calibrated else None
            questions.append(
                Question(calls.subject, roc_curve(calls, readers), decision, len(readers), fewest)
            )
    return questions


def finding_views(track: Track, outcomes: Outcomes, scores: Scores) -> list[FindingView]:
    """One for each finding. A lesion track has one, for its cases."""
    questions = questions_of(track, outcomes, scores)
    binary = {calls.subject: calls for calls in track.calls(outcomes)}
    views = []
    for name in track.rules.findings or [each.subject for each in questions]:
        own = [each for each in questions if each.subject.partition(".")[0] == name]
        if name in binary:
            errors = _binary_errors(binary[name], outcomes.cases["case_id"])
        else:
            errors = _other_errors(track, name, outcomes.cases.filter("real"))
        views.append(FindingView(name, own, errors))
    return views


def _binary_errors(calls: Calls, ids: pl.Series) -> list[WrongAnswer]:
    """The misses with the lowest scores, and then the false alarms with the highest.

    Without a threshold, a case is an error if it is ranked beyond the middle of the other kind.
    """
    given = calls.among(calls.is_answered)
    errors = []
    for is_positive, sign, sides in (
        (True, 1, ("positive", "negative")),
        (False, -1, ("negative", "positive")),
    ):
        is_of_kind = given.is_positive == is_positive
        if given.is_called is not None:
            is_wrong = given.is_called != given.is_positive
        else:
            others = given.score[~is_of_kind]
            is_wrong = sign * given.score < (np.median(sign * others) if len(others) else -np.inf)
        wrong = np.flatnonzero(is_of_kind & is_wrong)
        for at in wrong[np.argsort(sign * given.score[wrong], kind="stable")][:ERRORS_OF_A_KIND]:
            called = sides[1] if given.is_called is not None else ""
            case = ids[int(given.case[at])]
            errors.append(WrongAnswer(case, sides[0], called, float(given.score[at])))
    return errors


def _other_errors(track: Track, name: str, cases: pl.DataFrame) -> list[WrongAnswer]:
    classes = list(track.rules.findings[name].classes)
    said = (CALL if classes else SCORE) + name
    if not {TRUTH + name, said} <= set(cases.columns):
        return []
    rows = cases.select(
        "case_id",
        truth=TRUTH + name,
        said=said,
        score=pl.max_horizontal(pl.lit(None), pl.selectors.starts_with(f"{SCORE}{name}.")),
    ).filter(pl.col("truth") != pl.col("said"))
    gap = (pl.col("truth") - pl.col("said")).abs()
    if (rows["score"].cast(pl.Float64) == 1).all():  # plain classes say nothing of confidence
        rows = rows.with_columns(score=pl.lit(None, pl.Float64))
    rows = rows.sort("score", gap, descending=True, nulls_last=True, maintain_order=True)

    def text(value: float) -> str:
        if not classes:
            return f"{value:g}"
        return classes[int(value)] if 0 <= value < len(classes) else ""

    return [
        WrongAnswer(case, text(truth), text(answer), score)
        for case, truth, answer, score in rows.head(2 * ERRORS_OF_A_KIND).iter_rows()
    ]
