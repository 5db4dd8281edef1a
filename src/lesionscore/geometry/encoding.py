"""From stored voxels, a piece at a time, to runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import Floats, Ints, Runs
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap
from lesionscore.geometry.run_loops import find_runs, join_touching

PIECE_BYTES = 2**19  # stays in the processor's cache between inflating and scanning
MAX_RUNS = 2**24
LABEL_ROUNDING = 1e-3


@dataclass(frozen=True)
class Voxels:
    """A grid and its values, as consecutive pieces of whole rows. A piece's memory may be reused."""

    grid: Grid
    pieces: Iterable[NDArray[Any]]

    @classmethod
    def of_array(cls, array: NDArray[Any], grid: Grid) -> "Voxels":
        """From an array indexed (z, y, x)."""
        step = rows_per_piece(grid, array.itemsize)
        planes = array.reshape(grid.size[::-1])
        rows = range(0, grid.size[1], step)
        return cls(
            grid,
            (np.ascontiguousarray(plane[y : y + step]).ravel() for plane in planes for y in rows),
        )

    def runs(self) -> Iterator[tuple[Runs, NDArray[Any]]]:
        """Stretches of one non-zero value. Only their values are decoded, whatever the type or byte order."""
        width, height, _ = self.grid.size
        found, at = np.empty((0, 4), np.int32), np.empty(0, np.int64)
        row = total = 0
        for piece in self.pieces:
            if len(piece) > len(at):
                found, at = np.empty((len(piece), 4), np.int32), np.empty(len(piece), np.int64)
            bits = piece.view(f"u{piece.itemsize}")
            bits.flags.writeable = False  # one compiled form then serves files and arrays
            words = np.frombuffer(bits.data, np.uint64, piece.nbytes // 8)
            count = find_runs(bits, words, row, width, height, found, at)
            row += len(piece) // width
            total += count
            if total > MAX_RUNS:
                raise Unusable(
                    f"it has over {MAX_RUNS:,} separate stretches of foreground: an image or noise, not a mask",
                    "give a label map, or a threshold for a probability map",
                )
            if count:
                yield found[:count].copy(), piece[at[:count]]

    def labels(self, threshold: float | None = None) -> LabelMap:
        """The label map; with a threshold, label 1 wherever the value reaches it."""
        source = self
        if threshold is not None:
            source = Voxels(self.grid, _reaching(self.pieces, threshold))
        parts = [(runs, _as_labels(values)) for runs, values in source.runs()]
        runs = np.concatenate([np.empty((0, 4), np.int32), *(runs for runs, _ in parts)])
        values = np.concatenate([np.empty(0, np.int64), *(values for _, values in parts)])
        if not values.all():
            runs, values = runs[values != 0], values[values != 0]
        return LabelMap(self.grid, *join_touching(runs, values))

    def intensities(self) -> tuple[Runs, Floats]:
        """The stretches above 0 of a detection or probability map, with their values."""
        parts = list(self.runs())
        runs = np.concatenate([np.empty((0, 4), np.int32), *(runs for runs, _ in parts)])
        values = _finite(np.concatenate([np.empty(0), *(values for _, values in parts)]))
        if (values < 0).any():
            raise Unusable("it holds negative confidences", "save probabilities, not logits")
        return runs[values > 0], values[values > 0]


def rows_per_piece(grid: Grid, itemsize: int) -> int:
    return max(1, PIECE_BYTES // (grid.size[0] * itemsize))


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise Unusable("it holds NaN or infinite values", "write 0 for background")
    return values


def _reaching(pieces: Iterable[NDArray[Any]], threshold: float) -> Iterator[NDArray[Any]]:
    top = 0.0
    for piece in pieces:
        top = max(top, float(_finite(piece).max()))
        yield piece >= threshold
    if 0 < top <= 1 < threshold:
        raise Unusable(
            f"its values end at {top:g}, so none could reach {threshold:g}",
            "give a threshold from 0 to 1",
        )


def _as_labels(values: NDArray[Any]) -> Ints:
    if values.dtype.kind == "f":
        whole = np.rint(_finite(values))
        stray = np.abs(values - whole) > LABEL_ROUNDING
        if stray.any():
            raise Unusable(
                f"it holds {values[stray][0]:.4g}, so it is a probability map, not a label map",
                "give a threshold (--threshold 0.5), or save whole-number labels",
            )
        values = whole
    if values.dtype.kind != "b" and (values.min() < 0 or values.max() >= 2**31):
        raise Unusable(
            f"it holds values from {values.min():g} to {values.max():g}, which are not labels",
            "use 0 for background and positive labels; check that this is the mask, not the image",
        )
    return values.astype(np.int64)
