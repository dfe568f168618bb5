"""Reads an agent of format 2, which release 0.2.0 wrote, and restates an earlier format's history."""

from __future__ import annotations

import functools
import json
import sqlite3
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from regretless.store.records import (
    ROWS,
    DecisionRecord,
    Entry,
    Event,
    Origin,
    Position,
    compressed,
    pack_arms,
    to_json,
    unpack_all,
)
from regretless.store.sqlite_rows import verified

SCHEMA = (
    """CREATE TABLE agent (
        settings TEXT NOT NULL, arms TEXT NOT NULL, secret TEXT NOT NULL, checksum INTEGER NOT NULL)""",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, mark INTEGER NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
        checksum INTEGER NOT NULL)""",
    """CREATE TABLE decisions (
        number INTEGER PRIMARY KEY, token TEXT NOT NULL, time REAL NOT NULL, arm INTEGER NOT NULL,
        probability REAL NOT NULL, offered TEXT, available TEXT, context TEXT, key TEXT,
        replaces INTEGER NOT NULL, reward REAL, expired INTEGER NOT NULL, learned INTEGER NOT NULL,
        checksum INTEGER NOT NULL)""",
)


class OldAgent(NamedTuple):
    """An agent of an earlier format."""

    origin: Origin
    history: Iterable[tuple[Position, Event]]
    decisions: Callable[[], Iterator[DecisionRecord]]
    """Reads them from the beginning."""

    def entries(self) -> Iterator[Entry]:
        """Yield the history, with the decisions' numbers in place of copies of their contexts."""
        decisions, unmatched = self.decisions(), Unmatched()
        for position, event in self.history:
            if event.kind == "decide":
                if not (decision := next(decisions, None)):
                    raise sqlite3.DatabaseError(f"the decision of event {position.number} is missing")
                unmatched.add(decision)
                event = event._replace(decisions=[decision.number])
            elif event.kind == "report":
                event = event._replace(decisions=unmatched.taken_by(event))
            yield Entry(*position, event.kind, event.body())


class Unmatched:
    """Learned decisions whose "report" event is still to come. It had their facts, but not their numbers."""

    def __init__(self) -> None:
        self._alike: defaultdict[tuple[Any, ...], deque[tuple[int, float]]] = defaultdict(deque)

    def add(self, decision: DecisionRecord) -> None:
        """Await a decision's report, if it has one."""
        if decision.learned:
            context = unpack_all([decision.context])[0]
            if isinstance(context, list) and not isinstance(context[0], float):
                context = context[decision.arm]
            facts = decision.arm, hash(to_json(context)), decision.reward
            self._alike[facts].append((decision.number, decision.probability))

    def taken_by(self, event: Event) -> list[int]:
        """Return the decisions of a report."""
        blank = [None] * len(event.arms)
        rows = zip(
            event.arms, event.contexts or blank, event.rewards, event.probabilities or blank, strict=True
        )
        return [
            self._take((arm, hash(to_json(context)), reward), chance) for arm, context, reward, chance in rows
        ]

    def _take(self, facts: tuple[Any, ...], probability: float | None) -> int:
        if facts not in self._alike:  # the reward was limited to the range of a new rule
            facts = next((each for each in self._alike if each[:2] == facts[:2]), facts)
        if not (alike := self._alike[facts]):
            raise sqlite3.DatabaseError("a reward's decision is missing")
        alike.remove(first := next((each for each in alike if probability in (None, each[1])), alike[0]))
        if not alike:
            del self._alike[facts]
        return first[0]


@functools.lru_cache(1000)
def as_ranges(bits: str | None) -> str | None:
    """Restate a set of arms that is a hexadecimal number with a bit set for each."""
    return bits and pack_arms([code for code, bit in enumerate(f"{int(bits, 16):b}"[::-1]) if bit == "1"])


def decision_of(row: Sequence[Any]) -> DecisionRecord:
    """Read a row of `decisions`."""
    number, token, time, arm, probability, offered, available, context, key, replaces, *outcome = row
    choice = number * ROWS, token, time, arm, probability, as_ranges(offered), as_ranges(available)
    return DecisionRecord._make(
        (*choice, context and compressed(context), key, replaces * ROWS, 0, *outcome, None)
    )


def event_of(row: Sequence[Any]) -> tuple[Position, Event]:
    """Read a row of `events`."""
    number, mark, kind, body = row
    return Position(number, mark), Event(kind, **json.loads(body))


def old_rows(database: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """Return a table's rows in order."""
    return map(verified, database.execute(f"SELECT * FROM old_{table} ORDER BY rowid"))


def in_file(database: sqlite3.Connection) -> OldAgent:
    """Read tables whose names have gained the prefix old_."""
    agents = list(old_rows(database, "agent"))
    if not agents:
        raise sqlite3.DatabaseError("its settings are missing")
    count, last = database.execute("SELECT count(*), max(number) FROM old_events").fetchone()
    if last != count - 1:
        raise sqlite3.DatabaseError("an event is missing")
    history = map(event_of, old_rows(database, "events"))
    return OldAgent(
        Origin.from_row(*agents[0]), history, lambda: map(decision_of, old_rows(database, "decisions"))
    )
