"""Two Dask worker processes against two local threads, on a job of ten seconds or more."""

from distributed import Client, LocalCluster
from harness import race

import regretless as rl

STEPS, RUNS = 1000, 8_000_000


def rows():
    def job(**how):
        def simulate():
            problem, rule = rl.GaussianBandit(arms=10), rl.EpsilonGreedy(0.1)
            return rl.simulate(problem, rule, steps=STEPS, runs=RUNS, rng=0, progress=False, **how)

        return simulate, STEPS * RUNS / 1e6

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield race(
            "ε-greedy on two Dask workers",
            "M steps/s",
            job(executor=client),
            {"two threads": [job(workers=2)]},
            0.8,
        )
