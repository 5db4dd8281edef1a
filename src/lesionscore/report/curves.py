"""FROC and PR curves with their bootstrap bands, on fixed grids."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.metrics.bootstrap import draws
from lesionscore.metrics.curves import Curve
from lesionscore.metrics.detection import curve_of
from lesionscore.metrics.metric import Weights
from lesionscore.scoring.estimate import patients
from lesionscore.scoring.result import Result

FP_LEVELS = 2 ** np.linspace(-4, 4, 65)
RECALLS = np.linspace(0.005, 1, 200)


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    band: Floats | None  # low and high
    point: tuple[float, float] | None  # the operating point
    end: tuple[float, float] | None = None


def _curve(result: Result) -> tuple[Curve, Ints] | None:
    if result.outcomes:
        main = result.outcomes.main
        return (
            (
                curve_of(main.gains, main.lesions, result.outcomes.real_cases),
                patients(result.outcomes),
            )
            if len(main.lesions)
            else None
        )
    if "matches" not in result.tables:
        return None
    # A public protocol's result has only its table of matches.
    rows = result.tables["matches"].with_columns(
        case=pl.col("case_id").rank("dense").cast(pl.Int64) - 1
    )
    lesions, cases = rows.filter(side="reference"), np.arange(result.counts["cases"])
    gains = pl.concat([lesions.filter(outcome="tp"), rows.filter(outcome="fp")]).with_columns(
        tp=pl.col("outcome") == "tp", fp=pl.col("outcome") == "fp"
    )
    return (curve_of(gains, lesions, cases), cases) if len(lesions) else None


def detection_lines(result: Result) -> tuple[Line, Line] | None:
    """The FROC and the PR curve, if there are lesions to find."""
    found = _curve(result)
    if found is None:
        return None
    (curve, patient), source, values = found, result.scores["provenance"], result.values

    def sampled(cases: Floats) -> Floats:
        weights = Weights(cases)
        return np.vstack(
            [
                curve.sensitivity_at(weights, FP_LEVELS.tolist()),
                curve.precision_at(weights, RECALLS.tolist()),
            ]
        )

    estimate, band = sampled(np.ones((len(patient), 1)))[:, 0], None
    if source["resamples"]:
        table = np.hstack(
            [sampled(drawn) for drawn in draws(patient, source["resamples"], source["seed"])]
        )
        band = np.quantile(table[:, ~np.isnan(table[0])], [0.025, 0.975], axis=1)

    def line(x: Floats, part: slice, across: str, up: str) -> Line:
        point = values[across], values[up]
        return Line(
            x,
            estimate[part],
            None if band is None else band[:, part],
            None if point[0] is None or point[1] is None else (point[0], point[1]),
        )

    split = len(FP_LEVELS)
    reached = int((estimate[split:] > 0).sum())
    recall = line(RECALLS[:reached], slice(split, split + reached), "sensitivity", "ppv")
    true, false = (
        float(counts[-1, 0]) for counts in curve.points(Weights(np.ones((len(patient), 1))))
    )
    # Past the last lesion found, precision falls straight down.
    end = (true / len(curve.lesions), true / (true + false)) if true else None
    return line(FP_LEVELS, slice(split), "fp_per_case", "sensitivity"), replace(recall, end=end)
