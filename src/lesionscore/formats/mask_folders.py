"""Finding each case's label map in a folder, as other tools lay it out."""

import re
from pathlib import Path

from lesionscore.errors import Problem, Problems, WrongUsage, refusal
from lesionscore.formats.files import composed, is_litter
from lesionscore.formats.mask_names import SUFFIXES, UNREAD, masks_in, suffix_of
from lesionscore.formats.nnunet import fold_folders
from lesionscore.messages import Message

CASE = "{case}"


def label_maps_in(
    folder: Path, pattern: str | None = None, *, required: bool = True
) -> dict[str, Path]:
    """The label maps by case: the folder's own, or else those of all its folds.

    `pattern` is a file's path within the folder, with {case} for the case's id.
    """
    if not folder.is_dir():
        return masks_in(folder)
    places = folds_of(folder) or [folder]
    found: dict[str, Path] = {}
    problems = Problems()
    for place in places:
        files = _matching(place, pattern) if pattern else masks_in(place, required=False).items()
        for case, path in files:
            if found.setdefault(case, path) != path:
                first, second = (each.relative_to(folder) for each in (found[case], path))
                cause = Message("{first} is the same case", first=first)
                fix = Message("keep one, or name one fold's folder")
                problems.append(Problem("schema", str(second), cause, fix, case=case))
    problems.raise_any()
    if pattern and not found:
        example = next((path for path in folder.rglob("*") if suffix_of(path.name)), None)
        seen = Message("; it has {example}", example=example.relative_to(folder)) if example else ""
        raise refusal(
            folder,
            Message("no mask is named like {pattern}{seen}", pattern=pattern, seen=seen),
            Message("correct the pattern"),
        )
    return dict(sorted(found.items())) or masks_in(folder, required=required)


def folds_of(folder: Path) -> list[Path]:
    """The folders of nnU-Net's folds, where a folder holds no mask of its own."""
    folds = fold_folders(folder)
    return [] if folds and masks_in(folder, required=False) else folds


def _matching(folder: Path, pattern: str) -> list[tuple[str, Path]]:
    pattern = composed(pattern).replace("\\", "/")
    pattern = pattern[: -len(suffix)] if (suffix := suffix_of(pattern)) else pattern
    if CASE not in pattern or pattern.startswith("/") or ".." in pattern.split("/"):
        raise WrongUsage(
            Message(
                "{pattern!r} is not a name pattern. Write it like {case}_seg.",
                pattern=pattern,
                case=CASE,
            )
        )
    first, *others = map(re.escape, pattern.split(CASE))
    name = re.compile(f"{first}(?P<case>[^/]+)" + "(?P=case)".join(others))
    found = []
    for path in sorted(folder.glob("/".join("*" * (pattern.count("/") + 1)))):
        relative = composed(path.relative_to(folder).as_posix())
        suffix = suffix_of(relative)
        stem = relative[: -len(suffix)] if suffix else relative.rpartition(".")[0]
        if not (match := name.fullmatch(stem)) or any(map(is_litter, relative.split("/"))):
            continue
        if suffix:
            found.append((match["case"].strip(), path))
        elif path.suffix.lower() in UNREAD:
            fix = Message("save it as {suffixes}", suffixes=", ".join(SUFFIXES))
            raise refusal(relative, Message("masks are not read in this format"), fix)
    return found
