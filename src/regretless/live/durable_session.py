"""The session of an agent in a file or in PostgreSQL, whose history of events is the truth."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from regretless.base.errors import InputError
from regretless.live import binding, pruning
from regretless.live.bandit_kernel import REPORT
from regretless.live.config import AgentConfig
from regretless.live.replay import News, Replay
from regretless.live.session import Session, T
from regretless.live.state import AgentState
from regretless.rules.base import BanditRule
from regretless.store.base import PAGE, Appended, ConflictError, DurableStore, Erasure, HistoryChangedError
from regretless.store.columns import Columns
from regretless.store.decisions import Pending
from regretless.store.reading import opened, read_columns, read_decisions
from regretless.store.records import CONTROLS, ROWS, DecisionRecord, Event, Position, events_of, to_json

if TYPE_CHECKING:
    import pandas as pd

MOST_REPLAYED_UNDER_LOCK = 500
"""In pulls and rewards. More are replayed before the lock is taken, so that other writers go on."""
MOST_FRESH_STARTS = 5


class DurableSession(Session):
    """Long work is done on a connection of its own, so that other threads go on serving."""

    store: DurableStore

    def __init__(
        self,
        store: DurableStore,
        location: str | os.PathLike[str],
        name: str | None,
        own_rules: list[BanditRule],
    ) -> None:
        self.store, self.location, self.name, self.own_rules = store, location, name, own_rules
        self.is_stale = True
        """Whether the state must be built again."""
        super().__init__()

    @property
    def state(self) -> AgentState:  # type: ignore[override]
        return self.replay.state

    @property
    def seen(self) -> Position:  # type: ignore[override]
        return self.replay.seen

    def _attempt(self, call: Callable[[], T], *, writing: bool, latest: bool) -> T:
        """Run a call on an up-to-date state, again and again if other workers get in first."""
        latest, fresh_starts = latest or not self.store.contended, 0
        while True:
            try:
                if self.is_stale:
                    self._start_over()
                if done := self._once(call, writing=writing, latest=latest):
                    return done[0]
                self._catch_up()
            except ConflictError:
                latest = True
            except HistoryChangedError:
                self.is_stale, fresh_starts = True, fresh_starts + 1
                if fresh_starts > MOST_FRESH_STARTS:
                    raise InputError(
                        f"{self.store} is damaged: events are missing; restore a backup"
                    ) from None
            except InputError:
                # What looks like bad input may be an arm or a setting that another worker has just added.
                if latest:
                    raise
                latest = True
            except BaseException as error:
                if not isinstance(error, Exception):  # Ctrl-C, which can come between any two steps
                    self.is_stale = True
                    self.store.close()
                raise

    def _once(self, call: Callable[[], T], *, writing: bool, latest: bool) -> tuple[T] | None:
        """Run a call, unless the state is too far behind."""
        replay, start = self.replay, None
        try:
            with self.store.transaction(writing=writing):
                if latest:
                    if not is_brief(news := replay.news()) or replay.has_more:
                        return None
                    self._take(replay.with_contexts(news))
                start = replay.seen
                result = call()
        except Exception:
            self.state.undo()
            if start and not self.store.concurrent:  # whatever was committed will be replayed
                replay.seen = start
            raise
        if not self.store.concurrent:
            self.state.keep()
        return (result,)

    def _take(self, news: News) -> None:
        self.is_stale = True
        self.replay.take(news)
        self.is_stale = False

    def _start_over(self) -> None:
        self.replay = Replay(self.store, self.own_rules)
        for news in self.replay.pages():
            self.replay.take(news)
        self.state.undoable = self.state.hurried = True
        self.is_stale = False

    def _catch_up(self) -> None:
        """Take in a long stretch of the history, holding no lock meanwhile."""
        for news in self.replay.pages():
            rows = sum([len(event.arms) for _, event in news])
            if self.replay.has_more or rows >= max(PAGE, self.replay.rows_a_snapshot):
                with self.store.transaction(writing=False):
                    self.is_stale = bool(self.store.snapshot(self.replay.maker, self.seen.number))
                if self.is_stale:
                    return
            self._take(news)

    def record(self, event: Event, made: Sequence[DecisionRecord] = (), learned: Sequence[int] = ()) -> int:
        return self._appended(event, lambda: self.store.append(self.seen, event, made, learned))

    def erase(self, event: Event, erasure: Erasure) -> None:
        self.replay.unsaved += ROWS  # every snapshot is deleted
        self._appended(event, lambda: self.store.forget(self.seen, event, erasure))

    def _appended(self, event: Event, append: Callable[[], Appended]) -> int:
        replay = self.replay
        try:
            number, entries = append()
        except ConflictError:
            self.state.undo()
            raise
        if event.settings:
            self.own_rules.insert(0, event.settings.rule)
            replay.maker = binding.maker(event.settings, len(self.state.index.names))
            replay.unsaved += ROWS * (event.kind == "rule")
        if number == self.seen.number + 1:
            replay.seen, replay.unsaved = entries[-1].position, replay.unsaved + len(event.arms)
            if self.store.concurrent:
                self.state.keep()
        elif entries:
            # The arms and settings change only between calls.
            entries = list(itertools.takewhile(lambda entry: entry.kind not in CONTROLS, entries))
            news = [(entry.position, each) for entry, each in zip(entries, events_of(entries), strict=True)]
            try:
                news = replay.with_contexts(news)
            except (OSError, HistoryChangedError):
                return number  # the call has taken effect
            self._take(news)
        else:
            return number  # the state stays ahead of the history, until it is replayed in its turn
        if replay.is_snapshot_due:
            replay.save_snapshot()
        return number

    @contextlib.contextmanager
    def _apart(self) -> Iterator[DurableStore]:
        with opened(self.location, self.name) as store:
            yield store

    def rehearse(self, config: AgentConfig) -> int:
        while True:
            with contextlib.suppress(HistoryChangedError), self._apart() as store:
                replay = Replay(store, [config.rule, *self.own_rules], config, use_snapshot=False)
                for news in replay.pages():
                    replay.take(news)
                if replay.state.refusals:
                    raise InputError(
                        f"{config.rule} cannot learn this agent's rewards: {replay.state.refusals[0]}"
                    )
                with store.transaction(writing=True):
                    replay.save_snapshot()
                return replay.lost

    def relearn(self, event: Event) -> None:
        self.store.append(self.seen, event)
        if event.settings:
            self.own_rules.insert(0, event.settings.rule)
        self.is_stale = True

    def summary(self) -> dict[str, Any]:
        return json.loads(found[1]) if (found := self.store.summary()) else {}

    def is_gone(self, number: int) -> bool:
        return bool((found := self.store.summary()) and 0 < number // ROWS <= found[0].number)

    def decisions(self, pending: Pending) -> pd.DataFrame:
        return read_decisions(self.location, pending, name=self.name)

    def columns(self) -> tuple[Columns, dict[str, Any]]:
        with self._apart() as store:
            columns, summary = read_columns(store)
        return columns, json.loads(summary or "{}")

    def prune(self, made_by: float, now: float) -> int:
        while True:
            with contextlib.suppress(ConflictError, HistoryChangedError), self._apart() as store:
                return prune(Replay(store, self.own_rules, use_snapshot=False), made_by, now)

    def _disconnect(self) -> None:
        # A child must share neither a socket nor SQLite's belief that it holds a lock.
        self.store.close()


def is_brief(news: News) -> bool:
    """Tell whether events are quick to apply."""
    if any(event.kind in CONTROLS for _, event in news):
        return False
    return sum([len(event.arms) for _, event in news]) <= MOST_REPLAYED_UNDER_LOCK


def prune(replay: Replay, made_by: float, now: float) -> int:
    """Replay the history as far as it is old, and put the result in its place."""
    store, earlier = replay.store, replay.seen.number
    columns = read_columns(store)[0]
    old = pruning.count_old(columns.time, made_by, now)
    last_old = columns.number[old - 1] if old else 0
    with store.transaction(writing=False):
        needed = pruning.held_numbers(store)

    def is_old(news: tuple[Position, Event]) -> bool:
        event = news[1]
        return (
            event.decisions[0] <= last_old
            if event.kind == "decide"
            else not made_by < (event.time or made_by) <= now
        )

    replay.state.record_from(REPORT)
    for news in replay.pages():
        replay.take(taken := list(itertools.takewhile(is_old, news)))
        if len(taken) < len(news):
            break
    position, summary = replay.seen, replay.summarised()
    while True:  # the events that stay need their decisions' contexts
        with store.transaction(writing=False):
            news = replay.news()
        needed += [number for _, event in news if event.kind == "report" for number in event.decisions]
        if not replay.has_more:
            break
        replay.seen = news[-1][0]
    rows = pruning.prunable(columns, old, needed)
    if len(rows) or position.number > earlier:
        summary = pruning.with_decisions(
            summary, columns, rows, max(len(summary["pending"]), columns.arm.max(initial=0) + 1)
        )
        # Only a snapshot has what was learned from contexts that are now erased, and an earlier one would go.
        latest = Replay(store, replay.own_rules)
        for news in latest.pages():
            latest.take(news)
        with store.transaction(writing=True):
            if any(
                event.kind == "forget" and number > replay.configured
                for number, event in store.control_events()
            ):
                raise ConflictError  # the summary may hold what has just been erased
            latest.save_snapshot()
            store.prune(position, to_json(summary), columns.number[rows].tolist(), earlier)
    return len(rows)
