"""A finite Markov decision process, held as a list of outcomes."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import counted
from regretless.base.errors import InputError
from regretless.base.spaces import Space
from regretless.problems.gym import gym_model
from regretless.problems.mdp.layout import Layout
from regretless.problems.mdp.matrices import from_matrices
from regretless.problems.mdp.rows import from_rows
from regretless.problems.mdp.transitions import assembled, checked_likeness

ARRAYS = ("offsets", "next_state", "probability", "reward", "terminated", "reward_sd", "start", "legal")
EXTRAS = ("looks_like", "earlier", "change_after")
"""What most problems lack."""
SHARED = ("coordinates", "actions", "start")
"""What a problem keeps when it changes."""


class MDP:
    """A finite Markov decision process, from dense arrays or SciPy sparse matrices.

    transitions: probabilities indexed [state, action, next state]; or a matrix whose row
        `state * actions + action` holds them; or a list with a sparse square matrix for each action; or,
        with no `rewards`, a dict P[state][action] of lists of (probability, next state, reward, terminated).
    rewards: mean rewards: one number, a table [state, action], or in the form of `transitions`.
        Minus infinity marks an action that is not legal.
    by_action: whether `transitions` is indexed [action, state, next state], as in the MDP toolboxes.
    start: the first state, or each state's probability of being first. By default, the first with an action.
    terminal: the states that end an episode when they are entered.
    legal: a table [state, action] of the actions on offer; by default, all.
    reward_sd: the standard deviation of normal noise on rewards, in any form that `rewards` takes.
    looks_like: for each state, the state that a rule is told it is in; by default, itself.
    time_limit: the step at which an episode is cut short.
    name: what results call the problem.

    The outcomes of (s, a) are numbers `offsets[s * actions + a]` up to `offsets[s * actions + a + 1]` in the
    arrays `next_state`, `probability`, `reward`, `terminated` and `reward_sd`. Nothing can be changed.

    >>> MDP([[[1, 0], [0.5, 0.5]], [[0, 1], [0, 1]]], rewards=[[0, 1], [0, 0]], terminal=[1])
    MDP (2 states, 2 actions)
    """

    states: int
    actions: int
    offsets: NDArray[np.int64]
    next_state: NDArray[np.int32]
    probability: NDArray[np.float64]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    reward_sd: NDArray[np.float64] | None
    start: NDArray[np.float64]
    legal: NDArray[np.bool_]
    time_limit: int | None
    name: str
    recipe: tuple[str, dict[str, Any]] | None = None
    """The name and keywords of a call that makes this problem, where that is shorter than its table."""
    layout: Layout | None = None
    looks_like: NDArray[np.int64] | None = None
    earlier: MDP | None = None
    """The problem that stands in this one's place for the first `change_after` steps of a run."""
    change_after: int | None = None

    def __init__(
        self,
        transitions: Any,
        rewards: Any = None,
        *,
        by_action: bool = False,
        start: Any = None,
        terminal: Any = None,
        legal: Any = None,
        reward_sd: Any = None,
        looks_like: Any = None,
        time_limit: int | None = None,
        name: str = "MDP",
    ) -> None:
        if rewards is not None and not isinstance(transitions, Mapping):
            by_action = checks.flag("by_action", by_action)
            listed = from_matrices(transitions, rewards, reward_sd, by_action=by_action)
        elif isinstance(transitions, Mapping) and rewards is None and reward_sd is None and not by_action:
            listed = from_rows(transitions, None, None)
        else:
            raise InputError(
                "give arrays of transitions with their rewards, or a dict P[state][action] of "
                "(probability, next_state, reward, terminated) alone; for rows, use MDP.from_table"
            )
        self._hold(assembled(listed, start, terminal, legal), time_limit, name)
        self._hold_extras(looks_like)

    @staticmethod
    def from_table(
        table: Any,
        *,
        start: Any = None,
        terminal: Any = None,
        states: int | None = None,
        actions: int | None = None,
        looks_like: Any = None,
        time_limit: int | None = None,
        name: str = "MDP",
    ) -> MDP:
        """Make an MDP from a DataFrame, or a list of rows, with one outcome a row.

        The columns are state, action, next_state, probability, reward, terminated and reward_sd, in that
        order where rows have no names. An action that a state has no row for is not legal there.
        A table P[state][action] of lists of (probability, next state, reward, terminated) will do too.

        >>> MDP.from_table([(0, 0, 1, 0.9, 1.0, True), (0, 0, 0, 0.1, 0.0, False)])
        MDP (2 states, 1 action)
        """
        listed = from_rows(
            table,
            None if states is None else checks.whole("states", states),
            None if actions is None else checks.whole("actions", actions),
        )
        problem = object.__new__(MDP)
        problem._hold(assembled(listed, start, terminal, None), time_limit, name)
        problem._hold_extras(looks_like)
        return problem

    @staticmethod
    def from_gymnasium(environment: Any, **keywords: Any) -> MDP:
        """Read the model of a Gymnasium toy-text environment, or of an id with `gymnasium.make`'s keywords.

        >>> MDP.from_gymnasium("FrozenLake-v1", map_name="8x8")
        FrozenLake-v1 (64 states, 4 actions, time limit 100)
        """
        problem = MDP.from_table(**gym_model.read(environment, keywords))
        if isinstance(environment, str):
            vars(problem)["recipe"] = "MDP.from_gymnasium", {"environment": environment, **keywords}
        return problem

    @property
    def reward_range(self) -> tuple[float, float]:
        """The lowest and highest reward that can occur."""
        stages = [self] if self.earlier is None else [self, self.earlier]
        if any(stage.reward_sd is not None for stage in stages):
            return (-inf, inf)
        return min(float(each.reward.min()) for each in stages), max(
            float(each.reward.max()) for each in stages
        )

    @property
    def ever_legal(self) -> NDArray[np.bool_]:
        """The actions that are legal before any change, or after it."""
        return self.legal if self.earlier is None else self.legal | self.earlier.legal

    def both_stages(self) -> MDP:
        """Return a changing problem as one table, whose second half holds the earlier states.

        Every outcome leads into the first half. A state that the change closes keeps its earlier outcomes, so
        that an agent which is caught there can leave.
        """
        later, earlier, pairs = self, self.earlier or self, np.arange(self.legal.size)
        offsets = np.concatenate([later.offsets, later.offsets[-1] + earlier.offsets[1:]])
        rows = np.concatenate([np.where(later.legal.ravel(), pairs, pairs + len(pairs)), pairs + len(pairs)])
        sizes = np.diff(offsets)[rows]
        ends = np.cumsum(sizes)
        entries = np.repeat(offsets[rows] - (ends - sizes), sizes) + np.arange(ends[-1])
        fields = {
            name: np.concatenate([getattr(later, name), getattr(earlier, name)])[entries]
            for name in ("next_state", "probability", "reward", "terminated")
        }
        legal = np.concatenate([self.ever_legal, earlier.legal])
        fields |= {"offsets": np.append(0, ends), "reward_sd": None, "start": self.start, "legal": legal}
        both = object.__new__(MDP)
        both._hold(fields, self.time_limit, self.name)
        return both

    @property
    def coordinates(self) -> NDArray[np.int64]:
        """What the states stand for, with a row for each. Unless the problem says more, their numbers."""
        return (self.layout or Layout.numbered(self.states)).coordinates

    @property
    def space(self) -> Space:
        """The ranges of the coordinates, over which features are laid."""
        return Space.spanning(self.coordinates, self.layout.axes if self.layout else ())

    def state_of(self, coordinates: Any) -> int:
        """Return the first state that has these coordinates.

        >>> import regretless as rl
        >>> rl.car_rental(cars=3).state_of((2, 1))
        9
        """
        known, wanted = self.coordinates, checks.reals("coordinates", np.atleast_1d(coordinates))
        state = checks.first((known == wanted).all(axis=1)) if len(wanted) == known.shape[1] else None
        if state is None:
            raise InputError(
                f"{self.name} has no state {checks.shown(coordinates)}; its coordinates run from "
                f"{tuple(known.min(axis=0).tolist())} to {tuple(known.max(axis=0).tolist())}"
            )
        return state

    def _hold(self, fields: dict[str, Any], time_limit: int | None, name: str) -> None:
        """Take over checked arrays that nothing else refers to."""
        states, actions = fields["legal"].shape
        limit = None if time_limit is None else checks.whole("time_limit", time_limit)
        self.__setstate__(
            {**fields, "states": states, "actions": actions, "time_limit": limit, "name": str(name)}
        )

    def _hold_extras(
        self, looks_like: Any = None, earlier: MDP | None = None, change_after: Any = None
    ) -> None:
        """Check and keep what only some problems have."""
        if looks_like is not None:
            self.__setstate__({"looks_like": checked_likeness(self.legal, looks_like)})
        if earlier is not None:
            if not all(np.array_equal(getattr(earlier, name), getattr(self, name)) for name in SHARED):
                raise InputError("later must have the same size and the same starts as the first drawing")
            self.__setstate__(
                {"earlier": earlier, "change_after": checks.whole("change_after", change_after)}
            )

    def __setstate__(self, fields: dict[str, Any]) -> None:
        # Pickle makes arrays writable again.
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(fields)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a problem cannot be changed; make a new one with another {name}")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, MDP) or type(other) is not type(self) or self.earlier != other.earlier:
            return False
        names = (*ARRAYS, "time_limit", "looks_like", "change_after")
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

    def __hash__(self) -> int:
        return hash((self.states, self.actions, len(self.reward), self.time_limit))

    def __repr__(self) -> str:
        limit = f", time limit {self.time_limit:,}" if self.time_limit else ""
        return f"{self.name} ({counted(self.states, 'state')}, {counted(self.actions, 'action')}{limit})"


def ready_made(problem: MDP, layout: Layout | None, maker: str, **keywords: Any) -> MDP:
    """Finish a new problem with what its states stand for, and the call that makes it."""
    if layout:
        layout.coordinates.flags.writeable = False
    vars(problem).update(layout=layout, recipe=(maker, keywords))
    return problem
