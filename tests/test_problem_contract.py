"""What every bandit problem must do. The problems are found in the package's exports."""

import dataclasses
import inspect
import pickle

import numpy as np
import pytest
from support import assert_near, assert_same_bits, every, name_of

import regretless as rl
from regretless.cli import expressions

pytestmark = pytest.mark.parametrize("cls", every(rl.Bandit), ids=name_of)

# Three arms each.
TYPICAL = {
    "BernoulliBandit": {"means": [0.2, 0.8, 0.5]},
    "CatalogueBandit": {"arms": 3, "user_features": 1, "arm_features": 2, "rate": 0.3},
    "ClassificationBandit": {"features": np.arange(120.0).reshape(60, 2), "labels": np.arange(60) % 3},
    "ConversionBandit": {"rates": [0.3, 0.1, 0.5], "values": [10, 40, 5], "sigma": [0.5, 1, 0]},
    "DriftingBandit": {"problem": rl.GaussianBandit(arms=3), "sd": [0.1, 0.2, 3], "within": (-1, 1)},
    "EmpiricalBandit": {"rewards": [[0, 0, 3], [1], [-1, 2.5]], "weights": [[1, 2, 1], [1], [3, 1]]},
    "GaussianBandit": {"means": [0, 1, -1], "sd": [1, 2, 0]},
    "LinearBandit": {"weights": [[1, 0], [0, 1], [-1, 2]]},
    "LogNormalBandit": {"means": [1, 3, 2], "sigma": [1, 0.5, 0.1]},
    "PoissonBandit": {"means": [0.5, 19, 25]},
    "SwitchingBandit": {"problem": rl.BernoulliBandit(arms=3), "every": 7},
    "TableBandit": {"rewards": np.random.default_rng(0).random((50, 3))},
}
ANY_ARM = rl.EpsilonGreedy(1)


def typical(cls, **settings):
    return cls(**TYPICAL[cls.__name__] | settings)


@pytest.mark.usefixtures("all_lanes")
def test_every_target_gives_the_same_bits(cls):
    lanes, scalar, plain = (
        rl.simulate(typical(cls), rl.EpsilonGreedy(0.3), steps=30, runs=35, rng=1, target=target)
        for target in ("lanes", "scalar", "python")
    )
    assert_same_bits(lanes, scalar)
    assert_same_bits(lanes, plain)
    assert not lanes.curves().isna().any(axis=None)


def test_the_mean_reward_is_the_true_mean(cls):
    totals = rl.simulate(typical(cls), ANY_ARM, steps=50, runs=20_000, rng=0).totals()
    luck = totals.reward - totals["mean"]
    assert_near(luck.mean(), luck.sem(), 0)


def test_stated_means_are_the_reported_ones(cls):
    problem = typical(cls)
    reported = rl.simulate(problem, ANY_ARM, steps=50, runs=8, rng=0).arms()["mean"]
    if problem.means is None:
        assert (reported != rl.simulate(problem, ANY_ARM, steps=50, runs=8, rng=1).arms()["mean"]).any()
    else:
        assert reported.tolist() == pytest.approx(problem.means)


def test_pulling_by_hand_is_run_0_and_keeps_to_the_reward_range(cls):
    problem = typical(cls, names=["a", "b", "c"])
    low, high = problem.reward_range
    for seed in range(5):
        steps, bandit = rl.trace(problem, ANY_ARM, steps=50, rng=seed), problem.draw(rng=seed)
        assert [bandit.pull(name) for name in steps.name] == steps.reward.tolist()
        assert bandit.means.tolist() == steps.attrs["means"] or problem.context_shape
        assert steps.reward.between(low, high).all()


def test_rewards_follow_means_that_are_moved_or_moving_them_is_refused(cls):
    problem = typical(cls)
    if problem.mean_range is None:
        with pytest.raises(rl.InputError, match="cannot be moved"):
            rl.DriftingBandit(problem)
        return
    if problem.context_shape:
        totals = rl.simulate(rl.DriftingBandit(problem, sd=0.2), ANY_ARM, steps=50, runs=2000, rng=0).totals()
        assert_near((totals.reward - totals["mean"]).mean(), (totals.reward - totals["mean"]).sem(), 0)
        return
    means = np.roll(problem.draw(rng=0).means, 1)
    moved = rl.SwitchingBandit(problem, every=1, to=means).draw(rng=0)
    _, *rewards = (moved.pull(0) for _ in range(901))
    assert_near(np.mean(rewards), np.std(rewards) / 30 + 1e-12, means[0])


def test_feedback_can_be_late(cls):
    steps = rl.trace(typical(cls, delay=3, batch=5), rl.EpsilonGreedy(1, initial=-99), steps=5, rng=0)
    assert (steps.filter(like="estimate_") != -99).any(axis=1).tolist() == [False] * 4 + [True]


def test_it_is_a_documented_immutable_value(cls):
    problem = typical(cls)
    copy = pickle.loads(pickle.dumps(problem))
    assert copy == problem == typical(cls) == dataclasses.replace(problem) != typical(cls, delay=1)
    assert hash(copy) == hash(problem) == hash(typical(cls))
    assert copy.draw(rng=0).pull(1) == problem.draw(rng=0).pull(1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        problem.anything = 1
    assert ">>>" in cls.__doc__
    own = inspect.signature(cls).parameters.keys() - inspect.signature(rl.Bandit).parameters.keys()
    assert all(name in cls.__doc__ for name in own)


def test_it_spells_itself_briefly(cls):
    text = str(typical(cls))
    assert len(text) < 110
    assert "<" in text or expressions.parse(text) == typical(cls)


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), "many", [[], 1], [], {"a": 1}], ids=str)
def test_every_setting_is_checked(cls, bad):
    for name in (field.name for field in dataclasses.fields(cls) if field.init):
        with pytest.raises(rl.InputError, match=name):
            typical(cls, **{name: bad})


@pytest.mark.parametrize("length", [1, 2, 4])
def test_no_list_can_be_shorter_or_longer_than_the_arms(cls, length):
    """Compiled code indexes these lists by arm."""
    settings = TYPICAL[cls.__name__] | {"names": ["a", "b", "c"]}
    for name, value in settings.items():
        if isinstance(value, list):
            with pytest.raises(rl.InputError, match=name):
                cls(**settings | {name: [*value, "d" if name == "names" else value[0]][:length]})


def test_no_run_or_pull_can_go_beyond_the_problem(cls):
    problem = typical(cls)
    for arm in (-1, 3):
        with pytest.raises(rl.InputError, match="arm"):
            problem.draw().pull(arm)
    if np.isfinite(problem.most_steps):
        with pytest.raises(rl.InputError, match="steps"):
            rl.simulate(problem, ANY_ARM, steps=problem.most_steps + 1)
