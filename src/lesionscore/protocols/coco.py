"""pycocotools' box evaluation, on COCO's own files."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import numpy.typing as npt
import polars as pl

from lesionscore.errors import refusal
from lesionscore.formats.coco import Box, Dataset, Id, case_ids, read_dataset, read_detections
from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.grid import Grid
from lesionscore.matching.coco_greedy import FALSE, IGNORED, THRESHOLDS, TRUE
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import REASONS, Matched, Outcomes, cases_of
from lesionscore.metrics.coco_figures import CocoFigures, Detections, Objects
from lesionscore.metrics.detection import outcome_counts
from lesionscore.protocols.base import Protocol, protocol_cases, protocol_result
from lesionscore.rules.loading import protocol_rules
from lesionscore.rules.task import CLASS
from lesionscore.scoring.result import Result
from lesionscore.tracks.base import Reported

HIT_RULE = (
    "Greedy by score at IoU 0.50 to 0.95, 100 detections an image and class; counts are at IoU 0.5."
)
# COCO's own numbers, kept beside the corners so that no rounding can move a box over a limit.
COCO_BOX = ("x_min", "y_min", "width", "height")
PAST_THE_CAP = -1
Column = pl.Series | npt.NDArray[np.generic]

REASON_OF_DETECTION = {
    FALSE: "no_free_object",
    TRUE: "matched",
    IGNORED: "on_ignored",
    PAST_THE_CAP: "over_the_cap",
}
REASON_OF_OBJECT = {FALSE: "no_free_detection", TRUE: "matched", IGNORED: "marked_ignore"}


class Coco(Protocol):
    """Box detection, scored as COCO does."""

    reference_geometry = predicted_geometry = ("box",)
    headlines = ("coco_map",)
    size_unit = "px²"
    dimensions = 2

    def reported(self, outcomes: Outcomes) -> Reported:
        return Reported(outcomes.once("coco", lambda: _figures_of(outcomes.main)).metrics())

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        """At IoU 0.5, over all areas."""
        return outcome_counts(outcomes.main)


def _figures_of(main: Matched) -> CocoFigures:
    def of(rows: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
        return (
            cases_of(rows),
            rows["category"].to_numpy(),
            rows.select(COCO_BOX).to_numpy(order="c"),
        )

    lesions, marks = main.reference, main.predictions
    objects = Objects(*of(lesions), lesions["size"].to_numpy(), lesions["crowd"].to_numpy())
    detections = Detections(*of(marks), marks["confidence"].to_numpy())
    categories = max(side.category.max(initial=0) for side in (objects, detections)) + 1
    return CocoFigures(objects, detections, int(categories))


def _numbers(ids: Iterable[Id]) -> dict[Id, int]:
    """In rising order, which is how pycocotools breaks ties between images."""
    ordered = sorted(ids, key=lambda key: (isinstance(key, str), key))
    return {key: number for number, key in enumerate(ordered)}


def _columns(
    boxes: Sequence[Box], images: Mapping[Id, int], categories: Mapping[Id, int]
) -> tuple[Ints, Ints, Floats]:
    return (
        np.array([images[box.image_id] for box in boxes], np.int64),
        np.array([categories[box.category_id] for box in boxes], np.int64),
        np.fromiter(
            chain.from_iterable([box.bbox or () for box in boxes]), np.float64, 4 * len(boxes)
        ).reshape(-1, 4),
    )


def score_coco(
    reference: Path,
    detections: Path,
    resamples: int,
    encoding: str | None = None,
    cases_file: Path | None = None,
) -> Result:
    """As pycocotools, it leaves out the boxes of a category that the reference does not list."""
    dataset = read_dataset(reference, encoding)
    delivered = read_detections(detections, dataset, encoding)
    images = _numbers(image.id for image in dataset.images)
    categories = _numbers(category.id for category in dataset.categories)
    truth = [box for box in dataset.annotations if box.category_id in categories]
    marks = [box for box in delivered if box.category_id in categories]
    marks.sort(key=lambda box: images[box.image_id])
    if delivered and not marks:
        cause = "none of its category ids is the reference's"
        raise refusal(detections.name, cause, "use the reference's ids, and their type")

    areas = [box.extent[2] * box.extent[3] if box.area is None else box.area for box in truth]
    crowds = np.array([bool(box.iscrowd) for box in truth], bool)
    objects = Objects(*_columns(truth, images, categories), np.array(areas, np.float64), crowds)
    scores = np.array([box.score for box in marks], np.float64)
    detected = Detections(*_columns(marks, images, categories), scores)
    figures = CocoFigures(objects, detected, len(categories))

    # An image without a detection was still looked at: COCO's results have no other way to say so.
    ids = _case_ids(dataset, images, cases_file, encoding)
    cases, notes = protocol_cases(ids, [True] * len(ids), cases_file, encoding, unit="px")
    file_of = {image.id: image.file_name for image in dataset.images}
    files = pl.Series([file_of[key] for key in images], dtype=pl.String)
    cases = cases.with_columns(grid=_grids(dataset, images), image_file=files)
    name_of = {category.id: category.name or str(category.id) for category in dataset.categories}
    classes = pl.Series([name_of[key] for key in categories], dtype=pl.String)
    outcomes = Outcomes(cases, _matched(figures, objects, detected, cases["case_id"], classes))
    outcomes.once("coco", lambda: figures)

    unknown = len(delivered) - len(marks) + len(dataset.annotations) - len(truth)
    if unknown:
        notes.append(
            f"{unknown} boxes have a category that the reference does not list; "
            "like pycocotools, we leave them out"
        )
    protocol = Coco(protocol_rules("coco", HIT_RULE))
    counts = {"unknown_category": unknown}
    return protocol_result(protocol, outcomes, [reference, detections], resamples, counts, notes)


def _grids(dataset: Dataset, images: Iterable[Id]) -> pl.Series:
    """Each image's size, where the file gives it. A report checks the pictures against that."""
    sizes = {image.id: (image.width, image.height) for image in dataset.images}
    texts = {
        (width, height): msgspec.json.encode(Grid.of_picture((int(width), int(height), 1))).decode()
        for width, height in set(sizes.values())
        if width and height
    }
    return pl.Series([texts.get(sizes[key]) for key in images], dtype=pl.String)  # type: ignore[arg-type]


def _case_ids(
    dataset: Dataset, images: Iterable[Id], cases_file: Path | None, encoding: str | None
) -> list[str]:
    """The images' ids or, if the cases table goes by those, their file names."""
    ids = [str(key) for key in images]
    if cases_file is None:
        return ids
    from lesionscore.inputs.loose import read_cases_file

    listed = set(read_cases_file(cases_file, encoding)["case_id"])
    stems = case_ids(dataset)
    for name_of in (stems, {image.id: image.file_name for image in dataset.images}):
        names = [name_of[key] or "" for key in images]
        if len(set(names)) == len(names) and len(listed & set(names)) > len(listed & set(ids)):
            ids = names
    return ids


def _matched(
    figures: CocoFigures,
    objects: Objects,
    detections: Detections,
    case_ids: pl.Series,
    classes: pl.Series,
) -> Matched:
    """The outcomes at IoU 0.5. They are built from arrays, to keep the scoring fast."""
    outcome, partner, iou = figures.at_iou_50()
    true = np.flatnonzero(outcome == TRUE)
    mark_of_object, iou_of_object = np.full(len(objects.case), -1), np.full(len(objects.case), -1.0)
    mark_of_object[partner[true]], iou_of_object[partner[true]] = true, iou[true]
    outcome_of_object = np.where(figures.counted(), mark_of_object >= 0, IGNORED)

    def rows(
        side: Objects | Detections,
        codes: Ints,
        reasons: dict[int, str],
        nearest: Ints,
        overlap: Floats,
    ) -> dict[str, Column]:
        x, y, width, height = side.boxes.T
        index, names = np.arange(len(codes)), list(reasons.values())
        other = pl.Series(nearest).set(pl.Series(nearest < 0), None)
        return {
            "case": side.case,
            "case_id": case_ids.gather(side.case),
            "index": index,
            "lesion_id": pl.Series(index + 1).cast(pl.String),
            "category": side.category,
            ATTRIBUTE + CLASS: classes.gather(side.category),
            **dict(
                zip(
                    (*COCO_BOX, "x_max", "y_max"),
                    (x, y, width, height, x + width, y + height),
                    strict=True,
                )
            ),
            "geometry": pl.Series(["box"]).new_from_index(0, len(codes)),
            "clause": pl.Series(["coco"]).new_from_index(0, len(codes)),
            "reason": pl.Series(names).gather(codes),
            "outcome": pl.Series([REASONS[name].outcome for name in names]).gather(codes),
            "nearest": other,
            "partner": other.set(pl.Series(codes != TRUE), None),
            "iou": pl.Series(np.where(overlap < 0, np.nan, overlap), nan_to_null=True),
            "iou_limit": np.full(len(codes), THRESHOLDS[0]),
        }

    reference = rows(objects, outcome_of_object, REASON_OF_OBJECT, mark_of_object, iou_of_object)
    reference |= {"size": objects.area, "crowd": objects.crowd, "ignore": ~figures.counted()}
    predictions = rows(detections, outcome, REASON_OF_DETECTION, partner, iou) | {
        "confidence": detections.score
    }
    counts = np.flatnonzero((outcome == TRUE) | (outcome == FALSE))
    gains: dict[str, Column] = {
        "case": detections.case[counts],
        "confidence": detections.score[counts],
        "prediction": counts,
    }
    gains |= {"tp": outcome[counts], "fp": 1 - outcome[counts]}
    tables = {"reference": reference, "predictions": predictions, "gains": gains}
    return Matched.declared(**{name: pl.DataFrame(table) for name, table in tables.items()})
