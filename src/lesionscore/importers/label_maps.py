"""A folder of label maps, as nnU-Net writes them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from lesionscore.errors import Problems, WrongUsage, blaming, refusal
from lesionscore.execution import Runner
from lesionscore.formats.mask_names import masks_in, probability_files, suffix_of
from lesionscore.formats.masks import WHITE, Reading, read_labels, white_as_one
from lesionscore.formats.nifti import copy_without_text
from lesionscore.formats.probabilities import confidences_of
from lesionscore.geometry.mask import LabelMap
from lesionscore.geometry.run_loops import join_touching
from lesionscore.importers.draft import ANY, DROP, Draft, file_stem, write_mask
from lesionscore.inputs.reading import Splitting, class_of_label

NIFTI = (".nii", ".nii.gz")


@dataclass(frozen=True)
class MapOptions:
    """How to read label maps, and how to split them into lesions."""

    reading: Reading
    splitting: Splitting = field(default_factory=Splitting)
    probabilities: Path | None = None
    renumbered: Mapping[int, int] = field(default_factory=dict)  # to 0 drops a label


@dataclass(frozen=True)
class _Lesion:
    label: int
    source_label: int
    confidence: float | None


@dataclass(frozen=True)
class _Task:
    case: str
    source: Path
    probabilities: Path | None
    folder: Path
    has_lesions: bool
    options: MapOptions


def import_label_maps(draft: Draft, folder: Path, options: MapOptions, runner: Runner) -> None:
    """Fill the draft from a folder of label maps. Each file is a case."""
    maps = masks_in(folder)
    has_lesions = draft.target.track.has_lesions
    splitting = options.splitting
    has_classes = has_lesions and (splitting.by_label or splitting.has_classes)
    options = replace(options, renumbered=_renumbering(draft, names_classes=has_classes))
    probabilities = maps if options.reading.threshold is not None and draft.target.model else {}
    if options.probabilities:
        if options.reading.threshold is not None:
            raise WrongUsage(
                "--threshold binarises the masks' folder. "
                "To cut probability maps, give them as that folder."
            )
        probabilities = probability_files(options.probabilities, maps)

    tasks = [
        _Task(file_stem(case), path, probabilities.get(case), draft.folder, has_lesions, options)
        for case, path in maps.items()
    ]
    converted = runner.map(_convert, tasks, len(tasks), "Reading masks")
    for task, (lesions, problems) in zip(tasks, converted, strict=True):
        draft.add_case(task.case)
        draft.problems += problems
        with draft.problems.gathering(), blaming(task.source.name, task.case):
            for lesion in lesions:
                _add_lesion(draft, task.case, lesion, has_classes=has_classes)

    only = ", ".join(map(str, splitting.only))
    if has_lesions and only and not len(draft.lesions):
        absence = f"mask has the label {' or '.join(map(str, splitting.only))}"
        if not draft.target.model:
            raise refusal(folder, f"no {absence}", "correct --only")
        draft.notes.append(f"No {absence}.")
    if has_lesions:
        part = "label" if splitting.by_label else f"{splitting.connectivity}-connected component"
        draft.notes.append(
            f"A lesion is each {part} of {f'labels {only}' if only else 'all labels'}."
        )
    if has_lesions and probabilities:
        draft.notes.append("A confidence is the highest probability inside its lesion.")


def _add_lesion(draft: Draft, case: str, lesion: _Lesion, *, has_classes: bool) -> None:
    names = draft.target.names
    matching = draft.target.track.rules.matching
    meaning = None
    if lesion.confidence == 0:
        draft.notes.append(
            f"{case}: lesion {lesion.label} has probability 0 throughout. "
            "Are the map's axes swapped?"
        )
    if matching and matching.classes and not {str(lesion.source_label), ANY} & names.keys():
        meaning = draft.meaning(class_of_label(matching, lesion.source_label))
    elif has_classes and names:
        meaning = draft.meaning(str(lesion.source_label))
    if meaning != DROP:
        draft.add_lesion(case, meaning, label=lesion.label, confidence=lesion.confidence)


def _renumbering(draft: Draft, *, names_classes: bool) -> dict[int, int]:
    """What --map does to label values, where it cannot name lesions' classes."""
    names = {} if names_classes else draft.target.names
    if not all(
        re.fullmatch(f"[0-9]{{1,9}}=([0-9]{{1,4}}|{DROP})", f"{name}={meant}")
        for name, meant in names.items()
    ):
        raise WrongUsage(
            f"Here --map takes a label to a label, or to {DROP}. "
            "To name lesions' classes, add --by label."
        )
    return {int(name): 0 if draft.meaning(name) == DROP else int(names[name]) for name in names}


def _convert(task: _Task) -> tuple[list[_Lesion], Problems]:
    problems = Problems()
    options = task.options
    only = options.splitting.only
    with problems.gathering():
        with blaming(task.source.name, task.case):
            labels = read_labels(task.source, options.reading)
        if task.has_lesions and WHITE not in only:
            labels = white_as_one(labels)
        if only:
            labels = LabelMap.of_masks(
                labels.grid, ((label, labels.select([label])) for label in only)
            )
        if options.renumbered:
            values = np.array(
                [options.renumbered.get(label, label) for label in labels.values.tolist()], np.int64
            )
            labels = LabelMap(
                labels.grid, *join_touching(labels.runs[values > 0], values[values > 0])
            )
        if not task.has_lesions:
            _store_label_map(task, labels)
            return [], problems

        lesions, sources = replace(options.splitting, only=()).lesions_in(labels)
        write_mask(task.folder, f"masks/{task.case}", lesions)
        confidences = {}
        if task.probabilities:
            with blaming(task.probabilities.name, task.case):
                confidences = confidences_of(lesions, task.probabilities, only)
        return [
            _Lesion(label, source, confidences.get(label)) for label, source in sources.items()
        ], problems
    return [], problems


def _store_label_map(task: _Task, labels: LabelMap) -> None:
    """A NIfTI file that nothing has changed is copied, which is much quicker than writing it."""
    if task.options == MapOptions(Reading()) and suffix_of(task.source.name) in NIFTI:
        (task.folder / "masks").mkdir(exist_ok=True)
        copy_without_text(task.source, task.folder / "masks" / f"{task.case}.nii.gz")
    else:
        write_mask(task.folder, f"masks/{task.case}", labels)
