"""picai_eval's evaluation of detection maps, on PI-CAI's own files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, Unusable, blaming, refusal
from lesionscore.execution import Runner
from lesionscore.formats.mask_folders import label_maps_in
from lesionscore.geometry.arrays import Floats
from lesionscore.inputs.loose import pairing_notes
from lesionscore.matching import columns
from lesionscore.matching.engine import match_scene
from lesionscore.matching.outcomes import Outcomes, Scene, cases_of
from lesionscore.matching.rule import further_hits, hungarian, linked
from lesionscore.metrics import detection
from lesionscore.metrics.case_level import with_failures_ranked
from lesionscore.metrics.classification import roc_area
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric, Weights
from lesionscore.protocols.base import Protocol, protocol_cases, protocol_result
from lesionscore.rules.loading import protocol_rules
from lesionscore.scoring.result import Result
from lesionscore.tracks.base import Reported

if TYPE_CHECKING:
    from lesionscore.geometry.mask import Mask

MIN_IOU = 0.1
EPSILON = 1e-8  # picai_eval adds it to both sides of the IoU
LABEL_ENDING, MAP_ENDING = "_label", "_detection_map"
HIT_RULE = (
    "26-connected components, Hungarian at IoU ≥ 0.10; "
    "spare candidates over that limit are ignored."
)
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
        main, cases = outcomes.main, outcomes.real_cases
        curve = detection.curve_of(main.gains, main.lesions, cases)
        highest = np.zeros(len(cases))
        np.maximum.at(
            highest, cases_of(main.predictions), main.predictions["confidence"].to_numpy()
        )
        is_positive = np.isin(cases, curve.lesions)
        # picai_eval has no missing map, so MET-20 says how one ranks.
        highest = with_failures_ranked(outcomes, is_positive, highest)
        one_class = "the cases are all positive or all negative"
        ap = detection.average_precision(curve, AP)
        auroc = Metric(AUROC, roc_area(cases, is_positive, highest), cases, one_class)

        def mean_of_both(weights: Weights) -> Floats:
            return (ap(weights) + auroc(weights)) / 2

        score = Metric(PICAI_SCORE, mean_of_both, cases, one_class)
        return Reported([score, ap, auroc, *detection.counted_metrics(main, cases)])

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        return detection.outcome_counts(outcomes.main)


@dataclass
class FoundInCase:
    """The volume of each lesion, the confidence of each candidate, and the IoU of each pair."""

    volumes: list[float] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)
    shapes: list[tuple[float, float, float, float, str]] = field(
        default_factory=list
    )  # of both, in turn
    overlaps: list[tuple[int, int, float]] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    headers_differ: bool = False


def _candidates(path: Path, truth: "Mask", found: FoundInCase) -> "list[Mask]":
    from lesionscore.formats.masks import open_voxels
    from lesionscore.geometry.detection_maps import highest_in_each
    from lesionscore.geometry.mask import Mask

    with open_voxels(path) as voxels:
        runs, values = voxels.intensities()
    if voxels.grid.size != truth.grid.size:
        cause = f"it is {voxels.grid.size_text}, but its label is {truth.grid.size_text}"
        raise Unusable(cause, "save it at the label's size")
    components = Mask.from_runs(truth.grid, runs).components()
    if len(np.unique(values)) > len(components.masks):
        cause = "it has more values than components: a softmax volume, not a detection map"
        raise Unusable(cause, "extract lesion candidates, each with one confidence")
    # picai_eval holds confidences in 32 bits, so values that differ only beyond those are tied.
    highest = highest_in_each(components, runs, values.astype(np.float32).astype(np.float64))
    found.confidences = list(highest.values())
    found.headers_differ = not voxels.grid.same_as(truth.grid)
    return list(components.masks.values())


def _find_in_case(paths: tuple[Path, Path | None]) -> FoundInCase:
    from lesionscore.formats.masks import read_labels
    from lesionscore.geometry.sketch import sketch_of

    (label_path, map_path), found = paths, FoundInCase()
    with found.problems.gathering():
        with blaming(label_path):
            truth = read_labels(label_path).select()
        with blaming(map_path):
            marks = _candidates(map_path, truth, found) if map_path else []
        lesions = truth.components().masks.values()
        for mask in (*lesions, *marks):
            x, y, z = mask.centre.tolist()
            found.shapes.append((x, y, z, mask.volume, sketch_of([mask])))
        for number, lesion in enumerate(lesions):
            found.volumes.append(lesion.volume)
            for other, mark in enumerate(marks):
                shared = lesion.shared(mark)
                union = lesion.voxels + mark.voxels - shared
                found.overlaps.append((number, other, (shared + EPSILON) / (union + EPSILON)))
    return found


def _by_case(folder: Path, ending: str, other_ending: str) -> dict[str, Path]:
    """Both sides may share a folder. picai_eval's endings then tell them apart."""
    files = label_maps_in(folder, required=False)
    files = {name: path for name, path in files.items() if not name.endswith(other_ending)}
    Problems(
        Problem("schema", path.name, f"the same case is there with {ending} too", "keep one")
        for name, path in files.items()
        if name + ending in files
    ).raise_any()
    return {name.removesuffix(ending): path for name, path in files.items()}


def _scene(cases: pl.DataFrame, found: list[FoundInCase]) -> Scene:
    lesions: list[tuple[object, ...]] = []
    marks: list[tuple[object, ...]] = []
    pairs: list[tuple[int, int, float]] = []
    for (case, case_id, delivery), own in zip(
        cases.select("case", "case_id", "delivery").iter_rows(), found, strict=True
    ):
        pairs += [
            (len(lesions) + lesion, len(marks) + mark, iou) for lesion, mark, iou in own.overlaps
        ]
        shapes = iter(own.shapes)
        for rows, values in ((lesions, own.volumes), (marks, own.confidences)):
            for number, value in enumerate(values, 1):
                rows.append(
                    (len(rows), case, case_id, delivery, str(number), "mask", *next(shapes), value)
                )
    shared = {
        "index": pl.Int64,
        "case": pl.Int64,
        "case_id": pl.String,
        "delivery": pl.String,
        "lesion_id": pl.String,
        "geometry": pl.String,
        **dict.fromkeys((*"xyz", "volume"), pl.Float64),
        "sketch": pl.String,
    }
    reference = pl.DataFrame(lesions, shared | {"size": pl.Float64}, orient="row")
    predictions = pl.DataFrame(marks, shared | {"confidence": pl.Float64}, orient="row")
    paired = pl.DataFrame(
        pairs, {"reference": pl.Int64, "prediction": pl.Int64, "iou": pl.Float64}, orient="row"
    )
    return Scene(
        reference.with_columns(ignore=False),
        predictions,
        columns.with_declared(paired, columns.PAIR),
    )


def score_picai(
    label_folder: Path,
    map_folder: Path,
    runner: Runner,
    resamples: int,
    cases_file: Path | None = None,
    encoding: str | None = None,
) -> Result:
    """As picai_eval, it compares arrays whatever their headers say. A missing map is a miss."""
    labels, maps = (
        _by_case(label_folder, LABEL_ENDING, MAP_ENDING),
        _by_case(map_folder, MAP_ENDING, LABEL_ENDING),
    )
    if not labels:
        fix = "give the labels first, then the detection maps"
        raise refusal(label_folder, "it holds no label map", fix)
    notes = pairing_notes(labels, maps, map_folder)
    cases, of_table = protocol_cases(
        list(labels), [case in maps for case in labels], cases_file, encoding
    )
    tasks = ((path, maps.get(case)) for case, path in labels.items())
    found = list(runner.map(_find_in_case, tasks, len(labels), "Scoring detection maps"))
    Problems(problem for case in found for problem in case.problems).raise_any()
    notes += [
        f"{name}: the headers differ; like picai_eval, we compare the arrays"
        for name, case in zip(labels, found, strict=True)
        if case.headers_differ
    ]
    protocol = Picai(protocol_rules("picai", HIT_RULE))
    outcomes = Outcomes(cases, match_scene(protocol, _scene(cases, found), None))
    return protocol_result(
        protocol, outcomes, [label_folder, map_folder], resamples, {}, notes + of_table
    )
