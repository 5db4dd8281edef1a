"""What the `quick` commands share: a package and a submission in memory, with no version."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from lesionscore.errors import Problem, Problems, WrongUsage, refusal
from lesionscore.formats.files import composed
from lesionscore.formats.mask_folders import folds_of, label_maps_in
from lesionscore.formats.mask_names import SUFFIXES, passed_over, structures_in, suffix_of
from lesionscore.formats.nnunet import FOLDS
from lesionscore.inputs.contents import Package, StoredFile, Submission
from lesionscore.inputs.manifests import PackageManifest, SubmissionManifest
from lesionscore.inputs.reading import IGNORED_AMONG_LESIONS, LooseReading
from lesionscore.matching import columns
from lesionscore.rules.model import Rules

UNVERSIONED = "unversioned"
LOGS = (".log", ".txt")
Structures = dict[str, dict[str, Path]]


@dataclass(frozen=True)
class FolderLayout:
    """How the two folders name their files, as patterns with {case}; and which cases to take."""

    reference_name: str | None = None
    prediction_name: str | None = None
    predicted_only: bool = False  # a reference without a prediction is left out, and not missed


@dataclass(frozen=True)
class LooseFolders:
    """Two folders of masks, paired by file name without extension."""

    references: dict[str, Path]
    predictions: dict[str, Path]
    notes: list[str]
    # With one folder a case: the reference's files and the prediction's, by structure and case.
    structures: tuple[Structures, Structures] | None = None
    left_out: int = 0

    @classmethod
    def read(
        cls,
        reference: Path,
        prediction: Path,
        layout: FolderLayout,
        *,
        with_structures: bool = False,
    ) -> "LooseFolders":
        """Having no pair at all is a mistake, and not a score of 0."""
        if with_structures and not layout.reference_name and (ours := structures_in(reference)):
            if layout != FolderLayout():
                raise WrongUsage(
                    "The reference has a file for each structure, so both sides must be laid out "
                    "alike. For one label map a case, give --reference-name too."
                )
            return cls._of_structures(ours, prediction)
        if not layout.reference_name and (inner := structures_in(reference)):
            fix = f"name the label map, as in --reference-name '{{case}}/{next(reversed(inner))}'"
            raise refusal(reference, "it has a folder for each case", fix)
        references = label_maps_in(reference, layout.reference_name)
        predictions = label_maps_in(prediction, layout.prediction_name, required=False)
        if not predictions:
            inner = structures_in(prediction)
            cause = (
                "it has a folder for each case, and the reference has a file"
                if inner
                else "it holds no mask"
            )
            raise refusal(
                prediction, cause, "give one file a case; --prediction-name can say where it lies"
            )
        unpredicted, folds = references.keys() - predictions.keys(), len(folds_of(prediction))
        _refuse_unread(prediction, unpredicted)
        notes = pairing_notes(references, predictions, prediction)
        left_out = len(unpredicted) if layout.predicted_only else 0
        if left_out:
            references = {case: path for case, path in references.items() if case in predictions}
            notes = [f"{left_out} references have no prediction, and are left out."]
            notes += pairing_notes(references, predictions, prediction)
        elif unpredicted and 0 < folds < FOLDS:
            cause = f"it has {folds} of {FOLDS} folds, and {len(unpredicted)} cases are in none"
            raise refusal(prediction, cause, "to score only its cases, give --predicted-only")
        for folder, pattern in (
            (reference, layout.reference_name),
            (prediction, layout.prediction_name),
        ):
            notes += [] if pattern else passed_over(folder)
        return cls(references, predictions, notes, left_out=left_out)

    @classmethod
    def _of_structures(cls, ours: Structures, prediction: Path) -> "LooseFolders":
        theirs = structures_in(prediction)
        if not any(files.keys() & theirs.get(name, {}).keys() for name, files in ours.items()):
            case, path = next(iter(next(iter(ours.values())).items()))
            cause = f"no file has the folder and name of a reference, such as {case}/{path.name}"
            raise refusal(prediction, cause, "lay out both sides alike", code="unknown_case")
        notes = [
            f"no reference has {name}, so it is not scored" for name in theirs if name not in ours
        ]
        notes += [
            f"{case}/{path.name} has no prediction, and is scored against an empty one"
            for name, files in ours.items()
            for case, path in files.items()
            if case not in theirs.get(name, {})
        ]
        return cls({}, {}, notes, (ours, theirs))

    @property
    def cases(self) -> list[str]:
        """The reference's cases."""
        return sorted(set(self.references).union(*(self.structures or [{}])[0].values()))

    def with_structures(
        self, package: Package, submission: Submission
    ) -> tuple[Package, Submission]:
        """Both sides with their structures' files."""
        assert self.structures
        cases = set(self.cases)

        def stored(structures: Structures) -> dict[str, Any]:
            files: dict[str, StoredFile] = {}
            names = {}
            for name, paths in structures.items():
                kept = {case: path for case, path in paths.items() if case in cases}
                own, names[name] = _files(kept, depth=3)
                files |= own
            return {"files": files, "structures": names}

        ours, theirs = map(stored, self.structures)
        return replace(package, **ours), replace(submission, **theirs)

    @property
    def paired(self) -> dict[str, Path]:
        """The predictions that have a reference."""
        return {case: path for case, path in self.predictions.items() if case in self.references}

    @property
    def counts(self) -> dict[str, int]:
        """Of the files that are not scored."""
        left_out = {"references_left_out": self.left_out} if self.left_out else {}
        return {"predictions_without_reference": len(self.unpaired), **left_out}

    @property
    def unpaired(self) -> list[str]:
        """The cases that have a prediction and no reference."""
        predicted = set(self.predictions).union(*(self.structures or [{}])[-1].values())
        return sorted(predicted - set(self.cases))


def _refuse_unread(folder: Path, without_prediction: Collection[str]) -> None:
    """A prediction in a format that is not read must not count as missing."""
    cause, fix = "masks are not read in this format", f"save it as {', '.join(SUFFIXES)}"
    Problems(
        Problem("schema", loose_name(path), cause, fix, case=case)
        for path in (sorted(folder.iterdir()) if without_prediction else ())
        for case in {composed(name) for name in (path.name, path.stem, Path(path.stem).stem)}
        if case in without_prediction and not suffix_of(path.name) and path.suffix not in LOGS
    ).raise_any()


def pairing_notes(
    references: Mapping[str, Path], predictions: Mapping[str, Path], folder: Path
) -> list[str]:
    """Name each file without a partner. Having no pair at all is a mistake, and not a score."""
    if predictions and not references.keys() & predictions.keys():
        cause = (
            f"no file has a reference's name (it has {next(iter(predictions))!r}; "
            f"a reference is {next(iter(references))!r})"
        )
        fix = (
            f"give each pair one name; or say how they differ: {_patterns(references, predictions)}"
        )
        raise refusal(folder, cause, fix, code="unknown_case")
    missed = (path for case, path in references.items() if case not in predictions)
    unscored = (path for case, path in predictions.items() if case not in references)
    return [
        *(f"{path.name} has no prediction, and counts as missed" for path in missed),
        *(f"{path.name} has no reference, and is not scored" for path in unscored),
    ]


def _patterns(references: Collection[str], predictions: Collection[str]) -> str:
    """The option that would pair two sides, where one's names hold the other's.

    >>> _patterns(["a1", "a2"], ["pred_a1", "pred_a2"])
    "--prediction-name 'pred_{case}'"
    """
    sides = ("prediction", predictions, references), ("reference", references, predictions)
    for side, longer, shorter in sides:
        name = min(longer)
        if case := max((each for each in shorter if each in name), key=len, default=None):
            return f"--{side}-name '{name.replace(case, '{case}', 1)}'"
    return "see --reference-name and --prediction-name"


def read_cases_file(path: Path, encoding: str | None) -> pl.DataFrame:
    """The table that `--cases` names. It is read as a package's is."""
    from lesionscore.formats.cells import Cells
    from lesionscore.formats.table_files import read_table
    from lesionscore.inputs.case_table import read_package_cases, unclear_positives

    cells = Cells(read_table(path, ["case_id"], encoding))
    cases, fatal = read_package_cases(cells, needs_status=False)
    Problems([*fatal, *cells.problems, *unclear_positives(cells)]).raise_any()
    return cases


def loose_cases(
    ids: Sequence[str],
    path: Path | None,
    encoding: str | None = None,
    spacing: Sequence[float] = (),
    predicted: Collection[str] = (),
) -> tuple[pl.DataFrame, list[str]]:
    """The reference's cases in their order, with what a cases table says of each; and any notes.

    `spacing` stands for the cases that the table gives none. `predicted` names the cases that have
    a prediction and no reference.
    """
    cases, notes = pl.DataFrame({"case_id": ids}, {"case_id": pl.String}), []
    if path:
        table = read_cases_file(path, encoding)
        spare = sorted(set(table["case_id"]) - set(ids))
        refuse_disagreement(path.name, table, ids, [case for case in spare if case in predicted])
        cases = cases.join(table, "case_id", maintain_order="left")
        if spare:
            notes.append(f"{path.name}: {len(spare)} cases have no reference, such as {spare[0]}")
    cases = columns.with_declared(cases, columns.REFERENCE_CASE)
    if spacing:
        axes = zip(("spacing_x", "spacing_y", "spacing_z"), spacing, strict=False)
        cases = cases.with_columns(pl.col(name).fill_null(step) for name, step in axes)
    return cases, notes


def refuse_disagreement(
    file: str, table: pl.DataFrame, ids: Sequence[str], without_reference: list[str]
) -> None:
    """A cases table must have a row for each case, and none for a prediction alone."""
    from lesionscore.inputs.unknown_cases import loosely

    listed, problems = set(table["case_id"]), Problems()
    alike = {loosely(case): case for case in listed}
    for case in ids:
        if case not in listed:
            fix = "add its row; the id of a file is its name without the extension"
            if loosely(case) in alike:
                fix = f"ids are text, and the table has {alike[loosely(case)]!r}"
            problems.append(
                Problem("unknown_case", file, "it has no row for this case", fix, case=case)
            )
    for case in without_reference:
        cause = "it lists a case that has a prediction but no reference"
        fix = "if the case has no lesion, give it an empty reference; otherwise remove its row"
        problems.append(Problem("unknown_case", file, cause, fix, case=case))
    problems.raise_any()


def loose_name(path: Path, depth: int = 2) -> str:
    """A loose file in a message. Its folder tells the two sides apart."""
    return "/".join(path.parts[-depth:])


def _files(
    paths: Mapping[str, Path], depth: int = 2
) -> tuple[dict[str, StoredFile], dict[str, str]]:
    """Loose files are never kept, so nothing needs their hashes."""
    names = {case: loose_name(path, depth) for case, path in paths.items()}
    if len(set(names.values())) < len(names):
        return _files(paths, depth + 1)
    return {names[case]: StoredFile(str(path), str(path)) for case, path in paths.items()}, names


def loose_package(
    rules: Rules,
    cases: pl.DataFrame,
    lesions: pl.DataFrame | None = None,
    masks: Mapping[str, Path] | None = None,
    reading: LooseReading | None = None,
    regions: dict[str, list[int]] | None = None,
) -> Package:
    """A package that no folder holds."""
    files, names = _files(masks or {})
    ignore = reading.ignore if reading else None
    if reading and reading.splitting and ignore is not None:
        ignore = IGNORED_AMONG_LESIONS
    manifest = PackageManifest(
        track=rules.track,
        rules=rules.version,
        labels="",
        guideline="",
        split="validation",
        ignore_label=ignore,
        regions=regions or {},
    )
    flags = {"primary": pl.Boolean, "ignore": pl.Boolean}
    return Package(
        root=Path(),
        files=files,
        masks=names,
        cases=cases,
        lesions=pl.DataFrame(schema={**columns.LESION, **flags}) if lesions is None else lesions,
        loose=reading or LooseReading(is_reference=True),
        name=UNVERSIONED,
        manifest=manifest,
        rules=rules,
    )


def loose_submission(
    rules: Rules,
    lesions: pl.DataFrame | None = None,
    masks: Mapping[str, Path] | None = None,
    reading: LooseReading | None = None,
    delivered: Sequence[str] = (),
    threshold: float | None = None,
) -> Submission:
    """A submission that no folder holds. `delivered` lists cases for which it found nothing."""
    files, names = _files(masks or {})
    manifest = SubmissionManifest(
        track=rules.track, rules=rules.version, team="", model="", threshold=threshold
    )
    cases = pl.DataFrame({"case_id": delivered}, {"case_id": pl.String})
    return Submission(
        root=Path(),
        files=files,
        masks=names,
        cases=columns.with_declared(cases, columns.CASE_ANSWERS),
        lesions=pl.DataFrame(schema=dict(columns.LESION)) if lesions is None else lesions,
        loose=reading or LooseReading(is_reference=False),
        manifest=manifest,
        duplicates=pl.DataFrame(schema=dict(columns.CLAIMED_DUPLICATE)),
    )
