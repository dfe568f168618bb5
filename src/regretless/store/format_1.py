"""Reads an agent's file of format 1, which release 0.1.0 wrote."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from typing import Any

from regretless.store.format_2 import OldAgent, old_rows
from regretless.store.records import ROWS, DecisionRecord, Event, Origin, Position, new_secret, pack_arms

SCHEMA = (
    "CREATE TABLE agent (terms TEXT NOT NULL, arms TEXT NOT NULL, checksum INTEGER NOT NULL)",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, kind TEXT NOT NULL, body TEXT NOT NULL, checksum INTEGER NOT NULL)""",
    """CREATE TABLE snapshot (
        event INTEGER NOT NULL, maker TEXT NOT NULL, state TEXT NOT NULL, checksum INTEGER NOT NULL)""",
    """CREATE TABLE decisions (
        number INTEGER PRIMARY KEY, time REAL NOT NULL, arm INTEGER NOT NULL, probability REAL NOT NULL,
        possible INTEGER NOT NULL, reward REAL, expired INTEGER NOT NULL, checksum INTEGER NOT NULL)""",
    "CREATE INDEX pending ON decisions (time) WHERE reward IS NULL",
)


def in_file(database: sqlite3.Connection) -> OldAgent:
    """Read tables whose names have gained the prefix old_."""
    agents = list(old_rows(database, "agent"))
    if not agents:
        raise sqlite3.DatabaseError("its settings are missing")
    list(old_rows(database, "snapshot"))  # of no use to this code, but damage to it casts doubt on the rest
    settings, arms = map(json.loads, agents[0])
    token = hashlib.sha256(str(settings["seed"]).encode()).hexdigest()[:8]
    # The marks are the same each time, so that a reader of a copy can carry on.
    history = ((Position(number, int(token, 16)), event) for number, event in enumerate(old_events(database)))
    return OldAgent(Origin(settings, arms, new_secret()), history, lambda: decisions(database, token, arms))


def old_events(database: sqlite3.Connection) -> Iterator[Event]:
    """Yield the history."""
    yield Event("start")
    for expected, (number, kind, body) in enumerate(old_rows(database, "events"), 1):
        if number != expected:
            raise sqlite3.DatabaseError(f"event {expected} is missing")
        yield Event(kind, *json.loads(body))


def available_at_each_decision(
    database: sqlite3.Connection, first_arms: list[Any]
) -> Iterator[tuple[list[int], bool]]:
    """Yield the codes from which each decision chose, and whether those were all the arms in play."""
    codes = {name: code for code, name in enumerate(first_arms)}
    in_play = set(codes.values())
    for event in old_events(database):
        if event.kind == "add":
            in_play.update(codes.setdefault(name, len(codes)) for name in event.arms)
        elif event.kind == "retire":
            in_play.difference_update(event.arms)
        elif event.kind == "decide":
            available = sorted(event.available or in_play)
            yield available, len(available) == len(in_play)


def decisions(database: sqlite3.Connection, token: str, first_arms: list[Any]) -> Iterator[DecisionRecord]:
    """Yield the decisions under the ids that they had. Format 1 only counted the arms that had a chance."""
    each_available = available_at_each_decision(database, first_arms)
    for number, time, arm, probability, possible, reward, expired in old_rows(database, "decisions"):
        available, is_all = next(each_available, ([], False))
        if not available:
            raise sqlite3.DatabaseError(f"the event of decision {number} is missing")
        known = available if possible == len(available) else [arm] if possible == 1 else None
        offered = None if known is None else pack_arms(known)
        allowed = None if is_all else pack_arms(available)
        record = DecisionRecord(number * ROWS, token, time, arm, probability, offered, allowed)
        yield record._replace(reward=reward, expired=expired, learned=int(reward is not None))
