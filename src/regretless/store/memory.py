"""The store of an `Agent`, which lasts as long as its process."""

from __future__ import annotations

import copy
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np

from regretless.store.base import END, PAGE, Appended, Erasure, Outcome, Report, Store, outcome_for
from regretless.store.columns import COLUMN_PAGE, TYPES, Page, offer_text
from regretless.store.memory_table import REMOVED, Table
from regretless.store.records import (
    HELD,
    LEARNED,
    PENDING,
    ROWS,
    DecisionRecord,
    Event,
    Origin,
    Position,
    expanded,
)


class Counts(NamedTuple):
    """What is known of the decisions besides their table."""

    last: int = 0
    kept: int = 0
    forgotten: int = 0
    unanswered: int = 0
    """How many of the removed decisions were pending."""


class MemoryStore(Store):
    """Keeps decisions. It numbers events and drops them, since its one agent has applied them already."""

    path = "memory"

    def __init__(self) -> None:
        self._table, self._counts = Table.empty(), Counts()
        self._keys: dict[str, tuple[int, ...]] = {}
        self._late: Counter[int] = Counter()
        self._lowest = [0, 0, 0]
        """No earlier row is pending; is held; is there at all."""
        self._before: tuple[Counts, int, list[tuple[Any, Any, Any]]] | None = None
        """In a transaction: the counts and the rows at its start, and each cell's value before a change."""

    @property
    def last(self) -> int:
        """The number of the last event that was committed."""
        return (self._before[0] if self._before else self._counts).last

    @property
    def kept(self) -> int:
        """How many decisions it holds."""
        return self._counts.kept

    @property
    def forgotten(self) -> int:
        """The number of the latest decision that was removed."""
        return self._counts.forgotten

    def create(self, origin: Origin) -> None:
        self.secret = origin.secret

    def _begin(self, *, writing: bool) -> None:
        self.close()
        if len(self._table.stage) > 1.25 * self._counts.kept + 100:
            self._lowest = [0, 0, 0]
            self._table = self._table.compacted()
        self._before = self._counts, len(self._table.stage), []

    def _commit(self) -> None:
        self._before = None  # one step, so that Ctrl-C comes either before it or after

    def close(self) -> None:
        """Undo a transaction that has not ended. The decisions stay."""
        if self._before:
            self._counts, rows, changes = self._before
            for cells, place, value in reversed(changes):
                cells[place] = value
            for column in self._table:
                del column[rows:]
            self._lowest, self._before = [0, 0, 0], None

    def _end(self, error: BaseException | None) -> None:
        self.close()

    def _set(self, cells: Any, place: Any, value: Any) -> None:
        if self._before:
            self._before[2].append((cells, place, cells[place]))
        cells[place] = value

    def _set_key(self, key: str, numbers: tuple[int, ...]) -> None:
        self._keys.setdefault(key, ())
        self._set(self._keys, key, numbers)
        if not numbers:
            del self._keys[key]

    def _hold(self, row: int, reward: float) -> None:
        self._lowest[HELD] = min(self._lowest[HELD], row)
        self._set(self._table.reward, row, reward)
        self._set(self._table.stage, row, HELD)

    def _rows_of(self, numbers: Iterable[int]) -> list[int]:
        return [row for row in map(self._table.row_of, numbers) if row >= 0]

    def append(
        self, seen: Position, event: Event, made: Sequence[DecisionRecord] = (), learned: Sequence[int] = ()
    ) -> Appended:
        table, number = self._table, seen.number + 1
        table.add(made, number * ROWS)
        for each in made:
            if each.key:
                self._set_key(each.key, (*self._keys.get(each.key, ()), number * ROWS + each.number))
        for each_number in learned:
            self._set(table.stage, table.row_of(each_number), LEARNED)
        self._counts = Counts._make((number, self._counts.kept + len(made), *self._counts[2:]))
        return number, []

    def lookup(self, numbers: Sequence[int]) -> list[DecisionRecord | None]:
        return [self._table.record(row) if row >= 0 else None for row in map(self._table.row_of, numbers)]

    def contexts(self, numbers: Sequence[int]) -> list[bytes | None]:
        return [self._table.context[row] for row in self._rows_of(numbers)]

    def decisions_of(self, keys: Sequence[str]) -> list[DecisionRecord]:
        numbers = [number for key in keys for number in self._keys.get(key, ())]
        return list(map(self._table.record, self._rows_of(numbers)))

    def decisions_after(self, number: int) -> list[DecisionRecord]:
        table = self._table
        return list(map(table.record, table.rows_from(bisect_left(table.number, number + 1), PAGE)))

    def columns_after(self, number: int) -> Page:
        table = self._table
        start = bisect_left(table.number, number + 1)
        rows = start + (np.frombuffer(table.stage[start:], np.uint8) != REMOVED).nonzero()[0][:COLUMN_PAGE]
        facts, end = np.empty(len(rows), list(TYPES.items())), int(rows.max(initial=0)) + 1
        for name in TYPES.keys() - {"has_context"}:
            facts[name] = np.asarray(getattr(table, name)[start:end])[rows - start]
        places = rows.tolist()
        facts["has_context"] = [table.context[row] is not None for row in places]
        offers = list(map(table.offer.__getitem__, places))
        texts = {offer: offer_text(*offer) for offer in set(offers)}
        return Page(facts, " ".join(map(texts.__getitem__, offers)))

    def at_stage(
        self, stage: int, after: int = 0, before: int = END, limit: int = PAGE
    ) -> list[DecisionRecord]:
        table, found = self._table, list[DecisionRecord]()
        row = table.stage.find(stage, self._lowest[stage])
        self._lowest[stage] = row if row >= 0 else len(table.stage)
        if row >= 0 and table.number[row] <= after:
            row = table.stage.find(stage, bisect_left(table.number, after + 1))
        while row >= 0 and len(found) < limit and table.number[row] < before:
            found.append(table.record(row))
            row = table.stage.find(stage, row + 1)
        return found

    def passed_over(self) -> int:
        stage = self._table.stage
        return stage.count(PENDING, 0, stage.rfind(LEARNED) + 1) + self._counts.unanswered

    def settle(self, reports: Sequence[Report], made_after: float) -> list[Outcome]:
        table, outcomes = self._table, list[Outcome]()
        rows = [table.row_of(each[0]) for each in reports]
        for row, (_, token, _) in zip(rows, reports, strict=True):
            if row < 0 or table.token[row] != token:
                outcomes.append("unknown")
            else:
                outcomes.append(
                    outcome_for(
                        table.stage[row], table.expired[row], table.late[row], table.time[row] <= made_after
                    )
                )
        for row, (_, _, reward), outcome in (
            zip(rows, reports, outcomes, strict=True) if "unknown" not in outcomes else ()
        ):
            if outcome == "taken":
                self._hold(row, reward)
            elif outcome == "late":
                self._set(table.late, row, reward)
                self._set(self._late, table.arm[row], self._late[table.arm[row]] + 1)
        return outcomes

    def late_counts(self) -> dict[int, int]:
        return +self._late

    def _next_time_by(self, number: int, now: float) -> float:
        times, start = self._table.time, bisect_left(self._table.number, number + 1)
        return next((times[row] for row in range(start, len(times)) if times[row] <= now), inf)

    def expire_these(self, numbers: Sequence[int], reward: float) -> int:
        rows = [row for row in self._rows_of(numbers) if self._table.stage[row] == PENDING]
        for row in rows:
            self._hold(row, reward)
            self._set(self._table.expired, row, 1)
        return len(rows)

    def _other_contexts(self, keys: Collection[str]) -> Iterator[bytes]:
        pairs = zip(self._table.key, self._table.context, strict=True)
        return (expanded(context) for key, context in pairs if context and key not in keys)

    def _anonymise(self, row: int) -> None:
        table = self._table
        if key := table.key[row]:
            self._set_key(key, tuple(each for each in self._keys[key] if each != table.number[row]))
            self._set(table.key, row, None)
            self._set(table.replaces, row, 0)
        self._set(table.context, row, None)

    def forget(self, seen: Position, event: Event, erasure: Erasure) -> Appended:
        for row in self._rows_of([each.number for each in self.decisions_of(erasure.keys)]):
            self._anonymise(row)
        return self.append(seen, event)

    def oldest(self, count: int) -> list[DecisionRecord]:
        """Return the first decisions."""
        rows = self._table.rows_from(self._lowest[-1], count)
        self._lowest[-1] = rows[0] if rows else 0
        return list(map(self._table.record, rows))

    def remove(self, numbers: Sequence[int]) -> None:
        """Let go of some decisions."""
        table, rows, (last, kept, forgotten, unanswered) = self._table, self._rows_of(numbers), self._counts
        for row in rows:
            unanswered += table.stage[row] == PENDING
            if not isnan(table.late[row]):
                self._set(self._late, table.arm[row], self._late[table.arm[row]] - 1)
            self._anonymise(row)
            self._set(table.stage, row, REMOVED)
        self._counts = Counts(last, kept - len(rows), max([forgotten, *numbers]), unanswered)

    def __getstate__(self) -> dict[str, Any]:
        return {name: copy.copy(value) for name, value in vars(self).items()} | {
            "_table": self._table.compacted(),
            "_lowest": [0, 0, 0],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
