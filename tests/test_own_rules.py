"""Rules and problems that users write."""

import math
from dataclasses import dataclass

import pytest
from support import TARGETS, assert_same_bits

import regretless as rl

TESTBED = rl.GaussianBandit(arms=10)


@dataclass(frozen=True)
class Textbook(rl.BanditRule):
    epsilon: float

    def choose(self, memory, turn, rng):
        return rl.epsilon_greedy(memory.value, self.epsilon, turn, rng)

    def learn(self, memory, arm, reward):
        memory.count[arm] += 1
        memory.value[arm] += (reward - memory.value[arm]) / memory.count[arm]


class Branching(Textbook):
    def learn(self, memory, arm, reward):
        memory.count[arm] += 1
        if not math.isnan(reward):
            memory.value[arm] += (reward - memory.value[arm]) / memory.count[arm]


@pytest.mark.parametrize(("rule", "target"), [(Textbook(0.1), "lanes"), (Branching(0.1), "scalar")])
def test_a_users_rule_runs_on_the_fastest_target_that_can_take_it(rule, target):
    mine, ours = (
        rl.simulate(TESTBED, {"it": each}, steps=100, runs=50, rng=0)
        for each in (rule, rl.EpsilonGreedy(0.1))
    )
    assert_same_bits(mine, ours)
    assert mine.targets == {"it": target}
    assert ("branches on a value" in repr(mine)) == (target == "scalar")


@dataclass(frozen=True)
class Reckless(rl.BanditRule):
    pull: int
    write: int

    def choose(self, memory, turn, rng):
        return self.pull + rng.integer(1)

    def learn(self, memory, arm, reward):
        memory.value[arm + self.write] = reward


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "rule", [Reckless(10, 0), Reckless(-1, 1), Reckless(0, -1), Reckless(0, 2**50)], ids=str
)
def test_an_index_out_of_range_is_an_error(rule, target):
    with pytest.raises(IndexError, match="out of range"):
        rl.simulate(TESTBED, rule, steps=5, runs=40, target=target)


class Misspelt(Textbook):
    def learn(self, memory, arm, reward):
        memory.values[arm] = reward


class Meddling(Textbook):
    def learn(self, memory, arm, reward):
        memory.pulls[arm] += 1


class Exotic(Textbook):
    def learn(self, memory, arm, reward):
        memory.value[arm] = float(format(reward))


@pytest.mark.parametrize(
    ("cls", "message"),
    [(Misspelt, "no attribute 'values'"), (Meddling, "read-only"), (Exotic, "Exotic.learn.*format")],
)
def test_code_that_cannot_be_compiled_is_named(cls, message):
    with pytest.raises(rl.CompileError, match=message):
        rl.simulate(TESTBED, cls(0.1), steps=5, runs=1)


@dataclass(frozen=True)
class Exponential(rl.Bandit):
    def reward(self, mean, arm, rng):
        return -mean * rl.log(rng.uniform())


def test_a_users_reward_distribution_runs_on_lanes():
    result = rl.simulate(Exponential(means=[3]), rl.EpsilonGreedy(0), steps=1, runs=40_000, rng=0)
    assert list(result.targets.values()) == ["lanes"]
    assert result.summary()[["reward", "reward_se"]].iloc[0].tolist() == pytest.approx([3, 3 / 200], rel=0.03)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("int(random.random() * 3)", "seed does not govern"),
        ("np.random.randint(3)", "seed does not govern"),
        ("np.argmax(memory.value)", "not a NumPy array"),
    ],
)
def test_habits_from_numpy_that_cannot_work_are_refused(choice, message):
    with pytest.raises(rl.CompileError, match=message):
        rl.simulate(TESTBED, made_by_exec(choice), steps=5, runs=1)


def made_by_exec(choice):
    names = {"Textbook": Textbook}
    source = f"class Mine(Textbook):\n def choose(self, memory, turn, rng): return {choice}"
    exec(f"import random, numpy as np\n{source}", names)
    return names["Mine"](0.1)


def test_a_rule_made_again_under_exec_runs_its_new_code():
    for arm in (0, 1):
        assert rl.simulate(TESTBED, made_by_exec(arm), steps=5, runs=1).arms().pulls[arm] == 5


@dataclass(frozen=True)
class Annotated(Textbook):
    notes: dict
    shaping: object = abs


class Shaped(Annotated):
    def learn(self, memory, arm, reward):
        memory.value[arm] = self.shaping(reward)


def test_a_setting_that_cannot_be_compiled_matters_only_if_it_is_used():
    assert list(rl.simulate(TESTBED, Annotated(0.1, {"by": "me"}), steps=5).targets.values()) == ["lanes"]
    assert rl.trace(TESTBED, Shaped(1, {}), steps=9).filter(like="estimate").min(axis=None) >= 0
    with pytest.raises(rl.CompileError, match=r'Shaped\.learn.*target="python"'):
        rl.simulate(TESTBED, Shaped(0.1, {}), steps=5)
