"""Which code a clone runs. One with the test labels runs only what was approved in it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lesionscore.formats.files import write_atomically
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.git import Git

if TYPE_CHECKING:
    from lesionscore.repository.storage.checkout import Checkout

APPROVED = "refs/lesionscore/approved"  # Git never sends or fetches such a ref by itself
SWAPPED = f"{layout.STATE}/swapped"


def approved_commit(checkout: "Checkout") -> str | None:
    """None where no approval is needed. A clone first trusts the code that it was cloned with."""
    if not checkout.holds_test_labels:
        return None
    if commit := checkout.git.commit_of(APPROVED):
        return commit
    approve(checkout.git, checkout.head)
    return checkout.head


def approve(git: Git, commit: str) -> None:
    """Let this clone run the code of a commit."""
    git("update-ref", APPROVED, commit)


def unapproved(checkout: "Checkout", commit: str = "HEAD") -> list[str]:
    """The files of code in a commit that this clone may not run yet."""
    approved = approved_commit(checkout)
    return checkout.git.changed(approved, commit, *layout.CODE) if approved else []


def code_in_force(checkout: "Checkout") -> str:
    """The commit whose code this clone runs."""
    return checkout.git.resolve(APPROVED if unapproved(checkout) else "HEAD")


@contextmanager
def approving_own_change(checkout: "Checkout", own: Callable[[], Iterable[str]]) -> Iterator[None]:
    """A change to the `own` files needs no approval here, unless another's is still waiting."""
    was_approved = not unapproved(checkout)
    yield
    if was_approved and checkout.holds_test_labels and set(unapproved(checkout)) <= set(own()):
        approve(checkout.git, checkout.head)


@contextmanager
def with_approved_code(checkout: "Checkout") -> Iterator[None]:
    """For the block, the clone's files hold the approved code."""
    if names := unapproved(checkout):
        write_atomically(checkout.root / SWAPPED, "\n".join(names))
        journal.restore(checkout.git, names, APPROVED)
    try:
        yield
    finally:
        swap_back(checkout.git)


def swap_back(git: Git) -> None:
    """Undo `with_approved_code`, also after a kill."""
    if names := journal.content_of(git.root / SWAPPED):
        journal.restore(git, names.decode().split("\n"))
        (git.root / SWAPPED).unlink()
