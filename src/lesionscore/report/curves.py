"""FROC and PR curves with their bootstrap bands, on fixed grids."""

from dataclasses import dataclass

import numpy as np

from lesionscore.geometry.arrays import Floats
from lesionscore.matching.outcomes import Outcomes
from lesionscore.metrics.bootstrap import SEED, draws
from lesionscore.metrics.detection import curve_of
from lesionscore.metrics.metric import Weights
from lesionscore.scoring.patients import patients
from lesionscore.scoring.scores import Scores
from lesionscore.tracks.base import Track

FP_LEVELS = 2 ** np.linspace(-4, 4, 65)
RECALLS = np.linspace(0.005, 1, 200)


@dataclass(frozen=True)
class Line:
    """One curve to draw, with its band and marked points."""

    x: Floats
    y: Floats
    band: Floats | None  # low and high
    point: tuple[float, float] | None  # the operating point
    end: tuple[float, float] | None = None


def detection_lines(
    track: Track, outcomes: Outcomes, scores: Scores, *, with_bands: bool = True
) -> tuple[Line, Line] | None:
    """The FROC and the PR curve, if there are lesions to find."""
    main, source, values = outcomes.main, scores.provenance, scores.values
    if main.lesions.is_empty():
        return None
    curve, patient = (
        curve_of(main.gains, main.lesions, outcomes.real_cases),
        patients(track, outcomes),
    )

    def sampled(weights: Weights) -> Floats:
        sensitivity = curve.sensitivity_at(weights, FP_LEVELS.tolist())
        return np.vstack([sensitivity, curve.precision_at(weights, RECALLS.tolist())])

    everyone = Weights.once_each(len(patient))
    estimate, band = sampled(everyone)[:, 0], None
    if source.resamples and with_bands:
        seed = SEED if source.seed is None else source.seed
        table = np.hstack(
            [sampled(Weights(drawn)) for drawn in draws(patient, source.resamples, seed)]
        )
        band = np.quantile(table[:, ~np.isnan(table[0])], [0.025, 0.975], axis=1)

    def line(
        x: Floats, part: slice, across: str, up: str, end: tuple[float, float] | None = None
    ) -> Line:
        point_x, point_y = values.get(across), values.get(up)
        point = None if point_x is None or point_y is None else (point_x, point_y)
        return Line(x, estimate[part], None if band is None else band[:, part], point, end)

    split = len(FP_LEVELS)
    reached = int((estimate[split:] > 0).sum())
    true, false = (float(counts[-1, 0]) for counts in curve.points(everyone))
    # Past the last lesion that is found, precision falls straight down.
    end = (true / len(curve.lesions), true / (true + false)) if true else None
    froc = line(FP_LEVELS, slice(split), "fp_per_case", "sensitivity")
    return froc, line(RECALLS[:reached], slice(split, split + reached), "sensitivity", "ppv", end)
