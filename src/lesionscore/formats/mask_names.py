"""Which files are masks, and of which case."""

from collections.abc import Iterable
from pathlib import Path

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.formats.files import composed, is_litter

PICTURES = (".png", ".tif", ".tiff", ".jpg", ".jpeg")
SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".mha", *PICTURES)
# Masks in a form that we do not read must not pass for absent ones.
UNREAD = (".mhd", ".nhdr", ".hdr", ".bmp", ".gif", ".npy", ".dcm", ".mgz")


def suffix_of(name: str) -> str | None:
    return next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), None)


def by_case(names: Iterable[str]) -> dict[str, str]:
    """The mask files among `names`, by file name without extension."""
    found: dict[str, str] = {}
    problems = Problems()
    for name in sorted(names):
        if suffix := suffix_of(name):
            case = composed(name.rpartition("/")[2][: -len(suffix)]).strip()
            if found.setdefault(case, name) != name:
                problems.append(
                    Problem(
                        "schema", name, f"{found[case]} is the same case", "keep one", case=case
                    )
                )
        elif name.lower().endswith(UNREAD):
            problems.append(
                Problem(
                    "schema",
                    name,
                    "masks are not read in this format",
                    f"save it as {', '.join(SUFFIXES)}",
                )
            )
    problems.raise_any()
    return dict(sorted(found.items()))


def masks_in(folder: Path, *, required: bool = True) -> dict[str, Path]:
    """The loose masks in a folder, by case."""
    if not folder.is_dir():
        raise refusal(folder, "there is no such folder", "check the path, and unpack a zip first")
    names = by_case(
        path.name for path in folder.iterdir() if not is_litter(path.name) and not path.is_dir()
    )
    if required and not names:
        raise refusal(
            folder, "it holds no mask", f"point to the folder with the {', '.join(SUFFIXES)} files"
        )
    return {case: folder / name for case, name in names.items()}


def passed_over(folder: Path) -> list[str]:
    """Notes on what may hold cases, but is not read from a folder of loose files."""
    entries = (
        sorted(path for path in folder.iterdir() if not is_litter(path.name))
        if folder.is_dir()
        else []
    )
    return [
        f"{folder.name}/{path.name} is not read: "
        + ("it is a folder" if path.is_dir() else "it has no extension")
        for path in entries
        if path.is_dir() or not path.suffix[1:2].isalpha()
    ]
