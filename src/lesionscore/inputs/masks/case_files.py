"""Which mask files make up one side of a case. It is light, so cached work loads no image code."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from lesionscore.execution import Runner
from lesionscore.inputs.contents import Contents, StoredFile, Submission
from lesionscore.inputs.manifests import PackageManifest
from lesionscore.inputs.mask_reading import MaskReading
from lesionscore.matching.columns import REFERENCE_CASE, with_declared
from lesionscore.tracks.base import Track
from lesionscore.tracks.regions import RegionTrack

WHOLE = ""  # the label map itself, which a track without lesions scores as regions


class LesionSource(NamedTuple):
    """A lesion's label in the case's label map, or its own file, or its label in that file."""

    label: int | None
    file: str | None


class Shape(msgspec.Struct, omit_defaults=True):
    """What is measured on one lesion's mask. See `matching.columns.SHAPE`."""

    x: float
    y: float
    z: float
    volume: float
    dimensions: int
    size: float | None = None
    at_edge: bool | None = None
    outline: str | None = None
    is_ignored: bool | None = None


@dataclass(frozen=True)
class CaseFiles:
    """One case's mask files on one side, and how to read them."""

    case_id: str
    root: Path
    files: dict[str, StoredFile] = field(default_factory=dict)
    label_map: str | None = None
    lesions: list[LesionSource] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)  # each lesion's row in its table
    regions: dict[str, str] = field(default_factory=dict)
    renumbered: dict[int, int] = field(default_factory=dict)
    parts: dict[str, list[int]] = field(default_factory=dict)  # the regions that share one file
    unions: dict[str, list[str]] = field(default_factory=dict)
    unscored: list[str] = field(default_factory=list)
    is_delivery: bool = False
    loose: MaskReading | None = None
    decoded_key: str | None = None
    decoded: bytes | None = None

    def path(self, name: str) -> Path:
        """Where the file with this name is on disk."""
        return self.root / self.files[name].path

    @property
    def content(self) -> object:
        """All that a result depends on. The folder and the order of rows are not part of it."""
        sources = (
            self.files,
            self.label_map,
            self.lesions,
            self.regions,
            sorted(self.renumbered.items()),
            *(self.parts, self.unions, self.unscored),
        )

        return self.case_id, *sources, self.is_delivery, self.loose

    def with_decoded(self, runner: Runner) -> "CaseFiles":
        """With its masks in their compact form, if an earlier step has read them."""
        return replace(self, decoded=runner.bulk(self.decoded_key)) if self.decoded_key else self


@dataclass(frozen=True)
class CaseSetting:
    """What the package's cases table says about reading a case's masks."""

    spacing: tuple[float, ...] | None
    frames: list[int] | None
    in_pixels: bool = False  # the reference's boxes and polygons count from the picture's corner
    ignore_label: int | None = None
    padding: tuple[int, int, int] = (0, 0, 0)  # the voxels that were added before the first
    regions: dict[str, list[int]] = field(default_factory=dict)  # as the package names them
    images: list[str] | None = None  # THY-10


def case_settings(
    cases: pl.DataFrame, manifest: PackageManifest | None = None, *, in_pixels: bool = False
) -> Iterator[tuple[str, CaseSetting]]:
    """Each case's id and setting."""
    has_no_spacing = bool(manifest and manifest.has_images and manifest.units == "px")
    ignore_label, regions = (manifest.ignore_label, manifest.regions) if manifest else (None, {})
    cases = with_declared(cases, {"images": REFERENCE_CASE["images"]})
    columns = cases.select("case_id", "spacing_x", "spacing_y", "spacing_z", "frames", "images")
    for case, x, y, z, frames, images in columns.iter_rows():
        spacing = (x, y, z or 1.0) if x and y else None
        yield (
            case,
            CaseSetting(
                spacing,
                frames,
                in_pixels or has_no_spacing,
                ignore_label,
                regions=regions,
                images=images,
            ),
        )


class MaskIndex:
    """Finds each case's files in a package or a submission."""

    def __init__(self, contents: Contents, track: Track) -> None:
        self._contents = contents
        self._is_scored_whole = isinstance(track, RegionTrack)
        self._lesions: dict[str, dict[int, LesionSource]] = {}
        drawn = contents.lesions.filter(geometry="mask").sort("label", "mask")
        for case, label, file, row in drawn.select("case_id", "label", "mask", "row").iter_rows():
            self._lesions.setdefault(case, {})[row] = LesionSource(label, file)
        self.cases = set(self._lesions).union(contents.masks, *contents.structures.values())

    def of(self, case: str) -> CaseFiles:
        """The mask files of one case."""
        contents = self._contents
        lesions = self._lesions.get(case, {})
        label_map = contents.masks.get(case)
        regions = {
            name: files[case] for name, files in contents.structures.items() if case in files
        }
        if label_map and self._is_scored_whole:
            regions = dict.fromkeys(contents.parts.get(case, [WHOLE]), label_map)
            label_map = None
        names = [label_map, *regions.values(), *(lesion.file for lesion in lesions.values())]
        return CaseFiles(
            case,
            contents.root,
            {name: contents.files[name] for name in names if name},
            label_map,
            list(lesions.values()),
            list(lesions),
            regions,
            contents.renumbered.get(case, {}),
            contents.parts.get(case, {}),
            contents.unions,
            contents.unscored,
            is_delivery=isinstance(contents, Submission) and not contents.by_reader,
            loose=contents.loose,
            decoded_key=contents.decoded.get(case),
        )
