"""The racetrack. Sutton and Barto (2018), Reinforcement Learning, exercise 5.12."""

from __future__ import annotations

import itertools
import math
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.fields import Interval
from regretless.problems.mdp import graphs
from regretless.problems.mdp.layout import Layout
from regretless.problems.mdp.maze import Text
from regretless.problems.mdp.maze_grid import FLOOR, GOAL, START
from regretless.problems.mdp.maze_reading import as_text, checked_marks, parse, read_drawing
from regretless.problems.mdp.model import MDP, ready_made
from regretless.problems.mdp.rows import COLUMNS

RIGHT_TURN = [
    "###.............G",
    *["##..............G"] * 2,
    "#...............G",
    *["................G"] * 2,
    "..........#######",
    *[".........########"] * 7,
    *["#........########"] * 8,
    *["##.......########"] * 7,
    *["###......########"] * 2,
    "###SSSSSS########",
]
ACCELERATIONS = list(itertools.product((-1, 0, 1), repeat=2))
"""Upwards and rightwards, like a velocity."""
FINISH = "F"
FILE_NAME = re.compile(r".+\.[a-z]+")
FASTEST = 10


def racetrack(
    track: Text | os.PathLike[str] | None = None,
    *,
    marks: Mapping[Any, str] | None = None,
    speeds: tuple[int, int] = (0, 4),
    noise: float = 0.1,
    time_limit: int | None = None,
) -> MDP:
    """Drive round a turn in the fewest steps, each of which pays -1; leaving the track leads to a start.

    track: a drawing like a maze's, or its file, with S on the starting line and # off the track. The finish
        is marked G, or F in a drawing with no G.
    marks: what other characters stand for, such as {"-": "S", "+": "G"}.
    speeds: the lowest and highest speed along each axis. A negative one leads left or down.
    noise: the chance that the velocity stays as it was, whatever the action.

    A state is (row, column, speed upwards, speed rightwards). Action a changes the speeds by a // 3 - 1 and
    a % 3 - 1. Both may be 0 only on the starting line.
    """
    if isinstance(track, os.PathLike) or (isinstance(track, str) and FILE_NAME.fullmatch(track)):
        track = read_drawing(track)
    text, meanings = as_text(RIGHT_TURN if track is None else track), checked_marks(marks)
    has_goal = GOAL in text or GOAL in meanings.values()
    cells = parse(text, meanings if has_goal else {FINISH: GOAL} | meanings).cells
    lowest, highest = checked_speeds(speeds)
    velocities = list(itertools.product(range(lowest, highest + 1), repeat=2))
    places = np.argwhere(np.isin(cells, [START, FLOOR, GOAL])).tolist()
    states = [(row, column, *velocity) for row, column in places for velocity in velocities]
    starts = [place for place, state in enumerate(states) if cells[state[:2]] == START and not any(state[2:])]
    finished = np.array([cells[state[:2]] == GOAL for state in states])
    rows = outcomes(cells, states, starts, checks.real("noise", noise, 0, 1))
    problem = MDP.from_table(
        dict(zip(COLUMNS, np.transpose(rows), strict=False)),
        start=np.bincount(starts, minlength=len(states)) / len(starts),
        terminal=finished,
        states=len(states),
        time_limit=time_limit,
        name="racetrack",
    )
    graph = graphs.graph_of(problem.offsets[:: problem.actions], problem.next_state)
    if not (finished & graphs.reached(graph, problem.start > 0)).any():
        remedy = f"if the track turns left or down, give speeds=({-highest}, {highest})"
        raise InputError(
            f"no car can reach the finish with speeds from {lowest} to {highest} and noise={noise}; "
            f"{'open a way to it' if lowest else remedy}"
        )
    actions = [f"{up:+d}, {right:+d}" for up, right in ACCELERATIONS]
    layout = Layout(["Row", "Column"], np.array(states), "Acceleration up, right", actions, is_map=True)
    settings = {"track": track, "marks": marks, "speeds": speeds, "noise": noise, "time_limit": time_limit}
    return ready_made(problem, layout, "racetrack", **settings)


def checked_speeds(speeds: Any) -> tuple[int, int]:
    """Check a range of speeds, which must let a car stand and move."""
    lowest, highest = Interval().checked("speeds", speeds)
    return (
        checks.whole("the lowest of speeds", lowest, -FASTEST, 0),
        checks.whole("the highest of speeds", highest, 1, FASTEST),
    )


def outcomes(
    cells: NDArray[np.str_], states: list[tuple[int, ...]], starts: list[int], noise: float
) -> list[tuple[int, int, int, float, int]]:
    """List the state, action, next state, probability and reward of each outcome."""
    number = {state: place for place, state in enumerate(states)}

    def arrivals(row: int, column: int, up: int, right: int) -> list[int]:
        end = drive(cells, row, column, up, right)
        return starts if end is None else [number[*end, up, right]]

    after = {state: arrivals(*state) for state in states if cells[state[:2]] != GOAL}
    rows = []
    for row, column, up, right in after:
        for action, (more_up, more_right) in enumerate(ACCELERATIONS):
            wanted = row, column, up + more_up, right + more_right
            if wanted in after and (wanted[2:] != (0, 0) or cells[row, column] == START):
                state = number[row, column, up, right]
                for targets, chance in ((after[wanted], 1 - noise), (after[row, column, up, right], noise)):
                    rows += [(state, action, target, chance / len(targets), -1) for target in targets]
    return rows


def drive(cells: NDArray[np.str_], row: int, column: int, up: int, right: int) -> tuple[int, int] | None:
    """Return the cell in which a move ends or crosses the finish, or None if it leaves the track first."""
    place, steps = (row, column), max(abs(up), abs(right))
    for step in range(1, steps + 1):
        place = row - nearest(up * step / steps), column + nearest(right * step / steps)
        is_inside = 0 <= place[0] < cells.shape[0] and 0 <= place[1] < cells.shape[1]
        if not is_inside or cells[place] not in (START, FLOOR, GOAL):
            return None
        if cells[place] == GOAL:
            break
    return place


def nearest(distance: float) -> int:
    """Round halves away from 0, so that a track and its mirror image are driven alike."""
    return int(distance + math.copysign(0.5, distance))
