"""Whether an image is its case's, and where its voxels lie among the case's shapes."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.grid import Grid
from lesionscore.messages import Message

LEAST_COVERED = 0.8  # of the masks' field of view
SLACK_VOXELS = 2.0  # a box may be drawn a little over the edge
SPACING_TOLERANCE = 0.02
ORIGINAL = Message("give the image that was annotated, at its own size")


class TooSmall(Unusable):
    """A reference lesion lies beyond an image whose right size nothing states."""


@dataclass(frozen=True)
class CaseSpace:
    """What is known of where one case's shapes lie."""

    grid: Grid | None  # of its masks
    spacing: tuple[float, float] | None  # from the cases table
    unit: str
    is_planar: bool  # its shapes count from the corner of a picture, or of each frame
    landmarks: Floats  # points of its reference lesions
    is_on_slices: bool = False  # each landmark's third value is the number of a slice


def placed_grid(image: Grid, case: CaseSpace) -> tuple[Grid, bool]:
    """The image's grid in the case's coordinates, and whether a header or a size confirms it.

    Raises `Unusable` if the image does not fit the case.
    """
    if case.grid and case.grid.placed and image.placed and not case.is_planar:
        steps = np.array(list(product(np.linspace(0.05, 0.95, 7), repeat=3)))
        points = case.grid.to_world(steps * case.grid.size - 0.5)
        if is_inside(image, points, 0.5).mean() < LEAST_COVERED:
            raise Unusable(Message("by its header, it does not cover the case's masks"), ORIGINAL)
        return image, True
    if case.grid:
        if image.size != case.grid.size:
            cause = Message(
                "it is {size_text}, but the case is {other_size_text}",
                size_text=image.size_text,
                other_size_text=case.grid.size_text,
            )
            raise Unusable(cause, ORIGINAL)
        return case.grid, True

    is_in_world = not case.is_planar and case.unit == "mm"
    if is_in_world and not (image.placed and image.flat_axis < 0):
        cause = Message(
            "it has no place in the patient, and the lesions are given in world coordinates"
        )
        raise Unusable(cause, Message("give the volume as DICOM, NIfTI, NRRD or MetaImage"))
    grid = image if is_in_world else _from_the_corner(image, case)
    are_inside = is_inside(grid, case.landmarks, SLACK_VOXELS, 2 if case.is_planar else 3)
    if case.is_on_slices:
        are_inside &= case.landmarks.reshape(-1, 3)[:, 2] < grid.size[2]
    if not are_inside.all():
        fault = Unusable if is_in_world else TooSmall
        raise fault(
            Message(
                "it is {size_text}, and a reference lesion lies beyond it",
                size_text=image.size_text,
            ),
            ORIGINAL,
        )
    return grid, is_in_world or (case.unit == "mm" and _has_spacing(image))


def _has_spacing(image: Grid) -> bool:
    """A spacing of 1 is what ITK gives a file that states none."""
    return image.placed and image.spacing[:2] != (1.0, 1.0)


def _from_the_corner(image: Grid, case: CaseSpace) -> Grid:
    picture = Grid.of_picture(image.size)
    if case.unit == "px":
        return picture
    image_spacing = image.spacing[:2] if _has_spacing(image) else None
    if (
        image_spacing
        and case.spacing
        and not np.allclose(image_spacing, case.spacing, rtol=SPACING_TOLERANCE)
    ):
        cause = Message(
            "its pixels are {own:g} mm wide, but the case's are {spacing:g} mm",
            own=image_spacing[0],
            spacing=case.spacing[0],
        )
        raise Unusable(cause, ORIGINAL)
    if not (case.spacing or image.placed):
        cause = Message("neither it nor its case has a spacing, and the lesions are in mm")
        raise Unusable(
            cause, Message("give spacing_x and spacing_y in the cases table, or use DICOM")
        )
    return replace(picture.with_spacing(case.spacing or image.spacing[:2]), placed=False)


def is_inside(grid: Grid, points: Floats, slack: float, axes: int = 3) -> np.ndarray:
    """For each point, whether it lies in a grid, or within `slack` voxels of it."""
    index = grid.to_index(points.reshape(-1, 3))
    is_within = (index >= -0.5 - slack) & (index <= np.subtract(grid.size, 0.5) + slack)
    return np.asarray(is_within[:, :axes].all(axis=1))
