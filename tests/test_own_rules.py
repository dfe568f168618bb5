"""Rules and problems that users write."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from support import TARGETS, assert_same_bits, defined, name_of

import regretless as rl
from regretless.base.seeds import Seeder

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


@pytest.mark.parametrize("rule", [Textbook(0.1), Branching(0.1)], ids=name_of)
def test_a_users_rule_runs_on_lanes_as_its_built_in_twin_does(rule):
    mine, ours = (
        rl.simulate(TESTBED, {"it": each}, steps=100, runs=50, rng=0)
        for each in (rule, rl.EpsilonGreedy(0.1))
    )
    assert_same_bits(mine, ours)
    assert mine.targets == {"it": "lanes"}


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
    "rule", [Reckless(10, 0), Reckless(-1, 1), Reckless(0, -11), Reckless(0, 2**50)], ids=str
)
def test_an_index_out_of_range_is_an_error(rule, target):
    with pytest.raises(IndexError, match=r"out of (range|bounds)"):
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
    [
        (Misspelt, "no table 'values'"),
        (Meddling, "read-only"),
        (
            Exotic,
            r"Exotic.learn, line \d+ of test_own_rules.py "
            r"\(`memory.value\[arm\] = float\(format\(reward\)\)`\): format is not",
        ),
    ],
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


def choosing(body):
    lines = body.replace("\n", "\n  ")
    source = (
        f"import random\nclass Mine(rl.UniformRandom):\n def choose(self, memory, turn, rng):\n  {lines}\n"
    )
    return defined(source, "Mine")()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "choice", ["int(random.random() * 3)", "np.random.randint(3)", "random.choice([0, 1])"]
)
def test_global_randomness_is_refused_on_every_target(choice, target):
    with pytest.raises(rl.CompileError, match="seed does not govern"):
        rl.simulate(TESTBED, choosing(f"return {choice}"), steps=5, runs=1, target=target)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("best = [0, 1]\nbest.pop()\nreturn best[0]", "np.delete"),
        ("print(turn.step)\nreturn 0", "rl.trace"),
        ("return {0: 1}[0]", "use a table"),
        ("try:\n return 0\nexcept ValueError:\n return 1", "test for the case with if"),
        ("return self.choose(memory, turn, rng) if rng.random() < 0.5 else 0", "write it as a loop"),
        (
            "return int(np.nanpercentile(memory.value, 9)) * 0",
            "nanpercentile is not among the functions that compile; the nearest that do: percentile",
        ),
    ],
)
def test_what_cannot_be_compiled_gets_advice_and_runs_as_plain_python(body, advice):
    with pytest.raises(rl.CompileError, match=f'Mine.choose, line .*{advice}.*target="python"'):
        rl.simulate(TESTBED, choosing(body), steps=2, runs=8)
    assert rl.simulate(TESTBED, choosing(body), steps=2, runs=1, target="python").arms().pulls.sum() == 2


@pytest.mark.parametrize(
    ("body", "advice"), [("return rng.randint(3)", "it has integers$"), ("return turn.stpe", "it has step$")]
)
def test_a_mistake_is_not_sent_to_plain_python(body, advice):
    with pytest.raises(rl.CompileError, match=advice):
        rl.simulate(TESTBED, choosing(body), steps=2, runs=8)


def test_scipy_runs_on_the_tables_in_plain_python():
    rule = choosing("from scipy import stats\nreturn np.argmax(stats.norm.cdf(-memory.pulls))")
    assert rl.trace(TESTBED, rule, steps=12).arm.tolist() == [*range(10), 0, 1]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("pick", ["argmax(scores, turn, rng)", "epsilon_greedy(scores, 0.0, turn, rng)"])
def test_a_score_that_is_nan_names_the_rule_and_the_step(pick, target):
    rule = choosing(f"scores = memory.value / np.where(turn.step == 4, memory.pulls, 1)\nreturn rl.{pick}")
    with pytest.raises(rl.InputError, match=r"Mine\(\) failed at step 4: a score is NaN"):
        rl.simulate(TESTBED, rule, steps=9, runs=8, target=target)


@pytest.mark.parametrize("target", TARGETS)
def test_nan_in_a_tabular_rule_or_in_an_estimate_is_an_error_too(target):
    class Spoiled(rl.QLearning):
        def learn(self, memory, step, rng):
            if step.turn.episode == 2 and step.turn.step == 3:
                memory.q[step.next_state] = math.nan

    class Spoiling(Textbook):
        def choose(self, memory, turn, rng):
            return np.argmax(memory.value)

        def learn(self, memory, arm, reward):
            memory.value[arm] /= memory.count[arm]

    with pytest.raises(rl.InputError, match=r"Spoiled.* at step 4 of episode 2: a score is NaN"):
        rl.simulate(rl.cliff(time_limit=9), Spoiled(epsilon=0), episodes=3, runs=8, target=target)
    with pytest.raises(rl.InputError, match=r"Spoiling.* at step 5: an arm's estimate has become NaN"):
        rl.simulate(TESTBED, Spoiling(0), steps=5, runs=8, target=target)


def test_spare_lanes_play_no_runs_of_their_own():
    firsts = [Seeder.allocate(3).start(run).rule.random() for run in range(32)]
    rule = choosing(f"assert rng.random() >= {min(firsts[:4])}\nreturn 0")
    assert min(firsts[4:8]) < min(firsts[:4])
    assert rl.simulate(TESTBED, rule, steps=1, runs=4, rng=3).arms().pulls[0] == 1


def test_a_rule_made_again_runs_its_new_code():
    for arm in (0, 1):
        assert rl.simulate(TESTBED, choosing(f"return {arm}"), steps=5, runs=1).arms().pulls[arm] == 5


@dataclass(frozen=True)
class Annotated(Textbook):
    notes: dict
    shaping: object = abs


class Shaped(Annotated):
    def learn(self, memory, arm, reward):
        memory.value[arm] = self.shaping(reward)


def test_a_setting_that_cannot_be_compiled_matters_only_if_it_is_used():
    assert list(rl.simulate(TESTBED, Annotated(0.1, {"by": "me"}), steps=5).targets.values()) == ["lanes"]
    assert rl.simulate(TESTBED, Shaped(1, {}), steps=9).arms().estimate.min() >= 0
    with pytest.raises(rl.CompileError, match=r'Shaped\.learn.*target="python"'):
        rl.simulate(TESTBED, Shaped(0.1, {}, format), steps=5)


class ReturnsIndices(rl.IndexRule):
    def score(self, memory, turn):
        return memory.value + np.sqrt(2 * np.log(turn.step) / memory.pulls)

    def learn(self, memory, arm, reward):
        memory.value[arm] += (reward - memory.value[arm]) / memory.observed[arm]


@pytest.mark.parametrize("target", ["python", "scalar"])
def test_an_index_rule_may_return_its_indices(target):
    steps = rl.trace(rl.GaussianBandit(arms=3), ReturnsIndices(), steps=30, rng=0, target=target)
    for t in range(4, 31):
        past = steps.iloc[: t - 1].groupby("arm").reward
        assert steps.arm[t - 1] == (past.mean() + np.sqrt(2 * np.log(t) / past.size())).idxmax()


class WithInit(rl.BanditRule):
    def __init__(self, epsilon):
        self.epsilon, self.totals = epsilon, {}

    choose, learn = Textbook.choose, Textbook.learn


class DecaysItself(WithInit):
    def chose(self, memory, arm, turn):
        self.epsilon *= 0.9


class LearnsInADict(WithInit):
    def learn(self, memory, arm, reward):
        self.totals[arm] = self.totals.get(arm, 0) + reward


@pytest.mark.parametrize(("cls", "name"), [(DecaysItself, "epsilon"), (LearnsInADict, "totals")])
def test_a_rule_cannot_carry_what_it_learned_into_the_next_run(cls, name):
    with pytest.raises(rl.InputError, match=rf"self\.{name}.*declare a table"):
        rl.simulate(TESTBED, cls(0.5), steps=5, runs=2, target="python")


def test_settings_from_a_hand_written_init_tell_rules_apart():
    assert str(WithInit(0.25)) == "WithInit(epsilon=0.25)"
    results = [
        rl.simulate(TESTBED, {"mine": WithInit(epsilon)}, steps=5, runs=2, rng=seed, target="python")
        for seed, epsilon in enumerate([0.25, 0.5])
    ]
    with pytest.raises(rl.InputError, match="give them different labels"):
        rl.combine(results)


def test_a_new_default_is_used_or_refused_but_never_ignored():
    class Undecorated(rl.QLearning):
        epsilon: float = 0.5

    @dataclass(frozen=True)
    class Unannotated(rl.QLearning):
        epsilon = 0.5

    @dataclass(frozen=True)
    class Right(rl.QLearning):
        epsilon: float = 0.5

    class Heir(Right):
        pass

    for cls in (Undecorated, Unannotated):
        with pytest.raises(rl.InputError, match=r"would be ignored.*`epsilon: float = 0\.5`"):
            cls()
    assert Heir().epsilon == 0.5


class Neighbourly(rl.BanditRule):
    def choose(self, memory, turn, rng):
        return turn.step % len(memory.value)

    def learn(self, memory, arm, reward):
        memory.value[(arm + 1) % len(memory.value)] = reward + arm * 2**40


@pytest.mark.parametrize("target", TARGETS)
def test_the_arm_of_a_late_reward_is_an_ordinary_int(target):
    problem = rl.GaussianBandit(means=[1, 2, 3], sd=0, delay=2)
    result = rl.simulate(problem, Neighbourly(), steps=9, runs=1, target=target)
    assert result.arms().estimate.tolist() == [3 + 2**41, 1, 2 + 2**40]
