"""The site's own records, in one SQLite file. Git and DVC remain the record of data and scores."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from lesionscore.errors import Failure
from lesionscore.formats.files import write_atomically
from lesionscore.messages import Message
from lesionscore.repository.storage.layout import SITE, SITE_DATABASE

# Format 2 added `readings`. In an upload: options for plain files, and messages with their facts.
FORMAT = 2
PATIENCE_SECONDS = 60
TABLES = (
    "secrets (name TEXT PRIMARY KEY, value TEXT)",
    "accounts (name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT, team TEXT, password_hash TEXT)",
    "tokens (hash TEXT PRIMARY KEY, account TEXT)",
    "sessions (hash TEXT PRIMARY KEY, account TEXT, expires TEXT)",
    "uploads (id TEXT PRIMARY KEY, state TEXT, record BLOB)",
    "readings (owner TEXT, track TEXT, kind TEXT, record BLOB, PRIMARY KEY (owner, track, kind))",
    "queues (id INTEGER PRIMARY KEY AUTOINCREMENT, record BLOB)",
    "items (queue INTEGER, number INTEGER, record BLOB, shapes BLOB, PRIMARY KEY (queue, number))",
    "answers (id INTEGER PRIMARY KEY AUTOINCREMENT, queue INTEGER, item INTEGER, record BLOB)",
)


def now() -> str:
    """The time, as the ledger writes it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def has_site(root: Path) -> bool:
    """Whether this clone has ever had an account or a review."""
    return (root / SITE_DATABASE).is_file()


@contextmanager
def transaction(root: Path, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
    """All that the block writes is on the disk when it ends, or none of it is."""
    path = root / SITE_DATABASE
    if not path.exists():
        (root / SITE).mkdir(0o700, exist_ok=True)
        # Neither Git nor DVC may ever take a file in here for one of their own.
        for name in (".gitignore", ".dvcignore"):
            write_atomically(root / SITE / name, "*\n")
    try:
        with closing(
            sqlite3.connect(path, timeout=PATIENCE_SECONDS, isolation_level=None)
        ) as connection:
            connection.execute("PRAGMA secure_delete = ON")  # what is erased leaves the file
            _check_format(connection)
            with connection:
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield connection
    except sqlite3.DatabaseError as error:
        raise Failure(
            Message(
                "{site_database} cannot be used: {error}. Check the disk, or restore it from a "
                "backup.",
                site_database=SITE_DATABASE,
                error=error,
            )
        ) from None


def secret(root: Path, name: str) -> str:
    """A key of this site's own. It is made when it is first needed."""
    with transaction(root, writes=True) as database:
        database.execute(
            "INSERT OR IGNORE INTO secrets VALUES (?, ?)", [name, secrets.token_hex(32)]
        )
        select = "SELECT value FROM secrets WHERE name = ?"
        return str(database.execute(select, [name]).fetchone()[0])


def _check_format(connection: sqlite3.Connection) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise Failure(
            Message(
                "A later lesionscore wrote {site_database}. Upgrade lesionscore.",
                site_database=SITE_DATABASE,
            )
        )
    if version < FORMAT:
        tables = "".join(f"CREATE TABLE IF NOT EXISTS {table};" for table in TABLES)
        connection.executescript(f"BEGIN IMMEDIATE;{tables}PRAGMA user_version={FORMAT};COMMIT;")
