"""PI-CAI's detection maps, in which each candidate holds its own confidence.

picai_eval compares arrays whatever their headers say, so these are read apart from label maps.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lesionscore.errors import Problem, Problems, Unusable, blaming, refusal
from lesionscore.execution import Runner
from lesionscore.formats.mask_folders import label_maps_in
from lesionscore.inputs.drafts.draft import Draft, DraftMask
from lesionscore.messages import Message
from lesionscore.sources.base import Source

if TYPE_CHECKING:
    from lesionscore.geometry.mask import Mask

LABEL_ENDING = "_label"
MAP_ENDING = "_detection_map"


class Component(NamedTuple):
    """A reference lesion or a candidate."""

    x: float
    y: float
    z: float
    volume: float
    sketch: str


class SharedVoxels(NamedTuple):
    """Of a lesion and a candidate, by their places in the case."""

    lesion: int
    candidate: int
    shared: int
    union: int


@dataclass
class DetectedCase:
    """The components of both sides of one case."""

    lesions: list[Component] = field(default_factory=list)
    candidates: list[Component] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)  # of the candidates
    overlaps: list[SharedVoxels] = field(default_factory=list)
    headers_differ: bool = False
    problems: Problems = field(default_factory=Problems)


def list_maps(draft: Draft, folder: Path) -> None:
    """Both sides may share a folder. picai_eval's endings then tell them apart."""
    ending = LABEL_ENDING if draft.is_reference else MAP_ENDING
    other_ending = MAP_ENDING if draft.is_reference else LABEL_ENDING
    files = label_maps_in(folder, required=False)
    files = {name: path for name, path in files.items() if not name.endswith(other_ending)}
    Problems(
        Problem(
            "schema",
            path.name,
            Message("the same case is there with {ending} too", ending=ending),
            Message("keep one"),
        )
        for name, path in files.items()
        if name + ending in files
    ).raise_any()
    if draft.is_reference and not files:
        fix = Message("give the labels first, then the detection maps")
        raise refusal(folder, Message("it holds no label map"), fix)
    for name, path in files.items():
        draft.add_case_file(name.removesuffix(ending), path.name)
        draft.masks.append(DraftMask(name.removesuffix(ending), str(path), path))


def read_detections(labels: Draft, maps: Draft, runner: Runner) -> list[DetectedCase]:
    """One for each case of the labels, in their order."""
    map_of = {mask.case: Path(mask.name) for mask in maps.masks}
    pairs = ((Path(mask.name), map_of.get(mask.case)) for mask in labels.masks)
    cases = list(
        runner.map(_read_case, pairs, len(labels.masks), Message("Scoring detection maps"))
    )
    Problems(problem for case in cases for problem in case.problems).raise_any()
    maps.notes += [
        Message("{name}: the headers differ; like picai_eval, we compare the arrays", name=name)
        for name, case in zip(labels.cases, cases, strict=True)
        if case.headers_differ
    ]
    return cases


def components_in(path: Path) -> "dict[str, Mask]":
    """Those of a label map or a detection map, by their numbers, on a grid without its header."""
    from lesionscore.formats.masks import open_voxels
    from lesionscore.geometry.grid import Grid
    from lesionscore.geometry.mask import Mask

    with open_voxels(path) as voxels:
        mask = Mask.from_runs(Grid(voxels.grid.size), voxels.intensities()[0])
    return {str(number): part for number, part in mask.components().masks.items()}


def _read_case(paths: tuple[Path, Path | None]) -> DetectedCase:
    from lesionscore.formats.masks import read_labels

    label_path, map_path = paths
    case = DetectedCase()
    with case.problems.gathering():
        with blaming(label_path):
            truth = read_labels(label_path).select()
        with blaming(map_path):
            candidates = _candidates(map_path, truth, case) if map_path else []
        lesions = list(truth.components().masks.values())
        case.lesions = list(map(_component, lesions))
        case.candidates = list(map(_component, candidates))
        for number, lesion in enumerate(lesions):
            for other, candidate in enumerate(candidates):
                shared = lesion.shared(candidate)
                union = lesion.voxels + candidate.voxels - shared
                case.overlaps.append(SharedVoxels(number, other, shared, union))
    return case


def _component(mask: "Mask") -> Component:
    from lesionscore.geometry.sketch import sketch_of

    x, y, z = mask.centre.tolist()
    return Component(x, y, z, mask.volume, sketch_of([mask]))


def _candidates(path: Path, truth: "Mask", case: DetectedCase) -> "list[Mask]":
    from lesionscore.formats.masks import open_voxels
    from lesionscore.geometry.detection_maps import highest_in_each
    from lesionscore.geometry.mask import Mask

    with open_voxels(path) as voxels:
        runs, values = voxels.intensities()
    if voxels.grid.size != truth.grid.size:
        cause = Message(
            "it is {size_text}, but its label is {other_size_text}",
            size_text=voxels.grid.size_text,
            other_size_text=truth.grid.size_text,
        )
        raise Unusable(cause, Message("save it at the label's size"))
    components = Mask.from_runs(truth.grid, runs).components()
    if len(np.unique(values)) > len(components.masks):
        cause = Message("it has more values than components: a softmax volume, not a detection map")
        raise Unusable(cause, Message("extract lesion candidates, each with one confidence"))
    # picai_eval holds confidences in 32 bits, so values that differ only beyond those are tied.
    highest = highest_in_each(components, runs, values.astype(np.float32).astype(np.float64))
    case.confidences = list(highest.values())
    case.headers_differ = not voxels.grid.same_as(truth.grid)
    return list(components.masks.values())


SOURCE = Source(
    title=Message("detection maps"),
    recognises=lambda _: False,  # they look like label maps, so only `quick picai` asks for them
    fill=list_maps,
    geometries=("mask",),
)
