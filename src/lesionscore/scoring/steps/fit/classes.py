"""Predictions that are in the right places, with other names or numbers for their classes."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import Matched
from lesionscore.messages import Message
from lesionscore.scoring.steps.fit.slip import LEAST_LESIONS, Slip, best_pairs, is_enough, renaming
from lesionscore.spelling import folded

# Less strict than for places: only one trial is made, and its own choices are counted in.
BY_LUCK = 1e-3
EXPLAINED = 0.9  # of what the best renaming finds
TOO_CLOSE = 2  # lesions. So few may be the model's own errors.


def misnamed(
    matched: Matched,
    attribute: str,
    total: int,
    class_ids: Mapping[int, str],
    whole: Matched | None = None,
    *,
    finds_little: bool = True,
) -> Slip | None:
    """From the pairs that would be hits, but for their class.

    `matched` may be a sample of `whole`. Where the reference has `class_ids`, a usual renumbering
    also settles the classes that the sample lacks. Unless it `finds_little`, only that is a slip.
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

    renumbered = _renumbered(counts, found, predicted_names, class_ids)
    if not finds_little and not _gains_surely(counts, renumbered):
        return None
    times_met = Counter(theirs)
    settled = renumbered or {
        name: meant for name, meant in pairs.items() if 2 * counts[name, meant] > times_met[name]
    }
    option = renaming(settled, {*reference_names, *class_ids.values()})
    if option and (unsettled := sorted(predicted_names - settled.keys())):
        option = Message(
            "{option}, and the like for the classes that this sample leaves open: {names}",
            option=option,
            names=", ".join(unsettled),
        )
    if renumbered:
        cause = Message("the predictions number their classes in another way than the reference")
        fix = Message("write the reference's own category ids, or give YOLO's files a classes.txt")
    else:
        cause = Message(
            "the predictions name or number their classes in another way than the reference"
        )
        fix = Message("rename them; where a --map has given them these names, correct that map")
    return Slip(cause, fix, option).finding(found, total)


def _renumbered(
    counts: Counter[tuple[str, str]], found: int, predicted: set[str], class_ids: Mapping[int, str]
) -> dict[str, str]:
    """What the predicted names mean, as far as all the renumberings that fit agree."""

    def found_by(way: dict[str, str]) -> int:
        return sum(
            count
            for (theirs, ours), count in counts.items()
            if theirs in way and folded(way[theirs]) == folded(ours)
        )

    ways = (
        {name: way[folded(name)] for name in predicted if folded(name) in way}
        for way in usual_renumberings(class_ids)
    )
    fitting = [way for way in ways if found_by(way) >= EXPLAINED * found]
    if not fitting:
        return {}
    fitting = [way for way in fitting if len(way) == len(predicted)] or fitting
    best = max(map(found_by, fitting))
    first, *others = (way for way in fitting if found_by(way) >= best - TOO_CLOSE)
    return {
        name: first[name] for name in first if all(way.get(name) == first[name] for way in others)
    }


def _gains_surely(counts: Counter[tuple[str, str]], meant: Mapping[str, str]) -> bool:
    """A sign test, of the pairs that agree only with these names against those that then do not."""
    from scipy.special import bdtr

    changes = Counter[int]()
    for (theirs, ours), count in counts.items():
        before, after = (
            folded(name) == folded(ours) for name in (theirs, meant.get(theirs, theirs))
        )
        changes[after - before] += count
    return bool(bdtr(changes[-1], changes[-1] + changes[1], 0.5) < BY_LUCK)


def may_be_renumbered(predicted: Iterable[object], class_ids: Mapping[int, str]) -> bool:
    """Whether some of these classes are not listed, and a usual renumbering would list those.

    Where the ids have gaps, the first classes may still agree, and find a part of the reference.

    >>> [may_be_renumbered(ids, {1: "cyst", 5: "mass"}) for ids in (["cyst", 2], ["cyst"], [2, 9])]
    [True, False, False]
    """
    unlisted = {folded(str(name)) for name in predicted} - set(map(folded, class_ids.values()))
    return bool(unlisted) and any(unlisted <= way.keys() for way in usual_renumberings(class_ids))


def usual_renumberings(names: Mapping[int, str]) -> list[dict[str, str]]:
    """For classes with these ids: from the folded name that a number is read as, to what it means.

    The number is an id, one that is one off, or the class's place in the list. COCO's results are
    read by the reference's ids, and YOLO's stay numbers.

    >>> {"0": "cyst", "cyst": "mass"} in usual_renumberings({1: "cyst", 3: "mass"})
    True
    """
    numberings = [{key + step: key for key in names} for step in (-1, 0, 1)]
    numberings += [
        dict(enumerate(ids, start)) for ids in (sorted(names), list(names)) for start in (0, 1)
    ]
    return [
        {folded(read_as.get(number, str(number))): names[key] for number, key in numbering.items()}
        for numbering in numberings
        for read_as in (names, {})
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
