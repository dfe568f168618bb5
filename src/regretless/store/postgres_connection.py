"""A connection to PostgreSQL that comes back by itself, never waits for ever, and hides its password."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterator
from math import inf
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import DiagnosticField, ExecStatus

from regretless.base.errors import InputError
from regretless.store.base import ConflictError
from regretless.store.postgres_session import Session, as_text

ANSWER_TIMEOUT = 15.0
"""The seconds for which a statement waits for its answer."""
RECONNECT_TIMEOUT = 15.0
"""The further seconds for which a call waits for a server that has gone away or stalled."""
LONGEST_STATEMENT = 10**9
BYTES_A_SECOND = 200_000
"""A long statement gets more time, at this rate."""

DUPLICATE, READ_ONLY = "23505", "25006"
WORTH_REPEATING = ("08", "57P", "40", READ_ONLY)
"""How the codes begin of a broken connection, a shutdown, a deadlock, and a primary that has stood down."""


class ConnectionLostError(Exception):
    """The connection broke or stalled, so the last statement may or may not have taken effect."""


def parsed(url: str) -> dict[str, Any]:
    """Read a URL. A password with a bare @ or / spills into the other parts, so no error quotes any."""
    parts: dict[str, Any] | None = None
    with contextlib.suppress(psycopg.Error, ValueError):
        parts = conninfo_to_dict(url)
    if (
        parts is None
        or "@" in f"{parts.get('host')}{parts.get('dbname')}".lstrip("@")
        or not re.fullmatch(r"[\d,]*", parts.get("port", ""))
    ):
        raise InputError(
            "the URL cannot be read; write postgresql://user:password@host:port/database, with any of "
            "@ / % ? in the password percent-encoded"
        )
    return parts


class Connection:
    """Runs statements, each of which commits by itself unless it is inside `one_transaction`."""

    def __init__(self, url: str) -> None:
        parts = parsed(url)
        port = f":{parts['port']}" if parts.get("port") else ""
        self.address = f"postgresql://{parts.get('host', '')}{port}/{parts.get('dbname', '')}"
        """Where the server is, fit to be shown."""
        # A standby is passed over, unless there is nothing else.
        defaults = {"connect_timeout": 5, "target_session_attrs": "read-write"}
        unset = {"connect_timeout": "PGCONNECT_TIMEOUT", "target_session_attrs": "PGTARGETSESSIONATTRS"}
        if "," not in parts.get("host", parts.get("hostaddr", os.environ.get("PGHOST", ""))):
            del defaults["target_session_attrs"]
        given = {name: value for name, value in defaults.items() if unset[name] not in os.environ}
        self._options: dict[str, Any] = given | parts | {"client_encoding": "utf8"}
        self._session: Session | None = None
        self._is_patient = False
        """Only a server that answered last time is waited for."""
        self._give_up = inf
        self.lost_write = False
        """Set when a write is known to have been lost, so that its call will begin again."""
        self.begin_call()

    def begin_call(self) -> None:
        """Start the clock afresh, unless this is another try at a lost write."""
        if not self.lost_write or time.monotonic() > self._give_up + ANSWER_TIMEOUT:
            self._give_up, self.lost_write = inf, False
        self._has_written = self._in_transaction = False

    def _failure(self, reason: object) -> OSError:
        text = " ".join(str(reason).split())
        for password in filter(None, map(self._options.get, ("password", "sslpassword"))):
            text = text.replace(password, "***")
        outcome = "may have taken effect" if self._has_written else "did not take effect"
        return OSError(f"cannot use {self.address}: {text}; the call {outcome}")

    def _pause(self, reason: object) -> None:
        """Prepare for another try, if there is time."""
        self._give_up = min(self._give_up, time.monotonic() + RECONNECT_TIMEOUT)
        if not self._is_patient or time.monotonic() + 0.05 > self._give_up:
            self._is_patient = self.lost_write = False
            raise self._failure(reason) from None
        time.sleep(0.05)

    def _connect(self) -> Session:
        while not self._session:
            try:
                self._session = Session(self._options, ANSWER_TIMEOUT)
                break
            except psycopg.Error as error:
                reason = str(error)
            self._pause(reason)
        return self._session

    def once(
        self, statement: str, *values: Any, writes: bool = False, seconds: float = 0, often: bool = False
    ) -> list[Any]:
        """Run a statement with %s for each value, and return its rows.

        seconds: the further time that it may take.
        often: whether it is a single statement that is worth preparing.
        """
        texts = list(map(as_text, values))
        if (size := sum(map(len, filter(None, texts)))) > LONGEST_STATEMENT:
            raise InputError("this batch is more than PostgreSQL takes in one statement, 1 GB; split it")
        session, had_written = self._connect(), self._has_written
        seconds += size / BYTES_A_SECOND
        seconds += min(ANSWER_TIMEOUT, max(self._give_up - time.monotonic(), ANSWER_TIMEOUT / 3))
        self._has_written |= writes
        try:
            result = (
                session.run_prepared(statement, texts, seconds) if often and size < BYTES_A_SECOND else None
            )
            if result is None:
                result = session.run(
                    statement, texts, seconds, writes=writes, is_first=not self._in_transaction
                )
        except psycopg.Error as error:
            code, reason = "08", str(error)
        except BaseException:
            self.close()  # after Ctrl-C, an answer may still be on its way
            raise
        else:
            if result.status != ExecStatus.FATAL_ERROR:
                self._is_patient = True
                return session.rows_in(result)
            code = (result.error_field(DiagnosticField.SQLSTATE) or b"08").decode()
            message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
            reason = message.decode(errors="replace")
        if not code.startswith(("08", "57P")):
            self._has_written = had_written
        if code == DUPLICATE and not self._in_transaction:
            raise ConflictError
        self.close()
        if self._in_transaction or not code.startswith(WORTH_REPEATING):
            raise self._failure(reason)
        self._pause(reason)
        raise ConnectionLostError

    def rows(self, statement: str, *values: Any, **options: Any) -> list[Any]:
        """Call `once` until an answer comes. The statement must do no harm if it runs twice."""
        while True:
            with contextlib.suppress(ConnectionLostError):
                return self.once(statement, *values, **options)

    @contextlib.contextmanager
    def one_transaction(self, isolation: str = "READ COMMITTED") -> Iterator[None]:
        """Group statements. If the connection breaks, none is repeated."""
        self.rows("SELECT")  # replaces a connection that has broken while it was idle
        try:
            self._in_transaction = True
            # Settings come first in every message, and take no snapshot.
            self.once(
                f"BEGIN ISOLATION LEVEL {isolation}; SET LOCAL idle_in_transaction_session_timeout = '60s'"
            )
            yield
            self.once("COMMIT")
        except BaseException:
            self.close()
            raise
        finally:
            self._in_transaction = False

    def close(self) -> None:
        """Disconnect. The next statement connects again."""
        session, self._session = self._session, None
        if session:
            session.close()
