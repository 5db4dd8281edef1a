"""A folder of label maps, as nnU-Net writes them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from lesionscore.errors import Problems, WrongUsage, blaming, refusal
from lesionscore.execution import Runner
from lesionscore.formats.mask_names import masks_in, suffix_of
from lesionscore.formats.masks import Reading, read_labels, white_as_one
from lesionscore.formats.nifti import copy_without_text
from lesionscore.formats.probabilities import confidences_of
from lesionscore.geometry.mask import LabelMap
from lesionscore.geometry.run_loops import join_touching
from lesionscore.importers.draft import DROP, Draft, file_stem, write_mask

NIFTI = (".nii", ".nii.gz")


@dataclass(frozen=True)
class MapOptions:
    reading: Reading
    by_label: bool = False
    only: Sequence[int] = ()
    probabilities: Path | None = None
    renumbered: Mapping[int, int] = field(default_factory=dict)  # to 0 drops a label


@dataclass(frozen=True)
class _Task:
    case: str
    source: Path
    probabilities: Path | None
    folder: Path
    has_lesions: bool
    options: MapOptions


def import_label_maps(draft: Draft, folder: Path, options: MapOptions, runner: Runner) -> None:
    maps, has_lesions = masks_in(folder), draft.target.track.has_lesions
    options = replace(
        options, renumbered=_renumbering(draft, names_classes=has_lesions and options.by_label)
    )
    probabilities = maps if options.reading.threshold is not None and draft.target.model else {}
    if options.probabilities:
        if options.reading.threshold is not None:
            raise WrongUsage(
                "--threshold binarises the masks' folder. To cut probability maps, give them as that folder."
            )
        probabilities = masks_in(options.probabilities, required=False) | {
            path.stem: path for path in options.probabilities.glob("*.npz")
        }
        if absent := sorted(maps.keys() - probabilities.keys()):
            raise refusal(
                options.probabilities,
                f"it has no probability map for {', '.join(absent[:10])}",
                "name each as its mask",
            )
    tasks = [
        _Task(file_stem(case), path, probabilities.get(case), draft.folder, has_lesions, options)
        for case, path in maps.items()
    ]
    for task, (confidences, problems) in zip(
        tasks, runner.map(_convert, tasks, len(tasks), "Reading masks"), strict=True
    ):
        draft.add_case(task.case)
        draft.problems += problems
        for label, confidence in confidences.items():
            if confidence == 0:
                draft.notes.append(
                    f"{task.case}: lesion {label} has probability 0 throughout. Are the map's axes swapped?"
                )
            meaning = draft.meaning(str(label)) if options.by_label and draft.target.names else None
            if meaning != DROP:
                draft.add_lesion(task.case, meaning, label=label, confidence=confidence)
    if has_lesions and options.only and not len(draft.lesions):
        absence = f"mask has the label {' or '.join(map(str, options.only))}"
        if not draft.target.model:
            raise refusal(folder, f"no {absence}", "correct --only")
        draft.notes.append(f"No {absence}.")
    if has_lesions:
        labels = f"labels {', '.join(map(str, options.only))}" if options.only else "all labels"
        draft.notes.append(
            f"A lesion is each {'label' if options.by_label else '26-connected component'} of {labels}."
        )
        draft.notes += ["A confidence is the highest probability inside its lesion."] * bool(
            probabilities
        )


def _renumbering(draft: Draft, *, names_classes: bool) -> dict[int, int]:
    """What --map does to label values, where it cannot name lesions' classes."""
    names = {} if names_classes else draft.target.names
    if not all(
        re.fullmatch(f"[0-9]{{1,9}}=([0-9]{{1,4}}|{DROP})", f"{name}={meant}")
        for name, meant in names.items()
    ):
        raise WrongUsage(
            f"Here --map takes a label to a label, or to {DROP}. To name lesions' classes, add --by label."
        )
    return {int(name): 0 if draft.meaning(name) == DROP else int(names[name]) for name in names}


def _convert(task: _Task) -> tuple[dict[int, float | None], Problems]:
    problems, options = Problems(), task.options
    with problems.gathering():
        with blaming(task.source.name, task.case):
            labels = read_labels(task.source, options.reading)
        labels = labels if not task.has_lesions or 255 in options.only else white_as_one(labels)
        if options.only:
            labels = LabelMap.of_masks(
                labels.grid, ((label, labels.select([label])) for label in options.only)
            )
        if options.renumbered:
            values = np.array(
                [options.renumbered.get(label, label) for label in labels.values.tolist()], np.int64
            )
            labels = LabelMap(
                labels.grid, *join_touching(labels.runs[values > 0], values[values > 0])
            )
        if (
            not task.has_lesions
            and options == MapOptions(Reading())
            and suffix_of(task.source.name) in NIFTI
        ):
            (task.folder / "masks").mkdir(exist_ok=True)
            copy_without_text(task.source, task.folder / "masks" / f"{task.case}.nii.gz")
            return {}, problems
        labels = (
            labels.select().components() if task.has_lesions and not options.by_label else labels
        )
        write_mask(task.folder, f"masks/{task.case}", labels)
        if task.has_lesions and task.probabilities:
            with blaming(task.probabilities.name, task.case):
                return dict(confidences_of(labels, task.probabilities, options.only)), problems
        return dict.fromkeys(labels.masks if task.has_lesions else ()), problems
    return {}, problems
