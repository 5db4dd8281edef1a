"""Why a score moved: the parts due to labels, rules and submission."""

from collections.abc import Mapping
from itertools import pairwise, permutations

from lesionscore.metrics.bootstrap import rounded

FACTORS = ("labels", "rules", "submission")
Mix = frozenset[str]  # the factors that are at their later state


def orders(factors: list[str]) -> list[list[Mix]]:
    """Every way from the earlier state to the later, one factor at a time."""
    return [
        [frozenset(order[:count]) for count in range(len(order) + 1)]
        for order in permutations(factors)
    ]


def parts(
    values: Mapping[Mix, float | None], factors: list[str], before: float, after: float
) -> dict[str, float | None]:
    """Shapley shares: each factor's effect, averaged over the orders of the factors.

    An order counts only if every step has a value. Any change in the recorded scores that today's
    recomputation does not show is the scorer's part, so all four parts add up.
    """
    usable = [way for way in orders(factors) if all(values.get(mix) is not None for mix in way)]
    shares = dict.fromkeys(FACTORS, 0.0)
    for way in usable:
        for earlier, later in pairwise(way):
            shares[next(iter(later - earlier))] += (
                (values[later] or 0) - (values[earlier] or 0)
            ) / len(usable)
    if not usable:
        return dict.fromkeys((*FACTORS, "scorer"))
    return {
        name: rounded(share)
        for name, share in (shares | {"scorer": after - before - sum(shares.values())}).items()
    }
