"""Which files are masks, and of which case."""

import re
from collections.abc import Iterable
from pathlib import Path

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.files import composed, is_litter
from lesionscore.formats.nnunet import fold_folders
from lesionscore.messages import Message

STRUCTURES = "segmentations"
PICTURES = (".png", ".tif", ".tiff", ".jpg", ".jpeg")
HEADERS = (".mhd", ".nhdr", ".hdr.gz", ".hdr")  # their voxels are in a file beside them
SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".mha", *HEADERS, *PICTURES)
# These formats are refused. If they were skipped, their cases would be scored as missing.
UNREAD = (
    ".mgz", ".mgh", ".mnc", ".gipl", ".vtk", ".nii.bz2", ".nii.zst", ".nrrd.gz", ".mha.gz", ".dcm",
    ".bmp", ".gif", ".webp", ".pgm", ".jp2", ".npy",
)  # fmt: skip
# These may stand beside a mask, as nnU-Net's probabilities do. Alone, they are the mask.
UNREAD_IF_ALONE = (".npz", ".h5", ".hdf5", ".mat", ".pt", ".pth", ".b2nd", ".img", ".img.gz")


def suffix_of(name: str) -> str | None:
    """The mask extension that a file name ends with, in lower case, or None."""
    return next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), None)


def by_case(names: Iterable[str]) -> dict[str, str]:
    """The mask files among `names`, by case id: the file name without its extension.

    Rejects two files for one case, and masks in a format that is not read.

    >>> by_case(["masks/007.nii.gz", "notes.txt"])
    {'007': 'masks/007.nii.gz'}
    """
    name_of_case: dict[str, str] = {}
    problems = Problems()
    names = sorted(names)
    fix = Message("save it as {suffixes}", suffixes=", ".join(SUFFIXES))
    for name in names:
        if suffix := suffix_of(name):
            case = composed(name.rpartition("/")[2][: -len(suffix)]).strip()
            if name_of_case.setdefault(case, name) != name:
                cause = Message("{file} is the same case", file=name_of_case[case])
                problems.append(Problem("schema", name, cause, Message("keep one"), case=case))
        elif name.lower().endswith(UNREAD):
            problems.append(
                Problem("schema", name, Message("masks are not read in this format"), fix)
            )
    for name in names:
        stem = composed(name.rpartition("/")[2]).removesuffix(".gz").rpartition(".")[0]
        if name.lower().endswith(UNREAD_IF_ALONE) and stem not in name_of_case:
            problems.append(
                Problem("schema", name, Message("masks are not read in this format"), fix)
            )
    problems.raise_any()
    return dict(sorted(name_of_case.items()))


def masks_in(folder: Path, *, required: bool = True) -> dict[str, Path]:
    """The mask files directly in a folder, by case. If `required`, there must be at least one."""
    if not folder.is_dir():
        raise refusal(
            folder,
            Message("there is no such folder"),
            Message("check the path, and unpack a zip first"),
        )
    names = by_case(
        path.name for path in folder.iterdir() if not is_litter(path.name) and not path.is_dir()
    )
    if required and not names:
        raise refusal(
            folder,
            Message("it holds no mask"),
            Message("point to the folder with the {suffixes} files", suffixes=", ".join(SUFFIXES)),
        )
    return {case: folder / name for case, name in names.items()}


def structures_in(folder: Path) -> dict[str, dict[str, Path]]:
    """Where each case is a folder with one file a structure: the files by structure, then by case.

    A folder that holds masks itself has none, and nor has one of folds. In TotalSegmentator's data
    set, the files lie in each case's `segmentations`.
    """
    if masks_in(folder, required=False) or fold_folders(folder):
        return {}
    structures: dict[str, dict[str, Path]] = {}
    for case in sorted(path for path in folder.iterdir() if path.is_dir()):
        place = case / STRUCTURES if (case / STRUCTURES).is_dir() else case
        for name, path in {} if is_litter(case.name) else masks_in(place, required=False).items():
            structures.setdefault(structure_name(name), {})[composed(case.name).strip()] = path
    return dict(sorted(structures.items()))


def structure_name(stem: str) -> str:
    """A file's name as part of a metric's.

    >>> structure_name("Left Kidney")
    'left_kidney'
    """
    return re.sub(r"[^\w-]+", "_", stem.lower())


def passed_over(folder: Path) -> list[str]:
    """A note for each subfolder or file without an extension: it may hold cases, but is skipped."""
    if not folder.is_dir() or _has_only_cases(folder):
        return []
    notes: list[str] = []
    for path in sorted(folder.iterdir()):
        if is_litter(path.name):
            continue
        if path.is_dir():
            notes.append(
                Message(
                    "{folder}/{path} is not read: it is a folder",
                    folder=folder.name,
                    path=path.name,
                )
            )
        elif not path.suffix[1:2].isalpha():  # the end of a name like 1.2.840 is no extension
            notes.append(
                Message(
                    "{folder}/{path} is not read: it has no extension",
                    folder=folder.name,
                    path=path.name,
                )
            )
    return notes


def probability_files(folder: Path, cases: Iterable[str]) -> dict[str, Path]:
    """The probability map of each case: a mask's format, or nnU-Net's `.npz`."""
    places = folder, *fold_folders(folder)
    saved_by_nnunet = {composed(path.stem): path for each in places for path in each.glob("*.npz")}
    maps = by_case(
        path.name for path in folder.glob("*") if suffix_of(path.name) and not is_litter(path.name)
    )
    files = {case: folder / name for case, name in maps.items()} | saved_by_nnunet
    if absent := sorted(set(cases) - files.keys()):
        cause = Message("it has no probability map for {absent}", absent=", ".join(absent[:10]))
        raise refusal(folder, cause, Message("name each as its mask"))
    return files


def _has_only_cases(folder: Path) -> bool:
    return not any(suffix_of(path.name) for path in folder.iterdir()) and any(
        suffix_of(path.name) for inner in ("*/*", "*/*/*") for path in folder.glob(inner)
    )
