"""Mazes and grid worlds, drawn in text."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seed
from regretless.problems.mdp import graphs, maze_generation
from regretless.problems.mdp.maze_grid import (
    CLIFF,
    DOWN,
    FLOOR,
    GOAL,
    HOLE,
    LEFT,
    RIGHT,
    START,
    UP,
    Grid,
)
from regretless.problems.mdp.maze_reading import parse, read_drawing
from regretless.problems.mdp.model import MDP

Text: TypeAlias = str | Sequence[str] | Sequence[Sequence[Any]] | NDArray[Any]

ROW_STEP, COLUMN_STEP = np.array([-1, 0, 1, 0]), np.array([0, 1, 0, -1])


class Maze(MDP):
    r"""A grid world drawn in text: S start, G goal, # wall, . floor, H hole, C cliff.

    The actions are 0 up, 1 right, 2 down and 3 left. States count all cells, row by row.
    A goal or a hole ends the episode, and a cliff leads back to the start.

    text: a character for each cell, or cells between thin walls of +, - and |.
    marks: what other characters stand for, such as {"%": "#", "P": "S"}.
    step_reward: what a move pays, unless one of the next four is paid in its place.
    goal_reward, hole_reward, cliff_reward: what entering such a cell pays.
    bump_reward: what hitting a wall pays; by default, the step reward.
    bump: whether moves into walls are offered. They leave the agent where it was.
    slip: the chance of moving at a right angle to the chosen direction, half to each side.
    wind: for each column, how many cells a move out of it is blown upwards.
    later, change_after: another drawing, which holds once a run has taken that many steps. It needs `bump`.
    time_limit: the step at which an episode is cut short.
    name: what results call the problem.

    >>> Maze.from_text("S..#\n.#..\n...G")
    3x4 maze (12 states, 4 actions)
    """

    grid: Grid
    wind: Sequence[int] | None = None

    def __init__(
        self,
        text: Text,
        *,
        marks: Mapping[Any, str] | None = None,
        step_reward: float = 0.0,
        goal_reward: float = 1.0,
        hole_reward: float = 0.0,
        cliff_reward: float = -100.0,
        bump_reward: float | None = None,
        bump: bool = False,
        slip: float = 0.0,
        wind: Sequence[int] | None = None,
        later: Text | None = None,
        change_after: int | None = None,
        time_limit: int | None = None,
        name: str | None = None,
    ) -> None:
        recipe = "Maze", {key: value for key, value in locals().items() if key != "self"}
        if (later is None) != (change_after is None) or not (later is None or bump):
            raise InputError(
                "walls that move need later, change_after and bump=True, without which the actions on offer "
                "would give the change away; give all three"
            )
        unchanging: dict[str, Any] = recipe[1] | {"later": None, "change_after": None}
        earlier = None if later is None else Maze(**unchanging)
        grid = parse(text if later is None else later, marks)
        cells, passable = grid.cells.reshape(-1), grid.passable()
        landing = landings(grid, passable, wind)
        step_reward = checks.real("step_reward", step_reward)
        bump_reward = step_reward if bump_reward is None else checks.real("bump_reward", bump_reward)
        pay = np.where(passable, step_reward, bump_reward)
        for mark, reward in (
            (GOAL, checks.real("goal_reward", goal_reward)),
            (HOLE, checks.real("hole_reward", hole_reward)),
            (CLIFF, checks.real("cliff_reward", cliff_reward)),
        ):
            pay[(cells == mark)[landing]] = reward
        legal = (passable | checks.flag("bump", bump)) & np.isin(cells, [START, FLOOR])[:, None]
        arrays = outcomes_of(cells, legal, landing, pay, checks.real("slip", slip, 0, 1))
        strengths = None if wind is None else tuple(map(int, wind))
        self._hold(
            {**arrays, "grid": grid, "wind": strengths, "recipe": copy.deepcopy(recipe)},
            time_limit,
            name or "{}x{} maze".format(*grid.cells.shape),
        )
        self._hold_extras(None, earlier, change_after)
        self._require_routes()

    @classmethod
    def from_text(cls, text: Text, **settings: Any) -> Self:
        """Make a maze from its drawing. The settings are those of `Maze`."""
        return cls(text, **settings)

    @classmethod
    def read(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """Make a maze from the drawing in a UTF-8 file. The settings are those of `Maze`."""
        text = read_drawing(path)
        try:
            return cls(text, **{"name": Path(path).name, **settings})
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def generate(
        cls, rows: int, columns: int, *, loops: float = 0, rng: Seed = None, **settings: Any
    ) -> Self:
        """Make a random maze with thin walls, from the top left to the bottom right.

        One route joins any two cells. Then each wall is removed with the chance `loops`.

        >>> Maze.generate(20, 30, rng=0).shape
        (20, 30)
        """
        return cls(maze_generation.random_text(rows, columns, loops, rng), **settings)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns, to which values and policies reshape."""
        rows, columns = self.grid.cells.shape
        return rows, columns

    @property
    def coordinates(self) -> NDArray[np.int64]:
        """Each state's row and column."""
        return np.argwhere(np.ones(self.shape, bool))

    def __setstate__(self, fields: dict[str, Any]) -> None:
        super().__setstate__(fields)
        for array in vars(self.grid).values():
            array.flags.writeable = False

    def _require_routes(self) -> None:
        """Refuse a start that leads to no goal. One goal may lie behind another, as in micromouse mazes."""
        graph = graphs.graph_of(self.offsets[:: self.actions], self.next_state)
        starts, goals = self.start > 0, self.grid.cells.reshape(-1) == GOAL
        if not (goals & graphs.reached(graph, starts)).any():
            raise InputError(
                f"{self.grid.place(goals.argmax())}: this goal is out of reach; open a way to it"
            )
        if starts.sum() > 1 and (state := checks.first(starts & ~graphs.reached(graph.T, goals))) is not None:
            raise InputError(f"{self.grid.place(state)}: this start cannot reach a goal; open a way")


def landings(grid: Grid, passable: NDArray[np.bool_], wind: Sequence[int] | None) -> NDArray[np.int32]:
    """Return the cell in which a move ends, for each state and direction."""
    rows, columns = grid.cells.shape
    here = np.arange(rows * columns)[:, None]
    beside: NDArray[np.int32] = (here + passable * (ROW_STEP * columns + COLUMN_STEP)).astype(np.int32)
    if wind is None:
        return beside
    strengths = checks.reals("wind", wind)
    if len(strengths) != columns or (strengths % 1).any():
        raise InputError(
            f"wind must be a whole number for each of {columns} columns, got {checks.shown(wind)}"
        )
    # As in the book, wind and move add up: a move down against a wind of 1 goes nowhere.
    descent = ROW_STEP - np.tile(strengths, rows)[:, None]
    landing = np.where(np.isin(np.arange(4), [LEFT, RIGHT]), beside, here)
    for distance in range(int(min(abs(descent).max(), rows))):
        landing = np.where(abs(descent) > distance, beside[landing, np.where(descent > 0, DOWN, UP)], landing)
    return landing.astype(np.int32)


def outcomes_of(
    cells: NDArray[np.str_],
    legal: NDArray[np.bool_],
    landing: NDArray[np.int32],
    pay: NDArray[np.float64],
    slip: float,
) -> dict[str, Any]:
    """Return the arrays of the MDP, given where each direction leads and what it pays."""
    turns = {turn: chance for turn, chance in ((0, 1 - slip), (-1, slip / 2), (1, slip / 2)) if chance > 0}
    directions: Any = (np.arange(4)[:, None] + list(turns)) % 4
    next_state: Any = landing[:, directions][legal].reshape(-1)
    reward: Any = pay[:, directions][legal].reshape(-1)
    probability = np.tile(list(turns.values()), np.count_nonzero(legal))
    offsets = np.concatenate([[0], np.cumsum(legal) * len(turns)])
    starts, falls = np.flatnonzero(cells == START), (cells == CLIFF)[next_state]
    if len(starts) > 1 and falls.any():
        copies = np.where(falls, len(starts), 1)
        offsets = np.concatenate([[0], np.cumsum(copies)])[offsets]
        next_state, reward, probability, falls = (
            np.repeat(column, copies) for column in (next_state, reward, probability / copies, falls)
        )
    next_state[falls] = np.resize(starts, np.count_nonzero(falls))
    return {
        "offsets": offsets,
        "next_state": next_state,
        "probability": probability,
        "reward": reward,
        "terminated": np.isin(cells, [GOAL, HOLE])[next_state],
        "reward_sd": None,
        "start": (cells == START) / len(starts),
        "legal": legal,
    }
