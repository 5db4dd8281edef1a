"""picai_eval's evaluation of detection maps."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.matching import columns
from lesionscore.matching.engine import match_scene
from lesionscore.matching.outcomes import Outcomes, Scene, cases_of
from lesionscore.matching.rule import further_hits, hungarian, linked
from lesionscore.messages import Message
from lesionscore.metrics import detection
from lesionscore.metrics.case_level import with_failures_ranked
from lesionscore.metrics.classification import roc_area
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric, Ranking, Weights
from lesionscore.protocols.base import Protocol, protocol_cases, protocol_result
from lesionscore.rules.loading import protocol_rules
from lesionscore.scoring.results.result import Result
from lesionscore.sources.detection_maps import DetectedCase
from lesionscore.tracks.base import Reported

MIN_IOU = 0.1
EPSILON = 1e-8  # picai_eval adds it to both sides of the IoU
HIT_RULE = Message(
    "26-connected components, Hungarian at IoU ≥ 0.10; spare candidates over that limit are "
    "ignored."
)
OF_CASE = {"case": pl.Int64, "case_id": pl.String, "delivery": pl.String}
OF_COMPONENT = {
    "lesion_id": pl.String,
    **dict.fromkeys((*"xyz", "volume"), pl.Float64),
    "sketch": pl.String,
}
OF_PAIR = {"reference": pl.Int64, "prediction": pl.Int64, "iou": pl.Float64}
PICAI_SCORE, AP, AUROC = (Definition(name, "picai") for name in ("picai_score", "ap", "auroc"))


class Picai(Protocol):
    """Prostate lesion detection, scored as PI-CAI does."""

    limit_clause = pairing_clause = "picai"
    headlines = ("picai_score",)

    def size_unit_of(self, outcomes: Outcomes) -> str:
        return "mm³"

    def limits(self) -> dict[str, pl.Expr]:
        return {"iou_limit": pl.lit(MIN_IOU)}

    def within_limit(self) -> pl.Expr:
        return pl.col("iou") >= MIN_IOU

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        hits = pairs.filter("hit")
        found = hungarian(hits)
        return pl.concat([linked(found, "matched"), further_hits(hits, found)])

    def reported(self, outcomes: Outcomes) -> Reported:
        """A case's score is its highest confidence. `picai_score` is the mean of AP and AUROC."""
        main = outcomes.main
        cases = outcomes.real_cases
        curve = detection.curve_of(main.gains, main.lesions, cases)
        highest = np.zeros(len(cases))
        np.maximum.at(
            highest, cases_of(main.predictions), main.predictions["confidence"].to_numpy()
        )
        is_positive = np.isin(cases, curve.lesions)
        # picai_eval has no missing map, so MET-20 says how one ranks.
        highest = with_failures_ranked(outcomes, is_positive, highest)
        one_class = Message("the cases are all positive or all negative")
        ap = detection.average_precision(curve, AP)
        ranking = Ranking(cases, is_positive, highest)
        auroc = Metric(AUROC, roc_area(*ranking), cases, one_class, ranking=ranking)

        def mean_of_both(weights: Weights) -> Floats:
            return (ap(weights) + auroc(weights)) / 2

        score = Metric(PICAI_SCORE, mean_of_both, cases, one_class)
        return self.with_case_level(
            [score, ap, auroc, *detection.counted_metrics(main, cases)], outcomes
        )

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        return detection.outcome_counts(outcomes.main)


def _scene(cases: pl.DataFrame, detected: Sequence[DetectedCase]) -> Scene:
    lesions: list[tuple[object, ...]] = []
    candidates: list[tuple[object, ...]] = []
    pairs: list[tuple[int, int, float]] = []
    for identity, case in zip(cases.select(*OF_CASE).iter_rows(), detected, strict=True):
        for overlap in case.overlaps:
            iou = (overlap.shared + EPSILON) / (overlap.union + EPSILON)
            pairs.append((len(lesions) + overlap.lesion, len(candidates) + overlap.candidate, iou))
        for number, lesion in enumerate(case.lesions, 1):
            lesions.append((*identity, str(number), *lesion, lesion.volume))
        for number, candidate in enumerate(case.candidates, 1):
            candidates.append((*identity, str(number), *candidate, case.confidences[number - 1]))

    def table(rows: list[tuple[object, ...]], last_column: str) -> pl.DataFrame:
        frame = pl.DataFrame(rows, OF_CASE | OF_COMPONENT | {last_column: pl.Float64}, orient="row")
        return frame.with_columns(index=pl.int_range(pl.len()), geometry=pl.lit("mask"))

    paired = pl.DataFrame(pairs, OF_PAIR, orient="row")
    return Scene(
        table(lesions, "size").with_columns(ignore=False),
        table(candidates, "confidence"),
        columns.with_declared(paired, columns.PAIR),
    )


PROTOCOL = Picai(protocol_rules("picai", HIT_RULE))


def score_picai(
    labels: Draft, maps: Draft, detected: Sequence[DetectedCase], resamples: int
) -> Result:
    """A missing map is a miss."""
    delivered = [case in maps.cases for case in labels.cases]
    cases = protocol_cases(list(labels.cases), delivered, labels.checked_cases)
    outcomes = Outcomes(cases, match_scene(PROTOCOL, _scene(cases, detected), None))
    inputs = [labels.name, maps.name]
    notes = maps.notes + labels.notes
    return protocol_result(PROTOCOL, outcomes, inputs, resamples, {}, notes)
