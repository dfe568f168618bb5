"""Opening, making and migrating SQLite files."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path, PurePath
from urllib.parse import quote_from_bytes

from regretless.base.errors import InputError
from regretless.store import format_1, format_2
from regretless.store.base import BUSY_TIMEOUT
from regretless.store.locks import FileLock
from regretless.store.records import FORMAT
from regretless.store.sqlite_rows import require_tables, write_agent

MACHINE_FAULTS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_TOOBIG,
}


def error_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def explain(path: Path, error: BaseException | None, outcome: str = "the call did not take effect") -> None:
    """If an error is SQLite's, raise one that names the file and says whose fault it is."""
    if isinstance(error, sqlite3.DatabaseError | UnicodeDecodeError):
        if error_code(error) in MACHINE_FAULTS:
            raise OSError(f"cannot use {path}: {error}; {outcome}") from None
        raise InputError(
            f"{path} is damaged, or is not an agent's file ({error}); restore it from a backup"
        ) from None


def file_uri(path: PurePath) -> str:
    """Spell a path for SQLite, which takes a Windows share's server only as part of the path."""
    return "file:///" + quote_from_bytes(os.fsencode(path.as_posix())).removeprefix("/")


def connect(path: Path | None, options: str = "mode=rw") -> sqlite3.Connection:
    """Open a file, or else a temporary database, and leave transactions to the caller."""
    address = f"{file_uri(path)}?{options}" if path else ""
    return sqlite3.connect(
        address, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False, uri=True
    )


def make_private(path: Path) -> None:
    """Make an empty file that only its owner can read, unless there is one. Its journals will be alike."""
    with contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)


def make_durable(database: sqlite3.Connection) -> None:
    """Have each commit reach the disk before it returns."""
    database.execute("PRAGMA synchronous = EXTRA")  # FULL would not wait for the journal's removal
    database.execute("PRAGMA fullfsync = ON")  # without it, macOS leaves writes in the drive's cache
    database.execute("PRAGMA journal_mode = DELETE")
    database.execute("PRAGMA secure_delete = ON")


@contextlib.contextmanager
def creating(path: Path) -> Iterator[sqlite3.Connection]:
    """Open one transaction on a file that may not exist yet."""
    make_private(path)
    lock = FileLock(path)
    try:
        lock.acquire()
        with contextlib.closing(connect(path)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                database.execute("PRAGMA page_size = 1024")  # a commit writes a few pages, mostly unchanged
                make_durable(database)
            database.execute("BEGIN IMMEDIATE")
            with database:
                yield database
    except sqlite3.DatabaseError as error:
        explain(path, error)
    finally:
        lock.release()


def migrate(database: sqlite3.Connection) -> None:
    """Rewrite the tables of an earlier format in one transaction, checking every row."""
    database.execute("BEGIN IMMEDIATE")
    with database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == FORMAT:
            return
        reader = format_1 if version == 1 else format_2
        require_tables(database, reader.SCHEMA)
        names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        for index in names & {"controls", "pending", "held", "keys"}:
            database.execute(f"DROP INDEX {index}")
        tables = names & {"agent", "events", "snapshot", "snapshots", "decisions"}
        for table in tables:
            database.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
        old = reader.in_file(database)
        write_agent(database, old.origin, old.entries(), old.decisions())
        for table in tables:
            database.execute(f"DROP TABLE old_{table}")
