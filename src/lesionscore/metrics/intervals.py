"""From a metric's resamples to its 95% interval (MET-11).

Percentiles are right for many patients. With few, or near a limit, they cover too little: no
resample can show a failure that the sample happens to lack. There the interval comes from a
distribution with the resamples' variance, and makes room for one patient who was not seen.
"""

import math
from typing import NamedTuple

import numpy as np

from lesionscore.geometry.arrays import ROUNDING_SLACK, Floats
from lesionscore.messages import stored_text
from lesionscore.metrics.definition import PER_CASE, Definition
from lesionscore.metrics.figure import Method

TAIL = 0.025
LEAST_PATIENTS = 5
# Percentiles need so many patients, and so many patients' worth of room to the nearer limit.
MANY_PATIENTS = 150
ENOUGH_ROOM = 30
# Up to so many patients, the unseen one always has the weight of a whole patient.
FEW_PATIENTS = 20
SKEW_ITEMS = 5  # an unbounded value over so many items has its reach doubled for a one-sided test
TOO_FEW = stored_text("under 5 patients")
NO_SPREAD = stored_text("every patient has the same value")


class Interval(NamedTuple):
    """Two ends and their method, or the reason why there are none."""

    low: float | None = None
    high: float | None = None
    method: Method | None = None
    reason: str | None = None


def percentile_interval(resampled: Floats) -> Interval:
    """The 2.5th and 97.5th percentiles of the resamples in which the metric is defined.

    >>> percentile_interval(np.arange(201.0))[:2]
    (5.0, 195.0)
    """
    defined = resampled[~np.isnan(resampled)]
    if not len(defined):
        return Interval(reason=stored_text("no resample has a value"))
    low, high = np.quantile(defined, [TAIL, 1 - TAIL]).round(12).tolist()
    return Interval(low, high, "percentile")


def covering_interval(
    definition: Definition, value: float, resampled: Floats, patients: float
) -> Interval:
    """The interval of a `value` that rests on so many `patients`. It always holds the value.

    For 32 lesions found out of 32, it is Clopper and Pearson's:

    >>> share = Definition("sensitivity", "MET-5", is_proportion=True)
    >>> round(covering_interval(share, 1.0, np.ones(1000), patients=32).low, 3)
    0.891
    """
    plain = percentile_interval(resampled)
    if plain.low is None or plain.high is None:
        return plain
    variance = float(np.nanvar(resampled))
    (least, most) = definition.limits
    is_bounded = math.isfinite(most)
    room = min(value - least, most - value) / (most - least if is_bounded else 1)
    has_room = patients * room >= ENOUGH_ROOM or not (is_bounded or definition.unit == PER_CASE)
    if patients >= MANY_PATIENTS and has_room and plain.low < value < plain.high:
        return plain
    if definition.is_signed:
        reach = 1.96 * math.sqrt(variance) * widening(patients)
        if reach < ROUNDING_SLACK:
            return Interval(reason=NO_SPREAD)
        # Errors are often skewed, which only the percentiles show.
        return Interval(min(value - reach, plain.low), max(value + reach, plain.high), "student")
    if not is_bounded:
        return _gamma_interval(value, variance, patients, is_rate=definition.unit == PER_CASE)
    span = most - least
    share = min(max((value - least) / span, 0.0), 1.0)
    low, high = _beta_bounds(share, variance / span**2, patients)
    return Interval(least + span * low, least + span * high, "beta")


def skewed_interval(value: float, resampled: Floats, patients: float, ceiling: float) -> Interval:
    """Of a mean distance or volume, which a few large values decide.

    However many patients there are, it makes room for one more who scores 0, and for one who scores
    the `ceiling`. Twenty patients at 4 mm do not rule out that one in six is missed altogether:

    >>> [round(end) for end in skewed_interval(4.0, np.full(1000, 4.0), 20, 500.0)[:2]]
    [3, 86]
    """
    share = value / ceiling
    variance = float(np.nanvar(resampled)) / ceiling**2
    low = _beta_lower_bound(share, variance, patients, unseen=1.0)
    high = 1 - _beta_lower_bound(1 - share, variance, patients, unseen=1.0)
    return Interval(ceiling * low, ceiling * high, "skewed")


def _beta_bounds(share: float, variance: float, patients: float) -> tuple[float, float]:
    """For a value from 0 to 1. With one outcome a patient, they are Clopper and Pearson's."""
    unseen = _weight_of_unseen(share, variance, patients)
    low = _beta_lower_bound(share, variance, patients, unseen)
    return low, 1 - _beta_lower_bound(1 - share, variance, patients, unseen)


def _weight_of_unseen(share: float, variance: float, patients: float) -> float:
    """A whole patient if there are few, if the value is near a limit, or if patients vary as much
    as coin tosses do. Otherwise the sample shows its spread well, and the weight fades.
    """
    room = min(share, 1 - share)
    if_few = (FEW_PATIENTS / patients) ** 2
    if_near_a_limit = 1 / (1 + (patients * room) ** 2)
    if_like_tosses = patients * variance / (room * (1 - room)) if room else 1.0
    return min(1.0, max(if_few, if_near_a_limit, if_like_tosses))


def _beta_lower_bound(share: float, variance: float, patients: float, unseen: float) -> float:
    """Mix in an unseen patient who scores 0, and fit a beta distribution to the two moments.

    This is Gaffke's bound (2005) for a bounded mean, by moments. The seen patients' part of the
    weight follows Beta(patients, unseen).
    """
    from scipy.special import betaincinv

    if share < ROUNDING_SLACK:
        return 0.0
    seen = patients / (patients + unseen)
    seen_squared = seen * (patients + 1) / (patients + unseen + 1)
    own_variance = min(variance, share * (1 - share) / min(patients, 2)) * patients / (patients + 1)
    mean = share * seen
    mixed_variance = (share**2 + own_variance) * seen_squared - mean**2
    size = mean * (1 - mean) / mixed_variance - 1
    return min(share, float(betaincinv(mean * size, (1 - mean) * size, TAIL)))


def _gamma_interval(value: float, variance: float, patients: float, *, is_rate: bool) -> Interval:
    """For a value from 0 up. A rate makes room for one more event, as Fay and Feuer (1997) do."""
    from scipy.special import gammaincinv

    if variance < ROUNDING_SLACK**2 and not is_rate:
        return Interval(reason=NO_SPREAD)

    def quantile(mean: float, spread: float, level: float) -> float:
        return float(gammaincinv(mean**2 / spread, level)) * spread / mean if mean else 0.0

    event = 1 / patients if is_rate else 0.0
    variance = max(variance * widening(patients) ** 2, event**2 * bool(value))
    low = quantile(value, variance, TAIL)
    high = quantile(value + event, variance + event**2, 1 - TAIL)
    if high <= value:
        return _student_interval(value, variance)
    return Interval(min(low, value), high, "gamma")


def _student_interval(value: float, variance: float) -> Interval:
    """Student's interval, cut at 0. It serves where a median is 0, though its resamples vary."""
    reach = 1.96 * math.sqrt(variance)
    return Interval(max(0.0, value - reach), value + reach, "student")


def widening(patients: float) -> float:
    """How much wider than the resamples' spread an interval must be, by Student's t.

    >>> round(widening(10), 2), round(widening(1000), 2)
    (1.22, 1.0)
    """
    from scipy.special import ndtri, stdtrit

    freedom = max(patients - 1, 1)
    ratio = stdtrit(freedom, 1 - TAIL) / ndtri(1 - TAIL)
    return float(ratio) * math.sqrt((freedom + 1) / freedom)


def difference_interval(
    definition: Definition, difference: float, resampled: Floats, patients: int, unseen: float = 0.0
) -> Interval:
    """Of two models' paired difference: the percentiles, widened for few patients.

    `unseen` is a further reach to either side. Without it, resamples that do not vary give none.
    """
    low, high, *_ = percentile_interval(resampled)
    if patients < LEAST_PATIENTS or low is None or high is None or (low == high and not unseen):
        return Interval(reason=TOO_FEW if patients < LEAST_PATIENTS else NO_SPREAD)
    below, above = (
        math.hypot(max(reach, 0) * widening(patients), unseen)
        for reach in (difference - low, high - difference)
    )
    least, most = definition.limits
    span = most - least
    return Interval(max(difference - below, -span), min(difference + above, span), "percentile")


def cautious_difference_interval(
    definition: Definition, difference: float, resampled: Floats, patients: int
) -> Interval:
    """For non-inferiority. Two models that agree on every patient so far may yet differ on some.

    That share is at most 3.7 / patients, as Clopper and Pearson give for no event.

    >>> share = Definition("sensitivity", "MET-5", is_proportion=True)
    >>> round(cautious_difference_interval(share, 0.0, np.zeros(1000), 100).low, 3)
    -0.037
    """
    least, most = definition.limits
    weight = 1.0 if definition.is_proportion else min(1.0, FEW_PATIENTS / max(patients, 1))
    span = most - least if math.isfinite(most) else 0.0
    unseen = span * weight * -math.log(TAIL) / max(patients, 1)
    return difference_interval(definition, difference, resampled, patients, unseen)


def acceptance_interval(
    value: float, low: float, high: float, count: int, limits: tuple[float, float]
) -> tuple[float, float]:
    """A 95% interval over `count` items, made wide enough for a test of one side alone.

    A skewed mean misses mostly on one side, as when a sample lacks the rare case that fails
    whole. So a bounded value gets the room for it that its interval does not have yet, and any
    other is widened. A share of coin tosses has that room already:

    >>> [round(end, 3) for end in acceptance_interval(0.5, 0.398, 0.602, 100, (0, 1))]
    [0.398, 0.602]
    >>> [round(end, 3) for end in acceptance_interval(0.8, 0.78, 0.82, 100, (0, 1))]
    [0.766, 0.821]
    """
    least, most = limits
    if not math.isfinite(most):
        factor = 1 + SKEW_ITEMS / count
        return max(least, value - (value - low) * factor), value + (high - value) * factor
    tosses = (value - least) * (most - value) / count
    like_tosses = ((high - low) / 3.92) ** 2 / tosses if tosses else 1.0
    unseen = max(0.0, 1 - max(like_tosses, (FEW_PATIENTS / count) ** 2)) * -math.log(TAIL) / count
    below, above = (
        math.hypot(end - value, (limit - value) * unseen)
        for end, limit in ((low, least), (high, most))
    )
    return max(least, value - below), min(most, value + above)
