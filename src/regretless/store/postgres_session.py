"""One open connection to PostgreSQL. libpq is called directly, since psycopg's cursors wait without a limit.

Behind a pooler, the server's session is shared with other programs, so each message brings its settings and
leaves nothing. A session that is ours alone keeps its settings and prepared statements, which is faster.
"""

from __future__ import annotations

import selectors
import time
import weakref
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import Escaping, ExecStatus
from psycopg.pq.abc import PGresult

from regretless.store.records import to_json

SERVERS_SHARE = 900
"""The server's milliseconds for each of our seconds. It gives up sooner, so that its reason is heard."""
# Every query has its index. A plan that was made for a tiny table, or with no statistics, must keep to it.
SETTINGS = b"""SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off;
    SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL extra_float_digits = 3;
    SET LOCAL statement_timeout = %d;"""
DURABLY = b"""SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off';"""
READ_COMMITTED = b"SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
FOR_THE_SESSION = b"".join(
    [
        SETTINGS.replace(b" LOCAL", b""),
        DURABLY.replace(b"true", b"false"),
        b"SET default_transaction_isolation = 'read committed'",
    ]
)


def as_text(value: Any) -> bytes | None:
    """Spell a value as PostgreSQL reads it. A list holds numbers, or strings that need no escapes."""
    kind = type(value)
    if kind is tuple or kind is list:
        items = to_json(value)[1:-1] if len(value) != 1 else "NULL" if value[0] is None else f'"{value[0]}"'
        return f"{{{items}}}".encode()
    if kind is bytes:
        return f"\\x{value.hex()}".encode()
    return None if value is None else str(value).encode()


class Session:
    """Sends statements that have %s for each value. It raises psycopg's errors if no answer comes."""

    def __init__(self, options: dict[str, Any], usual_seconds: float) -> None:
        self._connection = psycopg.connect(autocommit=True, **options)
        self._libpq = self._connection.pgconn
        weakref.finalize(self, self._libpq.finish).atexit = False
        self._transformer, self._selector = Transformer(self._connection), selectors.DefaultSelector()
        self._selector.register(self._libpq.socket, selectors.EVENT_READ)
        self._prepared: dict[str, bytes] = {}
        self._usual_seconds = usual_seconds
        self._is_ours: bool | None = None

    def _wait(self, deadline: float) -> None:
        if not self._selector.select(deadline - time.monotonic()):
            raise psycopg.OperationalError("the server did not answer in time")
        self._libpq.consume_input()

    def _answer(self, deadline: float) -> PGresult:
        """Finish sending, and return the result of the last statement, or of one that failed."""
        libpq, results = self._libpq, list[PGresult]()
        if libpq.flush():
            self._selector.modify(socket := libpq.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            while libpq.flush():
                self._wait(deadline)
            self._selector.modify(socket, selectors.EVENT_READ)
        while True:
            while libpq.is_busy():
                self._wait(deadline)
            if (result := libpq.get_result()) is None:
                return results[-1]
            results.append(result)

    def _claim(self, deadline: float) -> bool:
        """Apply the settings for good, if there is no pooler. One greets us with a process id of its own."""
        self._libpq.send_query(b"SELECT WHERE pg_backend_pid() = %d" % self._libpq.backend_pid)
        if not self._answer(deadline).ntuples:
            return False
        self._libpq.send_query(FOR_THE_SESSION % (self._usual_seconds * SERVERS_SHARE))
        return self._answer(deadline).status != ExecStatus.FATAL_ERROR

    def run(
        self, statement: str, texts: Sequence[bytes | None], seconds: float, *, writes: bool, is_first: bool
    ) -> PGresult:
        """Send statements with their settings. Unless a transaction is open, they form one."""
        text, quoted = statement.encode(), Escaping(self._libpq).escape_literal
        if texts:
            text %= tuple([b"NULL" if each is None else quoted(each) for each in texts])
        settings = READ_COMMITTED * is_first + SETTINGS % (seconds * SERVERS_SHARE) + DURABLY * writes
        self._libpq.send_query(settings + text)
        return self._answer(time.monotonic() + seconds)

    def run_prepared(self, statement: str, texts: Sequence[bytes | None], seconds: float) -> PGresult | None:
        """Send one brief statement, or return None if the session is shared."""
        deadline = time.monotonic() + seconds
        if self._is_ours is None:
            self._is_ours = self._claim(deadline)
        if not self._is_ours:
            return None
        if not (name := self._prepared.get(statement)):
            name = b"regretless_%d" % len(self._prepared)
            numbered = statement % tuple(f"${place + 1}" for place in range(len(texts)))
            self._libpq.send_prepare(name, numbered.encode())
            if (result := self._answer(deadline)).status == ExecStatus.FATAL_ERROR:
                return result
            self._prepared[statement] = name
        self._libpq.send_query_prepared(name, texts)
        return self._answer(deadline)

    def rows_in(self, result: PGresult) -> list[Any]:
        """Read a result."""
        self._transformer.set_pgresult(result)
        return self._transformer.load_rows(0, result.ntuples, tuple)

    def close(self) -> None:
        """Disconnect."""
        self._selector.close()
        self._connection.close()
