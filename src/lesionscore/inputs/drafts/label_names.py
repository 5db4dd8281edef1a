"""The names of the labels in a draft's label maps, after `--map`."""

import re
from pathlib import Path
from typing import NamedTuple

from lesionscore.errors import WrongUsage
from lesionscore.formats.segment_names import Names, Numbering, segment_names
from lesionscore.inputs.drafts.draft import DROP, Draft, DraftMask
from lesionscore.messages import Message

LABEL_TO_LABEL = re.compile(f"[0-9]{{1,9}}=([0-9]{{1,4}}|{DROP})")


class NamedLabels(NamedTuple):
    """Of one file."""

    names: Names
    numbered: dict[int, int]  # the labels whose names --map has turned into a number, or dropped

    def changes(self, numbering: Numbering) -> dict[int, int]:
        """The labels that must change, so that each name has one number."""
        if taken := numbering.names.keys() & self.numbered.values():
            raise WrongUsage(
                Message(
                    "--map gives the label {label}, which {name!r} has too. Map that name as well.",
                    label=min(taken),
                    name=numbering.names[min(taken)],
                )
            )
        return numbering.changes(self.names) | self.numbered


def is_renumbering(theirs: str, ours: str) -> bool:
    """Whether an entry of --map takes a label to a label, or drops it.

    >>> is_renumbering("2", "drop"), is_renumbering("2", "liver")
    (True, False)
    """
    return bool(LABEL_TO_LABEL.fullmatch(f"{theirs}={ours}"))


def maps_names(draft: Draft) -> bool:
    """Whether --map says anything about the names in whole label maps."""
    has_maps = any(not mask.structure for mask in draft.masks)
    has_names = not all(is_renumbering(*entry) for entry in draft.names.items())
    return draft.keeps_label_maps_whole and has_maps and has_names


def named_labels(draft: Draft, mask: DraftMask, *, is_counted: bool = True) -> NamedLabels:
    """A structure is named by its file, and an array has no names."""
    is_a_file = isinstance(mask.content, Path) and not mask.structure
    own = segment_names(mask.content) if isinstance(mask.content, Path) and is_a_file else {}
    if not (is_a_file and maps_names(draft)):
        return NamedLabels(own, {})
    given = {
        int(theirs): theirs
        for theirs, ours in draft.names.items()
        if is_renumbering(theirs, "0") and not is_renumbering(theirs, ours)
    }
    meaning = draft.meaning if is_counted else draft.mapped
    meant = {label: meaning(name) for label, name in (given | own).items()}
    numbered = {
        label: 0 if name == DROP else int(name)
        for label, name in meant.items()
        if is_renumbering("0", name)
    }
    return NamedLabels({label: meant[label] for label in meant if label not in numbered}, numbered)
