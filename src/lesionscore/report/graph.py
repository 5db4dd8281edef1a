"""The penalty graph as a table: what became of every reference lesion at each node."""

from dataclasses import dataclass

import polars as pl

from lesionscore.matching.columns import PENALTY
from lesionscore.matching.outcomes import Matched
from lesionscore.matching.penalties import SCORED, is_called_rightly
from lesionscore.rules.model import ROOT, Edge, Rules

MISSED = "missed"
MISCALLED = "miscalled"
UNANSWERED = "unanswered"


@dataclass(frozen=True)
class Branch:
    """One edge of the graph. Its counts add up to the number of reference lesions."""

    edge: Edge
    depth: int
    scored: int
    missed: int
    miscalled: int  # found, but the prediction's class keeps it from getting this far
    unanswered: int  # found, but given no value
    outside: int  # the edge does not apply to it, or it has no label here


def causes(rules: Rules, matched: Matched, node: str) -> pl.Series:
    """For each reference row: `scored`, why it was not, or null outside the node's sample."""
    penalty = pl.col(PENALTY + node)
    partners = matched.predictions.gather(matched.reference["partner"])
    cause = (
        pl.when(penalty.is_null() | (penalty == SCORED))
        .then(penalty)
        .when(pl.col("partner").is_null())
        .then(pl.lit(MISSED))
        .when(is_called_rightly(rules, partners, node))
        .then(pl.lit(UNANSWERED))
        .otherwise(pl.lit(MISCALLED))
    )
    return matched.reference.select(cause).to_series()


def branches(rules: Rules, matched: Matched, node: str = ROOT, depth: int = 0) -> list[Branch]:
    """The edges below `node`, each followed by those below it."""
    found = []
    for edge in (edge for edge in rules.graph if edge.start == node):
        cause = causes(rules, matched, edge.end)
        counts = [int((cause == each).sum()) for each in (SCORED, MISSED, MISCALLED, UNANSWERED)]
        found.append(Branch(edge, depth, *counts, outside=len(matched.lesions) - sum(counts)))  # type: ignore[misc]
        found += branches(rules, matched, edge.end, depth + 1)
    return found
