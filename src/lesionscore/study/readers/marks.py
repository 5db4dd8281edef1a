"""Readers' marks, matched with a package's lesions by its track's own rule (READ-1)."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.execution import Runner
from lesionscore.formats.files import is_litter
from lesionscore.formats.tables import ROW, write_csv
from lesionscore.geometry.arrays import Floats
from lesionscore.inputs.gates.opening import opened
from lesionscore.inputs.gates.package import read_package
from lesionscore.inputs.options import PlainFiles, stated
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.messages import Message
from lesionscore.metrics.readings import NO_MARK, Design, Reading, Truth
from lesionscore.progress import tracked
from lesionscore.scoring.groups.patients import patients_by_id
from lesionscore.scoring.results.invalid_cases import problems_by_case
from lesionscore.scoring.steps.fit.check import fit_of
from lesionscore.scoring.steps.in_order import outcomes_of
from lesionscore.sources.opening import opened_any_pair
from lesionscore.sources.rating_tables import Tables, gap, rating_rows
from lesionscore.sources.reader_columns import ONLY_CONDITION
from lesionscore.study.agreement import readers_against_reference
from lesionscore.tracks.lesions import as_lesion_track
from lesionscore.tracks.registry import Rulebook

OF_THE_STUDY = ("reader", "condition", "rating")
Key = tuple[str, str]  # a condition and a reader


def _truth_of(outcomes: Outcomes) -> Truth:
    """Over the real cases. The lesions of a case weigh equally."""
    real = outcomes.real_cases
    case = np.searchsorted(real, cases_of(outcomes.main.lesions))
    lesions = np.bincount(case, minlength=len(real))
    patient = np.unique(patients_by_id(outcomes)[real], return_inverse=True)[1]
    return Truth(patient, lesions > 0, case, 1 / lesions[case])


def _reading_of(outcomes: Outcomes, ratings: Floats | None) -> Reading:
    """`ratings` are the distinct ones in rising order, where confidences only stand for those."""
    marks = outcomes.main.predictions
    rating = marks["confidence"].to_numpy()
    if ratings is not None:
        rating = ratings[np.rint(rating * len(ratings)).astype(np.int64) - 1]
    partners = outcomes.main.lesions["partner"].fill_null(len(rating)).to_numpy()

    def highest(*kinds: str) -> Floats:
        is_of_kind = marks["outcome"].is_in(kinds).to_numpy()
        found = np.full(len(outcomes.cases), NO_MARK)
        np.maximum.at(found, cases_of(marks)[is_of_kind], rating[is_of_kind])
        return found[outcomes.real_cases]

    return Reading(highest("tp", "fp"), np.append(rating, NO_MARK)[partners], highest("fp"))


def _gaps(outcomes: Outcomes, file: str, key: Key) -> Iterator[Problem]:
    for problems in problems_by_case(outcomes.cases).values():
        yield from problems
    if missing := outcomes.cases.filter("real", delivery="missing")["case_id"].to_list():
        yield gap(file, key[1], key[0], missing)


def _entries(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not is_litter(path.name)]


def _in_folders(folder: Path) -> dict[Key, Path]:
    """CONDITION/READER, where a reader is a file or a folder; or one file for each reader."""
    entries = _entries(folder)
    if all(path.is_file() for path in entries):
        return {(ONLY_CONDITION, path.stem): path for path in entries}
    stray = [path for path in entries if path.is_file()]
    if stray:
        fix = Message("put each reader's marks in a folder of their condition")
        raise refusal(stray[0], Message("it lies beside the conditions' folders"), fix)
    return {
        (condition.name, path.stem if path.is_file() else path.name): path
        for condition in entries
        for path in _entries(condition)
    }


def _split(
    table: Path, options: PlainFiles, scratch: Path
) -> tuple[dict[Key, Path], Floats, dict[str, pl.Series]]:
    """A table for each reader and condition. Ratings of any scale become confidences by rank.

    Also gives the distinct ratings, and the user's row of each row, by the names of those tables.
    """
    tables = Tables(options.get("columns") or {}, options.get("encoding"))
    cells = tables.read(table, "")
    if "rating" not in cells and "confidence" in cells:
        cells.frame = cells.frame.rename({"confidence": "rating"})
    rows = rating_rows(cells)
    ratings = rows["rating"].drop_nulls().unique().sort().to_numpy()
    marks = cells.frame.drop(*OF_THE_STUDY, "confidence", "lesion_id", strict=False).with_columns(
        rows["condition"], rows["reader"], confidence=rows["rating"].rank("dense") / len(ratings)
    )
    # A row that only says that a case was read would make the others count as not read.
    says_more = pl.any_horizontal(pl.exclude(ROW, "case_id", *OF_THE_STUDY).cast(pl.String) != "")
    paths = {}
    origins = {}
    for number, (key, own) in enumerate(
        marks.partition_by("condition", "reader", as_dict=True).items()
    ):
        paths[key[0], key[1]] = scratch / f"{number}.csv"
        kept = own.filter(says_more.fill_null(False))
        origins[f"{number}.csv"] = kept[ROW]
        write_csv(scratch / f"{number}.csv", kept.drop(ROW, "condition", "reader"))
    return paths, ratings, origins


def design_of_marks(
    package: Path, marks: Path, options: PlainFiles, rulebook: Rulebook, runner: Runner
) -> Design:
    """`marks` is one table with the columns reader and rating, or folders of any files we read."""
    if not marks.exists():
        raise refusal(marks, Message("there is no such folder or file"), Message("check the path"))
    ratings = None
    origins: dict[str, pl.Series] = {}
    problems = Problems()
    readings = {}
    truth = None
    with TemporaryDirectory(prefix="lesionscore-") as scratch:
        if marks.is_dir():
            paths = _in_folders(marks)
        else:
            paths, ratings, origins = _split(marks, options, Path(scratch))
            options = stated({**options, "columns": None, "encoding": None})
        for key, path in tracked(paths.items(), len(paths), Message("Matching marks")):
            file = marks.name if origins else str(path.relative_to(marks))
            with (
                problems.gathering(),
                opened_any_pair(package, path, options, rulebook, runner) as pair,
            ):
                track = as_lesion_track(pair[0].track)
                outcomes = track.matched_again(outcomes_of(*pair, runner), None)
                if not options.get("as_given"):
                    fit_of(*pair, outcomes, runner).refuse_slip(file)
                problems += _gaps(outcomes, file, key)
                truth = _truth_of(outcomes)
                readings[key] = _reading_of(outcomes, ratings)
    Problems(_in_one_table(each, marks.name, origins) for each in problems).raise_any()
    if truth is None:
        raise refusal(marks.name, Message("it holds no case"), Message("check the path"))
    return Design(truth, readings, [], track.rules.hit_rule)


def _in_one_table(problem: Problem, name: str, origins: dict[str, pl.Series]) -> Problem:
    if problem.file not in origins:
        return problem
    row = origins[problem.file][problem.row - 2] if problem.row > 1 else 0
    return Problem(problem.code, name, problem.cause, problem.fix, row, problem.case)


def design_of_own_readers(path: Path, rulebook: Rulebook, runner: Runner) -> Design:
    """The readers under a package's `readers/`. Their marks have no ratings."""
    readings = {}
    problems = Problems()
    with opened(path) as root:
        package = read_package(root, runner, rulebook)
        as_lesion_track(package.track)
        for name, _, outcomes in readers_against_reference(package, runner):
            read = outcomes.cases["case_id"].implode()
            if unread := package.cases.filter(~pl.col("case_id").is_in(read))["case_id"].to_list():
                problems.append(gap(f"readers/{name}", name, ONLY_CONDITION, unread))
            readings[ONLY_CONDITION, name] = _reading_of(outcomes, None)
    problems.raise_any()
    return Design(_truth_of(outcomes), readings, [], package.rules.hit_rule, are_annotators=True)
