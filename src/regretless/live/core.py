"""What an agent has learned, and the events that change it. Nothing here locks or stores."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.base.errors import CompileError, InputError
from regretless.base.seeds import Seeder
from regretless.engine.kernels import Bound, kernel_for
from regretless.engine.learner import Learner
from regretless.live.desk import (
    DECIDED,
    DRAW,
    REPORT,
    RESET,
    SELECT,
    SELECTED,
    UPDATE,
    WARM,
    Desk,
    Request,
    serve,
)
from regretless.live.roster import Arm, Codes, Roster
from regretless.live.terms import Terms
from regretless.primitives import Table
from regretless.primitives.fingerprint import fingerprint
from regretless.primitives.forms import classes_in, flatten
from regretless.primitives.records import tables_of

CHUNK = 256
"""The rows of a batch that one foreign call takes. Other threads run between calls."""
OPERATIONS = {"select": SELECTED, "decide": DECIDED, "update": UPDATE, "report": REPORT, "warm": WARM}


class Event(NamedTuple):
    """A change, already checked. Its kind is "add", "retire" or a key of OPERATIONS."""

    kind: str
    arms: Any
    """Codes; for "add", names."""
    rewards: Any = None
    available: list[int] | None = None


class Core:
    """A rule's memory, with its kernel bound to it."""

    def __init__(self, terms: Terms, names: Sequence[Arm]) -> None:
        self.terms = terms
        self.decided = 0
        """How many decisions have been given an id."""
        self.changes = 0
        """Goes up before anything changes, so that a caller can tell whether a failure left a trace."""
        self._seat(Roster(names), {})

    def _seat(self, roster: Roster, earlier: dict[str, NDArray[Any]]) -> None:
        """Move to a new desk with room for the roster, taking the cells of the earlier one along."""
        desk = new_desk(self.terms, len(roster.names))
        try:
            kernel = kernel_for(serve, Request(RESET, desk))
        except CompileError as error:
            raise CompileError(f"{type(self.terms.rule).__name__} cannot be compiled: {error}") from None
        calls = [Bound(kernel, Request(operation, desk), keep_gil=True) for operation in range(WARM + 1)]
        calls[RESET]()
        for name, cells in lasting_cells(desk).items() if earlier else ():
            cells[tuple(map(slice, earlier[name].shape))] = earlier[name]
        self.desk, self.calls = desk, calls
        self.size = sum(cells.size for cells in lasting_cells(desk).values())
        # Python reads and writes a memoryview's cell several times faster than an array's.
        self.arm_cells, self.reward_cells = desk.arms.cells.data, desk.rewards.cells.data
        self.bare_select, self.bare_update = calls[SELECT].bare, calls[UPDATE].bare
        self._enrol(roster)

    def _enrol(self, roster: Roster) -> None:
        self.roster = roster
        self._in_play = np.ones(len(roster.names), np.int64)
        self._in_play[list(roster.retired)] = 0
        self.desk.offered.cells[:] = self._in_play

    def _run(self, operation: int, arms: Any, rewards: Any, available: list[int] | None) -> None:
        """Run an operation on each row. Between runs, the desk is set for one row and every arm in play."""
        desk, call = self.desk, self.calls[operation]
        try:
            if available is not None:
                desk.offered.cells[:] = 0
                desk.offered.cells[available] = 1
            for start in range(0, len(arms), CHUNK):
                rows = desk.rows.cells[0] = min(CHUNK, len(arms) - start)
                desk.arms.cells[:rows] = arms[start : start + rows]
                if rewards is not None:
                    desk.rewards.cells[:rows] = rewards[start : start + rows]
                call()
                if operation in (SELECT, DRAW):
                    arms[start : start + rows] = desk.arms.cells[:rows]
        finally:
            desk.rows.cells[0] = 1
            if available is not None:
                desk.offered.cells[:] = self._in_play

    def select(self, count: int, available: list[int] | None) -> Codes:
        """Choose and pull arms. Applying a "select" event with the same arms has the same effect."""
        arms = np.zeros(count, np.int64)
        self.changes += 1
        self._run(SELECT, arms, None, available)
        return arms

    def draw(self, available: list[int] | None) -> tuple[int, float, int]:
        """Return the next decision's arm, its probability, and how many arms had one above 0."""
        arms, chances = [0], self.desk.chances.cells
        self._run(DRAW, arms, None, available)
        return int(arms[0]), float(chances[arms[0]]), int(np.count_nonzero(chances))

    def apply(self, event: Event) -> None:
        """Take in an event."""
        self.changes += 1
        if event.kind == "add":
            roster = self.roster.with_added(event.arms)
            self.terms.require_room_for(len(roster.active))
            self._seat(roster, lasting_cells(self.desk))
        elif event.kind == "retire":
            self._enrol(self.roster.with_retired(event.arms))
        else:
            self._run(OPERATIONS[event.kind], event.arms, event.rewards, event.available)
            self.decided += event.kind == "decide"

    def state(self) -> dict[str, Any]:
        """Return everything that events have changed, as plain data."""
        return {
            "arms": self.roster.names,
            "retired": sorted(self.roster.retired),
            "decided": self.decided,
            "cells": {name: cells.tolist() for name, cells in lasting_cells(self.desk).items()},
        }

    @classmethod
    def from_state(cls, terms: Terms, state: dict[str, Any]) -> Core:
        """Undo `state`."""
        core = cls(terms, state["arms"])
        tables = lasting_cells(core.desk)
        if tables.keys() != state["cells"].keys():
            raise InputError(
                f"this agent was saved when {terms.rule} had other tables; load it with that code"
            )
        for name, cells in tables.items():
            cells[...] = state["cells"][name]
        core.decided = state["decided"]
        core._enrol(Roster(state["arms"], state["retired"]))
        return core

    def maker(self) -> str:
        """Digest the code that gives a state its meaning."""
        code = fingerprint(serve, classes_in(flatten(Request(RESET, self.desk), [])))  # type: ignore[arg-type]
        tables = f"{self.terms.rule.tables()} {list(lasting_cells(self.desk))} {list(self.state())}"
        return hashlib.sha256(f"{code} {tables}".encode()).hexdigest()


def new_desk(terms: Terms, arms: int) -> Desk:
    """Allocate a desk. Its rule draws what it would in run 0 of a simulation with the same seed."""
    seeder = Seeder.allocate(terms.seed)
    streams = seeder.start(0)
    return Desk(
        Learner.allocate(terms.rule, arms, 1, late=True),
        terms.horizon or 0,
        terms.min_probability,
        terms.samples,
        seeder.key,
        streams.rule,
        side=streams.problem,
        steps=Table.zeros((1,), np.int64),
        awaited=Table.zeros((arms,), np.int64),
        offered=Table.zeros((arms,), np.int64),
        chances=Table(np.zeros(arms), (arms,), checked=not terms.rule.is_built_in()),
        rows=Table(np.ones(1, np.int64), (1,)),
        arms=Table.zeros((CHUNK,), np.int64),
        rewards=Table.zeros((CHUNK,)),
    )


def lasting_cells(desk: Desk) -> dict[str, NDArray[Any]]:
    """Return views of the cells that matter from one call to the next."""
    memory = {f"memory.{name}": table for name, table in tables_of(desk.learner.storage.memory).items()}
    tables = memory | {"stream": desk.rng.state, "steps": desk.steps, "awaited": desk.awaited}
    return {name: table.to_numpy() for name, table in tables.items()}
