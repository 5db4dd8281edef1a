"""A push that only meets its gates. It changes nothing, so it need not wait for a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from lesionscore.inputs.contents import Package, Submission
from lesionscore.repository.storage.entries import Entry
from lesionscore.repository.syncing.checkout import Checkout, Plan


class Trial(Checkout):
    """Give it to `push` in the place of a checkout. What was read lasts as long as `scratch`."""

    is_trial = True

    def __init__(self, root: Path, scratch: Path, actor: str) -> None:
        super().__init__(root, actor=actor)
        self._scratch = scratch
        self.unrecorded: Entry | None = None  # what the ledger would have got
        self.package: Package | None = None  # the new one, or the one that a submission has met
        self.submission: Submission | None = None  # as it was given
        self.admitted: Submission | None = None  # as that package takes it

    @contextmanager
    def locked(self) -> Iterator[None]:
        """It takes no lock."""
        yield

    def sync(self) -> None:
        """It judges by what the clone has now."""

    def scratch(self) -> Path:
        """A run empties the clone's own scratch folder, so it has another."""
        return Path(mkdtemp(dir=self._scratch))

    def publish(self, plan: Plan) -> None:
        """The plan holds the gates."""
        plan()

    def record(self, message: str, entry: Entry) -> None:
        """Its caller records the entry once the lock is free."""
        self.unrecorded = entry
