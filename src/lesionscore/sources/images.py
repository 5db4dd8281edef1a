"""The cases' images, which `--like` names. Only their geometry is read."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from lesionscore.errors import Unusable, refusal
from lesionscore.formats.dicom_files import dicom_files_in, is_dicom
from lesionscore.formats.dicom_series import Series, SeveralSeries, read_series
from lesionscore.formats.files import composed
from lesionscore.formats.scans import scan_grid, scans_in
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.options import Reading, place
from lesionscore.messages import Message


class Images:
    """A folder with a file or a DICOM series for each case, or the one image of all cases."""

    def __init__(self, where: Path) -> None:
        if not where.exists():
            raise refusal(
                where, Message("there is no such folder or file"), Message("check the path")
            )
        self._where = where

    @classmethod
    def given(cls, reading: Reading) -> "Images | None":
        """Those of `--like`, if it is given."""
        where = place(reading, "like")
        return cls(where) if where else None

    @cached_property
    def by_case(self) -> dict[str, Path]:
        found = scans_in(self._where) if self._where.is_dir() else {}
        return {composed(case).strip(): path for case, path in found.items()}

    def path_of(self, case: str) -> Path:
        """Raises `Unusable` if the case has no image."""
        if case in self.by_case:
            return self.by_case[case]
        if self._where.is_file() or self._is_one_series:
            return self._where
        cause = Message("the --like folder has no image of its name")
        raise Unusable(cause, Message("add it, as a file or a folder with the case's name"))

    @cached_property
    def _is_one_series(self) -> bool:
        """A folder of radiographs has a file for each case, and so several series."""
        files = list(filter(is_dicom, self._where.iterdir()))
        try:
            return read_series(files) is not None
        except SeveralSeries:
            return False

    def grid_of(self, case: str) -> Grid:
        """The grid of a case's image."""
        path = self.path_of(case)
        try:
            return scan_grid(path)
        except Unusable as error:
            cause = Message("its image {path}: {cause}", path=path.name, cause=error.cause)
            raise Unusable(cause, error.fix) from None

    def series_of(self, case: str, wanted: Collection[str]) -> Series | None:
        """The case's image, if that is in DICOM. `wanted` are UIDs that tell which series it is."""
        return read_series(dicom_files_in(self.path_of(case)), wanted)
