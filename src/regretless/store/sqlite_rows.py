"""An agent's tables in SQLite, and the checksums of their rows.

SQLite notices damage to its structure, but not to its values.
"""

from __future__ import annotations

import itertools
import sqlite3
import struct
import zlib
from collections.abc import Iterable, Sequence
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.store.base import PAGE
from regretless.store.columns import offer_in, offer_text
from regretless.store.records import FORMAT, HELD, LEARNED, PENDING, DecisionRecord, Entry, Origin

APPLICATION_ID = int.from_bytes(b"RGLS")
IS_CONTROL = "kind IN ('add', 'retire', 'features', 'configure', 'rule', 'forget')"
SCHEMA = (
    """CREATE TABLE agent (
        settings TEXT NOT NULL, arms TEXT NOT NULL, secret TEXT NOT NULL, traits TEXT NOT NULL,
        checksum INTEGER NOT NULL)""",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, mark INTEGER NOT NULL, kind TEXT NOT NULL, body BLOB NOT NULL,
        checksum INTEGER NOT NULL)""",
    """CREATE TABLE decisions (
        number INTEGER PRIMARY KEY, stage INTEGER NOT NULL, is_late INTEGER NOT NULL, facts BLOB NOT NULL,
        token TEXT NOT NULL, offer TEXT NOT NULL, key TEXT, replaces INTEGER NOT NULL,
        checksum INTEGER NOT NULL)""",
    "CREATE TABLE contexts (number INTEGER PRIMARY KEY, context BLOB NOT NULL, checksum INTEGER NOT NULL)",
    """CREATE TABLE summary (
        event INTEGER NOT NULL, mark INTEGER NOT NULL, body BLOB NOT NULL, checksum INTEGER NOT NULL)""",
    """CREATE TABLE snapshots (
        maker TEXT NOT NULL, event INTEGER NOT NULL, mark INTEGER NOT NULL, state BLOB NOT NULL,
        checksum INTEGER NOT NULL)""",
    f"CREATE INDEX controls ON events (number) WHERE {IS_CONTROL}",
    f"CREATE INDEX unlearned ON decisions (stage) WHERE stage < {LEARNED}",
    "CREATE INDEX late ON decisions (number) WHERE is_late",
    "CREATE UNIQUE INDEX keys ON decisions (key, replaces) WHERE key IS NOT NULL",
)


def with_checksum(values: Sequence[Any]) -> tuple[Any, ...]:
    """Append a checksum to a row."""
    data = b" ".join([each if type(each) is bytes else str(each).encode() for each in values])
    return *values, zlib.crc32(data)


def verified(row: tuple[Any, ...]) -> tuple[Any, ...]:
    """Undo `with_checksum`."""
    if with_checksum(row[:-1]) != row:
        raise sqlite3.DatabaseError("a row does not match its checksum")
    return row[:-1]


class Facts(NamedTuple):
    """A decision's numbers. They are stored as one value of fixed width, so that NumPy can read many."""

    number: int
    time: float
    probability: float
    reward: float
    late: float
    arm: int
    slot: int
    expired: int
    stage: int
    has_context: int


LAYOUT = struct.Struct("<qddddiiBBB")
WITH_CHECKSUM = struct.Struct(f"{LAYOUT.format}4x")
ARRAY_LAYOUT = np.dtype(
    [(name, f"<{code}") for name, code in zip((*Facts._fields, "crc"), f"{LAYOUT.format[1:]}I", strict=True)]
)


def packed(*facts: Any) -> bytes:
    """Write the fields of `Facts`, followed by their checksum."""
    data = LAYOUT.pack(*facts)
    return data + zlib.crc32(data).to_bytes(4, "little")


ZEROS = packed(*[0] * len(Facts._fields))


def require_sound(data: bytes, count: int) -> None:
    """Check some packed facts in one pass. The CRC of data followed by its own CRC is always the same."""
    if zlib.crc32(data) != zlib.crc32(ZEROS * count):
        raise sqlite3.DatabaseError("a decision does not match its checksum")


def unpacked(found: Sequence[Any]) -> list[Facts]:
    """Undo `packed` for the first value of each row."""
    data = b"".join([row[0] for row in found if type(row[0]) is bytes])
    require_sound(data, len(found))
    return list(map(Facts._make, WITH_CHECKSUM.iter_unpack(data)))


def as_array(data: bytes, count: int) -> NDArray[Any]:
    """Read the facts of many decisions."""
    require_sound(data, count)
    return np.frombuffer(data, ARRAY_LAYOUT)


def checksum_of(labels: tuple[Any, ...]) -> int:
    """Return what `with_checksum` would for a decision's four other values, in a third of the time."""
    return zlib.crc32(("%s %s %s %s" % labels).encode())  # noqa: UP031


def decision_row(each: DecisionRecord, offset: int) -> tuple[Any, ...]:
    """Return a decision's row in `decisions`."""
    number, token, time, arm, chance, offered, available, context, key, replaces, slot = each[:11]
    reward, expired, learned, late = each[11:]
    number += offset
    stage = PENDING if reward is None else HELD + learned
    rewards = nan if reward is None else reward, nan if late is None else late
    facts = packed(number, time, chance, *rewards, arm, slot, expired, stage, context is not None)
    labels = token, offer_text(offered, available), key, replaces
    return (
        number,
        stage,
        int(late is not None),
        facts,
        *labels,
        checksum_of(labels),
    )


def decision_of(facts: Facts, row: tuple[Any, ...], context: bytes | None) -> DecisionRecord:
    """Undo `decision_row`, given the columns from `facts` on."""
    number, time, chance, reward, late, arm, slot, expired, stage, has_context = facts
    _, token, offer, key, replaces, checksum = row
    if checksum != checksum_of(row[1:-1]) or has_context == (context is None):
        raise sqlite3.DatabaseError("a decision does not match its checksum")
    return DecisionRecord(
        *(number, token, time, arm, chance, *offer_in(offer), context, key, replaces, slot),
        *(
            None if stage == PENDING else reward,
            expired,
            int(stage == LEARNED),
            None if isnan(late) else late,
        ),
    )


def require_tables(database: sqlite3.Connection, schema: Sequence[str]) -> None:
    """Refuse a database that lacks one of these definitions."""
    stored = [str(sql).split() for (sql,) in database.execute("SELECT sql FROM sqlite_master").fetchall()]
    if any(statement.split() not in stored for statement in schema):
        raise sqlite3.DatabaseError("its tables have been altered")


def write_agent(
    database: sqlite3.Connection,
    origin: Origin,
    events: Iterable[Entry],
    decisions: Iterable[DecisionRecord] = (),
) -> None:
    """Make the tables and fill them. The transaction is the caller's."""
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT}")
    for statement in SCHEMA:
        database.execute(statement)
    database.execute("INSERT INTO agent VALUES (?,?,?,?,?)", with_checksum(origin.as_row()))
    write_events(database, events)
    remaining = iter(decisions)
    while page := list(itertools.islice(remaining, PAGE)):
        write_decisions(database, page)


def write_events(database: sqlite3.Connection, events: Iterable[Entry]) -> None:
    """Add or replace events."""
    database.executemany("REPLACE INTO events VALUES (?,?,?,?,?)", map(with_checksum, events))


def write_decisions(
    database: sqlite3.Connection, decisions: Sequence[DecisionRecord], offset: int = 0
) -> None:
    """Add decisions, with an offset to their numbers."""
    rows = (decision_row(each, offset) for each in decisions)
    database.executemany("INSERT INTO decisions VALUES (?,?,?,?,?,?,?,?,?)", rows)
    if contexts := [(each.number + offset, each.context) for each in decisions if each.context is not None]:
        database.executemany("INSERT INTO contexts VALUES (?,?,?)", map(with_checksum, contexts))


def write_summary(database: sqlite3.Connection, event: int, mark: int, body: bytes) -> None:
    """Replace the summary."""
    database.execute("DELETE FROM summary")
    database.execute("INSERT INTO summary VALUES (?,?,?,?)", with_checksum((event, mark, body)))
