"""Prints two tables of docs/validation.md: regret on untidy features, and stuck runs on rare rewards."""

from dataclasses import dataclass

import numpy as np

import regretless as rl

RULES = [rl.LinUCB(), rl.LinearThompson(), rl.SquareCB()]


@dataclass(frozen=True)
class Untidy(rl.ContextualBandit):
    """Rewards are linear in some normal numbers, of which the rule sees the first in a spoiled form."""

    wild: float = 9999.0
    share: float = 0.0
    at: int = 0
    skew: float = 0.0

    def tables(self):
        return super().tables() | {"weights": rl.per_arm(shape="features"), "z": rl.per_run(shape="features")}

    def start(self, world, rng):
        rng.normals(world.weights, 0.5)

    def draw_context(self, world, step, rng):
        rng.normals(world.z)
        x = world.z.copy()
        if self.skew > 0:
            x[0] = np.exp(self.skew * x[0])
        if rng.random() < self.share or step == self.at:
            x[0] = self.wild
        return x

    def mean_rewards(self, world, x):
        return world.weights @ world.z

    def reward(self, mean, arm, rng):
        return rng.normal(mean, 1.0)


@dataclass(frozen=True)
class Timestamped(rl.ContextualBandit):
    reward_range = (0, 1)

    def draw_context(self, world, step, rng):
        return np.array([1.7e9 + 7 * step])

    def mean_rewards(self, world, x):
        return np.array([0.01, 0.01, 0.01, 0.015])

    def reward(self, mean, arm, rng):
        return rng.random() < mean


def line(name, problem, rules, steps, measure, form):
    values = rl.simulate(problem, rules, steps=steps, runs=256, rng=0).summary([measure])[measure]
    print(f"| {name} | {' | '.join(format(each, form) for each in values)} |", flush=True)


if __name__ == "__main__":
    for name, settings in {
        "clean": {},
        "9999 in one row of a thousand": {"share": 0.001},
        "1e80 in the first row": {"wild": 1e80, "at": 1},
        "log-normal, with σ = 1": {"skew": 1},
        "log-normal, with σ = 2": {"skew": 2},
    }.items():
        line(name, Untidy(4, 3, **settings), RULES, 5000, "regret", ".0f")
    line("a timestamp", Timestamped(4, 1), [*RULES, rl.LogisticUCB()], 20_000, "stuck", ".0%")
    for sigma in (0, 1, 2):
        line(
            f"sigma={sigma}",
            rl.ConversionBandit([0.03, 0.003], [20, 400], sigma),
            RULES,
            70_000,
            "stuck",
            ".0%",
        )
