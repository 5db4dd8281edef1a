"""The work on one case's masks, as it runs in a worker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from lesionscore.errors import Problems, Rejected, blaming
from lesionscore.formats.compact import pack, unpack
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.resampling import REORIENTED, RESAMPLED, UNCHANGED, on_common_spacing
from lesionscore.geometry.sketch import fair_length, shrunk, sketch_of
from lesionscore.inputs.masks.case_masks import CaseMasks, case_masks, read_files
from lesionscore.inputs.masks.case_pair import widened, with_real_grids, with_settled_headers
from lesionscore.scoring.steps.case_jobs import (
    AlignedCase,
    AlignJob,
    MeasuredCase,
    MeasureJob,
    Overlap,
)
from lesionscore.scoring.steps.case_regions import score_case_regions
from lesionscore.scoring.steps.sketch_budget import CASE_CHARACTERS
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.regions import RegionTrack


@dataclass(frozen=True)
class CaseLesions:
    """Both sides' lesions on one grid: the compact form that `align` hands on."""

    reference: list[Mask]
    predictions: list[Mask]
    ignored: list[Mask]  # the reference's ignored voxels, if it has any

    def pack(self) -> bytes:
        """The masks in their compact form. Without masks, the result is empty."""
        maps = {
            f"{side} {number}": mask.labelled()
            for side, masks in vars(self).items()
            for number, mask in enumerate(masks)
        }
        return pack(maps) if maps else b""

    @classmethod
    def of(cls, job: AlignJob, packed: bytes | None) -> "CaseLesions":
        """A cache may be emptied at any time, so the compact form is made again if it has gone."""
        packed = packed or align_case(job)[1]
        sides: dict[str, list[Mask]] = {"reference": [], "predictions": [], "ignored": []}
        for name, labels in (unpack(packed) if packed else {}).items():
            sides[name.split()[0]].append(Mask(labels.grid, labels.runs))
        return cls(**sides)


def align_case(job: AlignJob) -> tuple[AlignedCase, bytes]:
    """Put both sides on one grid. The unit and the spacing are the reference's alone."""
    track = job.track
    fatal = Problems()
    invalid = Problems()
    stored: dict[str, LabelMap] = {}
    delivered: dict[str, LabelMap] | None = None
    with fatal.gathering():
        stored = read_files(job.reference, job.setting)
    # Whoever scores loose files has them at hand, and would rather mend one than lose its case.
    with (fatal if job.prediction.loose else invalid).gathering():
        as_saved = read_files(job.prediction, job.setting)
        stored = with_real_grids(stored, as_saved)
        delivered = with_settled_headers(as_saved, stored, job.reference.case_id)
    if not fatal:
        with fatal.gathering():
            reference = case_masks(track, job.reference, job.setting, stored)
    if fatal:
        return AlignedCase(fatal=list(fatal)), b""

    prediction = CaseMasks()
    if delivered is not None:
        with invalid.gathering():
            reference, prediction = _with_prediction(job, reference, stored, delivered)

    try:
        with blaming(next(iter(job.reference.files), "masks"), job.reference.case_id):
            case, lesions = _on_one_spacing(job, reference, prediction)
    except Rejected as rejected:
        return AlignedCase(fatal=rejected.problems), b""
    if invalid and track.masks.voids_masks_alone:
        case.void_masks = list(invalid)
        case.regions = case.regions and track.regions.as_undelivered(case.regions)
    else:
        case.problems = list(invalid)
    return case, lesions.pack()


def _with_prediction(
    job: AlignJob, reference: CaseMasks, stored: dict[str, LabelMap], delivered: dict[str, LabelMap]
) -> tuple[CaseMasks, CaseMasks]:
    """The grids are checked as they are, and only then is the reference's widened."""

    def with_all_structures(truth: CaseMasks) -> CaseMasks:
        # A structure that only the prediction has in this case is a false positive, as a label is.
        if truth.regions and isinstance(job.track, RegionTrack):
            empty = Mask.empty(next(iter(truth.regions.values())).grid).labelled()
            truth.regions = dict.fromkeys(job.prediction.regions, empty) | truth.regions
        return truth

    reference = with_all_structures(reference)
    prediction = case_masks(job.track, job.prediction, job.setting, delivered, reference)
    if prediction.beyond_grid and stored:
        reference, setting = widened(job.track, job.reference, job.setting, stored, delivered)
        reference = with_all_structures(reference)
        prediction = case_masks(job.track, job.prediction, setting, delivered, reference)
        prediction.beyond_grid = True
    return reference, prediction


def _on_one_spacing(
    job: AlignJob, reference: CaseMasks, prediction: CaseMasks
) -> tuple[AlignedCase, CaseLesions]:
    actions = set(prediction.actions)
    grids = []

    def on_common(maps: list[LabelMap]) -> list[LabelMap]:
        if moved := on_common_spacing(maps, job.spacing):
            actions.add(RESAMPLED)
        return moved or maps

    # Lesions are matched on the reference's own grid. A common spacing is for their surfaces.
    ignored = [reference.ignored] if reference.ignored and reference.lesions else []
    ignored = [Mask(reference.lesions[0].grid, mask.runs) for mask in ignored]
    maps = on_common([mask.labelled() for mask in reference.lesions + prediction.lesions + ignored])
    masks = [Mask(labels.grid, labels.runs) for labels in maps]
    first = len(reference.lesions)
    end = len(masks) - len(ignored)
    lesions = CaseLesions(masks[:first], masks[first:end], masks[end:])
    grids += [mask.grid for mask in lesions.reference]

    for side in (reference, prediction):
        side.regions |= _unions(job, side.regions, reference.regions)
    regions = []
    white_as_one = False
    for name, truth in reference.regions.items():
        if name in job.reference.unscored:
            continue
        predicted = [prediction.regions[name]] if name in prediction.regions else []
        truth, *predicted = on_common([truth, *predicted])
        scores, was_white = score_case_regions(
            job.track, name, truth, next(iter(predicted), None), job.setting
        )
        regions += scores
        white_as_one |= was_white
        if truth.grid.size != (1, 1, 1):
            grids.append(truth.grid)

    sketches = _fitted([row.sketch for row in regions], job.sketch_characters)
    regions = [
        replace(row, sketch=sketch, is_cut=sketch != row.sketch)
        for row, sketch in zip(regions, sketches, strict=True)
    ]
    case = AlignedCase(
        shapes=prediction.shapes,
        overlaps=_overlaps(job.track, reference, prediction),
        regions=regions if reference.regions else None,
        unlisted_labels=prediction.unlisted_labels
        + (reference.unlisted_labels if job.reference.parts else 0),
        spacing=reference.own_spacing,
        prediction_spacing=prediction.own_spacing,
        action=min(actions, key=[RESAMPLED, REORIENTED, UNCHANGED].index, default=None),
        beyond_grid=prediction.beyond_grid,
        white_as_one=white_as_one,
    )
    if grids:
        case.scored_spacing = grids[0].spacing_text
        case.unit = grids[0].unit
        case.diagonal = grids[0].diagonal
    return case, lesions


def _unions(
    job: AlignJob, regions: dict[str, LabelMap], reference: dict[str, LabelMap]
) -> dict[str, LabelMap]:
    """Each group of structures, on the grid that its first one has in the reference."""
    unions = {}
    for name, members in job.reference.unions.items():
        if grids := [reference[member].grid for member in members if member in reference]:
            maps = (
                job.track.masks.place(regions[each], grids[0])[0]
                for each in members
                if each in regions
            )
            ignore = job.setting.ignore_label
            masks = [labels.select(labels.masks.keys() - {ignore}) for labels in maps]
            unions[name] = Mask.union(grids[0], masks).labelled()
    return unions


def _overlaps(track: Track, truth: CaseMasks, predicted: CaseMasks) -> list[Overlap]:
    """Of every pair on one image whose bounding boxes meet."""
    reference, predictions = truth.lesions, predicted.lesions
    tests_inside = isinstance(track, LesionTrack) and track.tests_inside
    present = [number for number, mask in enumerate(predictions) if mask.voxels]
    bounds = np.array([predictions[number].bounds for number in present]).reshape(-1, 2, 3)
    found = []
    for number, lesion in enumerate(reference):
        if not lesion.voxels:
            continue
        first, last = lesion.bounds
        for at in np.flatnonzero(((bounds[:, 0] <= last) & (bounds[:, 1] >= first)).all(axis=1)):
            if truth.images[number] != predicted.images[present[at]]:
                continue
            mark = predictions[present[at]]
            inside = tests_inside and lesion.holds(mark.centre)
            found.append(Overlap(number, present[at], *track.masks.overlap(lesion, mark), inside))
    return found


def measure_case(job: MeasureJob) -> tuple[MeasuredCase, bytes]:
    """The surface distances of the matched pairs, and a sketch of each lesion."""
    case = CaseLesions.of(job.source, job.packed)
    track = job.source.track
    surfaces = [
        track.masks.surface(case.reference[lesion], case.predictions[mark], *case.ignored)
        for lesion, mark in job.matches
    ]
    whole = [sketch_of([mask]) for mask in (*case.reference, *case.predictions)]
    sketches = _fitted(whole, CASE_CHARACTERS)
    lesions = len(case.reference)
    return MeasuredCase(surfaces, sketches[:lesions], sketches[lesions:]), b""


def _fitted(sketches: Sequence[str | None], characters: int) -> list[str | None]:
    """A case's sketches within their limit, since a result keeps those of every case."""
    length = fair_length([len(sketch or "") for sketch in sketches], characters)
    return [sketch and shrunk(sketch, length) for sketch in sketches]
