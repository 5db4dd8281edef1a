"""Whether a metric differs between groups of cases, by shuffling the patients among them."""

from collections.abc import Callable, Sequence

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.metrics.bootstrap import BATCH_CELLS, SEED
from lesionscore.metrics.metric import Metric, Weights, ratio

SHUFFLES = 1999
# Once so many shuffles are as extreme, the p-value is known well enough (Besag and Clifford, 1991).
ENOUGH_AS_EXTREME = 20
FIRST_BATCH = 64


class Shuffles:
    """If the groups are alike, it is chance which group each patient's cases are in.

    Patients of one group change places with each other. A patient who is in several stays in those,
    and their own cases change places. So where every patient is on both sides, the test is paired.
    Patients with a case of an AUC's rarer class are shuffled apart, which keeps each prevalence.
    """

    def __init__(self, metric: Metric, groups: Sequence[Ints], patient: Ints) -> None:
        self._metric = metric
        self._groups = len(groups)
        self._random = np.random.default_rng(SEED)
        group = np.full(len(patient), -1)
        for number, cases in enumerate(groups):
            group[cases] = number
        # A block is one patient's cases in one group. One that informs nothing stays where it is.
        listed = group >= 0
        keys, block = np.unique((patient * len(groups) + group)[listed], return_inverse=True)
        self._block = np.full(len(patient), len(keys))
        self._block[listed] = block
        owner, self._labels = np.divmod(keys, len(groups))

        def holds(cases: Ints) -> Bools:
            return np.isin(np.arange(len(keys)), self._block[cases])

        informs = holds(metric.sample)
        self.patients = np.bincount(self._labels[informs], minlength=len(groups))
        is_alone = np.bincount(owner[informs], minlength=len(patient))[owner] == 1
        is_rarer = holds(metric.sample[:0] if metric.rarer_class is None else metric.rarer_class)
        pool = np.where(is_alone, -1 - is_rarer, owner)[informs]
        self._moved = np.flatnonzero(informs)[np.argsort(pool, kind="stable")]
        self._pool = np.sort(pool)[:, None]

    def _values(self, labels: Ints) -> Floats:
        """A row for each group, and a column for each column of labels."""
        of_cases = np.vstack([labels, np.full(labels.shape[1], -1)]).astype(np.int16)[self._block]
        return np.array([self._metric(Weights((of_cases == n) * 1.0)) for n in range(self._groups)])

    def seen(self) -> Floats:
        """Each group's own value, as one column."""
        return self._values(self._labels[:, None])

    def _shuffled(self, count: int) -> Floats:
        order = np.argsort(self._pool + self._random.random((len(self._moved), count)), axis=0)
        labels = np.repeat(self._labels[:, None], count, axis=1)
        labels[self._moved] = self._labels[self._moved][order]
        return self._values(labels)

    def p_value(self, statistic: Callable[[Floats], Floats], least: int, most: int) -> float:
        """The share of the shuffles whose statistic is as large, or undefined."""
        seen = float(statistic(self.seen())[0])
        largest_batch = max(8, BATCH_CELLS // max(len(self._block), len(self._metric.sample)))
        done = 0
        as_extreme = 0
        while done < most and (done < least or as_extreme < ENOUGH_AS_EXTREME):
            count = min(max(FIRST_BATCH, done, least - done), largest_batch, most - done)
            is_smaller = statistic(self._shuffled(count)) < seen - 1e-9 * abs(seen) - 1e-20
            as_extreme += count - int(is_smaller.sum())
            done += count
        return (as_extreme + 1) / (done + 1)


def difference_p(metric: Metric, groups: Sequence[Ints], patient: Ints) -> float | None:
    """The share of the shuffles in which the groups' values spread as widely as they do.

    The spread is their variance, weighted by their patients. Under two values give no test.
    """
    shuffles = Shuffles(metric, groups, patient)
    if np.count_nonzero(shuffles.patients * ~np.isnan(shuffles.seen()[:, 0])) < 2:
        return None

    def spread(values: Floats) -> Floats:
        shares = shuffles.patients[:, None] * ~np.isnan(values)
        centre = ratio(np.nansum(shares * values, axis=0), shares.sum(axis=0))
        return np.asarray(np.nansum(shares * (values - centre) ** 2, axis=0))

    return shuffles.p_value(spread, SHUFFLES, SHUFFLES)
