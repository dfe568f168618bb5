"""A rule's tables on a problem with states: as they were declared, or backed by the weights of features."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regretless.base.checks import require_memory
from regretless.base.errors import InputError
from regretless.base.memory import TableSpec
from regretless.base.storage import Storage, cells_of
from regretless.compiler.kernels import Bound
from regretless.engine.states import NumberedSlots, RecentStates
from regretless.primitives import Memory, Stream, Table
from regretless.primitives.tables import read_only
from regretless.primitives.weights import approximated
from regretless.problems.frozen_array import FrozenArray
from regretless.rules.approximation.bases import Basis, OneHot
from regretless.rules.approximation.features import MOST_WEIGHTS, Coding, Features, Matrix
from regretless.rules.approximation.tiles import Tiling, usual_tiles
from regretless.rules.tabular.base import EVERY_STATE, EVERY_STEP, TabularRule

WEIGHT_AXES = ("weights", "every_weight")
"""Each run reaches its own few weights along the first, and all runs go through the second together."""
MOST_STEPS_KEPT = 2**16
"""Of an episode, for a rule that declares no list so long."""


@dataclass(frozen=True)
class Weights:
    """A memory of which some tables are backed by weights. It stands in for its `Storage`."""

    storage: Storage
    names: tuple[str, ...]
    basis: Basis
    menus: Any
    """None unless rows must know which actions are barred."""

    @property
    def memory(self) -> Memory:
        """The tables as the rule uses them."""
        return approximated(self.storage.memory, self.names, self.basis, self.menus)

    def reset(self, rng: Stream) -> None:
        """Start a new run."""
        self.storage.reset(rng)


@dataclass(frozen=True)
class Representation:
    """How a rule's tables are held. The problem has `name`, `actions`, `space`, and `states` or None."""

    given: TabularRule
    problem: Any
    limit: int

    @functools.cached_property
    def features(self) -> Features | FrozenArray | None:
        """The rule's own, or else the usual ones if the states are continuous."""
        if isinstance(features := getattr(self.given, "features", None), Features | FrozenArray):
            return features
        return usual_tiles(self.problem.space) if self.problem.states is None else None

    @functools.cached_property
    def rule(self) -> TabularRule:
        """The rule as it is played."""
        rule = self.given.for_no_episodes() if getattr(self.problem, "continuing", False) else self.given
        return rule if self.problem.states else rule.for_continuous_states(self.features)

    @functools.cached_property
    def coding(self) -> Coding | None:
        """The features, fitted to the problem."""
        features, problem = self.features, self.problem
        if features is None:
            return None
        if isinstance(features, FrozenArray):
            if features.shape[0] != problem.states:
                wanted = f"has {problem.states:,} states" if problem.states else "has too many states to list"
                raise InputError(
                    f"features has {features.shape[0]:,} rows, and {problem.name} {wanted}; "
                    "give a row for each state, or use Tiles()"
                )
            return Matrix(features.to_numpy())
        if (weights := features.count(problem.space) * problem.actions) > MOST_WEIGHTS:
            raise InputError(
                f"{features} would need {f'{weights:,}' if weights < 10**15 else 'over 10^15'} weights on "
                f"{problem.name}, and the most is {MOST_WEIGHTS:,}; give features= with fewer tiles or a "
                "lower order, or use states of fewer parts"
            )
        return features.coding(problem.space)

    @functools.cached_property
    def sizes(self) -> dict[str, Any]:
        """The length of each axis that a table can have."""
        states, actions = self.problem.states, self.problem.actions
        rows = states if self.coding is None else self.coding.weights
        sizes = {"states": states, "actions": actions, "pairs": rows * actions, "limit": self.limit}
        return sizes | {EVERY_STATE: states, EVERY_STEP: self.limit} | dict.fromkeys(WEIGHT_AXES, int(rows))

    @functools.cached_property
    def tables(self) -> dict[str, TableSpec]:
        """The rule's tables, with weights in place of states where there are features."""
        declared = self.rule.tables()
        if self.features is None:
            return declared
        if self.rule.keeps_a_model or any("states" in spec.axes[1:] for spec in declared.values()):
            remedy = (
                "leave features out"
                if self.problem.states
                else f"the states of {self.problem.name} are continuous"
            )
            raise InputError(
                f"{type(self.rule).__name__} plans on a table of states, which features cannot stand in for; "
                f"{remedy}{', or' if self.problem.states else ', so'} use a rule such as SarsaLambda()"
            )
        return {
            name: self.backed(name, spec) if spec.axes[:1] == ("states",) else spec
            for name, spec in declared.items()
        }

    def backed(self, name: str, spec: TableSpec) -> TableSpec:
        """Declare the weights of a table over states. One of whole numbers stays as it is."""
        if spec.dtype is not float:
            if self.problem.states is None:
                raise InputError(
                    f"the table {name!r} has a whole number for each state, and those of {self.problem.name} "
                    "are continuous; declare it with floats, which features can back"
                )
            return spec
        assert self.coding is not None
        is_sparse = isinstance(self.coding, Tiling)
        spec = replace(spec, axes=(WEIGHT_AXES[not is_sparse], *spec.axes[1:]))  # type: ignore[arg-type]
        if is_sparse or not np.isscalar(spec.initial) or spec.initial == 0:
            return spec
        constant = np.full(spec.shape(name, **self.sizes)[1:], spec.initial)
        return replace(spec, initial=np.multiply.outer(self.coding.ones(), constant))

    @property
    def weighted(self) -> tuple[str, ...]:
        """The names of the tables that hold weights."""
        return tuple(
            name for name, spec in self.tables.items() if spec.axes[:1] and spec.axes[0] in WEIGHT_AXES
        )

    @functools.cached_property
    def ring_size(self) -> int:
        """How many of the latest states must be kept, for those that the rule can have stored."""
        lists = {
            name: math.prod(spec.shape(name, **self.sizes))
            for name, spec in self.tables.items()
            if name not in self.weighted and "pairs" not in spec.axes
        }
        if self.rule.is_built_in():
            needed = lists.get("state", 1) + 1
        else:  # a list can span episodes, and each of those has one state more than it has steps
            needed = max(2 * max(lists.values()), min(self.limit, MOST_STEPS_KEPT)) + 2 if lists else 2
        return 1 << (needed - 1).bit_length()

    def cells(self) -> int:
        """Count the cells of one run."""
        cells = cells_of(self.tables, **self.sizes)
        if self.coding is None or self.problem.states:
            return cells
        return cells + self.ring_size * (self.coding.columns + len(self.problem.space.parts))

    def recent_states(self, width: int, *, masks: bool, size: int = 0) -> RecentStates:
        """Make the ring of a continuous problem."""
        assert self.coding is not None
        space, actions, checks = self.problem.space, self.problem.actions, not self.rule.is_built_in()
        return RecentStates.allocate(
            space, self.coding, actions, size or self.ring_size, width, masks=masks, checks=checks
        )

    def storage(self, width: int, menus: Any) -> Storage:
        """Make the tables. A user's rule gets the flags of barred actions."""
        legal = None if self.rule.is_built_in() or self.problem.states is None else menus.legal
        return Storage.allocate(self.tables, width, legal=legal, **self.sizes)

    def learned(self, storage: Storage, menus: Any) -> Storage | Weights:
        """Return the tables as the rule uses them."""
        if self.coding is None:
            return storage
        ours = self.rule.is_built_in()
        if self.problem.states is None:
            basis = self.coding.basis(menus, menus.features)
        else:
            basis = self.coding.basis(
                NumberedSlots(None if ours else self.problem.states), self.listed_features
            )
        return Weights(storage, self.weighted, basis, None if ours or menus.legal is None else menus)

    @functools.cached_property
    def listed_features(self) -> Table:
        """The features of each numbered state."""
        coding = self.coding
        assert coding is not None
        if isinstance(coding, Matrix):
            return coding.rows
        require_memory(self.problem.states * coding.columns, "the features of all states", "use fewer")
        table, points = (
            np.zeros((self.problem.states, coding.columns), coding.dtype),
            self.problem.coordinates,
        )
        Bound(encode_all, (coding, points.astype(float), (True,) * points.shape[1], table), quickly=True)()
        return read_only(table)


def encode_all(request: tuple[Coding, Table, tuple[bool, ...], Table]) -> None:
    """Write the features of some points. The flags only count the parts."""
    coding, points, parts, table = request
    for state in range(len(points)):
        coding.encode(tuple(points[state, number] for number, _ in enumerate(parts)), table, state)


def basis_of(learned: Storage | Weights) -> OneHot | Basis:
    """Return the features behind some tables."""
    return learned.basis if isinstance(learned, Weights) else OneHot()


def storage_of(learned: Storage | Weights) -> Storage:
    """Return the cells behind some tables."""
    return learned.storage if isinstance(learned, Weights) else learned
