"""The boxes that `quick coco` scores: of COCO's own files, or of any other kind's drafts."""

from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from lesionscore.errors import Problems
from lesionscore.execution import Runner
from lesionscore.formats.coco import read_dataset
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.boxes import BOX
from lesionscore.inputs.drafts.contents import contents_of
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.metrics.coco_figures import Detections, Objects
from lesionscore.rules.task import CLASS
from lesionscore.rules.task_options import TaskOptions
from lesionscore.scoring.plain_files.lesions import quick_track
from lesionscore.scoring.plain_files.pair import PlainPair
from lesionscore.sources.coco_boxes import CocoBoxes, named_cases, places_by_id, read_coco_boxes
from lesionscore.spelling import folded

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
        return read_coco_boxes(pair.reference.content, pair.prediction.content, reading)
    return boxes_of_drafts(pair)


def boxes_of_drafts(pair: PlainPair, *, keeps_unlisted: bool = False) -> CocoBoxes:
    """Classes go by their names. A reference in COCO's form gives what it does on the short way."""
    from lesionscore.sources.coco import PLACE_IN_FILE, SOURCE, STATED_AREA

    is_coco, of_reference = pair.reference.source is SOURCE, pair.of_reference
    if is_coco:
        # Its table of cases may go by the images' ids, which a draft does not know.
        without_cases = pair.reference.reading(of_reference, ("cases", "case_columns"))
        pair = replace(pair, of_reference=without_cases)
    task = TaskOptions(hit="iou=0.5", geometry="box", dimensions=2, units="px", classes=True)
    reference, prediction = pair.drafts(quick_track(task, "box", "px"))
    with Runner(1) as runner:
        package, submission = contents_of(reference, prediction, runner)
    Problems(submission.voiding).raise_any()
    cases = ids = list(reference.cases)
    checked, files = reference.checked_cases, pl.Series([None] * len(cases), dtype=pl.String)
    notes: list[str] = []
    column = ATTRIBUTE + CLASS
    predicted = submission.lesions.drop_nulls(column)
    given = len(predicted)
    if is_coco:
        case_of = {reference.image_ids[case]: case for case in cases}
        images = places_by_id(case_of)
        cases = [case_of[image] for image in images]
        dataset = read_dataset(pair.reference.content, of_reference.get("encoding"), boxed=False)
        ids, checked, files, notes = named_cases(dataset, images, of_reference)
        if not keeps_unlisted:
            names = (category.name or str(category.id) for category in dataset.categories)
            listed = {folded(reference.mapped(name)) for name in names}
            is_listed = predicted[column].is_in([*listed, *package.lesions[column].unique()])
            predicted = predicted.filter(is_listed)
    classes = pl.concat([package.lesions[column], predicted[column]]).drop_nulls().unique().sort()
    truth, marks = (
        rows.drop_nulls(column)
        .with_columns(
            case=pl.col("case_id").replace_strict(cases, range(len(cases)), return_dtype=pl.Int64),
            category=pl.col(column).replace_strict(
                classes, range(len(classes)), return_dtype=pl.Int64
            ),
        )
        .sort("case", "row")
        for rows in (package.lesions, predicted)
    )

    def arrays(rows: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
        corners = rows.select(BOX).to_numpy()
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        return rows["case"].to_numpy(), rows["category"].to_numpy(), np.ascontiguousarray(boxes)

    truth = truth.with_columns(
        area=(pl.col("x_max") - pl.col("x_min")) * (pl.col("y_max") - pl.col("y_min"))
    )
    if is_coco and len(truth):
        drafted = reference.lesions_table()
        area, at = (
            drafted[name].cast(pl.Float64).gather(truth["row"] - 1)
            for name in (STATED_AREA, PLACE_IN_FILE)
        )
        truth = truth.with_columns(area=pl.lit(area).fill_null(pl.col("area")), at=at).sort("at")
    grids = map(reference.grids.get, cases)
    return CocoBoxes(
        Objects(*arrays(truth), truth["area"].to_numpy(), truth["ignore"].to_numpy()),
        Detections(*arrays(marks), marks["confidence"].to_numpy()),
        ids,
        checked,
        pl.Series([grid and msgspec.json.encode(grid).decode() for grid in grids], dtype=pl.String),
        files,
        classes,
        given - len(predicted),
        [*reference.notes, *prediction.notes, *notes],
        package.class_ids,
        submission.written_classes,
    )
