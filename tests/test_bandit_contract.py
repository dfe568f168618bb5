"""What every bandit rule must do. The rules are found in the package's exports."""

import dataclasses
import inspect
import pickle

import numpy as np
import pytest
from scipy import stats
from support import assert_same_bits, coins, every, name_of, typical

import regretless as rl
from regretless.base.seeds import Seeder
from regretless.cli import expressions
from regretless.engine.bandit_game import BanditJob
from regretless.primitives import Table
from regretless.primitives.records import at_time
from regretless.rules.turn import LimitedMenu, Turn

pytestmark = pytest.mark.parametrize("cls", every(rl.BanditRule), ids=name_of)


def test_every_target_gives_the_same_bits(cls):
    lanes, scalar, plain = (
        rl.simulate(rl.BernoulliBandit(arms=4), typical(cls), steps=40, runs=35, rng=1, target=target)
        for target in ("lanes", "scalar", "python")
    )
    assert_same_bits(lanes, scalar)
    assert_same_bits(lanes, plain)
    assert not lanes.curves().isna().any(axis=None)
    assert not lanes.arms().isna().any(axis=None)


def test_a_trace_is_run_0(cls):
    steps = rl.trace(rl.BernoulliBandit(arms=4), typical(cls), steps=200, rng=5)
    result = rl.simulate(rl.BernoulliBandit(arms=4), typical(cls), steps=200, runs=8, rng=5)
    arms = result.arms(run=0)
    assert np.bincount(steps.arm, minlength=4).tolist() == arms.pulls.tolist()
    assert steps.filter(like="estimate_").iloc[-1].tolist() == arms.estimate.tolist()
    assert steps.attrs["means"] == arms["mean"].tolist()
    assert steps.regret.iloc[-1] == pytest.approx(result.totals().regret[0])


def test_equal_arms_get_equal_attention(cls):
    result = rl.simulate(rl.BernoulliBandit(means=[0.5] * 5), typical(cls), steps=60, runs=20_000, rng=0)
    np.testing.assert_allclose(result.arms().pulls, 12, atol=0.7)


def test_the_rule_cannot_see_a_reward_before_it_chooses(cls):
    summary = rl.simulate(
        rl.BernoulliBandit(means=[0.5] * 5), typical(cls), steps=60, runs=20_000, rng=0
    ).summary()
    assert abs(summary.reward.iloc[0] - 0.5) < 4 * summary.reward_se.iloc[0]


def test_it_comes_to_recommend_the_best_arm(cls):
    result = rl.simulate(coins(), typical(cls), steps=1500, runs=200, rng=0)
    assert result.summary("wrong").wrong.iloc[0] < 0.1
    assert (np.diff(result.curves().regret) >= 0).all()


def test_one_arm_is_enough(cls):
    result = rl.simulate(rl.BernoulliBandit(means=[0.5]), typical(cls), steps=20, runs=8)
    assert result.summary()[["optimal", "regret"]].to_numpy().tolist() == [[1, 0]]
    assert not result.arms().isna().any(axis=None)


def played(rule, steps):
    """Return a rule's lowered form, memory and stream, partway through a run of 100 steps."""
    game, streams = BanditJob(rl.BernoulliBandit(arms=4), rule, 100).game(1), Seeder.allocate(3).start(0)
    game.start(streams)
    for step in range(1, steps + 1):
        game.play(step, streams)
    return at_time(game.learner.rule, steps + 1), game.learner.storage.memory, streams.rule


@pytest.mark.parametrize("steps", [0, 2, 30])
@pytest.mark.parametrize("offered", [[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 1, 0]])
def test_choices_keep_to_the_menu_and_to_their_stated_chances(cls, steps, offered):
    with np.errstate(all="ignore"):
        rule, memory, rng = played(typical(cls), steps)
        turn, chances = Turn(steps + 1, 100, LimitedMenu(Table.constant(offered))), Table.zeros((4,))
        has_formula = rule.chances(memory, turn, chances)
        counts = np.bincount([rule.choose(memory, turn, rng) for _ in range(150)], minlength=4)
    assert not counts[np.equal(offered, 0)].any()
    if has_formula:
        assert chances.to_numpy().sum() == pytest.approx(1)
        for count, chance in zip(counts, chances.to_numpy(), strict=True):
            assert stats.binomtest(count, 150, min(chance, 1)).pvalue > 1e-5


def test_it_is_a_documented_immutable_value(cls):
    rule = typical(cls)
    assert pickle.loads(pickle.dumps(rule)) == rule == expressions.parse(str(rule))
    assert hash(rule) == hash(typical(cls))
    with pytest.raises(dataclasses.FrozenInstanceError):
        rule.anything = 1
    assert ">>>" in cls.__doc__
    assert all(name in cls.__doc__ for name in inspect.signature(cls).parameters)


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), "many", [[], 1]], ids=str)
def test_every_setting_is_checked(cls, bad):
    for name in inspect.signature(cls).parameters:
        with pytest.raises(rl.InputError, match=name):
            typical(cls, **{name: bad})
