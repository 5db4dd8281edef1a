"""Keeping a track's test cases out of its validation sets, which every team can read."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import polars as pl

from lesionscore.errors import Problem
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.inputs.contents import Package
from lesionscore.inputs.manifests import is_test
from lesionscore.messages import Message
from lesionscore.repository.intake.overrides import Causes
from lesionscore.repository.intake.patient_codes import coder
from lesionscore.repository.storage.layout import LEDGER
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.storage.site_database import has_site
from lesionscore.tracks.lesions import LesionTrack

if TYPE_CHECKING:
    from lesionscore.repository.intake.staging import Staging

# In a large set, a few boxes are equal by chance.
LEAST_SHARE_OF_EQUAL_ROWS = 0.1
VOUCH = Message("keep each case in one split; if these are other patients, say so with --reason")


def shared_patients(
    package: Package, others: Sequence[Package], code_of: Callable[[str], str] = str
) -> list[Problem]:
    """Patients of one split who are in the other too. One side may have codes for their ids."""
    problems = []
    patients = [each and code_of(each) for each in package.cases["patient_id"]]
    for other in others:
        if other.rules.track == package.rules.track and is_test(other.set) != is_test(package.set):
            known = set(map(code_of, other.cases["patient_id"].drop_nulls()))
            rows = package.cases.filter([each in known for each in patients])
            cause = Message("its patient is in the {set} set too", set=other.set)
            fix = Message("keep each patient in one split")
            if is_test(package.set):
                cause += Message(", in {other}, which every team can read", other=other.name)
                fix += Message(
                    "; if test labels were pushed there, `lesionscore erase` removes them"
                )
            problems += [
                Problem("policy", "cases", cause, fix, row, case)
                for row, case in rows.select("row", "case_id").iter_rows()
            ]
    return problems


def _distinctive(by_case: dict[str, str]) -> dict[str, str]:
    """Each case by its content. What several cases have, as empty masks do, says nothing."""
    counts = Counter(by_case.values())
    return {content: case for case, content in by_case.items() if counts[content] == 1}


def _by_masks(package: Package) -> dict[str, str]:
    by_case: dict[str, str] = {}
    for files in (package.masks, *package.structures.values()):
        for case, name in files.items():
            by_case[case] = by_case.get(case, "") + package.files[name].sha256
    if isinstance(package.track, LesionTrack):
        labelled = set(package.lesions["case_id"])
        by_case = {case: content for case, content in by_case.items() if case in labelled}
    return _distinctive(by_case)


def _by_lesions(package: Package) -> dict[str, str]:
    numbers = pl.col(*POINT, *BOX_3D, "diameter_mm", "volume").round(3)
    place = pl.concat_str(numbers, "polygon", separator=" ", ignore_nulls=True)
    cases = package.lesions.group_by("case_id").agg(place=place.sort().str.join(";"))
    return _distinctive(dict(cases.iter_rows()))


def _same_content(package: Package, other: Package) -> dict[str, str]:
    """For each case that has the same labels as one of the other package: that one's id."""
    same: dict[str, str] = {}
    for read, least_share in ((_by_masks, 0.0), (_by_lesions, LEAST_SHARE_OF_EQUAL_ROWS)):
        ours = read(package)
        theirs = read(other)
        pairs = {ours[content]: theirs[content] for content in ours.keys() & theirs.keys()}
        if len(pairs) >= least_share * min(len(ours), len(theirs)):
            same |= pairs
    return same


def shared_cases(package: Package, other: Package, *, is_vouched: bool) -> Iterator[Problem]:
    """An equal id or equal labels may be chance, so a reason lets one pass, but never both."""
    ids = set(other.cases["case_id"])
    same = _same_content(package, other)
    for row, case in package.cases.select("row", "case_id").iter_rows():
        if same.get(case) == case:
            cause = Message("it is in the {set} set too, with the same labels", set=other.set)
            fix = Message("keep each case in one split; import test labels with --set test")
            yield Problem("policy", "cases", cause, fix, row, case)
        elif not is_vouched and (case in ids or case in same):
            what = (
                Message("its id is")
                if case in ids
                else Message("its labels, under another id, are")
            )
            yield Problem(
                "policy",
                "cases",
                Message("{what} in the {set} set too", what=what, set=other.set),
                VOUCH,
                row,
                case,
            )


def _other_split(staging: "Staging", package: Package) -> Iterator[Package | None]:
    """Teams keep every validation version ever published, so a test package must avoid them all."""
    checkout = staging.checkout
    track = package.rules.track
    if not is_test(package.set):
        for entry in checkout.params.packages:
            if entry.track == track and is_test(entry.set):
                yield staging.current_package(entry)
        return
    pushes = checkout.ledger.stored_packages(track=track)
    for entry, pushed in {CurrentPackage.of(pushed): pushed for pushed in pushes}.items():
        if not is_test(entry.set):
            commit = checkout.git("log", "-1", "--format=%H", "--", f"{LEDGER}/{pushed.id}.json")
            folder = checkout.scratch() / entry.name
            checkout.versions.fetch(entry.path, folder, commit)
            yield staging.read(folder)


def split_problems(staging: "Staging", package: Package, causes: Causes) -> Iterator[Problem]:
    """Each case of a package that the track's other split has too.

    A check that a reason has waived is added to `causes`.
    """
    for other in _other_split(staging, package):
        if other:
            root = staging.checkout.root
            yield from shared_patients(package, [other], coder(root) if has_site(root) else str)
            yield from shared_cases(package, other, is_vouched=staging.is_vouched)
        elif staging.is_vouched:
            causes["unchecked_split"] = Message("it was not checked against the other split")
        else:
            cause = Message(
                "this clone cannot read the other split, so it cannot tell whether they share cases"
            )
            fix = Message("push from a clone with the hidden remote, or vouch for it with --reason")
            yield Problem("policy", package.name, cause, fix)
