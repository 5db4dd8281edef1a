"""Where an erased case may stay behind in a clone, outside the stored data."""

import logging
import re
import shutil
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from lesionscore.errors import Failure
from lesionscore.formats.files import composed
from lesionscore.inputs.redaction import Redaction
from lesionscore.messages import Message
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.storage.versions import Erased, Versions

log = logging.getLogger(__name__)

# The text of a run's log, or of its failure, may name a case.
PREFECT_TEXTS = {
    "log": "DELETE FROM log",
    "events": "DELETE FROM events",
    "event_resources": "DELETE FROM event_resources",
    "flow_run_state": "UPDATE flow_run_state SET message = NULL, data = NULL",
    "task_run_state": "UPDATE task_run_state SET message = NULL, data = NULL",
}
PATIENCE_SECONDS = 60


def _ids_in_name(name: str) -> set[str]:
    """An image is named as its case, with one ending, two, or none. nnU-Net adds its channel.

    >>> sorted(_ids_in_name("7_0001.nii"))
    ['7', '7_0001', '7_0001.nii']
    """
    stems = {name, name.rpartition(".")[0], name.rsplit(".", 2)[0]}
    stems |= {re.sub(r"_000\d$", "", stem) for stem in stems}
    return {composed(stem).strip() for stem in stems} - {""}


def _vanished_cases(clone: Clone, folders: Collection[str], track: str) -> set[str]:
    """The cases of this clone's packages that the stored ones have lost. It needs no key."""
    vanished = set[str]()
    versions = Versions(clone)
    for path in folders:
        is_package_of_track = layout.team_of(path) is None and layout.is_pushed(path)
        is_package_of_track &= layout.track_folder_of(path).partition("-")[2] == track
        if not (is_package_of_track and (clone.root / path).is_dir()):
            continue
        if versions.catalog().holding(path):
            with suppress(Erased), clone.scratch_beside() as scratch:
                versions.fetch(path, scratch / "package")
                vanished |= (
                    Redaction(clone.root / path, track).case_ids()
                    - Redaction(scratch / "package", track).case_ids()
                )
    return vanished


def remove_images(clone: Clone, folders: Collection[str]) -> None:
    """Delete each erased case's image. Behind a link to a folder lie originals, which must stay."""
    top = clone.root / layout.IMAGES
    erased = ErasedCases(clone)
    for track in (path for path in top.glob("*") if path.is_dir()):
        images = {path: _ids_in_name(path.name) for path in track.glob("*/*")}
        cases = erased.among(set[str]().union(*images.values()), track.name)
        if not clone.holds_test_labels:
            cases |= _vanished_cases(clone, folders, track.name)
        for path in (path for path, ids in images.items() if ids & cases):
            if not path.parent.resolve().is_relative_to(clone.root):
                log.warning(
                    Message(
                        "{parent} links to a folder outside the repository, which holds an image "
                        "of an erased case. Nothing is deleted there.",
                        parent=path.parent.relative_to(clone.root),
                    )
                )
            elif path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()


def clear_prefect_logs(state: Path) -> None:
    """Of the Prefect servers that this clone starts. Their runs and schedules stay."""
    for database in state.glob("prefect*/prefect.db"):
        with closing(
            sqlite3.connect(database, timeout=PATIENCE_SECONDS, isolation_level=None)
        ) as connection:
            try:
                connection.execute("PRAGMA secure_delete = ON")
                # A server that is starting for the first time has not made all its tables yet.
                for (table,) in connection.execute("SELECT name FROM sqlite_master").fetchall():
                    if table in PREFECT_TEXTS:
                        connection.execute(PREFECT_TEXTS[table])
                connection.execute("VACUUM")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.Error as error:
                raise Failure(
                    Message(
                        "Prefect's logs in {parent} may name an erased case, and cannot be "
                        "cleared: {error}. Stop the server, delete that folder, and try again.",
                        parent=database.parent,
                        error=error,
                    )
                ) from None
    for server_log in state.glob("prefect*/server.log"):
        server_log.write_bytes(b"")
