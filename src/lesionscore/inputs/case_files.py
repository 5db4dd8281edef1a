"""Which mask files make up one side of a case. Light, so that cached work loads no image code."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lesionscore.inputs.contents import Contents, Submission

WHOLE = ""  # the label map itself, scored as regions on a track without lesions


@dataclass(frozen=True)
class CaseFiles:
    case_id: str
    root: Path
    files: dict[str, tuple[str, str]]
    label_map: str | None
    lesions: list[tuple[int | None, str | None]]  # each one's label, or its own file, or both
    rows: list[int]  # each one's row in the lesions table
    regions: dict[str, str]
    is_delivery: bool = False

    def path(self, name: str) -> Path:
        return self.root / self.files[name][0]

    @property
    def content(self) -> Any:
        """All that a result depends on: not the folder, nor the order of rows."""
        return [self.files, self.label_map, self.lesions, self.regions, self.is_delivery]


@dataclass(frozen=True)
class CaseSetting:
    """What the package's cases table says about reading a case's masks."""

    spacing: tuple[float, ...] | None
    frames: list[int] | None
    in_pixels: bool = False  # the reference's boxes and polygons count from the picture's corner


def case_settings(
    cases: pl.DataFrame, *, in_pixels: bool = False
) -> Iterator[tuple[str, CaseSetting]]:
    for case, x, y, z, frames in cases.select(
        "case_id", "spacing_x", "spacing_y", "spacing_z", "frames"
    ).iter_rows():
        yield case, CaseSetting((x, y, z or 1.0) if x and y else None, frames, in_pixels)


class MaskIndex:
    """Finds each case's files in a package or a submission."""

    def __init__(self, contents: Contents, *, has_lesions: bool) -> None:
        self._contents, self._has_lesions = contents, has_lesions
        self._lesions: dict[str, list[tuple[int | None, str | None, int]]] = {}
        drawn = contents.lesions.filter(geometry="mask").sort("label", "mask")
        for case, label, mask, row in drawn.select("case_id", "label", "mask", "row").iter_rows():
            self._lesions.setdefault(case, []).append((label, mask, row))
        self.cases = {
            *self._lesions,
            *contents.masks,
            *(case for files in contents.structures.values() for case in files),
        }

    def of(self, case: str, *, discarded: bool = False) -> CaseFiles:
        contents = self._contents
        if discarded:
            return CaseFiles(case, contents.root, {}, None, [], [], {})
        lesions, label_map = self._lesions.get(case, []), contents.masks.get(case)
        regions = {
            name: files[case] for name, files in contents.structures.items() if case in files
        }
        if label_map and not self._has_lesions:
            regions, label_map = {WHOLE: label_map}, None
        names = filter(None, [label_map, *regions.values(), *(mask for _, mask, _ in lesions)])
        files = {name: contents.files[name] for name in names}
        return CaseFiles(
            case,
            contents.root,
            files,
            label_map,
            [lesion[:2] for lesion in lesions],
            [row for *_, row in lesions],
            regions,
            isinstance(contents, Submission) and not contents.by_reader,
        )
