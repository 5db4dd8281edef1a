"""Finding every stored folder, of every revision, that an erasure touches. Nothing is changed."""

import csv
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lesionscore.formats.files import folder_sha256
from lesionscore.inputs.redaction import Redaction, mentions
from lesionscore.inputs.tables.unknown_cases import loosely
from lesionscore.messages import Message
from lesionscore.repository.intake.retire import names, not_one
from lesionscore.repository.records.history import parsed
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.catalog import Stored
from lesionscore.repository.storage.entries import SubmissionPushed
from lesionscore.repository.storage.objects import LISTING_SUFFIX
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.storage.places import Board, ResultPlace
from lesionscore.repository.storage.store import Listing, by_version, entry_of
from lesionscore.repository.syncing.checkout import Checkout

Judge = Callable[[Stored, str, Listing], Listing]  # gives what remains of a version


@dataclass
class Survey:
    """What an erasure would do."""

    name: str | None = None
    copies: list[str] = field(default_factory=list)
    remaining: dict[Stored, Listing] = field(default_factory=dict)  # of each touched entry
    contents: dict[str, str | None] = field(default_factory=dict)
    touched: set[str] = field(default_factory=set)
    # Left on a remote by a push that was killed or refused, and so named by no revision.
    loose_objects: list[tuple[str | None, str]] = field(default_factory=list)

    @property
    def folders(self) -> list[str]:
        return sorted(self.touched)

    def delete_loose_objects(self, checkout: Checkout) -> None:
        """No revision needs them, so they can go at any moment."""
        for remote_name, name in self.loose_objects:
            with checkout.store.remote(remote_name) as remote:
                remote.remove(name)

    def walk(self, checkout: Checkout, judge: Judge) -> None:
        """Let `judge` see each distinct version once."""
        judged: dict[Stored, Listing] = {}
        for entry, path, files in _versions(checkout):
            key = entry_of(path, files)
            if key not in judged:
                judged[key] = judge(entry, path, files)
            if judged[key] == files:
                continue
            self.touched.add(path)
            whole = self.remaining.setdefault(entry, checkout.store.listing(entry))
            prefix = f"{path}/".removeprefix(f"{entry.path}/")
            for name in files:
                del whole[prefix + name]
            whole |= {prefix + name: md5 for name, md5 in judged[key].items()}


def _versions(checkout: Checkout) -> Iterator[tuple[Stored, str, Listing]]:
    for remote in checkout.versions.remote_names():
        checkout.versions.check_mounted(remote)
    for entry in checkout.versions.still_stored():
        if layout.area_of(entry.path) != layout.SCORERS:
            for path, files in by_version(entry.path, checkout.store.listing(entry)).items():
                yield entry, path, files


def _is_details(path: str) -> bool:
    return layout.area_of(path) in (layout.DETAILS, layout.TEST_DETAILS)


def _copy(checkout: Checkout, entry: Stored, files: Listing, *only: str) -> Path:
    """Some of a version's files, or all, in a new folder."""
    wanted = {name: md5 for name, md5 in files.items() if not only or name.endswith(only)}
    folder = checkout.scratch() / "copy"
    checkout.store.fetch(entry, wanted, folder, checkout.scratch())
    return folder


def survey_case(checkout: Checkout, case: str, track_folder: str | None) -> Survey:
    """Packages and submissions lose the case. Details that have it go whole, and are made again."""
    survey = Survey()

    def redaction_of(folder: Path, path: str) -> Redaction:
        track = layout.track_folder_of(path).partition("-")[2]
        # A stored submission has its own layout, or the released one. An example has the site's.
        return Redaction(folder, track, None if layout.is_pushed(path) else checkout.rulebook.site)

    def is_searched(path: str) -> bool:
        return track_folder in (None, layout.track_folder_of(path))

    copies: dict[str, set[str]] = {}
    labelled: dict[str, set[str]] = {}  # the cases of each track's packages
    for entry, path, files in _versions(checkout):
        if is_searched(path) and layout.is_pushed(path) and not layout.team_of(path):
            tables = [name for name in files if name.lower().startswith(("cases.", "package."))]
            listed = redaction_of(_copy(checkout, entry, files, *tables), path)
            copies.setdefault(layout.track_folder_of(path), set()).update(listed.copies_of(case))
            labelled.setdefault(layout.track_folder_of(path), set()).update(listed.case_ids())
    survey.copies = sorted(set[str]().union(*copies.values()))

    def judge(entry: Stored, path: str, files: Listing) -> Listing:
        cases = {case, *copies.get(layout.track_folder_of(path), ())}
        if not is_searched(path):
            return files
        if _is_details(path):
            texts = _copy(checkout, entry, files, "cases.csv", ".txt")
            return {} if _details_name(texts, cases) else files
        folder = _copy(checkout, entry, files)
        before = folder_sha256(folder)
        redaction = redaction_of(folder, path)
        # A refused submission may spell the id as a spreadsheet left it.
        of_track = labelled.get(layout.track_folder_of(path), set())
        if case in of_track:
            unknown = redaction.case_ids() - of_track
            cases |= {other for other in unknown if loosely(other) == loosely(case)}
        if redaction.apply(cases):
            files = {} if redaction.is_empty(cases) else checkout.store.add(folder)
            survey.contents[before] = folder_sha256(folder) if files else None
        shutil.rmtree(folder)
        return files

    survey.walk(checkout, judge)
    survey.loose_objects = [] if track_folder else list(_loose_objects(checkout, case))
    return survey


def _details_name(folder: Path, cases: set[str]) -> bool:
    if (table := folder / "cases.csv").is_file():
        with table.open(encoding="utf-8-sig", newline="") as file:
            if any(row["case_id"].lstrip("'") in cases for row in csv.DictReader(file)):
                return True
    return any(mentions(path.read_bytes(), case) for path in folder.glob("*.txt") for case in cases)


def _loose_objects(checkout: Checkout, case: str) -> Iterator[tuple[str | None, str]]:
    """Those that name the case, and all that is listed together with one that does."""
    store = checkout.store
    entries = checkout.versions.still_stored()
    for remote_name in checkout.versions.remote_names():
        on_remote = [entry for entry in entries if entry.remote == remote_name]
        named = {
            name for entry in on_remote for name in (entry.listing, *store.listing(entry).values())
        }
        path = checkout.scratch() / "object"
        naming = set()
        with store.remote(remote_name) as remote:
            loose = set(remote.names()) - named
            for name in loose:
                remote.get(name, path)
                if mentions(path.read_bytes(), case):
                    naming.add(name)
        for name in (name for name in loose if name.endswith(LISTING_SUFFIX)):
            listed = {
                name,
                *store.listing(Stored(Message("a push"), name, 0, remote_name)).values(),
            }
            if listed & naming:
                naming |= listed - named
        yield from ((remote_name, name) for name in sorted(naming))


def survey_version(checkout: Checkout, typed: str, *, may_find_nothing: bool) -> Survey:
    """A package, a model with all its submissions, or one of those; and the details from it."""
    ledger = checkout.ledger
    stored: dict[str, dict[str, str]] = {}  # by each name that a user may give: hashes by path
    for package in map(CurrentPackage.of, ledger.stored_packages()):
        stored[f"{package.set}/{package.name}"] = {package.path: package.sha256}
    for pushed in ledger.find(SubmissionPushed):
        if sha256 := ledger.content_now(pushed):
            folder = checkout.rulebook.folder_of(pushed.track)
            place = ResultPlace(Board(folder, pushed.set), pushed.team, pushed.model)
            paths = {
                layout.submission_path(place, each): sha256 for each in (pushed.sha256, sha256)
            }
            stored.setdefault(place.path, {}).update(paths)
            stored[f"{place.path}/{sha256[:12]}"] = paths
    matches = [name for name in stored if names(name, typed)]
    if not matches and may_find_nothing:
        return Survey()
    if len(matches) != 1:
        raise not_one(
            typed, Message("stored package, model or submission"), matches, sorted(stored)
        )
    paths = stored[matches[0]]
    survey = Survey(name=matches[0], contents=dict.fromkeys(paths.values()))

    def judge(entry: Stored, path: str, files: Listing) -> Listing:
        if not _is_details(path):
            return {} if path in paths else files
        record = _copy(checkout, entry, files, "scores.json") / "scores.json"
        if scores := parsed(record.read_bytes() if record.is_file() else None):
            sources = scores.provenance.package_sha256, scores.provenance.submission_sha256
            return {} if survey.contents.keys() & set(sources) else files
        # A list of problems does not say what it came from, so each one that could goes.
        details = {layout.details_of(place.path) for place in map(layout.place_of, paths) if place}
        tracks = map(layout.track_folder_of, paths)
        is_touched = path in details if details else layout.track_folder_of(path) in tracks
        return {} if is_touched else files

    survey.walk(checkout, judge)
    return survey
