"""Which arms had a chance in each row of a log."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.contexts import Categories
from regretless.base.errors import InputError
from regretless.readers.names import ESCAPE
from regretless.readers.parsing import arm_name, python_constant, tidy_name


class Offers(NamedTuple):
    """The sets of arms that were on offer. Most logs have only a few, so each is stored once."""

    sets: NDArray[np.bool_]
    """A row for each set, and a column for each arm. The empty set stands for one that is unknown."""
    of_row: NDArray[np.int32]
    """Each row's set, as a position in `sets`."""

    @classmethod
    def of(cls, named: Sequence[frozenset[str]], of_row: NDArray[Any], arms: Sequence[str]) -> Offers:
        """Lay out sets of names. An arm that was never logged has no column."""
        places: dict[str, list[int]] = {}
        for place, arm in enumerate(arms):
            places.setdefault(comparable(arm), []).append(place)
        table = np.zeros((len(named), len(arms)), bool)
        for row, names in zip(table, named, strict=True):
            row[[place for name in names for place in places.get(name, ())]] = True
        packed = np.packbits(table, axis=1)
        _, firsts, merged = np.unique(packed.view(f"V{packed.shape[1]}"), True, True)
        sets = table[firsts]
        return cls(sets, merged.ravel().astype(np.int32)[of_row])

    def take(self, rows: NDArray[Any]) -> Offers:
        """Return the sets of some rows."""
        return Offers(self.sets, self.of_row[rows])

    def shared_with(self, other: Offers) -> Offers:
        """Return the arms that each row has in both."""
        pairs, of_row = np.unique(
            self.of_row.astype(np.int64) * len(other.sets) + other.of_row, return_inverse=True
        )
        mine, theirs = np.divmod(pairs, len(other.sets))
        return Offers(self.sets[mine] & other.sets[theirs], of_row.astype(np.int32))

    def spans(self, times: NDArray[Any]) -> Offers:
        """Give each row the arms that were on offer both at or before its time, and at or after it."""
        moment = np.unique(times, return_inverse=True)[1]
        firsts, lasts = np.full(len(self.sets), len(moment)), np.full(len(self.sets), -1)
        np.minimum.at(firsts, self.of_row, moment)
        np.maximum.at(lasts, self.of_row, moment)
        start = np.array([firsts[sets].min(initial=len(moment)) for sets in self.sets.T])
        stop = np.array([lasts[sets].max(initial=-1) + 1 for sets in self.sets.T])
        changes = np.unique([0, *start, *stop])[:, None]
        of_row = np.searchsorted(changes[:, 0], moment, "right") - 1
        return Offers((start <= changes) & (changes < stop), of_row.astype(np.int32))

    def of_arm(self, arm: Any) -> NDArray[np.bool_]:
        """Tell in which rows an arm, or an arm for each row, is known to have had a chance."""
        return np.asarray(self.sets[self.of_row, arm])

    def may_hold(self, arm: int, rows: Any) -> NDArray[np.bool_]:
        """Tell which of some rows have this arm in their set, or have the empty set."""
        return np.asarray((self.sets[:, arm] | ~self.sets.any(axis=1))[self.of_row[rows]])

    def complete(self) -> NDArray[np.bool_]:
        """Tell in which rows every arm had a chance."""
        return np.take(self.sets.all(axis=1), self.of_row)

    def known(self) -> NDArray[np.bool_]:
        """Tell in which rows the set is known."""
        return np.take(self.sets.any(axis=1), self.of_row)


class OfferReader:
    """Gives each set of arms in a log's cells a number. That of a blank cell is 0."""

    def __init__(self) -> None:
        self.sets: dict[frozenset[str], int] = {frozenset(): 0}

    def codes(self, column: pd.Series) -> NDArray[np.int32]:
        """Return the number of each cell's set."""
        if not isinstance(column.dtype, pd.StringDtype):
            column = column.astype(object).map(
                lambda cell: tuple(cell) if pd.api.types.is_list_like(cell) else cell
            )
        try:
            positions, values = pd.factorize(column)
        except TypeError:  # lists of lists, which are no arms
            positions, values = pd.factorize(column.astype(str))
        sets = [*map(offered_names, values), frozenset()]
        return np.array([self.sets.setdefault(each, len(self.sets)) for each in sets], np.int32)[positions]

    def fields(
        self, offered: Any, available: Any, arms: Categories, aliases: Mapping[str, str], name: Any
    ) -> dict[str, Offers | None]:
        """Lay out the sets, each of which must hold the arm that was pulled.

        name: that of the column of `offered`, if the user gave it. If not, it may hold something else.
        """
        named = [frozenset(aliases.get(arm, arm) for arm in each) if aliases else each for each in self.sets]
        offers = Offers.of(named, offered, arms.names)
        if not (listed := offers.of_arm(arms.codes)).any() and name is None:
            return {"offered": None, "available": None}
        if (row := checks.first(~listed & (offered > 0))) is not None:
            raise InputError(
                f"decision {row + 1:,} chose {arms.names[arms.codes[row]]!r}, which is not among its "
                f"{name or 'offered'!r}; list every arm that had a chance, as in red|blue"
            )
        if available is None or not available.any():
            return {"offered": offers, "available": None}
        allowed = Offers.of(named, available, arms.names)
        fits = (allowed.of_arm(arms.codes) == (available > 0)).all()
        return {"offered": offers, "available": allowed if fits else None}


def offered_names(cell: Any) -> frozenset[str]:
    """Read a list of arms, the text that JSON or Python writes for one, or names such as "red|blue"."""
    if isinstance(cell, str):
        text = tidy_name(cell)
        cell = [name for name in re.split("[|;,]", text) if name.strip()]
        if text.startswith(("[", "(")) and (listed := python_constant(text)) is not None:
            cell = listed
    arms = cell if np.iterable(cell) and not isinstance(cell, str) else [cell]
    return frozenset(comparable(arm if type(arm) is str else arm_name(arm)) for arm in arms)


@lru_cache(maxsize=2**16)
def comparable(name: str) -> str:
    """Leave out what a file may have added to a name: stray spaces, and the apostrophe that marks text."""
    return tidy_name(name.lstrip("'") if ESCAPE.match(name) else name)
