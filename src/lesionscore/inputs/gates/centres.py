"""The annotation tool's centres against those recomputed from the masks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl

from lesionscore.errors import Problem
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.tables.units import grid_of
from lesionscore.messages import Message

LIMIT_VOXELS = 1 + 1e-6


@dataclass(frozen=True)
class Centre:
    """A lesion's centre, both as exported and as recomputed from its mask."""

    case_id: str
    lesion_id: str
    row: int
    grid: Grid
    recomputed: Floats
    exported: Floats  # NaN on an axis that was not exported

    def voxels_from(self, point: Floats) -> float:
        """The largest difference along any of the grid's axes."""
        whole = np.where(np.isnan(point), self.recomputed, point)
        return float(np.abs(self.grid.to_index(whole) - self.grid.to_index(self.recomputed)).max())

    def likely_cause(self) -> str:
        """The usual mistake that explains why the two centres differ, and how to correct it."""
        point = np.nan_to_num(self.exported)
        readings = {
            Message("the tool wrote RAS, not LPS: negate x and y"): [point * [-1, -1, 1]],
            Message("the tool wrote voxel indices: convert them to mm, or set `units: px`"): [
                self.grid.to_world(point - start) for start in (0, 1)
            ],
            Message("the axes are swapped: write x, y, z in that order"): [
                point[list(order)] for order in permutations(range(3))
            ],
            Message("the tool wrote voxel indices with swapped axes: convert them to mm"): [
                self.grid.to_world(point[list(order)]) for order in permutations(range(3))
            ],
            Message("the tool left out the image's origin: add it"): [
                self.grid.to_world(point / self.grid.spacing)
            ],
        }
        fitting = (
            cause
            for cause, points in readings.items()
            if any(self.voxels_from(other) <= LIMIT_VOXELS for other in points)
        )
        return next(
            fitting,
            Message(
                "no usual mistake explains it: check that the mask and the label are this lesion's"
            ),
        )

    def __str__(self) -> str:
        said = Message(
            "recomputed ({recomputed})",
            recomputed=", ".join(f"{value:.2f}" for value in self.recomputed),
        )
        if np.isnan(self.exported).all():
            return Message("{said}, none exported", said=said)
        exported = ", ".join(f"{value:.2f}" for value in self.exported)
        return Message(
            "{said}, exported ({exported}), {voxels:.2f} voxels apart",
            said=said,
            exported=exported,
            voxels=self.voxels_from(self.exported),
        )


def _centres(rows: pl.DataFrame, cases: pl.DataFrame, *, in_pixels: bool) -> Iterator[Centre]:
    for row in rows.join(
        cases.select("case_id", "grid"), "case_id", maintain_order="left"
    ).iter_rows(named=True):
        if grid := grid_of(row["grid"]):
            recomputed, exported = (
                np.array([row[prefix + axis] for axis in "xyz"], float)
                for prefix in ("", "exported_")
            )
            if in_pixels and not np.isnan(exported).all():
                exported = grid.to_world(
                    np.where(np.isnan(exported), grid.to_index(recomputed), exported)
                )
            yield Centre(row["case_id"], row["lesion_id"], row["row"], grid, recomputed, exported)


def centre_problems(
    file: str, lesions: pl.DataFrame, cases: pl.DataFrame, *, in_pixels: bool
) -> list[Problem]:
    """A problem for each lesion whose exported centre disagrees with its mask."""
    rows = lesions.filter(
        pl.any_horizontal(pl.col("^exported_.*$").is_not_null()), pl.col("volume").is_not_null()
    )
    return [
        Problem(
            "centre_mismatch",
            file,
            Message("lesion {lesion_id}: {centre}", lesion_id=centre.lesion_id, centre=centre),
            centre.likely_cause(),
            centre.row,
            centre.case_id,
        )
        for centre in _centres(rows, cases, in_pixels=in_pixels)
        if centre.voxels_from(centre.exported) > LIMIT_VOXELS
    ]


def spot_checks(lesions: pl.DataFrame, cases: pl.DataFrame, *, in_pixels: bool) -> list[str]:
    """The three lesions on which an export most often goes wrong."""
    drawn = lesions.filter(pl.col("volume").is_not_null(), ~pl.col("ignore")).sort(
        "volume", "case_id", "lesion_id"
    )
    picks = {
        Message("smallest lesion"): drawn,
        Message("lesion at the image's edge"): drawn.filter("at_edge"),
        Message("primary of a case with several lesions"): drawn.filter(
            "primary", pl.len().over("case_id") > 1
        ),
    }
    lines: list[str] = []
    for title, rows in picks.items():
        centre = next(_centres(rows.head(1), cases, in_pixels=in_pixels), None)
        lines.append(
            Message("Centre of the {title}: ", title=title)
            + (
                Message(
                    "case {case_id}, lesion {lesion_id}, {centre}",
                    case_id=centre.case_id,
                    lesion_id=centre.lesion_id,
                    centre=centre,
                )
                if centre
                else Message("there is none")
            )
        )
    return lines if len(drawn) else []
