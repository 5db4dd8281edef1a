"""A last row that fills its cells as a case does, but whose numbers sum up the rows above it."""

import re
from collections.abc import Callable, Iterator

import polars as pl

from lesionscore.formats.footers import MOST_FOOTER_ROWS, SUMMARY

STATISTICS: dict[str, Callable[[pl.Series], list[object]]] = {
    "total|sum|计": lambda numbers: [numbers.sum()],
    "mean|average|均": lambda numbers: [numbers.mean()],
    "median|中位": lambda numbers: [numbers.median()],
    "sd|std|标准差": lambda numbers: [numbers.std(), numbers.std(ddof=0)],
}


def summary_rows(cells: pl.DataFrame) -> Iterator[tuple[int, str]]:
    """Each one's place among the rows, and its name.

    >>> list(summary_rows(pl.DataFrame({"id": ["a", "b", "Total"], "x": ["1", "2.5", "3.5"]})))
    [(2, 'Total')]
    """
    names = []
    for row in cells.tail(MOST_FOOTER_ROWS).reverse().iter_rows():
        if not SUMMARY.fullmatch(name := next(filter(None, row), "")):
            break
        names.append(name)
    body = cells.head(len(cells) - len(names))
    for at, name in enumerate(reversed(names), len(body)):
        statistic = next(
            each for words, each in STATISTICS.items() if re.search(words, name.lower())
        )
        agreements = []
        for column, cell in zip(body, cells.row(at), strict=True):
            numbers = column.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
            shown = re.fullmatch(r"-?\d+(?:[.,](\d+))?", cell or "")
            # In a column of one value, a case would have the mean too.
            if shown and numbers.n_unique() > 1:
                value = float(cell.replace(",", "."))
                rounding = 0.5 * 10 ** -len(shown[1] or "")
                figures = (each for each in statistic(numbers) if isinstance(each, float))
                agreements.append(any(abs(each - value) <= rounding for each in figures))
        if agreements and all(agreements):
            yield at, name
