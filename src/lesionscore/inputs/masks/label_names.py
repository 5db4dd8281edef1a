"""Where both sides name their labels, the names pair them, and not the numbers."""

from dataclasses import replace

from lesionscore.errors import blaming
from lesionscore.formats.segment_names import Names, Numbering, segment_names
from lesionscore.inputs.contents import Package, Submission
from lesionscore.messages import COMMA, Message, joined


def _names_by_case(side: Package | Submission) -> dict[str, Names]:
    """A file's own names, or else those of the manifest."""

    def own_names(case: str, name: str) -> Names:
        is_numbered_by_its_draft = side.loose is not None and case in side.decoded
        return {} if is_numbered_by_its_draft else segment_names(side.root / side.files[name].path)

    return {
        case: own_names(case, name) or side.manifest.label_names
        for case, name in sorted(side.masks.items())
    }


def paired_by_name(package: Package, submission: Submission) -> tuple[Package, Submission]:
    """Both sides, each with the changes of label that give one name one number."""
    ours = _names_by_case(package)
    theirs = _names_by_case(submission)
    numbering = Numbering(ours.values())
    if not numbering.names:
        return package, submission
    with blaming(Message("the prediction")):
        numbering.add_predictions(list(theirs.values()))

    def changes(names_by_case: dict[str, Names]) -> dict[str, dict[int, int]]:
        return {case: numbering.changes(names) for case, names in names_by_case.items()}

    return replace(package, renumbered=changes(ours)), replace(
        submission, renumbered=changes(theirs)
    )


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
