"""Whether a metric differs between the subgroups of one column of the cases table."""

from collections.abc import Sequence

import numpy as np

from lesionscore.geometry.arrays import Ints
from lesionscore.metrics.bootstrap import BATCH_CELLS, SEED
from lesionscore.metrics.metric import Metric, Weights, ratio

SHUFFLES = 1999


def difference_p(metric: Metric, groups: Sequence[Ints], patient: Ints) -> float | None:
    """The share of shuffles of the patients among the `groups` of cases that spread as widely.

    The spread is the variance of the groups' values, weighted by their patients. There is no test
    where a patient is in two groups, or under two groups have a value.
    """
    informing = np.unique(patient[metric.sample])
    members = [np.intersect1d(patient[cases], informing) for cases in groups]
    pooled = np.concatenate(members)
    sizes = np.array(list(map(len, members)))
    if len(np.unique(pooled)) < len(pooled) or np.count_nonzero(sizes) < 2:
        return None
    random = np.random.default_rng(SEED)
    true_groups = np.repeat(np.arange(len(sizes)), sizes)
    # Cases that are in no group stay out, also where their patient has another that is in one.
    is_listed = np.isin(np.arange(len(patient)), np.concatenate(groups))[:, None]
    group_of = np.full((int(patient.max()) + 1, SHUFFLES + 1), -1, np.int16)
    for number, cases in enumerate(groups):
        group_of[patient[cases]] = number
    group_of[pooled, 1:] = random.permuted(np.tile(true_groups[:, None], SHUFFLES), axis=0)

    spreads = []
    step = max(1, BATCH_CELLS // max(len(patient), len(metric.sample)))
    for start in range(0, SHUFFLES + 1, step):
        of_cases = group_of[patient, start : start + step]
        values = np.array(
            [metric(Weights((of_cases == n) * is_listed * 1.0)) for n in range(len(sizes))]
        )
        shares = sizes[:, None] * ~np.isnan(values)
        if not start and np.count_nonzero(shares[:, 0]) < 2:
            return None
        centre = ratio(np.nansum(shares * values, axis=0), shares.sum(axis=0))
        spreads.append(np.nansum(shares * (values - centre) ** 2, axis=0))
    spread = np.concatenate(spreads)
    return float(np.mean(spread >= spread[0] * (1 - 1e-9) - 1e-20))
