"""The points of the FROC, PR, ROC and calibration curves, as `charts.curves` draws them."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics.bootstrap import SEED, draws
from lesionscore.metrics.calls import Calls
from lesionscore.metrics.detection import curve_of
from lesionscore.metrics.figure import ReliabilityBin
from lesionscore.metrics.metric import Weights
from lesionscore.metrics.recalibration import DECISION_THRESHOLDS
from lesionscore.scoring.groups.patients import patients
from lesionscore.scoring.results.scores import Scores
from lesionscore.tracks.base import Track

FP_LEVELS = 2 ** np.linspace(-4, 4, 65)
MOST_ROC_POINTS = 400
Z = 1.959964
RECALLS = np.linspace(0.005, 1, 200)
POINTS = {**dict.fromkeys(("x", "y", "ci_low", "ci_high"), pl.Float64), "operating": pl.Boolean}
AXIS_TITLES = {
    "froc": (Message("False positives per case"), Message("Sensitivity")),
    "pr": (Message("Sensitivity"), Message("Positive predictive value")),
    "roc": (Message("1 − specificity, by case"), Message("Sensitivity, by case")),
    "calibration": (Message("Mean probability"), Message("Share that is positive")),
    "decision": (Message("Probability from which a case is treated"), Message("Net benefit")),
    "afroc": (Message("Share of negative cases with a mark"), Message("Share of lesions marked")),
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


def roc_curve(calls: Calls, readers: Iterable[Calls] = ()) -> pl.DataFrame:
    """Of cases of both kinds, with the model's point at its threshold, and each reader's."""
    cuts, place = np.unique(-calls.score, return_inverse=True)
    x, y = (
        np.append(0, np.bincount(place[among], minlength=len(cuts)).cumsum()) / among.sum()
        for among in (~calls.is_positive, calls.is_positive)
    )
    # Points that are too near to tell apart are left out.
    steps = np.floor((x + y) / 2 * MOST_ROC_POINTS)
    is_kept = np.append(True, np.diff(steps) > 0) | np.append(np.diff(steps) > 0, True)
    line = _with_point(_line(x[is_kept], y[is_kept]), *_point_of(calls))
    marks = np.array([*map(_point_of, readers)], float).reshape(-1, 2)
    return pl.concat([line, _line(*marks.T).with_columns(mark=pl.lit("reader"))], how="diagonal")


def _point_of(calls: Calls) -> tuple[float | None, float | None]:
    kinds = ~calls.is_positive, calls.is_positive
    if calls.is_called is None or not all(kind.any() for kind in kinds):
        return None, None
    return float(calls.is_called[kinds[0]].mean()), float(calls.is_called[kinds[1]].mean())


def decision_curve(calls: Calls) -> pl.DataFrame:
    """DIAG-4, beside treating all."""
    model, everyone = (_line(DECISION_THRESHOLDS, each) for each in calls.net_benefits())
    return pl.concat([model, everyone.with_columns(mark=pl.lit("treat all"))], how="diagonal")


def calibration_curve(bins: Sequence[ReliabilityBin]) -> pl.DataFrame:
    """One point for each bin (MET-21), with Wilson's interval of its share."""
    x, y, n = np.array([(each.probability, each.observed, each.n) for each in bins]).T
    centre = (y + Z**2 / (2 * n)) / (1 + Z**2 / n)
    reach = Z * np.sqrt(y * (1 - y) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    band = np.array([centre - reach, centre + reach]).clip(0, 1)
    return _line(x, y, band).with_columns(n=n.astype(np.int64))
