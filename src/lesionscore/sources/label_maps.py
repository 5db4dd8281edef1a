"""A folder of label maps, as nnU-Net writes them; or one folder a case, with a file a structure."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lesionscore.errors import Problem, Problems, Unusable, WrongUsage, refusal
from lesionscore.formats.files import composed
from lesionscore.formats.mask_folders import folds_of, label_maps_in
from lesionscore.formats.mask_names import (
    PICTURES,
    SUFFIXES,
    UNREAD,
    UNREAD_IF_ALONE,
    passed_over,
    probability_files,
    structure_name,
    structures_in,
    suffix_of,
)
from lesionscore.formats.nnunet import FOLDS, Dataset, ignore_label_beside
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.drafts.cases import read_cases_file
from lesionscore.inputs.drafts.draft import DROP, IGNORE, Draft, DraftMask
from lesionscore.inputs.drafts.label_names import is_renumbering
from lesionscore.inputs.mask_reading import IGNORED_AMONG_LESIONS, MaskReading, Splitting
from lesionscore.inputs.options import Reading, place
from lesionscore.messages import Message
from lesionscore.rules.task import Geometry, Units
from lesionscore.sources.base import Source, files_in, json_keys
from lesionscore.spelling import folded
from lesionscore.tracks.base import WHOLE_MAPS

LOGS = (".log", ".txt")
DEPTHS = ("*", "*/*", "*/*/*", "*/*/*/*")


def recognises(path: Path) -> bool:
    """Masks in a format that is not read count too, so that they are refused by name."""
    if path.is_file():
        return suffix_of(path.name) is not None
    # LabelMe keeps its files beside the pictures, and DICOM SEG is a kind of its own.
    if any(json_keys(file, "shapes") for file in files_in(path, ".json")[:3]):
        return False
    others = tuple(ending for ending in (*UNREAD, *UNREAD_IF_ALONE) if ending != ".dcm")
    names = (file.name.lower() for depth in DEPTHS for file in path.glob(depth))
    return any(name.endswith((*SUFFIXES, *others)) for name in names)


def outline(folder: Path, reading: Reading) -> tuple[Geometry, Units]:
    """Pictures are in pixels, unless a spacing is given."""
    maps = _label_maps(folder, reading, is_reference=True).values()
    if reading.get("spacing") or not all(suffix_of(path.name) in PICTURES for path in maps):
        return "mask", "mm"
    if cases := place(reading, "cases"):
        spacings = read_cases_file(cases, reading)[0]["spacing_x"]
        return "mask", "px" if spacings.is_null().all() else "mm"
    return "mask", "px"


def fill(draft: Draft, folder: Path) -> None:
    """Each file is a case, or else each folder."""
    _refuse_one_file(folder)
    choose_labels(draft, _ignore_label(draft, folder))
    if draft.track.rules.findings:
        from lesionscore.sources import cases_with_masks

        cases_with_masks.fill(draft, folder, tuple(draft.track.regions.structures or ()))
        return
    pattern = draft.reading.get("name")
    takes_structures = (
        draft.keeps_label_maps_whole and draft.track.regions.takes_structures and not pattern
    )
    if takes_structures and (structures := structures_in(folder)):
        _add_structures(draft, structures)
    else:
        _add_label_maps(draft, _label_maps(folder, draft.reading, is_reference=draft.is_reference))
    if not pattern:
        draft.notes += passed_over(folder)
        draft.folds = len(folds_of(folder))
    files = {mask.case: mask.content for mask in draft.masks if isinstance(mask.content, Path)}
    draft.grid_of = lambda case: grid_of_mask(files.get(case))


def grid_of_mask(path: Path | None) -> Grid | None:
    """A file that cannot be read is named where it is scored."""
    from lesionscore.formats.scans import scan_grid

    with suppress(Unusable):
        return scan_grid(path) if path else None
    return None


def _refuse_one_file(folder: Path) -> None:
    if folder.is_file():
        raise WrongUsage(
            Message("{folder} is one mask. Give the folder that holds it.", folder=folder.name)
        )


def _label_maps(folder: Path, reading: Reading, *, is_reference: bool) -> dict[str, Path]:
    _refuse_one_file(folder)
    pattern = reading.get("name")
    if not pattern and (structures := structures_in(folder)):
        option = "--reference-name" if is_reference else "--prediction-name"
        example = f"'{{case}}/{next(reversed(structures))}'"
        fix = Message(
            "name the label map, as in {option} {example}; outside `quick`, the option is --name",
            option=option,
            example=example,
        )
        raise refusal(folder, Message("it has a folder for each case"), fix)
    return label_maps_in(folder, pattern)


def _ignore_label(draft: Draft, folder: Path) -> int | None:
    """Any draft takes a data set's ignore label. A reference of whole maps keeps its regions."""
    ignore = draft.reading.get("ignore")
    path = place(draft.reading, "dataset")
    if path is None:
        return ignore or ignore_label_beside(folder)
    dataset = Dataset.read(path)
    if draft.keeps_label_maps_whole and (draft.names or draft.reading.get("only")):
        raise WrongUsage(
            Message("--dataset names the labels as they are. Leave out --map and --only.")
        )
    if ignore is not None and dataset.ignore not in (None, ignore):
        raise WrongUsage(
            Message(
                "The data set's ignore label is {ignore}. Leave out --ignore.",
                ignore=dataset.ignore,
            )
        )
    if draft.is_reference and draft.keeps_label_maps_whole and draft.track.regions.takes_structures:
        draft.entries["regions"] = dataset.regions
        draft.describe(Message("The regions are {regions}.", regions=", ".join(dataset.regions)))
    return ignore or dataset.ignore


def choose_labels(draft: Draft, ignore: int | None) -> None:
    """Settle what the values of the draft's label maps mean, from its track and its options."""
    options = draft.reading
    threshold = options.get("threshold")
    is_cut = threshold is not None and not draft.is_reference
    only = () if is_cut else tuple(map(int, options.get("only", ())))
    reading = MaskReading(
        draft.is_reference,
        threshold,
        prefers_labels=draft.is_reference and not draft.is_stored,
        colours=tuple((options.get("colours") or {}).items()),
        only=only,
        ignore=ignore,
        states_labels=bool(only or draft.names or ignore or options.get("dataset")),
        doubts_255=draft.lists_lesions or draft.is_stored,
        splitting=_splitting(draft, is_cut=is_cut) if draft.lists_lesions else None,
    )
    draft.mask_reading = _with_map(draft, reading)
    if ignore is not None and draft.is_reference:
        draft.entries["ignore_label"] = IGNORED_AMONG_LESIONS if draft.lists_lesions else ignore
    if splitting := reading.splitting:
        part = (
            "label"
            if splitting.by_label
            else Message("{connectivity}-connected component", connectivity=splitting.connectivity)
        )
        labels = (
            Message("labels {only}", only=", ".join(map(str, only)))
            if only
            else Message("all labels")
        )
        draft.describe(Message("A lesion is each {part} of {labels}.", part=part, labels=labels))


def _splitting(draft: Draft, *, is_cut: bool) -> Splitting:
    """A map that is cut at a threshold has one label, so only its components can be lesions."""
    splitting = Splitting.of(draft.track.rules.matching)
    by = draft.reading.get("by")
    by_label = splitting.by_label if by is None else by == "label"
    return replace(splitting, by_label=by_label and not is_cut)


def _with_map(draft: Draft, reading: MaskReading) -> MaskReading:
    """What --map does to label values. Where it names lesions' classes, it changes none."""
    names = draft.names
    splitting = reading.splitting
    if splitting and (splitting.by_label or splitting.has_classes):
        dropped = (int(name) for name in names if name.isdecimal() and names[name] == DROP)
        states_labels = bool(reading.only or reading.ignore or draft.reading.get("dataset"))
        return replace(reading, dropped_classes=tuple(dropped), states_labels=states_labels)
    if draft.keeps_label_maps_whole and IGNORE not in names.values():
        # The entries with a name in them apply once the files' own names are known.
        names = {name: meant for name, meant in names.items() if is_renumbering(name, meant)}
    if not all(is_renumbering(name, meant) for name, meant in names.items()):
        hint = Message("To name lesions' classes, add --by label.")
        if draft.keeps_label_maps_whole:
            hint = Message("The masks track has no classes; for unannotated voxels, give --ignore.")
        raise WrongUsage(
            Message(
                "Here --map takes a label to a label, or to {drop}. {hint}", drop=DROP, hint=hint
            )
        )
    # The masks are not read yet, so nothing is counted.
    meanings = {name: draft.meaning(name, 0) for name in names}
    changes = {int(name): 0 if meanings[name] == DROP else int(names[name]) for name in names}
    return replace(reading, renumbered=tuple(changes.items()))


def _names_of(paths: Sequence[Path], depth: int) -> list[str]:
    """Each file's name, with its folder to tell the two sides apart, and more if it must."""
    names = ["/".join(path.parts[-depth:]) for path in paths]
    return names if len(set(names)) == len(names) else _names_of(paths, depth + 1)


def _add_structures(draft: Draft, structures: Mapping[str, Mapping[str, Path]]) -> None:
    reading = draft.mask_reading
    if not draft.is_stored and (reading.only or reading.renumbered or "regions" in draft.entries):
        raise WrongUsage(
            Message("Each file here is one structure. Leave out all that names labels.")
        )
    draft.entries["format"] = 2
    spellings: dict[str, str] = {}
    files: dict[tuple[str, str], Path] = {}
    for name, by_case in structures.items():
        if (meaning := draft.meaning(name)) == DROP:
            continue
        structure = spellings.setdefault(folded(meaning), structure_name(meaning))
        for case, path in by_case.items():
            if files.setdefault((structure, case), path) != path:
                cause = Message("{file} is the same structure", file=files[structure, case].name)
                draft.problems.append(
                    Problem("schema", path.name, cause, Message("keep one"), case=case)
                )
    draft.describe(
        Message(
            "Each folder is a case, with the structures {structures}.",
            structures=", ".join(spellings.values()),
        )
    )
    names = _names_of(list(files.values()), 3)
    draft.masks = [
        DraftMask(case, name, path, structure)
        for ((structure, case), path), name in zip(files.items(), names, strict=True)
    ]
    cases = [case for by_case in structures.values() for case in by_case]
    for case in dict.fromkeys(cases if draft.is_stored else sorted(cases)):
        draft.add_case_file(case, case)


def _add_label_maps(draft: Draft, maps: Mapping[str, Path]) -> None:
    is_cut = draft.mask_reading.threshold is not None and not draft.is_reference
    confidences = dict(maps) if is_cut else {}
    if folder := place(draft.reading, "probabilities"):
        if draft.mask_reading.threshold is not None:
            raise WrongUsage(
                Message(
                    "--threshold binarises the masks' folder. To cut probability maps, give them "
                    "as that folder."
                )
            )
        confidences = probability_files(folder, maps)
    for (case, path), name in zip(maps.items(), _names_of(list(maps.values()), 2), strict=True):
        draft.add_case_file(case, path.name)
        draft.masks.append(DraftMask(case, name, path, confidences=confidences.get(case)))
    if draft.lists_lesions and confidences:
        draft.describe(Message("A confidence is the highest probability inside its lesion."))


def refuse_overlooked(folder: Path, unpredicted: Collection[str], *, predicted_only: bool) -> None:
    """Cases must not count as missed if their predictions are unreadable, or in another fold."""
    if not unpredicted:
        return
    cause = Message("masks are not read in this format")
    fix = Message("save it as {suffixes}", suffixes=", ".join(SUFFIXES))
    Problems(
        Problem("schema", f"{folder.name}/{path.name}", cause, fix, case=case)
        for path in sorted(folder.iterdir())
        for case in {composed(name) for name in (path.name, path.stem, Path(path.stem).stem)}
        if case in unpredicted and not suffix_of(path.name) and path.suffix not in LOGS
        if path.is_file()
    ).raise_any()
    folds = len(folds_of(folder))
    if 0 < folds < FOLDS and not predicted_only:
        cause = Message(
            "it has {folds} of {other_folds} folds, and {count} cases are in none",
            folds=folds,
            other_folds=FOLDS,
            count=len(unpredicted),
        )
        raise refusal(folder, cause, Message("to score only its cases, give --predicted-only"))


SOURCE = Source(
    title=Message("label maps"),
    recognises=recognises,
    fill=fill,
    geometries=("mask", WHOLE_MAPS),
    options=("by", "only", "ignore", "probabilities", "colours", "dataset", "name"),
    track="masks",
    binarises=True,
    outline=outline,
)
