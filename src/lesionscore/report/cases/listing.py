"""A list for the browser. It goes by column, so that 100,000 rows stay small."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from lesionscore.geometry.sketch import fair_length, shrunk

# Characters for all the masks of one list. The most urgent rows take the first part whole.
WHOLE_SKETCHES = 6_000_000
OTHER_SKETCHES = 8_000_000


@dataclass
class Listing:
    """Rows in the order of their urgency, each with a `case_id`, a `task` and a `sketch`."""

    rows: pl.DataFrame
    total: int  # before any were left out
    # What the page's script needs to know of each task: its units, and how its shapes lie.
    tasks: dict[str, dict[str, object]]
    is_fitted: bool = False  # the result has kept its sketches within a limit already
    sketches: dict[int, str] = field(init=False)
    rings: dict[int, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        texts = self.rows.select("sketch").with_row_index().drop_nulls()
        is_whole = pl.col("sketch").str.len_bytes().cast(pl.Int64).cum_sum() <= WHOLE_SKETCHES
        is_whole |= self.is_fitted
        self.sketches = dict(texts.filter(is_whole).iter_rows())
        others = texts.filter(~is_whole)
        length = fair_length(others["sketch"].str.len_bytes().to_list(), OTHER_SKETCHES)
        for row, text in others.iter_rows():
            if sketch := shrunk(text, length):
                self.sketches[row] = sketch

    def for_page(self, wording: Mapping[str, Callable[[str], object]]) -> dict[str, object]:
        """`wording` puts the codes of some columns into the page's language."""
        numbers = {}
        texts = {}
        for column in self.rows.drop("sketch"):
            if column.dtype == pl.String:
                filled = column.fill_null("")
                values = filled.unique().sort().to_list()
                worded = wording.get(column.name, str)
                texts[column.name] = {
                    "values": values,
                    "shown": [v and worded(v) for v in values] if column.name in wording else None,
                    "codes": (filled.rank("dense") - 1).to_list() if len(values) > 1 else None,
                }
            elif column.count():
                numbers[column.name] = column.cast(pl.Float64).round(6).fill_nan(None).to_list()
        return {
            "length": len(self.rows),
            "tasks": self.tasks,
            "texts": texts,
            "numbers": numbers,
            "sketches": self.sketches,
            "rings": self.rings,
        }
