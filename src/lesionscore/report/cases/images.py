"""`--images`: which rows get a part of their image, and which images could be used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import polars as pl

from lesionscore.errors import Failure, Problem, Unusable, refusal
from lesionscore.formats.files import composed
from lesionscore.formats.scans import Scan, read_scan, scans_in
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.boxes import BOX, POINT
from lesionscore.geometry.sketch import largest_difference, masks_of
from lesionscore.inputs.masks.case_masks import in_task_units
from lesionscore.inputs.tables.units import grid_of
from lesionscore.matching.outcomes import MAIN_TASK
from lesionscore.messages import Message
from lesionscore.progress import tracked
from lesionscore.report.cases.blocks import Block, blocks_of
from lesionscore.report.cases.fitting import ORIGINAL, CaseSpace, TooSmall, placed_grid
from lesionscore.report.cases.listing import Listing
from lesionscore.tracks.base import Track

IMAGE_CHARACTERS = 12_000_000  # for all of one report's blocks
ROWS_IN_A_ROUND = 200
MOST_ROWS = 2000
UNREADABLE = Unusable(
    Message("the image cannot be opened"), Message("check its link and its permissions")
)
Row = dict[str, Any]


@dataclass
class Images:
    """The blocks of each case and task, and an account of the images."""

    blocks: dict[str, dict[str, list[Block]]] = field(default_factory=dict)
    thumbnails: dict[str, str] = field(default_factory=dict)  # of whole cases
    named: int = 0  # the cases that have an image
    cases: int = 0
    unconfirmed: set[str] = field(default_factory=set)  # nothing states their right size
    problems: dict[str, Problem] = field(default_factory=dict)

    @property
    def characters(self) -> int:
        tasks = (blocks for case in self.blocks.values() for blocks in case.values())
        return sum(len(block["jpeg"]) for blocks in tasks for block in blocks)


def _listed(folder: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    """A folder's images by case, and by the name of their file."""
    files = {composed(name): path for name, path in scans_in(folder).items()}
    return files, {composed(path.name): path for path in files.values()}


@lru_cache(maxsize=16)
def _last_listed(folder: Path, _changed: int) -> tuple[dict[str, Path], dict[str, Path]]:
    return _listed(folder)


def _file_of(case: Row, by_case: dict[str, Path], by_name: dict[str, Path]) -> Path | None:
    """A COCO file names each image's file."""
    stated = PureWindowsPath(case.get("image_file") or "").name
    return by_name.get(stated) or by_case.get(case["case_id"]) or by_name.get(case["case_id"])


def image_of_case(folder: Path, case: Row) -> Path | None:
    """Quick enough to be asked for each slice."""
    path = _file_of(case, *_last_listed(folder, folder.stat().st_mtime_ns))
    return path if path and path.exists() else None


def files_of_cases(folder: Path, cases: pl.DataFrame) -> dict[str, Path]:
    """The image of each case that has one. An id may be a file's whole name."""
    by_case, by_name = _listed(folder)
    rows = cases.select(pl.selectors.by_name("case_id", "image_file", require_all=False))
    found = (
        (row["case_id"], _file_of(row, by_case, by_name)) for row in rows.iter_rows(named=True)
    )
    return {case: path for case, path in found if path}


def images_for(
    folder: Path, track: Track, cases: pl.DataFrame, listings: Sequence[Listing]
) -> Images:
    """Errors get their images first, until the report has no more room."""
    if not folder.is_dir():
        raise refusal(
            folder, Message("it is not a folder"), Message("give the folder that holds the images")
        )
    files = files_of_cases(folder, cases)
    images = Images(named=len(files), cases=len(cases))
    shown = cases.filter(pl.col("case_id").is_in(list(files) if listings else []))
    by_id = {row["case_id"]: row for row in shown.iter_rows(named=True)}
    too_small = []
    unfit: set[str | tuple[str, str]] = set()  # a case, or one task of a case
    wanted = sorted(
        (row for listing in listings for row in _wanted(listing, list(files))),
        key=lambda row: row["turn"],
    )[:MOST_ROWS]
    for start in range(0, len(wanted), ROWS_IN_A_ROUND):
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in wanted[start : start + ROWS_IN_A_ROUND]:
            groups.setdefault((row["case_id"], row["task"]), []).append(row)
        for (case, task), rows in tracked(groups.items(), len(groups), Message("Reading images")):
            if case in unfit or (case, task) in unfit or images.characters > IMAGE_CHARACTERS:
                continue
            try:
                _add_blocks(images, files[case], track, by_id[case], rows)
            except (Unusable, Failure, OSError) as raised:
                error = raised if isinstance(raised, Unusable) else UNREADABLE
                name = files[case].name
                if task != MAIN_TASK and isinstance(error, TooSmall):
                    # They may lie on another series. The main task's lesions keep their image.
                    unfit.add((case, task))
                    cause = Message(
                        "its {task} boxes are shown without it: {cause}",
                        task=task,
                        cause=error.cause,
                    )
                    images.problems[case] = Problem("schema", name, cause, error.fix, case=case)
                    continue
                unfit.add(case)
                images.blocks.pop(case, None)
                images.problems[case] = Problem("schema", name, error.cause, error.fix, case=case)
                too_small += [case] * isinstance(error, TooSmall)
    # A folder is resized as a whole, and only the lesions near an edge give that away.
    for case in images.unconfirmed - images.problems.keys() if too_small else ():
        cause = Message(
            "nothing confirms its size, and the image of {too_small} is too small",
            too_small=too_small[0],
        )
        images.problems[case] = Problem("schema", files[case].name, cause, ORIGINAL, case=case)
        del images.blocks[case]
    images.unconfirmed &= images.blocks.keys()
    return images


def _wanted(listing: Listing, cases: list[str]) -> Iterator[Row]:
    """Each row with its `turn`. Misses and false positives take turns, and the rest come after."""
    rows = listing.rows.with_row_index("place").filter(pl.col("case_id").is_in(cases))
    turn = pl.int_range(pl.len())
    if "outcome" in rows.columns:
        is_error = pl.col("outcome").is_in(["fn", "fp"])
        turn = pl.when(is_error).then(turn.over("outcome")).otherwise(turn + MOST_ROWS)
        rows = rows.filter(pl.col("geometry").is_not_null())
    for row in rows.with_columns(turn=turn).sort("turn").head(MOST_ROWS).iter_rows(named=True):
        yield row | {"listing": listing}


def _corners(row: Row) -> Floats:
    """Two opposite corners of a lesion that is not a mask, or of its centre."""
    if row["x_min"] is not None:
        z = [row["z_min"], row["z_max"]]
        if row["z_min"] is None:
            z = [(row["frame"] or 1) - 1] * 2
        return np.column_stack([np.reshape([row[name] for name in BOX], (2, 2)), z]).astype(float)
    return np.array([[row[name] or 0 for name in POINT]] * 2, float)


def _place(row: Row) -> tuple[Floats, float]:
    """Where the viewer opens a row, and how wide its shape is."""
    masks = [mask for mask in masks_of(row["sketch"])[0] if mask.voxels] if row["sketch"] else []
    if masks:
        grid = masks[0].grid
        width = float((np.ptp(masks[0].bounds, axis=0) * grid.spacing).max())
        if "label" in row:
            return grid.to_world(largest_difference(masks)), width / 3
        return masks[0].centre, width
    if "label" in row:
        return np.zeros(3), 0.0
    corners = _corners(row)
    diameter = row["size"] if row["geometry"] == "point" else np.ptp(corners, axis=0).max()
    return corners.mean(axis=0), max(diameter or 0, 2 * (row["distance_limit"] or 0))


def space_of(track: Track, case: Row, listing: Listing, row: Row) -> CaseSpace:
    """Where the shapes of one row's case and task lie."""
    facts = listing.tasks[row["task"]]
    of_case = listing.rows.filter(case_id=case["case_id"], task=row["task"])
    # Boxes on the slices of a volume count from each slice's corner, whatever grid its masks have.
    is_on_slices = row.get("frame") is not None
    grid = None if is_on_slices else grid_of(case["grid"])
    if grid is None and of_case["sketch"].count():
        grid = masks_of(of_case["sketch"].drop_nulls()[0])[0][0].grid
    spacing = (case["spacing_x"], case["spacing_y"]) if case["spacing_x"] else None
    lesions = (
        of_case.filter(side="reference").drop_nulls("geometry")
        if "side" in of_case.columns
        else None
    )
    landmarks = [] if lesions is None or grid else list(map(_corners, lesions.to_dicts()))
    is_planar = bool(facts["frames"]) or (not row["sketch"] and facts["dimensions"] == 2)
    return CaseSpace(
        grid and in_task_units(track, grid),
        spacing,
        str(facts["unit"]),
        is_planar or is_on_slices,
        np.array(landmarks),
        is_on_slices,
    )


def _add_blocks(images: Images, path: Path, track: Track, case: Row, rows: list[Row]) -> None:
    scan = read_scan(path)
    first = rows[0]
    grid, is_confirmed = placed_grid(scan.grid, space_of(track, case, first["listing"], first))
    if not is_confirmed and (not case["grid"] or first.get("frame") is not None):
        images.unconfirmed.add(case["case_id"])
    has_frames = bool(first["listing"].tasks[first["task"]]["frames"])
    blocks = blocks_of(Scan(scan.values, grid), list(map(_place, rows)), has_frames=has_frames)
    known = images.blocks.setdefault(case["case_id"], {}).setdefault(first["task"], [])
    known += blocks[1:] if known else blocks
