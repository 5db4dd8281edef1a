"""A private copy on its way into the repository."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from lesionscore.errors import Failure, Problem, Rejected, WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.files import file_sha256
from lesionscore.inputs.contents import Contents, Package, StoredFile
from lesionscore.inputs.gates.package import read_package
from lesionscore.inputs.gates.sealing import SUMS, write_sums
from lesionscore.messages import Message
from lesionscore.repository.intake.delivery import NOT_COUNTED, Delivered
from lesionscore.repository.intake.trial import Trial
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.repository.syncing.fetching import fetch_absent

Either = TypeVar("Either", bound=Contents)


@dataclass(frozen=True)
class Look:
    """The look at a test set that a submission uses, and what it delivers."""

    number: int
    allowed: int
    delivered: Delivered | None  # None where this clone cannot tell

    @property
    def sentences(self) -> list[str]:
        """What the sender is told before the look is used (HID-3)."""
        use = Message(
            "It uses look {number} of the {allowed} that the team has at this test set.",
            number=self.number,
            allowed=self.allowed,
        )
        return [use, *(self.delivered.sentences if self.delivered else [NOT_COUNTED])]


@dataclass
class Pushed:
    """What a push did, for the message to the user."""

    path: str = ""  # where the repository keeps it
    title: str = ""
    result_path: str | None = None  # of a submission's result
    place: str = ""  # the same for every push that would replace it
    sha256: str = ""
    is_new: bool = True
    voiding: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    look: Look | None = None  # of a test submission
    left_out: list[str] = field(default_factory=list)  # files that are not part of the format


@dataclass(frozen=True)
class Sender:
    """Someone who pushes through a site. A `team` may send only its own submissions."""

    team: str | None
    drafted_from: str | None = None  # the hash of the only package that this one may replace
    taken_places: frozenset[str] = frozenset()  # by what was sent later, and overtook this
    upload: str = ""  # its id on the site
    # Whether its reason also says that cases which seem to be in both splits are other patients.
    vouches: bool = True
    codes_patients: bool = False  # in labels that are made of plain files


class Overtaken(Failure):
    """What was sent later has been stored for the same model or set. The newest decision stands."""


class UsesALook(Failure):
    """A test submission has passed its gates. Its sender has still to agree to use up a look."""

    def __init__(self, look: Look, pushed: Pushed) -> None:
        super().__init__(look, pushed)
        self.look = look
        self.pushed = pushed


class Staging:
    """One push in progress, which works on a copy of the input."""

    def __init__(
        self,
        checkout: Checkout,
        copy: Path,
        runner: Runner,
        reason: str | None,
        sender: Sender | None = None,
        *,
        agrees_to_a_look: bool = True,
        as_given: bool = False,
    ) -> None:
        self.as_given = as_given
        self.agrees_to_a_look = agrees_to_a_look
        self.checkout = checkout
        self.trial = checkout if isinstance(checkout, Trial) else None
        self.sender = sender
        self.team = sender.team if sender else None
        self.copy = copy
        self.runner = runner
        self.reason = (reason or "").strip() or None
        self.pushed = Pushed()

    @property
    def is_by_manager(self) -> bool:
        """A team's account on a site is no manager, though the site's clone is one's."""
        return not self.team and self.checkout.is_managers

    @property
    def is_vouched(self) -> bool:
        """A page asks every new version for its reason, so that alone waives nothing."""
        return bool(self.reason) and (not self.sender or self.sender.vouches)

    def take_place(self, place: str) -> None:
        """Raises `Overtaken` if a later upload has it."""
        self.pushed.place = place
        if self.sender and place in self.sender.taken_places:
            raise Overtaken(Message("A later upload has taken its place, so it was not stored."))

    def with_only(self, contents: Either, kept: set[str]) -> Either:
        """Delete every other file from the copy. A package's hashes must not name them either."""
        self.pushed.left_out = sorted(contents.files.keys() - kept)
        for name in self.pushed.left_out:
            (self.copy / contents.files[name].path).unlink()
        for folder in sorted(filter(Path.is_dir, self.copy.rglob("*")), reverse=True):
            if not any(folder.iterdir()):
                folder.rmdir()
        files = {name: file for name, file in contents.files.items() if name in kept}
        if SUMS in files and self.pushed.left_out:
            write_sums(self.copy)
            files[SUMS] = StoredFile(SUMS, file_sha256(self.copy / SUMS))
        return replace(contents, files=files)

    def refuse_if_erased(self, *hashes: str) -> None:
        """What was erased must not come back with the next push of an old folder."""
        if erasure := self.checkout.ledger.erasure_of(*hashes):
            cause = Message("this content holds what was erased on {time}", time=erasure.time[:10])
            fix = Message("delete your copy; `lesionscore pull` brings what remains")
            raise refusal(self.copy.name, cause, fix, code="policy")

    def stored(self, path: str, replacing: list[str]) -> Changes:
        """Upload the copy, and give the `.dvc` files that list it in place of some others."""
        versions = self.checkout.versions
        if not versions.reaches(path):
            raise WrongUsage(
                Message(
                    "Test labels need the hidden remote, which this clone lacks. Write this in "
                    ".dvc/config.local:\n['remote \"hidden\"']\n    url = FOLDER_OR_URL\n    "
                    "verify = True"
                )
            )
        if self.trial:
            return {}
        catalog = versions.editable().without(*replacing)
        return versions.changes(catalog.plus(versions.upload(path, self.copy)))

    def current_package(self, entry: CurrentPackage) -> Package | None:
        """None if this clone may not read it, or if the pipeline will reject it anyway."""
        folder = self.checkout.root / entry.path
        if not self.trial:
            fetch_absent(self.checkout, entry.path)
        elif not folder.exists() and self.checkout.versions.reaches(entry.path):
            folder = self.trial.scratch() / entry.name
            self.checkout.versions.fetch(entry.path, folder)
        return self.read(folder)

    def read(self, folder: Path) -> Package | None:
        """A stored package, or None if it is absent or fails its gates."""
        with suppress(Rejected):
            if folder.is_dir():
                return read_package(folder, self.runner, self.checkout.rulebook)
        return None
