"""`erase`: a version, or a case from every version, leaves the storage.

What remains of each folder is uploaded first. One commit then records the erasure, and only after
that is anything deleted. If the command is killed in between, the next `erase` or `run` finishes.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec

from lesionscore.errors import Failure, WrongUsage
from lesionscore.formats.files import composed, write_atomically
from lesionscore.inputs.redaction import Redaction, mentions
from lesionscore.messages import Message
from lesionscore.repository.alerts.delivering import deliver_alerts
from lesionscore.repository.intake.retire import successor
from lesionscore.repository.operations.erasure_survey import Survey, survey_case, survey_version
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.catalog import Catalog, Stored
from lesionscore.repository.storage.entries import Erasure, ErasureFinished
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.keepers import keepers_in
from lesionscore.repository.storage.objects import LISTING_SUFFIX
from lesionscore.repository.storage.params import CurrentPackage, with_current
from lesionscore.repository.storage.purge import purge_erased
from lesionscore.repository.storage.store import Damaged, by_version, entry_of
from lesionscore.repository.syncing.checkout import Checkout

SHORTEST_TELLING_ID = 4  # a shorter one is found by chance in any text
SEARCHED = f"{layout.STATE}/searched"  # the listings that hold no erased case
CAME_BACK = Message("An erased case came back with a push")


@dataclass
class Erased:
    """What `erase` takes out of storage."""

    folders: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)  # duplicates of the case, which go with it
    is_named_in_git: bool = False
    is_only_remembered: bool = (
        False  # nothing holds it now, so an earlier release may have erased it
    )


def erase(
    checkout: Checkout,
    name: str | None,
    case: str | None,
    reason: str,
    track: str | None = None,
    *,
    dry_run: bool = False,
) -> Erased:
    """Erase the version `name`, or the `case`. A `dry_run` only finds what would go."""
    case = composed(case).strip() if case else None
    if bool(name) == bool(case):
        raise WrongUsage(Message("Give the name of a version, or --case and an id."))
    if not reason.strip():
        raise WrongUsage(Message("Say why with --reason. It goes to the ledger."))
    if case and mentions(reason.encode(), case) and len(case) >= SHORTEST_TELLING_ID:
        raise WrongUsage(
            Message("The reason goes to Git for ever, so it must not hold the case's id.")
        )
    with checkout.locked():
        checkout.sync()
        checkout.git.require_whole_history()
        _require_every_remote(checkout)
        was_unfinished = bool(checkout.ledger.unfinished_erasures())
        erased = Erased()

        def plan() -> tuple[Changes, str]:
            if case:
                folder = track and checkout.rulebook.folder_of(checkout.rulebook.named(track))
                survey = survey_case(checkout, case, folder)
            else:
                survey = survey_version(checkout, name or "", may_find_nothing=was_unfinished)
            erased.folders = survey.folders
            erased.copies = survey.copies
            waiting = _tracks_of_waiting_uploads(checkout, case, track)
            tracks = _tracks_of(survey.folders) | waiting
            is_in_messages = bool(case) and _is_in_messages_of_site(checkout, case or "")
            if not (tracks or survey.loose_objects or was_unfinished or is_in_messages):
                tracks = _erased_without_a_hash(checkout, track)
                erased.is_only_remembered = True
            if dry_run:
                return {}, ""
            if case and tracks:
                ErasedCases(checkout).remember([case, *survey.copies], tracks)
            survey.delete_loose_objects(checkout)
            is_news = survey.remaining or waiting or is_in_messages
            return _changes(checkout, survey, reason.strip()) if is_news else ({}, "")

        if dry_run:
            plan()
            return erased
        finish_erasures(checkout)
        checkout.publish(plan)
        finish_erasures(checkout)
        purge_erased(checkout, is_forced=True)
        deliver_alerts(checkout)
        if case and len(case) >= SHORTEST_TELLING_ID:
            typed = checkout.git.output("log", "--patch", "--", layout.LEDGER, *layout.SETTINGS)
            erased.is_named_in_git = mentions(typed, case)
    return erased


def _tracks_of(folders: Iterable[str]) -> set[str]:
    return {layout.track_folder_of(folder).partition("-")[2] for folder in folders}


def _tracks_of_waiting_uploads(checkout: Checkout, case: str | None, track: str | None) -> set[str]:
    tracks = set[str]()
    for keeper in keepers_in(checkout.root) if case else ():
        tracks |= keeper.tracks_waiting_with(checkout.root, case or "")
    return tracks & {checkout.rulebook.named(track)} if track else tracks


def _is_in_messages_of_site(checkout: Checkout, case: str) -> bool:
    return any(keeper.mentions(checkout.root, case) for keeper in keepers_in(checkout.root))


def _erased_without_a_hash(checkout: Checkout, track: str | None) -> set[str]:
    """Format 2 of the ledger kept no hash of an erased id. Erasing it again by track adds that."""
    erasures = checkout.ledger.find(Erasure, name=None, format=2)
    tracks = _tracks_of(folder for erasure in erasures for folder in erasure.folders)
    if track and checkout.rulebook.named(track) in tracks:
        return {checkout.rulebook.named(track)}
    if tracks and not track:
        raise WrongUsage(
            Message(
                "No stored version has that case. Check the id. If release 0.2.0 has erased it, "
                "add --track, and it will be refused from now on."
            )
        )
    raise WrongUsage(Message("No stored version has that case. Check the id."))


def erase_what_came_back(checkout: Checkout) -> None:
    """A clone without the hidden remote cannot know every erased id, and may have pushed one."""
    erased = ErasedCases(checkout)
    record = checkout.root / SEARCHED
    if not (checkout.holds_test_labels and erased):
        return
    searched = set((journal.content_of(record) or b"").decode().split())
    returned: set[tuple[str, str]] = set()
    for entry in checkout.versions.still_stored():
        if (
            entry.listing in searched
            or entry.path in layout.STORED
            or not layout.is_pushed(entry.path)
        ):
            continue
        (track,) = _tracks_of([entry.path])
        # A damaged version fails alone, and is searched once it is mended.
        with suppress(Damaged), checkout.scratch_beside() as scratch:
            folder = scratch / "copy"
            checkout.store.fetch(entry, checkout.store.listing(entry), folder, scratch / "partial")
            cases = erased.among(Redaction(folder, track).case_ids(), track)
            returned |= {(track, case) for case in cases}
            if not cases:
                searched.add(entry.listing)
    write_atomically(record, "\n".join(sorted(searched)))

    def plan(track: str, case: str) -> tuple[Changes, str]:
        survey = survey_case(checkout, case, checkout.rulebook.folder_of(track))
        return _changes(checkout, survey, CAME_BACK) if survey.remaining else ({}, "")

    for track, case in sorted(returned):
        checkout.publish(partial(plan, track, case))
        finish_erasures(checkout)
        purge_erased(checkout)


def _require_every_remote(checkout: Checkout) -> None:
    if not checkout.holds_test_labels and any(
        entry.remote == layout.HIDDEN for entry in checkout.versions.ever_stored()
    ):
        raise WrongUsage(
            Message(
                "Erasing needs every remote, and this clone lacks the hidden one. Ask a data "
                "manager."
            )
        )


def _changes(checkout: Checkout, survey: Survey, reason: str) -> tuple[Changes, str]:
    versions = checkout.versions
    ledger = checkout.ledger
    listings: dict[str, str | None] = {}
    for entry, files in survey.remaining.items():
        listings[entry.listing] = None
        if files:
            remains = replace(entry_of(entry.path, files), remote=entry.remote)
            checkout.store.upload(remains, files)
            listings[entry.listing] = remains.listing
    record = Erasure(
        name=survey.name,
        reason=reason,
        folders=survey.folders,
        contents=survey.contents,
        listings=listings,
        cases=1 + len(survey.copies),
    )
    changes: dict[str, bytes | None] = {**ledger.appended(record)}

    params = checkout.params
    packages = list[CurrentPackage]()
    submissions = []
    moved: dict[str, str] = {}
    for package in params.packages:
        sha256 = survey.contents.get(package.sha256, package.sha256)
        if sha256:
            packages.append(msgspec.structs.replace(package, sha256=sha256))
        else:
            packages += successor(ledger, package)
    for model in params.submissions:
        if sha256 := survey.contents.get(model.sha256, model.sha256):
            pushed_for = survey.contents.get(model.pushed_for) or model.pushed_for
            submissions.append(msgspec.structs.replace(model, sha256=sha256, pushed_for=pushed_for))
            moved[model.path] = submissions[-1].path
    changes[layout.PARAMS] = with_current(checkout.root, packages=packages, submissions=submissions)

    entries = []
    for entry in versions.catalog():
        if entry.listing not in listings:
            entries.append(entry)
        elif listings[entry.listing]:
            entries += _remains(checkout, entry, survey, moved)
    return {**changes, **versions.changes(Catalog(entries))}, "Record an erasure"


def _remains(
    checkout: Checkout, entry: Stored, survey: Survey, moved: dict[str, str]
) -> list[Stored]:
    """A submission's path holds its hash, so what remains of one lies at a new path."""
    files = next(left for each, left in survey.remaining.items() if each.listing == entry.listing)
    entries = []
    for path, of_version in by_version(entry.path, files).items():
        entries.append(replace(entry_of(moved.get(path, path), of_version), remote=entry.remote))
        checkout.store.upload(entries[-1], of_version, only_listing=True)
    return entries


def finish_erasures(checkout: Checkout) -> None:
    """Delete what recorded erasures name and the remotes still hold."""
    for erasure in checkout.ledger.unfinished_erasures():
        in_use = {entry.listing for entry in checkout.versions.catalog()}
        for remote in checkout.versions.remote_names():
            checkout.versions.check_mounted(remote)
            _sweep(checkout, remote, erasure.listings.keys() - in_use)
        checkout.record("Record that an erasure is finished", ErasureFinished(erasure=erasure.id))


def _sweep(checkout: Checkout, remote_name: str | None, doomed: set[str]) -> None:
    """Objects that another folder has too, such as an empty mask, stay."""
    store = checkout.store
    with store.remote(remote_name) as remote:
        listings = {name for name in remote.names() if name.endswith(LISTING_SUFFIX)}

        def objects_of(names: set[str]) -> set[str]:
            entries = (Stored(Message("an erased folder"), name, 0, remote_name) for name in names)
            return {
                md5 for entry in entries for md5 in store.listing(entry, use_cache=False).values()
            }

        if not listings & doomed:
            return
        try:
            unneeded = objects_of(listings & doomed) - objects_of(listings - doomed)
        except Damaged as damage:
            raise Failure(
                Message("The erasure is recorded, but not finished. {damage}", damage=damage)
            ) from None
        # The listings go last, since they say what is still to delete.
        for name in [*sorted(unneeded), *sorted(listings & doomed)]:
            remote.remove(name)
