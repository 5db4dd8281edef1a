"""The files of a package, a reader or a submission."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.mask_names import HEADERS, by_case, suffix_of
from lesionscore.formats.table_files import read_parts
from lesionscore.formats.tables import ROW, SUFFIXES, Table, find_table
from lesionscore.inputs.tables.large_tables import whole
from lesionscore.messages import Message
from lesionscore.tracks.base import Track


@dataclass(frozen=True)
class Folder:
    """The files of a package or submission, read as tables and masks."""

    files: Mapping[str, Path]
    encoding: str | None

    def cells(self, stem: str, *, required: bool = False) -> Cells:
        """A table's cells; one that is absent has no rows."""
        return Cells(whole(self.parts(stem, required=required)))

    def parts(self, stem: str, *, required: bool = False) -> Iterator[Table]:
        """A table in one or more parts."""
        if path := find_table(self.files, stem):
            return read_parts(path, ["case_id"], self.encoding)
        if required:
            raise refusal(
                stem,
                Message("the table is missing"),
                Message("add {stem} as {suffixes}", stem=stem, suffixes=", ".join(SUFFIXES)),
            )
        return iter([Table(stem, pl.DataFrame(schema={ROW: pl.Int64}))])

    def masks(self, folder: str, lesions_own: Collection[str] = ()) -> dict[str, str]:
        """The masks directly in a folder, by case, but for those that rows name as their own."""
        names = [name for name in self.files if name.rpartition("/")[0].lower() == folder]
        # A stored mask is one file, since it is hashed, cached and erased as one.
        cause = Message("its voxels are in another file")
        fix = Message("give the folder of masks itself, with --track; or save it as .nii.gz")
        Problems(
            Problem("schema", name, cause, fix) for name in names if suffix_of(name) in HEADERS
        ).raise_any()
        return by_case(name for name in names if name not in lesions_own)

    def structures(self, track: Track) -> dict[str, dict[str, str]]:
        """Each structure's mask files by case. A folder for an unknown structure is rejected."""
        names: Collection[str] | None = track.regions.structures
        if names is None:
            paths = (file.lower().split("/") for file in self.files)
            names = sorted({path[1] for path in paths if path[0] == "structures" and len(path) > 2})
        for file in self.files:
            parts = file.lower().split("/")
            if names and parts[0] == "structures" and len(parts) > 2 and parts[1] not in names:
                raise refusal(
                    file,
                    Message("{parts!r} is not a structure of this track", parts=parts[1]),
                    Message("use {names}", names=Message(" or ").join(names)),
                )
        return {name: self.masks(f"structures/{name}") for name in names}


def unread_parts(cells: Cells) -> list[str]:
    """Notes that name the columns and the lines that were not read."""
    unused = [column for column in cells.frame.columns if column not in cells.used]
    note = Message("{table}: not used: {unused}", table=cells.table.name, unused=", ".join(unused))
    return [*cells.table.notes, *([note] if unused else [])]
