"""Where each arm lies in a kernel's tables, and how the cells move when the tables change.

An arm's code never changes, but its *place* does. Retired arms are set aside, with their rows, so that they
cost nothing in later decisions. They come back for a late reward, or when they are added again.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.live.arms import Codes
from regretless.rules.base import BanditRule

Cells: TypeAlias = dict[str, NDArray[Any]]
SetAside: TypeAlias = Mapping[int, Cells]
"""The rows of the arms that have no place, by code."""

FEWEST_SET_ASIDE = 17
CACHES = {"queue": 0, "queue_start": 0, "queue_slot": 0, "arms_weighed": 0, "drawn": -1}
"""Tables of built-in rules that name arms by place, and what they may be reset to at any time."""


class Layout(NamedTuple):
    """Some tables, with the names of their axes and the code of the arm in each place."""

    cells: Cells
    axes: Mapping[str, tuple[Any, ...]]
    codes: Codes

    @property
    def by_arm(self) -> list[str]:
        """The tables that have a row for each arm."""
        return [name for name, axes in self.axes.items() if axes[:1] == ("actions",)]


class CellGroup:
    """Tables that are saved together. Joining their bytes is many times quicker than copying each."""

    def __init__(self, tables: Iterable[NDArray[Any]]) -> None:
        self.views = [each.data.cast("B") for each in tables if each.size]

    def saved(self) -> bytes:
        """Return a copy of the cells."""
        return b"".join(self.views)

    def restore(self, saved: bytes) -> None:
        """Undo every change since `saved`."""
        start = 0
        for view in self.views:
            view[:] = saved[start : (start := start + len(view))]


def can_move_arms(rule: BanditRule, *, contextual: bool) -> bool:
    """Tell whether a rule is known to treat all places alike. One of the user's own may not."""
    if not rule.is_built_in():
        return False
    if contextual:
        return True
    fields = [field.name for field in dataclasses.fields(rule) if field.name != "reward_range"]
    return not any(isinstance(getattr(rule, name), tuple) for name in fields) and all(
        name in CACHES or name == "arms_observed" or (spec.dtype is float and "actions" not in spec.axes[1:])
        for name, spec in rule.tables().items()
    )


def worth_keeping(codes: Codes, retired: Collection[int], pending: NDArray[np.int64]) -> Codes:
    """Return the codes that keep their places. A few retired arms stay, if rewards may come for them."""
    is_retired = np.array([code in retired for code in codes.tolist()], bool)
    if is_retired.sum() < max(FEWEST_SET_ASIDE, len(codes) // 8):
        return codes
    awaited = codes[is_retired & (pending > 0)][::-1][: max(FEWEST_SET_ASIDE, len(codes) // 8) // 2]
    return np.union1d(codes[~is_retired], awaited)


def move(old: Layout, new: Layout, aside: SetAside, columns: Sequence[int] | None = None) -> SetAside:
    """Copy what two layouts have in common, and return the rows that are set aside now.

    columns: the new place of each old feature, if it is not the same.
    """
    _, sources, targets = np.intersect1d(old.codes, new.codes, assume_unique=True, return_indices=True)
    is_shuffled = len(sources) < len(old.codes) or not np.array_equal(sources, targets)
    for name in old.cells.keys() & new.cells.keys():
        values, cells, axes = old.cells[name], new.cells[name], new.axes[name]
        # Tables only grow, except that the arms' models become one if the first context has rows.
        where: list[Any] = list(map(slice, map(min, values.shape, cells.shape)))
        values = values[tuple(where)] if not (is_shuffled and axes[:1] == ("actions",)) else values[sources]
        if columns is not None and "features" in axes:
            places = [
                columns if axis == "features" else range(size)
                for axis, size in zip(axes, values.shape, strict=True)
            ]
            where = list(np.ix_(*places))
        elif is_shuffled and axes[:1] == ("actions",):
            where[0] = targets
        cells[tuple(where)] = values
    if np.array_equal(old.codes, new.codes) or not (is_shuffled or aside):
        return aside
    return exchanged(old, new, aside)


def exchanged(old: Layout, new: Layout, aside: SetAside) -> SetAside:
    """Set aside the rows of the arms that have lost their places, and put back those that have got one."""
    rows, names = dict(aside), new.by_arm
    for place in np.isin(old.codes, new.codes, invert=True).nonzero()[0]:
        rows[int(old.codes[place])] = {name: old.cells[name][place].copy() for name in names}
    for place in np.isin(new.codes, old.codes, invert=True).nonzero()[0]:
        for name, row in rows.pop(int(new.codes[place]), {}).items():
            new.cells[name][place] = row
    for name, value in CACHES.items():
        if f"memory.{name}" in new.cells:
            new.cells[f"memory.{name}"][...] = value
    if "memory.arms_observed" in new.cells:
        new.cells["memory.arms_observed"][...] = np.count_nonzero(new.cells["memory.observed"])
    return rows
