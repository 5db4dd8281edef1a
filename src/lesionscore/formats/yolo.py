"""YOLO's text files, and what lies around them: the names of the classes, and the pictures."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lesionscore.errors import Problem, Problems
from lesionscore.formats.documents import as_model, read_yaml
from lesionscore.formats.files import is_litter, read_text
from lesionscore.formats.mask_names import PICTURES
from lesionscore.messages import Message

MAX_FILE_BYTES = 2**24
NOT_LABELS = ("classes.txt", "train.txt", "val.txt", "test.txt", "readme.txt", "notes.txt")
LINE = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\.0+)?([ \t]+-?[\d.]+([eE][+-]?\d+)?){4,}\s*")
SIZES = "image_sizes.csv"
PICTURE_ENDINGS = (*PICTURES, ".bmp", ".webp")
ClassNames: Any = list[str] | dict[int, str]
MOST_FRACTION = 1.5  # a box may reach a little beyond its picture


class Line(NamedTuple):
    """One object: a box as its centre and sides, or a polygon. All are fractions of the picture."""

    label: int
    numbers: list[float]
    confidence: float | None


def labels_folder(source: Path) -> Path:
    """A data set, and the folder of a run, keep the text files in `labels`."""
    return source / "labels" if (source / "labels").is_dir() else source


def label_files(source: Path) -> list[Path]:
    """The text files that could each hold a picture's objects."""
    folder = labels_folder(source)
    paths = sorted(folder.iterdir()) if folder.is_dir() else [folder]
    return [
        path
        for path in paths
        if path.suffix.lower() == ".txt" and path.is_file()
        if not is_litter(path.name) and path.name.lower() not in NOT_LABELS
    ]


def looks_like_labels(files: list[Path]) -> bool:
    """By the first file that has a line. A model that found nothing may write only empty ones."""
    for path in files:
        with path.open("rb") as file:
            if line := file.readline(2**20).strip():
                return bool(LINE.fullmatch(line))
    return bool(files)


def read_lines(path: Path, encoding: str | None) -> list[Line]:
    """A last number that no coordinate pairs with is the confidence."""
    lines = []
    problems = Problems()
    for row, text in enumerate(read_text(path, MAX_FILE_BYTES, encoding).splitlines(), 1):
        if not text.strip():
            continue
        try:
            label, *numbers = map(float, text.split())
        except ValueError:
            label, numbers = math.nan, []
        confidence = numbers.pop() if len(numbers) % 2 else None
        if not (label.is_integer() and 0 <= label < 1e6 and len(numbers) >= 4):
            cause = Message("it is not a class number and four or more coordinates")
            fix = Message("write: class, centre x, centre y, width, height, and any confidence")
        elif not all(-MOST_FRACTION < number < MOST_FRACTION for number in numbers):
            cause = Message("its coordinates are not fractions of the picture")
            fix = Message("divide them by the picture's width and height")
        else:
            lines.append(Line(int(label), numbers, confidence))
            continue
        problems.append(Problem("schema", path.name, cause, fix, row))
    problems.raise_any()
    return lines


def _around(source: Path) -> Iterator[Path]:
    """The labels' folder, and those above it as far as the data set's own."""
    folder = labels_folder(source) if source.is_dir() else source.parent
    yield folder
    yield folder.parent
    if "labels" in (folder.name, folder.parent.name):
        yield folder.parent.parent


def class_names(source: Path, encoding: str | None) -> tuple[str, dict[int, str]]:
    """The nearest file that names the classes, and those names. Without one, both are empty."""
    for folder in _around(source):
        for path in sorted(folder.glob("*.names")) + list(folder.glob("classes.txt")):
            lines = read_text(path, MAX_FILE_BYTES, encoding).splitlines()
            return path.name, {at: name.strip() for at, name in enumerate(lines) if name.strip()}
        for path in sorted(folder.glob("data*.y*ml")):
            document = read_yaml(path, as_typed=True)
            if isinstance(document, dict) and "names" in document:
                fix = Message("write `names` as a list")
                names = as_model(document["names"], ClassNames, path.name, fix)
                return path.name, dict(enumerate(names)) if isinstance(names, list) else names
    return "", {}


def pictures_beside(source: Path) -> Path | None:
    """Where the pictures are by YOLO's convention, or else a table of their sizes."""
    folder = labels_folder(source) if source.is_dir() else source.parent
    places = [folder]
    if "labels" in folder.parts[-2:]:
        last = ["images" if part == "labels" else part for part in folder.parts[-2:]]
        places.append(Path(*folder.parts[:-2], *last))
    if folder.name == "labels":
        places.append(folder.parent)  # the folder of a run
    for place in places:
        if place.is_dir() and any(
            path.suffix.lower() in PICTURE_ENDINGS for path in place.iterdir()
        ):
            return place
    return next((each / SIZES for each in _around(source) if (each / SIZES).is_file()), None)
