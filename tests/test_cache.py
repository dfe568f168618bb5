"""Kernels are compiled once, and never outlive the code that they came from."""

import os
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support import python

import regretless as rl
from regretless.engine import kernels

RULE = """
    from dataclasses import dataclass
    import regretless as rl
    import helpers

    SHIFT = {shift}

    @dataclass(frozen=True)
    class Fixed(rl.BanditRule):
        def choose(self, memory, turn, rng):
            return helpers.arm() + SHIFT + {literal}

        def learn(self, memory, arm, reward):
            pass
"""
SCRIPT = """
    import sys, regretless as rl, mine
    result = rl.simulate(rl.GaussianBandit(means=range(5), sd=0), mine.Fixed(), steps=3, runs=1)
    print(int(result.summary().reward.iloc[0]), "numba" in sys.modules)
"""


def run_rule(folder, *, shift=0, literal=0, helper=0, cache="cache"):
    (folder / "mine.py").write_text(textwrap.dedent(RULE).format(shift=shift, literal=literal))
    (folder / "helpers.py").write_text(f"def arm():\n    return {helper}\n")
    return python(SCRIPT, cwd=folder, REGRETLESS_CACHE=folder / cache)


def test_a_second_process_compiles_nothing_until_the_rule_is_edited(tmp_path):
    assert run_rule(tmp_path) == "0 True"
    assert run_rule(tmp_path) == "0 False"
    assert run_rule(tmp_path, literal=1) == "1 True"
    assert run_rule(tmp_path, shift=2) == "2 True"
    assert run_rule(tmp_path, helper=3) == "3 True"


def test_a_damaged_or_unwritable_cache_only_costs_time(tmp_path):
    run_rule(tmp_path)
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:-100])
    assert run_rule(tmp_path) == "0 True"
    assert run_rule(tmp_path, cache="mine.py/cache") == "0 True"


def test_every_built_in_kernel_has_the_same_key_in_each_process():
    code = """
        import regretless as rl
        from regretless.engine import kernels
        from support import coins, every, typical

        def key_only(function, form, key, on_gpu):
            print(key)
            return b"!not compiled"

        kernels.compile_and_cache = key_only
        changing = rl.SwitchingBandit(rl.DriftingBandit(rl.PoissonBandit(means=[1, 2], delay=1)), every=2)
        calls = [lambda: rl.simulate(changing, rl.UCB(), steps=1)]
        for cls in every(rl.BanditRule):
            calls += [
                lambda rule=typical(cls): rl.simulate(coins(), rule, steps=1),
                lambda rule=typical(cls): rl.trace(coins(), rule, steps=1, target="scalar"),
                lambda rule=typical(cls): rl.Agent(rule, arms=2, horizon=9),
            ]
        for cls in every(rl.TabularRule):
            calls += [
                lambda rule=cls(): rl.simulate(rl.cliff(), rule, episodes=1),
                lambda rule=cls(): rl.TabularAgent(rule, 2, 2),
            ]
        for call in calls:
            try:
                call()
            except rl.CompileError:
                pass
    """
    first, second = (python(code, cwd=Path(__file__).parent, REGRETLESS_CACHE=os.devnull) for _ in range(2))
    assert first.count("\n") > 100
    assert first == second


ARM = 0
OFFSETS = np.zeros(1, int)


def arm_pulled(rule):
    return (
        rl.simulate(rl.GaussianBandit(means=range(5), sd=0), rule, steps=3, runs=1).summary().reward.iloc[0]
    )


def test_code_changed_in_a_running_process_is_compiled_again(monkeypatch):
    def define(offset):
        @dataclass(frozen=True)
        class Cell(rl.BanditRule):
            extra = 0

            def choose(self, memory, turn, rng):
                return ARM + offset + self.extra

            def learn(self, memory, arm, reward):
                pass

        return Cell

    assert arm_pulled(define(0)()) == 0
    rule = define(1)()
    assert arm_pulled(rule) == 1
    monkeypatch.setattr(sys.modules[__name__], "ARM", 1)
    assert arm_pulled(rule) == 2
    type(rule).extra = 1
    assert arm_pulled(rule) == 3
    type(rule).choose = lambda self, memory, turn, rng: 4
    assert arm_pulled(rule) == 4
    type(rule).choose.__code__ = (lambda self, memory, turn, rng: OFFSETS[0]).__code__
    assert arm_pulled(rule) == 0
    OFFSETS[0] = 2
    assert arm_pulled(rule) == 2


def test_a_method_added_to_a_subclass_in_a_running_process_is_compiled():
    class Stubborn(rl.UniformRandom):
        pass

    arm_pulled(Stubborn())
    Stubborn.choose = lambda self, memory, turn, rng: 4
    assert arm_pulled(Stubborn()) == 4


@pytest.mark.parametrize(
    "rules",
    [
        [
            rl.EpsilonGreedy(0),
            rl.EpsilonGreedy(rl.Decay(1, 0.5), step_size=0.1, initial=rl.Uniform(0, 1), ties="first"),
            rl.EpsilonGreedy(1, step_size=rl.PowerDecay(1), initial=[1, 2, 3]),
        ],
        [rl.UCB(), rl.UCB(c=2, epsilon=0.1)],
    ],
)
def test_settings_and_sizes_share_one_kernel(rules):
    rl.simulate(rl.GaussianBandit(arms=10), rules[0], steps=5)
    before = kernels.statistics.total()
    rl.simulate(
        rl.GaussianBandit(means=[1, 2, 3], sd=[1, 1, 2], names=["a", "b", "c"]), rules, steps=9, runs=77
    )
    assert kernels.statistics.total() == before
