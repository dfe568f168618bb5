"""The session of an agent in memory, whose store keeps the latest decisions and no events."""

from __future__ import annotations

import dataclasses
import secrets
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from regretless.live import pruning, rewards, teaching
from regretless.live.config import AgentConfig
from regretless.live.late_rewards import report_event
from regretless.live.session import Session, T
from regretless.live.state import AgentState
from regretless.live.tables import Tables
from regretless.store.base import PAGE, Erasure
from regretless.store.columns import Columns
from regretless.store.decisions import Pending, all_decisions, frame_of
from regretless.store.memory import MemoryStore
from regretless.store.reading import read_columns
from regretless.store.records import DecisionRecord, Event, Position

if TYPE_CHECKING:
    import pandas as pd


MOST_REDONE = 32
MOST_CELLS_COPIED = 20_000
"""A larger memory takes too long to copy for every call."""


class MemorySession(Session):
    """Rewards that have no decision in the store are in the state's record."""

    store: MemoryStore

    def __init__(
        self, state: AgentState, store: MemoryStore, keep: int, seeded: bool, pruned: dict[str, Any]
    ) -> None:
        self.state, self.store, self.keep, self.seeded, self.pruned = state, store, keep, seeded, pruned
        self.seen, state.undoable = Position(store.last, 0), True
        self._events: list[Event] = []
        """Those since the state's last copy. Where the memory is large, one copy serves several calls:
        a call that fails goes back to it, and these are applied again."""
        self._must_keep = False
        """Whether this call has changed the state in a way that is not to be redone."""
        self._has_fast_path = False
        super().__init__()

    def _attempt(self, call: Callable[[], T], *, writing: bool, latest: bool) -> T:
        last, pruned, events, committed = self.store.last, self.pruned, self._events, len(self._events)
        try:
            with self.store.transaction(writing=writing):
                result = call()
            if not self._can_share_copy():
                self._keep()
        except BaseException:
            self.store.close()
            if self.store.last == last and events is self._events:  # otherwise, Ctrl-C came after the commit
                self.state.undo()
                for event in events[:committed]:
                    self.state.apply(event)
                self.pruned = pruned
            self._keep()
            self.state.tables.settle()
            self.seen = Position(self.store.last, 0)
            raise
        return result

    def _can_share_copy(self) -> bool:
        tables = self.state.tables
        if self._must_keep or len(self._events) >= MOST_REDONE or not tables.config.is_trusted:
            return False
        # Tables with slots never have a fast path.
        return bool(tables.slots) or (tables.bound.size > MOST_CELLS_COPIED and not self._has_fast_path)

    def allow_fast_path(self) -> None:
        """Prepare for changes that have no events, which going back to an earlier copy would lose."""
        self._has_fast_path = True
        self._keep()

    def _keep(self) -> None:
        self._events, self._must_keep = [], False
        self.state.keep()

    def record(self, event: Event, made: Sequence[DecisionRecord] = (), learned: Sequence[int] = ()) -> int:
        self.seen = Position(self.store.append(self.seen, event, made, learned)[0], 0)
        self._events.append(event)
        self._must_keep |= event.kind not in ("decide", "report") or len(event.arms) > MOST_REDONE
        return self.seen.number

    def erase(self, event: Event, erasure: Erasure) -> None:
        self._must_keep = True
        self.seen = Position(self.store.forget(self.seen, event, erasure)[0], 0)

    def summary(self) -> dict[str, Any]:
        return self.pruned

    def is_gone(self, number: int) -> bool:
        return 0 < number <= self.store.forgotten

    def make_room(self, decisions: int) -> None:
        while (excess := min(self.store.kept + decisions - self.keep, self.store.kept, PAGE)) > 0:
            oldest = self.store.oldest(excess + self.state.tables.slots)
            while excess < len(oldest) and oldest[excess].slot > 1:  # a slate shares its first context
                excess += 1
            self._let_go(oldest[:excess])

    def _let_go(self, decisions: list[DecisionRecord]) -> None:
        """Remove decisions, after learning their rewards even out of turn."""
        self._must_keep = True
        if (silence := self.state.config.default_reward) is not None:
            self.store.expire_these([each.number for each in decisions if each.reward is None], silence)
            decisions = [
                each._replace(reward=silence, expired=1) if each.reward is None else each
                for each in decisions
            ]
        if answered := [each for each in decisions if each.reward is not None]:
            if held := [each for each in answered if not each.learned]:
                self.state.apply_stored(report_event(self, held))
            self.state.apply(report_event(self, answered)._replace(kind="record"))
        self.store.remove([each.number for each in decisions])

    def decisions(self, pending: Pending) -> pd.DataFrame:
        with self.lock:
            records, tables = all_decisions(self.store), self.state.tables
        return frame_of(records, tables.index.names, vars(tables.config), tables.catalogue, pending)

    def columns(self) -> tuple[Columns, dict[str, Any]]:
        with self.lock:
            return read_columns(self.store)[0], self.pruned

    def prune(self, made_by: float, now: float) -> int:
        def call() -> int:
            old = pruning.count_old(columns.time, made_by, now)
            chosen = pruning.prunable(columns, old, pruning.held_numbers(self.store))
            self.pruned = pruning.with_decisions(self.pruned, columns, chosen, len(self.state.index.names))
            for start in range(0, len(chosen), PAGE):
                self._let_go(
                    list(
                        filter(None, self.store.lookup(columns.number[chosen[start : start + PAGE]].tolist()))
                    )
                )
            self.record(Event("skip"))
            return len(chosen)

        with self.lock:
            columns = read_columns(self.store)[0]
            return self._attempt(call, writing=True, latest=True)

    def rehearse(self, config: AgentConfig) -> int:
        tables = self.read(lambda: dataclasses.replace(self.state.tables, config=config))
        return teaching.lacking_contexts(tables, self.state.kernel.record)

    def relearn(self, event: Event) -> None:
        old = self.state.tables.with_all_arms()
        changes = old.changes(event, self.seen.number + 1) or {"config": event.settings}
        outline = dataclasses.replace(old, **changes)
        teaching.require_in_range(outline.config, *rewards.reward_range(old.bound.kernel.record))
        new, after = (
            teaching.taught(outline, old.bound.kernel.record, had_contexts=bool(old.features.form)),
            0,
        )
        while page := self.store.decisions_after(after):
            self._teach(new, page)
            after = page[-1].number
        self._carry_pending(old, new)
        new.begin_anew()
        self.state.will_change()
        self.state.use(new.tables)
        self.record(event)

    def _teach(self, state: AgentState, decisions: list[DecisionRecord]) -> None:
        """Give a new rule the decisions that the old one has learned from, and the pulls of the others."""
        if known := [each.reward for each in decisions if each.reward is not None]:
            teaching.require_in_range(state.config, min(known), max(known))
        if learned := [each for each in decisions if each.learned]:
            state.apply(report_event(self, learned, state)._replace(kind="warm"), own=False)
        if waiting := [each for each in decisions if not each.learned]:
            state.apply(report_event(self, waiting, state)._replace(kind="decide", rewards=None), own=False)

    def _carry_pending(self, old: Tables, new: AgentState) -> None:
        """Add the pending pulls that have no decision: those of `select`, and any that were let go."""
        arms = old.bound.codes
        awaited = old.bound.kernel.awaited
        lost = np.maximum(old.counts()[1] - awaited - new.tables.counts()[1][arms], 0)
        new.apply(Event("decide", np.repeat(arms, lost)), own=False)
        new.apply(Event("select", np.repeat(arms, awaited)), own=False)

    def _begin_in_child(self) -> None:
        if not self.seeded:
            self._keep()
            self.state.reseed(secrets.randbits(53))

    def __getstate__(self) -> tuple[Any, ...]:
        with self.lock:
            parts = self.state.config, self.state.as_data(), self.store.__getstate__()
            return *parts, self.keep, self.seeded, self.pruned

    @classmethod
    def from_parts(
        cls, config: AgentConfig, data: dict[str, Any], decisions: Any, *rest: Any
    ) -> MemorySession:
        """Undo `__getstate__`."""
        store = MemoryStore()
        store.__setstate__(decisions)
        return cls(AgentState.from_data(config, data, in_memory=True), store, *rest)
