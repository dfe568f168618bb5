"""`simulate` with contexts, against the fastest hand-written LinUCB."""

from bandit_baselines import THREADS
from bench_bandits import UNIT, for_a_second
from contextual_baselines import jax_scan, numba_threads, numpy_across_runs
from harness import Row, best_rates

import regretless as rl

STEPS = 1000
RULES = {
    "the textbook's LinUCB": rl.LinUCB(1, ridge=1, standardise=False, intercept=False),
    "LinUCB()": rl.LinUCB(),
}


def rows():
    for arms, features, shared, goal in (
        (10, 5, False, 5),
        (10, 20, False, 3),
        (20, 10, True, 3),
        (10, 50, False, 2),
        (10, 100, False, 2),
    ):
        problem, cells = rl.LinearBandit(arms, features, shared=shared), arms * features**2
        batches = {
            "NumPy": (numpy_across_runs, [max(2**17 // cells, 2)]),
            "JAX": (jax_scan, [2 ** max(size - cells.bit_length(), 1) for size in (17, 19)]),
            "Numba": (numba_threads, [THREADS * (2**18 // cells + 8)]),
        }
        baselines = {
            name: [(make(arms, features, shared, STEPS, runs), runs * STEPS / 1e6) for runs in sizes]
            for name, (make, sizes) in batches.items()
        }
        rates = best_rates(
            baselines | {name: [for_a_second(problem, rule, STEPS)] for name, rule in RULES.items()}
        )
        for name in RULES:
            task = f"{name}, {arms} arms, {features} {'shared ' * shared}features"
            yield Row(task, UNIT, rates[name], {each: rates[each] for each in baselines}, goal)
