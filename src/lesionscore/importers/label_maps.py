"""A folder of label maps, as nnU-Net writes them; or one folder a case, with a file a structure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from lesionscore.errors import Problem, Problems, WrongUsage, blaming, refusal
from lesionscore.execution import Runner
from lesionscore.formats.mask_folders import label_maps_in
from lesionscore.formats.mask_names import probability_files, structures_in, suffix_of
from lesionscore.formats.masks import Reading, read_labels
from lesionscore.formats.nifti import copy_without_text
from lesionscore.formats.nnunet import Dataset, ignore_label_beside
from lesionscore.formats.probabilities import confidences_of
from lesionscore.formats.segment_names import Numbering, segment_names
from lesionscore.formats.shading import WHITE, is_white
from lesionscore.geometry.mask import LabelMap
from lesionscore.importers.draft import ANY, DROP, Draft, file_stem, write_mask
from lesionscore.inputs.reading import (
    IGNORED_AMONG_LESIONS,
    Splitting,
    class_of_label,
    refuse_unstated_meanings,
    split_around_ignored,
)

NIFTI = (".nii", ".nii.gz")


@dataclass(frozen=True)
class MapOptions:
    """How to read the label maps, and what to take from them."""

    reading: Reading
    splitting: Splitting = field(default_factory=Splitting)
    probabilities: Path | None = None
    ignore: int | None = None
    renumbered: Mapping[int, int] = field(default_factory=dict)  # to 0 drops a label
    dropped: frozenset[int] = frozenset()  # labels whose class --map drops
    dataset: Path | None = None
    pattern: str | None = None  # of the files' names


@dataclass(frozen=True)
class _Lesion:
    label: int
    source_label: int
    confidence: float | None


@dataclass(frozen=True)
class _Task:
    case: str
    source: Path
    stem: str  # where the mask goes, within `folder`
    folder: Path
    options: MapOptions
    has_lesions: bool
    is_reference: bool
    probabilities: Path | None = None
    by_name: Mapping[int, int] = field(default_factory=dict)  # so that one name has one label


@dataclass
class _Converted:
    lesions: list[_Lesion] = field(default_factory=list)
    labels: set[int] = field(default_factory=set)  # those that the source has
    problems: Problems = field(default_factory=Problems)


def import_label_maps(draft: Draft, folder: Path, options: MapOptions, runner: Runner) -> None:
    """Fill the draft from a folder of label maps. Each file is a case, or else each folder."""
    target, splitting = draft.target, options.splitting
    has_lesions = target.track.has_lesions
    has_classes = has_lesions and (splitting.by_label or splitting.has_classes)
    options = _with_map(draft, options, names_classes=has_classes)
    options = replace(options, reading=replace(options.reading, allows_shear=bool(target.model)))
    stated_ignore, options = options.ignore, _with_dataset(draft, options, folder)
    structures = {} if has_lesions or options.pattern else structures_in(folder)
    tasks = _structure_tasks(draft, structures, options) or _map_tasks(draft, folder, options)
    if options.ignore is not None and not target.model:
        draft.entries["ignore_label"] = IGNORED_AMONG_LESIONS if has_lesions else options.ignore

    found, converted = set[int](), runner.map(_convert, tasks, len(tasks), "Reading masks")
    for task, case in zip(tasks, converted, strict=True):
        if task.case not in draft.cases:
            draft.add_case(task.case)
        draft.problems += case.problems
        found |= case.labels
        with draft.problems.gathering(), blaming(task.source.name, task.case):
            for lesion in case.lesions:
                _add_lesion(draft, task.case, lesion, has_classes=has_classes)
    if not draft.problems:
        _check_selection(draft, folder, replace(options, ignore=stated_ignore), found)

    if has_lesions:
        only = ", ".join(map(str, splitting.only))
        part = "label" if splitting.by_label else f"{splitting.connectivity}-connected component"
        draft.notes.append(
            f"A lesion is each {part} of {f'labels {only}' if only else 'all labels'}."
        )
    if has_lesions and any(task.probabilities for task in tasks):
        draft.notes.append("A confidence is the highest probability inside its lesion.")


def _with_dataset(draft: Draft, options: MapOptions, folder: Path) -> MapOptions:
    """A package of the masks track keeps the data set's regions. Any takes its ignore label."""
    target = draft.target
    if not options.dataset:
        return replace(options, ignore=options.ignore or ignore_label_beside(folder))
    dataset = Dataset.read(options.dataset)
    if options.renumbered or (options.splitting.only and not target.track.has_lesions):
        raise WrongUsage("--dataset names the labels as they are. Leave out --map and --only.")
    if not (target.model or target.track.has_lesions) and target.track.takes_structures:
        draft.entries["regions"] = dataset.regions
        draft.notes.append(f"The regions are {', '.join(dataset.regions)}.")
    return replace(options, ignore=options.ignore or dataset.ignore)


def _task(draft: Draft, case: str, source: Path, folder: str, options: MapOptions) -> _Task:
    stem, target = f"{folder}/{file_stem(case)}", draft.target
    return _Task(
        case, source, stem, draft.folder, options, target.track.has_lesions, not target.model
    )


def _structure_tasks(
    draft: Draft, structures: Mapping[str, Mapping[str, Path]], options: MapOptions
) -> list[_Task]:
    if structures:
        draft.entries["format"] = 2
        draft.notes.append(f"Each folder is a case, with the structures {', '.join(structures)}.")
    return [
        _task(draft, case, path, f"structures/{name}", options)
        for name, paths in structures.items()
        for case, path in paths.items()
    ]


def _map_tasks(draft: Draft, folder: Path, options: MapOptions) -> list[_Task]:
    maps = label_maps_in(folder, options.pattern)
    probabilities = maps if options.reading.threshold is not None and draft.target.model else {}
    if options.probabilities:
        if options.reading.threshold is not None:
            raise WrongUsage(
                "--threshold binarises the masks' folder. "
                "To cut probability maps, give them as that folder."
            )
        probabilities = probability_files(options.probabilities, maps)
    names = {case: segment_names(path) for case, path in maps.items()}
    numbering = Numbering(names.values())
    if numbering.names:
        listed = ", ".join(f"{label} is {name}" for label, name in sorted(numbering.names.items()))
        draft.notes.append(f"Labels go by their segments' names: {listed}.")
        if not (draft.target.track.has_lesions or options.renumbered):
            draft.entries["label_names"] = numbering.names
    return [
        replace(
            _task(draft, case, path, "masks", options),
            probabilities=probabilities.get(case),
            by_name=numbering.changes(names[case]),
        )
        for case, path in maps.items()
    ]


def _add_lesion(draft: Draft, case: str, lesion: _Lesion, *, has_classes: bool) -> None:
    names = draft.target.names
    matching = draft.target.track.rules.matching
    meaning = None
    if matching and matching.classes and not {str(lesion.source_label), ANY} & names.keys():
        meaning = draft.meaning(class_of_label(matching, lesion.source_label))
    elif has_classes and names:
        meaning = draft.meaning(str(lesion.source_label))
    if meaning != DROP:
        draft.add_lesion(case, meaning, label=lesion.label, confidence=lesion.confidence)


def _with_map(draft: Draft, options: MapOptions, *, names_classes: bool) -> MapOptions:
    """What --map does to label values. Where it names lesions' classes, it changes none."""
    names = draft.target.names
    if names_classes:
        dropped = (int(name) for name in names if name.isdecimal() and names[name] == DROP)
        return replace(options, dropped=frozenset(dropped))
    pattern = f"[0-9]{{1,9}}=([0-9]{{1,4}}|{DROP})"
    if not all(re.fullmatch(pattern, f"{name}={meant}") for name, meant in names.items()):
        hint = "To name lesions' classes, add --by label."
        if not draft.target.track.has_lesions:
            hint = "The masks track has no classes; for unannotated voxels, give --ignore."
        raise WrongUsage(f"Here --map takes a label to a label, or to {DROP}. {hint}")
    changes = {int(name): 0 if draft.meaning(name) == DROP else int(names[name]) for name in names}
    return replace(options, renumbered=changes)


def _check_selection(draft: Draft, folder: Path, options: MapOptions, found: set[int]) -> None:
    """An option that selects nothing is a slip. But a model may never have predicted one label."""
    threshold = options.reading.threshold
    if threshold is not None and not found:
        cause = f"no voxel of any case reaches {threshold:g}"
        raise refusal(folder, cause, "give a threshold within the maps' values")
    selections = {"--only": set(options.splitting.only), "--map": set(options.renumbered)}
    if options.ignore is not None and not draft.target.model:
        selections["--ignore"] = {options.ignore}
    for option, labels in selections.items():
        absent = labels - found - {0}
        if absent and (not draft.target.model or (found and absent == labels)):
            cause = f"no mask has the label {' or '.join(map(str, sorted(absent)))}"
            present = ", ".join(map(str, sorted(found)[:20])) or "none"
            fix = f"correct {option}; the masks have {present}"
            draft.problems.append(Problem("schema", str(folder), cause, fix))


def _convert(task: _Task) -> _Converted:
    converted, options = _Converted(), task.options
    with converted.problems.gathering(), blaming(task.source.name, task.case):
        stored = read_labels(task.source, options.reading)
        labels = stored.renumbered(task.by_name)
        converted.labels = {*labels.masks, *([1] if is_white(labels) else [])}
        is_stated = (
            options.splitting.only or options.renumbered or options.ignore or options.dataset
        )
        if task.is_reference and not is_stated:
            refuse_unstated_meanings(labels, "say what each is, as in --map 0=1 --map {label}=drop")
        labels = _selected(labels, options)
        if task.has_lesions:
            converted.lesions = _store_lesions(task, labels, stored)
        else:
            _store(task, labels, is_unchanged=labels is stored)
    return converted


def _selected(labels: LabelMap, options: MapOptions) -> LabelMap:
    """The labels after --only, and then after --map."""
    only, changes = options.splitting.only, dict(options.renumbered)
    named = {*only, *changes, options.ignore}
    if is_white(labels) and 1 in named and WHITE not in named:
        labels = labels.select().labelled()
    # Where 0 is a shape, the background is white.
    if changes.get(0) and WHITE not in named:
        changes[WHITE] = 0
    if only:
        kept = {*only, options.ignore}
        changes = {label: to for label, to in changes.items() if label in kept}
        changes |= {label: 0 for label in labels.masks if label not in kept}
        changes |= {0: max(only) + 1} if 0 in only and 0 not in changes else {}
    return labels.renumbered(changes)


def _store_lesions(task: _Task, labels: LabelMap, stored: LabelMap) -> list[_Lesion]:
    options = task.options
    splitting = replace(
        options.splitting, only=tuple(labels.masks) if options.splitting.only else ()
    )
    found = split_around_ignored(labels, splitting, options.ignore, is_reference=task.is_reference)
    kept = found.numbered.renumbered(
        {number: 0 for number, label in found.label_of.items() if label in options.dropped}
    )
    _store(task, kept, is_unchanged=False)
    confidences = {}
    if task.probabilities:
        source = stored.without(kept.select().complement())
        with blaming(task.probabilities.name, task.case):
            confidences = confidences_of(
                kept, task.probabilities, source, by_class=splitting.has_classes
            )
    return [_Lesion(n, label, confidences.get(n)) for n, label in found.label_of.items()]


def _store(task: _Task, labels: LabelMap, *, is_unchanged: bool) -> None:
    """A NIfTI file keeps its header, with both its transforms. A copy is also the quickest."""
    if suffix_of(task.source.name) in NIFTI:
        is_copy = is_unchanged and task.options.reading.threshold is None
        target = task.folder / f"{task.stem}.nii.gz"
        copy_without_text(task.source, target, None if is_copy else labels)
    else:
        labels.grid.refuse_shear()
        write_mask(task.folder, task.stem, labels)
