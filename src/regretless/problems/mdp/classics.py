"""The textbook problems. Unless noted, from Sutton and Barto (2018), Reinforcement Learning."""

from __future__ import annotations

import numpy as np

from regretless.base import checks
from regretless.problems.mdp.layout import Layout
from regretless.problems.mdp.maze import Maze, landings, outcomes_of
from regretless.problems.mdp.maze_grid import FLOOR, START, Grid
from regretless.problems.mdp.model import MDP, ready_made

MOST_ROWS = 10**6
MOST_CAPITAL = 2000

THREE_BY_THREE = """
+--+--+--+
|S       |
+  +--+  +
|     |  |
+  +  +--+
|  |   G |
+--+--+--+
"""

CLIFF = """
............
............
............
SCCCCCCCCCCG
"""

WINDY_GRID = """
..........
..........
..........
S......G..
..........
..........
..........
"""

DYNA_MAZE = """
.......#G
..#....#.
S.#....#.
..#......
.....#...
.........
"""

LONG_WALL = """
........G
.........
.........
{}
.........
...S.....
"""


def three_by_three_maze(*, time_limit: int | None = None) -> Maze:
    """Nine cells with thin walls; the goal pays 1, and the shortest path is S0 S3 S4 S7 S8.

    Ogawa (2018), Deep Reinforcement Learning, chapter 2.
    """
    return Maze(THREE_BY_THREE, time_limit=time_limit, name="3x3 maze")


def gridworld(*, time_limit: int | None = None) -> Maze:
    """Five by five cells with no ending: any move from A pays 10, from B 5, and off the edge -1.

    A leads to the bottom of its column, and B to the middle. Every cell is a start. Example 3.5.
    """
    cells, no_walls, places = np.full((5, 5), FLOOR), np.zeros((5, 5), bool), np.arange(1, 6)
    grid = Grid(cells, no_walls[:, 1:], no_walls[1:], places, places)
    landing, pay = landings(grid, grid.passable(), None), np.where(grid.passable(), 0.0, -1.0)
    for mark, state, target, reward in (("A", 1, 21, 10), ("B", 3, 13, 5)):
        cells.flat[state], landing[state], pay[state] = mark, target, reward
    arrays = outcomes_of(np.full(25, START), np.ones((25, 4), bool), landing, pay, slip=0)
    problem = object.__new__(Maze)
    recipe = "gridworld", {"time_limit": time_limit}
    problem._hold({**arrays, "grid": grid, "recipe": recipe}, time_limit, "gridworld")
    return problem


def small_gridworld(*, time_limit: int | None = None) -> Maze:
    """Four by four cells with an ending in two corners; each step pays -1.

    Example 4.1, which names no start: here it is the bottom left corner.
    """
    text = ["G...", "....", "....", "S..G"]
    return Maze(
        text, step_reward=-1, goal_reward=-1, bump=True, time_limit=time_limit, name="small gridworld"
    )


def cliff(*, time_limit: int | None = None) -> Maze:
    """Cliff walking: each step pays -1, and a fall pays -100 and leads back to the start.

    Example 6.6.
    """
    return Maze(CLIFF, step_reward=-1, goal_reward=-1, bump=True, time_limit=time_limit, name="cliff")


def windy_grid(*, time_limit: int | None = None) -> Maze:
    """The windy grid world: each step pays -1, and wind blows up the middle columns.

    Example 6.5.
    """
    wind = [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
    return Maze(
        WINDY_GRID,
        step_reward=-1,
        goal_reward=-1,
        bump=True,
        wind=wind,
        time_limit=time_limit,
        name="windy grid",
    )


def dyna_maze(*, time_limit: int | None = None) -> Maze:
    """The 6 by 9 maze on which Dyna-Q is shown; the goal pays 1.

    Example 8.1.
    """
    return Maze(DYNA_MAZE, bump=True, time_limit=time_limit, name="Dyna maze")


def blocking_maze(change_after: int = 1000, *, time_limit: int | None = None) -> Maze:
    """A wall whose gap moves from the short way round to the long way; the goal pays 1.

    Example 8.2.
    """
    first, later = LONG_WALL.format("########."), LONG_WALL.format(".########")
    return Maze(
        first, bump=True, later=later, change_after=change_after, time_limit=time_limit, name="blocking maze"
    )


def shortcut_maze(change_after: int = 3000, *, time_limit: int | None = None) -> Maze:
    """A wall in which a second gap opens, on a shorter way; the goal pays 1.

    Example 8.3.
    """
    first, later = LONG_WALL.format(".########"), LONG_WALL.format(".#######.")
    return Maze(
        first, bump=True, later=later, change_after=change_after, time_limit=time_limit, name="shortcut maze"
    )


def short_corridor(*, time_limit: int | None = None) -> MDP:
    """Three states that look alike, in the second of which left and right are swapped; each step pays -1.

    Action 0 is left and 1 is right. The best that a rule can do is to go right with the chance 2 - √2, which
    is worth -11.66. Example 13.1.
    """
    moves = {0: (0, 1), 1: (2, 0), 2: (1, None)}
    rows = [
        (state, action, state if to is None else to, 1.0, -1.0, to is None)
        for state, by_action in moves.items()
        for action, to in enumerate(by_action)
    ]
    problem = MDP.from_table(rows, looks_like=[0, 0, 0], time_limit=time_limit, name="short corridor")
    layout = Layout.numbered(3)._replace(actions=["left", "right"])
    return ready_made(problem, layout, "short_corridor", time_limit=time_limit)


def random_walk(
    states: int = 5, *, left_reward: float = 0.0, jump: int = 1, time_limit: int | None = None
) -> MDP:
    """A walk from the middle of a row, left or right at random; leaving by the right end pays 1.

    jump: the longest move. Each length from 1 to this is equally likely.

    There is one action. Example 6.2. With a `left_reward` of -1 and 19 states it is example 7.1, and with
    1,000 states and a `jump` of 100, example 9.1.
    """
    states = checks.whole("states", states, high=MOST_ROWS)
    lengths = np.arange(1, checks.whole("jump", jump, high=MOST_ROWS // states) + 1)
    state = np.arange(states).repeat(2 * len(lengths))
    after = state + np.tile([*-lengths, *lengths], states)
    ended = (after < 0) | (after >= states)
    table = {
        "state": state,
        "next_state": np.where(ended, state, after),
        "probability": np.full(len(state), 0.5 / len(lengths)),
        "reward": np.where(after < 0, checks.real("left_reward", left_reward), 1.0 * ended),
        "terminated": ended,
    }
    problem = MDP.from_table(table, start=states // 2, time_limit=time_limit, name="random walk")
    settings = {"states": states, "left_reward": left_reward, "jump": jump, "time_limit": time_limit}
    return ready_made(problem, None, "random_walk", **settings)


def baird(*, time_limit: int | None = None) -> MDP:
    """Seven states, no rewards and no ending, on which off-policy learning with features can diverge.

    Action 0, dashed, leads to any of states 0 to 5. Action 1, solid, leads to state 6. Every state is a
    start. Baird (1995); figure 11.1.
    """
    dashed = [(state, 0, after, 1 / 6) for state in range(7) for after in range(6)]
    solid = [(state, 1, 6, 1.0) for state in range(7)]
    start = np.full(7, 1 / 7)
    problem = MDP.from_table(
        dashed + solid, start=start, time_limit=time_limit, name="Baird's counterexample"
    )
    layout = Layout.numbered(7)._replace(actions=["dashed", "solid"])
    return ready_made(problem, layout, "baird", time_limit=time_limit)


def maximisation_bias(actions: int = 10) -> MDP:
    """From A, right ends at once; left leads to B, where every action ends with a reward from N(-0.1, 1).

    A is state 0 and B is state 1, with `actions` actions. In A, 0 is left and 1 is right. Example 6.7.
    """
    from_a = [(0, 0, 1, 1.0, 0.0, False, 0.0), (0, 1, 0, 1.0, 0.0, True, 0.0)]
    from_b = [
        (1, action, 1, 1.0, -0.1, True, 1.0)
        for action in range(checks.whole("actions", actions, high=MOST_ROWS))
    ]
    problem = MDP.from_table(from_a + from_b, name="maximisation bias")
    return ready_made(problem, None, "maximisation_bias", actions=actions)


def gambler(chance: float = 0.4, *, goal: int = 100, time_limit: int | None = None) -> MDP:
    """A gambler stakes on a coin until reaching the goal, which pays 1, or losing everything.

    The state is the capital, which starts at half the goal, and the action is the stake. Example 4.3.

    >>> import regretless as rl
    >>> rl.solve(gambler(0.4)).values[[25, 50, 75]].round(6).tolist()
    [0.16, 0.4, 0.64]
    """
    chance, goal = checks.real("chance", chance, 0, 1), checks.whole("goal", goal, 2, MOST_CAPITAL)
    rows = [
        (capital, stake, after, probability, float(after == goal))
        for capital in range(1, goal)
        for stake in range(1, min(capital, goal - capital) + 1)
        for after, probability in ((capital + stake, chance), (capital - stake, 1 - chance))
    ]
    problem = MDP.from_table(rows, start=goal // 2, terminal=[0, goal], time_limit=time_limit, name="gambler")
    layout = Layout(["Capital"], np.arange(goal + 1)[:, None], "Stake")
    return ready_made(problem, layout, "gambler", chance=chance, goal=goal, time_limit=time_limit)


def river_swim(states: int = 6, *, time_limit: int | None = 20) -> MDP:
    """A row of states in a current: swimming left at the left end pays 0.005, and right at the right end 1.

    Action 0, left, always works. Action 1, right, mostly fails. There is no ending but the time limit.

    Osband, Russo and Van Roy (2013), (More) Efficient Reinforcement Learning via Posterior Sampling.
    """
    last = checks.whole("states", states, 2, MOST_ROWS) - 1
    rows = [(state, 0, max(state - 1, 0), 1.0, 0.005 if state == 0 else 0.0) for state in range(last + 1)]
    rows += [
        (0, 1, 0, 0.4, 0.0),
        (0, 1, 1, 0.6, 0.0),
        (last, 1, last - 1, 0.4, 1.0),
        (last, 1, last, 0.6, 1.0),
    ]
    rows += [
        (state, 1, state + move, probability, 0.0)
        for state in range(1, last)
        for move, probability in ((-1, 0.05), (0, 0.6), (1, 0.35))
    ]
    problem = MDP.from_table(rows, time_limit=time_limit, name="RiverSwim")
    layout = Layout.numbered(last + 1)._replace(actions=["left", "right"])
    return ready_made(problem, layout, "river_swim", states=states, time_limit=time_limit)
