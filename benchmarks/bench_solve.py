"""`solve` on a slippery grid, against QuantEcon's modified policy iteration; and its peak memory."""

import numpy as np
from harness import Row, best_rates, open_grid, peak_megabytes
from quantecon.markov import DiscreteDP
from scipy import sparse

import regretless as rl

DISCOUNT, TOLERANCE = 0.99, 1e-8
PEAK_MEMORY = """
import regretless as rl
rl.solve(rl.Maze({}, **{}), {}, tolerance={})
"""
SETTINGS = {"step_reward": -1, "goal_reward": -1, "bump": True, "slip": 0.2}


def quantecon_model(grid):
    """The same grid in QuantEcon's sparse form, in which the goal, the last state, absorbs."""
    pairs, goal = np.count_nonzero(grid.legal), grid.states - 1
    moves = sparse.csr_matrix(
        (grid.probability, grid.next_state, grid.offsets[: pairs + 1]), (pairs, grid.states), copy=True
    )
    moves.sum_duplicates()
    moves = sparse.vstack([moves, sparse.eye(1, grid.states, goal)], format="csr")
    states, actions = np.divmod(np.arange(pairs + 1), grid.actions)
    return DiscreteDP(np.where(states == goal, 0.0, -1.0), moves, DISCOUNT, states, actions)


def speed(size):
    grid = rl.Maze(open_grid(size), **SETTINGS)
    model = quantecon_model(grid)

    def ours():
        return rl.solve(grid, DISCOUNT, tolerance=TOLERANCE).values

    def theirs(sweeps):
        # Its values are within epsilon / 2 of the optimum.
        return lambda: model.solve("mpi", epsilon=2 * TOLERANCE, max_iter=10**5, k=sweeps).v

    np.testing.assert_allclose(ours(), theirs(20)(), rtol=0, atol=2 * TOLERANCE)
    rates = best_rates({"ours": [(ours, 1)], "theirs": [(theirs(sweeps), 1) for sweeps in (10, 20, 50, 100)]})
    baseline = {"QuantEcon": 1 / rates["theirs"]}
    return Row(f"`solve`, {size}×{size} slippery grid", "s", 1 / rates["ours"], baseline, 3, True)


def memory(size):
    rows = f"['S' + '.' * {size - 1}, *['.' * {size}] * {size - 2}, '.' * {size - 1} + 'G']"
    peak = peak_megabytes(PEAK_MEMORY.format(rows, SETTINGS, DISCOUNT, TOLERANCE))
    return Row(f"peak memory, `solve` on {size**2:,} states", "MB", peak, {"limit": 1000}, 1, True)


def rows():
    yield speed(300)
    yield memory(1000)
