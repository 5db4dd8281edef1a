"""Which code a clone runs. One with the test labels runs only what was approved in it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from lesionscore.formats.files import write_atomically
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.params import parse_params

APPROVED = "refs/lesionscore/approved"  # Git never sends or fetches such a ref by itself
SWAPPED = f"{layout.STATE}/swapped"


def approved_commit(clone: Clone) -> str | None:
    """None where no approval is needed. A clone first trusts the code that it was cloned with."""
    if not clone.holds_test_labels:
        return None
    if commit := clone.git.commit_of(APPROVED):
        return commit
    approve(clone.git, clone.head)
    return clone.head


def approve(git: Git, commit: str) -> None:
    """Let this clone run the code of a commit."""
    git("update-ref", APPROVED, commit)


def unapproved(clone: Clone, commit: str = "HEAD") -> list[str]:
    """The files of code in a commit that this clone may not run yet."""
    approved = approved_commit(clone)
    return clone.git.changed(approved, commit, *layout.CODE) if approved else []


def approved_looks(clone: Clone) -> int:
    """Anyone who can push to Git can raise `looks`, so a higher number needs approval too."""
    looks = clone.params.looks
    approved = approved_commit(clone)
    if approved is None:
        return looks
    return min(looks, parse_params(clone.git.output("show", f"{approved}:{layout.PARAMS}")).looks)


def has_unapproved_looks(clone: Clone) -> bool:
    """Whether the latest commit allows more looks than this clone has approved."""
    approved = approved_commit(clone)
    texts = clone.git.read([f"{commit}:{layout.PARAMS}" for commit in (approved or "HEAD", "HEAD")])
    before, now = (parse_params(text or b"").looks for text in texts)
    return now > before


def code_in_force(clone: Clone) -> str:
    """The commit whose code this clone runs."""
    return clone.git.resolve(APPROVED if unapproved(clone) else "HEAD")


@contextmanager
def approving_own_change(
    clone: Clone, changed_files: Callable[[], Iterable[str]]
) -> Iterator[None]:
    """A change to the `own` files needs no approval here, unless another's is still waiting."""
    was_approved = not (unapproved(clone) or has_unapproved_looks(clone))
    yield
    waiting = set(unapproved(clone))
    if has_unapproved_looks(clone):
        waiting.add(layout.PARAMS)
    if was_approved and clone.holds_test_labels and waiting <= set(changed_files()):
        approve(clone.git, clone.head)


@contextmanager
def with_approved_code(clone: Clone) -> Iterator[None]:
    """For the block, the clone's files hold the approved code."""
    if names := unapproved(clone):
        write_atomically(clone.root / SWAPPED, "\n".join(names))
        journal.restore(clone.git, names, APPROVED)
    try:
        yield
    finally:
        swap_back(clone.git)


def swap_back(git: Git) -> None:
    """Undo `with_approved_code`, also after a kill."""
    if names := journal.content_of(git.root / SWAPPED):
        journal.restore(git, names.decode().split("\n"))
        (git.root / SWAPPED).unlink()
