"""Which arms had a chance in each row of a log."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.readers.parsing import arm_name, tidy_name


class Offers(NamedTuple):
    """The sets of arms that were on offer. Most logs have only a few, so each is stored once."""

    sets: NDArray[np.bool_]
    """A row for each set, and a column for each arm. The empty set stands for one that is unknown."""
    of_row: NDArray[np.int32]
    """Each row's set, as a position in `sets`."""

    @classmethod
    def of(cls, named: Sequence[frozenset[str]], of_row: NDArray[Any], arms: Sequence[str]) -> Offers:
        """Lay out sets of names. An arm that was never logged has no column."""
        tidied = list(map(tidy_name, arms))
        table = np.array([[arm in names for arm in tidied] for names in named], bool)
        sets, merged = np.unique(table.reshape(len(named), len(arms)), axis=0, return_inverse=True)
        return cls(sets, merged.ravel().astype(np.int32)[of_row])

    def take(self, rows: NDArray[Any]) -> Offers:
        """Return the sets of some rows."""
        return Offers(self.sets, self.of_row[rows])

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


def offered_names(cell: Any) -> frozenset[str]:
    """Read a list of arms, the text that JSON or Python writes for one, or names such as "red|blue"."""
    if isinstance(cell, str):
        text = tidy_name(cell)
        cell = [name for name in re.split("[|;,]", text) if name.strip()]
        if text.startswith(("[", "(")):
            with contextlib.suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
                cell = ast.literal_eval(text)  # parses constants, and runs nothing
    arms = cell if np.iterable(cell) and not isinstance(cell, str) else [cell]
    return frozenset(tidy_name(arm_name(arm)) for arm in arms)
