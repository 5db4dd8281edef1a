"""Two drafts as a package and a submission in memory, which have no version and no folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from lesionscore.errors import Problems
from lesionscore.execution import Runner
from lesionscore.formats.files import listing
from lesionscore.formats.tables import ROW, Table
from lesionscore.inputs.contents import NO_LESIONS, NO_PREDICTIONS, Package, StoredFile, Submission
from lesionscore.inputs.drafts.cases import reference_cases
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.drafts.masks import MaskRecord, read_masks
from lesionscore.inputs.gates.admission import admit
from lesionscore.inputs.manifests import UNVERSIONED, PackageManifest, SubmissionManifest
from lesionscore.matching import columns
from lesionscore.rules.model import Rules
from lesionscore.rules.task import CLASS
from lesionscore.tracks.lesions import LesionTrack, as_lesion_track

if TYPE_CHECKING:
    from lesionscore.formats.cells import Cells

Records = Mapping[str, MaskRecord]
FOUND: columns.Schema = {
    "case_id": pl.String,
    "label": pl.Int64,
    columns.ATTRIBUTE + CLASS: pl.String,
    "confidence": pl.Float64,
}


def contents_of(reference: Draft, prediction: Draft, runner: Runner) -> tuple[Package, Submission]:
    """Two paired drafts through their gates. Raises `Rejected` with the problems of both."""
    of_reference, of_prediction = read_masks([reference, prediction], runner)
    problems = Problems()
    for draft, other in ((reference, prediction), (prediction, reference)):
        with problems.gathering():
            draft.raise_problems(other)
    problems.raise_any()

    package = _package(reference, of_reference)
    submission = _submission(prediction, of_prediction)
    if reference.case_rows is not None:
        return _with_findings(package, submission, reference, prediction)
    if not reference.lists_lesions:
        return package, submission
    # Only tables of lesions need pandera, which is slow to load.
    from lesionscore.inputs.gates.package_tables import finished

    with problems.gathering():
        package = _with_reference_tables(package, reference)
    with problems.gathering():
        submission = _with_predicted_tables(submission, prediction, as_lesion_track(package.track))
    problems.raise_any()
    package = replace(package, cases=package.cases.drop("grid", strict=False))
    package = finished(package, runner, problems, reference.name)
    return package, admit(submission, package)


def blank_submission(rules: Rules, delivered: Sequence[str]) -> Submission:
    """A submission that lists some cases, and has found nothing in them."""
    manifest = SubmissionManifest(track=rules.track, rules=rules.version, team="", model="")
    cases = pl.DataFrame({"case_id": delivered}, {"case_id": pl.String}).with_columns(
        row=pl.lit(0, pl.Int64)
    )
    return Submission(
        root=Path(),
        files={},
        cases=columns.with_declared(cases, columns.CASE_ANSWERS),
        lesions=NO_PREDICTIONS,
        manifest=manifest,
        duplicates=pl.DataFrame(schema=dict(columns.CLAIMED_DUPLICATE)),
    )


def _mask_fields(draft: Draft, records: Records) -> dict[str, Any]:
    """Plain files are never kept, so a file's path stands in for its hash."""
    paths = {name: str(path) for name, path in listing(draft.folder).items()}
    masks: dict[str, str] = {}
    structures: dict[str, dict[str, str]] = {}
    for mask in draft.masks:
        paths[mask.name] = str(mask.content) if isinstance(mask.content, Path) else mask.name
        by_case = structures.setdefault(mask.structure, {}) if mask.structure else masks
        by_case[mask.case] = mask.name
    return {
        "files": {name: StoredFile(path, path) for name, path in paths.items()},
        "masks": masks,
        "structures": structures,
        "decoded": {case: records[name].key for case, name in masks.items() if name in records},
        "loose": draft.mask_reading,
    }


def _package(draft: Draft, records: Records) -> Package:
    rules = draft.track.rules
    fields = {"track": rules.track, "rules": rules.version, "units": draft.units, **draft.entries}
    unnamed = {"labels": "", "guideline": "", "split": "validation"}
    spacing = draft.reading.get("spacing", ())
    return Package(
        root=Path(),
        cases=reference_cases(list(draft.cases), draft.checked_cases, spacing),
        lesions=NO_LESIONS,
        name=UNVERSIONED,
        manifest=msgspec.convert(fields | unnamed, PackageManifest),
        rules=rules,
        class_ids=draft.mapped_class_ids,
        **_mask_fields(draft, records),
    )


def _submission(draft: Draft, records: Records) -> Submission:
    blank = blank_submission(draft.track.rules, list(draft.cases))
    manifest = msgspec.structs.replace(
        blank.manifest,
        threshold=draft.threshold,
        thresholds=draft.entries.get("thresholds", {}),
        units=draft.units,
        label_names=draft.entries.get("label_names", {}),
    )
    return replace(
        blank,
        manifest=manifest,
        lists_its_cases=draft.lists_its_cases,
        written_classes=draft.written_classes,
        **_mask_fields(draft, records),
    )


def _cells(name: str, rows: pl.DataFrame) -> "Cells":
    """A draft's rows as the text that its written table would hold."""
    from lesionscore.formats.cells import Cells

    numbers = pl.col(ROW) if ROW in rows.columns else pl.int_range(1, pl.len() + 1)
    texts = pl.exclude(ROW).cast(pl.String).fill_null("")
    return Cells(Table(name, rows.select(numbers.fill_null(0).cast(pl.Int64).alias(ROW), texts)))


def _with_findings(
    package: Package, submission: Submission, reference: Draft, prediction: Draft
) -> tuple[Package, Submission]:
    from lesionscore.formats.cells import Cells
    from lesionscore.inputs.tables import case_table

    findings = package.rules.findings
    labels = _cells(reference.name, reference.cases_table())
    cases, fatal = case_table.read_package_cases(labels, needs_status=False, findings=findings)
    answers = _cells(prediction.name, prediction.cases_table())
    delivered, of_answers = case_table.read_delivered_cases(answers, findings)
    Problems([*fatal, *labels.problems, *of_answers]).raise_any()
    readers = {name: Cells(table) for name, table in reference.readers.items()}
    package = replace(package, cases=case_table.with_readers(cases, readers, findings))
    delivered = delivered.with_columns(file=pl.lit(prediction.name, pl.Categorical))
    return package, admit(replace(submission, cases=delivered, voiding=answers.problems), package)


def _found_in_masks(draft: Draft) -> pl.DataFrame | None:
    """The lesions of label maps, if no option has typed anything into them. They need no gate."""
    if not draft.mask_reading.splitting or draft.reading.keys() & {"names", "into", "constants"}:
        return None
    assert isinstance(draft.lesions, list)
    rows = [
        (row["case_id"], row["label"], row.get(CLASS), row["confidence"]) for row in draft.lesions
    ]
    lesions = pl.DataFrame(rows, FOUND, orient="row").with_columns(
        pl.col("confidence").fill_null(1.0),
        row=pl.int_range(pl.len()),
        lesion_id=pl.col("label").cast(pl.String),
        geometry=pl.lit("mask"),
    )
    return columns.with_declared(lesions, columns.LESION)


def _with_reference_tables(package: Package, draft: Draft) -> Package:
    from lesionscore.inputs.tables.case_table import read_package_cases, unclear_positives
    from lesionscore.inputs.tables.lesion_geometry import fitted_to_table
    from lesionscore.inputs.tables.lesion_table import read_lesions, unreviewed

    problems = Problems()
    cases = package.cases
    if draft.cases_file:
        cells = _cells(draft.cases_file, draft.cases_table())
        with_lesions = set(draft.lesions_table()["case_id"])
        predicted = {case for case, row in draft.cases.items() if ROW not in row}
        cases, fatal = read_package_cases(
            cells, needs_status=False, sure_cases=with_lesions | predicted
        )
        problems += [*fatal, *cells.problems, *unclear_positives(cells)]
        cases = columns.with_declared(cases, columns.REFERENCE_CASE)
    if (found := _found_in_masks(draft)) is not None:
        problems.raise_any()
        lesions = found.drop("confidence").with_columns(primary=False, ignore=False)
        return replace(package, cases=cases, lesions=lesions)
    cells = _cells(draft.name, draft.lesions_table())
    track = fitted_to_table(as_lesion_track(draft.track), cells)
    lesions, fatal = read_lesions(cells, track, package.files, predicted=False)
    problems += [*fatal, *cells.problems]
    problems += unreviewed(draft.name, lesions.filter(~pl.col("ignore")))
    problems.raise_any()
    return replace(package, rules=track.rules, cases=cases, lesions=lesions)


def _with_predicted_tables(submission: Submission, draft: Draft, track: LesionTrack) -> Submission:
    from lesionscore.inputs.tables.case_table import read_delivered_cases
    from lesionscore.inputs.tables.lesion_table import read_lesions

    file = pl.lit(draft.name)
    if (found := _found_in_masks(draft)) is not None:
        cases = submission.cases.with_columns(file=file)
        return replace(submission, cases=cases, lesions=found.with_columns(file=file))
    cells = _cells(draft.name, draft.lesions_table())
    lesions, fatal = read_lesions(cells, track, submission.files, predicted=True)
    cases = submission.cases
    invalid_cases = list(cells.problems)
    if draft.cases_file and draft.cases:
        cells = _cells(draft.cases_file, draft.cases_table())
        cases, of_cases = read_delivered_cases(cells)
        fatal += of_cases
        invalid_cases += cells.problems
    fatal.raise_any()
    return replace(
        submission,
        cases=columns.with_declared(cases, columns.CASE_ANSWERS).with_columns(file=file),
        lesions=lesions.with_columns(file=file),
        voiding=invalid_cases,
    )
