"""The cases that `shift` works on, with their metrics: of one result, of two, or without labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, WrongUsage, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.tables import ROW
from lesionscore.geometry.arrays import Bools, Ints
from lesionscore.inputs.tables.case_table import read_package_cases
from lesionscore.inputs.tables.finding_cells import read_answers
from lesionscore.inputs.tables.unknown_cases import unknown_in_table
from lesionscore.matching.columns import CALL, CASE, TRUTH, with_declared
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.messages import Message
from lesionscore.metrics.case_level import case_calls
from lesionscore.metrics.definition import PER_CASE, Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean
from lesionscore.protocols.registry import scorer_of
from lesionscore.rules.checks import suggestion
from lesionscore.scoring.groups.patients import patients_by_id
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import Scores, shared_headline, shared_metrics
from lesionscore.scoring.steps.estimate import all_metrics
from lesionscore.sources.rating_tables import Tables, require
from lesionscore.sources.reader_columns import BINARY
from lesionscore.study.comparable import scored_alike
from lesionscore.study.stacking import stacked

MARKS_PER_CASE = Definition("marks_per_case", "SHIFT-3", PER_CASE, "neither")
CALLED_POSITIVE = Definition("called_positive", "SHIFT-3", direction="neither", is_proportion=True)
DEFAULT_CUT = 0.5
GEOMETRY = "^(x|x_min|coordx|polygon|mask|lesion_id)$"
SCORE_COLUMNS = ("confidence", "score", "probability", "置信度", "概率")


@dataclass(frozen=True)
class Sample:
    """`usual` names the metrics that are followed unless others are asked for."""

    cases: pl.DataFrame
    metrics: Mapping[str, Metric]
    usual: list[str]
    has_labels: bool
    sets: dict[str, Bools]  # where there are two results, the cases of each

    @cached_property
    def patient(self) -> Ints:
        """A perturbed copy is of its original's patient."""
        originals = self.cases.unique("case_id", keep="first", maintain_order=True)
        of_original = pl.col("perturbed_of").replace_strict(
            originals["case_id"], originals["patient_id"], default=None, return_dtype=pl.String
        )
        cases = self.cases.with_columns(patient_id=pl.coalesce(of_original, "patient_id"))
        return patients_by_id(Outcomes(cases))

    def chosen(self, names: Sequence[str]) -> list[Metric]:
        """Raises `WrongUsage` for a name that is not known."""
        for name in (each for each in names if each not in self.metrics):
            raise WrongUsage(
                Message(
                    "There is no metric {metric}: {suggestion}.",
                    metric=name,
                    suggestion=suggestion(name, self.metrics),
                )
            )
        return [self.metrics[name] for name in dict.fromkeys(names or self.usual)]


def _mean_of(definition: Definition, case: Ints, values: np.ndarray) -> Metric:
    return Metric(definition, mean(case, values), case)


def _without_labels(outcomes: Outcomes, has_lesions: bool, findings: Sequence[str]) -> list[Metric]:
    """What a model says of the cases that it delivered."""
    delivered = outcomes.cases.filter("real", ~pl.Series(outcomes.is_undelivered))
    case = cases_of(delivered)
    metrics = []
    if has_lesions:
        marks = outcomes.main.predictions.filter(pl.col("outcome").is_in(["tp", "fp", "ignored"]))
        counts = np.bincount(cases_of(marks), minlength=len(outcomes.cases))
        calls = case_calls(outcomes)
        assert calls.is_called is not None
        metrics.append(_mean_of(MARKS_PER_CASE, case, counts[case]))
        metrics.append(_mean_of(CALLED_POSITIVE, case, calls.is_called[calls.is_answered]))
    for name in (each for each in findings if CALL + each in delivered.columns):
        rows = delivered.drop_nulls(CALL + name)
        definition = CALLED_POSITIVE.prefixed(f"{name}_")
        metrics.append(_mean_of(definition, cases_of(rows), rows[CALL + name].to_numpy()))
    return metrics


def _usual(results: Sequence[Scores], *, over_periods: bool) -> list[str]:
    """Few, since each further test makes a fall harder to show."""
    headline = shared_headline(*results)
    names = [headline]
    lead = results[0].metrics[headline].subject if headline else None
    if results[0].has_lesions and results[0].values.get("fp_per_case") is not None:
        names = [*[headline] * (not over_periods), "sensitivity", "fp_per_case"]
    elif lead:
        names += [f"{lead}_sensitivity", f"{lead}_specificity"]
    return [name for name in shared_metrics(*results) if name in names]


def of_results(results: Mapping[str, Result], *, over_periods: bool) -> Sample:
    """One result, or two under the same rules."""
    scored = scored_alike(results)
    rules = next(iter(scored.values()))[0]
    parts = [outcomes for _, outcomes in scored.values()]
    outcomes = stacked(parts) if len(parts) > 1 else parts[0]
    summaries = [result.summary for result in results.values()]
    binary = [name for name, finding in rules.findings.items() if finding.kind == "binary"]
    unlabelled = _without_labels(outcomes, summaries[0].has_lesions, binary)
    truths = outcomes.cases.select(pl.selectors.starts_with(TRUTH))
    has_labels = bool(len(outcomes.main.lesions) or len(outcomes.regions)) or any(
        column.count() for column in truths
    )
    of_set = np.repeat(np.arange(len(parts)), [len(each.cases) for each in parts])
    return Sample(
        outcomes.cases,
        all_metrics(scorer_of(rules), outcomes) | {each.name: each for each in unlabelled},
        _usual(summaries, over_periods=over_periods)
        if has_labels
        else [each.name for each in unlabelled],
        has_labels,
        {name: of_set == at for at, name in enumerate(results)} if len(parts) > 1 else {},
    )


def of_predictions(
    tables: Tables, predictions: Path, listing: Path | None, threshold: float | None
) -> Sample:
    """A model's table without any labels: a row for each mark, or else one for each case.

    `listing` has every case and its date. Without it, the predictions' own table has those.
    """
    cells = tables.read(predictions, "")
    of_cases = tables.read(listing, "") if listing else cells
    tables.refuse_unused()
    require(cells, "case_id")
    is_a_mark = cells.frame.select(pl.any_horizontal(False, pl.selectors.matches(GEOMETRY) != ""))
    has_marks = bool(is_a_mark.to_series().any())
    column = next((name for name in SCORE_COLUMNS if name in cells), None)
    if not has_marks and column is None:
        require(cells, "score")
    scores = read_answers(cells, {column: BINARY}) if column else []
    cells.problems.raise_any()
    rows = pl.DataFrame([cells.frame[ROW].alias("row"), cells.ids("case_id")])
    rows = rows.with_columns(score=scores[0] if scores else pl.lit(1.0))
    cases = _listed_cases(of_cases, each_once=listing is None and has_marks)
    Problems(unknown_in_table(cells.table.name, rows, cases["case_id"])).raise_any()
    rows = rows.with_columns(is_a_mark=is_a_mark.to_series() if has_marks else True)
    rows = rows.join(cases.select("case_id", "case"), "case_id").filter("is_a_mark")
    if has_marks:
        kept = rows if threshold is None else rows.filter(pl.col("score") >= threshold)
        counts = np.bincount(cases_of(kept), minlength=len(cases))
        case = cases_of(cases)
        metrics = [
            _mean_of(MARKS_PER_CASE, case, counts),
            _mean_of(CALLED_POSITIVE, case, counts > 0),
        ]
    else:
        rows = rows.drop_nulls("score")
        _refuse_unclear_calls(cells.table.name, rows, threshold)
        is_called = rows["score"] >= (DEFAULT_CUT if threshold is None else threshold)
        metrics = [_mean_of(CALLED_POSITIVE, cases_of(rows), is_called.to_numpy())]
        is_delivered = pl.col("case").is_in(rows["case"].implode())
        cases = cases.with_columns(delivery=pl.when(~is_delivered).then(pl.lit("missing")))
    by_name = {each.name: each for each in metrics}
    return Sample(cases, by_name, list(by_name), has_labels=False, sets={})


def _listed_cases(cells: Cells, *, each_once: bool) -> pl.DataFrame:
    listed = Cells(cells.table)
    if each_once:
        listed.frame = listed.frame.unique("case_id", keep="first", maintain_order=True)
    cases, fatal = read_package_cases(listed, needs_status=False)
    Problems([*fatal, *listed.problems]).raise_any()
    return with_declared(
        cases.sort("case_id").with_columns(case=pl.int_range(pl.len()), real=True), CASE
    )


def _refuse_unclear_calls(file: str, rows: pl.DataFrame, threshold: float | None) -> None:
    if threshold is None and not rows["score"].is_between(0, 1).all():
        raise refusal(file, Message("the scores are no probabilities"), Message("give --threshold"))
    cause = Message("it has several rows for one case")
    twice = rows.filter(~pl.col("case").is_first_distinct()).select("row", "case_id").head(50)
    Problems(
        Problem("schema", file, cause, Message("keep one"), *row) for row in twice.rows()
    ).raise_any()
