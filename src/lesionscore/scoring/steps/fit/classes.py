"""Predictions that are in the right places, with other names or numbers for their classes."""

import math
from collections import Counter
from collections.abc import Sequence

import polars as pl

from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import Matched
from lesionscore.messages import Message
from lesionscore.scoring.steps.fit.slip import LEAST_LESIONS, Slip, best_pairs, is_enough, renaming

# Less strict than for places: only one trial is made, and its own choices are counted in.
BY_LUCK = 1e-3


def misnamed(matched: Matched, attribute: str, total: int) -> Slip | None:
    """From the pairs that would be hits, but for their class."""
    column = ATTRIBUTE + attribute
    near = matched.pairs.filter("within_limit", ~pl.col("ignore")).sort(
        "confidence", descending=True
    )
    near = near.unique("reference", keep="first", maintain_order=True)
    ours = matched.reference[column].gather(near["reference"]).fill_null("")
    theirs = matched.predictions[column].gather(near["prediction"]).fill_null("")
    return misnamed_among(
        list(zip(theirs, ours, strict=True)), set(matched.reference[column].drop_nulls()), total
    )


def misnamed_among(
    met: Sequence[tuple[str, str]], reference_names: set[str], total: int
) -> Slip | None:
    """`met` has the predicted class and the true one, for each lesion that a mark lies on."""
    counts = Counter(met)
    pairs = best_pairs(counts)
    found = sum(counts[pair] for pair in pairs.items())
    if not is_enough(found, total, LEAST_LESIONS):
        return None
    shares_names = bool({theirs for theirs, _ in met} & reference_names)
    if shares_names and _chance_of(met, pairs, found) > BY_LUCK:
        return None
    slip = Slip(
        Message("the predictions name or number their classes in another way than the reference"),
        Message("rename them; where a --map has given them these names, correct that map"),
        renaming(pairs, reference_names),
    )
    return slip.finding(found, total)


def _chance_of(met: Sequence[tuple[str, str]], pairs: dict[str, str], found: int) -> float:
    """At most so likely is it that classes given at random agree so well, under some renaming."""
    theirs, ours = (Counter(side) for side in zip(*met, strict=True))
    agreeing = sum(theirs[name] * ours[meant] for name, meant in pairs.items()) / len(met) ** 2
    share = found / len(met)
    if share <= agreeing:
        return 1.0
    # Chernoff's bound on the binomial tail.
    divergence = share * math.log(share / agreeing)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - agreeing))
    fewer, more = sorted((len(theirs), len(ours)))
    renamings = math.lgamma(more + 1) - math.lgamma(more - fewer + 1)
    return math.exp(min(renamings - len(met) * divergence, 0))
