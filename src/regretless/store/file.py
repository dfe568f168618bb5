"""The store in a SQLite file, which the processes of one machine can share.

It uses a rollback journal, not a write-ahead log: between calls the file is the whole agent, and no lock or
other file stands between a commit and the next reader.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from regretless.base.errors import InputError
from regretless.store.base import Appended, Erasure
from regretless.store.locks import FileLock
from regretless.store.records import FORMAT, Entry, Event, Origin, Position, new_mark
from regretless.store.sqlite import SQLiteStore
from regretless.store.sqlite_files import (
    connect,
    creating,
    error_code,
    explain,
    make_durable,
    make_private,
    migrate,
)
from regretless.store.sqlite_rows import APPLICATION_ID, SCHEMA, require_tables, write_agent

LARGEST_CHECKED = 2**25
"""A larger file's structure is not checked on opening, which would keep the writers waiting."""


class Copied(NamedTuple):
    """When a migrated copy was made of a file of an earlier format."""

    stamp: list[tuple[int, int]]
    fresh_until: float
    """Until then it is not made again, or a reader of a busy file would do nothing else."""


class FileStore(SQLiteStore):
    """Connects when it is first used, and changes no byte of the file until it is asked to write."""

    def __init__(self, path: Path) -> None:
        self.path: Path = path
        self._closer: weakref.finalize[[], FileStore] | None = None
        self._start: Position | None = None
        self._checked = self._writable = False
        self._lock, self._has_removed = FileLock(path), False
        self._copied: Copied | None = None
        """Set while `database` is such a copy."""

    def __str__(self) -> str:
        return str(self.path)

    def _is_empty(self) -> bool:
        return not self.path.exists() or self.path.stat().st_size == 0

    def is_blank(self) -> bool:
        # A crash while the file was being made leaves a journal, which empties the file again.
        return self._is_empty() or Path(f"{self.path}-journal").exists()

    def create(self, origin: Origin) -> None:
        with creating(self.path) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                write_agent(database, origin, [Entry(0, new_mark(), "start", b"{}")])

    def origin(self) -> tuple[Origin, Position]:
        origin, start = super().origin()
        if self._start not in (None, start):
            raise InputError(f"{self.path} is another agent's file, which has taken its place; open it anew")
        self._start, self.secret = start, origin.secret
        return origin, start

    def _begin(self, *, writing: bool) -> None:
        self._end(None)  # Ctrl-C may have cut the last transaction short
        if self._closer:
            self._require_same_file()
        elif self._is_empty():
            raise InputError(
                f"there is no agent at {self.path}; make one with DurableAgent(path, rule, arms)"
            )
        self._lock.acquire()
        try:
            if self._is_outdated():
                self._disconnect()
            if not self._closer:
                self._open()
            if writing and not self._writable:
                self._open_for_writing()
        except BaseException:
            self._disconnect()
            raise
        self.database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")

    def _commit(self) -> None:
        self.database.execute("COMMIT")
        try:
            # This shrinks the file, and clears the copies of a row that moving it between pages has left.
            if self._has_removed:
                self.database.execute("VACUUM")
        except sqlite3.DatabaseError as error:
            explain(self.path, error, "the call took effect, but the file could not be rewritten afterwards")
        self._require_same_file()

    def _end(self, error: BaseException | None) -> None:
        try:
            if self._closer:
                self.database.rollback()  # nothing, after a commit
        finally:
            self._has_removed = False
            self._lock.release()
        explain(self.path, error)

    def prune(self, position: Position, summary: str, decisions: Sequence[int], earlier: int) -> None:
        super().prune(position, summary, decisions, earlier)
        self._has_removed = True

    def forget(self, seen: Position, event: Event, erasure: Erasure) -> Appended:
        self._has_removed = True
        return super().forget(seen, event, erasure)

    def _is_outdated(self) -> bool:
        """Tell whether a copied file has changed, or another program has given ours a write-ahead log."""
        if not self._copied:
            return self._has_log()
        is_migrated = int.from_bytes(self._header()[60:64]) >= FORMAT
        is_due = is_migrated or time.monotonic() > self._copied.fresh_until
        return is_due and self._copied.stamp != self._stamp()

    def _require_same_file(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(self.path.stat(), self._file):
                return
        self._disconnect()
        raise OSError(
            f"{self.path} was deleted or replaced while it was open, so this call is not in it; "
            "the next call opens whatever is there"
        )

    def _stamp(self) -> list[tuple[int, int]]:
        found = [each.stat() for each in (self.path, Path(f"{self.path}-wal")) if each.exists()]
        return [(each.st_size, each.st_mtime_ns) for each in found if each.st_size]

    def _use(self, database: sqlite3.Connection) -> None:
        self._disconnect()
        self.database, self._closer = database, weakref.finalize(self, database.close)
        self._closer.atexit = False  # another thread, or the user's own exit handler, may be using it

    def _open(self) -> None:
        """Connect for reading, if the file is a sound agent's."""
        self._file = self.path.stat()
        self._use(connect(self.path, self._reading_options()))
        self.database.execute("BEGIN")
        if self._pragma("application_id") != APPLICATION_ID:
            raise InputError(f"{self.path} is not an agent's file; give another path")
        if (version := self._pragma("user_version")) > FORMAT:
            raise InputError(
                f"{self.path} has format {version}, and this release reads {FORMAT}; upgrade regretless"
            )
        unchecked = not self._checked and self._file.st_size <= LARGEST_CHECKED
        if unchecked and (verdict := self.database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))
        self._checked = True
        if version < FORMAT:
            self._use_copy()
        require_tables(self.database, SCHEMA)
        self.origin()
        self.database.rollback()

    def _use_copy(self) -> None:
        """Read a file of an earlier format without changing it."""
        began, stamp, copy = time.monotonic(), self._stamp(), connect(None)
        self.database.backup(copy)
        self._use(copy)
        self._lock.release()
        migrate(copy)
        self._lock.acquire()
        self._copied = Copied(stamp, began + 10 * (time.monotonic() - began))

    def _reading_options(self) -> str:
        # Format 1 has a write-ahead log. A writable connection would fold an existing one into the file,
        # and a read-only one would leave a new one behind, or fail where it cannot make one.
        if Path(f"{self.path}-wal").exists():
            return "mode=ro"
        if os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK):
            return "mode=rw"
        return "immutable=1" if self._has_log() else "mode=ro"

    def _header(self) -> bytes:
        with self.path.open("rb", buffering=0) as file:
            return file.read(100)

    def _has_log(self) -> bool:
        """Tell whether the file is in write-ahead mode."""
        return self._header()[18:19] == b"\2"

    def _open_for_writing(self) -> None:
        self._use(connect(self.path))
        try:
            make_durable(self.database)
        except sqlite3.OperationalError as error:
            if error_code(error) != sqlite3.SQLITE_BUSY:
                raise
            raise OSError(
                f"cannot write to {self.path} while another program has it open with a write-ahead log, as "
                "regretless 0.1.0 does; stop that program. The call did not take effect"
            ) from None
        if self._pragma("user_version") < FORMAT:
            migrate(self.database)
            self.database.execute("VACUUM")
        self.origin()
        self._writable = True

    def _pragma(self, name: str) -> int:
        return int(self.database.execute(f"PRAGMA {name}").fetchone()[0])

    def backup(self, path: Path) -> None:
        make_private(path)
        with self.transaction(writing=False), contextlib.closing(connect(path)) as copy:
            self.database.backup(copy)
            make_durable(copy)

    def _disconnect(self) -> None:
        if self._closer:
            self.database.close()
            self._closer.detach()
        self._closer, self._copied, self._writable = None, None, False

    def close(self) -> None:
        try:
            self._disconnect()
        finally:
            self._lock.release()
