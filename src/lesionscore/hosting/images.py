"""A set's images. They stay in the server's clone, and never go to Git or DVC."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from lesionscore.errors import Problem, Problems, Unreadable, blaming, refusal
from lesionscore.formats.files import composed, is_litter
from lesionscore.formats.scans import scans_in, slices_of
from lesionscore.inputs.manifests import SET_NAME
from lesionscore.messages import Message
from lesionscore.repository.records.results import images_of
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.storage.purge import remove

NO_IMAGE = Message("The server has no image of this case, so only the labels are shown.")


@dataclass(frozen=True)
class Added:
    """`problems` has each image that could not be read, and was left out."""

    notes: list[str]
    problems: list[Problem]


def _by_path(folder: Path) -> dict[Path, set[str]]:
    """Each image, with the cases that its name may stand for."""
    found: dict[Path, set[str]] = {}
    for case, path in scans_in(folder).items():
        if not is_litter(path.name):
            found.setdefault(path, set()).add(composed(case))
    return found


def cases_with_images(root: Path, track: str, set_name: str) -> set[str]:
    """A link whose original is gone counts for none."""
    folder = images_of(root, track, set_name)
    images = _by_path(folder) if folder else {}
    return set[str]().union(*(cases for path, cases in images.items() if path.exists()))


def _add(
    clone: Clone, track: str, set_name: str, source: Path, put: Callable[[Path, Path], object]
) -> Added:
    if track not in clone.rulebook.names() or not SET_NAME.fullmatch(set_name):
        raise Unreadable(Message("Choose the track and the set."))
    folder = clone.root / layout.IMAGES / track / set_name
    if folder.is_symlink():
        raise Unreadable(
            Message("This set's images are a folder of the server's. Add the new ones there.")
        )
    given = _by_path(source)
    erased = ErasedCases(clone).among(set[str]().union(*given.values()), track)
    images = {}
    problems = Problems()
    for path, cases in (each for each in given.items() if not each[1] & erased):
        with problems.gathering(), blaming(path.name):
            slices_of(path)
            images[path] = cases
    if not images:
        problems.raise_any()
        fix = Message("give a folder with one image file, or one folder of DICOM, for each case")
        raise refusal(source.name, Message("it holds no image"), fix)

    folder.mkdir(parents=True, exist_ok=True)
    images_of(clone.root, track, set_name)  # keeps Git out
    earlier = {case: path for path, cases in _by_path(folder).items() for case in cases}
    replaced = 0
    for path, cases in images.items():
        with TemporaryDirectory(prefix=".arriving-", dir=folder.parent) as scratch:
            put(path, new := Path(scratch, path.name))
            if old := earlier.get(max(cases, key=len)):
                (Path.unlink if old.is_symlink() else remove)(old)
                replaced += 1
            new.rename(folder / composed(path.name))
    notes: list[str] = [
        Message(
            "Images kept: {count}. In the place of earlier ones: {replaced}.",
            count=len(images),
            replaced=replaced,
        ),
        Message(
            "They stay on the server as they are, with any names in their headers. No page shows "
            "a header."
        ),
    ]
    others = [each for each in source.iterdir() if each not in given and not is_litter(each.name)]
    if others:
        notes.append(
            Message("Files that are no images, and were left out: {count}", count=len(others))
        )
    if erased:
        notes.append(
            Message("Cases that were erased, and so are left out of it: {count}", count=len(erased))
        )
    return Added(notes, problems)


def _copy(source: Path, target: Path) -> None:
    (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)


def keep_images(clone: Clone, track: str, set_name: str, folder: Path) -> Added:
    """Copy the images of a folder. Raises `Rejected` if it has none."""
    return _add(clone, track, set_name, folder, _copy)


def link_images(clone: Clone, track: str, set_name: str, typed: str) -> Added:
    """Link to each image of a folder on the server, which is never changed."""
    folder = Path(typed.strip().strip('"'))
    if not (folder.is_absolute() and folder.is_dir()):
        raise Unreadable(Message("The server has no such folder. Give its whole path."))
    if folder.resolve().is_relative_to(clone.root.resolve()):
        raise Unreadable(Message("That folder is part of the repository. Name one outside it."))
    return _add(clone, track, set_name, folder, lambda path, link: link.symlink_to(path))
