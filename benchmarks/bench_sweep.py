"""A sweep of 100 settings, against the same steps in one setting."""

import numpy as np
from harness import race

import regretless as rl

SETTINGS, STEPS = 100, 1000
TESTBED = rl.GaussianBandit(arms=10)
# The values lie close together, so that every setting does the same work a step.
CASES = {"ε-greedy": (rl.EpsilonGreedy, "epsilon", 0.1), "UCB": (rl.UCB, "c", 2.0)}


def rows(runs=2000):
    work = SETTINGS * runs * STEPS / 1e6
    for name, (cls, setting, middle) in CASES.items():

        def call(values, runs, cls=cls, setting=setting):
            return lambda: rl.simulate(
                TESTBED, rl.sweep(cls, **{setting: values}), steps=STEPS, runs=runs, rng=0, progress=False
            )

        swept = call(middle * np.linspace(0.9, 1.1, SETTINGS), runs), work
        alone = {"one setting": [(call(middle, SETTINGS * runs), work)]}
        yield race(f"{name}, {SETTINGS} settings of {runs:,} runs", "M steps/s", swept, alone, 1 / 1.2)
