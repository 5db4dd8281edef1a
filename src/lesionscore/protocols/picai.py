"""picai_eval's evaluation of detection maps, on PI-CAI's own files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, Unusable, blaming, refusal
from lesionscore.execution import Runner
from lesionscore.formats.mask_names import masks_in
from lesionscore.formats.masks import open_voxels, read_labels
from lesionscore.geometry.detection_maps import highest_in_each
from lesionscore.geometry.mask import Mask
from lesionscore.matching.assignment import hungarian
from lesionscore.metrics.bootstrap import RESAMPLES
from lesionscore.metrics.classification import roc_area
from lesionscore.metrics.curves import Curve, count_metrics
from lesionscore.metrics.metric import Metric
from lesionscore.protocols.loose import loose_result
from lesionscore.protocols.masks import paired
from lesionscore.scoring.result import Result

MIN_IOU, EPSILON = 0.1, 1e-8
LABEL_ENDING, MAP_ENDING = "_label", "_detection_map"
HIT_RULE = "26-connected components, Hungarian at IoU ≥ 0.10; spare candidates over that limit are ignored."
SCHEMA: dict[str, Any] = {
    "case": pl.Int64,
    "side": pl.String,
    "lesion_id": pl.Int64,
    "outcome": pl.String,
}
SCHEMA |= {"partner": pl.Int64, "confidence": pl.Float64, "iou": pl.Float64}


@dataclass
class CaseRows:
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    headers_differ: bool = False


def _candidates(path: Path, truth: Mask) -> tuple[list[Mask], list[float], bool]:
    with open_voxels(path) as voxels:
        runs, values = voxels.intensities()
    if voxels.grid.size != truth.grid.size:
        raise Unusable(
            f"it is {voxels.grid.size_text}, but its label is {truth.grid.size_text}",
            "save it at the label's size",
        )
    components = Mask.from_runs(truth.grid, runs).components()
    if len(np.unique(values)) > len(components.masks):
        raise Unusable(
            "it has more values than components: a softmax volume, not a detection map",
            "extract lesion candidates, each with one confidence",
        )
    confidences = highest_in_each(components, runs, values.astype(np.float32).astype(np.float64))
    return (
        list(components.masks.values()),
        list(confidences.values()),
        not voxels.grid.same_as(truth.grid),
    )


def _score_case(task: tuple[int, Path, Path | None]) -> CaseRows:
    case, label_path, map_path = task
    found = CaseRows()
    with found.problems.gathering():
        with blaming(label_path):
            truth = read_labels(label_path).select()
        with blaming(map_path):
            marks, confidence, found.headers_differ = (
                _candidates(map_path, truth) if map_path else ([], [], False)
            )
        lesions = list(truth.components().masks.values())
        shared = np.array(
            [[lesion.shared(mark) for mark in marks] for lesion in lesions], float
        ).reshape(len(lesions), len(marks))
        union = (
            np.add.outer([lesion.voxels for lesion in lesions], [mark.voxels for mark in marks])
            - shared
        )
        iou = (shared + EPSILON) / (union + EPSILON)
        first, second = np.nonzero(iou >= MIN_IOU)
        kept = hungarian(first, second, iou[first, second], np.zeros(len(first)))
        partner = dict(zip(first[kept].tolist(), second[kept].tolist(), strict=True))
        serves = {mark: lesion for lesion, mark in partner.items()}
        for lesion in range(len(lesions)):
            mark = partner.get(lesion)
            figures = (
                ("fn", None, None, iou[lesion].max(initial=0))
                if mark is None
                else ("tp", mark + 1, confidence[mark], iou[lesion, mark])
            )
            found.rows.append((case, "reference", lesion + 1, *figures))
        for mark in range(len(marks)):
            outcome = "tp" if mark in serves else "ignored" if mark in second else "fp"
            found.rows.append(
                (
                    case,
                    "prediction",
                    mark + 1,
                    outcome,
                    serves.get(mark, -1) + 1 or None,
                    confidence[mark],
                    iou[:, mark].max(initial=0),
                )
            )
    return found


def _by_case(folder: Path, ending: str, other: str) -> dict[str, Path]:
    """Both sides may share a folder, told apart by picai_eval's endings."""
    files = {
        name: path
        for name, path in masks_in(folder, required=False).items()
        if not name.endswith(other)
    }
    cases = {name.removesuffix(ending): path for name, path in files.items()}
    if len(cases) < len(files):
        twice = [path.name for name, path in files.items() if name + ending in files]
        Problems(
            Problem("schema", name, f"the same case is there with {ending} too", "keep one")
            for name in twice
        ).raise_any()
    return cases


def score_picai(
    label_folder: Path, map_folder: Path, runner: Runner, resamples: int = RESAMPLES
) -> Result:
    labels, maps = (
        _by_case(label_folder, LABEL_ENDING, MAP_ENDING),
        _by_case(map_folder, MAP_ENDING, LABEL_ENDING),
    )
    if not labels:
        raise refusal(
            label_folder, "it holds no label map", "give the labels first, then the detection maps"
        )
    notes = paired(labels, maps, map_folder)
    tasks = ((number, path, maps.get(case)) for number, (case, path) in enumerate(labels.items()))
    cases = list(runner.map(_score_case, tasks, len(labels), "Scoring detection maps"))
    Problems(problem for case in cases for problem in case.problems).raise_any()
    notes += [
        f"{name}: the headers differ; like picai_eval, we compare the arrays"
        for name, case in zip(labels, cases, strict=True)
        if case.headers_differ
    ]
    rows = pl.DataFrame([row for case in cases for row in case.rows], SCHEMA, orient="row")
    lesions, marks, every = (
        rows.filter(side="reference"),
        rows.filter(side="prediction"),
        np.arange(len(labels)),
    )
    case, confidence, outcome = (
        marks[name].to_numpy() for name in ("case", "confidence", "outcome")
    )
    true, false, missed = (
        outcome == "tp",
        outcome == "fp",
        lesions.filter(outcome="fn")["case"].to_numpy(),
    )
    curve = Curve(case, confidence, true, false, lesions["case"].to_numpy(), every)
    highest = np.zeros(len(every))
    np.maximum.at(highest, case, confidence)
    ap = Metric("ap", curve.average_precision, curve.lesions, "picai")
    one_class = "the cases are all positive or all negative"
    auroc = Metric(
        "auroc",
        roc_area(every, np.isin(every, curve.lesions), highest),
        every,
        "picai",
        undefined=one_class,
    )
    mean = Metric(
        "picai_score",
        lambda weights: (ap(weights) + auroc(weights)) / 2,
        every,
        "picai",
        undefined=one_class,
    )
    counts = {
        "cases": len(every),
        "tp": int(true.sum()),
        "fp": int(false.sum()),
        "fn": len(missed),
        "ignored": int((outcome == "ignored").sum()),
    }
    counts |= {"missing_cases": len(labels.keys() - maps.keys()), "invalid_cases": 0}
    matches = rows.select(
        pl.Series("case_id", list(labels)).gather(rows["case"]),
        pl.exclude("case"),
        iou_limit=MIN_IOU,
        clause=pl.lit("picai"),
    )
    metrics = [mean, ap, auroc, *count_metrics(case[true], missed, case[false], every)]
    return loose_result(
        "picai",
        [label_folder, map_folder],
        HIT_RULE,
        counts,
        metrics,
        len(every),
        resamples,
        {"matches": matches},
        notes,
    )
