"""With many arms, compiled code keeps the leader between steps. It must choose just as a plain scan does."""

from dataclasses import dataclass

import numpy as np
import pytest
from support import TARGETS

import regretless as rl


@dataclass(frozen=True)
class Restless(rl.BanditRule):
    """It writes its table in every way that could unseat the leader."""

    def choose(self, memory, turn, rng):
        if rng.random() < 0.3:
            return rng.integers(len(memory.value))
        return np.argmax(memory.value) if turn.step % 3 else rl.argmax(memory.value, turn, rng)

    def learn(self, memory, arm, reward):
        memory.value[arm] += (reward - memory.value[arm]) / memory.observed[arm]
        if arm % 7 == 0:
            memory.value[::-1][arm] = reward
        if arm % 11 == 0:
            memory.value[: arm // 2] *= -0.5
        if arm % 13 == 0:
            for other in range(arm % 3):
                memory.value[other] = reward


@pytest.mark.parametrize("rule", [Restless(), rl.UCB(c=0.5)], ids=str)
@pytest.mark.parametrize("problem", [rl.GaussianBandit(arms=150), rl.BernoulliBandit(arms=70)], ids=str)
def test_the_same_runs_on_every_target(problem, rule):
    lanes, scalar, plain = (
        rl.simulate(problem, rule, steps=250, runs=3, rng=0, target=each) for each in TARGETS
    )
    assert lanes.totals().equals(plain.totals())
    assert scalar.totals().equals(plain.totals())
