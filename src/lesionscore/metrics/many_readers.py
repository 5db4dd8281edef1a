"""Obuchowski and Rockette's analysis, with Hillis's degrees of freedom (READ-3 to READ-5).

Readers and cases are both random. `values` has a row for each condition and a column for each
reader. `left_out` has the same figures without each patient, along a third axis.
"""

import math
from collections.abc import Callable

import msgspec
import numpy as np
from scipy import special

from lesionscore.geometry.arrays import Floats
from lesionscore.metrics.intervals import TAIL

NO_VARIANCE = 1e-20
MOST_FREEDOM = 1e9


class Estimate(msgspec.Struct, kw_only=True):
    """A mean over readers. Where nothing varies, it has no interval."""

    value: float
    se: float
    df: float | None
    ci_low: float | None
    ci_high: float | None
    p: float | None = None  # of a difference: the two-sided test of 0


class Components(msgspec.Struct, kw_only=True):
    """The mean squares and the variance components. With one condition, some do not exist."""

    ms_r: float
    var_error: float
    cov2: float  # other reader, same condition
    ms_t: float | None = None
    ms_tr: float | None = None
    cov1: float | None = None  # same reader, other condition
    cov3: float | None = None  # both differ
    var_r: float | None = None
    var_tr: float | None = None


class Overall(msgspec.Struct):
    """The F test that all conditions are alike."""

    f: float | None
    ndf: int
    ddf: float | None
    p: float | None
    error_term: float


def estimate_of(value: float, variance: float, freedom: float) -> Estimate:
    """With Student's interval and test."""
    if variance < NO_VARIANCE:
        return Estimate(value=value, se=0.0, df=None, ci_low=None, ci_high=None)
    se = math.sqrt(variance)
    freedom = min(freedom, MOST_FREEDOM)
    reach = se * float(special.stdtrit(freedom, 1 - TAIL))
    p = 2 * float(special.stdtr(freedom, -abs(value) / se))
    return Estimate(
        value=value, se=se, df=freedom, ci_low=value - reach, ci_high=value + reach, p=p
    )


def covariances(left_out: Floats) -> Floats:
    """By the jackknife, between every two figures, in the order of conditions and then readers."""
    rows = left_out.reshape(-1, left_out.shape[-1])
    deviations = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(np.einsum("ak,bk->ab", deviations, deviations) * (1 - 1 / rows.shape[1]))


def components_of(values: Floats, left_out: Floats) -> Components:
    """Of one condition, or of several."""
    conditions, readers = values.shape
    covariance = covariances(left_out)
    condition, reader = np.divmod(np.arange(values.size), readers)
    same_condition = condition[:, None] == condition
    same_reader = reader[:, None] == reader
    found = Components(
        ms_r=conditions * float(values.mean(axis=0).var(ddof=1)),
        var_error=float(covariance.diagonal().mean()),
        cov2=float(covariance[same_condition & ~same_reader].mean()),
    )
    if conditions == 1:
        return found
    interaction = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    found.ms_t = readers * float(values.mean(axis=1).var(ddof=1))
    found.ms_tr = float((interaction**2).sum()) / ((conditions - 1) * (readers - 1))
    found.cov1 = float(covariance[~same_condition & same_reader].mean())
    found.cov3 = float(covariance[~same_condition & ~same_reader].mean())
    found.var_tr = found.ms_tr - found.var_error + found.cov1 + found.cov2 - found.cov3
    of_cases = found.var_error - found.cov2 + (conditions - 1) * (found.cov1 - found.cov3)
    found.var_r = (found.ms_r - found.var_tr - of_cases) / conditions
    return found


def _error_and_freedom(
    mean_square: float, covariance: float, readers: int, freedom: int
) -> tuple[float, float]:
    """Hillis (2007): a negative covariance counts as 0."""
    error = mean_square + readers * max(covariance, 0)
    if mean_square < NO_VARIANCE:
        return error, MOST_FREEDOM
    return error, min(freedom * (error / mean_square) ** 2, MOST_FREEDOM)


def readers_mean(values: Floats, components: Components) -> Estimate:
    """Of one condition's figures, or of each reader's difference from a model (READ-4)."""
    readers = values.size
    error, freedom = _error_and_freedom(components.ms_r, components.cov2, readers, readers - 1)
    return estimate_of(float(values.mean()), error / readers, freedom)


def overall_test(components: Components, conditions: int, readers: int) -> Overall:
    """Of several conditions."""
    assert components.ms_t is not None and components.ms_tr is not None
    error, freedom = _error_and_freedom(
        components.ms_tr,
        components.cov2 - (components.cov3 or 0),
        readers,
        (conditions - 1) * (readers - 1),
    )
    if error < NO_VARIANCE:
        return Overall(None, conditions - 1, None, None, error)
    f = components.ms_t / error
    return Overall(
        f, conditions - 1, freedom, float(special.fdtrc(conditions - 1, freedom, f)), error
    )


def difference_of(difference: float, overall: Overall, readers: int) -> Estimate:
    """Of two conditions' means."""
    return estimate_of(difference, 2 * overall.error_term / readers, overall.ddf or MOST_FREEDOM)


def power_from(
    pilot: Components, pilot_patients: int, effect: float
) -> Callable[[int, int], float]:
    """The power of a study of so many readers and patients (Hillis, Obuchowski and Berbaum, 2011).

    With the components of one condition, it is that of the readers' differences from a model.
    """
    has_conditions = pilot.var_tr is not None
    shared = max(pilot.cov2 - (pilot.cov3 or 0), 0)
    own = pilot.var_error - (pilot.cov1 or 0)
    of_readers = max(pilot.ms_r - own + pilot.cov2 if pilot.var_tr is None else pilot.var_tr, 0)

    def power(readers: int, patients: int) -> float:
        scale = pilot_patients / patients
        error = max(of_readers + scale * (own + (readers - 1) * shared), NO_VARIANCE)
        mean_square = max(of_readers + scale * (own - shared), NO_VARIANCE)
        freedom = min((readers - 1) * (error / mean_square) ** 2, 1e6)
        distance = min(readers * effect**2 / (error * (2 if has_conditions else 1)), 1e4)
        critical = float(special.fdtri(1, freedom, 1 - 2 * TAIL))
        # Far in the tail, SciPy gives NaN for 0.
        return 1 - float(np.nan_to_num(special.ncfdtr(1, freedom, distance, critical)))

    return power
