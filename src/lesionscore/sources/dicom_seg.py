"""DICOM SEG, through highdicom. Only pixels, geometry and segment labels are taken from a file."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionscore.errors import Failure, Unusable, blaming
from lesionscore.formats.dicom_files import refuse_name_as_id, without_identity
from lesionscore.geometry.arrays import Ints
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import Mask
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.messages import Message
from lesionscore.sources.base import Source, files_in
from lesionscore.sources.dicom_cases import dicom_cases, holds
from lesionscore.sources.dicom_frames import frame_grid, group_of
from lesionscore.sources.segments import Segment, SegmentWriter
from lesionscore.tracks.base import WHOLE_MAPS

MAX_VOXELS = 2**30
BACKGROUND_CODE = "125040"
BACKGROUND_NAMES = ("background", "背景")


def fill(draft: Draft, source: Path) -> None:
    """Each file is a case, or else each folder."""
    writer = SegmentWriter(draft)
    threshold = draft.reading.get("threshold")
    for each in dicom_cases(draft, source, "SEG"):
        with draft.problems.gathering(), blaming(each.name, each.case):
            image = writer.image_grid(each.case)
            writer.add(each.case, *read_segments(each.path, each.case, threshold, image))
    writer.close()
    draft.describe(
        Message("A case's id is its file's name. No patient, study or series attribute was copied.")
    )


def read_segments(
    path: Path, case: str, threshold: float | None, image: Grid | None
) -> tuple[Grid, list[Segment]]:
    """A file's segments, and their grid. `image` is the grid of the case's scan, if it is known."""
    try:
        import highdicom
    except ImportError:
        raise Failure(
            Message("DICOM SEG needs the `dicom` extra: pip install '.[dicom]'.")
        ) from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return _segments(highdicom.seg.segread(path), case, threshold, image)
    except Failure:
        raise
    except Exception as error:  # pydicom and highdicom raise many kinds on a damaged file
        raise Unusable(
            Message("it is not a whole DICOM SEG ({error})", error=error),
            Message("export it again"),
        ) from None


def _segments(
    dataset: Any, case: str, threshold: float | None, image: Grid | None
) -> tuple[Grid, list[Segment]]:
    refuse_name_as_id(dataset, case)
    frames = int(dataset.get("NumberOfFrames", 1))
    if frames * dataset.Rows * dataset.Columns > MAX_VOXELS:
        raise Unusable(
            Message("it claims over {max_voxels:,} voxels", max_voxels=MAX_VOXELS),
            Message("export fewer segments at a time"),
        )
    pixels = dataset.pixel_array.reshape(frames, dataset.Rows, dataset.Columns)
    if "FrameOfReferenceUID" in dataset:
        grid, slices = frame_grid(dataset, frames, image)
    elif len(dataset.get_source_image_uids()) == 1:
        # One projection image, which has no place in the patient.
        grid = Grid.of_picture((dataset.Columns, dataset.Rows, 1))
        slices = np.zeros(frames, np.int64)
    else:
        raise ValueError(Message("it has neither a frame of reference nor a single source image"))

    segments = []
    for description in dataset.SegmentSequence:
        if _is_background(dataset, description):
            continue
        number = int(description.SegmentNumber)
        label = str(description.SegmentLabel)
        its_frames, values = _values_of(dataset, pixels, number)
        stack = Grid((*grid.size[:2], len(its_frames)))
        runs = Voxels.of_array(values, stack).labels(threshold).runs.copy()
        runs[:, 0] = slices[its_frames][runs[:, 0]]
        is_identity = without_identity(dataset, label) != label
        is_fractional = dataset.SegmentationType == "FRACTIONAL"
        confidence = float(values.max(initial=0)) if is_fractional else None
        name = f"segment {number}" if is_identity else label
        segments.append(Segment(name, number, Mask.from_runs(grid, runs), confidence))
    return grid, segments


def _is_background(dataset: Any, description: Any) -> bool:
    """A label map describes its background as a segment, and need not say which one it is."""
    if dataset.SegmentationType != "LABELMAP":
        return False
    kinds = description.get("SegmentedPropertyTypeCodeSequence", [])
    return (
        description.SegmentNumber == dataset.get("PixelPaddingValue")
        or any(kind.get("CodeValue") == BACKGROUND_CODE for kind in kinds)
        or str(description.SegmentLabel).strip(" _").casefold() in BACKGROUND_NAMES
        or (description.SegmentNumber == 0 and "PixelPaddingValue" not in dataset)
    )


def _values_of(dataset: Any, pixels: NDArray[Any], number: int) -> tuple[Ints, NDArray[Any]]:
    """The frames that may hold a segment, and its values on them, from 0 to 1."""
    if dataset.SegmentationType == "LABELMAP":
        return np.arange(len(pixels)), pixels == number
    owners = (group_of(dataset, n, "SegmentIdentificationSequence") for n in range(len(pixels)))
    its_frames = np.flatnonzero([owner.ReferencedSegmentNumber == number for owner in owners])
    if dataset.SegmentationType == "FRACTIONAL":
        return its_frames, pixels[its_frames] / np.float32(dataset.MaximumFractionalValue)
    return its_frames, pixels[its_frames]


SOURCE = Source(
    title="DICOM SEG",
    recognises=lambda path: holds(path, "SEG") or bool(files_in(path, ".dcm")),
    fill=fill,
    geometries=("mask", WHOLE_MAPS),
    options=("like",),
    track="masks",
    binarises=True,
)
