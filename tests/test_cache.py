"""Kernels are compiled once, and never outlive the code that they came from."""

import os
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import defined, python

import regretless as rl
from regretless.compiler import cache, kernels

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
    print(int(result.summary().reward.iloc[0]), "regretless.compiler.translation" in sys.modules)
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


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")
def test_nothing_is_loaded_from_a_folder_that_others_can_write(tmp_path, monkeypatch):
    monkeypatch.setenv("REGRETLESS_CACHE", str(tmp_path))
    cache.write_cached("key", b"code")
    assert cache.read_cached("key") == b"code"
    for path, open_mode, private_mode in (
        (tmp_path, 0o777, 0o700),
        (tmp_path, 0o770, 0o755),
        (tmp_path / "key.kernel", 0o666, 0o600),
    ):
        path.chmod(open_mode)
        assert cache.read_cached("key") is None
        path.chmod(private_mode)
        assert cache.read_cached("key") == b"code"


def test_the_kernels_used_longest_ago_are_evicted_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("REGRETLESS_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)
    (tmp_path / "notes.txt").write_bytes(bytes(9000))
    for age, key in enumerate("abc"):
        cache.write_cached(key, bytes(1000))
        os.utime(tmp_path / f"{key}.kernel", (age, age))
    cache.read_cached("a")
    cache.write_cached("d", bytes(1000))
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "c", "d", "notes"]


def test_every_built_in_kernel_has_the_same_key_in_each_process():
    code = """
        import contextlib, regretless as rl
        from regretless.compiler import errors, kernels
        from support import coins, every, typical

        def key_only(key):
            print(key)
            raise errors.UnsupportedError

        kernels.read_cached = key_only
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
                lambda rule=cls(): rl.simulate(rl.river_swim(), rule, episodes=1),
                lambda rule=cls(): rl.TabularAgent(rule, 2, 2, time_limit=9),
            ]
        for call in calls:
            with contextlib.suppress(rl.CompileError):
                call()
    """
    # Each thread that starts before the error arrives asks for the same key, so repeats are dropped.
    first, second = (list(dict.fromkeys(python(code, cwd=Path(__file__).parent).split())) for _ in range(2))
    assert len(first) > 80
    assert first == second


@pytest.mark.parametrize(
    "array",
    [
        "np.arange(200_000.0)",
        "np.arange(400_000)[::2] // 2",
        "np.arange(200_000, dtype='f4')[::-1].copy()[::-1]",
    ],
)
def test_a_global_array_is_data_in_every_process(array, tmp_path):
    code = f"""
        import numpy as np, regretless as rl
        from regretless.compiler import kernels
        LOOKUP = {array}

        class Reader(rl.UniformRandom):
            def learn(self, memory, arm, reward):
                memory.value[arm] = LOOKUP[199_000 + int(reward)]

        for _ in range(2):
            problem = rl.GaussianBandit(means=[7], sd=0)
            print(rl.simulate(problem, Reader(), steps=1, runs=8).arms().estimate[0])
            LOOKUP[199_007] = 5
        print(kernels.statistics["compiled"])
    """
    assert [python(code, REGRETLESS_CACHE=tmp_path).split() for _ in range(2)] == [
        ["199007.0", "5.0", n] for n in "10"
    ]


def test_a_helper_under_numbas_njit_reads_its_globals_afresh(tmp_path):
    code = """
        import functools, os, regretless as rl
        SHIFT = int(os.environ["SHIFT"])

        class Dispatcher:  # what numba.njit returns, with its own copy of any global
            def __init__(self, function):
                functools.update_wrapper(self, function)

        @Dispatcher
        def shifted(reward):
            return reward + SHIFT

        class Mine(rl.UniformRandom):
            def learn(self, memory, arm, reward):
                memory.value[arm] = shifted(reward)

        print(rl.simulate(rl.GaussianBandit(means=[7], sd=0), Mine(), steps=1, runs=8).arms().estimate[0])
    """
    assert [python(code, REGRETLESS_CACHE=tmp_path, SHIFT=shift) for shift in (1, 2)] == ["8.0", "9.0"]


ARM = 0
OFFSETS = np.zeros(1, int)
CONFIG = SimpleNamespace(arms=[0], by_name={"mine": 0})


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


def test_an_object_that_a_rule_reads_can_change(monkeypatch):
    class Configured(rl.UniformRandom):
        def choose(self, memory, turn, rng):
            return CONFIG.arms[0] + CONFIG.by_name["mine"]

    assert arm_pulled(Configured()) == 0
    CONFIG.by_name["mine"] = 1
    assert arm_pulled(Configured()) == 1
    monkeypatch.setattr(CONFIG, "arms", [2])
    assert arm_pulled(Configured()) == 3
    CONFIG.arms[0] = 3
    assert arm_pulled(Configured()) == 4


def test_a_method_added_to_a_subclass_in_a_running_process_is_compiled():
    class Stubborn(rl.UniformRandom):
        pass

    arm_pulled(Stubborn())
    Stubborn.choose = lambda self, memory, turn, rng: 4
    assert arm_pulled(Stubborn()) == 4


@pytest.mark.parametrize(("cls", "name"), [(rl.EpsilonGreedy, "epsilon"), (rl.UCB, "c")])
def test_numbers_and_large_sizes_share_one_kernel(cls, name):
    rl.simulate(rl.GaussianBandit(arms=100), cls(**{name: 0}), steps=5)
    before = kernels.statistics.total()
    rules = rl.sweep(cls, **{name: [0.1, 1]})
    rl.simulate(rl.GaussianBandit(means=range(17), sd=range(17)), rules, steps=9, runs=77)
    assert kernels.statistics.total() == before


STALE = """
def helper():
    return helper.arm
class Base:
    __slots__ = ("arm",)
class Holder(Base):
    __slots__ = ("other",)
    def __eq__(self, other):
        return False
helper.arm, HELD = 0, Holder()
HELD.arm = 0
class Mine(rl.UniformRandom):
    def choose(self, memory, turn, rng):
        return helper() + HELD.arm + (HELD == 1)
ALL = Mine, helper, HELD
"""


def test_a_changed_function_attribute_slot_or_eq_is_what_runs():
    (rule, helper, held), arms = defined(STALE, "ALL"), rl.GaussianBandit(means=range(5), sd=0)

    def arm():
        return rl.simulate(arms, rule(), steps=1, runs=1).summary().reward.iloc[0]

    assert arm() == 0
    helper.arm = 1
    assert arm() == 1
    held.arm = 2
    assert arm() == 3
    type(held).__eq__ = lambda self, other: True
    assert arm() == 4
