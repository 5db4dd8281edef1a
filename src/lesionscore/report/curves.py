"""The points of the FROC, PR, ROC and calibration curves, as `charts.curves` draws them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.bootstrap import SEED, draws
from lesionscore.metrics.case_level import case_calls
from lesionscore.metrics.detection import curve_of
from lesionscore.metrics.figure import ReliabilityBin
from lesionscore.metrics.metric import Weights
from lesionscore.scoring.groups.patients import patients
from lesionscore.scoring.results.scores import Scores
from lesionscore.tracks.base import Track

FP_LEVELS = 2 ** np.linspace(-4, 4, 65)
RECALLS = np.linspace(0.005, 1, 200)
POINTS = {**dict.fromkeys(("x", "y", "ci_low", "ci_high"), pl.Float64), "operating": pl.Boolean}
AXIS_TITLES = {
    "froc": (Message("False positives per case"), Message("Sensitivity")),
    "pr": (Message("Sensitivity"), Message("Positive predictive value")),
    "roc": (Message("1 − specificity, by case"), Message("Sensitivity, by case")),
    "calibration": (Message("Mean probability"), Message("Share that is positive")),
}


def _line(x: Floats, y: Floats, band: Floats | None = None) -> pl.DataFrame:
    low, high = np.full((2, len(x)), np.nan) if band is None else band
    return pl.DataFrame([x, y, low, high, np.zeros(len(x), bool)], POINTS).fill_nan(None)


def _with_point(line: pl.DataFrame, x: float | None, y: float | None) -> pl.DataFrame:
    point = pl.DataFrame([(x, y, None, None, True)], POINTS, orient="row")
    return pl.concat([line, point.drop_nulls(["x", "y"])])


def detection_curves(
    track: Track, outcomes: Outcomes, scores: Scores, *, with_bands: bool = True
) -> dict[str, pl.DataFrame]:
    """The FROC and the PR curve, on fixed grids, if there are lesions to find."""
    main = outcomes.main
    source = scores.provenance
    values = scores.values
    if main.lesions.is_empty() or "sensitivity" not in values:
        return {}
    curve = curve_of(main.gains, main.lesions, outcomes.real_cases)
    patient = patients(track, outcomes)

    def sampled(weights: Weights) -> Floats:
        sensitivity = curve.sensitivity_at(weights, FP_LEVELS.tolist())
        return np.vstack([sensitivity, curve.precision_at(weights, RECALLS.tolist())])

    everyone = Weights.once_each(len(patient))
    estimate = sampled(everyone)[:, 0]
    band = np.full((2, len(estimate)), np.nan)
    if source.resamples and with_bands:
        seed = SEED if source.seed is None else source.seed
        table = np.hstack(
            [sampled(Weights(each)) for each in draws(patient, source.resamples, seed)]
        )
        band = np.quantile(table[:, ~np.isnan(table[0])], [0.025, 0.975], axis=1)

    split = len(FP_LEVELS)
    reached = slice(split, split + int((estimate[split:] > 0).sum()))
    froc = _line(FP_LEVELS, estimate[:split], band[:, :split])
    pr = _line(RECALLS[: reached.stop - split], estimate[reached], band[:, reached])
    true, false = (counts[-1] for counts in curve.points(everyone))
    if true[0]:
        # Past the last lesion that is found, precision falls straight down.
        pr = pl.concat([pr, _line(true / len(curve.lesions), true / (true + false))])
    return {
        "froc": _with_point(froc, values.get("fp_per_case"), values["sensitivity"]),
        "pr": _with_point(pr, values["sensitivity"], values.get("ppv")),
    }


def roc_curve(outcomes: Outcomes, scores: Scores) -> pl.DataFrame | None:
    """Of the cases (MET-20), if the result has the area under it."""
    values = scores.values
    if values.get("case_auc", values.get("auroc")) is None:
        return None
    calls = case_calls(outcomes)
    cuts, place = np.unique(-calls.score, return_inverse=True)
    x, y = (
        np.append(0, np.bincount(place[among], minlength=len(cuts)).cumsum()) / among.sum()
        for among in (~calls.is_positive, calls.is_positive)
    )
    specificity = values.get("case_specificity")
    point = None if specificity is None else 1 - specificity, values.get("case_sensitivity")
    return _with_point(_line(x, y), *point)


def calibration_curve(bins: Sequence[ReliabilityBin]) -> pl.DataFrame:
    """One point for each bin (MET-21)."""
    x, y = np.array([(each.probability, each.observed) for each in bins]).T
    return _line(x, y).with_columns(n=pl.Series([each.n for each in bins]))
