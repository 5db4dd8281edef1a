"""Predictions that are in the right places, with other names or numbers for their classes."""

import math
from collections import Counter
from collections.abc import Sequence

import polars as pl

from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.matching.outcomes import Matched
from lesionscore.messages import Message
from lesionscore.scoring.steps.fit.numberings import Numbers, Way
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
    numbers: Numbers,
    whole: Matched | None = None,
    *,
    finds_little: bool = True,
) -> Slip | None:
    """From the pairs that would be hits, but for their class.

    `matched` may be a sample of `whole`. Where the reference has ids, a usual renumbering also
    settles the classes that the sample lacks. That is a slip however much the model finds.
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
    if found < LEAST_LESIONS:
        return None
    if set(theirs) & reference_names and _chance_of(met, pairs, found) > BY_LUCK:
        return None

    renumbered = _renumbered(counts, found, numbers)
    is_plain = finds_little and is_enough(found, total, LEAST_LESIONS)
    if not (is_plain or (renumbered and _gains_surely(counts, renumbered, numbers))):
        return None
    times_met = Counter(theirs)
    settled = renumbered or {
        each: meant
        for name, meant in pairs.items()
        if 2 * counts[name, meant] > times_met[name]
        for each in numbers.written_for(name)
    }
    option = _option(settled, predicted_names, reference_names, numbers)
    if renumbered:
        cause = Message("the predictions number their classes in another way than the reference")
        fix = Message(
            "give COCO's results the reference's category ids, or YOLO's files a classes.txt"
        )
    else:
        cause = Message(
            "the predictions name or number their classes in another way than the reference"
        )
        fix = Message("rename them; where a --map has given them these names, correct that map")
    return Slip(cause, fix, option).finding(found, total)


def _option(settled: Way, predicted: set[str], reference_names: set[str], numbers: Numbers) -> str:
    """It names the classes as the file has them, whatever a map has made of them since."""
    read_as = {
        each: name
        for name in sorted({*predicted, *numbers.written})
        for each in numbers.written_for(name)
    }
    mapped = [each for each, name in read_as.items() if folded(each) != folded(name)]
    ids = numbers.class_ids
    option = renaming(settled, {*reference_names, *ids.values(), *map(str, ids)}, mapped)
    if option and (unsettled := [each for each in read_as if each not in settled]):
        return Message(
            "{option} (and the like for the classes that this sample leaves open: {names})",
            option=option,
            names=", ".join(unsettled),
        )
    return option


def _renumbered(counts: Counter[tuple[str, str]], found: int, numbers: Numbers) -> Way:
    """What the predicted numbers mean, as far as all the renumberings that fit agree."""

    def found_by(way: Way) -> int:
        return sum(
            count
            for (theirs, ours), count in counts.items()
            if any(
                each in way and folded(way[each]) == folded(ours)
                for each in numbers.written_for(theirs)
            )
        )

    fitting = [way for way in numbers.usual_ways() if found_by(way) >= EXPLAINED * found]
    if not fitting:
        return {}
    fitting = list(filter(numbers.is_whole, fitting)) or fitting
    best = max(map(found_by, fitting))
    first, *others = (way for way in fitting if found_by(way) >= best - TOO_CLOSE)
    return {
        name: first[name] for name in first if all(way.get(name) == first[name] for way in others)
    }


def _gains_surely(counts: Counter[tuple[str, str]], way: Way, numbers: Numbers) -> bool:
    """A sign test, of the pairs that agree only in this way against those that then do not.

    One pair is enough where none is lost, and every class that was unlisted becomes listed.
    """
    from scipy.special import bdtr

    changes = Counter[int]()
    for (theirs, ours), count in counts.items():
        before, after = folded(theirs), numbers.meaning(theirs, way)
        changes[(after == folded(ours)) - (before == folded(ours))] += count
    hits = (theirs for theirs, ours in counts if folded(theirs) == folded(ours))
    explained = {*numbers.unlisted, *map(folded, hits)}
    if changes[1] and not changes[-1] and numbers.unlisted and numbers.is_whole(way, explained):
        return True
    return bool(bdtr(changes[-1], changes[-1] + changes[1], 0.5) < BY_LUCK)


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
