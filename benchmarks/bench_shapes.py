"""Sizes far from the usual one, and late feedback, against the plain threaded Numba loop and NumPy."""

import tabular_baselines
from bandit_baselines import numba_threads, numpy_across_runs
from bench_bandits import CASES, UNIT
from bench_tabular import counted
from harness import race

import regretless as rl

SHAPES = [  # arms, steps, runs
    (10, 10, 10**7),
    (10, 100, 100),
    (10, 10**6, 8),
    (100, 1000, 10**4),
    (100_000, 100, 64),
]


def rows():
    for arms, steps, runs in SHAPES:
        for kind in ("epsilon", "ucb"):
            name, bandit, rule, _ = CASES[kind]
            problem, work = bandit(arms=arms), steps * runs / 1e6

            def simulate(problem=problem, rule=rule, steps=steps, runs=runs):
                return rl.simulate(problem, rule, steps=steps, runs=runs, rng=0, progress=False)

            others = {"Numba": [(numba_threads(kind, arms, steps, runs), work)]}
            if steps <= 1000:
                batch = min(runs, max(2**16 // arms, 2))
                others["NumPy"] = [(numpy_across_runs(kind, arms, steps, batch), steps * batch / 1e6)]
            task = f"{name}, {arms:,} arms, {runs:,} runs of {steps:,} steps"
            yield race(task, UNIT, (simulate, work), others, 1)
    for side, episodes, runs in ((3, 100, 10**5), (100, 50, 256), (1000, 100, 4)):
        rows_of_cells = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
        grid = rl.Maze(
            rows_of_cells, bump=True, step_reward=-1, time_limit=10 * side**2 if side < 1000 else 10**5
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
