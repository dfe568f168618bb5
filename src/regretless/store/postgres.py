"""The store in PostgreSQL."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from math import inf
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from regretless.base.errors import InputError, suggestion
from regretless.store import postgres_tables as tables
from regretless.store.base import (
    END,
    PAGE,
    SNAPSHOTS_KEPT,
    Appended,
    ConflictError,
    DurableStore,
    Erasure,
    Outcome,
    Report,
)
from regretless.store.columns import COLUMN_PAGE, TYPES, Page
from regretless.store.postgres_connection import Connection
from regretless.store.postgres_history import APPEND, History
from regretless.store.postgres_tables import DECISIONS, FIELDS
from regretless.store.records import (
    FORMAT,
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
from regretless.store.sqlite import TemporaryStore
from regretless.store.sqlite_files import creating

F = TypeVar("F", bound=Callable[..., Any])

OUTCOMES: dict[str, Outcome] = {"t": "taken", "l": "late", "r": "repeated", "u": "unknown"}
COLUMNS = f"""SELECT
        encode(string_agg(
            int8send(number) || float8send(time) || int4send(arm) || float8send(probability)
            || float8send(coalesce(reward, 'NaN')) || boolsend(expired = 1)
            || float8send(coalesce(late, 'NaN')) || int4send(slot) || boolsend(context IS NOT NULL),
            ''), 'hex'),
        string_agg(concat(offered, '/', available), ' ')
    FROM (SELECT * FROM regretless_decisions_3 WHERE agent = %s AND number > %s
          ORDER BY number LIMIT {COLUMN_PAGE}) AS page"""
FORGET = f"""WITH appended (number) AS ({APPEND}),
    done AS (SELECT %s::integer AS agent FROM appended WHERE number > 0),
    decisions AS (
        UPDATE regretless_decisions_3 SET key = NULL, replaces = 0, context = NULL
        WHERE agent = (TABLE done) AND key = ANY (%s::text[])),
    events AS (
        UPDATE regretless_events_3 SET body = decode(edited, 'hex')
        FROM unnest(%s::bigint[], %s::text[]) AS given (place, edited)
        WHERE agent = (TABLE done) AND number = place),
    summary AS (UPDATE regretless_summaries_3 SET body = coalesce(%s, body) WHERE agent = (TABLE done)),
    snapshots AS (DELETE FROM regretless_snapshots_3 WHERE agent = (TABLE done))
    TABLE appended"""
PRUNE = """WITH given (id, earlier, last) AS (VALUES (%s::integer, %s::bigint, %s::bigint)),
    done AS (
        INSERT INTO regretless_summaries_3 AS stored SELECT id, last, %s, %s FROM given
        ON CONFLICT (agent) DO UPDATE SET event = excluded.event, mark = excluded.mark, body = excluded.body
        WHERE stored.event = (SELECT earlier FROM given) RETURNING agent),
    decisions AS (
        DELETE FROM regretless_decisions_3 WHERE agent = (TABLE done) AND number = ANY (%s::bigint[])),
    events AS (
        DELETE FROM regretless_events_3
        WHERE agent = (TABLE done) AND number > 0 AND number < (SELECT last FROM given) AND follows IS NULL),
    last_event AS (
        UPDATE regretless_events_3 SET kind = 'skip', body = '{}'
        WHERE agent = (TABLE done) AND number > 0 AND number = (SELECT last FROM given) AND follows IS NULL),
    snapshots AS (
        DELETE FROM regretless_snapshots_3 WHERE agent = (TABLE done) AND event < (SELECT last FROM given))
    TABLE done"""


def reads(method: F) -> F:
    """Until it is first written to, an agent of format 2 is read from a copy, and its workers go on."""

    @functools.wraps(method)
    def read(store: PostgresStore, *arguments: Any, **options: Any) -> Any:
        if store._copy:
            return getattr(store._copy, method.__name__)(*arguments, **options)
        return method(store, *arguments, **options)

    return read  # type: ignore[return-value]


class PostgresStore(DurableStore):
    """One named agent's rows."""

    concurrent = True

    def __init__(self, url: str, name: str) -> None:
        self.name, self._connection = name, Connection(url)
        self._query = self._connection.rows
        self.path = self._connection.address
        self._id, self._is_current = 0, False
        self._history = History(self._connection, 0)
        self._copy: TemporaryStore | None = None
        self._lowest: dict[int, tuple[Any, ...]] = {}
        """For each stage, what `regretless_at_stage_3` returned last."""

    def __str__(self) -> str:
        return f"{self.path} (name={self.name!r})"

    @property
    def contended(self) -> bool:
        return time.monotonic() < self._history.contended_until

    def _agents(self, clause: str = "", *values: Any) -> list[dict[str, Any]]:
        """Read rows whose columns differ between formats."""
        query = f"SELECT to_json(agents) FROM regretless_agents AS agents {clause}"
        has_table = tables.has_table(self._connection, "regretless_agents")
        return [row for (row,) in self._query(query, *values)] if has_table else []

    def is_blank(self) -> bool:
        return not self._agents("WHERE name = %s", self.name)

    def create(self, origin: Origin) -> None:
        tables.make_tables(self._connection)
        self._query(
            """WITH made AS (
                INSERT INTO regretless_agents (name, format, settings, arms, secret, traits)
                VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING RETURNING id)
            INSERT INTO regretless_events_3 SELECT id, 0, %s, 'start', '{}' FROM made""",
            *(self.name, FORMAT, *origin.as_row(), new_mark()),
            writes=True,
        )

    def _find(self) -> Origin:
        """Read the agent's own row."""
        if not (rows := self._agents("WHERE name = %s", self.name)):
            others = [row["name"] for row in self._agents()]
            hint = f", or give another name: {suggestion(self.name, others)}" if others else ""
            raise InputError(
                f"there is no agent at {self}; make one with DurableAgent(url, rule, arms){hint}"
            )
        row = rows[0]
        if row["format"] > FORMAT:
            raise InputError(
                f"{self} has format {row['format']}, and this release reads {FORMAT}; upgrade regretless"
            )
        if self._id and row["secret"] != self.secret:
            raise InputError(f"{self} is another agent, which has taken its place; open it anew")
        if self._id != row["id"]:
            self._history = History(self._connection, row["id"])
        self._id, self.secret, self._lowest = row["id"], row["secret"], {}
        self._is_current = row["format"] == FORMAT
        return Origin.from_row(row["settings"], row["arms"], row["secret"], row.get("traits"))

    def _begin(self, *, writing: bool) -> None:
        self._connection.begin_call()
        if not self._is_current:
            origin = self._find()
            if writing and not self._is_current:
                tables.migrate(self._connection, self._id, origin)
                self._is_current = True
            if not (self._is_current or (self._copy and self._copy.is_fresh)):
                self._copy = TemporaryStore(
                    functools.partial(tables.copy_out, self._connection, self._id, origin)
                )
        if self._is_current:
            self._copy = None

    def backup(self, path: Path) -> None:
        origin = self._find()
        with creating(path) as copy:
            tables.copy_out(self._connection, self._id, origin, copy)

    def close(self) -> None:
        self._connection.close()

    @reads
    def origin(self) -> tuple[Origin, Position]:
        origin = self._find()
        if not (start := self._history.entries("number = 0")):
            raise InputError(f"{self} is damaged: its events are missing; restore a backup")
        return origin, start[0].position

    @reads
    def events_after(self, seen: Position) -> list[Entry]:
        return self._history.after(seen)

    @reads
    def _control_entries(self) -> list[Entry]:
        return self._history.entries("follows IS NOT NULL ORDER BY follows")

    @reads
    def require_no_control_after(self, seen: Position) -> None:
        if self._history.entries("number > %s AND follows IS NOT NULL", seen.number):
            raise ConflictError

    def append(
        self, seen: Position, event: Event, made: Sequence[DecisionRecord] = (), learned: Sequence[int] = ()
    ) -> Appended:
        return self._history.append(seen, event, made, learned)

    @reads
    def snapshot(self, maker: str, after: int) -> tuple[Position, str] | None:
        query = """SELECT event, mark, state FROM regretless_snapshots_3
            WHERE agent = %s AND maker = %s AND event > %s"""
        return with_position(self._query(query, self._id, maker, after, seconds=60))

    def save_snapshot(self, maker: str, position: Position, state: str) -> None:
        # One from before a control event might hold what has been forgotten since.
        self._query(
            """WITH old AS (
                DELETE FROM regretless_snapshots_3 WHERE (agent, maker) IN (
                    SELECT agent, maker FROM regretless_snapshots_3 WHERE agent = %s AND maker != %s
                    ORDER BY event DESC OFFSET %s))
            INSERT INTO regretless_snapshots_3 AS saved SELECT %s, %s, %s, %s, %s WHERE NOT EXISTS (
                SELECT FROM regretless_events_3 WHERE agent = %s AND number > %s AND follows IS NOT NULL)
            ON CONFLICT (agent, maker)
            DO UPDATE SET event = excluded.event, mark = excluded.mark, state = excluded.state
            WHERE saved.event < excluded.event""",
            *(self._id, maker, SNAPSHOTS_KEPT - 1),
            *(self._id, maker, *position, compressed(state), self._id, position.number),
        )

    def _decisions(self, clause: str, *values: Any) -> list[DecisionRecord]:
        return list(map(DecisionRecord._make, self._query(f"{DECISIONS} AND {clause}", self._id, *values)))

    def _each(self, fields: str, clause: str, values: Sequence[Any], kind: str) -> Iterator[Any]:
        """Look values up one by one. Given a list, the planner may read all of the agent's rows."""
        query = f"""SELECT found.* FROM unnest(%s::{kind}[]) AS wanted, LATERAL (
            SELECT {fields} FROM regretless_decisions_3 WHERE agent = %s AND {clause} OFFSET 0) AS found"""
        for start in range(0, len(values), PAGE):
            yield from self._query(query, list(values[start : start + PAGE]), self._id, often=True)

    @reads
    def lookup(self, numbers: Sequence[int]) -> list[DecisionRecord | None]:
        found = self._each(FIELDS, "number = wanted", numbers, "bigint")
        return list(map({row[0]: DecisionRecord._make(row) for row in found}.get, numbers))

    @reads
    def decisions_of(self, keys: Sequence[str]) -> list[DecisionRecord]:
        return list(
            map(DecisionRecord._make, self._each(FIELDS, "key = wanted ORDER BY replaces", keys, "text"))
        )

    @reads
    def decisions_after(self, number: int) -> list[DecisionRecord]:
        return self._decisions(f"number > %s ORDER BY number LIMIT {PAGE}", number)

    @reads
    def columns_after(self, number: int) -> Page:
        facts, sets = self._query(COLUMNS, self._id, number)[0]
        layout = np.dtype(list(TYPES.items())).newbyteorder(">")
        return Page(np.frombuffer(bytes.fromhex(facts or ""), layout), sets or "")

    @reads
    def at_stage(
        self, stage: int, after: int = 0, before: int = END, limit: int = PAGE
    ) -> list[DecisionRecord]:
        query = "SELECT * FROM regretless_at_stage_3(%s, %s, %s, %s, %s, %s, %s)"
        rows = self._query(
            query, self._id, stage, *self._lowest.get(stage, (0, None)), after, before, limit, often=True
        )
        self._lowest[stage] = rows[0][:2]
        return [unlabelled(*row[2:]) for row in rows[1:]]

    @reads
    def passed_over(self) -> int:
        query = """SELECT count(*) FROM regretless_decisions_3 WHERE agent = %s AND stage = 0
            AND number + 0 < (
                SELECT max(number) FROM regretless_decisions_3 WHERE agent = %s AND stage = 2)"""
        return int(self._query(query, self._id, self._id)[0][0])

    def settle(self, reports: Sequence[Report], made_after: float) -> list[Outcome]:
        if not reports:
            return []
        columns = list(zip(*sorted(reports), strict=True))
        statement = "SELECT regretless_settle_3(%s, %s, %s, %s, %s, %s)"
        letters = self._query(statement, self._id, new_mark(), made_after, *columns, writes=True, often=True)[
            0
        ][0]
        by_number = dict(zip(columns[0], letters, strict=True))
        return [OUTCOMES[by_number[each[0]]] for each in reports]

    @reads
    def late_counts(self) -> dict[int, int]:
        query = """SELECT arm, count(*) FROM regretless_decisions_3
            WHERE agent = %s AND late IS NOT NULL GROUP BY arm"""
        return dict(self._query(query, self._id))

    @reads
    def _next_time_by(self, number: int, now: float) -> float:
        found = self._decisions("number > %s AND time <= %s ORDER BY number LIMIT 1", number, now)
        return found[0].time if found else inf

    def expire_these(self, numbers: Sequence[int], reward: float) -> int:
        return int(
            self._query(
                "SELECT regretless_expire_3(%s, %s, %s)", self._id, numbers, reward, writes=True, often=True
            )[0][0]
        )

    @reads
    def summary(self) -> tuple[Position, str] | None:
        return with_position(self._query(tables.SUMMARY, self._id, seconds=60))

    def prune(self, position: Position, summary: str, decisions: Sequence[int], earlier: int) -> None:
        values = self._id, earlier, *position, compressed(summary), list(decisions)
        seconds = (position.number - earlier) / 10_000
        # If a lost connection made it run twice, only the first time was the summary the earlier one.
        if not self._query(PRUNE, *values, writes=True, seconds=seconds) and self.summary() != (
            position,
            summary,
        ):
            raise ConflictError

    def _other_contexts(self, keys: Collection[str]) -> Iterator[bytes]:
        contexts = """SELECT number, key, context FROM regretless_decisions_3
            WHERE agent = %s AND context IS NOT NULL"""
        events = """SELECT number, NULL, body FROM regretless_events_3
            WHERE agent = %s AND kind IN ('select', 'update', 'warm')"""
        for query in (contexts, events):
            rows = tables.all_rows(self._connection, query, self._id)
            yield from (expanded(data) for _, key, data in rows if key not in keys)

    def forget(self, seen: Position, event: Event, erasure: Erasure) -> Appended:
        numbers, bodies = (
            [each[0] for each in erasure.events],
            [each[1].body().hex() for each in erasure.events],
        )
        summary = erasure.summary and compressed(erasure.summary)
        values = self._id, list(erasure.keys), numbers, bodies, summary
        return self._history.append(seen, event, statement=FORGET, more_values=values)


def with_position(rows: list[Any]) -> tuple[Position, str] | None:
    """Read a snapshot or a summary, if there is one."""
    return (Position(*rows[0][:2]), expanded(rows[0][2]).decode()) if rows else None
