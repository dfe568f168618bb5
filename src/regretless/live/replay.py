"""Builds a state from a stored history, and keeps it up to date.

The latest rule learns the whole history, whichever rules made its choices. So no earlier rule is ever needed,
and a new one loses nothing. A snapshot only saves replaying from the beginning. A summary stands for the
events that were pruned.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.live import binding, rewards, teaching
from regretless.live.answers import Answers
from regretless.live.config import AgentConfig
from regretless.live.late_rewards import contexts_of
from regretless.live.rewards import RewardRecord
from regretless.live.state import AgentState
from regretless.live.tables import Tables
from regretless.rules.base import BanditRule
from regretless.store.base import DurableStore, HistoryChangedError, is_full
from regretless.store.records import CONTROLS, Event, Origin, Position, events_of, to_json

ROWS_A_SNAPSHOT = 1000
"""The fewest pulls and rewards between snapshots. A large memory gets one row for every ten cells."""

News = list[tuple[Position, Event]]


class Replay:
    """A state, and its place in the history.

    candidate: settings whose rule is not yet in force, and is refused if it cannot learn every reward.
    """

    def __init__(
        self,
        store: DurableStore,
        own_rules: Sequence[BanditRule],
        candidate: AgentConfig | None = None,
        *,
        use_snapshot: bool = True,
    ) -> None:
        self.store, self.own_rules, self.candidate = store, own_rules, candidate
        self.has_more = False
        """Whether more events may follow the latest `news`."""
        with store.transaction(writing=False):
            (origin, self.seen), summary = store.origin(), store.summary()
            controls = store.control_events()
        settings = [origin.settings, *(event.settings for _, event in controls if event.settings)]
        config = candidate or self.config_from(settings[-1])
        self.configured = controls[-1][0] if controls else 0
        """The state has the settings as of this event, from the start."""
        self.outlined = self.taught_until = self.unsaved = self.lost = 0
        """Likewise, the arms and features; and the last event before which another model made the choices."""
        self.summary: dict[str, Any] = json.loads(summary[1]) if summary else {}
        self.seen = summary[0] if summary else self.seen
        outline, became_shared, arms = self._outline(config, origin, controls)
        self.maker = binding.maker(config, arms)
        with store.transaction(writing=False):
            snapshot = (
                store.snapshot(self.maker, max(self.seen.number, became_shared) - 1) if use_snapshot else None
            )
        if snapshot:
            self.state, self.seen = AgentState.from_data(config, json.loads(snapshot[1])), snapshot[0]
            self.outlined = 0
        else:
            self.state = self._from_summary(outline, became_shared) if summary else teaching.taught(outline)

    def config_from(self, settings: dict[str, Any]) -> AgentConfig:
        """Build stored settings."""
        try:
            return AgentConfig.from_data(settings, self.own_rules)
        except InputError as error:
            raise InputError(f"cannot open {self.store}: {error}") from None

    def _outline(
        self, config: AgentConfig, origin: Origin, controls: list[tuple[int, Event]]
    ) -> tuple[Tables, int, int]:
        """Return the tables at the rule's start, when the arms came to share a model, and all the arms."""
        tables = Tables.at_origin(config, origin)
        became_shared = next((number for number, event in controls if tables.needs_relearning(event)), 0)
        changes = [number for number, event in controls if event.kind == "rule"]
        self.taught_until = np.inf if self.candidate else max([became_shared, *changes])  # type: ignore[assignment]
        self.outlined = min(max(self.taught_until, self.seen.number), self.configured)
        for number, event in controls:
            if number <= self.outlined:
                tables = dataclasses.replace(tables, **tables.changes(event, number))
        arms = {*origin.arms, *(name for _, event in controls if event.kind == "add" for name in event.arms)}
        return tables, became_shared, len(arms)

    def _from_summary(self, outline: Tables, became_shared: int) -> AgentState:
        """Take over the memory at the time of pruning, if it suits this rule, or else learn its record."""
        config, data, outlined = outline.config, self.summary["state"], self.summary["outlined"]
        with contextlib.suppress(InputError):
            earlier = AgentConfig.from_data(self.summary["settings"], self.own_rules)
            if became_shared <= outlined and teaching.learns_alike(earlier.rule, config.rule):
                # The record has no contexts, so the user's contextual rule may gain or lose a table instead.
                may_differ = config.is_contextual and not config.is_trusted
                state, self.outlined = AgentState.from_data(config, data, may_differ=may_differ), outlined
                return state
        names = ("count", "arms", "rewards", "totals")
        record = RewardRecord(
            **{name: np.array(data["cells"][f"record.{name}"]) for name in names}, features=None
        )
        if self.candidate:
            teaching.require_in_range(config, *rewards.reward_range(record))
        had_contexts = bool(data["features"][0])
        state = teaching.taught(outline, record, had_contexts=had_contexts)
        self.lost = teaching.lacking_contexts(outline, record) if had_contexts else 0
        state.apply(
            Event("decide", np.repeat(np.arange(len(self.summary["pending"])), self.summary["pending"])),
            own=False,
        )
        state.answers = Answers(*data["answers"])
        if self.lost and not self.candidate and self.taught_until <= outlined:
            warnings.warn(
                f"{config.rule} has other tables than when {self.store} was pruned, so it knows nothing of "
                f"{checks.counted(self.lost, 'pruned reward')}",
                stacklevel=2,
            )
        return state

    def summarised(self) -> dict[str, Any]:
        """Return a summary of the history so far. The state must have recorded every reward."""
        state = self.state
        return self.summary | {
            "settings": state.config.as_data(),
            "state": state.as_data(),
            "outlined": max(self.outlined, self.seen.number),
            "pending": state.tables.with_all_arms().counts()[1].tolist(),
        }

    def news(self) -> News:
        """Return the next events, without their decisions' contexts."""
        entries = self.store.events_after(self.seen)
        self.has_more = is_full(entries)
        return (
            [(entry.position, event) for entry, event in zip(entries, events_of(entries), strict=True)]
            if entries
            else []
        )

    def with_contexts(self, news: News) -> News:
        """Give events the contexts of their decisions, where the rule would use them."""
        config = self.state.config
        kinds = ("report", "decide") if config.asks_when_deciding else ("report",)
        if not (config.is_contextual and (events := [event for _, event in news if event.kind in kinds])):
            return news
        numbers = [number for event in events for number in event.decisions]
        slots = [slot for event in events for slot in event.slots or [0] * len(event.arms)]
        found = iter(contexts_of(self.store, numbers, slots))
        return [
            (
                position,
                event._replace(contexts=[next(found) for _ in event.arms]) if event.kind in kinds else event,
            )
            for position, event in news
        ]

    def pages(self) -> Iterator[News]:
        """Yield the events as far as the last, holding no lock in between. Each page must be taken."""
        while True:
            with self.store.transaction(writing=False):
                news = self.with_contexts(self.news())
            yield news
            if not self.has_more:
                return

    def take(self, news: News) -> None:
        """Apply the next events. A change that needs the history again raises HistoryChangedError."""
        state = self.state
        state.undo()
        undoable, state.undoable = state.undoable, False
        for position, event in news:
            if event.kind in CONTROLS:
                self._control(event, position.number)
            else:
                state.apply_stored(self._in_range(event), own=position.number > self.taught_until)
            self.seen, self.unsaved = position, self.unsaved + len(event.arms)
        state.keep()
        state.undoable = undoable

    def _in_range(self, event: Event) -> Event:
        if self.seen.number >= self.taught_until or not event.rewards:
            return event
        if self.candidate:
            teaching.require_in_range(self.candidate, min(event.rewards), max(event.rewards))
        return event._replace(rewards=np.clip(event.rewards, *self.state.config.reward_range).tolist())

    def _control(self, event: Event, number: int) -> None:
        state = self.state
        if event.settings and number > self.configured:
            config = self.config_from(event.settings)
            if self.candidate or not teaching.learns_alike(state.config.rule, config.rule):
                raise HistoryChangedError
            state.hand_over(config)
            self.maker = binding.maker(config, len(state.index.names))
        elif number > self.outlined:
            if state.tables.needs_relearning(event):
                raise HistoryChangedError
            state.apply(event, number)
        if number == self.taught_until or (event.kind == "rule" and number > self.configured):
            state.begin_anew()

    @property
    def rows_a_snapshot(self) -> float:
        """How many pulls and rewards take much longer to replay than a snapshot takes to load."""
        return max(ROWS_A_SNAPSHOT, self.state.tables.size / 10)

    @property
    def is_snapshot_due(self) -> bool:
        """Whether that many have come since the last one."""
        return self.unsaved >= self.rows_a_snapshot

    def save_snapshot(self) -> None:
        """Store the state, which must be that of the last event seen."""
        # In PostgreSQL the call has taken effect by now, and must not fail for want of a cache.
        with contextlib.suppress(OSError):
            self.store.save_snapshot(self.maker, self.seen, to_json(self.state.as_data()))
        self.unsaved = 0
