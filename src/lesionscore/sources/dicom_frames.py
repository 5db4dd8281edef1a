"""Where the frames of a DICOM SEG lie. It leaves out empty slices, and may give no step."""

from typing import Any

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message

# How far a frame may be from its place on the grid: a share of a voxel, or a rounded position.
OFF_GRID_VOXELS = 0.1
ROUNDING_MM = 0.02
MOST_GAP_IN_THICKNESSES = 2


def group_of(dataset: Any, frame: int, name: str) -> Any:
    """One frame's functional group, which the file may state once for all frames."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or []
    for groups in (
        *per_frame[frame : frame + 1],
        *dataset.get("SharedFunctionalGroupsSequence", []),
    ):
        if groups.get(name):
            return groups.get(name)[0]
    raise Unusable(Message("a frame has no {name}", name=name), Message("export it again"))


def frame_grid(dataset: Any, frames: int, image: Grid | None) -> tuple[Grid, Ints]:
    """The grid that holds the frames, and each one's slice. `image` is that of the case's scan."""

    def of_frames(group: str, name: str) -> Floats:
        return np.array([group_of(dataset, n, group).get(name) for n in range(frames)], float)

    orientations = of_frames("PlaneOrientationSequence", "ImageOrientationPatient")
    if np.ptp(orientations, axis=0).max() > 1e-3:
        raise Unusable(
            Message("its frames lie in different planes"), Message("export one series at a time")
        )
    along_row, along_column = orientations[0].reshape(2, 3)
    axes = np.column_stack([along_row, along_column, np.cross(along_row, along_column)])
    measures = group_of(dataset, 0, "PixelMeasuresSequence")
    pixel = np.array(measures.PixelSpacing, float)[::-1]

    positions = of_frames("PlanePositionSequence", "ImagePositionPatient")
    origin = positions[(positions @ axes[:, 2]).argmin()]
    offsets = (positions - origin) @ axes
    depths = offsets[:, 2]
    if (np.abs(offsets[:, :2]) > OFF_GRID_VOXELS * pixel + ROUNDING_MM).any():
        last = offsets[depths.argmax()]
        tilt = np.degrees(np.arctan2(np.hypot(*last[:2]), last[2]))
        cause = Message(
            "its slices are not stacked straight, as with a gantry tilt of {tilt:.0f}°", tilt=tilt
        )
        raise Unusable(
            cause, Message("resample it onto a grid with perpendicular axes, and save as NIfTI")
        )

    step = _slice_step(depths, measures, _step_of(image, axes[:, 2]))
    slices = np.rint(depths / step).astype(np.int64)
    size = int(dataset.Columns), int(dataset.Rows), int(slices.max()) + 1
    grid = Grid(size, (*pixel.tolist(), step), tuple(origin.tolist()), tuple(axes.ravel().tolist()))
    grid.checked().refuse_shear()
    return grid, slices


def _step_of(image: Grid | None, normal: Floats) -> float | None:
    if image is None or not image.placed:
        return None
    return image.spacing[int(np.abs(normal @ image.axes).argmax())]


def _slice_step(depths: Floats, measures: Any, of_image: float | None) -> float:
    """The first known step that puts every frame on a slice.

    The smallest gap between frames is the last resort, since all slices between them may be empty.
    """
    stated = (measures.get(name) for name in ("SpacingBetweenSlices", "SliceThickness"))
    spacing, thickness = (abs(float(value or 0)) for value in stated)
    gaps = np.diff(np.unique(depths))
    gaps = gaps[gaps > ROUNDING_MM]
    measured = float(depths.max() / np.rint(gaps / gaps.min()).sum()) if len(gaps) else 0.0
    is_likely = measured < MOST_GAP_IN_THICKNESSES * max(thickness, spacing)
    # Three or more frames at one distance lie on every slice, however thin the slices are.
    is_regular = len(gaps) > 1 and np.ptp(gaps) <= 2 * ROUNDING_MM
    regular = measured if is_regular and abs(measured - thickness) > ROUNDING_MM else None
    for step in (spacing, of_image, regular, thickness, measured if is_likely else None):
        if step:
            misses = np.abs(depths / step - np.rint(depths / step)) * step
            if misses.max() <= OFF_GRID_VOXELS * step / 2 + ROUNDING_MM:
                return step
    cause = Message("the step between its slices is not stated, or its frames do not keep to one")
    raise Unusable(cause, Message("give the case's image with --like, or export it as NIfTI"))
