"""Predictions that are in the right places, with other names or numbers for their classes."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from lesionscore.inputs.drafts.draft import DROP
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import Matched
from lesionscore.messages import Message
from lesionscore.scoring.steps.fit.slip import LEAST_LESIONS, Slip, best_pairs, is_enough, renaming

# Less strict than for places: only one trial is made, and its own choices are counted in.
BY_LUCK = 1e-3
EXPLAINED = 0.9  # of what the best renaming finds


def misnamed(
    matched: Matched,
    attribute: str,
    total: int,
    whole: Matched | None = None,
    renumberings: Sequence[dict[str, str]] = (),
) -> Slip | None:
    """From the pairs that would be hits, but for their class.

    `matched` may be a sample of `whole`. A renumbering that explains it settles every class.
    """
    column = ATTRIBUTE + attribute
    near = matched.pairs.filter("within_limit", ~pl.col("ignore")).sort(
        "confidence", descending=True
    )
    near = near.unique("reference", keep="first", maintain_order=True)
    ours = matched.reference[column].gather(near["reference"]).fill_null("")
    theirs = matched.predictions[column].gather(near["prediction"]).fill_null("")
    met = list(zip(theirs, ours, strict=True))
    reference_names = set((whole or matched).reference[column].drop_nulls())
    predicted_names = set((whole or matched).predictions[column].drop_nulls())

    counts = Counter(met)
    pairs = best_pairs(counts)
    found = sum(counts[pair] for pair in pairs.items())
    if not is_enough(found, total, LEAST_LESIONS):
        return None
    if set(theirs) & reference_names and _chance_of(met, pairs, found) > BY_LUCK:
        return None

    def found_by(names: dict[str, str]) -> int:
        return sum(counts[pair] for pair in names.items())

    renumbering = max(renumberings, key=found_by, default={})
    if found_by(renumbering) >= EXPLAINED * found:
        slip = Slip(
            Message("the predictions number their classes in another way than the reference"),
            Message("write the reference's own category ids"),
            renaming(
                {name: renumbering.get(name, DROP) for name in predicted_names}, reference_names
            ),
        )
        return slip.finding(found_by(renumbering), total)

    times_met = Counter(theirs)
    settled = {
        name: meant for name, meant in pairs.items() if 2 * counts[name, meant] > times_met[name]
    }
    option = renaming(settled, reference_names)
    if option and (unsettled := sorted(predicted_names - settled.keys())):
        option = Message(
            "{option}, and the like for the classes that this sample leaves open: {names}",
            option=option,
            names=", ".join(unsettled),
        )
    slip = Slip(
        Message("the predictions name or number their classes in another way than the reference"),
        Message("rename them; where a --map has given them these names, correct that map"),
        option,
    )
    return slip.finding(found, total)


def usual_renumberings(names: Mapping[int, str]) -> list[dict[str, str]]:
    """For classes with these ids: from the name that a number is read as, to the one it means.

    The number is an id that is one off, or the class's place in the list.

    >>> usual_renumberings({1: "cyst", 3: "mass"})[2]
    {'0': 'cyst', 'cyst': 'mass'}
    """
    ids = sorted(names)
    ways = [[key - 1 for key in ids], [key + 1 for key in ids]]
    ways += [list(range(start, start + len(ids))) for start in (0, 1)]
    return [
        {names.get(number, str(number)): names[key] for number, key in zip(way, ids, strict=True)}
        for way in ways
        if way != ids
    ]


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
