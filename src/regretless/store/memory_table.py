"""Decisions in memory, as columns: a third of the size of a record for each."""

from __future__ import annotations

import functools
import itertools
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from math import isnan, nan
from typing import Any, NamedTuple

from regretless.store.records import (
    LEARNED,
    PENDING,
    DecisionRecord,
)

REMOVED = LEARNED + 1
"""The stage of a decision whose row is yet to be dropped."""


@functools.lru_cache(1000)
def shared_offer(offered: str | None, available: str | None) -> tuple[str | None, str | None]:
    """Return one tuple for all equal ones."""
    return offered, available


class Table(NamedTuple):
    """A column for each field of the decisions, in the order of their numbers."""

    number: array[int]
    token: list[str]
    time: array[float]
    arm: array[int]
    probability: array[float]
    offer: list[tuple[str | None, str | None]]
    context: list[bytes | None]
    key: list[str | None]
    replaces: array[int]
    slot: array[int]
    reward: array[float]
    expired: bytearray
    stage: bytearray
    late: array[float]

    @classmethod
    def empty(cls) -> Table:
        """Return a table with no rows."""
        kinds = "q", list, "d", "i", "d", list, list, list, "q", "i", "d", bytearray, bytearray, "d"
        return cls._make(array(kind) if isinstance(kind, str) else kind() for kind in kinds)

    def add(self, made: Sequence[DecisionRecord], first: int) -> None:
        """Append new decisions."""
        for each in made:
            offer, pending = shared_offer(each.offered, each.available), (nan, 0, PENDING, nan)
            values = first + each.number, *each[1:5], offer, *each[7:11], *pending
            for column, value in zip(self, values, strict=True):
                column.append(value)  # type: ignore[attr-defined]

    def row_of(self, number: int) -> int:
        """Find a decision, or return -1."""
        row = bisect_left(self.number, number)
        return (
            row
            if row < len(self.number) and self.number[row] == number and self.stage[row] != REMOVED
            else -1
        )

    def record(self, row: int) -> DecisionRecord:
        """Read a row."""
        cells: list[Any] = [column[row] for column in self]
        reward, expired, stage, late = cells[10:]
        outcome = None if stage == PENDING else reward, expired, int(stage == LEARNED)
        return DecisionRecord._make(
            (*cells[:5], *cells[5], *cells[6:10], *outcome, None if isnan(late) else late)
        )

    def rows_from(self, start: int, count: int) -> list[int]:
        """Return the next rows that are not removed."""
        stage = self.stage
        return list(
            itertools.islice((row for row in range(start, len(stage)) if stage[row] != REMOVED), count)
        )

    def compacted(self) -> Table:
        """Drop the removed rows."""
        table, stays = Table.empty(), [stage != REMOVED for stage in self.stage]
        for new, old in zip(table, self, strict=True):
            new.extend(itertools.compress(old, stays))  # type: ignore[attr-defined,arg-type]
        return table
