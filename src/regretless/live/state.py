"""What an agent has learned, and the events that change it. Nothing here locks or stores."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.live.answers import Answers
from regretless.live.bandit_kernel import (
    ASKS,
    DECIDE,
    DECIDED,
    KEEPS_SAMPLE,
    RECORD,
    RECORDS_FROM,
    REPORT,
    RESEED,
    REUSES,
    SELECT,
    SELECTED,
    UPDATE,
    WARM,
)
from regretless.live.binding import Choices
from regretless.live.config import AgentConfig
from regretless.live.places import CellGroup
from regretless.live.tables import Tables
from regretless.store.records import Event

OPERATIONS = {
    "select": SELECTED,
    "decide": DECIDED,
    "record": RECORD,
    "report": REPORT,
    "update": UPDATE,
    "warm": WARM,
}
BY_ROW = ("arms", "rewards", "contexts", "expired", "decisions", "slots", "traits")
NOTHING = WARM + 1
"""For `record_from`: the store has every reward."""


class AgentState:
    """A rule's memory. Changes can be undone until they are kept."""

    def __init__(self, tables: Tables, answers: Answers = Answers()) -> None:  # noqa: B008
        self.answers = answers
        self.records_from = UPDATE if tables.keeps_contexts else NOTHING
        self.undoable = self.hurried = False
        """Whether the first change keeps a copy; and whether to serve in plain Python while compiling."""
        self._before: tuple[Tables, Answers, dict[CellGroup, bytes]] | None = None
        self._sampled_for: Any = None
        self.refusals: list[str] = []
        """Why the rule could not learn some stored rewards, until the user is told."""
        self.use(tables)

    def use(self, tables: Tables) -> None:
        """Move to other tables."""
        self.kernel, self.config, self.index = tables.bound.kernel, tables.config, tables.index
        self.features, self.is_contextual = tables.features, tables.config.is_contextual
        self.kernel.modes[RECORDS_FROM] = self.records_from
        tables.settle()
        self.tables, self._sampled_for = tables, None

    @property
    def steps(self) -> int:
        """The pulls so far."""
        return int(self.kernel.steps[0])

    @property
    def has_pulls(self) -> bool:
        """Whether any arm has been pulled."""
        return bool(self.kernel.steps[0])

    def will_change(self, *groups: CellGroup) -> None:
        """Copy some cells, unless they are copied already."""
        if self.undoable:
            self._before = self._before or (self.tables, self.answers, {})
            for group in groups:
                if group not in self._before[2]:
                    self._before[2][group] = group.saved()

    def keep(self) -> None:
        """Accept the changes so far."""
        self._before = self._sampled_for = None

    def undo(self) -> None:
        """Go back to the last `keep`."""
        if self._before:
            tables, self.answers, copies = self._before
            for group, saved in copies.items():
                group.restore(saved)
            self.use(tables)
            self.keep()

    @contextlib.contextmanager
    def savepoint(self) -> Iterator[None]:
        """Within the block, `undo` goes back only as far as its start."""
        self.will_change(self.tables.bound.learned, self.tables.bound.recorded)
        outer = self._before, self.undoable
        try:
            self._before, self.undoable = None, True
            yield
        finally:
            self._before, self.undoable = outer

    def reseed(self, seed: int | None) -> None:
        """Restart the random streams from a seed, if there is one."""
        if seed is not None:
            self.kernel.seed[0] = seed
            self.tables.bound.calls[RESEED]()

    def choose(self, count: int, event: Event) -> Choices:
        """Choose the arms of a "select" or "decide" event, and do what applying it would."""
        self._make_room(event)
        modes = self.tables.bound.modes
        self.will_change(self.tables.bound.learned)
        self.reseed(event.seed)
        # Estimating the chances takes many choices, and pulls barely change them. So the rows of one call
        # share a sample. So do choices with seeds, whose memory is a few decisions behind in any case.
        reuses = self.config.reuses_samples and not event.slots
        modes[REUSES] = reuses
        modes[KEEPS_SAMPLE] = reuses and event.seed is not None and self._sampled_for == [event.available]
        modes[ASKS] = self.config.asks_when_deciding
        self._sampled_for = [event.available] if reuses and event.kind == "decide" else None
        return self.tables.run(DECIDE if event.kind == "decide" else SELECT, event, count)

    def for_arms_in_play(self, operation: int, context: Any, available: list[int] | None = None) -> Floats:
        """Return the probabilities of WEIGH, or the rewards of PREDICT. Neither changes the memory."""
        self._sampled_for, self.tables.bound.modes[KEEPS_SAMPLE] = None, 0
        self.tables.run(operation, Event("decide", available=available, contexts=[context]), 1)
        return self.kernel.chances[self.tables.in_play > 0]  # type: ignore[no-any-return]

    def apply(self, event: Event, number: int = 0, *, own: bool = True) -> None:
        """Take in an event.

        number: its place in the history, if it gives arms features.
        own: whether this rule made the event's choices. If not, they are pulls as in a warm start.
        """
        self.will_change()
        if event.kind in OPERATIONS:
            self._run(event, own)
        elif changes := self.tables.changes(event, number):
            self.use(self.tables.changed(hurried=self.hurried, **changes))

    def apply_stored(self, event: Event, number: int = 0, *, own: bool = True) -> None:
        """Take in an event whose rewards are stored already. One that makes `learn` raise is left out."""
        if self.config.is_trusted or event.rewards is None:
            self.apply(event, number, own=own)
            return
        with self.savepoint():
            try:
                self.apply(event, own=own)
                return
            except Exception as error:
                self.undo()
                reason = f"{event.rewards[0]:g} raised {error!r}"
        if len(event.arms) == 1:
            self.refusals.append(reason)
            return
        for half in (slice(len(event.arms) // 2), slice(len(event.arms) // 2, None)):
            parts = {name: each[half] for name in BY_ROW if (each := getattr(event, name)) is not None}
            self.apply_stored(event._replace(**parts), own=own)

    def _run(self, event: Event, own: bool) -> None:
        tables = self.tables
        self._make_room(event)
        operation, bound = OPERATIONS[event.kind], self.tables.bound
        self.will_change(bound.learned)
        if operation == RECORD or operation >= self.records_from:
            self.will_change(bound.recorded)
        if event.kind != "decide":
            self._sampled_for = None
        self.reseed(event.seed)
        bound.modes[ASKS] = own and (event.kind == "select" or self.config.asks_when_deciding)
        self.tables.run(operation, event)
        if event.kind == "report":
            self.answers = self.answers.with_event(event)
        if self.tables is not tables:  # arms may have come back for this event alone
            self.use(self.tables.changed(hurried=self.hurried))

    def _make_room(self, event: Event) -> None:
        """Give places to an event's arms and slots."""
        tables = self.tables
        if event.slots and max(event.slots) > tables.slots:
            self.will_change()
            self.use(tables := tables.moved(slots=int(max(event.slots)), hurried=self.hurried))
        # Another worker may have offered an arm just as it was retired.
        if tables.aside and not tables.aside.keys().isdisjoint(
            needed := [*event.arms, *(event.available or ())]
        ):
            self.will_change()
            self.use(tables.moved(np.union1d(tables.worth_keeping(self.index), needed), hurried=self.hurried))

    def hand_over(self, config: AgentConfig) -> None:
        """Go on with other settings, or with a rule that learns as this one does."""
        self.will_change()
        tables = self.tables if config.can_move_arms else self.tables.with_all_arms()
        self.use(tables.moved(config=config, hurried=self.hurried))

    def record_from(self, operation: int) -> None:
        """Put in the record the rewards of this operation and of those after it."""
        self.records_from = self.kernel.modes[RECORDS_FROM] = operation

    def begin_anew(self) -> None:
        """Let a rule that has been taught another's history make its own choices."""
        self.use(self.tables.changed())
        self.reseed(self.steps)

    def as_data(self) -> dict[str, Any]:
        """Return everything that events have changed, apart from the settings, as plain data."""
        return self.tables.as_data() | {"answers": tuple(self.answers)}

    @classmethod
    def from_data(
        cls, config: AgentConfig, data: dict[str, Any], *, in_memory: bool = False, may_differ: bool = False
    ) -> AgentState:
        """Undo `as_data`. If the rule's tables may differ, any new ones have their initial values."""
        tables = Tables.outlined_by(config, data, keeps_contexts=in_memory).allocated().with_arm_rows()
        names = tables.bound.layout.cells.keys()
        common = {name: cells for name, cells in data["cells"].items() if name in names}
        if not ((may_differ or names == data["cells"].keys()) and tables.load(common)):
            raise InputError(
                f"this agent was saved when {config.rule} had other tables; load it with that code"
            )
        if data["aside"] and config.can_move_arms:
            tables = tables.moved(np.setdiff1d(tables.bound.codes, data["aside"]))
        return cls(tables, Answers(*data["answers"]))
