"""Making the tables in PostgreSQL, and copying a whole agent into them or out of them."""

from __future__ import annotations

import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from typing import Any

from regretless.store import format_2
from regretless.store.base import PAGE
from regretless.store.postgres_connection import Connection
from regretless.store.records import CONTROLS, FORMAT, DecisionRecord, Entry, Origin
from regretless.store.sqlite_rows import APPLICATION_ID, write_agent, write_summary

LONGEST_MIGRATION = 600
"""The seconds to wait while another worker makes the tables or moves an agent."""

FIELDS = ", ".join(DecisionRecord._fields).replace("learned", "stage / 2")
DECISIONS = f"SELECT {FIELDS} FROM regretless_decisions_3 WHERE agent = %s"
EVENTS = "SELECT number, mark, kind, body FROM regretless_events_3 WHERE agent = %s"
SUMMARY = "SELECT event, mark, body FROM regretless_summaries_3 WHERE agent = %s"
OLD_EVENTS = "SELECT number, mark, kind, body FROM regretless_events WHERE agent = %s"
OLD_DECISIONS = """SELECT number, token, time, arm, probability, offered, available, context, key, replaces,
    reward, expired, learned FROM regretless_decisions WHERE agent = %s"""


def has_table(connection: Connection, name: str) -> bool:
    """Look for a table along the search path."""
    query = "SELECT FROM pg_class WHERE relname = %s AND pg_table_is_visible(oid)"
    return bool(connection.rows(query, name))


def make_tables(connection: Connection) -> None:
    """Make the tables of this format, unless they are there."""
    if has_table(connection, "regretless_events_3"):
        return
    with connection.one_transaction():
        connection.rows(f"SELECT pg_advisory_xact_lock({APPLICATION_ID})", seconds=LONGEST_MIGRATION)
        if not has_table(connection, "regretless_events_3"):
            for name in ("postgres.sql", "postgres_functions.sql"):
                connection.rows(resources.files(__package__).joinpath(name).read_text("utf-8"), writes=True)


def all_rows(connection: Connection, query: str, agent: int) -> Iterator[Any]:
    """Read a page at a time, in the order of the first column, `number`."""
    after, query = -1, f"{query} AND number > %s ORDER BY number LIMIT {PAGE}"
    while page := connection.rows(query, agent, after, seconds=60):
        yield from page
        after = page[-1][0]


def without_gaps(rows: Iterable[Sequence[Any]], empty: Any, pruned: int = 0) -> Iterator[Sequence[Any]]:
    """Yield a history. What fills a gap later was not acknowledged at this moment, and is skipped."""
    expected = 0
    for row in rows:
        yield from ((number, 0, "skip", empty) for number in range(max(expected, pruned), row[0]))
        yield row
        expected = row[0] + 1


def old_agent(connection: Connection, agent: int, origin: Origin) -> format_2.OldAgent:
    """Read an agent of format 2."""
    return format_2.OldAgent(
        origin,
        map(format_2.event_of, without_gaps(all_rows(connection, OLD_EVENTS, agent), "{}")),
        lambda: map(format_2.decision_of, all_rows(connection, OLD_DECISIONS, agent)),
    )


def is_old(connection: Connection, agent: int) -> bool:
    """Tell whether an agent is still in the tables of format 2."""
    return connection.rows("SELECT format FROM regretless_agents WHERE id = %s", agent) == [(2,)]


def copy_out(connection: Connection, agent: int, origin: Origin, database: sqlite3.Connection) -> None:
    """Write an agent as it is at one moment to an empty SQLite database."""
    with connection.one_transaction("REPEATABLE READ"):
        if is_old(connection, agent):
            old = old_agent(connection, agent, origin)
            write_agent(database, origin, old.entries(), old.decisions())
            return
        summary = connection.rows(SUMMARY, agent, seconds=60)
        events = without_gaps(all_rows(connection, EVENTS, agent), b"{}", summary[0][0] if summary else 0)
        decisions = map(DecisionRecord._make, all_rows(connection, DECISIONS, agent))
        write_agent(database, origin, map(Entry._make, events), decisions)
        if summary:
            write_summary(database, *summary[0])


def columns_of(decisions: Sequence[DecisionRecord]) -> list[Sequence[Any]]:
    """Return an array for each field, with the contexts in hexadecimal."""
    columns: list[Sequence[Any]] = list(zip(*decisions, strict=True))
    columns[7] = [each and each.hex() for each in columns[7]]
    return columns


def pages_of(rows: Iterator[Any]) -> Iterator[list[Any]]:
    """Yield lists of up to PAGE."""
    return iter(lambda: list(itertools.islice(rows, PAGE)), [])


def migrate(connection: Connection, agent: int, origin: Origin) -> None:
    """Move an agent from the tables of format 2, in one transaction. Its old workers are told to upgrade."""
    make_tables(connection)
    with connection.one_transaction():
        connection.rows("LOCK TABLE regretless_events", writes=True, seconds=LONGEST_MIGRATION)
        if not is_old(connection, agent):
            return
        old, last_control = old_agent(connection, agent, origin), 0
        for entries in pages_of(old.entries()):
            rows = []
            for entry in entries:
                rows.append((*entry[:3], entry.body.hex(), last_control if entry.kind in CONTROLS else None))
                last_control = entry.number if entry.kind in CONTROLS else last_control
            statement = """INSERT INTO regretless_events_3 SELECT %s, unnest(%s::bigint[]),
                unnest(%s::bigint[]), unnest(%s::text[]), decode(unnest(%s::text[]), 'hex'),
                unnest(%s::bigint[])"""
            connection.rows(statement, agent, *zip(*rows, strict=True))
        for decisions in pages_of(old.decisions()):
            statement = """INSERT INTO regretless_decisions_3 SELECT %s, unnest(%s::bigint[]),
                unnest(%s::text[]), unnest(%s::float8[]), unnest(%s::integer[]), unnest(%s::float8[]),
                unnest(%s::text[]), unnest(%s::text[]), decode(unnest(%s::text[]), 'hex'), unnest(%s::text[]),
                unnest(%s::bigint[]), unnest(%s::integer[]), unnest(%s::float8[]), unnest(%s::smallint[]),
                unnest(%s::smallint[])"""
            connection.rows(statement, agent, *columns_of(decisions)[:13], [each.stage for each in decisions])
        # With another mark, event 0 sends every old worker back to read the format.
        statement = f"""DELETE FROM regretless_events WHERE agent = %s AND number > 0;
            UPDATE regretless_events SET mark = ~mark WHERE agent = %s AND number = 0;
            DELETE FROM regretless_snapshots WHERE agent = %s;
            UPDATE regretless_agents SET format = {FORMAT} WHERE id = %s"""
        connection.rows(statement, *[agent] * 4, seconds=LONGEST_MIGRATION)
