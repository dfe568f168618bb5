"""An agent's history in PostgreSQL, which many machines and many agents can share.

Each write is one statement, so no client ever holds a lock. Writers commit side by side, each under the
first event number that is free, and a reader takes events only as far as they have no gap. A gap is a commit
in progress or one that failed; inserting a "skip" event waits for the first kind and closes the second.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from math import inf
from typing import Any

from regretless.store.base import PAGE, PAGE_BYTES, Appended, ConflictError, HistoryChangedError, first_page
from regretless.store.postgres_connection import Connection, ConnectionLostError
from regretless.store.postgres_tables import EVENTS, columns_of
from regretless.store.records import CHOICES, CONTROLS, DecisionRecord, Entry, Event, Position, new_mark

MOST_BEHIND = 100
"""A choice is never made from a memory that lacks more of the events before it than this."""
CONTENDED_FOR = 1.0
"""The seconds after meeting another writer for which a worker expects to meet more."""

EVENTS_FROM = "SELECT number, mark, kind, body FROM regretless_events_from_3(%s, %s, %s, %s)"
APPEND = f"SELECT regretless_append_3({', '.join(['%s'] * 19)})"
FULL, OUT_OF_DATE = 0, -1


def as_far_as_a_gap(entries: Sequence[Entry], first: int) -> list[Entry]:
    """Return the entries that are numbered one after another from the first."""
    return [entry for expected, entry in enumerate(entries, first) if entry.number == expected]


class History:
    """Reads and appends one agent's events."""

    def __init__(self, connection: Connection, agent: int) -> None:
        self._connection, self._agent = connection, agent
        self.contended_until = -inf

    def entries(self, clause: str, *values: Any) -> list[Entry]:
        """Return the events that meet a condition."""
        return list(
            map(
                Entry._make, self._connection.rows(f"{EVENTS} AND {clause}", self._agent, *values, often=True)
            )
        )

    def _from(self, seen: Position, count: int) -> list[Entry]:
        entries = list(
            map(
                Entry._make,
                self._connection.rows(EVENTS_FROM, self._agent, seen.number, count, PAGE_BYTES, often=True),
            )
        )
        if not entries or entries[0].position != seen:
            raise HistoryChangedError
        return entries

    def _close_gaps(self, after: int, last: int) -> None:
        """Make sure that nothing more can be stored under these numbers."""
        self._connection.rows(
            """INSERT INTO regretless_events_3 SELECT %s, number, %s, 'skip', '{}' FROM generate_series(
                greatest(%s::bigint, (SELECT event FROM regretless_summaries_3 WHERE agent = %s)), %s::bigint
            ) AS number ON CONFLICT DO NOTHING""",
            *(self._agent, new_mark(), after + 1, self._agent, last),
            writes=True,
        )

    def after(self, seen: Position) -> list[Entry]:
        """Do as `Store.events_after`."""
        entries = self._from(seen, PAGE + 1)
        if (count := entries[-1].number - seen.number + 1) > len(entries):
            self._close_gaps(as_far_as_a_gap(entries, seen.number)[-1].number, entries[-1].number)
            entries = self._from(seen, count)
        return first_page(entries[1:])

    def append(
        self,
        seen: Position,
        event: Event,
        made: Sequence[DecisionRecord] = (),
        learned: Sequence[int] = (),
        statement: str = APPEND,
        more_values: Sequence[Any] = (),
    ) -> Appended:
        """Do as `Store.append`, by a statement that begins with APPEND."""
        # A choice with no seed of its own is valid only straight after the memory that it came from.
        exact = event.kind in CHOICES and event.seed is None
        last = seen.number + (1 if exact else MOST_BEHIND)
        entry = Entry(0, new_mark(), event.kind, event.body())
        decisions = columns_of(made)[1:11] if made else [None] * 10
        values = *entry[1:], event.kind in CONTROLS, list(learned) or None, *decisions, *more_values
        while (number := self._try_to_append(statement, seen, last, values)) == FULL:
            if exact or (event.kind in CHOICES and len(event.arms) == 1):
                break
            # Others wrote much while this event was prepared, and would do so again if it started over.
            latest = self.entries("true ORDER BY number DESC LIMIT 1")[0].number
            self._close_gaps(seen.number, latest)
            last = latest + MOST_BEHIND
        if number == seen.number + 1:
            return number, [Entry(number, *entry[1:])]
        self.contended_until = time.monotonic() + CONTENDED_FOR
        if number in (FULL, OUT_OF_DATE):
            raise ConflictError
        return number, self._news(seen) if number - seen.number > MOST_BEHIND // 2 else []

    def _news(self, seen: Position) -> list[Entry]:
        """Return some of the next events. It waits for none, and never fails a call that is done."""
        with contextlib.suppress(OSError, HistoryChangedError):
            return as_far_as_a_gap(self._from(seen, PAGE), seen.number)[1:]
        return []

    def _try_to_append(self, statement: str, seen: Position, last: int, values: tuple[Any, ...]) -> int:
        try:
            [(number,)] = self._connection.once(
                statement, self._agent, *seen, last, *values, writes=True, often=statement is APPEND
            )
            self._connection.lost_write = False
            return int(number)
        except ConflictError:  # the same key, or another change to the arms or settings
            return OUT_OF_DATE
        except ConnectionLostError:
            pass
        # The statement may have run, or may be running still. Taking its numbers settles which.
        if [each.position for each in self.entries("number = %s", seen.number)] == [seen]:
            self._close_gaps(seen.number, last)
        ours = self.entries("number > %s AND number <= %s AND mark = %s", seen.number, last, values[0])
        self._connection.lost_write = not ours
        return ours[0].number if ours else FULL
