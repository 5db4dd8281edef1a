"""A rule owner's cases: a table beside a rule file, of shapes and what must become of each.

They are scored as a real package and submission. A version whose cases fail cannot be used.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, refusal
from lesionscore.execution import Runner
from lesionscore.formats.files import NAME_THE_ENCODING
from lesionscore.formats.tables import ROW
from lesionscore.matching.outcomes import MAIN_TASK
from lesionscore.messages import Message
from lesionscore.rules.loading import RELEASED
from lesionscore.scoring.results.invalid_cases import problems_by_case
from lesionscore.scoring.results.result import Result
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.registry import Rulebook

CASE_SUFFIXES = (".cases.csv", ".cases.xlsx")
WORD_OF_OUTCOME = {"tp": "hit", "fn": "missed", "fp": "false_positive", "discarded": "invalid"}
# A rule's cases have no manifest that could name another encoding.
AS_UTF_8 = Message("save it as UTF-8 (in Excel: CSV UTF-8)")
DICE_ROUNDING = 0.005


class CheckedRulebook(Rulebook):
    """A rulebook that gives out a track only if its cases hold."""

    def __init__(self, site: Path | None = None) -> None:
        super().__init__(site)
        self._checked: set[str] = set()

    def track(self, name: str, version: str = "v1") -> Track:
        track = super().track(name, version)
        if track.rules.sha256 not in self._checked:
            for path in self.case_files(track):
                if not _is_released(path):
                    check_cases(track, path)
            self._checked.add(track.rules.sha256)
        return track

    def case_files(self, track: Track) -> list[Path]:
        """The tables of cases beside a track's rule file. A version need not have any."""
        folder = (self.site or RELEASED) / track.name
        paths = (folder / f"{track.rules.version}{suffix}" for suffix in CASE_SUFFIXES)
        return [path for path in paths if path.is_file()]


def _is_released(path: Path) -> bool:
    """The project's own tests hold those, and running them would slow every command."""
    released = RELEASED / path.parent.name / path.name
    return released.is_file() and released.read_bytes() == path.read_bytes()


def check_cases(track: Track, path: Path) -> int:
    """How many cases the table holds. Raises `Rejected` with each row that does not hold."""
    from lesionscore.scoring.examples.case_examples import read_examples

    name = f"rules/{track.name}/{path.name}"
    try:
        examples = read_examples(path)
        result = _scored(track, examples)
    except Rejected as rejected:
        problems = (
            replace(
                problem,
                code="rule_mismatch",
                file=name,
                fix=AS_UTF_8 if problem.fix == NAME_THE_ENCODING else problem.fix,
            )
            for problem in rejected.problems
        )
        raise Rejected(problems) from None
    if examples["expect"].is_null().all():
        raise refusal(
            name,
            Message("no row says what it expects"),
            Message("fill in `expect`"),
            code="rule_mismatch",
        )
    fix = Message("correct the rule file, or this row if it expects the wrong thing")
    Problems(
        Problem("rule_mismatch", name, cause, fix, row, case)
        for row, case, cause in _disagreements(track, examples, result)
    ).raise_any()
    return examples["case_id"].n_unique()


def _scored(track: Track, examples: pl.DataFrame) -> Result:
    from lesionscore.scoring.examples.case_examples import as_inputs
    from lesionscore.scoring.steps.in_order import score

    with TemporaryDirectory(prefix="lesionscore-") as scratch, Runner(1) as runner:
        return score(*as_inputs(track, examples, Path(scratch), runner), runner, resamples=0)


def _observed(track: Track, examples: pl.DataFrame, result: Result) -> pl.DataFrame:
    """Each row of the examples, with the `outcome`, `dice` and `downstream` that it got."""
    cases = result.tables["cases"]
    keys = ["case_id", "side", "lesion_id"]
    if isinstance(track, LesionTrack):
        matches = result.tables["matches"].filter(task=MAIN_TASK)
        rows = examples.join(matches.select(*keys, "outcome", "dice", "downstream"), keys, "left")
    elif track.rules.findings:
        rows = examples.join(_outcomes_of_findings(track, cases), "case_id", "left")
    else:
        assert result.outcomes
        regions = result.outcomes.regions.join(
            result.outcomes.cases.select("case", "case_id"), "case"
        )
        # Where regions have names, a row stands for the first one.
        labels = regions.select("case_id", "dice", lesion_id="label")
        if track.regions.takes_structures:
            rows = examples.join(labels, ["case_id", "lesion_id"], "left")
        else:
            first = labels.drop("lesion_id").unique("case_id", keep="first")
            rows = examples.join(first, "case_id", "left")
        unmatched = pl.when(side="reference").then(pl.lit("fn")).otherwise(pl.lit("fp"))
        outcome = pl.when(pl.col("dice") > 0).then(pl.lit("tp")).otherwise(unmatched)
        rows = rows.with_columns(outcome=outcome, downstream=pl.lit(""))
    problems = cases.select("case_id", "problem").unique()
    return rows.join(problems, "case_id", "left").sort(ROW)


def _outcomes_of_findings(track: Track, cases: pl.DataFrame) -> pl.DataFrame:
    """A case is a hit if each finding that it has is answered rightly."""
    false_alarms = []
    misses = []
    for name, finding in track.rules.findings.items():
        said = f"{name}_score" if finding.kind == "measurement" else f"{name}_called"
        if f"{name}_reference" in cases.columns:
            truth = pl.col(f"{name}_reference")
            answer = pl.col(said) if said in cases.columns else pl.lit(None)
            misses.append(truth.is_not_null() & truth.ne_missing(answer))
            false_alarms += [misses[-1] & (truth == "0")] if finding.kind == "binary" else []
    outcome = (
        pl.when(pl.any_horizontal(False, *false_alarms))
        .then(pl.lit("fp"))
        .when(pl.any_horizontal(False, *misses))
        .then(pl.lit("fn"))
        .otherwise(pl.lit("tp"))
    )
    return cases.select("case_id", outcome=outcome, dice=None, downstream=pl.lit(""))


def _disagreements(
    track: Track, examples: pl.DataFrame, result: Result
) -> Iterator[tuple[int, str, str]]:
    assert result.outcomes
    problems = problems_by_case(result.outcomes.cases)
    for row in _observed(track, examples, result).iter_rows(named=True):
        got = [WORD_OF_OUTCOME.get(row["outcome"], row["outcome"])]
        if row["problem"]:
            got = ["invalid", "missed"] if row["side"] == "reference" else ["invalid"]
        causes = []
        if row["expect"] and row["expect"] not in got:
            why = ""
            if row["problem"]:
                why = " (" + problems[row["case_id"]][0].cause + ")"
            causes.append(
                Message(
                    "it expects {expect}, but the rules give {got}{why}",
                    expect=row["expect"],
                    got=got[0],
                    why=why,
                )
            )
        dice = row["dice"] or 0.0
        if row["expect_dice"] is not None and abs(row["expect_dice"] - dice) > DICE_ROUNDING:
            causes.append(
                Message(
                    "it expects Dice {expect_dice:g}, but the rules give {dice:.3f}",
                    expect_dice=row["expect_dice"],
                    dice=dice,
                )
            )
        costs = (row["downstream"] or "").split("; ")
        for cost in row["expect_cost"] or ():
            if cost not in costs:
                causes.append(
                    Message(
                        "it expects the cost `{cost}`, but it is `{costs}`",
                        cost=cost,
                        costs="; ".join(costs) or Message("none"),
                    )
                )
        yield from ((row[ROW], row["case_id"], cause) for cause in causes)
