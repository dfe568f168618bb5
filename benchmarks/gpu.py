"""`simulate(device="cuda")` against JAX `scan` on the same card: `make gpu`."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX takes most of the card's memory at once

import bandit_baselines
import jax
import tabular_baselines
from bench_bandits import CASES, UNIT
from bench_tabular import counted, ours
from harness import HEADER, race

import regretless as rl

STEPS = 1000


def rows():
    for kind, goal, runs, sizes in (
        ("epsilon", 8, 2**25, (2**18, 2**22)),
        ("ucb", 8, 2**25, (2**18, 2**22)),
        ("thompson", 50, 2**22, (2**15,)),
    ):
        name, bandit, rule, _ = CASES[kind]

        def simulate(bandit=bandit, rule=rule, runs=runs):
            return rl.simulate(
                bandit(arms=10), rule, steps=STEPS, runs=runs, rng=0, progress=False, device="cuda"
            )

        scans = [(bandit_baselines.jax_scan(kind, 10, STEPS, size), size * STEPS / 1e6) for size in sizes]
        yield race(f"{name}, 10 arms, GPU", UNIT, (simulate, runs * STEPS / 1e6), {"JAX": scans}, goal)
    lake = rl.MDP.from_gymnasium("FrozenLake8x8-v1")
    scans = [counted(tabular_baselines.jax_scan("QLearning", lake, 2000, size)) for size in (2**15, 2**18)]
    yield race(
        "Q-learning, slippery 8×8 lake, GPU", UNIT, ours(rl.QLearning, lake, 2**18, "cuda"), {"JAX": scans}, 5
    )


if __name__ == "__main__":
    assert jax.default_backend() == "gpu", "JAX has no GPU"
    print(HEADER)
    for row in rows():
        print(row, flush=True)
