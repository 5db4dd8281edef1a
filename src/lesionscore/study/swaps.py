"""The p-values of `compare`: from swapping two models' results within patients (MET-22).

If two models are alike, it is chance which of them got which result on a patient. So each way of
swapping them is as likely as the one that was seen, and the p-value is the share of the ways that
give a difference at least as large.

A metric here is bound to all models' outcomes at once: see `stacked`.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.metrics.bootstrap import BATCH_CELLS
from lesionscore.metrics.metric import Metric, Weights

# With so few patients every swap is tried, and with fewer still the metric itself is recomputed.
MOST_ENUMERATED = 14
MOST_RECOMPUTED = 10
MOST_RECOMPUTED_CELLS = 2**23
# Past so much work, patients are swapped in groups. That is as valid, and nearly as sharp.
MOST_CELLS = 2**26
LEAST_GROUPS = 200
# Enough random swaps that the smallest p-value can still pass Holm's correction.
LEAST_SWAPS = 9999
SWAPS_PER_COMPARISON = 60
MOST_SWAPS = 400_000
TIE = 1e-9
MOST_PAIRS_A_MODEL = 3
Pair = tuple[int, int]


class SwapTest:
    """The tests of several metrics, for each pair of `models` on the same cases."""

    def __init__(self, metrics: Sequence[Metric], models: int, patient: Ints, seed: int) -> None:
        self._metrics = metrics
        self._models = models
        self._random = np.random.default_rng(seed)
        patients = int(patient.max()) + 1
        self._groups = min(patients, max(LEAST_GROUPS, MOST_CELLS // (models**2 * len(patient))))
        self._group = self._random.permutation(patients)[patient] % self._groups

    def _standings(self, pool: Sequence[int]) -> Floats:
        """For each metric, pooled model and patient: the pool's value with that model's result.

        No swap changes the pool. So a swap only turns the sign of one patient's difference, and
        for a mean or a sensitivity those differences add up to the metric's own.
        """
        cases = len(self._group)
        columns = len(pool) * self._groups
        models = np.arange(self._models)[:, None, None]
        values = np.empty((len(self._metrics), columns))
        for batch in _batches(columns, self._models * cases):
            place, group = np.divmod(np.arange(columns)[batch], self._groups)
            chosen = (models == np.array(pool)[place]) * float(len(pool))
            replaced = np.where(self._group[:, None] == group, chosen, np.isin(models, pool))
            weights = Weights(replaced.reshape(self._models * cases, -1))
            values[:, batch] = [metric(weights) for metric in self._metrics]
        return values.reshape(len(self._metrics), len(pool), self._groups)

    def _differences(self, pairs: Sequence[Pair]) -> Floats:
        """By metric, pair and patient. Each pair is a pool of its own, unless there are many."""
        if len(pairs) <= MOST_PAIRS_A_MODEL * self._models:
            return np.stack([-np.diff(self._standings(pair), axis=1)[:, 0] for pair in pairs], 1)
        standing = self._standings(range(self._models))
        first, second = np.array(pairs).T
        return np.asarray(standing[:, first] - standing[:, second])

    def p_values(self, pairs: Sequence[Pair]) -> tuple[Floats, Floats]:
        """Two-sided p-values, and the sign of each tested difference. Each row is a metric."""
        differences = np.nan_to_num(self._differences(pairs)).round(13)
        rows = differences.reshape(-1, self._groups)
        is_few = np.count_nonzero(rows, axis=1) <= MOST_ENUMERATED
        p: Floats = np.empty(len(rows))
        p[is_few] = _enumerated(rows[is_few])
        p[~is_few] = self._sampled(rows[~is_few], len(rows))
        p = p.reshape(differences.shape[:2])
        signs = np.sign(differences.sum(axis=2).round(12))

        cells = len(pairs) * self._models * len(self._group)
        for metric, pair in np.ndindex(p.shape):
            swapped = np.flatnonzero(differences[metric, pair])
            if self._groups <= MOST_RECOMPUTED:
                swapped = np.arange(self._groups)
            if len(swapped) <= MOST_RECOMPUTED and cells << len(swapped) <= MOST_RECOMPUTED_CELLS:
                tested = self._recomputed(self._metrics[metric], pairs[pair], swapped)
                p[metric, pair], signs[metric, pair] = tested
        return p, signs

    def _recomputed(self, metric: Metric, pair: Pair, swapped: Ints) -> tuple[float, float]:
        """The metric's own difference under every swap of some patients."""
        takes_second = np.zeros((self._groups, 2 ** len(swapped)))
        takes_second[swapped] = _every_sign(len(swapped)) < 0
        swaps = takes_second[self._group]
        values = []
        for one, other in (pair, pair[::-1]):
            weights = np.zeros((self._models, *swaps.shape))
            weights[one], weights[other] = 1 - swaps, swaps
            values.append(metric(Weights(weights.reshape(-1, swaps.shape[1]))))
        differences = values[0] - values[1]
        # A swap that leaves the metric undefined counts against a verdict.
        is_smaller = np.abs(differences) < np.abs(differences[0]) - TIE
        return 1 - float(is_smaller.mean()), float(np.sign(differences[0].round(12)))

    def _sampled(self, rows: Floats, comparisons: int) -> Floats:
        swaps = min(max(LEAST_SWAPS, SWAPS_PER_COMPARISON * comparisons), MOST_SWAPS)
        as_large = np.zeros(len(rows))
        for batch in _batches(swaps if len(rows) else 0, max(rows.shape)):
            signs = self._random.choice([-1.0, 1.0], (self._groups, batch.stop - batch.start))
            as_large += _count_as_large(rows, signs)
        return (as_large + 1) / (swaps + 1)


def _enumerated(rows: Floats) -> Floats:
    """Exact p-values, of rows with few differences that are not 0.

    >>> _enumerated(np.array([[0.3, 0.0, 0.1, 0.2]])).tolist()
    [0.25]
    """
    width = int(np.count_nonzero(rows, axis=1).max(initial=0))
    largest = -np.sort(-np.abs(rows), axis=1)[:, :width]
    signs = _every_sign(width)
    p = np.empty(len(rows))
    for batch in _batches(len(rows), signs.shape[1]):
        seen = np.abs(rows[batch].sum(axis=1))
        p[batch] = _count_as_large(largest[batch], signs, seen) / signs.shape[1]
    return p


def _count_as_large(rows: Floats, signs: Floats, seen: Floats | None = None) -> Ints:
    seen = np.abs(rows.sum(axis=1)) if seen is None else seen
    sums = rows @ signs
    limit = seen - TIE * np.abs(rows).sum(axis=1) - 1e-12
    return np.asarray(np.count_nonzero(np.abs(sums, out=sums) >= limit[:, None], axis=1))


def _every_sign(count: int) -> Floats:
    """One column for each way to give signs to so many patients. The first has no minus."""
    return 1.0 - 2 * (np.arange(2**count) >> np.arange(count)[:, None] & 1)


def _batches(columns: int, rows: int) -> Iterator[slice]:
    step = max(1, BATCH_CELLS // max(rows, 1))
    return (slice(start, min(start + step, columns)) for start in range(0, columns, step))
