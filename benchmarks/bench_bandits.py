"""`simulate` on bandits, against the fastest hand-written loop."""

import math

from bandit_baselines import EPSILON, C, jax_scan, numba_threads, numpy_across_runs
from harness import race, seconds

import regretless as rl

CASES = {
    "epsilon": ("ε-greedy", rl.GaussianBandit, rl.EpsilonGreedy(EPSILON), 10),
    "ucb": ("UCB", rl.GaussianBandit, rl.UCB(c=C), 10),
    "thompson": ("Beta Thompson", rl.BernoulliBandit, rl.BetaThompson(), 20),
}
UNIT = "M steps/s"


def for_a_second(problem, rule, steps):
    """Return a call of `simulate` with enough runs to take about a second, and its work."""

    def simulate(runs):
        return rl.simulate(problem, rule, steps=steps, runs=runs, rng=0, progress=False)

    def warm_seconds(runs):
        simulate(runs)  # a larger job may have a kernel of its own
        return seconds(lambda: simulate(runs))

    runs = 64
    while (elapsed := warm_seconds(runs)) < 0.1:
        runs *= 4
    runs = max(int(runs / elapsed), 64)
    return (lambda: simulate(runs)), runs * steps / 1e6


def baselines(kind, arms, steps):
    """Return each baseline at batch sizes around its best. JAX is several times faster at powers of two."""
    cells = {
        "NumPy": (numpy_across_runs, [2**14, 2**16] if kind != "thompson" else [2**12]),
        "JAX": (jax_scan, [2**16, 2**17, 2**18, 2**19] if kind != "thompson" else [2**7]),
        "Numba": (numba_threads, [2**19] if kind != "thompson" else [2**15]),
    }
    return {
        name: [
            (make(kind, arms, steps, runs), runs * steps / 1e6)
            for runs in (2 ** int(math.log2(max(size * 1000 / (arms * steps), 2))) for size in sizes)
        ]
        for name, (make, sizes) in cells.items()
    }


def rows():
    # With many arms, a run must be long to get past trying each once.
    for arms, steps in ((10, 1000), (2, 1000), (100, 10_000), (1000, 1000), (1000, 50_000)):
        for kind, (name, bandit, rule, goal) in CASES.items():
            if steps == 1000 or kind != "thompson":
                ours = for_a_second(bandit(arms=arms), rule, steps)
                task = f"{name}, {arms:,} arms, {steps:,} steps"
                yield race(task, UNIT, ours, baselines(kind, arms, steps), goal if arms == 10 else 1)
    for kind, (name, bandit, rule, _) in CASES.items():
        steps = 10**7

        def one_run(bandit=bandit, rule=rule, steps=steps):
            return rl.simulate(bandit(arms=10), rule, steps=steps, runs=1, rng=0, progress=False)

        # With a single run there is nothing for NumPy or JAX to batch.
        loop = {"Numba": [(numba_threads(kind, 10, steps, 1), steps / 1e6)]}
        yield race(f"{name}, one run of 10^7 steps", UNIT, (one_run, steps / 1e6), loop, 0.5)
