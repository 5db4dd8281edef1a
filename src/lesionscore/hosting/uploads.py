"""Packages and submissions on their way from a browser or a script into the repository."""

import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from lesionscore.errors import Failure, NotFound, Problem, Rejected, WrongUsage, refusal
from lesionscore.formats import records
from lesionscore.formats.archives import inner_path, write_zip
from lesionscore.formats.files import composed, is_litter, listing
from lesionscore.hosting.accounts import Account
from lesionscore.hosting.upload_record import WITH_FILES, Options, State, Upload, without_ids
from lesionscore.messages import Message
from lesionscore.repository.storage.layout import UPLOADS
from lesionscore.repository.storage.site_database import now, transaction

MOST_BYTES = 10 * 10**9
MOST_FILES = 100_000
MOST_UNFINISHED = 5
# In bytes for one part of a path, and in parts.
LONGEST_NAME = 250
DEEPEST = 12
SPARE_DISK = 4  # a push needs room for so many copies
IDLE_SECONDS = 120  # after so long, an upload gives way to a new one
# A small upload has its own worker. Each file counts for some bytes, since masks pack so well.
SMALL_BYTES = 8 * 2**20
BYTES_OF_A_FILE = 2**15
PREVIEW = ".preview.json"
MOVED_ON = Message("This upload has moved on, and can no longer be changed.")
ABANDONED_AFTER = timedelta(days=1)


class TooLarge(Failure):
    """An upload is past a limit of the site."""

    exit_status = 3


class MovedOn(WrongUsage):
    """An upload was cancelled, or has left the state that a change is for."""


def _is_large(path: Path) -> bool:
    sizes = []
    for file in [path] if path.is_file() else listing(path).values():
        try:
            with ZipFile(file) as archive:  # a workbook is one too
                sizes += [member.file_size for member in archive.infolist()]
        except (BadZipFile, ValueError, NotImplementedError):
            sizes.append(file.stat().st_size * (10 if file.suffix in (".gz", ".parquet") else 1))
    return sum(sizes) + len(sizes) * BYTES_OF_A_FILE > SMALL_BYTES


def _parts(name: str) -> list[str]:
    parts = (inner_path(name) or "").split("/")
    is_plain = all(part.isprintable() and 0 < len(part.encode()) <= LONGEST_NAME for part in parts)
    if not is_plain or len(parts) > DEEPEST or parts == ["."]:
        raise refusal(
            ascii(name[:80]), Message("it cannot be the name of a file"), Message("rename the file")
        )
    return parts


def _send(upload: Upload) -> None:
    upload.state = "waiting"
    upload.attempts = 0
    upload.retry_at = 0
    upload.sent_ns = time.time_ns()


def _append(pieces: Path, piece: Path, offset: int) -> int:
    """Returns how many bytes were there already, and have given way."""
    with pieces.open("ab") as whole, piece.open("rb") as new:
        if (spare := whole.tell() - offset) < 0:
            raise WrongUsage(Message("The file did not arrive whole."))
        whole.truncate(offset)
        shutil.copyfileobj(new, whole)
    return spare


class Uploads:
    """The uploads of one clone's site."""

    def __init__(self, root: Path, most_bytes: int = MOST_BYTES) -> None:
        self.root = root
        self.most_bytes = most_bytes

    def folder(self, upload: Upload) -> Path:
        """It holds the zip or the folder, and is deleted once that has met the gates."""
        return self.root / UPLOADS / upload.id

    def find(self, *states: State) -> list[Upload]:
        """Those in some states, or all; oldest first."""
        where = f"WHERE state IN ({', '.join('?' * len(states))})" if states else ""
        with transaction(self.root) as database:
            rows = database.execute(f"SELECT record FROM uploads {where} ORDER BY rowid", states)
            return [records.decode(record, Upload) for (record,) in rows]

    def with_files(self) -> list[Upload]:
        """Those whose files the site still holds."""
        return [
            upload for upload in self.find(*WITH_FILES, "failed", "rejected") if upload.has_files
        ]

    def with_unrecorded(self) -> list[Upload]:
        """Those with a rejection that the ledger has not got. A worker asks this often."""
        select = "SELECT record FROM uploads WHERE instr(record, ?) ORDER BY rowid"
        with transaction(self.root) as database:
            rows = database.execute(select, [b'"unrecorded":[{'])
            return [records.decode(record, Upload) for (record,) in rows]

    def places_taken_since(self, upload: Upload) -> frozenset[str]:
        """The places of the uploads that were sent after this one, and are stored already."""
        later = (each for each in self.find() if each.sent_ns > upload.sent_ns)
        return frozenset(each.place for each in later if each.place)

    def get(self, upload_id: str) -> Upload:
        """Raises `NotFound` if there is none."""
        with transaction(self.root) as database:
            row = database.execute(
                "SELECT record FROM uploads WHERE id = ?", [upload_id]
            ).fetchone()
        if row is None:
            raise NotFound(Message("There is no such upload."))
        return records.decode(row[0], Upload)

    @contextmanager
    def changing(self, upload_id: str, *states: State) -> Iterator[Upload]:
        """An upload that is saved when the block ends. It must be in one of any `states` given."""
        with transaction(self.root, writes=True) as database:
            row = database.execute(
                "SELECT record FROM uploads WHERE id = ?", [upload_id]
            ).fetchone()
            upload = records.decode(row[0], Upload) if row else None
            if upload is None or (states and upload.state not in states):
                raise MovedOn(MOVED_ON)
            yield upload
            values = upload.state, records.encode(upload), upload_id
            database.execute("UPDATE uploads SET state = ?, record = ? WHERE id = ?", values)
        if not upload.has_files:
            shutil.rmtree(self.folder(upload), ignore_errors=True)

    def begin(self, sender: Account, name: str, options: Options) -> Upload:
        """A new upload, without files."""
        parts = _parts(name)
        if len(parts) > 1 or is_litter(parts[0]):
            raise refusal(
                name, Message("it cannot be the name of a file"), Message("rename the file")
            )
        unfinished = [each for each in self.find(*WITH_FILES) if each.sender.name == sender.name]
        unsent = (each for each in unfinished if each.state in ("receiving", "unclear"))
        idle = list(filter(self.is_idle, unsent))
        for broken_off in idle[: max(len(unfinished) + 1 - MOST_UNFINISHED, 0)]:
            unfinished.remove(broken_off)
            self.cancel(broken_off.id)
        if len(unfinished) >= MOST_UNFINISHED:
            raise Failure(
                Message(
                    "You have {count} uploads that are not finished. Finish or cancel one.",
                    count=len(unfinished),
                )
            )
        upload = Upload(
            id=secrets.token_hex(8), time=now(), sender=sender, name=parts[0], options=options
        )
        with transaction(self.root, writes=True) as database:
            values = upload.id, upload.state, records.encode(upload)
            database.execute("INSERT INTO uploads VALUES (?, ?, ?)", values)
            self.folder(upload).mkdir(parents=True)
        return upload

    def cut_off(self, sender: Account, name: str, options: Options) -> Upload | None:
        """An upload of the same files and options that did not arrive whole."""
        unsent = self.find("receiving") if options.fingerprint else []
        same = (each for each in unsent if (each.sender, each.options) == (sender, options))
        return next((each for each in same if each.name == composed(name)), None)

    def arrived(self, upload: Upload) -> list[str]:
        """The names of its files that are whole."""
        return list(listing(self.folder(upload)))

    def is_idle(self, upload: Upload) -> bool:
        """Whether none of its files has arrived for some time."""
        # Every file is written at the top of the folder before it gets its name.
        folder = self.folder(upload)
        with suppress(FileNotFoundError):
            written = max(path.stat().st_mtime for path in (folder, *folder.glob(".*.partial")))
            return time.time() - written > IDLE_SECONDS
        return False

    def check_size(self, size: int, files: int = 1) -> None:
        """Refuse an upload that is past the limits, or that the disk has no room for."""
        if size > self.most_bytes or files > MOST_FILES:
            raise TooLarge(
                Message(
                    "An upload may have {number:g} GB in {most_files:,} files. Compress the "
                    "masks, or leave out what is not part of the format.",
                    number=self.most_bytes / 1e9,
                    most_files=MOST_FILES,
                )
            )
        if shutil.disk_usage(self.root).free < SPARE_DISK * size:
            raise Failure(Message("The server has too little disk space. Tell a manager."))

    @contextmanager
    def room_for(self, upload_id: str, size: int) -> Iterator[Path]:
        """Where to write what arrives. It counts against the limits before any of it is there."""
        with self.changing(upload_id, "receiving") as upload:
            upload.bytes += size
            self.check_size(upload.bytes, upload.files + 1)
        partial = self.folder(upload) / f".{secrets.token_hex(8)}.partial"
        try:
            yield partial
        except BaseException:
            with suppress(MovedOn), self.changing(upload_id) as upload:
                upload.bytes -= size
            raise
        finally:
            partial.unlink(missing_ok=True)

    def keep(
        self, upload_id: str, name: str, partial: Path, offset: int = 0, size: int | None = None
    ) -> None:
        """Keep a file, or its piece from an `offset` on. Its name begins with the upload's own.

        The file gets that name once it has its `size`. A piece that comes again replaces itself.
        """
        parts = _parts(name)
        with self.changing(upload_id, "receiving") as upload:
            if parts[0] != upload.name:
                raise refusal(
                    name,
                    Message("it is not part of {upload}", upload=upload.name),
                    Message("send one zip or folder"),
                )
            if any(map(is_litter, parts)):
                return
            target = self.folder(upload).joinpath(*parts)
            if size is not None and (offset, size) != (0, partial.stat().st_size):
                pieces = self._pieces(upload, name)
                if not pieces.exists() and target.is_file() and offset:
                    upload.bytes -= partial.stat().st_size  # only the answer to it was lost
                    return
                upload.bytes -= _append(pieces, partial, offset)
                if pieces.stat().st_size < size:
                    return
                partial = pieces
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            if target.is_file():
                upload.bytes -= target.stat().st_size
            else:
                upload.files += 1
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                partial.replace(target)
            except (FileExistsError, NotADirectoryError, IsADirectoryError):
                raise refusal(
                    name, Message("a file and a folder share this name"), Message("rename one")
                ) from None

    def bytes_of(self, upload: Upload, name: str) -> int:
        """How much has arrived of a file that comes in pieces."""
        pieces = self._pieces(upload, name)
        return pieces.stat().st_size if pieces.is_file() else 0

    def _pieces(self, upload: Upload, name: str) -> Path:
        return self.folder(upload) / f".{sha256(name.encode()).hexdigest()[:16]}.pieces"

    def send(self, upload_id: str, *, uses_look: bool = False) -> Upload:
        """Hand it to the gates. From here on it is never lost. `uses_look` answers the question."""
        before = self.get(upload_id)
        folder = self.folder(before)
        if before.state == "receiving" and not (folder / before.name).exists():
            raise refusal(
                before.name, Message("no file has arrived"), Message("choose a zip or a folder")
            )
        is_large = before.is_large or (
            before.state == "receiving" and _is_large(folder / before.name)
        )
        with self.changing(upload_id, "receiving", "confirm") as upload:
            if any(folder.glob(".*.pieces")):
                raise WrongUsage(Message("The file did not arrive whole."))
            upload.is_large = is_large
            upload.is_confirmed = uses_look
            _send(upload)
        return upload

    def answer(self, upload_id: str, answers: Mapping[str, str]) -> None:
        """Have it read again, with some answers to its questions."""
        with self.changing(upload_id, "unclear", "confirm", "rejected") as upload:
            if not upload.questions:
                raise MovedOn(MOVED_ON)
            for question in (each for each in upload.questions if each.id in answers):
                upload.answers[question.id] = question.checked(answers[question.id])
            upload.has_passed = upload.is_confirmed = False
            upload.exit_status = None
            _send(upload)

    def try_again(self, upload_id: str) -> None:
        """Hand one that failed before it was stored to the gates once more."""
        with self.changing(upload_id, "failed") as upload:
            if not (self.folder(upload) / upload.name).exists():
                raise MovedOn(MOVED_ON)
            upload.state = "waiting"
            upload.exit_status = None
            upload.attempts = 0
            upload.message = upload.server_fault = ""

    def refuse(self, upload_id: str, problems: list[Problem], erased: Collection[str]) -> None:
        """Reject one that waits, and delete its files."""
        with self.changing(upload_id) as upload:
            upload.state = "rejected"
            upload.exit_status = Rejected.exit_status
            upload.questions = []
            upload.problems = without_ids(problems, erased)

    def replace_files(self, upload_id: str, folder: Path) -> None:
        """Put a folder in our format in place of the plain files that it was made of."""
        with self.changing(upload_id) as upload:
            old = self.folder(upload) / upload.name
            name = f"{secrets.token_hex(4)}.zip"
            write_zip(self.folder(upload) / name, folder.name, listing(folder))
            upload.name = name
            upload.read_as = upload.about
            upload.options = Options(reason=upload.options.reason, preview=upload.options.preview)
            upload.answers = {}
            upload.kind = ""
        if old.is_dir():
            shutil.rmtree(old)
        else:
            old.unlink()

    def unfinish_checks(self, *, was_killed: bool, lane: str | None = None) -> None:
        """Of one worker, or of all. Only a kill counts against an upload."""
        for upload in (each for each in self.find("checking") if lane in (None, each.lane)):
            with suppress(MovedOn), self.changing(upload.id, "checking") as stopped:
                stopped.state = "waiting"
                stopped.attempts += was_killed

    def cancel(self, upload_id: str) -> None:
        """Forget one that is not stored. Of one that was rejected, only the files go."""
        with self.changing(upload_id) as upload:
            if not upload.can_be_cancelled:
                raise MovedOn(MOVED_ON)
            upload.questions = []
            if upload.state != "rejected":
                upload.state = "cancelled"
                upload.exit_status = 1
                upload.problems = []
                upload.notes = []
                upload.message = upload.server_fault = ""

    def tidy(self) -> None:
        """Remove what was broken off long ago, and what a killed server left."""
        for upload in self.with_files():
            is_old = datetime.fromisoformat(upload.time) < datetime.now(UTC) - ABANDONED_AFTER
            if is_old and upload.state in ("receiving", "unclear", "confirm", "rejected"):
                self.cancel(upload.id)
        folders = list((self.root / UPLOADS).glob("*"))
        needed = {upload.id for upload in self.with_files()}
        for folder in folders:
            if folder.name not in needed:
                shutil.rmtree(folder, ignore_errors=True)

    def forget_cases(self) -> None:
        """After an erasure, drop every text that may name a case."""
        for upload in self.find():
            with self.changing(upload.id) as cleared:
                (self.folder(cleared) / PREVIEW).unlink(missing_ok=True)
                if cleared.state == "unclear":
                    cleared.state = "cancelled"  # nothing can tell whether it holds the case
                elif cleared.state == "confirm" and cleared.options.preview:
                    cleared.has_passed = False
                    _send(cleared)
                cleared.questions = []
                cleared.problems = []
                cleared.notes = []
                cleared.message = ""
                cleared.server_fault = cleared.server_fault and Message(
                    "Its cause was cleared by an erasure."
                )
                if not cleared.has_files:
                    cleared.name = ""
                    cleared.answers = {}
