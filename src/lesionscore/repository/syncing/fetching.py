"""Bringing stored versions into a clone's folders."""

import shutil
from pathlib import Path

from lesionscore.errors import Rejected, WrongUsage
from lesionscore.formats.files import composed, folder_sha256
from lesionscore.messages import Message, joined
from lesionscore.repository.storage import journal, layout, membership
from lesionscore.repository.storage.entries import PackagePushed, SubmissionPushed
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission
from lesionscore.repository.storage.store import Damaged, NoAccess, by_version, listing_of
from lesionscore.repository.syncing.checkout import Checkout


def has_content(folder: Path, sha256: str) -> bool:
    """Whether a folder is exactly one version."""
    try:
        return folder.is_dir() and folder_sha256(folder) == sha256
    except Rejected:
        return False


def fetch_absent(checkout: Checkout, path: str) -> None:
    """Fetch a version if this clone lacks it. The hash gate checks one that is there."""
    if not (checkout.root / path).exists() and checkout.versions.reaches(path):
        checkout.versions.fetch(path, checkout.root / path)


def fetch_current(checkout: Checkout) -> dict[str, str]:
    """Fetch all that this clone is to score. Returns why, for each folder that is damaged."""
    params = checkout.params
    scope = membership.Scope(checkout, is_scoring=True)
    damaged = {}
    current: list[CurrentPackage | CurrentSubmission] = [*params.packages, *params.submissions]
    for entry in current:
        folder = checkout.root / entry.path
        if entry.path not in scope:
            continue
        # Scored as it is, an edit in one clone would turn everyone's result into a rejection.
        if checkout.upstream and folder.exists() and not has_content(folder, entry.sha256):
            journal.keep_aside(checkout.root, folder)
        try:
            fetch_absent(checkout, entry.path)
        except NoAccess:
            if checkout.holds_test_labels:
                raise
        except Damaged as damage:
            checkout.versions.check_mounted(layout.remote_of(entry.path))
            damaged[entry.path] = str(damage)
    return damaged


def pull(checkout: Checkout, track: str | None = None, team: str | None = None) -> list[str]:
    """Fetch each stored version that is this clone's to have, of one track or of all.

    Returns the folders that were fetched: an empty list if all were up to date.
    """
    with checkout.locked():
        checkout.sync()
        if team:
            _join(checkout, composed(team))
        track_folder = track and checkout.rulebook.folder_of(checkout.rulebook.named(track))
        _remove_retired(checkout)
        scope = membership.Scope(checkout)
        fetched = []
        damaged = []
        for path in _stored_versions(checkout):
            if path not in scope or (track_folder and layout.track_folder_of(path) != track_folder):
                continue
            try:
                if _refresh(checkout, path):
                    fetched.append(path)
            except Damaged as damage:
                checkout.versions.check_mounted(layout.remote_of(path))
                damaged.append(str(damage))
    if damaged:
        raise Damaged(joined("\n", [*damaged, Message("All the rest was downloaded.")]))
    return fetched


def _join(checkout: Checkout, team: str) -> None:
    known = sorted({entry.team for entry in checkout.ledger.find(SubmissionPushed)})
    if team not in known:
        raise WrongUsage(
            Message(
                "No team {team!r} has pushed. Choose from: {known}.",
                team=team,
                known=", ".join(known) or Message("none"),
            )
        )
    # Raises `NoAccess` before the clone is tied to a team whose work it cannot read.
    with checkout.store.remote(layout.team_remote(team)) as remote:
        remote.has("0" * 32)
    membership.join(checkout, team)
    membership.guide_plain_dvc(checkout)


def _stored_versions(checkout: Checkout) -> list[str]:
    paths = []
    for entry in checkout.versions.catalog():
        if entry.path not in layout.STORED:
            paths.append(entry.path)
        elif checkout.versions.reaches(entry.path):
            versions = by_version(entry.path, checkout.store.listing(entry))
            paths += filter(checkout.versions.in_use(), versions)
    return sorted(paths)


def _refresh(checkout: Checkout, path: str) -> bool:
    folder = checkout.root / path
    if folder.is_dir() and listing_of(folder) == checkout.versions.files_of(path)[1]:
        return False
    if folder.exists() and layout.is_pushed(path):
        journal.keep_aside(checkout.root, folder)
    elif folder.exists():
        if layout.area_of(path) in (layout.DETAILS, layout.TEST_DETAILS):
            for stray in [each for each in folder.iterdir() if each.name not in layout.IN_DETAILS]:
                journal.keep_aside(checkout.root, stray)
        shutil.rmtree(folder)  # a newer run or example has replaced it
    checkout.versions.fetch(path, folder)
    return True


def _remove_retired(checkout: Checkout) -> None:
    ledger = checkout.ledger
    standing = {CurrentPackage.of(pushed).path for pushed in ledger.standing_packages()}
    for pushed in ledger.find(PackagePushed):
        path = CurrentPackage.of(pushed).path
        if path not in standing and has_content(checkout.root / path, pushed.sha256):
            shutil.rmtree(checkout.root / path)
