"""Keeping an erased case from coming back with someone's old files."""

from contextlib import suppress
from pathlib import Path

from lesionscore.errors import Problem, Rejected
from lesionscore.inputs.admission import named_cases
from lesionscore.inputs.contents import Submission
from lesionscore.inputs.manifests import PACKAGE_FILE, read_fields
from lesionscore.inputs.opening import is_package
from lesionscore.inputs.redaction import Redaction
from lesionscore.inputs.submission import submission_manifest
from lesionscore.repository.intake.inventory import cases_sha256
from lesionscore.repository.intake.staging import Staging
from lesionscore.repository.records.entries import PackagePushed
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.storage.params import CurrentPackage


def erased_in(checkout: Checkout, folder: Path, erased: ErasedCases) -> tuple[Redaction, set[str]]:
    """The erased cases that a package or a submission names. It need not pass its gates."""
    track = None
    with suppress(Rejected):
        if is_package(folder):
            track = str(read_fields(folder / PACKAGE_FILE).get("track"))
        else:
            track = submission_manifest(folder, None, checkout.rulebook.site).track
    redaction = Redaction(folder, track or "", checkout.rulebook.site)
    return redaction, erased.among(redaction.case_ids(), track)


def refusal_of(redaction: Redaction, cases: set[str]) -> Rejected:
    """Of a package that has them. A site keeps no erased id, so the row is named too."""
    cause = "it was erased, and must not come back"
    fix = "take it out; if this is another patient, give the case another id"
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
        _drop(staging, redaction, cases)


def drop_withdrawn_cases(staging: Staging, submission: Submission, current: CurrentPackage) -> bool:
    """For a clone that cannot know the erased ids. Returns whether it changed the copy.

    The cases that the package lacks are the erased ones, if they complete its earlier list.
    """
    pushes = staging.checkout.ledger.find(PackagePushed, track=current.track, set=current.set)
    earlier_lists = {
        pushed.figures.cases_sha256
        for pushed in pushes
        if staging.checkout.ledger.erasure_of(pushed.sha256)
    }
    package = staging.current_package(current) if earlier_lists else None
    if package is None:
        return False
    known = set(package.cases["case_id"])
    unknown = named_cases(submission) - known
    if not unknown or cases_sha256(known | unknown) not in earlier_lists:
        return False
    _drop(staging, Redaction(staging.copy, current.track), unknown)
    return True


def _drop(staging: Staging, redaction: Redaction, cases: set[str]) -> None:
    redaction.apply(cases)
    staging.pushed.notes.append(f"Cases that were erased, and so are left out of it: {len(cases)}")
