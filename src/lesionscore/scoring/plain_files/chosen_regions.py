"""`--labels` and `--group` by name: that of a segment, a data set's label or a structure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import cast

from lesionscore.errors import Rejected, WrongUsage, refusal
from lesionscore.formats.mask_names import structure_name
from lesionscore.formats.segment_names import Numbering
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.drafts.label_names import named_labels
from lesionscore.inputs.masks.label_names import paired_by_name, structures_of
from lesionscore.messages import Message
from lesionscore.spelling import folded

Label = int | str


def names_in(reference: Draft) -> dict[int, str]:
    """The name of each label that the reference's files name."""
    if reference.has_own_masks:
        return cast(dict[int, str], reference.entries.get("label_names", {}))
    return Numbering(
        named_labels(reference, mask, is_counted=False).names for mask in reference.masks
    ).names


def _unknown(name: Label, known: Collection[str]) -> Rejected:
    cause = Message("the reference has no label or structure named {name!r}", name=name)
    fix = (
        Message("choose from {annotated}", annotated=", ".join(known))
        if known
        else Message("give its number")
    )
    return refusal(Message("the options"), cause, fix)


def as_numbers(labels: Sequence[Label], numbers_of: Mapping[str, Sequence[int]]) -> list[int]:
    """Each name as the labels that it stands for.

    >>> as_numbers([1, "spinal cord"], {"SpinalCord": [4]})
    [1, 4]
    """
    known = {folded(name): numbers for name, numbers in numbers_of.items()}
    numbers: list[int] = []
    for label in labels:
        if not isinstance(label, str) or label.isdecimal():
            numbers.append(int(label))
        elif folded(label) in known:
            numbers += known[folded(label)]
        else:
            raise _unknown(label, numbers_of)
    return numbers


def as_structures(labels: Sequence[Label], structures: Collection[str]) -> list[str]:
    """Each name as the reference spells that structure."""
    known = {folded(name): name for name in structures}
    for label in labels:
        if not isinstance(label, str):
            raise WrongUsage(
                Message("These are structures, which have no numbers. Give their names.")
            )
        if folded(structure_name(label)) not in known:
            raise _unknown(label, structures)
    return [known[folded(structure_name(str(label)))] for label in labels]


def with_chosen_structures(
    labels: Sequence[Label],
    groups: Mapping[str, Sequence[Label]],
    package: Package,
    submission: Submission,
) -> Package:
    """The package, with its groups of structures, and with those that `labels` leaves out."""
    structures = structures_of(paired_by_name(package, submission)[0])
    if taken := groups.keys() & set(structures):
        raise WrongUsage(
            Message("A structure is named {name} too. Rename that group.", name=min(taken))
        )
    chosen = as_structures(labels, structures) or structures
    return replace(
        package,
        unions={name: as_structures(members, structures) for name, members in groups.items()},
        unscored=[name for name in structures if name not in chosen],
    )
