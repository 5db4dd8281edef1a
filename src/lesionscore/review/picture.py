"""An item's case for the viewer: its image, where that lies, and the drawn lesions."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lesionscore.errors import Failure
from lesionscore.formats.scans import slices_of
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.masks.case_masks import in_task_units
from lesionscore.inputs.tables.units import grid_of
from lesionscore.report.cases.fitting import CaseSpace, placed_grid
from lesionscore.report.cases.images import image_of_case
from lesionscore.repository.records.results import images_of
from lesionscore.review.records import Item, Queue, Shapes
from lesionscore.tracks.lesions import LesionTrack


class Placed(NamedTuple):
    """A case's image, and its grid in the coordinates of the labels."""

    path: Path
    grid: Grid


def image_path(root: Path, queue: Queue, case: dict[str, Any]) -> Path | None:
    """None if this clone has no image of the case."""
    folder = images_of(root, queue.package.track, queue.package.set)
    return folder and image_of_case(folder, case)


def grid_of_masks(track: LesionTrack, shapes: Shapes) -> Grid | None:
    """None if the case has no mask."""
    grid = grid_of(shapes.case["grid"])
    return grid and in_task_units(track, grid)


def placed_image(
    root: Path, queue: Queue, item: Item, shapes: Shapes, track: LesionTrack
) -> Placed | None:
    """Raises `Unusable` if the image is damaged, or does not fit the case."""
    if not (path := image_path(root, queue, shapes.case)):
        return None
    case = shapes.case
    corners = [
        corner
        for lesion in item.lesions
        for corner in (
            lesion.outline.corners if lesion.geometry == "box" else [lesion.outline.centre]
        )
    ]
    space = CaseSpace(
        grid_of_masks(track, shapes),
        (case["spacing_x"], case["spacing_y"]) if case["spacing_x"] else None,
        shapes.task["unit"],
        bool(shapes.task["frames"]) or track.dimensions == 2,
        np.array(corners),
    )
    return Placed(path, placed_grid(slices_of(path).grid, space)[0])


def grid_of_case(
    root: Path, queue: Queue, item: Item, shapes: Shapes, track: LesionTrack
) -> Grid | None:
    """That of its masks or, without any, of its image."""
    with suppress(Failure, OSError):
        if grid := grid_of_masks(track, shapes):
            return grid
        return (placed := placed_image(root, queue, item, shapes, track)) and placed.grid
    return None


def drawn_shapes(shapes: Shapes) -> list[dict[str, Any]]:
    """For each lesion, its rings or its sketch, if it has either. An outline is exact."""
    drawn = []
    for row in shapes.rows:
        if row["outline"]:
            import shapely

            from lesionscore.geometry.polygons import rings

            drawn.append({"rings": rings(shapely.from_wkb(row["outline"]))})
        else:
            drawn.append({"sketch": row["sketch"]})
    return drawn
