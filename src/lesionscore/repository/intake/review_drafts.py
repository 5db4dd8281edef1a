"""A draft of a label review says what it was made from, so that an old one undoes nothing."""

import re
from collections.abc import Iterator

from lesionscore.errors import Problem
from lesionscore.inputs.contents import Package
from lesionscore.inputs.manifests import PACKAGE_FILE, read_fields
from lesionscore.messages import Message
from lesionscore.repository.storage.entries import PackagePushed
from lesionscore.repository.storage.keepers import keepers_in
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.syncing.checkout import Checkout

NOTE = "review_draft"  # in package.yaml, which may hold any note
FORM = re.compile(r"of-([0-9a-f]{16})-after-(\d+)")
REASON = Message("Label review")


def note_of(sha256: str, last_answer: int) -> str:
    """Of the labels and the answers that a draft is made from."""
    return f"of-{sha256[:16]}-after-{last_answer}"


def _note_in(checkout: Checkout, current: CurrentPackage) -> object:
    path = checkout.root / current.path / PACKAGE_FILE
    return read_fields(path).get(NOTE) if path.is_file() else None


def own_note(
    checkout: Checkout, package: Package, current: CurrentPackage | None
) -> re.Match[str] | None:
    """None for any other package. A copy of a pushed draft has inherited its note."""
    note = read_fields(package.root / PACKAGE_FILE).get(NOTE)
    is_known = checkout.ledger.find(PackagePushed, sha256=package.sha256)
    if not current or is_known or note == _note_in(checkout, current):
        return None
    return FORM.fullmatch(str(note))


def draft_problems(
    checkout: Checkout, package: Package, current: CurrentPackage, note: re.Match[str]
) -> Iterator[Problem]:
    """No reason waives these. Whoever means it takes the note out."""
    fix = Message("make the draft again")
    if not current.sha256.startswith(note[1]):
        cause = Message("the labels have changed since this draft was made")
        yield Problem("policy", package.name, cause, fix)
        return
    cause = Message("a later answer has altered this draft's change")
    for keeper in keepers_in(checkout.root):
        for case in keeper.overtaken_cases(checkout.root, package, int(note[2])):
            yield Problem("policy", package.name, cause, fix, case=case)
