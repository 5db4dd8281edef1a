"""Packages and submissions that have passed their gates, as typed tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import polars as pl

from lesionscore.errors import Problem
from lesionscore.formats.bundles import load_bundle, save_bundle
from lesionscore.formats.files import content_sha256
from lesionscore.geometry.boxes import POINT
from lesionscore.inputs.manifests import PackageManifest, SubmissionManifest, set_of
from lesionscore.inputs.mask_reading import MaskReading
from lesionscore.matching.columns import LESION
from lesionscore.matching.outcomes import MAIN_TASK
from lesionscore.rules.model import Rules
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import track_for

SUBTASK = "subtask."
# The tables of a track that has no lesions.
NO_PREDICTIONS = pl.DataFrame(schema=dict(LESION))
NO_LESIONS = pl.DataFrame(
    schema={**LESION, "primary": pl.Boolean, "ignore": pl.Boolean, "diameter_mm": pl.Float64}
)


class StoredFile(NamedTuple):
    """A file's path from the root of its package or submission, and its hash."""

    path: str  # as the disk spells it
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What both sides have. `matching.columns` declares the tables."""

    root: Path
    files: dict[str, StoredFile]
    cases: pl.DataFrame
    lesions: pl.DataFrame
    subtasks: dict[str, pl.DataFrame] = field(default_factory=dict)
    masks: dict[str, str] = field(default_factory=dict)  # each case's label map
    structures: dict[str, dict[str, str]] = field(default_factory=dict)  # by name, then by case
    notes: list[str] = field(default_factory=list)
    # For each case whose masks were already read, the key of their compact form in the cache.
    decoded: dict[str, str] = field(default_factory=dict)
    # For each case, the labels to change so that each name has one number on both sides.
    renumbered: dict[str, dict[int, int]] = field(default_factory=dict)
    # Where label maps meet structures: for each case, the labels of each structure in its map.
    parts: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    # Only for plain files that are scored from a draft: the options that say how to read them.
    loose: MaskReading | None = None
    # Likewise: the structures that are scored together under a name, and those not scored alone.
    unions: dict[str, list[str]] = field(default_factory=dict)
    unscored: list[str] = field(default_factory=list)

    @property
    def sha256(self) -> str:
        return content_sha256({name: file.sha256 for name, file in self.files.items()})

    @property
    def tasks(self) -> dict[str, pl.DataFrame]:
        """Every table of lesions, by its task."""
        return {MAIN_TASK: self.lesions, **self.subtasks}

    def save(self, folder: Path) -> None:
        """Keep it for a later stage."""
        parts = {
            part.name: getattr(self, part.name) for part in fields(self) if part.name != "root"
        }
        tables = {SUBTASK + name: table for name, table in parts.pop("subtasks").items()}
        tables |= {name: part for name, part in parts.items() if isinstance(part, pl.DataFrame)}
        save_bundle(folder, {name: parts[name] for name in parts if name not in tables}, tables)

    @classmethod
    def load(cls, folder: Path, root: Path) -> Self:
        """What `save` kept, with its files under `root`."""
        note, tables, _ = load_bundle(folder)
        parts: dict[str, Any] = {
            part.name: tables.pop(part.name)
            if part.name in tables
            else msgspec.convert(note[part.name], part.type, str_keys=True)
            for part in fields(cls)
            if part.name not in ("root", "subtasks")
        }
        subtasks = {name.removeprefix(SUBTASK): table for name, table in tables.items()}
        return cls(root=root, subtasks=subtasks, **parts)


@dataclass(frozen=True, kw_only=True)
class Package(Contents):
    """A reference package that has been read: its contents, manifest and rules."""

    name: str
    manifest: PackageManifest
    rules: Rules
    class_ids: dict[int, str] = field(default_factory=dict)  # where its plain files have them

    @property
    def set(self) -> str:
        return set_of(self.name, self.manifest.split)

    @cached_property
    def track(self) -> Track:
        return track_for(self.rules)


@dataclass(frozen=True, kw_only=True)
class Submission(Contents):
    """One model's predictions, as read. `voiding` holds the problems that make cases invalid."""

    manifest: SubmissionManifest
    duplicates: pl.DataFrame
    voiding: list[Problem] = field(default_factory=list)  # each makes its case invalid (GEN-7)
    is_strict: bool = False  # its files are held to a strict layout
    departures: list[Problem] = field(default_factory=list)  # from that
    unused_columns: list[str] = field(default_factory=list)
    case_files: list[str] = field(default_factory=list)  # in the competition's layout
    withdrawn: list[str] = field(default_factory=list)  # its cases that the package does not have
    # GEN-6: whether it says which cases were processed. If it does not, it delivers every case.
    lists_its_cases: bool = True
    written_classes: dict[str, list[str]] = field(default_factory=dict)  # as in its plain files
    missing_cases: int = 0  # known only after a check against its package
    by_reader: bool = False  # a reader stands in for the model, so no rule of delivery binds it


def file_table(
    root: Path, files: Mapping[str, Path], hashes: Mapping[str, str]
) -> dict[str, StoredFile]:
    """Each file's path and hash, by its name."""
    return {
        name: StoredFile(path.relative_to(root).as_posix(), hashes[name])
        for name, path in files.items()
    }


def with_shapes(lesions: pl.DataFrame, shapes: pl.DataFrame) -> pl.DataFrame:
    """Add what was measured on each row's mask. Its centre replaces any that the row gave."""
    joined = lesions.join(shapes, "row", "left", suffix="_measured", maintain_order="left")
    centres = (pl.coalesce(f"{axis}_measured", axis).alias(axis) for axis in POINT)
    return joined.with_columns(centres).drop(f"{axis}_measured" for axis in POINT)
