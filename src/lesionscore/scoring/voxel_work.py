"""The per-case work on masks, as it runs in a worker."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from isal import isal_zlib

from lesionscore.errors import Problems
from lesionscore.formats.masks import white_as_one
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.resampling import RESAMPLED, on_common_spacing
from lesionscore.inputs.case_masks import CaseMasks, read_case
from lesionscore.scoring.jobs import MeasureJob, ResampleJob
from lesionscore.tracks.base import Track


@dataclass(frozen=True)
class Aligned:
    """Both sides of a case on one grid: the compact form that `resample` hands on."""

    reference: list[Mask]
    predictions: list[Mask]
    regions: dict[str, tuple[LabelMap, LabelMap]]

    def pack(self) -> bytes:
        def packed(labels: LabelMap) -> tuple[Grid, bytes]:
            columns = np.vstack([labels.runs.T, labels.values.astype(np.int32)])
            return labels.grid, isal_zlib.compress(
                np.diff(columns, prepend=np.int32(0)).tobytes(), 1
            )

        sides = (
            [packed(mask.labelled()) for mask in side]
            for side in (self.reference, self.predictions)
        )
        return msgspec.msgpack.encode(
            [*sides, {name: list(map(packed, pair)) for name, pair in self.regions.items()}]
        )

    @classmethod
    def unpack(cls, data: bytes) -> "Aligned":
        def labels(grid: Any, steps: bytes) -> LabelMap:
            columns = (
                np.frombuffer(isal_zlib.decompress(steps), np.int32)
                .reshape(5, -1)
                .cumsum(axis=1, dtype=np.int32)
            )
            return LabelMap(
                msgspec.convert(grid, Grid),
                np.ascontiguousarray(columns[:4].T),
                columns[4].astype(np.int64),
            )

        *sides, regions = msgspec.msgpack.decode(data)
        reference, predictions = ([labels(*mask).select() for mask in side] for side in sides)
        return cls(
            reference,
            predictions,
            {name: (labels(*first), labels(*second)) for name, (first, second) in regions.items()},
        )


def resample_case(job: ResampleJob) -> tuple[dict[str, Any], bytes]:
    """Put both sides on one grid, and find every overlap. Unit and spacing are the reference's alone."""
    reference, problems = read_case(job.track, job.reference, job.setting), Problems()
    prediction = CaseMasks()
    with problems.gathering():
        prediction = read_case(job.track, job.prediction, job.setting, reference)
    actions = set(prediction.actions)

    def on_common(maps: list[LabelMap]) -> list[LabelMap]:
        moved = on_common_spacing(maps, job.spacing)
        actions.update([RESAMPLED] if moved else [])
        return moved or maps

    regions = {}
    for name, truth in reference.regions.items():
        said = prediction.regions.get(name) or Mask.empty(truth.grid).labelled()
        truth, said = on_common([white_as_one(truth, said), white_as_one(said, truth)])
        regions[name] = truth, said
    # Lesions are matched on the reference's own grid. A common spacing is for their surfaces.
    lesions = [
        labels.select()
        for labels in on_common(
            [mask.labelled() for mask in reference.lesions + prediction.lesions]
        )
    ]
    first, second = lesions[: len(reference.lesions)], lesions[len(reference.lesions) :]
    grids = [*(mask.grid for mask in first), *(truth.grid for truth, _ in regions.values()), None]
    record = {
        "problems": list(problems),
        "shapes": prediction.shapes,
        "overlaps": _overlaps(job.track, reference.lesions, prediction.lesions),
        "unlisted_labels": prediction.unlisted_labels,
        "clipped": prediction.clipped,
        "spacing": reference.own_spacing,
        "prediction_spacing": prediction.own_spacing,
        "scored_spacing": grids[0] and grids[0].spacing_text,
        "unit": grids[0] and grids[0].unit,
        "action": min(actions, key=["resampled", "reoriented", "unchanged"].index, default=None),
    }
    return record, Aligned(first, second, regions).pack()


def _overlaps(
    track: Track, reference: Sequence[Mask], predictions: Sequence[Mask]
) -> list[tuple[int, int, float, float]]:
    present = [number for number, mask in enumerate(predictions) if mask.voxels]
    bounds = np.array([predictions[number].bounds for number in present]).reshape(-1, 2, 3)
    found = []
    for number, lesion in enumerate(reference):
        if lesion.voxels:
            meets = ((bounds[:, 0] <= lesion.bounds[1]) & (bounds[:, 1] >= lesion.bounds[0])).all(
                axis=1
            )
            found += [
                (number, present[at], *track.overlap(lesion, predictions[present[at]]))
                for at in np.flatnonzero(meets)
            ]
    return found


def aligned_case(job: ResampleJob, packed: bytes | None) -> Aligned:
    """A cache may be emptied at any time, so the compact form is made again if it has gone."""
    return Aligned.unpack(packed or resample_case(job)[1])


def measure_case(job: MeasureJob) -> tuple[dict[str, Any], bytes]:
    """Surface distances of the matched pairs, scores of the regions, and a slice of each lesion to draw."""
    case, track = aligned_case(job.source, job.packed), job.source.track
    sides = (case.reference, case.predictions)
    record = {
        "surfaces": [
            track.surface(case.reference[first], case.predictions[second])
            for first, second in job.matches
        ],
        "regions": [
            row for name, pair in case.regions.items() for row in track.region_rows(name, *pair)
        ],
        "sketches": [
            [
                _sketch(mask, None if other is None else others[other])
                for mask, other in zip(own, nearest, strict=True)
            ]
            for own, others, nearest in zip(sides, sides[::-1], job.nearest, strict=True)
        ],
    }
    return record, b""


def _sketch(mask: Mask, other: Mask | None) -> str:
    z = int(mask.per_slice().argmax())
    own, near = (
        [] if side is None else side.runs[side.runs[:, 0] == z, 1:].ravel().tolist()
        for side in (mask, other)
    )
    return json.dumps(
        {"z": z, "spacing": mask.grid.spacing[:2], "own": own, "other": near}, separators=(",", ":")
    )
