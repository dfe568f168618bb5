"""The columns of a log: which arm was pulled, what it paid, and how likely it was to be chosen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.contexts import Contexts
from regretless.base.errors import InputError
from regretless.base.features import Context
from regretless.logs.arm_rows import NONE, ArmRows
from regretless.logs.offers import Offers

if TYPE_CHECKING:
    from regretless.logs.source import Source


LEAST_PROBABILITY = 1 / checks.LARGEST
MOST_TRIALS = 10**12
ARRAYS = (
    "arm",
    "probability",
    "every_arm_had_a_chance",
    "time",
    "trials",
    "user",
    "slot",
    "slate",
    "has_context",
    "late",
)
"""The fields, beside the rewards, that have a value for each row."""


@dataclass(frozen=True, eq=False, repr=False)
class LogData:
    """Decisions that were made, with a value for each in every array. `Log` adds the analyses."""

    arms: tuple[str, ...]
    """The arms' names."""
    arm: NDArray[np.int32]
    """The arm that was pulled, as a position in `arms`."""
    reward: Floats
    probability: Floats | None = None
    """The chance that the logging policy gave to the arm that it pulled."""
    every_arm_had_a_chance: NDArray[np.bool_] | None = None
    _: KW_ONLY
    offered: Offers | None = None
    """The arms that had a chance in each row."""
    available: Offers | None = None
    """The arms that an agent's caller allowed in each row. The empty set stands for all those in play."""
    retired: frozenset[str] = frozenset()
    """The arms that are no longer in play."""
    split: Floats | None = None
    """Each arm's share of the traffic, if the probabilities were given as a fixed split."""
    time: NDArray[Any] | None = None
    """When each decision was made, as a datetime in UTC or a number."""
    in_order: bool | None = None
    """Whether the rows are in the order of the decisions, if the user said."""
    trials: NDArray[np.int64] | None = None
    """How many decisions each row counts. Its reward is then their total."""
    user: NDArray[np.int32] | None = None
    """A number from 0 for each row's user. One user's rows are not independent."""
    slots: tuple[str, ...] = ()
    """The names of the places in which an arm can be shown."""
    slot: NDArray[np.int32] | None = None
    """Where each row's arm was shown, as a position in `slots`."""
    slate: NDArray[np.int32] | None = None
    """A number from 0 for each row's slate, if its probability is among the arms not placed above it."""
    context: Contexts | None = None
    """What was known of each decision before its arm was chosen."""
    has_context: NDArray[np.bool_] | None = None
    """False where an agent has forgotten a context, or had none yet. None if that is nowhere."""
    late: Floats | None = None
    """The reward that an agent was told of after the deadline, or NaN."""
    arm_features: Mapping[str, Context] | None = None
    """Each arm's own features, as they last were. It may have arms that were never logged."""
    arm_rows: ArmRows | None = None
    """Each arm's features in each row: its own at that time, or those that the row's context gave it."""
    unread: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The columns that have no role, in which a verdict looks for times, users and trials.

    Each holds datetimes (NaT if blank), floats (NaN if blank), or an integer for each text (-1 if blank).
    """
    boolean: bool = field(default=False, init=False)
    """Whether the rewards were given as true and false, so that no other value can occur."""
    source: Source | None = None
    """Reads the rows again with all their columns, since those may not fit in memory."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "arms", checks.distinct_names("arms", self.arms))
        self._settle("arm", np.int32, 0, len(self.arms) - 1)
        object.__setattr__(self, "boolean", np.asarray(self.reward).dtype == bool)
        self._settle("reward", np.float64, -checks.LARGEST, checks.LARGEST)
        if self.probability is not None:
            self._settle("probability", np.float64, LEAST_PROBABILITY, 1)
        if self.every_arm_had_a_chance is not None:
            self._settle("every_arm_had_a_chance", np.bool_, 0, 1)
        if self.in_order is not None:
            checks.flag("in_order", self.in_order)
        if self.trials is not None:
            self._settle("trials", np.int64, 1, MOST_TRIALS)
        for name in ("user", "slate"):
            if getattr(self, name) is not None:
                self._settle(name, np.int32, 0, 2**31 - 1)
        if self.slot is not None:
            self._settle("slot", np.int32, 0, len(self.slots) - 1)
        for name, sets in (("offered", self.offered), ("available", self.available)):
            if sets is not None and not (isinstance(sets, Offers) and len(sets.of_row) == len(self)):
                raise InputError(f"{name} must come from read_log; give that a DataFrame with such a column")
        if self.context is not None and not (
            isinstance(self.context, Contexts) and len(self.context) == len(self)
        ):
            raise InputError(
                "context must come from read_log; give that a DataFrame, and context=[its columns]"
            )
        if self.time is not None:
            time = np.asarray(self.time)
            if time.shape != (len(self),) or time.dtype.kind not in "iufM":
                raise InputError(
                    f"time must have a datetime64 or a number for each row, got {checks.shown(time)}"
                )
            object.__setattr__(self, "time", time)

    def _settle(self, name: str, dtype: type, low: float, high: float) -> None:
        """Check a column, and keep a read-only view of it."""
        given = np.asarray(getattr(self, name))
        if given.ndim != 1 or len(given) != len(self):
            raise InputError(f"{name} must have one value for each row, got shape {given.shape}")
        numeric = given.dtype.kind in "biuf"
        if len(given) and not (numeric and low <= float(given.min()) and float(given.max()) <= high):
            checks.reals(name, given, low, high)
        column: NDArray[Any] = given.astype(dtype, copy=False).view()
        if column.dtype.kind != "f" and not np.array_equal(column, given):
            raise InputError(f"{name} must hold whole numbers, got {checks.shown(given[column != given][0])}")
        column.flags.writeable = False
        object.__setattr__(self, name, column)

    def __len__(self) -> int:
        return int(np.size(self.arm))

    def __repr__(self) -> str:
        having = "without" if self.probability is None else "with"
        keys = "" if self.context is None else f", and the context {checks.shown(list(self.context.keys))}"
        return f"<Log of {len(self):,} rows on {len(self.arms):,} arms, {having} probabilities{keys}>"

    def pulls(self) -> NDArray[np.intp]:
        """Count each arm's rows."""
        return np.bincount(self.arm, minlength=len(self.arms))

    def decisions(self) -> NDArray[np.int64]:
        """Count each arm's decisions, of which a row may have many."""
        return np.bincount(self.arm, self.trials, len(self.arms)).astype(np.int64, copy=False)

    @cached_property
    def mean_reward(self) -> Floats:
        """Each row's reward for one decision."""
        return self.reward if self.trials is None else self.reward / self.trials

    def groups(self) -> NDArray[np.int32] | None:
        """Return a number for each row that is shared by the rows that depend on it, if any do."""
        return self.slate if self.user is None else self.user

    @cached_property
    def rows_above(self) -> NDArray[np.intp]:
        """By row, and by slot but the last: the row of the same slate there, if that is above, or else -1."""
        if self.slate is None or self.slot is None:
            return np.empty((len(self), 0), np.intp)
        rows = np.full((self.slate.max(initial=0) + 1, len(self.slots)), -1)
        rows[self.slate, self.slot] = np.arange(len(self))
        if (row := checks.first(rows[self.slate, self.slot] != np.arange(len(self)))) is not None:
            raise InputError(
                f"decision {row + 1:,} shares its slate and its slot with another; give each page a slate "
                "of its own"
            )
        return np.where(np.arange(len(self.slots) - 1) < self.slot[:, None], rows[self.slate, :-1], -1)

    def are_counts(self) -> bool:
        """Tell whether each row's reward could be a count of its trials that succeeded."""
        return bool(
            self.mean_reward.min() >= 0
            and self.mean_reward.max() <= 1
            and (np.rint(self.reward) == self.reward).all()
        )

    def by_decision(self) -> Self:
        """Return a row for each decision, where rows count successes among trials."""
        if self.trials is None:
            return self
        if not self.are_counts():
            raise InputError(
                "this needs each decision's own reward, and totals show that only if they count successes; "
                "use a log with a row for each decision"
            )
        total = int(self.trials.sum())
        checks.require_memory(10 * total, f"the log's {total:,} decisions", "use a part of the log")
        rows = np.repeat(np.arange(len(self)), self.trials)
        within, trials = np.arange(total) - (self.trials.cumsum() - self.trials)[rows], self.trials[rows]
        successes = self.reward.astype(np.int64)[rows]
        # A row's successes are spread evenly over its trials.
        is_success = (within * successes + trials // 2) % trials + successes >= trials
        return replace(self.take(rows), trials=None, reward=is_success)

    def take(self, rows: NDArray[Any] | slice) -> Self:
        """Return some rows, given by a mask, by position or as a slice."""
        rows = np.arange(len(self))[rows]
        fields: dict[str, Any] = {}
        for name in ARRAYS:
            fields[name] = None if (column := getattr(self, name)) is None else column[rows]
        for name in ("offered", "available", "arm_rows"):
            fields[name] = None if (sets := getattr(self, name)) is None else sets.take(rows)
        return replace(
            self,
            **fields,
            reward=self.reward[rows].astype(bool if self.boolean else float),
            context=None if self.context is None else self.context.taken(rows),
            unread={name: column[rows] for name, column in self.unread.items()},
            source=None,
        )

    def with_contexts(self) -> Self:
        """Return the rows whose contexts are known."""
        return self if self.has_context is None else replace(self.take(self.has_context), has_context=None)

    def complete_rows(self) -> NDArray[np.bool_] | None:
        """Tell in which rows every arm had a chance, if the log says."""
        if self.offered is None:
            return self.every_arm_had_a_chance
        flagged = self.every_arm_had_a_chance
        return np.where(self.offered.known(), self.offered.complete(), False if flagged is None else flagged)

    def candidates(self) -> Offers | None:
        """Return the arms among which a policy could have chosen for each row's page, unless all were.

        They are those that the caller allowed and gave a row. In a catalogue, which changes, an arm is in
        play from the first row in which it had a chance to the last.
        """
        limits = []
        if self.available is not None:
            # In a slate, the lower rows lack the arms that were placed above.
            top = np.column_stack([self.rows_above, np.full(len(self), -1)])[:, 0]
            sets, of_row = self.available.take(np.where(top >= 0, top, np.arange(len(self))))
            limits.append(Offers(sets | ~sets.any(axis=1, keepdims=True), of_row))
        if self.arm_rows is not None and self.arm_features is None:
            limits.append(Offers(self.arm_rows.sets != NONE, self.arm_rows.of_row))
        elif self.arm_rows is not None and self.offered is not None:
            order = np.arange(len(self)) if self.time is None else self.time
            limits.append(self.offered.spans(order))
        return reduce(Offers.shared_with, limits) if limits else None

    def by_arm(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Split a value for each row into an array for each arm."""
        return np.split(values[np.argsort(self.arm, kind="stable")], np.cumsum(self.pulls())[:-1])
