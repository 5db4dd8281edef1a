"""What a queue keeps of a case's labels, so that it needs no package to be answered."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.geometry.mask import Mask
from lesionscore.geometry.sketch import masks_of
from lesionscore.inputs.contents import Package
from lesionscore.inputs.gates.package import read_package
from lesionscore.inputs.tables.units import to_pixels
from lesionscore.matching.columns import attribute_columns
from lesionscore.matching.outcomes import MAIN_TASK
from lesionscore.matching.penalties import carries, primary_level
from lesionscore.messages import Message
from lesionscore.report.cases.lesions import task_facts
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.repository.syncing.fetching import fetch_absent
from lesionscore.review.outlines import Outline, as_point
from lesionscore.review.records import Item, Lesion, Queue, Shapes, Value
from lesionscore.rules.model import Attribute, Rules
from lesionscore.scoring.steps.in_order import outcomes_of
from lesionscore.study.agreement import as_submission
from lesionscore.tracks.lesions import as_lesion_track

# All that a reviewer is given of a row. No figure of a model is among these.
DRAWN = ("lesion_id", "geometry", *POINT, *BOX_3D, "size", "sketch", "outline")
OF_THE_CASE = ("case_id", "grid", "spacing_x", "spacing_y")
Row = dict[str, Any]


def current_package(checkout: Checkout, entry: CurrentPackage, runner: Runner) -> Package:
    """It is fetched if this clone lacks it."""
    fetch_absent(checkout, entry.path)
    if not (checkout.root / entry.path).is_dir():
        raise WrongUsage(Message("Test labels need the hidden remote, which this clone lacks."))
    return read_package(checkout.root / entry.path, runner, checkout.rulebook)


def changeable(rules: Rules) -> dict[str, Attribute]:
    """The attributes that an answer can set. A keypoint has to be drawn."""
    return {name: each for name, each in rules.delivered.items() if each.kind != "keypoint"}


def _labels(rules: Rules, row: Row) -> dict[str, Value]:
    labels: dict[str, Value] = {}
    for name, attribute in changeable(rules).items():
        values = [row.get(each) for each in attribute_columns(name, attribute, predicted=False)]
        if (value := values[0]) is None:
            continue
        if attribute.kind == "multilabel":
            pairs = zip(attribute.classes, values, strict=True)
            labels[name] = sorted(label for label, has in pairs if has)
        else:
            labels[name] = str(value).lower() if isinstance(value, bool) else value
    return labels


def outline_of_mask(mask: Mask) -> Outline:
    """Its centre, and the sides of the box round it."""
    low, high = mask.bounds
    sides = np.abs(mask.grid.axes) @ ((high - low + 1) * mask.grid.spacing)
    return Outline(as_point(mask.centre), as_point(sides[: 2 if mask.grid.size[2] == 1 else 3]))


def outline_in(row: Row, dimensions: int) -> Outline:
    """Of a lesion or a mark, from its row of an outcome table."""
    centre = as_point(row[axis] for axis in POINT)
    if row.get("sketch") and (mask := masks_of(row["sketch"])[0][0]).voxels:
        return Outline(centre, outline_of_mask(mask).sides)
    if row["x_min"] is not None:
        return Outline.between(
            *([row[f"{axis}_{end}"] for axis in POINT] for end in ("min", "max"))
        )
    return Outline.ball(centre, row["size"] or 0 if row["geometry"] == "point" else 0, dimensions)


class LabelledCases:
    """Some cases of a package, as a queue keeps them."""

    def __init__(self, package: Package, cases: Collection[str], runner: Runner) -> None:
        self._package = package
        self._track = as_lesion_track(package.track)
        few = replace(package, cases=package.cases.filter(pl.col("case_id").is_in(list(cases))))
        self._cases = {row["case_id"]: row for row in few.cases.iter_rows(named=True)}
        self._rows: dict[str, list[Row]] = {case: [] for case in self._cases}
        if self._cases:
            # Scored against itself, the package gives each lesion's shape.
            outcomes = outcomes_of(few, as_submission(few), runner)
            self._task = task_facts(self._track, outcomes)[MAIN_TASK]
            for row in outcomes.main.reference.sort("row").iter_rows(named=True):
                self._rows[row["case_id"]].append(row)

    def __contains__(self, case: str) -> bool:
        return case in self._cases

    def lesions(self, case: str) -> list[Lesion]:
        """In the order of the table."""
        return [
            Lesion(
                id=row["lesion_id"],
                geometry=row["geometry"],
                outline=outline_in(row, self._track.dimensions),
                size=row["size"],
                labels=_labels(self._package.rules, row),
                is_primary=row["primary"],
                is_ignored=row["ignore"],
                file=row["mask"] or (self._package.masks.get(case) if row["label"] else None),
                label=row["label"],
            )
            for row in self._rows[case]
        ]

    def shapes(self, case: str) -> Shapes:
        """For the viewer."""
        facts = self._cases[case]
        kept = {name: facts.get(name) for name in (*OF_THE_CASE, "frames", "image_file")}
        rows = [{name: row[name] for name in DRAWN} for row in self._rows[case]]
        return Shapes(rows, kept, self._task)

    def describe(self, item: Item) -> None:
        """Give an item what these labels say of its case."""
        facts = self._cases[item.case_id]
        item.lesions = self.lesions(item.case_id)
        item.outline = item.lesion.outline if item.lesion else item.outline
        item.has_scale = to_pixels(self._package, item.case_id, self._track.dimensions) is not None
        is_scaled_picture = self._track.dimensions == 2 and self._track.units == "mm"
        spacing = [facts["spacing_x"], facts["spacing_y"]]
        item.pixel_size = spacing if is_scaled_picture and all(spacing) else []


def added_shape(package: Package) -> Literal["point", "box"] | None:
    """A shape of the package's own kind."""
    used = set(package.lesions["geometry"]) or set(package.track.geometries)
    return "point" if "point" in used else "box" if "box" in used else None


def describe_queue(queue: Queue, package: Package) -> None:
    """Give a queue what it has to know of all its labels."""
    rules = package.rules
    real = package.lesions.filter(~pl.col("ignore"))
    used = [name for name in rules.delivered if carries(rules, real, name, predicted=False).any()]
    wanted = {*used, as_lesion_track(package.track).class_attribute}
    queue.adds = added_shape(package)
    queue.attributes = [name for name in changeable(rules) if name in wanted]
    queue.needs_primary = bool(set(used) & set(primary_level(rules)))
    queue.knows_its_cases = True
