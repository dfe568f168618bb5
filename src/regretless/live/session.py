"""Keeps an agent's state and its store in step. Each call is atomic, and a refused one changes nothing."""

from __future__ import annotations

import dataclasses
import secrets
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from regretless.base import checks
from regretless.live.admission import NewFeaturesError
from regretless.live.arms import Codes
from regretless.live.config import AgentConfig
from regretless.live.state import AgentState
from regretless.live.tables import Tables
from regretless.store.base import Erasure, Store
from regretless.store.columns import Columns
from regretless.store.decisions import Pending
from regretless.store.forks import Guarded, no_fork
from regretless.store.records import DecisionRecord, Event, Position

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


def precompile(outline: Tables, codes: Codes | None = None) -> Tables:
    """Allocate tables while no lock is held, so that other calls need not wait for the compiler."""
    with no_fork():
        return outline.allocated(codes)


class Session(Guarded, ABC):
    """One process's use of an agent."""

    state: AgentState
    store: Store
    seen: Position
    """The last event that the state has for certain."""

    def __init__(self) -> None:
        super().__init__()
        self.lock = self._lock
        self.last_context: tuple[Any, Any] = (None, None)
        """That of the last decision, packed and not. The next rewards to be learned are often its own."""
        self.calls = 0
        """Counts the chances to learn, for a worker that takes only some."""
        self.has_had_failure = False
        """Whether this process has stored a reward that silence could be worth. It may not be learned yet."""

    @abstractmethod
    def _attempt(self, call: Callable[[], T], *, writing: bool, latest: bool) -> T:
        """Run a call with the state and the store to itself. The lock is held."""

    @abstractmethod
    def record(self, event: Event, made: Sequence[DecisionRecord] = (), learned: Sequence[int] = ()) -> int:
        """Store an event that the state has taken in, and return its number."""

    @abstractmethod
    def rehearse(self, config: AgentConfig) -> int:
        """Check that a new rule can learn the history, and count the rewards that it would never get."""

    @abstractmethod
    def relearn(self, event: Event) -> None:
        """Store an event after which the rule must learn the history again."""

    @abstractmethod
    def erase(self, event: Event, erasure: Erasure) -> None:
        """Store a "forget" event that the state has taken in."""

    @abstractmethod
    def prune(self, made_by: float, now: float) -> int:
        """Put a summary in place of what happened by a time, and count the decisions that went."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Return what is kept of the decisions that were pruned: their "verdict" and "late" reports."""

    @abstractmethod
    def decisions(self, pending: Pending) -> pd.DataFrame:
        """Return the log."""

    @abstractmethod
    def columns(self) -> tuple[Columns, dict[str, Any]]:
        """Return the decisions as arrays, and the `summary` that goes with them."""

    @abstractmethod
    def is_gone(self, number: int) -> bool:
        """Tell whether a decision with this number may have been let go."""

    def make_room(self, decisions: int) -> None:
        """Prepare the store for some more decisions."""

    def write(self, call: Callable[[], T], *, latest: bool = False) -> T:
        """Run a call that changes the agent. `latest` asks for every acknowledged event."""
        while True:
            try:
                return self._run(call, writing=True, latest=latest)
            except NewFeaturesError as error:
                needed = error
            self._add_features(needed)

    def read(self, call: Callable[[], T]) -> T:
        """Run a call that changes nothing, on every acknowledged event."""
        return self._run(call, writing=False, latest=True)

    def _run(self, call: Callable[[], T], *, writing: bool, latest: bool) -> T:
        with self.lock:
            result = self._attempt(call, writing=writing, latest=latest)
            if not self.state.refusals:
                return result
            refusals, self.state.refusals = self.state.refusals, []
        warnings.warn(
            f"the rule could not learn {checks.counted(len(refusals), 'stored reward')}, and goes on without "
            f"them: {refusals[0]}; once the rule is mended, a DurableAgent learns them when it is opened",
            stacklevel=5,
        )
        return result

    def _add_features(self, needed: NewFeaturesError) -> None:
        tables = self.state.tables
        grown = dataclasses.replace(tables, **tables.changes(needed.event, 0))
        if grown.shape != tables.shape:
            precompile(grown, tables.bound.codes)

        def call() -> None:
            if needed.still_fits(self.state):
                self.apply_control(needed.event)

        self._run(call, writing=True, latest=True)

    def apply(self, event: Event, made: Sequence[DecisionRecord] = (), learned: Sequence[int] = ()) -> int:
        """Take in an event, store it, and return its number."""
        self.state.apply(event, self.seen.number + 1)
        return self.record(event, made, learned)

    def apply_control(self, event: Event) -> None:
        """Do the same for new arms or features, which may call for another model."""
        if self.state.tables.needs_relearning(event):
            self.relearn(event)
        else:
            self.apply(event)

    def own_seed(self) -> int | None:
        """Workers that choose at once from the same memory must not draw the same numbers."""
        return secrets.randbits(53) if self.store.contended else None
