"""Packages and submissions that have passed their gates, as typed tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import msgspec
import polars as pl

from lesionscore.errors import Problem
from lesionscore.formats.bundles import load_bundle, save_bundle
from lesionscore.formats.files import content_sha256
from lesionscore.inputs.manifests import PackageManifest, SubmissionManifest, set_of
from lesionscore.rules.model import Rules

SHAPES = pl.Schema(
    {"row": pl.Int64, "x": pl.Float64, "y": pl.Float64, "z": pl.Float64, "volume": pl.Float64}
    | {"size": pl.Float64, "at_edge": pl.Boolean, "outline": pl.String}
)


@dataclass(frozen=True, kw_only=True)
class Contents:
    root: Path
    files: dict[str, tuple[str, str]]  # by name: its path as the disk spells it, and its SHA-256
    cases: pl.DataFrame
    lesions: pl.DataFrame
    bone: pl.DataFrame
    masks: dict[str, str]  # each case's label map
    structures: dict[str, dict[str, str]]  # each structure's mask for each case
    notes: list[str]

    @property
    def sha256(self) -> str:
        return content_sha256({name: digest for name, (_, digest) in self.files.items()})

    def save(self, folder: Path) -> None:
        parts = {name: value for name, value in vars(self).items() if name != "root"}
        tables = {name: value for name, value in parts.items() if isinstance(value, pl.DataFrame)}
        save_bundle(
            folder, {name: value for name, value in parts.items() if name not in tables}, tables
        )

    @classmethod
    def load(cls, folder: Path, root: Path) -> Self:
        note, tables, _ = load_bundle(folder)
        typed: dict[str, Any] = {
            part.name: msgspec.convert(note[part.name], part.type)
            for part in fields(cls)
            if part.name in note
        }
        typed.update(tables)
        return cls(root=root, **typed)


@dataclass(frozen=True, kw_only=True)
class Package(Contents):
    name: str
    manifest: PackageManifest
    rules: Rules

    @property
    def set(self) -> str:
        return set_of(self.name, self.manifest.split)


@dataclass(frozen=True, kw_only=True)
class Submission(Contents):
    manifest: SubmissionManifest
    duplicates: pl.DataFrame
    voiding: list[Problem]  # each makes its case invalid (GEN-7)
    withdrawn: list[str] = field(default_factory=list)
    by_reader: bool = (
        False  # a reader standing in for a model, whom the rules of delivery do not bind
    )


def file_table(
    root: Path, files: Mapping[str, Path], hashes: Mapping[str, str]
) -> dict[str, tuple[str, str]]:
    return {name: (path.relative_to(root).as_posix(), hashes[name]) for name, path in files.items()}


def unknown_cases(
    file: str, rows: Iterable[tuple[str, int]], known: Iterable[str]
) -> list[Problem]:
    """A problem for each (case, row), naming the case that a spreadsheet may have made it from."""
    alike = {case.lstrip("0").casefold(): case for case in known}

    def fix(case: str) -> str:
        meant = alike.get(case.lstrip("0").casefold().removesuffix(".0"))
        return (
            f"ids are text; write {meant!r} if that is meant"
            if meant
            else "correct the id, or add the case to the package"
        )

    return [
        Problem("unknown_case", file, "the package has no such case", fix(case), row, case)
        for case, row in rows
    ]


def strangers(
    file: str, table: pl.DataFrame, known: pl.Series, column: str = "case_id"
) -> list[Problem]:
    rows = table.filter(~pl.col(column).is_in(known.implode())).unique(
        column, keep="first", maintain_order=True
    )
    return unknown_cases(file, rows.select(column, "row").iter_rows(), known) if len(rows) else []


def stray_masks(
    masks: Mapping[str, str], structures: Mapping[str, Mapping[str, str]], known: pl.Series
) -> list[Problem]:
    cases = set(known)
    strays = [
        (case, file)
        for files in (masks, *structures.values())
        for case, file in files.items()
        if case not in cases
    ]
    return [problem for case, file in strays for problem in unknown_cases(file, [(case, 0)], cases)]


def with_shapes(lesions: pl.DataFrame, shapes: pl.DataFrame) -> pl.DataFrame:
    """Add what was measured on each row's mask. Its centre replaces any that the row gave."""
    joined = lesions.join(shapes, "row", "left", maintain_order="left")
    return joined.with_columns(
        pl.coalesce(f"{axis}_right", axis).alias(axis) for axis in "xyz"
    ).drop("x_right", "y_right", "z_right")
