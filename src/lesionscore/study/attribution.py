"""Why a score moved: the parts due to labels, rules and submission, and the lesions behind them."""

from collections.abc import Mapping
from itertools import pairwise, permutations
from typing import Any

import polars as pl

from lesionscore.metrics.bootstrap import rounded
from lesionscore.scoring.result import Result

FACTORS = ("labels", "rules", "submission")
Mix = frozenset[str]  # the factors that are at their later state
KEY = ["case_id", "task", "side", "lesion_id"]


def orders(factors: list[str]) -> list[list[Mix]]:
    """Every way from the earlier state to the later, one factor at a time."""
    return [[frozenset(order[:count]) for count in range(len(order) + 1)] for order in permutations(factors)]


def parts(
    values: Mapping[Mix, float | None], factors: list[str], before: float, after: float
) -> dict[str, float | None]:
    """Shapley shares: each factor's effect, averaged over the orders in which every step has a value.

    What the recorded scores show beyond today's recomputation is the scorer's part, so all four add up.
    """
    usable = [way for way in orders(factors) if all(values.get(mix) is not None for mix in way)]
    shares = dict.fromkeys(FACTORS, 0.0)
    for way in usable:
        for earlier, later in pairwise(way):
            shares[next(iter(later - earlier))] += ((values[later] or 0) - (values[earlier] or 0)) / len(usable)
    if not usable:
        return dict.fromkeys((*FACTORS, "scorer"))
    return {
        name: rounded(share) for name, share in (shares | {"scorer": after - before - sum(shares.values())}).items()
    }


def changed_lesions(results: Mapping[Mix, Result], factors: list[str]) -> list[dict[str, Any]]:
    """Lesions and predictions whose outcome or downstream cost differs, each with the factors that move it."""
    tables = {mix: result.tables["matches"] for mix, result in results.items() if "matches" in result.tables}
    start, end = frozenset[str](), frozenset(factors)
    if start not in tables or end not in tables:
        return []

    def differing(earlier: Mix, later: Mix) -> pl.DataFrame:
        first, second = (tables[mix].select(*KEY, "outcome", "downstream") for mix in (earlier, later))
        joined = first.join(second, KEY, "full", coalesce=True, suffix="_after")
        return joined.filter(
            pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_after")) for name in ("outcome", "downstream"))
        )

    movers = {
        factor: {
            key
            for mix in tables
            if factor not in mix and mix | {factor} in tables
            for key in differing(mix, mix | {factor}).select(KEY).iter_rows()
        }
        for factor in factors
    }
    rows = differing(start, end).sort(pl.col("side") != "reference", *KEY)
    return [
        {key: row[key] for key in KEY}
        | {"before": row["outcome"] or "absent", "after": row["outcome_after"] or "absent"}
        | {"downstream_before": row["downstream"] or "", "downstream_after": row["downstream_after"] or ""}
        | {"due_to": [factor for factor in factors if tuple(row[key] for key in KEY) in movers[factor]]}
        for row in rows.iter_rows(named=True)
    ]
