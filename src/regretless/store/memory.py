"""The store of an `Agent`, which lasts as long as its process."""

from __future__ import annotations

import sqlite3
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from regretless.store.base import Appended, Erasure
from regretless.store.records import PENDING, DecisionRecord, Entry, Event, Origin, Position
from regretless.store.sqlite import DECISIONS, SQLiteStore
from regretless.store.sqlite_rows import write_agent


class Counts(NamedTuple):
    """What a transaction can change outside the database."""

    last: int = 0
    kept: int = 0
    forgotten: int = 0
    unanswered: int = 0
    """How many of the removed decisions were pending."""


class MemoryStore(SQLiteStore):
    """Keeps decisions. It numbers events and drops them, since its one agent has applied them already."""

    path = "memory"

    def __init__(self) -> None:
        self._counts = self._committed = Counts()
        self._database: sqlite3.Connection | None = None

    @property
    def last(self) -> int:
        """The number of the last event that was committed."""
        return self._committed.last

    @property
    def kept(self) -> int:
        """How many decisions it holds."""
        return self._counts.kept

    @property
    def forgotten(self) -> int:
        """The number of the latest decision that was removed."""
        return self._counts.forgotten

    def create(self, origin: Origin) -> None:
        self._origin, self.secret = origin, origin.secret

    def _connect(self) -> sqlite3.Connection:
        # The driver begins a transaction before the first change.
        database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, database.close).atexit = False
        database.execute("PRAGMA secure_delete = ON")
        return database

    @property
    def database(self) -> sqlite3.Connection:  # type: ignore[override]
        """Made on first use, which never comes for an agent that only selects and updates."""
        if not self._database:
            with self._connect() as database:
                write_agent(database, self._origin, [Entry(0, 0, "start", b"{}")])
            self._database = database
        return self._database

    def _begin(self, *, writing: bool) -> None:
        self.close()
        self._counts = Counts(*self._committed)

    def _commit(self) -> None:
        # One assignment decides, so that Ctrl-C cannot part the counts from the database.
        self._committed = self._counts

    def _end(self, error: BaseException | None) -> None:
        self.close()

    def close(self) -> None:
        """End any transaction. The decisions stay."""
        if self._database and self._database.in_transaction:
            (self._database.commit if self._counts is self._committed else self._database.rollback)()
        self._counts = self._committed

    def append(
        self, seen: Position, event: Event, made: Sequence[DecisionRecord] = (), learned: Sequence[int] = ()
    ) -> Appended:
        self._write_decisions(seen.number + 1, made, learned)
        self._counts = Counts(seen.number + 1, self._counts.kept + len(made), *self._counts[2:])
        return seen.number + 1, []

    def forget(self, seen: Position, event: Event, erasure: Erasure) -> Appended:
        self._anonymise(erasure.keys)
        return self.append(seen, event)

    def oldest(self, count: int) -> list[DecisionRecord]:
        """Return the first decisions."""
        return self._with_contexts(self.database.execute(f"{DECISIONS} ORDER BY number LIMIT ?", (count,)))

    def remove(self, numbers: Sequence[int]) -> None:
        """Let go of some decisions."""
        stages, (last, kept, forgotten, unanswered) = (
            [each.stage for each in self._facts(numbers)],
            self._counts,
        )
        self._delete(numbers)
        self._counts = Counts(
            last, kept - len(stages), max([forgotten, *numbers]), unanswered + stages.count(PENDING)
        )

    def passed_over(self) -> int:
        return super().passed_over() + self._counts.unanswered

    def __getstate__(self) -> tuple[Any, ...]:
        return (
            self._origin,
            tuple(self._committed),
            list(map(tuple, self.oldest(self.kept))) if self.kept else [],
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        origin, counts, decisions = state
        self._counts = self._committed = Counts(*counts)
        self._database = None
        self.create(origin)
        self._write_decisions(0, list(map(DecisionRecord._make, decisions)), ())
        self.close()
