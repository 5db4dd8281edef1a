"""The names that 3D Slicer keeps for a label map's values, and pairing labels by those names.

Slicer numbers segments in the order in which they were drawn, so the numbers mean nothing.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from lesionscore.errors import Unusable
from lesionscore.messages import Message
from lesionscore.spelling import folded

DEFAULT_NAME = re.compile(r"segment_?\d+")
HEADER_BYTES = 2**22
Names = Mapping[int, str]


def segment_names(path: Path) -> dict[int, str]:
    """Each named segment's name, by its label value. A file of another kind has none."""
    if not path.name.lower().endswith((".nrrd", ".nhdr")):
        return {}
    lines = []
    size = 0
    with path.open("rb") as file:
        while size < HEADER_BYTES and (line := file.readline(HEADER_BYTES).strip()):
            lines.append(line.decode("utf-8", "replace"))
            size += len(line)
    fields = dict(line.partition(":=")[::2] for line in lines)
    names = {}
    for key, name in fields.items():
        value = fields.get(key.removesuffix("Name") + "LabelValue", "")
        if re.fullmatch(r"Segment\d+_Name", key) and re.fullmatch(r"[1-9]\d{0,8}", value):
            names[int(value)] = name
    return telling(names)


def telling(names: Names) -> dict[int, str]:
    """Without the names that Slicer made up, which say no more than the number."""
    return {
        label: name for label, name in names.items() if not DEFAULT_NAME.fullmatch(folded(name))
    }


class Numbering:
    """One label for each name, over many files. A name keeps its first label, if that is free.

    >>> numbering = Numbering([{1: "tumour", 2: "kidney"}, {1: "Kidney", 2: "cyst"}])
    >>> numbering.names, numbering.changes({1: "Kidney", 2: "cyst"})
    ({1: 'tumour', 2: 'kidney', 3: 'cyst'}, {1: 2, 2: 3})
    """

    def __init__(self, files: Iterable[Names] = ()) -> None:
        self.names: dict[int, str] = {}
        self._labels: dict[str, int] = {}
        self.add(files)

    def add(self, files: Iterable[Names]) -> None:
        """Give a label to each name that has none yet."""
        for names in files:
            for label, name in sorted(names.items()):
                if folded(name) not in self._labels:
                    free = max(self.names) + 1 if label in self.names else label
                    self.names[free] = name
                    self._labels[folded(name)] = free

    def add_predictions(self, files: list[Names]) -> None:
        """Raises `Unusable` if the two sides name their segments, but share no name."""
        theirs = {name for names in files for name in names.values()}
        if theirs and self.names and not set(map(folded, theirs)) & self._labels.keys():
            ours = ", ".join(self.names.values())
            cause = Message(
                "its segments ({theirs}) have none of the reference's names",
                theirs=", ".join(sorted(theirs)),
            )
            raise Unusable(
                cause + f" ({ours})",
                Message("name them alike, or pair them with --map THEIRS=OURS"),
            )
        self.add(files)

    def changes(self, names: Names) -> dict[int, int]:
        """The labels of one file that must change, and what to."""
        new = {label: self._labels.get(folded(name), label) for label, name in names.items()}
        return {label: to for label, to in new.items() if to != label}
