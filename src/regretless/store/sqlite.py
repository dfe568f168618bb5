"""The queries of a store in SQLite, whether a file or memory holds it."""

from __future__ import annotations

import contextlib
import sqlite3
import time
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from math import inf, isnan
from typing import Any

from regretless.store import sqlite_rows as rows
from regretless.store.base import (
    END,
    PAGE,
    SNAPSHOTS_KEPT,
    Appended,
    ConflictError,
    DurableStore,
    Erasure,
    HistoryChangedError,
    Outcome,
    Report,
    first_page,
    outcome_for,
)
from regretless.store.columns import COLUMN_PAGE, Page
from regretless.store.records import (
    HELD,
    LEARNED,
    PENDING,
    ROWS,
    DecisionRecord,
    Entry,
    Event,
    Origin,
    Position,
    compressed,
    expanded,
    new_mark,
    unlabelled,
)
from regretless.store.sqlite_rows import IS_CONTROL, Facts, verified, with_checksum

MOST_VALUES = 900
"""In one statement. Some builds of SQLite take no more than 999."""
DECISIONS = "SELECT facts, token, offer, key, replaces, checksum FROM decisions"
AT_STAGE = f"INDEXED BY unlearned WHERE stage < {LEARNED} AND stage = ?"


class SQLiteStore(DurableStore):
    """A subclass connects, and keeps other writers out of a transaction."""

    database: sqlite3.Connection

    def _rows(self, query: str, *values: Any) -> list[tuple[Any, ...]]:
        return list(map(verified, self.database.execute(query, values).fetchall()))

    def _among(self, query: str, values: Sequence[Any]) -> Iterator[Any]:
        """Run a statement that has {} for a list of values."""
        for start in range(0, len(values), MOST_VALUES):
            some = values[start : start + MOST_VALUES]
            yield from self.database.execute(query.format(",".join("?" * len(some))), some).fetchall()

    def origin(self) -> tuple[Origin, Position]:
        agents, starts = (
            self._rows("SELECT * FROM agent"),
            self._rows("SELECT * FROM events WHERE number = 0"),
        )
        if not (agents and starts):
            raise sqlite3.DatabaseError("its settings are missing")
        return Origin.from_row(*agents[0]), Entry(*starts[0]).position

    def events_after(self, seen: Position) -> list[Entry]:
        query = """SELECT * FROM events WHERE number >= max(?, (SELECT coalesce(max(event), 0) FROM summary))
            ORDER BY number"""
        with contextlib.closing(self.database.execute(query, (seen.number,))) as found:
            entries = map(Entry._make, map(verified, found))
            if not (first := next(entries, None)) or first.position != seen:
                raise HistoryChangedError
            page = first_page(entries)
        if page and page[-1].number != seen.number + len(page):
            raise sqlite3.DatabaseError(f"an event after {seen.number} is missing")
        return page

    def _control_entries(self) -> list[Entry]:
        return list(map(Entry._make, self._rows(f"SELECT * FROM events WHERE {IS_CONTROL} ORDER BY number")))

    def append(
        self, seen: Position, event: Event, made: Sequence[DecisionRecord] = (), learned: Sequence[int] = ()
    ) -> Appended:
        entry = Entry(seen.number + 1, new_mark(), event.kind, event.body())
        rows.write_events(self.database, [entry])
        self._write_decisions(entry.number, made, learned)
        return entry.number, [entry]

    def _write_decisions(self, event: int, made: Sequence[DecisionRecord], learned: Sequence[int]) -> None:
        if made:
            rows.write_decisions(self.database, made, event * ROWS)
        if learned:
            self._put((*each[:8], LEARNED, each.has_context) for each in self._facts(learned))

    def snapshot(self, maker: str, after: int) -> tuple[Position, str] | None:
        found = self._rows("SELECT * FROM snapshots WHERE maker = ? AND event > ?", maker, after)
        return (Position(*found[0][1:3]), expanded(found[0][3]).decode()) if found else None

    def save_snapshot(self, maker: str, position: Position, state: str) -> None:
        self.database.execute(
            """DELETE FROM snapshots WHERE maker NOT IN (
                SELECT maker FROM snapshots WHERE maker != ? ORDER BY event DESC LIMIT ?)""",
            (maker, SNAPSHOTS_KEPT - 1),
        )
        row = with_checksum((maker, *position, compressed(state)))
        self.database.execute("INSERT INTO snapshots VALUES (?,?,?,?,?)", row)

    def _facts(self, numbers: Sequence[int]) -> list[Facts]:
        query = "SELECT facts FROM decisions WHERE number IN ({})"
        return rows.unpacked(list(self._among(query, numbers)))

    def _put(self, changed: Iterable[tuple[Any, ...]]) -> None:
        """Store the fields of `Facts`."""
        self.database.executemany(
            "UPDATE decisions SET stage = ?, is_late = ?, facts = ? WHERE number = ?",
            [(each[8], int(not isnan(each[4])), rows.packed(*each), each[0]) for each in changed],
        )

    def _with_contexts(self, found: Iterable[tuple[Any, ...]]) -> list[DecisionRecord]:
        facts = rows.unpacked(found := list(found))
        numbers = [each.number for each in facts if each.has_context]
        contexts = dict(map(verified, self._among("SELECT * FROM contexts WHERE number IN ({})", numbers)))
        return list(map(rows.decision_of, facts, found, [contexts.get(each.number) for each in facts]))

    def lookup(self, numbers: Sequence[int]) -> list[DecisionRecord | None]:
        found = self._with_contexts(self._among(f"{DECISIONS} WHERE number IN ({{}})", list(set(numbers))))
        return list(map({each.number: each for each in found}.get, numbers))

    def decisions_of(self, keys: Sequence[str]) -> list[DecisionRecord]:
        return self._with_contexts(
            self._among(f"{DECISIONS} WHERE key IN ({{}}) ORDER BY key, replaces", keys)
        )

    def decisions_after(self, number: int) -> list[DecisionRecord]:
        query = f"{DECISIONS} WHERE number > ? ORDER BY number LIMIT {PAGE}"
        return self._with_contexts(self.database.execute(query, (number,)))

    def columns_after(self, number: int) -> Page:
        query = f"""SELECT count(*), CAST(group_concat(facts, '') AS BLOB), group_concat(offer, ' ')
            FROM decisions WHERE number > :after AND number < ifnull((
                SELECT number FROM decisions WHERE number > :after ORDER BY number LIMIT {COLUMN_PAGE}, 1
            ), {END})"""
        count, facts, sets = self.database.execute(query, {"after": number}).fetchone()
        return Page(rows.as_array(facts or b"", count), sets or "")

    def at_stage(
        self, stage: int, after: int = 0, before: int = END, limit: int = PAGE
    ) -> list[DecisionRecord]:
        query = (
            f"SELECT facts FROM decisions {AT_STAGE} AND number > ? AND number < ? ORDER BY number LIMIT ?"
        )
        found = rows.unpacked(self.database.execute(query, (stage, after, before, limit)).fetchall())
        return [
            unlabelled(number, made, arm, chance, slot, reward if stage == HELD else None, expired)
            for number, made, chance, reward, _, arm, slot, expired, _, _ in found
        ]

    def passed_over(self) -> int:
        query = f"""SELECT count(*) FROM decisions {AT_STAGE} AND number < (
            SELECT number FROM decisions WHERE stage = {LEARNED} ORDER BY number DESC LIMIT 1)"""
        return int(self.database.execute(query, (PENDING,)).fetchone()[0])

    def settle(self, reports: Sequence[Report], made_after: float) -> list[Outcome]:
        query = "SELECT facts, number, token FROM decisions WHERE number IN ({})"
        stored = list(self._among(query, [each[0] for each in reports]))
        found = dict(zip([row[1:] for row in stored], rows.unpacked(stored), strict=True))
        outcomes: list[Outcome] = []
        changed: list[tuple[Any, ...]] = []
        for number, token, reward in reports:
            if not (facts := found.get((number, token))):
                outcomes.append("unknown")
                continue
            outcomes.append(outcome_for(facts.stage, facts.expired, facts.late, facts.time <= made_after))
            if outcomes[-1] == "taken":
                changed.append((*facts[:3], reward, *facts[4:8], HELD, facts.has_context))
            elif outcomes[-1] == "late":
                changed.append(facts._replace(late=reward))
        if "unknown" not in outcomes:
            self._put(changed)
        return outcomes

    def late_counts(self) -> dict[int, int]:
        late = self.database.execute("SELECT facts FROM decisions WHERE is_late").fetchall()
        return Counter(each.arm for each in rows.unpacked(late))

    def _next_time_by(self, number: int, now: float) -> float:
        later = self.database.execute(
            "SELECT facts FROM decisions WHERE number > ? ORDER BY number", (number,)
        )
        return next((made for row in later if (made := rows.unpacked([row])[0].time) <= now), inf)

    def expire_these(self, numbers: Sequence[int], reward: float) -> int:
        pending = [each for each in self._facts(numbers) if each.stage == PENDING]
        self._put(each._replace(reward=reward, expired=1, stage=HELD) for each in pending)
        return len(pending)

    def summary(self) -> tuple[Position, str] | None:
        found = self._rows("SELECT * FROM summary")
        return (Position(*found[0][:2]), expanded(found[0][2]).decode()) if found else None

    def _delete(self, numbers: Sequence[int]) -> None:
        for table in ("decisions", "contexts"):
            self.database.executemany(f"DELETE FROM {table} WHERE number = ?", zip(numbers))

    def prune(self, position: Position, summary: str, decisions: Sequence[int], earlier: int) -> None:
        if self.database.execute("SELECT coalesce(max(event), 0) FROM summary").fetchone()[0] != earlier:
            raise ConflictError
        self._delete(decisions)
        self.database.execute("DELETE FROM snapshots WHERE event < ?", (position.number,))
        query = f"DELETE FROM events WHERE number > 0 AND number <= ? AND NOT {IS_CONTROL}"
        self.database.execute(query, (position.number,))
        last = with_checksum(Entry(*position, "skip", b"{}"))
        self.database.execute("INSERT OR IGNORE INTO events VALUES (?,?,?,?,?)", last)
        rows.write_summary(self.database, *position, compressed(summary))

    def _other_contexts(self, keys: Collection[str]) -> Iterator[bytes]:
        query = """SELECT key, context FROM contexts JOIN decisions USING (number) UNION ALL
            SELECT NULL, body FROM events WHERE kind IN ('select', 'update', 'warm')"""
        return (expanded(data) for key, data in self.database.execute(query) if key not in keys)

    def _anonymise(self, keys: Sequence[str]) -> None:
        found = self.decisions_of(keys)
        self._delete([each.number for each in found])
        rows.write_decisions(
            self.database, [each._replace(key=None, replaces=0, context=None) for each in found]
        )

    def forget(self, seen: Position, event: Event, erasure: Erasure) -> Appended:
        self._anonymise(erasure.keys)
        bodies = {number: each.body() for number, each in erasure.events}
        edited = [
            each._replace(body=bodies[each.number])
            for each in self._control_entries()
            if each.number in bodies
        ]
        rows.write_events(self.database, edited)
        if erasure.summary is not None and (stored := self.summary()):
            rows.write_summary(self.database, *stored[0], compressed(erasure.summary))
        self.database.execute("DELETE FROM snapshots")
        return self.append(seen, event)


class TemporaryStore(SQLiteStore):
    """A copy of an agent, only for reading."""

    def __init__(self, fill: Callable[[sqlite3.Connection], None]) -> None:
        began, self.database = time.monotonic(), sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self.database.close).atexit = False
        with self.database:
            fill(self.database)
        self._fresh_until = began + 10 * (time.monotonic() - began)

    @property
    def is_fresh(self) -> bool:
        """Whether it is too soon to copy again. A reader of a large agent would do nothing else."""
        return time.monotonic() < self._fresh_until
