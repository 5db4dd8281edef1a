"""What `score_arrays` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, make_dataclass
from statistics import fmean
from typing import TYPE_CHECKING

import polars as pl

from lesionscore.metrics.mask_metrics import MASK_METRICS, with_usual
from lesionscore.scoring.results.exports import as_pandas

if TYPE_CHECKING:
    import pandas as pd

    @dataclass(frozen=True, init=False)
    class MaskScores:
        def __init__(self, **values: float | None) -> None: ...
        def __getattr__(self, metric: str) -> float | None: ...

else:
    # One field for each declared mask metric. One that would be 0/0, or was not asked for, is None.
    MaskScores = make_dataclass(
        "MaskScores",
        [(name, float | None, field(default=None)) for name in MASK_METRICS],
        frozen=True,
    )
    MaskScores.__module__ = __name__


class LabelScores(dict[str, MaskScores]):
    """One pair of arrays: the scores of each label and group that either side has."""

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each label, which is its index."""
        return BatchScores([self]).to_pandas().droplevel("sample")

    def flat(self, prefix: str = "") -> dict[str, float]:
        """Plain numbers for a logger, named as in `scores.json`: `label_1_dice` and so on."""
        return BatchScores([self]).flat(prefix)


class BatchScores(list[LabelScores]):
    """A batch: the scores of each sample."""

    def _rows(self) -> Iterator[tuple[int, str, dict[str, float | None]]]:
        for sample, labels in enumerate(self):
            yield from ((sample, label, vars(scores)) for label, scores in labels.items())

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each sample and label, which are its index."""
        rows = [
            {"sample": sample, "label": label, **values} for sample, label, values in self._rows()
        ]
        measured = [name for name in MASK_METRICS if any(row[name] is not None for row in rows)]
        schema = {
            "sample": pl.Int64(),
            "label": pl.String(),
            **dict.fromkeys(with_usual(measured), pl.Float64()),
        }
        return as_pandas(pl.DataFrame(rows, schema)).set_index(["sample", "label"])

    def flat(self, prefix: str = "") -> dict[str, float]:
        """Each label's means, over the samples where either side has it (MET-4)."""
        values: dict[str, list[float]] = {}
        for _, label, metrics in self._rows():
            for name, value in metrics.items():
                if value is not None:
                    values.setdefault(f"{prefix}label_{label}_{name}", []).append(value)
        return {name: fmean(each) for name, each in values.items()}


ArrayScores = LabelScores | BatchScores
