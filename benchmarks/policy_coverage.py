"""Prints the coverage table in docs/validation.md: `python benchmarks/policy_coverage.py [repeats]`.

Each log is drawn from known mean rewards. The truth is the learned policy's mean reward on many new users.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

import regretless as rl

NEW_USERS = 50_000


class Case(NamedTuple):
    rows: int
    arms: int
    numbers: int
    categories: int
    """The values of one more column."""
    effect: float
    """The standard deviation, over users, of an arm's log odds of a click."""
    gap: float = 0.0
    """How much higher the last arm's log odds are than the first's."""
    base: float = -1.0
    favoured: float = 0.0
    """The share of the traffic that goes to an arm which depends on the user. The rest is even."""


CASES = {
    "useless context, 2 equal arms": Case(2000, 2, 3, 4, 0),
    "useless context, 10 equal arms": Case(5000, 10, 3, 4, 0),
    "useless context, 4 arms that differ a little": Case(2000, 4, 3, 4, 0, gap=0.3),
    "30 useless numbers": Case(1000, 3, 30, 1, 0),
    "weak context": Case(2000, 4, 3, 4, 0.2),
    "strong context": Case(2000, 4, 3, 4, 1),
    "strong context, 30 numbers, few rows": Case(600, 4, 30, 1, 1),
    "only 20 categories": Case(4000, 4, 0, 20, 0.3),
    "uneven logging": Case(4000, 4, 3, 4, 0.5, favoured=0.8),
    "1% clicks": Case(10_000, 4, 3, 4, 0.3, base=-4.6),
}


class World:
    def __init__(self, case, rng):
        self.case, self.rng = case, rng
        scale = case.effect / np.sqrt(case.numbers + 1)
        self.slopes = rng.normal(0, scale, (case.numbers, case.arms))
        self.levels = rng.normal(0, scale, (case.categories, case.arms))
        self.levels += case.base + np.linspace(0, case.gap, case.arms)

    def users(self, rows):
        """Return users, and each arm's chance of a click from each."""
        numbers = self.rng.normal(size=(rows, self.case.numbers))
        group = self.rng.integers(self.case.categories, size=rows)
        frame = pd.DataFrame(numbers).add_prefix("x").assign(group=pd.Categorical(group))
        return frame, 1 / (1 + np.exp(-numbers @ self.slopes - self.levels[group]))

    def log(self):
        (rows, arms, *_), rng, favoured = self.case, self.rng, self.case.favoured
        users, means = self.users(rows)
        favourite = users.group.cat.codes.to_numpy() % arms
        arm = np.where(rng.random(rows) < favoured, favourite, rng.integers(arms, size=rows))
        return users.assign(
            arm=arm,
            reward=rng.random(rows) < means[np.arange(rows), arm],
            probability=(1 - favoured) / arms + favoured * (arm == favourite),
        )


def trial(case, seed):
    """Tell which intervals hold the truth: on the same log, for the gain on arm 0, and so on."""
    world = World(case, np.random.default_rng(seed))
    frame, (users, means) = world.log(), world.users(NEW_USERS)
    log = rl.read_log(frame, context=list(users))
    policy = rl.learn_policy(log)
    truth = means[np.arange(NEW_USERS), policy.predict(users).to_numpy().argmax(axis=1)].mean()
    half = frame.sample(frac=0.5, random_state=seed).reset_index(drop=True)
    answers = [
        (rl.evaluate(log, policy), truth),
        (rl.evaluate(log, policy, against=0), truth - means[:, 0].mean()),
        (rl.evaluate(half, policy), truth),
        (rl.evaluate(world.log(), policy), truth),
        (rl.evaluate(log, policy.select(log)), truth),
    ]
    return [
        np.nan if np.isnan(table.value.dr) else table.low.dr <= true <= table.high.dr
        for table, true in answers
    ]


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| log | rows | same log | gain on one arm | shuffled half | new log | no cross-fitting |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, case in CASES.items():
        shares = np.nanmean([trial(case, seed) for seed in range(repeats)], axis=0)
        print(f"| {name} | {case.rows:,} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
