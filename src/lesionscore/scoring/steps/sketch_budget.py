"""How much of its regions' shapes a result keeps, so that its size has a limit."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest

from lesionscore.metrics.regions import RegionScores

CASE_CHARACTERS = 250_000
ALL_CHARACTERS = 16_000_000  # with the whole cases, a report stays under 30 MB
WHOLE_CASES = 40
SIGN_OF_BETTER = {"dice": 1, "hd95_mm": -1, "hd_mm": -1}


def case_share(cases: int) -> int:
    """The characters for each case. It goes in halves, so that one more case rarely changes it.

    >>> case_share(10), case_share(65), case_share(128), case_share(3000)
    (250000, 125000, 125000, 3906)
    """
    return min(CASE_CHARACTERS, ALL_CHARACTERS >> (cases - 1).bit_length())


def worst_cases(cases: Sequence[Sequence[RegionScores]]) -> list[int]:
    """The places of the cut cases that readers open first: each label's worst, by each measure."""
    rankings = defaultdict[tuple[str, str], list[tuple[float, int]]](list)
    for place, rows in enumerate(cases):
        for row in (row for row in rows if row.is_cut):
            for name in SIGN_OF_BETTER.keys() & row.values.keys():
                rankings[name, row.label].append((SIGN_OF_BETTER[name] * row.values[name], place))
    in_turn = chain(*zip_longest(*(sorted(rankings[key]) for key in sorted(rankings))))
    return list(dict.fromkeys(each[1] for each in in_turn if each))[:WHOLE_CASES]
