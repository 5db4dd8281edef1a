"""The slices of one DICOM series, in their order, and the grid that they make."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.formats.dicom_files import naming_dicom_damage, read_header
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message

LAST_TAG = 0x00280030  # PixelSpacing: all that places a slice comes before it
NOT_IMAGES = ("SEG", "RTDOSE")  # these have pixels too
UNEVEN_MM = 0.1
SIDEWAYS_MM = 1.0  # between the first slice and the last
SAME_PLANE = 1e-3


class SeveralSeries(Unusable):
    """Nothing says which of them was annotated."""


@dataclass(frozen=True)
class Series:
    """`slice_of` has each image's place along the grid's z, by its SOP Instance UID."""

    files: list[Path]
    grid: Grid
    frame_of_reference: str
    slice_of: dict[str, int]


def read_series(
    files: Iterable[Path], wanted: Collection[str] = (), *, frame: str | None = None
) -> Series | None:
    """The one series of images among some files, or the one that has a `wanted` UID or image.

    With a `frame` of reference, any other series is passed over, even if it is the only one.
    It is None if none is an image. Raises `Unusable` if the slices do not make one straight stack.
    """
    with naming_dicom_damage():
        by_series = defaultdict(list)
        for path in files:
            header = read_header(path, LAST_TAG)
            if "Rows" in header and header.get("Modality") not in NOT_IMAGES:
                by_series[str(header.get("SeriesInstanceUID", ""))].append((path, header))
        stacks = [
            [(path, header) for path, header in slices if not _is_localiser(header)]
            for slices in by_series.values()
        ]
        stacks = [stack for stack in stacks if stack]
        in_frame = [
            stack
            for stack in stacks
            if frame is None or stack[0][1].get("FrameOfReferenceUID") == frame
        ]
        stacks = [stack for stack in stacks if _is_wanted(stack, wanted)] or in_frame
        if len(stacks) > 1:
            cause = Message("the folder holds {count} DICOM series", count=len(stacks))
            raise SeveralSeries(cause, Message("give a folder that holds one series of the case"))
        return _stacked(stacks[0]) if stacks else None


def _is_localiser(header: Any) -> bool:
    return "LOCALIZER" in (header.get("ImageType") or ())


def _is_wanted(stack: list[tuple[Path, Any]], wanted: Collection[str]) -> bool:
    uids = ("SeriesInstanceUID", "SOPInstanceUID")
    return any(header.get(uid) in wanted for _, header in stack for uid in uids)


def _stacked(slices: list[tuple[Path, Any]]) -> Series:
    headers = [header for _, header in slices]
    first = headers[0]
    if int(first.get("NumberOfFrames") or 1) > 1:
        cause = Message("its frames are in one DICOM file, whose geometry is not read")
        raise Unusable(cause, Message("give the image as NIfTI"))
    order = [0]
    if len(slices) == 1 and not first.get("ImagePositionPatient"):
        spacing = first.get("PixelSpacing") or first.get("ImagerPixelSpacing")
        grid = Grid.of_picture((int(first.Columns), int(first.Rows), 1))
        grid = grid.with_spacing(tuple(map(float, spacing))[::-1] if spacing else None)
    else:
        grid, order = _grid_and_order(headers)
    return Series(
        [slices[at][0] for at in order],
        grid.checked(),
        str(first.get("FrameOfReferenceUID", "")),
        {str(headers[at].get("SOPInstanceUID")): z for z, at in enumerate(order)},
    )


def _grid_and_order(headers: list[Any]) -> tuple[Grid, list[int]]:
    """The step is measured. SpacingBetweenSlices is often absent, negative or wrong."""
    planes = np.array(
        [
            [*each.ImageOrientationPatient, *each.PixelSpacing, each.Rows, each.Columns]
            for each in headers
        ],
        float,
    )
    if np.ptp(planes, axis=0).max() > SAME_PLANE:
        cause = Message("its slices differ in plane or size, as a localiser does")
        raise Unusable(cause, Message("keep only the slices that were annotated"))
    along_row, along_column = planes[0, :6].reshape(2, 3)
    normal = np.cross(along_row, along_column)
    positions = np.array([each.ImagePositionPatient for each in headers], float)
    order = np.argsort(positions @ normal)
    step = _step(positions[order], normal) or abs(float(headers[0].get("SliceThickness") or 1))
    row_step, column_step, rows, columns = planes[0, 6:].tolist()
    grid = Grid(
        (int(columns), int(rows), len(headers)),
        (column_step, row_step, step),
        tuple(positions[order[0]].tolist()),
        tuple(np.column_stack([along_row, along_column, normal]).ravel().tolist()),
    )
    return grid, order.tolist()


def _step(positions: Floats, normal: Floats) -> float | None:
    steps = np.diff(positions @ normal)
    if not len(steps):
        return None
    if steps.min() < SAME_PLANE:
        cause = Message("it has several images at one place, as of two phases")
        raise Unusable(cause, Message("keep only the phase that was annotated"))
    if np.ptp(steps) > UNEVEN_MM:
        raise Unusable(
            Message("its slices are not evenly spaced"), Message("add the slices that are missing")
        )
    if np.linalg.norm(np.cross(positions[-1] - positions[0], normal)) > SIDEWAYS_MM:
        raise Unusable(
            Message("it was scanned with a tilted gantry"),
            Message("give the volume that was annotated"),
        )
    return float(steps.mean())
