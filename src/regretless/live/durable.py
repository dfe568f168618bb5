"""`DurableAgent`: an agent in a SQLite file, which several processes can share.

The file's history of events is the truth. Each process keeps a core in memory, and brings it up to date
at the start of every call. A snapshot only saves replaying the history from its beginning.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seed, integer_seed
from regretless.live import store
from regretless.live.base import BaseAgent
from regretless.live.core import Core, Event
from regretless.live.forks import undisturbed
from regretless.live.ledger import Ledger, Pending, decisions_frame
from regretless.live.roster import Arm, Roster, first_names
from regretless.live.terms import Duration, Terms
from regretless.rules.base import BanditRule

if TYPE_CHECKING:
    import pandas as pd

ROWS_A_SNAPSHOT = 1000
"""The fewest pulls and rewards between snapshots. A large memory gets one row for every ten cells."""


class DurableAgent(BaseAgent):
    """An `Agent` in a file. Each call is one commit, which is on the disk before the call returns.

    A new file needs `rule` and `arms`; the other settings are those of `Agent`. An existing file needs only
    its path, and its rule if the class is your own. Whatever else is given must agree with the file, except
    `rng`, which is then ignored.

    >>> import regretless as rl, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with rl.DurableAgent(f"{folder}/agent.db", rl.UCB(), arms=["red", "blue"]) as agent:
    ...         decision = agent.decide()
    ...     with rl.DurableAgent(f"{folder}/agent.db") as agent:
    ...         agent.report(decision.id, 1.0), agent.report(decision.id, 1.0)
    (True, False)
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        rule: BanditRule | None = None,
        arms: int | Iterable[Arm] | None = None,
        *,
        rng: Seed = None,
        horizon: int | None = None,
        min_probability: float | None = None,
        samples: int | None = None,
        expire_after: Duration | None = None,
        default_reward: float | None = None,
    ) -> None:
        self.path = store.checked_path(path)
        self._database: sqlite3.Connection | None = None
        options: dict[str, Any] = {
            "horizon": horizon,
            "min_probability": min_probability,
            "samples": samples,
            "expire_after": expire_after,
            "default_reward": default_reward,
        }
        given = {name: value for name, value in options.items() if value is not None}
        names, seed = None if arms is None else first_names(arms), integer_seed(rng)
        if rule is not None and names is not None and store.is_blank(self.path):
            terms = Terms(rule, seed, **given)
            terms.require_room_for(len(names))
            Core(terms, names)  # a rule that cannot run must leave no file
            with undisturbed():
                store.create(self.path, terms.as_data(), names)
        with undisturbed(), store.inspected(self.path) as database:
            data, self._first_arms = self._origin = store.read_origin(database)
            self._terms = self._agreed_terms(data, rule, given)
            self._start_over()
            self._maker = self._core.maker()
            self._catch_up(database)
        roster = self._core.roster
        if names and set(names) not in (set(self._first_arms), set(roster.active), set(roster.names)):
            raise InputError(
                f"{self.path} has the arms {checks.shown(list(roster.active))}, not {checks.shown(names)}; "
                "leave arms out, and change them with add_arms and retire_arms"
            )
        super().__init__(self._terms)

    def _agreed_terms(self, data: dict[str, Any], rule: BanditRule | None, given: dict[str, Any]) -> Terms:
        try:
            stored = Terms.from_data(data, rule)
        except InputError as error:
            raise InputError(f"cannot open {self.path}: {error}") from None
        asked = dataclasses.replace(stored, **given)
        for name in given:
            if getattr(asked, name) != getattr(stored, name):
                raise InputError(
                    f"{self.path} was made with {name}={getattr(stored, name)}, not {getattr(asked, name)}; "
                    f"leave {name} out, or use a new file"
                )
        return stored

    def _start_over(self) -> None:
        self._core = Core(self._terms, self._first_arms)
        self._seen = self._rows_since_snapshot = 0
        self._astray = False
        """Whether the core may hold something that the file does not."""

    def _catch_up(self, database: sqlite3.Connection) -> None:
        """Bring the core to the end of the file's history."""
        last = store.last_event(database)
        if self._astray or last < self._seen:
            self._start_over()
        if last == self._seen:
            return
        self._astray = True
        far_behind = self._seen == 0 or last - self._seen > ROWS_A_SNAPSHOT
        if far_behind and (snapshot := store.read_snapshot(database, self._seen, self._maker)):
            self._seen, self._rows_since_snapshot = snapshot[0], 0
            self._core = Core.from_state(self._terms, snapshot[1])
        for event in store.events_after(database, self._seen):
            self._core.apply(event)
            self._count(event)
        self._astray = False

    def _count(self, event: Event) -> None:
        self._seen += 1
        self._rows_since_snapshot += len(event.arms)

    @contextlib.contextmanager
    def _transaction(self, *, writing: bool = True) -> Iterator[None]:
        with self._lock:
            try:
                database = self._database or self._connect()
                try:
                    database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    self._catch_up(database)
                    changes = self._core.changes
                    try:
                        yield
                        database.execute("COMMIT")
                    except BaseException:
                        self._astray = self._core.changes != changes
                        raise
                finally:
                    database.rollback()  # nothing, after a commit
            except sqlite3.DatabaseError as error:
                raise store.explained(error, self.path) from None

    def _record(self, event: Event) -> None:
        database = self._ledger.database
        self._count(event)
        store.write_event(database, self._seen, event)
        if self._rows_since_snapshot >= max(ROWS_A_SNAPSHOT, self._core.size / 10):
            store.write_snapshot(database, self._seen, self._maker, self._core.state())
            self._rows_since_snapshot = 0

    def _connect(self) -> sqlite3.Connection:
        database = store.open_for_writing(self.path, self._origin)
        self._close_database = weakref.finalize(self, database.close)
        self._close_database.atexit = False  # another thread, or the user's own exit handler, may be using it
        self._database, self._ledger = database, Ledger(database)
        return database

    def _disconnect(self) -> None:
        # A child that inherited a connection would believe that it held its parent's locks on the file.
        if self._database is not None:
            self._database = None
            self._close_database()

    def close(self) -> None:
        """Let go of the file. A later call opens it again."""
        with self._lock:
            self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy is another handle on the same file."""
        return type(self), (self.path, self.rule)

    def __repr__(self) -> str:
        return f"DurableAgent({str(self.path)!r}, {self.rule})"


def read_decisions(path: str | os.PathLike[str], pending: Pending = "keep") -> pd.DataFrame:
    """Return a stored agent's `decisions(pending)`, without its rule and without changing the file."""
    with undisturbed(), store.inspected(store.checked_path(path)) as database:
        terms, names = store.read_origin(database)
        roster = Roster(names)
        for added in store.added_arms(database):
            roster = roster.with_added(added)
        entries = Ledger(database).entries()
    return decisions_frame(entries, roster, pending, terms)
