"""`check_rule` passes sound rules, and names the fault in each of the others."""

import itertools
import math
import random
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support import defined

import regretless as rl


@dataclass(frozen=True)
class Sound(rl.BanditRule):
    def choose(self, memory, turn, rng):
        return rl.epsilon_greedy(memory.value, 0.2, turn, rng)

    def learn(self, memory, arm, reward):
        memory.value[arm] += (reward - memory.value[arm]) / memory.observed[arm]


def variant(**methods):
    return type("Mine", (Sound,), methods | {"__module__": __name__})()


def choosing(choose):
    return variant(choose=lambda self, memory, turn, rng: choose(memory, turn, rng))


def counts_in_choose(memory, turn, rng):
    arm = rl.argmax(memory.value, turn, rng)
    memory.count[arm] += 1
    return arm


def divides_by_rewards_seen(memory, turn, rng):
    for arm in range(len(memory.value)):
        tried = memory.pulls[arm] > 0
        memory.score[arm] = rl.where(tried, memory.value[arm] / memory.observed[arm], math.inf)
    return rl.argmax(memory.score, turn, rng)


def learns_on_self(self, memory, arm, reward):
    self.last = reward


def learns_next_door(self, memory, arm, reward):
    memory.value[arm + 1] = reward


def learns_a_root(self, memory, arm, reward):
    memory.value[arm] = rl.sqrt(reward)


def learns_by_its_type(self, memory, arm, reward):
    memory.value[arm] = arm * isinstance(memory.value[arm], np.generic)


def learns_by_text(self, memory, arm, reward):
    memory.value[arm] = float(format(reward))


def claims(chance):
    def chances(self, memory, turn, chances):
        for arm in range(len(chances)):
            chances[arm] = chance(turn, arm)
        return True

    return variant(chances=chances)


class OwnConstructor(Sound):
    def __init__(self, epsilon):
        self.epsilon = epsilon


@dataclass(frozen=True)
class Frozen(Sound):
    learn = learns_on_self


CLOCK = itertools.count()


def learns_the_time(self, memory, arm, reward):
    memory.value[arm] = next(CLOCK)


FAULTS = [
    (OwnConstructor(0.1), r"put @dataclass\(frozen=True\) above class OwnConstructor"),
    (variant(__annotations__={"epsilon": float}), "not dataclass fields"),
    (choosing(lambda memory, turn, rng: None), "chose None at step 1; choose must return a whole number"),
    (choosing(lambda memory, turn, rng: len(memory.value)), "chose 4 .* from 0 to 3"),
    (choosing(lambda memory, turn, rng: np.argmax(memory.value)), "not on offer; pick with rl.argmax"),
    (choosing(lambda memory, turn, rng: int(random.random() * 4)), "draws from random or numpy.random"),
    (choosing(lambda memory, turn, rng: np.random.randint(4)), "draws from random or numpy.random"),
    (choosing(lambda memory, turn, rng: 1 // (turn.step - 1)), "ZeroDivisionError .* guard the divisor"),
    (choosing(counts_in_choose), "changes memory.count in choose.* move that to chose"),
    (choosing(divides_by_rewards_seen), "a score is NaN"),
    (variant(learn=learns_on_self), "assigns to self.last"),
    (Frozen(), r"`self.last = reward`.* declare a table"),
    (variant(learn=learns_next_door), r"IndexError .*`memory.value\[arm \+ 1\] = reward`"),
    (variant(learn=learns_a_root), "NaN in memory.value .* lowest rewards"),
    (variant(learn=learns_the_time), "two results under one seed"),
    (variant(learn=learns_by_its_type), "behaves differently on the lanes target"),
    (variant(learn=learns_by_text), "cannot be compiled: .*format"),
    (variant(tables=lambda self: {"q": rl.per_arm()}), "'value'.* tables"),
    (claims(lambda turn, arm: 0.5), "no distribution"),
    (claims(lambda turn, arm: turn.offers(arm) / turn.menu.count()), "but chose the arms"),
]


@pytest.mark.parametrize(("rule", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named_with_its_remedy(rule, message):
    with pytest.raises(rl.InputError, match=message):
        rl.check_rule(rule)


def test_a_fault_that_only_late_rewards_show_is_found():
    def learn(self, memory, arm, reward):
        memory.value[arm] = rl.sqrt(memory.observed[arm] - memory.pulls[arm])

    with pytest.raises(rl.InputError, match=r"NaN in memory\.value .* with late rewards"):
        rl.check_rule(variant(learn=learn))


def test_a_rule_with_scratch_tables_passes():
    findings = rl.check_rule(rl.UCB(c=2))
    assert (findings.target, findings.remarks) == ("lanes", ())


def test_a_poor_rule_passes_with_remarks():
    def first_on_offer(self, memory, turn, rng):
        for arm in range(len(memory.value)):
            if turn.offers(arm) and memory.pulls[arm] >= 0:
                return arm
        return 0

    findings = rl.check_rule(variant(choose=first_on_offer))
    assert findings.target == "lanes"
    for words in ("100% of runs name a wrong arm", "arm 0 gets 100%"):
        assert words in repr(findings)


def test_a_rule_is_tried_on_problems_that_suit_it():
    assert rl.check_rule(rl.BetaThompson(reward_range=(5, 10))).remarks == ()
    two_arms = rl.EpsilonGreedy(0.1, initial=[0, 1])
    assert rl.check_rule(two_arms, rl.GaussianBandit(arms=2)).target == "lanes"


def test_a_class_is_not_a_rule():
    with pytest.raises(rl.InputError, match="call it with its settings"):
        rl.check_rule(Sound)


def test_the_readmes_rule_meets_the_contract():
    readme = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
    assert (
        rl.check_rule(defined(re.search(r"(?s)class Mine.*?\n\n\n", readme)[0], "Mine")()).target == "lanes"
    )


def test_a_rule_may_index_with_the_arms_on_offer():
    def choose(self, memory, turn, rng):
        return turn.actions[np.argmax(memory.value[turn.actions])]

    assert rl.check_rule(type("Mine", (rl.EpsilonGreedy,), {"choose": choose})(0.1)).target == "lanes"
