"""A package's tables and masks, through their gates."""

import re
from dataclasses import replace

import polars as pl

from lesionscore.errors import Problem, Problems, Rejected
from lesionscore.execution import Runner
from lesionscore.formats.cells import Cells
from lesionscore.formats.table_files import read_table
from lesionscore.inputs.contents import NO_LESIONS, Package
from lesionscore.inputs.gates.centres import centre_problems, spot_checks
from lesionscore.inputs.gates.mask_gates import with_measured_masks
from lesionscore.inputs.tables.case_table import read_package_cases, unclear_positives, with_readers
from lesionscore.inputs.tables.folders import Folder, unread_parts
from lesionscore.inputs.tables.lesion_geometry import fitted_to_table
from lesionscore.inputs.tables.lesion_table import read_lesions, unreviewed
from lesionscore.inputs.tables.units import in_mm, needs_scaling
from lesionscore.inputs.tables.unknown_cases import unknown_in_masks, unknown_in_table
from lesionscore.matching.images import with_images
from lesionscore.matching.penalties import carries, primary_level
from lesionscore.messages import Message
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LESIONS, LesionTrack, lesion_tables

IS_ONLY_ON_ITS_IMAGE = (~pl.col("ignore")).sum().over("case_id", "image") == 1  # GEN-8, THY-10


def with_tables(
    package: Package,
    folder: Folder,
    runner: Runner,
    *,
    is_reader: bool = False,
    is_new: bool = False,
) -> Package:
    """The package with what `folder` holds. A reader keeps the package's own cases."""
    track = package.track
    problems = Problems()
    cases = None
    cases_file = "cases"
    notes = list[str]()
    if is_reader:
        cases = package.cases.drop("grid")
    else:
        with problems.gathering():
            cells = folder.cells("cases", required=True)
            has_images = track.masks.has_images and package.manifest.has_images
            cases = _read_cases(cells, track, problems, has_images=has_images)
            cases_file = cells.table.name
            notes += cells.table.notes
            problems += cells.table.possible_summaries if is_new else []
            # Release 0.1.0 gave this column no meaning, so its packages may hold any text here.
            unclear = unclear_positives(cells) if isinstance(track, LesionTrack) else []
            problems += unclear if is_new else []
            notes += [
                Message(
                    "{cases_file}: `positive` is not true or false, so it is only a stratum",
                    cases_file=cases_file,
                )
                for _ in unclear[:1]
            ]

    tables = dict[str, pl.DataFrame]()
    files = dict[str, str]()
    tasks = lesion_tables(track)
    for stem, task in tasks.items():
        with problems.gathering():
            cells = folder.cells(stem, required=stem == LESIONS)
            if stem == LESIONS and not is_reader:
                track = task = fitted_to_table(task, cells)
            tables[stem] = _read_lesions(cells, task, package, problems, is_reader=is_reader)
            files[stem] = cells.table.name
            notes += unread_parts(cells)
            problems += cells.table.possible_summaries if is_new else []
    if cases is None or len(tables) < len(tasks):
        raise Rejected(problems)

    known = cases["case_id"].drop_nulls()
    for stem, table in tables.items():
        problems += unknown_in_table(files[stem], table, known)
    lesions = tables.pop(LESIONS, NO_LESIONS)
    lesions_file = files.get(LESIONS, LESIONS)
    package = replace(
        package,
        rules=track.rules,
        cases=cases,
        lesions=lesions,
        subtasks=tables,
        masks=folder.masks("masks", set(lesions["mask"])) if track.takes_label_maps else {},
        structures=folder.structures(track),
        notes=notes,
    )
    problems += unknown_in_table(cases_file, cases, known, "duplicate_of")
    if track.rules.findings and not is_reader:
        with problems.gathering():
            package = replace(
                package, cases=with_readers(cases, _reader_tables(folder), track.rules.findings)
            )
    problems += unknown_in_masks(package.masks, package.structures, known)
    if not is_reader:
        problems += _primary_problems(lesions_file, track, with_images(lesions, cases))
    return finished(package, runner, problems, lesions_file)


def finished(package: Package, runner: Runner, problems: Problems, file: str) -> Package:
    """Measure the masks, raise all `problems`, and put the coordinates in the track's unit."""
    spoilt = {problem.case for problem in problems if problem.code == "schema"}
    package = with_measured_masks(package, runner, problems, spoilt)
    in_pixels = "px" in (package.manifest.units, package.track.units)
    problems += centre_problems(file, package.lesions, package.cases, in_pixels=in_pixels)
    problems.raise_any()

    notes = package.notes
    if package.loose is None:
        notes = [*notes, *spot_checks(package.lesions, package.cases, in_pixels=in_pixels)]
    lesions = package.lesions
    subtasks = package.subtasks
    if needs_scaling(package.manifest, package.track):
        lesions = in_mm(lesions, package.cases, lesions)
        subtasks = {name: in_mm(rows, package.cases, rows) for name, rows in subtasks.items()}
    is_only = with_images(lesions, package.cases).select(IS_ONLY_ON_ITS_IMAGE).to_series()
    lesions = lesions.with_columns(primary=pl.col("primary") | is_only)
    return replace(package, lesions=lesions, subtasks=subtasks, notes=notes)


def _read_cases(
    cells: Cells, track: Track, problems: Problems, *, has_images: bool
) -> pl.DataFrame:
    """Without a table of lesions, it is the cases that are reviewed."""
    needs_status = not isinstance(track, LesionTrack)
    cases, fatal = read_package_cases(
        cells, needs_status=needs_status, findings=track.rules.findings, has_images=has_images
    )
    problems += [*fatal, *cells.problems]
    if needs_status:
        problems += unreviewed(cells.table.name, cases)
    return cases


def _reader_tables(folder: Folder) -> dict[str, Cells]:
    """The cases table of each reader who has one."""
    tables = {}
    for name, path in folder.files.items():
        if found := re.fullmatch(r"readers/([^/]+)/cases\.\w+", name):
            table = read_table(path, ["case_id"], folder.encoding)
            tables[found[1]] = Cells(replace(table, name=name))
    return tables


def _read_lesions(
    cells: Cells, task: LesionTrack, package: Package, problems: Problems, *, is_reader: bool
) -> pl.DataFrame:
    if is_reader:
        cells.frame = cells.frame.with_columns(status=pl.lit("annotated"))
    lesions, fatal = read_lesions(cells, task, package.files, predicted=False)
    problems += [*fatal, *cells.problems]
    if not is_reader:
        problems += unreviewed(cells.table.name, lesions.filter(~pl.col("ignore")))
    return lesions


def _primary_problems(file: str, track: Track, lesions: pl.DataFrame) -> list[Problem]:
    """GEN-8 matters only where the package labels something that is scored on primary lesions."""
    real = lesions.filter(~pl.col("ignore"))
    rules = track.rules
    if not any(carries(rules, real, name, predicted=False).any() for name in primary_level(rules)):
        return []
    cases = (
        real.group_by("case_id", "image", maintain_order=True)
        .agg(pl.len(), pl.col("primary").sum())
        .drop("image")
    )
    problems = []
    for case, count, primaries in cases.filter(
        pl.col("len") > 1, pl.col("primary") != 1
    ).iter_rows():
        cause = Message(
            "{primaries} of its {count} lesions are primary", primaries=primaries, count=count
        )
        problems.append(
            Problem("primary_lesion", file, cause, Message("mark exactly one"), case=case or "")
        )
    return problems
