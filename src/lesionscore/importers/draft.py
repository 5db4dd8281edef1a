"""A package or a submission in the making. Every importer fills one."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.documents import yaml_text
from lesionscore.formats.files import write_atomically
from lesionscore.formats.tables import write_csv
from lesionscore.inputs.manifests import (
    FORMAT,
    PACKAGE_FILE,
    SUBMISSION_FILE,
    PackageName,
    SubmissionManifest,
    as_manifest,
    parse_name,
)
from lesionscore.inputs.opening import submission_alone
from lesionscore.inputs.package import seal_package
from lesionscore.spelling import folded, spelt
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import Rulebook

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap

# A row of a table in the making. An importer may fill in any column.
Row = dict[str, object]
DROP, IGNORE, ANY = "drop", "ignore", "*"


@dataclass(frozen=True)
class Target:
    """What to make: with a `model`, a submission, and otherwise a package."""

    track: Track
    out: Path
    model: str | None = None
    team: str = "unnamed"
    labels: str = "v1"
    guideline: str = "unstated"
    set: str = "validation"
    reviewed: bool = False
    spacing: tuple[float, ...] = ()
    # The source's class names to ours, `drop` or `ignore`.
    names: Mapping[str, str] = field(default_factory=dict)
    into: str | None = None  # the column that those classes go to
    constants: Mapping[str, str] = field(default_factory=dict)
    rulebook: Rulebook = field(default_factory=Rulebook)

    def manifest(self, units: str) -> tuple[str, str, dict[str, str]]:
        """The folder's name, and its manifest's name and entries."""
        units = "px" if self.track.units == "px" else units
        fields = {"track": self.track.name, "rules": self.track.rules.version}
        if self.model:
            fields |= {"team": self.team, "model": self.model, "set": self.set, "units": units}
            as_manifest(fields, SubmissionManifest, "the options")
            return f"{self.track.name}_{self.team}_{self.model}", SUBMISSION_FILE, fields
        split, _, suffix = self.set.partition("-")
        name = str(
            PackageName(
                self.track.name,
                self.track.rules.version,
                self.labels,
                suffix or None,
                self.track.rules.number,
            )
        )
        parse_name(name)
        return (
            name,
            PACKAGE_FILE,
            fields
            | {"labels": self.labels, "guideline": self.guideline, "split": split, "units": units},
        )


def file_stem(case: str) -> str:
    """The case's id, if it is safe as a file name. Raises `Rejected` if not.

    >>> file_stem("case-001")
    'case-001'
    """
    if not case or re.search(r'[/\\:*?"<>|\x00-\x1f]|^\.|^~\$', case) or len(case.encode()) > 200:
        raise Rejected(
            [
                Problem(
                    "schema",
                    "masks",
                    "the case's id cannot be a file name",
                    "rename the case",
                    case=case,
                )
            ]
        )
    return case


class Draft:
    """The cases, lesions, notes and problems that an importer has collected so far."""

    def __init__(self, target: Target, folder: Path) -> None:
        self.target = target
        self.folder = folder
        self.cases: dict[str, Row] = {}
        self.lesions: list[Row] | pl.DataFrame = []
        self.lists_its_cases = True  # otherwise it names only those that have a row (GEN-6)
        self.notes: list[str] = []
        self.entries: dict[str, object] = {}  # for the manifest; each needs its format 2
        self.problems = Problems()
        self.result = folder
        # A source table's name, and its row for each lesion.
        self.source: tuple[str, list[int]] | None = None
        self._classes = Counter[tuple[str, str]]()
        self._in_case = Counter[str]()

    def add_case(self, case: str, file: object = "") -> None:
        """List a case. Raises `Rejected` if it is already listed."""
        if case in self.cases:
            raise Rejected(
                [
                    Problem(
                        "schema",
                        str(file),
                        "another file or image has the same name",
                        "rename one",
                        case=case,
                    )
                ]
            )
        self.cases[case] = {"case_id": case}
        if not self.target.model:
            columns = ("spacing_x", "spacing_y", "spacing_z")
            self.cases[case].update(zip(columns, self.target.spacing, strict=False))

    def meaning(self, name: str) -> str:
        """What a source's class or segment name becomes."""
        names = self.target.names
        meant = names.get(name, IGNORE if name == "__ignore__" else names.get(ANY, name))
        if meant == IGNORE and (self.target.model or not self.target.track.has_lesions):
            meant = DROP
        self._classes[name, meant] += 1
        return meant

    def add_lesion(self, case: str, meaning: str | None = None, **columns: object) -> None:
        """Add a lesion, numbered from 1 within its case. `meaning` is its class or `ignore`."""
        assert isinstance(self.lesions, list)
        self._in_case[case] += 1
        if meaning == IGNORE:
            columns["ignore"] = True
        elif meaning is not None:
            columns[self.class_column] = meaning
        self.lesions.append({"case_id": case, "lesion_id": self._in_case[case], **columns})

    def add_own_mask(self, case: str, labels: "LabelMap") -> str:
        """Write the next lesion's own mask, and give its path."""
        return write_mask(
            self.folder, f"lesion_masks/{file_stem(case)}/{self._in_case[case] + 1}", labels
        )

    @property
    def class_column(self) -> str:
        """The column that the source's class names go to."""
        named = (
            name
            for name, attribute in self.target.track.rules.attributes.items()
            if attribute.kind == "name"
        )
        return self.target.into or next(named, "source_class")

    def check_classes(self) -> None:
        """Note what each class name became, and add a problem if the track lacks it."""
        attribute = self.target.track.rules.attributes.get(self.class_column)
        for (name, meant), count in sorted(self._classes.items()):
            self.notes.append(f"{name} → {meant}: {count}")
            if (
                attribute
                and attribute.classes
                and meant not in (DROP, IGNORE)
                and not spelt(meant, attribute.spellings())
            ):
                fix = (
                    f"add --map '{name}=CLASS' with {DROP}, {IGNORE} "
                    f"or one of {', '.join(attribute.classes)}"
                )
                self.problems.append(
                    Problem("schema", "the source", f"{meant!r} is not a {self.class_column}", fix)
                )

    def check_names(self) -> None:
        """Note each --map name that the source lacks.

        Only a near match is a problem, since a model may never have predicted that class.
        """
        seen = {name for name, _ in self._classes}
        for name in sorted(self.target.names.keys() - seen - {ANY}):
            if meant := next(
                (other for other in sorted(seen) if folded(other) == folded(name)), None
            ):
                self.problems.append(
                    Problem("schema", "--map", f"the source has no {name!r}", f"write {meant!r}")
                )
            self.notes.append(f"--map names {name!r}, which the source does not have.")

    def in_source(self, problem: Problem) -> Problem:
        """The user never sees our table, so a problem in it points to theirs."""
        if self.source is None or problem.file != "lesions.csv":
            return problem
        name, rows = self.source
        return replace(
            problem, file=name, row=rows[problem.row - 2] if 1 < problem.row < len(rows) + 2 else 0
        )

    def write_tables(self) -> None:
        """Write `cases.csv` and, on a track with lesions, `lesions.csv`."""
        target = self.target
        status = "reviewed" if target.reviewed else "annotated"
        if not self.cases:
            raise refusal("the source", "it holds no case", "check the path")
        cases = pl.DataFrame(list(self.cases.values()), infer_schema_length=None)
        is_reference_map = not target.model and not target.track.has_lesions
        if is_reference_map:
            cases = cases.with_columns(status=pl.coalesce(pl.col("^status$"), pl.lit(status)))
        if self.lists_its_cases or not target.model:
            write_csv(self.folder / "cases.csv", cases)
        if not target.track.has_lesions:
            self.notes.append(f"{len(cases)} cases.")
            return
        rows = (
            self.lesions
            if isinstance(self.lesions, pl.DataFrame)
            else pl.DataFrame(self.lesions, infer_schema_length=None)
        )
        rows = rows.with_columns(
            **{name: pl.lit(value) for name, value in target.constants.items()}
        )
        if not target.model:
            rows = rows.drop("confidence", strict=False)
            if "status" not in rows.columns:
                rows = rows.with_columns(status=pl.lit(status))
        elif "confidence" not in rows.columns or (len(rows) and rows["confidence"].is_null().all()):
            rows = rows.with_columns(confidence=1.0)
            self.notes.append("The source has no confidences, so each is 1.")
        write_csv(
            self.folder / "lesions.csv",
            rows if "case_id" in rows.columns else pl.DataFrame(schema=["case_id", "lesion_id"]),
        )
        self.notes.append(f"{len(self.lesions)} lesions in {len(cases)} cases.")


def write_mask(folder: Path, stem: str, labels: "LabelMap") -> str:
    """Write a label map in a format that suits its grid. Returns its path within `folder`."""
    from lesionscore.formats.itk_volumes import write_labels

    if labels.grid.placed:
        name = f"{stem}.nii.gz"
    elif labels.grid.size[2] == 1:
        name = f"{stem}.png"
    else:
        name = f"{stem}.tif"
    write_labels(folder / name, labels)
    return name


@contextmanager
def drafting(target: Target, runner: Runner, units: str = "mm") -> Iterator[Draft]:
    """Give a draft to fill. Then check it, seal a reviewed package, and move it into place."""
    name, manifest_file, fields = target.manifest(units)
    if (target.out / name).exists():
        raise WrongUsage(
            f"{target.out / name} already exists. Choose another version, model or --out."
        )
    target.out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".importing-", dir=target.out) as scratch:
        draft = Draft(target, Path(scratch, name).resolve())
        draft.folder.mkdir()
        yield draft
        entries = draft.entries | {"format": FORMAT} if draft.entries else {}
        write_atomically(draft.folder / manifest_file, yaml_text(fields | entries))
        draft.check_classes()
        draft.check_names()
        draft.problems.raise_any()
        draft.write_tables()
        _gate(draft, runner)
        draft.result = draft.folder.rename(target.out / name)


def _gate(draft: Draft, runner: Runner) -> None:
    if draft.target.model:
        invalid_cases = submission_alone(draft.folder, draft.target.rulebook).voiding
        draft.notes += [f"Invalid case: {draft.in_source(problem)}" for problem in invalid_cases]
        return
    try:
        seal_package(draft.folder, runner, draft.target.rulebook)
        draft.notes.append("It is sealed.")
    except Rejected as rejected:
        waiting = ("unreviewed_lesion", "primary_lesion")
        Problems(
            draft.in_source(problem) for problem in rejected.problems if problem.code not in waiting
        ).raise_any()
        if "primary_lesion" in rejected.codes:
            draft.notes.append("Each case with several lesions needs one marked `primary`.")
        if "unreviewed_lesion" in rejected.codes and draft.target.reviewed:
            cause = "its own status column says that it is not reviewed, against --reviewed"
            fix = "have it reviewed; or leave that column out, if it is out of date"
            unreviewed = (each for each in rejected.problems if each.code == "unreviewed_lesion")
            raise Rejected(
                replace(draft.in_source(each), cause=cause, fix=fix) for each in unreviewed
            ) from None
        if "unreviewed_lesion" in rejected.codes:
            draft.notes.append(
                "It is not marked reviewed. After review, set `status` to reviewed; "
                "if it has been reviewed, import with --reviewed."
            )
        draft.notes.append("Then run `lesionscore seal`.")
