"""The penalty graph, laid out for drawing, with how many lesions took each edge."""

from dataclasses import dataclass

import polars as pl

from lesionscore.matching.columns import PENALTY
from lesionscore.rules.model import ROOT, Edge, Rules
from lesionscore.rules.wording import conditions


@dataclass(frozen=True)
class Branch:
    """One edge of the rules' graph, with its counts of lesions and the edges below it."""

    edge: Edge
    conditions: str
    scored: int
    penalised: int  # took the edge's label
    unanswered: int  # matched, but given no value, where that is not the edge's label
    below: list["Branch"]


def branches(rules: Rules, reference: pl.DataFrame, node: str = ROOT) -> list[Branch]:
    """The graph below `node`, with the counts of reference lesions on each edge."""
    found = []
    for edge in rules.graph:
        if edge.start == node:
            fate = reference[PENALTY + edge.end]
            scored, penalised = (int((fate == label).sum()) for label in ("scored", edge.miss))
            found.append(
                Branch(
                    edge,
                    conditions(edge),
                    scored,
                    penalised,
                    fate.count() - scored - penalised,
                    branches(rules, reference, edge.end),
                )
            )
    return found
