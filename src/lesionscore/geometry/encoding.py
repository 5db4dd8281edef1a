"""Turning stored voxels into runs, a piece at a time, so that no volume is held in memory."""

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
from lesionscore.messages import Message

PIECE_BYTES = 2**19  # stays in the processor's cache between inflating and scanning
MAX_RUNS = 12_000_000
MAX_LABELS = 200_000
LABEL_ROUNDING = 1e-3  # how far a label stored as a float may be from a whole number
MOST_LABEL_ROUNDING = 0.45
LABEL_LIMIT = 2**31
LEAST_PROBABILITY = -0.5  # cubic resampling takes a probability a little below 0


@dataclass(frozen=True)
class Voxels:
    """A grid and its values, as consecutive flat pieces that each hold whole rows.

    The pieces can usually be read only once, and a piece's memory may be reused for the next one.
    """

    grid: Grid
    pieces: Iterable[NDArray[Any]]
    step: float = 0.0  # of values that are stored as scaled whole numbers

    @classmethod
    def of_array(cls, array: NDArray[Any], grid: Grid) -> "Voxels":
        """The voxels of an array that is indexed (z, y, x)."""
        step = rows_per_piece(grid, array.itemsize)
        planes = array.reshape(grid.size[::-1])
        rows = range(0, grid.size[1], step)
        return cls(
            grid,
            (np.ascontiguousarray(plane[y : y + step]).ravel() for plane in planes for y in rows),
        )

    def runs(self) -> Iterator[tuple[Runs, NDArray[Any]]]:
        """For each piece with foreground, its runs of one non-zero value, and those values.

        The search compares raw bits, so it works for every type and byte order. It keeps -0.0.

        >>> voxels = Voxels.of_array(np.array([0, 7, 7, 0]), Grid((4, 1, 1)))
        >>> [(runs.tolist(), values.tolist()) for runs, values in voxels.runs()]
        [([[0, 0, 1, 3]], [7])]
        """
        width, height, _ = self.grid.size
        run_buffer = np.empty((0, 4), np.int32)
        offsets = np.empty(0, np.int64)
        row = total_runs = 0
        for piece in self.pieces:
            if len(piece) > len(offsets):
                run_buffer = np.empty((len(piece), 4), np.int32)
                offsets = np.empty(len(piece), np.int64)
            bits = piece.view(f"u{piece.itemsize}")
            # Pieces from files are read-only. Numba would compile again for a writable array.
            bits.flags.writeable = False
            words = np.frombuffer(bits.data, np.uint64, piece.nbytes // 8)
            count = find_runs(bits, words, row, width, height, run_buffer, offsets)
            row += len(piece) // width
            total_runs += count
            if total_runs > MAX_RUNS:
                raise Unusable(
                    Message(
                        "it has over {max_runs:,} separate stretches of foreground: an image or "
                        "noise, not a mask",
                        max_runs=MAX_RUNS,
                    ),
                    Message("give a label map, or a threshold for a probability map"),
                )
            if count:
                yield run_buffer[:count].copy(), piece[offsets[:count]]

    def labels(self, threshold: float | None = None) -> LabelMap:
        """The label map. With a threshold, label 1 is wherever value ≥ threshold.

        All zeros give an empty map. Raises `Unusable` for values that cannot be labels.

        >>> voxels = Voxels.of_array(np.array([0.1, 0.5, 0.9, 0.0]), Grid((4, 1, 1)))
        >>> voxels.labels(threshold=0.5).to_array().tolist()
        [[[0, 1, 1, 0]]]
        """
        source = self
        if threshold is not None:
            source = Voxels(self.grid, _reaching(self.pieces, threshold))
        rounding = min(LABEL_ROUNDING + self.step / 2, MOST_LABEL_ROUNDING)
        parts = [(runs, _as_labels(values, rounding)) for runs, values in source.runs()]
        runs = np.concatenate([np.empty((0, 4), np.int32), *(runs for runs, _ in parts)])
        values = np.concatenate([np.empty(0, np.int64), *(values for _, values in parts)])
        if not values.all():
            runs = runs[values != 0]
            values = values[values != 0]
        del parts
        if values.max(initial=0) > MAX_LABELS and len(np.unique(values)) > MAX_LABELS:
            raise Unusable(
                Message("it has over {max_labels:,} labels", max_labels=MAX_LABELS),
                Message("check that this is the mask"),
            )
        return LabelMap(self.grid, *join_touching(runs, values))

    def intensities(self) -> tuple[Runs, Floats]:
        """The runs above 0 of a detection or probability map, and their values.

        All zeros give empty arrays. Raises `Unusable` for a negative, NaN or infinite value.

        >>> runs, values = Voxels.of_array(np.array([0, 0.5, 0.5]), Grid((3, 1, 1))).intensities()
        >>> runs.tolist(), values.tolist()
        ([[0, 0, 1, 3]], [0.5])
        """
        parts = list(self.runs())
        runs = np.concatenate([np.empty((0, 4), np.int32), *(runs for runs, _ in parts)])
        values = _finite(np.concatenate([np.empty(0), *(values for _, values in parts)]))
        if (values < 0).any():
            raise Unusable(
                Message("it holds negative confidences"), Message("save probabilities, not logits")
            )
        return runs[values > 0], values[values > 0]


def rows_per_piece(grid: Grid, itemsize: int) -> int:
    """How many rows fit into one piece, at `itemsize` bytes a voxel. At least 1."""
    return max(1, PIECE_BYTES // (grid.size[0] * itemsize))


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise Unusable(
            Message("it holds NaN or infinite values"), Message("write 0 for background")
        )
    return values


def _reaching(pieces: Iterable[NDArray[Any]], threshold: float) -> Iterator[NDArray[Any]]:
    """Each piece as `value >= threshold`. Refuses a threshold that is meant for another scale."""
    highest = 0.0
    is_for_probabilities = 0 < threshold < 1
    for piece in pieces:
        if is_for_probabilities and piece.dtype.kind == "f" and piece.min() < LEAST_PROBABILITY:
            raise Unusable(
                Message("it holds {lowest:.3g}, so its values are logits", lowest=piece.min()),
                Message("give probabilities, after the sigmoid or softmax; or the threshold 0"),
            )
        highest = max(highest, float(_finite(piece).max()))
        yield piece >= threshold
    if 0 < highest <= 1 < threshold:
        raise Unusable(
            Message(
                "its values end at {highest:g}, so none could reach {threshold:g}",
                highest=highest,
                threshold=threshold,
            ),
            Message("give a threshold from 0 to 1"),
        )


def _as_labels(values: NDArray[Any], rounding: float) -> Ints:
    if values.dtype.kind == "f":
        whole = np.rint(_finite(values))
        fractional = np.abs(values - whole) > rounding
        if fractional.any():
            raise Unusable(
                Message(
                    "it holds {values:.4g}, so it is a probability map, not a label map",
                    values=values[fractional][0],
                ),
                Message("give a threshold (--threshold 0.5), or save whole-number labels"),
            )
        values = whole
    if values.dtype.kind != "b" and (values.min() < 0 or values.max() >= LABEL_LIMIT):
        raise Unusable(
            Message(
                "it holds values from {min:g} to {max:g}, which are not labels",
                min=values.min(),
                max=values.max(),
            ),
            Message(
                "use 0 for background and positive labels; check that this is the mask, not the "
                "image"
            ),
        )
    return values.astype(np.int64)
