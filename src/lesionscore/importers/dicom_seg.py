"""DICOM SEG, through highdicom. Only pixels, geometry and segment labels are taken from a file."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lesionscore.errors import Failure, Unusable, blaming
from lesionscore.formats.files import composed
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.importers.draft import Draft
from lesionscore.importers.segments import Segment, SegmentWriter, source_files

MAX_VOXELS = 2**30


def import_dicom_seg(
    draft: Draft, source: Path, threshold: float | None, images: Mapping[str, Path] | None
) -> None:
    """Fill the draft from a DICOM SEG file, or a folder of them. Each file is a case."""
    try:
        import highdicom
    except ImportError:
        raise Failure("DICOM SEG needs the `dicom` extra: pip install '.[dicom]'.") from None
    writer = SegmentWriter(draft, images)
    for path in source_files(source, ".dcm"):
        case = composed(path.stem).strip()
        with draft.problems.gathering(), blaming(path.name, case):
            draft.add_case(case, path.name)
            try:
                with warnings.catch_warnings(action="ignore"):
                    segments = _segments(highdicom.seg.segread(path), case, threshold)
            except Failure:
                raise
            except Exception as error:  # pydicom and highdicom raise many kinds on a damaged file
                raise Unusable(
                    f"it is not a whole DICOM SEG on a regular grid ({error})", "export it again"
                ) from None
            writer.add(case, segments[0].mask.grid, segments)
    writer.close()
    draft.notes.append(
        "A case's id is its file's name. No patient, study or series attribute was copied."
    )
    if images is None and not draft.target.model:
        draft.notes.append(
            "A SEG may leave out empty slices, and predictions beyond its grid are cut off. "
            "--like restores the image's grid."
        )


def _names_of(dataset: Any) -> list[str]:
    """The patient's name, whole and in parts. One with digits is a pseudonym."""
    name = str(dataset.get("PatientName", "")).casefold()
    parts = [re.sub(r"[\^ ]", "", group) for group in name.split("=")] + re.split(r"[\^= ]", name)
    return [] if re.search(r"\d", name) else [part for part in parts if len(part.encode()) > 3]


def _segments(dataset: Any, case: str, threshold: float | None) -> list[Segment]:
    names = _names_of(dataset)
    if any(name in case.casefold() for name in names):
        raise Unusable(
            "its file name holds the patient's name, and would become the case's id",
            "rename the file",
        )
    frames = int(dataset.get("NumberOfFrames", 1))
    geometry = None if "FrameOfReferenceUID" not in dataset else dataset.get_volume_geometry()
    if (
        max(
            frames * dataset.Rows * dataset.Columns,
            np.prod(geometry.spatial_shape, dtype=float) if geometry else 0,
        )
        > MAX_VOXELS
    ):
        raise Unusable(f"it claims over {MAX_VOXELS:,} voxels", "export fewer segments at a time")
    segments = []
    for number in dataset.segment_numbers:
        if geometry is None:
            grid, array = _picture(dataset, number)
        else:
            volume = dataset.get_volume(segment_numbers=[number])
            axes = np.asarray(volume.direction)[:, ::-1]
            grid = Grid(
                tuple(volume.spatial_shape[::-1]),
                tuple(volume.spacing[::-1]),
                tuple(volume.position),
                tuple(axes.ravel().tolist()),
            )
            array = volume.array[..., 0]
        mask = Voxels.of_array(array, grid.checked()).labels(threshold).select()
        label = str(dataset.get_segment_description(number).segment_label)
        is_identity = any(name in label.casefold() for name in names)
        confidence = float(array.max()) if dataset.SegmentationType == "FRACTIONAL" else None
        segments.append(
            Segment(f"segment {number}" if is_identity else label, int(number), mask, confidence)
        )
    return segments


def _picture(dataset: Any, number: int) -> tuple[Grid, Any]:
    """A segmentation of one projection image, which has no place in the patient."""
    sources = dataset.get_source_image_uids()
    if len(sources) != 1:
        raise ValueError("it has neither a frame of reference nor a single source image")
    array = dataset.get_pixels_by_source_instance(
        [sources[0][2]], segment_numbers=[number], ignore_spatial_locations=True
    )
    return Grid.of_picture((dataset.Columns, dataset.Rows, 1)), array[..., 0]
