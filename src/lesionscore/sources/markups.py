"""3D Slicer's markups, in `.mrk.json` or `.fcsv`: points, rulers and boxes."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lesionscore.errors import Unusable, blaming, refusal
from lesionscore.formats.documents import as_model, read_json
from lesionscore.formats.files import composed, read_text
from lesionscore.formats.xml_files import number_in
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.inputs.drafts.draft import DROP, Draft
from lesionscore.inputs.options import Reading
from lesionscore.messages import Message
from lesionscore.rules.task import Geometry, Units
from lesionscore.sources.base import Source, files_in, json_keys, source_files

MAX_FCSV_BYTES = 2**24
TO_LPS = {
    "LPS": (1.0, 1.0, 1.0),
    "1": (1.0, 1.0, 1.0),
    "RAS": (-1.0, -1.0, 1.0),
    "0": (-1.0, -1.0, 1.0),
}
MM_PER_UNIT = {"mm": 1.0, "um": 1e-3}
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
# Slicer names a point after its list, with a count.
COUNT = re.compile(r"(?<=.)-\d+$")
Triple = tuple[float, float, float]


class ControlPoint(msgspec.Struct, rename="camel"):
    """One point of a markup."""

    label: str = ""
    position: Triple | str | None = None
    position_status: str = "defined"


class Markup(msgspec.Struct, rename="camel"):
    """A list of points, a line, a curve or a box."""

    type: str
    coordinate_system: str = "LPS"
    coordinate_units: str | list[str] = "mm"
    control_points: list[ControlPoint] = []
    center: Triple | None = None
    size: Triple | None = None
    orientation: list[float] | None = None


class Document(msgspec.Struct):
    """A `.mrk.json` file."""

    markups: list[Markup]


@dataclass(frozen=True)
class Mark:
    """In mm, in LPS. A box has its `sides`, and a ruler its `length`."""

    name: str
    centre: Floats
    sides: Floats | None = None
    length: float | None = None


def _files(source: Path) -> list[Path]:
    documents = [path for path in files_in(source, ".json") if json_keys(path, "markups")]
    return sorted(files_in(source, ".fcsv") + documents)


def outline(source: Path, reading: Reading) -> tuple[Geometry, Units]:
    """Boxes, if it has nothing else."""
    marks = [mark for path in _files(source) for mark in _marks(path, reading, [])]
    return "box" if marks and all(mark.sides is not None for mark in marks) else "point", "mm"


def fill(draft: Draft, source: Path) -> None:
    """Each file is a case."""
    paths = source_files(source, ".fcsv", ".json")
    for path in paths:
        case = composed(re.sub(r"(?i)\.mrk$", "", path.stem)).strip()
        case = draft.as_only_case(case) if len(paths) == 1 else case
        with draft.problems.gathering(), blaming(path.name, case):
            draft.add_case_file(case, path.name)
            for mark in _marks(path, draft.reading, draft.notes):
                _add(draft, case, mark)


def _add(draft: Draft, case: str, mark: Mark) -> None:
    if (meaning := draft.meaning(mark.name)) == DROP:
        return
    columns: dict[str, Any]
    if "point" in draft.track.geometries:
        size = mark.length if mark.sides is None else float(mark.sides.max())
        columns = dict(zip(POINT, mark.centre.tolist(), strict=True), diameter_mm=size)
    elif mark.sides is not None:
        corners = np.concatenate([mark.centre - mark.sides / 2, mark.centre + mark.sides / 2])
        columns = dict(zip(BOX_3D, corners.tolist(), strict=True))
    else:
        cause = Message("{name!r} is a point or a line, and this task takes boxes", name=mark.name)
        raise Unusable(cause, Message("draw it as an ROI, or use a task of points"))
    draft.add_lesion(case, meaning, **columns)


def _marks(path: Path, reading: Reading, notes: list[str]) -> list[Mark]:
    with blaming(path.name):
        if path.suffix.lower() == ".fcsv":
            return _of_fcsv(path, reading.get("encoding"))
        fix = Message("give a file that 3D Slicer saved")
        markups = as_model(read_json(path), Document, path.name, fix).markups
        return [mark for markup in markups for mark in _of_markup(markup, path, notes)]


def _to_lps(system: str, unit: str = "mm") -> Floats:
    if system not in TO_LPS or unit not in MM_PER_UNIT:
        cause = Message(
            "its coordinates are in {system}, in {unit}", system=system[:20], unit=unit[:20]
        )
        raise Unusable(cause, Message("save it in LPS or RAS, in mm"))
    return np.array([sign * MM_PER_UNIT[unit] for sign in TO_LPS[system]])


def _of_markup(markup: Markup, path: Path, notes: list[str]) -> list[Mark]:
    units = markup.coordinate_units
    factors = _to_lps(
        markup.coordinate_system, units if isinstance(units, str) else "".join(units[:1])
    )
    placed = [
        (COUNT.sub("", point.label) or "point", np.array(point.position) * factors)
        for point in markup.control_points
        if point.position_status == "defined" and isinstance(point.position, tuple)
    ]
    if unplaced := len(markup.control_points) - len(placed):
        notes.append(
            Message(
                "{file}: {count} points were never placed, and are left out",
                file=path.name,
                count=unplaced,
            )
        )
    name = placed[0][0] if placed else "ROI"
    if markup.type == "Fiducial":
        return [Mark(*point) for point in placed]
    if markup.type == "Line" and len(placed) == 2:
        first, second = (position for _, position in placed)
        return [Mark(name, (first + second) / 2, length=math.dist(first, second))]
    if markup.type == "ROI" and markup.center and markup.size:
        axes = np.abs(np.resize(markup.orientation or np.eye(3), (3, 3)))
        if not np.abs(axes - axes.round()).max() < 1e-4:
            cause = Message("its ROI is rotated, and boxes are scored upright")
            raise Unusable(cause, Message("draw it along the axes"))
        return [Mark(name, markup.center * factors, np.abs(axes.round() @ markup.size * factors))]
    cause = Message("it has a {kind}, which is not read", kind=markup.type[:40])
    raise Unusable(cause, Message("save points, whole lines or ROIs; draw an outline as a segment"))


def _of_fcsv(path: Path, encoding: str | None) -> list[Mark]:
    """A file that states no system is from before Slicer 4.11, and is in RAS."""
    lines = read_text(path, MAX_FCSV_BYTES, encoding).splitlines()
    comments = (line[1:].partition("=") for line in lines if line.startswith("#"))
    stated = {key.strip(): value.strip(" ,") for key, _, value in comments}
    if not any(key.startswith(r"Markups fiducial file") for key in stated):
        raise Unusable(
            Message("it lacks the header of a markups file"),
            Message("give a file that 3D Slicer saved"),
        )
    factors = _to_lps(stated.get("CoordinateSystem", "RAS"))
    columns = stated.get("columns", FCSV_COLUMNS).split(",")
    marks = []
    for row, line in enumerate(lines, 1):
        if line.strip(", ") and not line.startswith("#"):
            try:
                cells = dict(zip(columns, next(csv.reader([line])), strict=False))
                position = np.array([number_in(cells.get(axis), axis) for axis in POINT])
            except (Unusable, csv.Error):
                raise refusal(
                    path.name, Message("it is not a point"), Message("give x, y and z"), row=row
                ) from None
            marks.append(Mark(COUNT.sub("", cells.get("label", "")) or "point", position * factors))
    return marks


SOURCE = Source(
    title=Message("3D Slicer's markups"),
    recognises=lambda path: bool(_files(path)),
    fill=fill,
    geometries=("point", "box"),
    outline=outline,
)
