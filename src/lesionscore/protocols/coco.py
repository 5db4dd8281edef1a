"""pycocotools' box evaluation."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import polars as pl

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.matching.coco_greedy import FALSE, IGNORED, THRESHOLDS, TRUE
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import REASONS, Matched, Outcomes, cases_of
from lesionscore.messages import Message
from lesionscore.metrics.coco_figures import CocoFigures, Detections, Objects
from lesionscore.metrics.detection import outcome_counts
from lesionscore.protocols.base import Protocol, protocol_cases, protocol_result
from lesionscore.rules.loading import protocol_rules
from lesionscore.rules.task import CLASS
from lesionscore.scoring.results.result import Result
from lesionscore.sources.coco_boxes import CocoBoxes
from lesionscore.tracks.base import Reported

HIT_RULE = Message(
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
        figures = outcomes.once("coco", lambda: _figures_of(outcomes.main))
        # Where every image has an object, there is nothing to say of whole images.
        if outcomes.main.lesions["case"].n_unique() == len(outcomes.cases):
            return Reported(figures.metrics())
        return self.with_case_level(figures.metrics(), outcomes)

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

    lesions = main.reference
    marks = main.predictions
    objects = Objects(*of(lesions), lesions["size"].to_numpy(), lesions["crowd"].to_numpy())
    detections = Detections(*of(marks), marks["confidence"].to_numpy())
    categories = max(side.category.max(initial=0) for side in (objects, detections)) + 1
    return CocoFigures(objects, detections, int(categories))


def score_coco(boxes: CocoBoxes, inputs: Sequence[str], resamples: int) -> Result:
    """An image without a detection was still looked at: COCO has no other way to say so."""
    figures = CocoFigures(boxes.objects, boxes.detections, len(boxes.classes))
    cases = protocol_cases(boxes.cases, [True] * len(boxes.cases), boxes.checked_cases, unit="px")
    cases = cases.with_columns(grid=boxes.grids, image_file=boxes.image_files)
    matched = _matched(figures, boxes.objects, boxes.detections, cases["case_id"], boxes.classes)
    outcomes = Outcomes(cases, matched)
    outcomes.once("coco", lambda: figures)

    notes = list(boxes.notes)
    if boxes.unknown_category:
        notes.append(
            Message(
                "{unknown_category} boxes have a category that the reference does not list; like "
                "pycocotools, we leave them out. If the model numbers its classes in another way, "
                "the other boxes are misread too: give the reference's ids, or --prediction-map.",
                unknown_category=boxes.unknown_category,
            )
        )
    protocol = Coco(protocol_rules("coco", HIT_RULE))
    counts = {"unknown_category": boxes.unknown_category}
    return protocol_result(protocol, outcomes, inputs, resamples, counts, notes)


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
    mark_of_object = np.full(len(objects.case), -1)
    iou_of_object = np.full(len(objects.case), -1.0)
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
        index = np.arange(len(codes))
        names = list(reasons.values())
        other = pl.select(pl.when(pl.Series(nearest >= 0)).then(pl.Series(nearest))).to_series()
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
            "reason": pl.Series(names).gather(codes),
            "outcome": pl.Series([REASONS[name].outcome for name in names]).gather(codes),
            "nearest": other,
            "partner": pl.select(pl.when(pl.Series(codes == TRUE)).then(other)).to_series(),
            "iou": pl.Series(np.where(overlap < 0, np.nan, overlap), nan_to_null=True),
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
    # A constant column takes no memory.
    same = {"geometry": pl.lit("box"), "clause": pl.lit("coco"), "iou_limit": THRESHOLDS[0]}
    return Matched.declared(
        reference=pl.DataFrame(reference).with_columns(**same),
        predictions=pl.DataFrame(predictions).with_columns(**same),
        gains=pl.DataFrame(gains),
    )
