"""The boxes that `quick coco` scores: of COCO's own files, or of any other kind's drafts."""

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import Problems
from lesionscore.execution import Runner
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.boxes import BOX
from lesionscore.inputs.drafts.contents import contents_of
from lesionscore.inputs.options import place
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.metrics.coco_figures import Detections, Objects
from lesionscore.rules.task import CLASS
from lesionscore.rules.task_options import TaskOptions
from lesionscore.scoring.plain_files.lesions import quick_track
from lesionscore.scoring.plain_files.pair import PlainPair
from lesionscore.sources.coco_boxes import CocoBoxes, places_by_id, read_coco_boxes

# With any other option, COCO's files go through a draft too.
OF_OWN_READER = {"cases", "encoding", "zip_encoding", "as_given", "annotations", "kind"}


def coco_boxes_of(pair: PlainPair) -> CocoBoxes:
    """Two COCO files that are read as they are take the short way."""
    reading = pair.of_reference | pair.of_prediction
    sides = pair.reference, pair.prediction
    is_json = all(str(side.content).lower().endswith(".json") for side in sides)
    # An empty list of results has nothing to be recognised by, and is taken for a table.
    is_coco = all(side.takes("annotations") or side.takes("columns") for side in sides)
    has_other_ids = reading.get("annotations", pair.reference.content) != pair.reference.content
    if is_json and is_coco and not has_other_ids and reading.keys() <= OF_OWN_READER:
        return read_coco_boxes(
            pair.reference.content,
            pair.prediction.content,
            place(reading, "cases"),
            reading.get("encoding"),
            as_given=reading.get("as_given", False),
        )
    return boxes_of_drafts(pair)


def boxes_of_drafts(pair: PlainPair) -> CocoBoxes:
    """Classes go by their names. A reference in COCO's form keeps its areas, and its ids' order."""
    from lesionscore.sources.coco import STATED_AREA

    task = TaskOptions(hit="iou=0.5", geometry="box", dimensions=2, units="px", classes=True)
    reference, prediction = pair.drafts(quick_track(task, "box", "px"))
    with Runner(1) as runner:
        package, submission = contents_of(reference, prediction, runner)
    Problems(submission.voiding).raise_any()
    places = places_by_id(reference.image_ids.values())
    place_of_case = {case: places[image] for case, image in reference.image_ids.items()}
    cases = sorted(reference.cases, key=lambda case: place_of_case.get(case, len(places)))
    column = ATTRIBUTE + CLASS
    classes = (
        pl.concat([package.lesions[column], submission.lesions[column]])
        .drop_nulls()
        .unique()
        .sort()
    )
    truth, marks = (
        rows.drop_nulls(column)
        .with_columns(
            case=pl.col("case_id").replace_strict(cases, range(len(cases)), return_dtype=pl.Int64),
            category=pl.col(column).replace_strict(
                classes, range(len(classes)), return_dtype=pl.Int64
            ),
        )
        .sort("case", "row")
        for rows in (package.lesions, submission.lesions)
    )

    def arrays(rows: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
        corners = rows.select(BOX).to_numpy()
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        return rows["case"].to_numpy(), rows["category"].to_numpy(), np.ascontiguousarray(boxes)

    objects = arrays(truth)
    areas = objects[2][:, 2] * objects[2][:, 3]
    if STATED_AREA in (drafted := reference.lesions_table()).columns:
        stated = drafted[STATED_AREA].cast(pl.Float64).gather(truth["row"] - 1)
        areas = stated.fill_null(pl.Series(areas)).to_numpy()
    grids = map(reference.grids.get, cases)
    return CocoBoxes(
        Objects(*objects, areas, truth["ignore"].to_numpy()),
        Detections(*arrays(marks), marks["confidence"].to_numpy()),
        cases,
        reference.checked_cases,
        pl.Series([grid and msgspec.json.encode(grid).decode() for grid in grids], dtype=pl.String),
        pl.Series([None] * len(cases), dtype=pl.String),
        classes,
        0,
        [*reference.notes, *prediction.notes],
    )
