"""Where an erased case may stay behind in a clone, outside the stored data."""

import logging
import re
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from lesionscore.errors import Failure, Rejected, WrongUsage
from lesionscore.formats.archives import write_zip
from lesionscore.formats.files import composed, listing
from lesionscore.inputs.opening import is_package
from lesionscore.inputs.redaction import Redaction
from lesionscore.repository.intake.plain_files import in_our_format
from lesionscore.repository.intake.returning import erased_in, refusal_of, track_of
from lesionscore.repository.site_records.database import has_site
from lesionscore.repository.site_records.upload_files import files_of
from lesionscore.repository.site_records.uploads import Upload, Uploads
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.storage.versions import Erased
from lesionscore.sources.opening import opened_anyhow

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


def _vanished_cases(checkout: Checkout, folders: Collection[str], track: str) -> set[str]:
    """The cases of this clone's packages that the stored ones have lost. It needs no key."""
    vanished = set[str]()
    for path in folders:
        is_package_of_track = layout.team_of(path) is None and layout.is_pushed(path)
        is_package_of_track &= layout.track_folder_of(path).partition("-")[2] == track
        if not (is_package_of_track and (checkout.root / path).is_dir()):
            continue
        if checkout.versions.catalog().holding(path):
            with suppress(Erased), checkout.scratch_beside() as scratch:
                checkout.versions.fetch(path, scratch / "package")
                vanished |= (
                    Redaction(checkout.root / path, track).case_ids()
                    - Redaction(scratch / "package", track).case_ids()
                )
    return vanished


def remove_images(checkout: Checkout, folders: Collection[str]) -> None:
    """Delete each erased case's image. Behind a link to a folder lie originals, which must stay."""
    top, erased = checkout.root / layout.IMAGES, ErasedCases(checkout)
    for track in (path for path in top.glob("*") if path.is_dir()):
        images = {path: _ids_in_name(path.name) for path in track.glob("*/*")}
        cases = erased.among(set[str]().union(*images.values()), track.name)
        if not checkout.holds_test_labels:
            cases |= _vanished_cases(checkout, folders, track.name)
        for path in (path for path, ids in images.items() if ids & cases):
            if not path.parent.resolve().is_relative_to(checkout.root):
                log.warning(
                    "%s links to a folder outside the repository, which holds an image of an "
                    "erased case. Nothing is deleted there.",
                    path.parent.relative_to(checkout.root),
                )
            elif path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()


def clear_prefect_logs(state: Path) -> None:
    """Of the Prefect servers that this clone starts. Their runs and schedules stay."""
    for database in state.glob("prefect*/prefect.db"):
        with closing(sqlite3.connect(database, PATIENCE_SECONDS, isolation_level=None)) as own:
            try:
                own.execute("PRAGMA secure_delete = ON")
                # A server that is starting for the first time has not made all its tables yet.
                for (table,) in own.execute("SELECT name FROM sqlite_master").fetchall():
                    if table in PREFECT_TEXTS:
                        own.execute(PREFECT_TEXTS[table])
                own.execute("VACUUM")
                own.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.Error as error:
                raise Failure(
                    f"Prefect's logs in {database.parent} may name an erased case, and cannot be "
                    f"cleared: {error}. Stop the server, delete that folder, and try again."
                ) from None
    for server_log in state.glob("prefect*/server.log"):
        server_log.write_bytes(b"")


def clear_site(checkout: Checkout, folders: Collection[str]) -> None:
    """Take the erased cases out of the reviews and the uploads, if this clone has a site."""
    if has_site(checkout.root):
        from lesionscore.repository.review.erasure import forget_erased

        forget_erased(checkout, folders)
        _clear_uploads(checkout)


@contextmanager
def _folder_of(checkout: Checkout, uploads: Uploads, upload: Upload) -> Iterator[tuple[Path, bool]]:
    """An upload as a folder in our format, and whether that had to be made of plain files."""
    with (
        checkout.scratch_beside() as scratch,
        files_of(uploads, upload, scratch) as (source, options),
        opened_anyhow(source, options, scratch) as root,
    ):
        folder = in_our_format(checkout, root, options, scratch / "converted").path
        yield folder, folder != root


def tracks_in_uploads(checkout: Checkout, case: str) -> set[str]:
    """The tracks of the uploads that still wait, and name a case."""
    uploads, tracks = Uploads(checkout.root), set()
    for upload in (each for each in uploads.with_files() if each.state != "receiving"):
        with suppress(Rejected, WrongUsage), _folder_of(checkout, uploads, upload) as (folder, _):
            track = track_of(checkout, folder)
            if track and case in Redaction(folder, track, checkout.rulebook.site).case_ids():
                tracks.add(track)
    return tracks


def _clear_uploads(checkout: Checkout) -> None:
    """Take the erased cases out of the uploads that still wait."""
    uploads, erased = Uploads(checkout.root), ErasedCases(checkout)
    for upload in uploads.with_files() if erased else ():
        if upload.state == "receiving":
            if uploads.is_idle(upload):
                uploads.cancel(upload.id)
            continue
        # One that cannot be read is refused by its gates, and then deleted.
        with suppress(Rejected, WrongUsage):
            _clear_upload(checkout, uploads, upload, erased)


def _clear_upload(
    checkout: Checkout, uploads: Uploads, upload: Upload, erased: ErasedCases
) -> None:
    """Plain files always give way to what was made of them, since their other parts are unread."""
    with _folder_of(checkout, uploads, upload) as (folder, was_plain):
        redaction, cases = erased_in(checkout, folder, erased)
        if cases and is_package(folder):
            uploads.refuse(upload.id, refusal_of(redaction, cases).problems, cases)
            return
        redaction.apply(cases)
        source = uploads.folder(upload) / upload.name
        if was_plain:
            uploads.replace_files(upload.id, folder)
        elif cases and source.is_file():
            with checkout.scratch_beside() as scratch:
                write_zip(scratch / "again.zip", folder.name, listing(folder))
                shutil.move(scratch / "again.zip", source)
