"""Which code a clone runs. One with the test labels runs only what was approved in it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lesionscore.formats.files import write_atomically
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.params import parse_params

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


def approved_looks(checkout: "Checkout") -> int:
    """Anyone who can push to Git can raise `looks`, so a higher number needs approval too."""
    looks, approved = checkout.params.looks, approved_commit(checkout)
    if approved is None:
        return looks
    return min(
        looks, parse_params(checkout.git.output("show", f"{approved}:{layout.PARAMS}")).looks
    )


def has_unapproved_looks(checkout: "Checkout") -> bool:
    """Whether the latest commit allows more looks than this clone has approved."""
    approved = approved_commit(checkout)
    texts = checkout.git.read(
        [f"{commit}:{layout.PARAMS}" for commit in (approved or "HEAD", "HEAD")]
    )
    before, now = (parse_params(text or b"").looks for text in texts)
    return now > before


def code_in_force(checkout: "Checkout") -> str:
    """The commit whose code this clone runs."""
    return checkout.git.resolve(APPROVED if unapproved(checkout) else "HEAD")


@contextmanager
def approving_own_change(checkout: "Checkout", own: Callable[[], Iterable[str]]) -> Iterator[None]:
    """A change to the `own` files needs no approval here, unless another's is still waiting."""
    was_approved = not (unapproved(checkout) or has_unapproved_looks(checkout))
    yield
    waiting = set(unapproved(checkout))
    if has_unapproved_looks(checkout):
        waiting.add(layout.PARAMS)
    if was_approved and checkout.holds_test_labels and waiting <= set(own()):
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
