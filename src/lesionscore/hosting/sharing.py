"""The repository as a team may fetch it: Git to read, and only its own part of DVC's objects."""

import threading
from pathlib import Path

from lesionscore.errors import Failure, NotFound
from lesionscore.messages import Message
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.catalog import Stored
from lesionscore.repository.storage.entries import PackagePushed
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.storage.store import Damaged, Listing, by_version
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.result import SCORES
from lesionscore.scoring.results.stored_scores import parse_scores

ANSWER_SECONDS = 300


def upload_pack(root: Path, request: bytes | None = None) -> bytes:
    """One step of Git's smart HTTP protocol. Without a request, the list of what may be fetched.

    Only the current branch is offered. Version 0 of the protocol gives nothing beyond that.
    """
    git = Git(root)
    branch = git("symbolic-ref", "HEAD")
    settings = "-c", "transfer.hideRefs=refs/", "-c", f"transfer.hideRefs=!{branch}"
    options = ["--stateless-rpc", *(["--advertise-refs"] if request is None else [])]
    done = git.call(
        *settings,
        "upload-pack",
        *options,
        ".",
        stdin=request or b"",
        env={"GIT_PROTOCOL": "version=0"},
        seconds=ANSWER_SECONDS,
    )
    if done.returncode and not done.stdout:
        raise Failure(Message("Git could not answer this request."))
    return done.stdout


class SharedObjects:
    """An object is given out only if a stored folder that the team may have lists it."""

    def __init__(self, root: Path) -> None:
        self._checkout = Checkout(root)
        self._lock = threading.Lock()
        self._commit = ""
        self._by_team: dict[str | None, dict[str, Stored]] = {}

    def path(self, team: str | None, name: str) -> Path:
        """The file of an object. Without a team, that of any team's; but never a hidden one."""
        with self._lock:
            if (commit := self._checkout.head) != self._commit:
                self._commit = commit
                self._by_team = {}
            if team not in self._by_team:
                self._by_team[team] = self._objects_of(team)
            entry = self._by_team[team].get(name)
            store = self._checkout.store
        if entry is None:
            raise NotFound(Message("There is no such object."))
        return store.cached(entry, name)

    def _objects_of(self, team: str | None) -> dict[str, Stored]:
        checkout = self._checkout
        objects = dict[str, Stored]()
        ledger = checkout.ledger
        taken_back = {CurrentPackage.of(entry).path for entry in ledger.find(PackagePushed)}
        taken_back -= {CurrentPackage.of(entry).path for entry in ledger.standing_packages()}

        def is_allowed(path: str) -> bool:
            is_secret = path.startswith(f"{layout.HIDDEN}/") or path in taken_back
            return not is_secret and (team is None or layout.team_of(path) in (None, team))

        def shared_versions(entry: Stored) -> list[Listing]:
            return [
                files
                for path, files in by_version(entry.path, checkout.store.listing(entry)).items()
                if is_allowed(path)
                and not (taken_back and self._labels_in(entry, path, files) in taken_back)
            ]

        for entry in checkout.versions.still_stored():
            # Release 0.1.0 listed every team's files together, so that listing is never given out.
            is_whole_area = entry.path in layout.STORED
            if entry.remote == layout.HIDDEN or not (is_whole_area or is_allowed(entry.path)):
                continue
            try:
                versions = shared_versions(entry)
            except Damaged:
                continue
            for files in versions:
                objects |= dict.fromkeys(files.values(), entry)
            if versions and not is_whole_area:
                objects[entry.listing] = entry
        return objects

    def _labels_in(self, entry: Stored, path: str, files: Listing) -> str | None:
        """A result's details hold every label of their package. This gives that package's path."""
        if not path.startswith(f"{layout.DETAILS}/") or SCORES not in files:
            return None
        text = self._checkout.store.cached(entry, files[SCORES]).read_bytes()
        name = parse_scores(text, SCORES).provenance.package
        place = layout.place_of(path)
        assert place, "a folder of details is a result's"
        return name and layout.package_path(place.board.track_folder, place.board.set, name)
