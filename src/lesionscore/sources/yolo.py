"""YOLO's text files, one a picture. Their boxes and polygons are fractions of its size."""

from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from lesionscore.errors import Unusable, blaming, refusal
from lesionscore.formats import yolo
from lesionscore.formats.cells import Cells
from lesionscore.formats.files import composed
from lesionscore.formats.table_files import read_table
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.options import Reading, place
from lesionscore.messages import Message
from lesionscore.rules.task import Geometry, Units
from lesionscore.sources.base import Source
from lesionscore.sources.drawings import Drawing, DrawingWriter, box_of, polygon_of
from lesionscore.sources.images import Images
from lesionscore.tracks.base import WHOLE_MAPS

TABLES = (".csv", ".tsv", ".xlsx")


def recognises(path: Path) -> bool:
    """A data set's root is recognised too, so that the user is asked for one of its splits."""
    folder = yolo.labels_folder(path)
    splits = sorted(folder.iterdir()) if folder.name == "labels" and folder.is_dir() else []
    files = yolo.label_files(path) or [file for each in splits for file in yolo.label_files(each)]
    # An empty log among masks is no sign of YOLO.
    is_alone = path.is_dir() and len(files) == len(list(folder.iterdir()))
    return yolo.looks_like_labels(files) and (
        is_alone or any(file.stat().st_size for file in files)
    )


def outline(source: Path, reading: Reading) -> tuple[Geometry, Units]:
    """A line with more than four coordinates is a polygon."""
    lines = (
        line
        for path in yolo.label_files(source)
        for line in yolo.read_lines(path, reading.get("encoding"))
    )
    has_polygons = any(len(line.numbers) > 4 for line in lines)
    return "polygon" if has_polygons else "box", "mm" if reading.get("spacing") else "px"


def fill(draft: Draft, source: Path) -> None:
    """A picture without a file has no object: YOLO writes none for it."""
    encoding = draft.reading.get("encoding")
    files = {composed(path.stem).strip(): path for path in yolo.label_files(source)}
    if not files:
        fix = Message("give the folder of one split, such as labels/val")
        raise refusal(source.name, Message("it holds no text file of YOLO's"), fix)
    names_file, names = yolo.class_names(source, encoding)
    names = names or draft.class_names_of_other_side
    draft.class_names = names
    pictures, grid_of = _pictures(draft, source)
    writer = DrawingWriter(draft)

    for case, path in files.items():
        with draft.problems.gathering(), blaming(path.name, case):
            draft.add_case(case, path.name)
            if lines := yolo.read_lines(path, encoding):
                width, height, _ = grid_of(case).size
                writer.add(
                    case, (width, height), [_drawing(line, names, width, height) for line in lines]
                )
    draft.lists_its_cases = draft.is_reference and bool(pictures)
    if draft.is_reference and (without_file := [case for case in pictures if case not in files]):
        for case in without_file:
            draft.add_case(case)
        draft.notes.append(
            Message(
                "{count} pictures have no text file, and are cases without a lesion.",
                count=len(without_file),
            )
        )
    if draft.is_reference:
        draft.grid_of = lambda case: grid_of(case) if case in pictures else None
    writer.close()
    if names_file:
        draft.describe(Message("The classes' names are from {file}.", file=names_file))


def _pictures(draft: Draft, source: Path) -> tuple[Collection[str], Callable[[str], Grid]]:
    """The cases that have a picture, and the way to each one's size."""
    where = place(draft.reading, "like") or yolo.pictures_beside(source)
    if where and where.suffix.lower() not in TABLES:
        images = Images(where)
        return [
            case
            for case, path in images.by_case.items()
            if path.is_file() and case == composed(path.stem).strip()
        ], images.grid_of
    sizes = _sizes_in(where, draft.reading.get("encoding")) if where else {}

    def grid_of(case: str) -> Grid:
        if grid := sizes.get(case) or draft.grid_of_other_side(case):
            return grid
        cause = Message("YOLO's numbers are fractions, and nothing gives the size of its picture")
        raise Unusable(
            cause,
            Message("give --like with the pictures, or with a table of case_id, width and height"),
        )

    return sizes, grid_of


def _sizes_in(path: Path, encoding: str | None) -> dict[str, Grid]:
    cells = Cells(read_table(path, ["case_id"], encoding).refusing_unclear_rows())
    cells.require("case_id", "width", "height")
    sides = [cells.integers(name) for name in ("width", "height")]
    for side in sides:
        cells.report(side.fill_null(0) < 1, side.name, Message("is empty"), Message("fill it in"))
    cells.problems.raise_any()
    rows = zip(cells.ids("case_id").fill_null(""), *sides, strict=True)
    return {case: Grid.of_picture((width, height, 1)) for case, width, height in rows}


def _drawing(line: yolo.Line, names: dict[int, str], width: int, height: int) -> Drawing:
    if names and line.label not in names:
        cause = Message(
            "it has the class {label}, but only {count} classes are named",
            label=line.label,
            count=len(names),
        )
        raise Unusable(cause, Message("count the classes from 0, or add its name"))
    name = names.get(line.label, str(line.label))
    points = np.reshape(line.numbers, (-1, 2)) * (width, height)
    if len(points) > 2:
        return Drawing(name, polygon_of(points), confidence=line.confidence)
    centre, sides = points
    return Drawing(
        name,
        box_of(*(centre - sides / 2).tolist(), *(centre + sides / 2).tolist()),
        True,
        line.confidence,
    )


SOURCE = Source(
    title=Message("YOLO's files"),
    recognises=recognises,
    fill=fill,
    geometries=("box", "polygon", "mask", "point", WHOLE_MAPS),
    options=("like",),
    units="px",
    outline=outline,
)
