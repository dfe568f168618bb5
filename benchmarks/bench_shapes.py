"""Sizes far from the usual one, and late feedback, against the plain threaded Numba loop and NumPy."""

import tabular_baselines
from bandit_baselines import numba_threads, numpy_across_runs
from bench_bandits import CASES, UNIT
from bench_tabular import counted
from harness import open_grid, race

import regretless as rl
from regretless.base.checks import counted as counted_as

SHAPES = [  # arms, steps, runs
    (10, 100, 100),
    (10, 1000, 2000),
    (10, 10, 10**7),
    (10, 10**6, 8),
    (10, 10**8, 1),
    (100, 1000, 10**4),
    (1000, 10**5, 1),
    (100_000, 100, 64),
]
DELAY = 50


def bandit_row(kind, arms, steps, runs, delay=0):
    name, bandit, rule, _ = CASES[kind]
    problem, work = bandit(arms=arms, delay=delay), steps * runs / 1e6

    def simulate():
        return rl.simulate(problem, rule, steps=steps, runs=runs, rng=0, progress=False)

    others = {"Numba": [(numba_threads(kind, arms, steps, runs, delay), work)]}
    if steps <= 1000 and not delay:
        batch = min(runs, max(2**16 // arms, 2))
        others["NumPy"] = [(numpy_across_runs(kind, arms, steps, batch), steps * batch / 1e6)]
    task = (
        f"{name}, {arms:,} arms, {counted_as(runs, 'run')} of {steps:,} steps"
        + f", rewards {delay} steps late" * bool(delay)
    )
    return race(task, UNIT, (simulate, work), others, 1)


def rows():
    for arms, steps, runs in SHAPES:
        for kind in ("epsilon", "ucb"):
            yield bandit_row(kind, arms, steps, runs)
    yield bandit_row("ucb", 100_000, 105_000, 2)  # long enough to try every arm, and then to scan them
    yield bandit_row("thompson", 10, 1000, 2000)
    yield bandit_row("thompson", 1000, 10**4, 1)
    yield bandit_row("epsilon", 10, 1000, 50_000, DELAY)
    yield bandit_row("thompson", 10, 1000, 5000, DELAY)
    for side, episodes, runs in ((3, 100, 10**5), (100, 50, 256), (1000, 100, 4)):
        grid = rl.Maze(
            open_grid(side), bump=True, step_reward=-1, time_limit=10 * side**2 if side < 1000 else 10**5
        )

        def simulate(grid=grid, episodes=episodes, runs=runs):
            result = rl.simulate(grid, rl.QLearning(), episodes=episodes, runs=runs, rng=0, progress=False)
            return result.summary().length.iloc[0] * episodes * runs

        loop = {"Numba": [counted(tabular_baselines.numba_threads("QLearning", grid, episodes, runs))]}
        yield race(
            f"QLearning, {side**2:,} states, {runs:,} runs of {episodes} episodes",
            UNIT,
            counted(simulate),
            loop,
            1,
        )
