"""Packages and submissions on their way from a browser or a script into the repository."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import msgspec

from lesionscore.errors import Failure, NotFound, Problem, Rejected, WrongUsage, refusal
from lesionscore.formats import records
from lesionscore.formats.archives import inner_path, write_zip
from lesionscore.formats.files import is_litter, listing
from lesionscore.hosting.accounts import Account
from lesionscore.messages import Message, with_changed_facts
from lesionscore.repository.storage.layout import UPLOADS
from lesionscore.repository.storage.site_database import now, transaction

State = Literal[
    "receiving",  # its files are still arriving
    "waiting",  # all of it is on the disk, and waits for the gates
    "checking",
    "confirm",  # it passed, and would use up a look at a test set
    "rejected",
    "queued",  # it is pushed
    "scoring",
    "scored",
    "failed",
    "replaced",  # by a later push, before it was scored
]
WITH_FILES: tuple[State, ...] = ("receiving", "waiting", "checking", "confirm")
MOST_BYTES = 10 * 10**9
MOST_FILES = 100_000
MOST_UNFINISHED = 5
# In bytes for one part of a path, and in parts.
LONGEST_NAME = 250
DEEPEST = 12
SPARE_DISK = 4  # a push needs room for so many copies
IDLE_SECONDS = 120  # after so long, an upload gives way to a new one
ABANDONED_AFTER = timedelta(days=1)


class TooLarge(Failure):
    """An upload is past a limit of the site."""

    exit_status = 3


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """As those of `push`. Only a manager may give a `reason` or a `team`, or have it sealed."""

    reason: str | None = None
    team: str | None = None
    model: str | None = None
    set: str | None = None
    zip_encoding: str | None = None
    seal: bool = False
    plain: dict[str, Any] = {}  # the options for plain files, as JSON
    source: str | None = None  # where those lie in the upload, if options name further files
    drafted_from: str | None = None  # the hash of the package that a review's draft changes


class Upload(msgspec.Struct, kw_only=True):
    """One upload. `exit_status` is what `push` would have ended with."""

    id: str
    time: str
    sender: Account
    name: str  # of its zip or folder
    options: Options
    state: State = "receiving"
    bytes: int = 0
    files: int = 0
    attempts: int = 0  # the checks that its worker did not outlive
    look: int | None = None
    about_look: list[str] = []  # what its sender is told before that look is used
    is_confirmed: bool = False
    exit_status: int | None = None
    message: str = ""
    problems: list[Problem] = []  # why it was rejected, or which of its cases are invalid
    notes: list[str] = []
    title: str = ""
    result_path: str | None = msgspec.field(default=None, name="unit")  # of a submission
    sha256: str = ""
    place: str = ""  # what it replaces: its model, or the package of its set
    sent_ns: int = 0  # when its sender last decided on it
    server_fault: str = ""  # for managers only, since it may speak of the server's own files

    @property
    def has_files(self) -> bool:
        """One that failed before it was stored keeps them, so that it can be tried again."""
        return self.state in WITH_FILES or (self.state == "failed" and bool(self.exit_status))

    @property
    def is_put_off(self) -> bool:
        """Whether a fault of the server's holds it up."""
        return bool(self.server_fault) and self.state in (
            "waiting",
            "checking",
            "queued",
            "scoring",
        )


def without_ids(problems: Iterable[Problem], erased: Collection[str]) -> list[Problem]:
    """The site keeps a refusal, so it must not hold the id of an erased case."""

    def cleared(text: str) -> str:
        for case in erased:
            text = re.sub(rf"(?<![0-9A-Za-z]){re.escape(case)}(?![0-9A-Za-z])", "…", text)
        return text

    return [
        replace(
            each,
            file=with_changed_facts(each.file, cleared),
            cause=with_changed_facts(each.cause, cleared),
            fix=with_changed_facts(each.fix, cleared),
            case=cleared(each.case),
        )
        for each in problems
    ]


def _parts(name: str) -> list[str]:
    parts = (inner_path(name) or "").split("/")
    is_plain = all(part.isprintable() and 0 < len(part.encode()) <= LONGEST_NAME for part in parts)
    if not is_plain or len(parts) > DEEPEST or parts == ["."]:
        raise refusal(
            ascii(name[:80]), Message("it cannot be the name of a file"), Message("rename the file")
        )
    return parts


class Uploads:
    """The uploads of one clone's site."""

    def __init__(self, root: Path, most_bytes: int = MOST_BYTES) -> None:
        self._root = root
        self.most_bytes = most_bytes

    def folder(self, upload: Upload) -> Path:
        """It holds the zip or the folder, and is deleted once that has met the gates."""
        return self._root / UPLOADS / upload.id

    def find(self, *states: State) -> list[Upload]:
        """Those in some states, or all; oldest first."""
        where = f"WHERE state IN ({', '.join('?' * len(states))})" if states else ""
        with transaction(self._root) as database:
            rows = database.execute(f"SELECT record FROM uploads {where} ORDER BY rowid", states)
            return [records.decode(record, Upload) for (record,) in rows]

    def with_files(self) -> list[Upload]:
        """Those whose files the site still holds."""
        return [upload for upload in self.find(*WITH_FILES, "failed") if upload.has_files]

    def places_taken_since(self, upload: Upload) -> frozenset[str]:
        """The places of the uploads that were sent after this one, and are stored already."""
        later = (each for each in self.find() if each.sent_ns > upload.sent_ns)
        return frozenset(each.place for each in later if each.place)

    def get(self, upload_id: str) -> Upload:
        """Raises `NotFound` if there is none."""
        with transaction(self._root) as database:
            row = database.execute(
                "SELECT record FROM uploads WHERE id = ?", [upload_id]
            ).fetchone()
        if row is None:
            raise NotFound(Message("There is no such upload."))
        return records.decode(row[0], Upload)

    @contextmanager
    def changing(self, upload_id: str, *states: State) -> Iterator[Upload]:
        """An upload that is saved when the block ends. It must be in one of any `states` given."""
        with transaction(self._root, writes=True) as database:
            row = database.execute(
                "SELECT record FROM uploads WHERE id = ?", [upload_id]
            ).fetchone()
            upload = records.decode(row[0], Upload) if row else None
            if upload is None or (states and upload.state not in states):
                raise WrongUsage(Message("This upload has moved on, and can no longer be changed."))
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
        idle = [each for each in unfinished if each.state == "receiving" and self.is_idle(each)]
        for broken_off in idle[: max(len(unfinished) + 1 - MOST_UNFINISHED, 0)]:
            unfinished.remove(broken_off)
            self.cancel(broken_off.id)
        if len(unfinished) >= MOST_UNFINISHED:
            raise Failure(
                Message(
                    "You have {count} uploads that are not finished. Wait for them.",
                    count=len(unfinished),
                )
            )
        upload = Upload(
            id=secrets.token_hex(8), time=now(), sender=sender, name=parts[0], options=options
        )
        with transaction(self._root, writes=True) as database:
            values = upload.id, upload.state, records.encode(upload)
            database.execute("INSERT INTO uploads VALUES (?, ?, ?)", values)
            self.folder(upload).mkdir(parents=True)
        return upload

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
        if shutil.disk_usage(self._root).free < SPARE_DISK * size:
            raise Failure(Message("The server has too little disk space. Tell a manager."))

    def make_room(self, upload_id: str, size: int) -> Path:
        """Count a file against the limits before any of it arrives. Returns where to write it."""
        with self.changing(upload_id, "receiving") as upload:
            upload.bytes = upload.bytes + size
            upload.files = upload.files + 1
            self.check_size(upload.bytes, upload.files)
        return self.folder(upload) / f".{secrets.token_hex(8)}.partial"

    def keep(self, upload_id: str, name: str, partial: Path) -> None:
        """Give a file that has arrived whole its name, which begins with the upload's own."""
        parts = _parts(name)
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        with self.changing(upload_id, "receiving") as upload:
            if parts[0] != upload.name:
                raise refusal(
                    name,
                    Message("it is not part of {upload}", upload=upload.name),
                    Message("send one zip or folder"),
                )
            if not any(map(is_litter, parts)):
                target = self.folder(upload).joinpath(*parts)
                try:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    partial.replace(target)
                except (FileExistsError, NotADirectoryError, IsADirectoryError):
                    raise refusal(
                        name, Message("a file and a folder share this name"), Message("rename one")
                    ) from None

    def send(self, upload_id: str, *, uses_look: bool = False) -> Upload:
        """Hand it to the gates. From here on it is never lost. `uses_look` answers the question."""
        with self.changing(upload_id, "receiving", "confirm") as upload:
            if not (self.folder(upload) / upload.name).exists():
                raise refusal(
                    upload.name, Message("no file has arrived"), Message("choose a zip or a folder")
                )
            upload.state = "waiting"
            upload.is_confirmed = uses_look
            upload.attempts = 0
            upload.sent_ns = time.time_ns()
        return upload

    def try_again(self, upload_id: str) -> None:
        """Hand one that failed before it was stored to the gates once more."""
        with self.changing(upload_id, "failed") as upload:
            if not (self.folder(upload) / upload.name).exists():
                raise WrongUsage(Message("This upload has moved on, and can no longer be changed."))
            upload.state = "waiting"
            upload.exit_status = None
            upload.attempts = 0
            upload.message = upload.server_fault = ""

    def refuse(self, upload_id: str, problems: list[Problem], erased: Collection[str]) -> None:
        """Reject one that waits, and delete its files."""
        with self.changing(upload_id) as upload:
            upload.state = "rejected"
            upload.exit_status = Rejected.exit_status
            upload.problems = without_ids(problems, erased)

    def replace_files(self, upload_id: str, folder: Path) -> None:
        """Put a folder in our format in place of the plain files that it was made of."""
        with self.changing(upload_id) as upload:
            old = self.folder(upload) / upload.name
            name = f"{secrets.token_hex(4)}.zip"
            write_zip(self.folder(upload) / name, folder.name, listing(folder))
            upload.name = name
            upload.options = Options(reason=upload.options.reason)
        if old.is_dir():
            shutil.rmtree(old)
        else:
            old.unlink()

    def unfinish_checks(self, *, was_killed: bool) -> None:
        """A check that was stopped on purpose does not count against its upload."""
        for upload in self.find("checking"):
            with self.changing(upload.id) as stopped:
                stopped.state = "waiting"
                stopped.attempts += was_killed

    def cancel(self, upload_id: str) -> None:
        """Forget one that is not stored: it waits for its files, its sender or a mended server."""
        with transaction(self._root, writes=True) as database:
            row = database.execute(
                "SELECT record FROM uploads WHERE id = ?", [upload_id]
            ).fetchone()
            upload = records.decode(row[0], Upload) if row else None
            is_on_its_way = upload and (
                upload.state == "checking" or (upload.state == "waiting" and not upload.is_put_off)
            )
            if upload is None or not upload.has_files or is_on_its_way:
                raise WrongUsage(Message("This upload has moved on, and can no longer be changed."))
            database.execute("DELETE FROM uploads WHERE id = ?", [upload_id])
        shutil.rmtree(self._root / UPLOADS / upload_id, ignore_errors=True)

    def tidy(self) -> None:
        """Remove what was broken off long ago, and what a killed server left."""
        for upload in self.find("receiving", "confirm"):
            if datetime.fromisoformat(upload.time) < datetime.now(UTC) - ABANDONED_AFTER:
                self.cancel(upload.id)
        folders = list((self._root / UPLOADS).glob("*"))
        needed = {upload.id for upload in self.with_files()}
        for folder in folders:
            if folder.name not in needed:
                shutil.rmtree(folder, ignore_errors=True)

    def forget_cases(self) -> None:
        """After an erasure, drop every text that may name a case."""
        for upload in self.find():
            with self.changing(upload.id) as cleared:
                cleared.problems = []
                cleared.notes = []
                cleared.message = ""
                cleared.server_fault = cleared.server_fault and Message(
                    "Its cause was cleared by an erasure."
                )
                if not cleared.has_files:
                    cleared.name = ""
