"""What an erasure takes out of the uploads."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lesionscore.errors import Rejected, WrongUsage
from lesionscore.formats.archives import write_zip
from lesionscore.formats.files import listing
from lesionscore.hosting import remembered
from lesionscore.hosting.upload_files import files_of
from lesionscore.hosting.upload_record import Upload
from lesionscore.hosting.uploads import Uploads
from lesionscore.inputs.contents import Package
from lesionscore.inputs.gates.opening import is_package
from lesionscore.inputs.redaction import Redaction, mentions
from lesionscore.repository.intake.plain_files import in_our_format
from lesionscore.repository.intake.returning import erased_in, refusal_of, track_of
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.sources.opening import opened_anyhow


class UploadKeeper:
    """See `storage.keepers.Keeper`."""

    def forget_erased(self, root: Path, folders: Collection[str]) -> None:
        Uploads(root).forget_cases()
        remembered.forget_erased(root, ErasedCases(Checkout(root)))
        _clear_uploads(Checkout(root))

    def tracks_waiting_with(self, root: Path, case: str) -> set[str]:
        checkout = Checkout(root)
        uploads = Uploads(root)
        tracks = set()
        for upload in (each for each in uploads.with_files() if each.state != "receiving"):
            with (
                suppress(Rejected, WrongUsage),
                _folder_of(checkout, uploads, upload) as (folder, _),
            ):
                track = track_of(checkout, folder)
                if track and case in Redaction(folder, track, checkout.rulebook.site).case_ids():
                    tracks.add(track)
        return tracks

    def mentions(self, root: Path, case: str) -> bool:
        """A refused upload has no files left, but the gates' answer may name the case."""
        texts = (
            str(text)
            for each in Uploads(root).find()
            for text in (*each.problems, *each.notes, *each.questions)
        )
        return any(mentions(text.encode(), case) for text in texts)

    def overtaken_cases(self, root: Path, draft: Package, last_answer: int) -> list[str]:
        return []


@contextmanager
def _folder_of(checkout: Checkout, uploads: Uploads, upload: Upload) -> Iterator[tuple[Path, bool]]:
    """An upload as a folder in our format, and whether that had to be made of plain files."""
    with (
        checkout.scratch_beside() as scratch,
        files_of(uploads, upload, scratch) as (source, options),
        opened_anyhow(source, options, scratch) as root,
    ):
        folder = in_our_format(
            checkout, root, options, scratch / "converted", codes_patients=upload.codes_patients
        ).path
        yield folder, folder != root


def _clear_uploads(checkout: Checkout) -> None:
    """Take the erased cases out of the uploads that still wait."""
    uploads = Uploads(checkout.root)
    erased = ErasedCases(checkout)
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
