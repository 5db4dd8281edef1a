"""Keeping an erased case from coming back with someone's old files."""

from contextlib import suppress
from pathlib import Path

from lesionscore.errors import Problem, Rejected
from lesionscore.inputs.contents import Submission
from lesionscore.inputs.gates.admission import named_cases
from lesionscore.inputs.gates.opening import is_package
from lesionscore.inputs.gates.submission import submission_manifest
from lesionscore.inputs.manifests import PACKAGE_FILE, read_fields
from lesionscore.inputs.redaction import Redaction
from lesionscore.inputs.tables.unknown_cases import loosely
from lesionscore.messages import Message
from lesionscore.repository.intake.staging import Staging
from lesionscore.repository.storage.entries import Erasure
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.syncing.checkout import Checkout

FIRST_WITH_HASHES = 3  # of the ledger's formats


def track_of(checkout: Checkout, folder: Path) -> str | None:
    """Of a package or a submission, if it says. It need not pass its gates."""
    with suppress(Rejected):
        if is_package(folder):
            return str(read_fields(folder / PACKAGE_FILE).get("track"))
        return submission_manifest(folder, None, checkout.rulebook.site).track
    return None


def erased_in(checkout: Checkout, folder: Path, erased: ErasedCases) -> tuple[Redaction, set[str]]:
    """The erased cases that a package or a submission names."""
    track = track_of(checkout, folder)
    redaction = Redaction(folder, track or "", checkout.rulebook.site)
    return redaction, erased.among(redaction.case_ids(), track)


def refusal_of(redaction: Redaction, cases: set[str]) -> Rejected:
    """Of a package that has them. A site keeps no erased id, so the row is named too."""
    cause = Message("it was erased, and must not come back")
    fix = Message("take it out; if this is another patient, give the case another id")
    places = {case: redaction.place_of(case) for case in sorted(cases)}
    return Rejected(
        Problem("policy", file, cause, fix, row, case) for case, (file, row) in places.items()
    )


def keep_erased_out(staging: Staging) -> None:
    """A package with an erased case is refused. A submission goes on without it."""
    if not (erased := ErasedCases(staging.checkout)):
        return
    redaction, cases = erased_in(staging.checkout, staging.copy, erased)
    if cases and is_package(staging.copy):
        raise refusal_of(redaction, cases)
    if cases:
        redaction.apply(cases)
        staging.pushed.notes.append(
            Message("Cases that were erased, and so are left out of it: {count}", count=len(cases))
        )


def drop_withdrawn_cases(staging: Staging, submission: Submission, current: CurrentPackage) -> bool:
    """For a clone that cannot know the erased ids. Returns whether it changed the copy.

    The cases that the package lacks are taken for erased ones, if the set has lost as many.
    """
    erased = _erased_unknowably(staging.checkout, current)
    package = staging.current_package(current) if erased else None
    if package is None:
        return False
    known = set(package.cases["case_id"])
    unknown = named_cases(submission) - known
    is_misspelt = {*map(loosely, unknown)} & {*map(loosely, known)}
    if not 0 < len(unknown) <= erased or is_misspelt or unknown == named_cases(submission):
        return False
    Redaction(staging.copy, current.track).apply(unknown)
    note = Message("Cases that were erased, and so are left out of it: {count}", count=len(unknown))
    staging.pushed.notes.append(note)
    # A site keeps its notes, so only a sender in a terminal is told the ids.
    if not staging.sender:
        listed = ", ".join(sorted(unknown))
        staging.pushed.notes.append(
            Message(
                "The package lacks these, so they are taken for erased: {listed}", listed=listed
            )
        )
    return True


def _erased_unknowably(checkout: Checkout, current: CurrentPackage) -> int:
    """How many cases were erased from a set's labels, of which this clone has no keyed hash."""
    room = current.path.rpartition("/")[0]
    return sum(
        erasure.cases
        for erasure in checkout.ledger.find(Erasure, name=None)
        if (erasure.format < FIRST_WITH_HASHES or not checkout.holds_test_labels)
        and any(folder.startswith(room) for folder in erasure.folders)
    )
