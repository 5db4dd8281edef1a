"""Labels and structures pair by their names, and not by their numbers or their spelling."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from lesionscore.errors import blaming, refusal
from lesionscore.formats.mask_names import structure_name
from lesionscore.formats.nnunet import region_name
from lesionscore.formats.segment_names import Names, Numbering, segment_names
from lesionscore.inputs.contents import Package, Submission
from lesionscore.messages import COMMA, Message, joined
from lesionscore.spelling import folded

Side = TypeVar("Side", Package, Submission)


def _names_by_case(side: Package | Submission) -> dict[str, Names]:
    """A file's own names, or else those of the manifest."""

    def own_names(case: str, name: str) -> Names:
        is_numbered_by_its_draft = side.loose is not None and case in side.decoded
        return {} if is_numbered_by_its_draft else segment_names(side.root / side.files[name].path)

    return {
        case: own_names(case, name) or side.manifest.label_names
        for case, name in sorted(side.masks.items())
    }


def _numbering(package: Package, submission: Submission) -> Numbering:
    numbering = Numbering(_names_by_case(package).values())
    if numbering.names:
        with blaming(Message("the prediction")):
            numbering.add_predictions(list(_names_by_case(submission).values()))
    return numbering


def paired_by_name(package: Package, submission: Submission) -> tuple[Package, Submission]:
    """Both sides, with one label or structure for each name. Raises `Rejected` if none pairs."""
    if package.structures or (submission.structures and not submission.masks):
        return _paired_structures(package, submission)
    submission = replace(submission, structures={})
    numbering = _numbering(package, submission)
    if not numbering.names:
        return package, submission

    def changes(side: Package | Submission) -> dict[str, dict[int, int]]:
        return {case: numbering.changes(names) for case, names in _names_by_case(side).items()}

    return replace(package, renumbered=changes(package)), replace(
        submission, renumbered=changes(submission)
    )


def _with_parts(side: Side) -> Side:
    """Each named label of a label map becomes a structure."""
    regions: dict[str, list[int]] = getattr(side.manifest, "regions", {})
    parts: dict[str, dict[str, list[int]]] = {}
    for case, names in _names_by_case(side).items():
        of_case = parts[case] = {
            structure_name(name): list(labels) for name, labels in regions.items()
        }
        for label, name in () if regions else names.items():
            of_case.setdefault(structure_name(name), []).append(label)
    return replace(side, parts=parts)


def structures_of(side: Package | Submission) -> list[str]:
    """The names of its structures, be they files or parts of label maps."""
    return list(
        dict.fromkeys([*side.structures, *(name for each in side.parts.values() for name in each)])
    )


def _renamed(side: Side, spellings: dict[str, str]) -> Side:
    def spelt(name: str) -> str:
        return spellings.setdefault(folded(name), name)

    parts = {case: {spelt(name): each[name] for name in each} for case, each in side.parts.items()}
    structures: dict[str, dict[str, str]] = {}
    for name, files in side.structures.items():
        # Two structures of one side stay two, however alike their names are.
        is_one_of_two = sum(folded(other) == folded(name) for other in side.structures) > 1
        structures[name if is_one_of_two else spelt(name)] = files
    return replace(side, structures=structures, parts=parts)


def _paired_structures(package: Package, submission: Submission) -> tuple[Package, Submission]:
    if package.masks and submission.masks:
        return package, submission
    spellings: dict[str, str] = {}
    package = _renamed(package if package.structures else _with_parts(package), spellings)
    submission = _renamed(_with_parts(submission), spellings)
    ours = structures_of(package)
    theirs = structures_of(submission)
    if (submission.masks or submission.structures) and not set(ours) & set(theirs):
        cause = Message(
            "it has {theirs}, and the reference has {ours}, so nothing pairs",
            theirs=_listed(theirs),
            ours=_listed(ours),
        )
        option = "THEIRS=OURS" if ours and theirs else f"1={(ours or theirs or ['NAME'])[0]}"
        fix = Message("lay out both sides alike; or pair them, as in --map {option}", option=option)
        raise refusal(Message("the prediction"), cause, fix)
    return package, submission


def _listed(structures: list[str]) -> str:
    if not structures:
        return Message("label maps")
    return Message("the structures {structures}", structures=", ".join(structures))


def only_structures(side: Side, names: Collection[str]) -> Side:
    """Without any other structure."""
    return replace(
        side,
        structures={name: files for name, files in side.structures.items() if name in names},
        parts={
            case: {name: each[name] for name in each if name in names}
            for case, each in side.parts.items()
        },
    )


def label_titles(package: Package, submission: Submission) -> dict[str, str]:
    """The name that each named label has in the result, by its number.

    Labels keep their numbers where the rules cite one so, or the package names its regions.
    """
    rules = package.rules
    cited = [rules.shared.headline, *(name for group in rules.score for name in group.metrics)]
    if (
        package.structures
        or (not submission.masks and submission.structures)
        or package.manifest.regions
    ):
        return {}
    if not package.track.regions.takes_structures or any(
        re.match(r"label_\d+_", name) for name in cited
    ):
        return {}
    names = _numbering(package, submission).names
    return titles_of(names, package.track.regions.named_regions())


def titles_of(names: Names, taken: Collection[str] = ()) -> dict[str, str]:
    """Each name as part of a metric's, unless it is `taken`, or could be a number.

    >>> titles_of({1: "Spinal Cord", 2: "70"})
    {'1': 'Spinal_Cord'}
    """
    titles = {str(label): region_name(name) for label, name in names.items()}
    counts = Counter([*titles.values(), *taken])
    return {
        label: title
        for label, title in titles.items()
        if counts[title] == 1 and title and not title.isdecimal()
    }


def names_note(package: Package) -> list[str]:
    """A note that says which name each label has, if the reference names any."""
    names = Numbering(_names_by_case(package).values()).names
    listed = joined(
        COMMA,
        (
            Message("{label} is {name}", label=label, name=name)
            for label, name in sorted(names.items())
        ),
    )
    return [Message("Labels are paired by name: {listed}.", listed=listed)] if names else []


def unpaired_notes(package: Package, submission: Submission) -> list[str]:
    """A note for each predicted structure that is not scored."""
    package, submission = paired_by_name(package, submission)
    return [
        Message("no reference has {name}, so it is not scored", name=name)
        for name in structures_of(submission)
        if name not in structures_of(package)
    ]
