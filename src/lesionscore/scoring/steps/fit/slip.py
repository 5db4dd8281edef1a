"""A usual mistake that has been found, and when one counts as found (FIT-1, FIT-2)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

from lesionscore.errors import Rejected, refusal
from lesionscore.messages import Message
from lesionscore.spelling import folded, quoted

SUSPECT_BELOW = 1 / 5  # of the reference
LEAST_LESIONS = 5
LEAST_MASKS = 3
# A model that is merely bad can gain from a change by luck. That must be less likely than this.
BY_LUCK = 1e-4
Item = TypeVar("Item")


@dataclass(frozen=True)
class Slip:
    """`option` states the convention, where one can."""

    cause: str
    fix: str
    option: str = ""

    def finding(self, found: int, total: int) -> "Slip":
        """With what the sample has shown."""
        cause = Message(
            "{cause}. Read so, they find {found} of {total} in a sample of the reference",
            cause=self.cause,
            found=found,
            total=total,
        )
        return Slip(cause, self.fix, self.option)

    def refusal(self, file: str) -> Rejected:
        """The rejection of the predictions in a file."""
        fix = self.fix
        if self.option:
            fix = Message("{fix}; for plain files, give {option}", fix=fix, option=self.option)
        return refusal(
            file, self.cause, Message("{fix}. To score them as they are, give --as-given", fix=fix)
        )


def is_enough(found: int, total: int, least: int) -> bool:
    """FIT-2: at least half, and not just a few.

    >>> is_enough(5, 10, 5), is_enough(4, 4, 5), is_enough(9, 20, 5)
    (True, False, False)
    """
    return found >= least and 2 * found >= total


def spread_over(items: Sequence[Item], most: int) -> list[Item]:
    """At most so many, from the first to the last.

    >>> spread_over(range(10), 4)
    [0, 2, 5, 7]
    """
    count = min(len(items), most)
    return [items[at * len(items) // count] for at in range(count)]


def renaming(
    pairs: dict[str, str], reference_names: Collection[str], mapped: Collection[str] = ()
) -> str:
    """The option that gives predicted names the reference's. It restates those already `mapped`.

    >>> renaming({"0": "cyst", "1": "solid mass"}, ["cyst"])
    "--map 0=cyst --map '1=solid mass'"
    """
    changed = {
        theirs: pairs[theirs]
        for theirs in sorted(pairs, key=lambda name: (len(name) * name.isdecimal(), name))
        if folded(theirs) != folded(pairs[theirs]) or theirs in mapped
    }
    # --map applies to both sides, so it must not name what the reference has too.
    is_shared = set(map(folded, changed)) & set(map(folded, reference_names))
    flag = "--prediction-map" if is_shared else "--map"
    return " ".join(f"{flag} {quoted(f'{theirs}={ours}')}" for theirs, ours in changed.items())


def best_pairs(counts: dict[tuple[str, str], int]) -> dict[str, str]:
    """For each predicted name, one of the reference's, by how often the two met."""
    pairs: dict[str, str] = {}
    for theirs, ours in sorted(counts, key=lambda pair: (-counts[pair], pair)):
        if theirs not in pairs and ours not in pairs.values():
            pairs[theirs] = ours
    return pairs
