"""A private copy on its way into the repository."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lesionscore.errors import Problem, Rejected, WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package
from lesionscore.inputs.package import read_package
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.fetching import fetch_absent
from lesionscore.repository.storage.layout import tracked_for
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.storage.store import below, pointer_text, replacing


@dataclass
class Pushed:
    """What a push did, for the message to the user."""

    path: str = ""  # where the repository keeps it
    title: str = ""
    is_new: bool = True
    voiding: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Staging:
    """One push in progress, which works on a copy of the input."""

    def __init__(self, checkout: Checkout, copy: Path, runner: Runner, reason: str | None) -> None:
        self.checkout = checkout
        self.copy = copy
        self.runner = runner
        self.reason = (reason or "").strip() or None
        self.pushed = Pushed()

    def stored(self, path: str) -> dict[str, bytes]:
        """Upload the copy, and give the `.dvc` file that lists it beside all that was there."""
        area = tracked_for(path)
        store = self.checkout.store
        if not store.reaches(area):
            raise WrongUsage(
                "Test labels need the hidden remote, which this clone lacks. "
                "Write this in .dvc/config.local:\n"
                "['remote \"hidden\"']\n    url = FOLDER_OR_URL\n    verify = True"
            )
        before = store.current(area)
        new_files = store.add(self.copy)
        if below(before, area.inner(path)) not in ({}, new_files):
            cause = "this version is already published with other content"
            raise refusal(
                self.copy.name, cause, "seal the change under a new label version", code="policy"
            )
        files = replacing(before, area.inner(path), new_files)
        store.upload(area, files, new_files, before)
        return {area.pointer: pointer_text(area, files)}

    def current_package(self, entry: CurrentPackage) -> Package | None:
        """None if this clone may not read it, or if the pipeline will reject it anyway."""
        fetch_absent(self.checkout, [entry.path])
        folder = self.checkout.root / entry.path
        with suppress(Rejected):
            return (
                read_package(folder, self.runner, self.checkout.rulebook)
                if folder.is_dir()
                else None
            )
        return None
