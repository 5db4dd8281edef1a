"""The readers before arbitration, against each other, with the track's own matching."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import refusal
from lesionscore.execution import Runner
from lesionscore.formats.cells import Cells
from lesionscore.geometry.arrays import Ints
from lesionscore.inputs.contents import NO_PREDICTIONS, Package, Submission
from lesionscore.inputs.drafts.contents import blank_submission
from lesionscore.inputs.gates.package import read_reader
from lesionscore.inputs.tables.folders import Folder
from lesionscore.matching import columns
from lesionscore.matching.outcomes import MAIN_TASK, Outcomes, cases_of
from lesionscore.messages import Message
from lesionscore.metrics.bootstrap import evaluate
from lesionscore.metrics.classification import quadratic_kappa
from lesionscore.metrics.definition import KAPPA, RESAMPLES, Definition
from lesionscore.metrics.detection import F1, outcome_counts
from lesionscore.metrics.figure import Figures
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import matched_definition, region_definitions
from lesionscore.metrics.summaries import mean
from lesionscore.scoring.groups.patients import patients, patients_by_id
from lesionscore.scoring.steps.align import check_delivery
from lesionscore.scoring.steps.estimate import all_metrics
from lesionscore.scoring.steps.in_order import outcomes_of
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack, lesion_tasks

OVERLAP_FIGURES = ("dice", "hd95_mm")
LAST_ANSWER = "last_answer"  # a column that only a label review puts in a reader's cases table


class ReaderPair(msgspec.Struct):
    """The `second` reader, scored as a model against the `first`."""

    first: str
    second: str
    counts: dict[str, int]
    metrics: Figures
    saw_the_labels: bool = False  # one of them was a reviewer, and so did not read blindly


def agreement(package: Package, runner: Runner, resamples: int = RESAMPLES) -> list[ReaderPair]:
    """Each two readers both ways round, since the first one's sizes set the limits."""
    if package.rules.findings:
        return _on_findings(package, resamples)
    readers = _readers(package, runner)
    pairs = []
    for (first_name, first), (second_name, second) in permutations(readers.items(), 2):
        both = first.cases.filter(pl.col("case_id").is_in(second.cases["case_id"].implode()))
        if both.is_empty():
            continue
        reference = replace(first, cases=both)
        submission = as_submission(second)
        for problem in check_delivery(reference, submission, runner).mask_problems:
            file = f"readers/{second_name}/{problem.file}"
            raise refusal(file, problem.cause, Message("correct that reader's mask"))
        outcomes = outcomes_of(reference, submission, runner)
        metrics = [
            *_shown_metrics(first.track, outcomes),
            *_attribute_agreement(first, second, outcomes),
        ]
        figures = evaluate(metrics, patients(first.track, outcomes), resamples)
        counts = _counts(first.track, outcomes)
        has_reviewed = any(LAST_ANSWER in _cases_table(each) for each in (first, second))
        pairs.append(ReaderPair(first_name, second_name, counts, figures, has_reviewed))
    return pairs


def _on_findings(package: Package, resamples: int) -> list[ReaderPair]:
    """Each two readers once, on the cases that both labelled."""
    cases = package.cases.with_row_index("case")
    patient = patients_by_id(Outcomes(cases))
    pairs = []
    for first, second in combinations(_reader_names(package, 2), 2):
        metrics = []
        for name, finding in package.rules.findings.items():
            sides = [f"{columns.READER}{name}.{reader}" for reader in (first, second)]
            if finding.kind != "measurement" and set(sides) <= set(cases.columns):
                both = cases.select("case", *sides).drop_nulls().cast(pl.Int64)
                case, *answers = (column.to_numpy() for column in both)
                metrics += _agreement_on(name, case, answers, has_order=finding.kind != "class")
        read = max((len(metric.sample) for metric in metrics), default=0)
        pairs.append(
            ReaderPair(first, second, {"cases": read}, evaluate(metrics, patient, resamples))
        )
    return pairs


def _agreement_on(name: str, case: Ints, answers: list[Ints], *, has_order: bool) -> list[Metric]:
    """How often two readers agree and, where the answers are places on a scale, kappa."""
    agree = (
        (answers[0] == answers[1]).reshape(len(case), -1).all(axis=1) if len(case) else case == 0
    )
    share = Definition(f"{name}_agreement", "agreement", is_proportion=True)
    metrics = [Metric(share, mean(case, agree), case)]
    if has_order:
        kappa = Definition(f"{name}_kappa", "MET-9", KAPPA)
        reason = Message("both gave one grade only")
        metrics.append(Metric(kappa, quadratic_kappa(case, *answers), case, reason))
    return metrics


def _readers(package: Package, runner: Runner, fewest: int = 2) -> dict[str, Package]:
    names = _reader_names(package, fewest)
    return {name: _cases_read(read_reader(package, name, runner)) for name in names}


def _reader_names(package: Package, fewest: int) -> list[str]:
    paths = (name.split("/") for name in package.files)
    names = sorted({parts[1] for parts in paths if parts[0] == "readers" and len(parts) > 2})
    if len(names) < fewest:
        fix = Message("put each reader's lesions and masks in readers/<name>/")
        raise refusal(package.name, Message("it has {count} readers", count=len(names)), fix)
    return names


def readers_against_reference(
    package: Package, runner: Runner
) -> Iterator[tuple[str, Package, Outcomes]]:
    """Each reader, scored as a model on the cases that they read."""
    for name, reader in _readers(package, runner, fewest=1).items():
        reference = replace(package, cases=reader.cases)
        yield name, reader, outcomes_of(reference, as_submission(reader), runner)


def _cases_table(reader: Package) -> Cells:
    paths = {name: reader.root / file.path for name, file in reader.files.items()}
    return Folder(paths, reader.manifest.encoding).cells("cases")


def _cases_read(reader: Package) -> Package:
    """A reader with a cases table read only those cases."""
    cells = _cases_table(reader)
    if cells.frame.is_empty():
        return reader
    return replace(
        reader, cases=reader.cases.filter(pl.col("case_id").is_in(cells.ids("case_id").implode()))
    )


def as_submission(reader: Package) -> Submission:
    """Labels in the place of a model's predictions."""

    def marks(rows: pl.DataFrame, task: LesionTrack) -> pl.DataFrame:
        plain = (
            columns.ATTRIBUTE + name
            for name, field in task.rules.attributes.items()
            if field.kind == "name"
        )
        kept = dict.fromkeys([*columns.LESION, *task.compared, *plain])
        return rows.filter(~pl.col("ignore")).select(
            *kept, confidence=pl.lit(1.0), repaired=pl.lit(False)
        )

    tables = {
        name: marks(reader.tasks[name], task) for name, task in lesion_tasks(reader.track).items()
    }
    lesions = tables.pop(MAIN_TASK, NO_PREDICTIONS)
    return replace(
        blank_submission(reader.rules, reader.cases["case_id"].to_list()),
        lesions=lesions,
        root=reader.root,
        files=reader.files,
        subtasks=tables,
        masks=reader.masks,
        structures=reader.structures,
        decoded=reader.decoded,
        by_reader=True,
    )


def _counts(track: Track, outcomes: Outcomes) -> dict[str, int]:
    counts = {"cases": len(outcomes.real_cases)}
    if isinstance(track, LesionTrack):
        found = outcome_counts(outcomes.main)
        counts |= {"both": found["tp"], "only_first": found["fn"], "only_second": found["fp"]}
    return counts


def _shown_metrics(track: Track, outcomes: Outcomes) -> list[Metric]:
    """F1 and overlap: the figures that do not need one side to be the truth."""
    shown = [F1, *(F1.prefixed(f"{name}_") for name in outcomes.subtasks)]
    shown += map(matched_definition, ("iou", *OVERLAP_FIGURES))
    for region in outcomes.regions["label"].unique():
        prefix = track.regions.prefix(region)
        shown += region_definitions(prefix, OVERLAP_FIGURES).values()
    names = {definition.name for definition in shown}
    return [metric for name, metric in all_metrics(track, outcomes).items() if name in names]


def _attribute_agreement(first: Package, second: Package, outcomes: Outcomes) -> Iterator[Metric]:
    """On the lesions that both found and labelled: how often they agree, and for grades, kappa."""
    ours = outcomes.main.found
    partners = outcomes.main.predictions.gather(ours["partner"]).select("row")
    theirs = partners.join(second.lesions, "row", maintain_order="left")
    for name, attribute in first.rules.delivered.items():
        names = columns.attribute_columns(name, attribute, predicted=False)
        is_labelled = names[0] in ours.columns and names[0] in theirs.columns
        if attribute.kind in ("measurement", "keypoint") or not is_labelled:
            continue
        by_both = ours[names[0]].is_not_null() & theirs[names[0]].is_not_null()
        case = cases_of(ours.filter(by_both))
        answers = [rows.filter(by_both).select(names).to_numpy() for rows in (ours, theirs)]
        has_order = attribute.kind in ("grade", "binary")
        if has_order:
            scale: list[object] = [*attribute.classes] if attribute.classes else [False, True]
            answers = [np.array([*map(scale.index, each[:, 0])], np.int64) for each in answers]
        yield from _agreement_on(name, case, answers, has_order=has_order)
