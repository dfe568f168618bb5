"""What every bandit rule must do. The rules are found in the package's exports."""

import dataclasses
import inspect
import pickle

import numpy as np
import pytest
from by_hand import ByHand
from scipy import stats
from support import assert_same_bits, every, name_of, typical

import regretless as rl
from regretless.base.seeds import Seeder
from regretless.cli import expressions
from regretless.engine.bandit_job import BanditJob
from regretless.primitives.records import at_time
from regretless.rules.turn import MaskedActions, Turn

pytestmark = pytest.mark.parametrize("cls", every(rl.BanditRule), ids=name_of)


def bandit(means=(0.2, 0.8, 0.5, 0.4), **timing):
    """Most tests have four given means, so that they share their kernels."""
    return rl.BernoulliBandit(means=means, **timing)


def forgetful(cls):
    """Make a rule whose window, if it has one, is shorter than the tests' runs."""
    return typical(cls, **{"window": 9} if "window" in inspect.signature(cls).parameters else {})


def assert_finite(result):
    assert np.isfinite(result.curves().select_dtypes("number")).all(axis=None)
    assert np.isfinite(result.arms().estimate).all()


@pytest.mark.parametrize(
    ("timing", "targets"),
    [({}, ["lanes"]), ({"delay": 3, "batch": 4}, ["lanes", "scalar"])],
    ids=["at once", "late"],
)
@pytest.mark.usefixtures("all_lanes")
def test_every_target_gives_the_same_bits(cls, timing, targets):
    plain, *compiled = (
        rl.simulate(bandit(**timing), forgetful(cls), steps=40, runs=6, rng=1, target=target)
        for target in ("python", *targets)
    )
    for result in compiled:
        assert_same_bits(plain, result)
    assert_finite(plain)


@pytest.mark.usefixtures("all_lanes")
def test_runs_on_lanes_do_not_touch_each_other(cls):
    problem = bandit([0.4, 0.5, 0.6, 0.5], delay=2, batch=3)
    lanes, scalar = (
        rl.simulate(problem, forgetful(cls), steps=500, runs=70, rng=1, target=target)
        for target in ("lanes", "scalar")
    )
    assert lanes.totals().equals(scalar.totals())


def test_a_trace_is_run_0(cls):
    steps = rl.trace(bandit(), typical(cls), steps=200, rng=5)
    result = rl.simulate(bandit(), typical(cls), steps=200, runs=8, rng=5)
    arms = result.arms(run=0)
    assert np.bincount(steps.arm, minlength=4).tolist() == arms.pulls.tolist()
    assert steps.filter(like="estimate_").iloc[-1].tolist() == arms.estimate.tolist()
    assert steps.attrs["means"] == arms["mean"].tolist()
    assert steps.regret.iloc[-1] == pytest.approx(result.totals().regret[0])


def test_equal_arms_get_equal_attention_and_no_reward_is_foreseen(cls):
    result = rl.simulate(bandit([0.5] * 4), typical(cls), steps=48, runs=20_000, rng=0)
    np.testing.assert_allclose(result.arms().pulls, 12, atol=0.7)
    summary = result.summary()
    assert abs(summary.reward.iloc[0] - 0.5) < 4 * summary.reward_se.iloc[0]


def test_it_comes_to_recommend_the_best_arm(cls):
    result = rl.simulate(bandit(), typical(cls), steps=1500, runs=200, rng=0)
    assert result.summary("wrong").wrong.iloc[0] < 0.1
    assert (np.diff(result.curves().regret) >= 0).all()


def test_one_arm_is_enough(cls):
    result = rl.simulate(bandit([0.5]), typical(cls), steps=20, runs=2, target="python")
    assert result.summary()[["optimal", "regret"]].to_numpy().tolist() == [[1, 0]]
    assert not result.arms().isna().any(axis=None)


@pytest.mark.parametrize("timing", [{"delay": 50}, {"batch": 100}, {"delay": 30, "batch": 70}], ids=str)
def test_late_rewards_teach_it_too(cls, timing):
    result = rl.simulate(bandit(**timing), typical(cls), steps=1500, runs=200, rng=0)
    assert result.summary("wrong").wrong.iloc[0] < 0.1
    assert result.arms().pulls.idxmax() == 1 or cls in (rl.UniformRandom, rl.ABTest, rl.SuccessiveHalving)
    assert_finite(result)


def test_it_spreads_its_pulls_while_no_reward_has_come(cls):
    result = rl.simulate(bandit(delay=1000), typical(cls), steps=200, runs=8, rng=0)
    assert result.arms(run=0).pulls.between(25, 75).all()
    assert_finite(result)


@pytest.mark.parametrize("steps", [1, 3])
def test_a_run_may_be_too_short_to_try_every_arm(cls, steps):
    assert_finite(rl.simulate(bandit(), typical(cls), steps=steps, runs=8, rng=0))


@pytest.mark.parametrize("means", [[0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 0, 0]], ids=str)
def test_rewards_may_be_certain(cls, means):
    result = rl.simulate(bandit(means), typical(cls), steps=10_000, runs=8, rng=0)
    assert result.summary("wrong").wrong.iloc[0] == 0
    assert_finite(result)


def test_a_log_of_pulls_that_it_never_chose_warms_it_up(cls):
    rng = np.random.default_rng(0)
    arms = rng.choice(3, size=900, p=[0.6, 0.15, 0.25])
    rewards = rng.random(900) < np.array([0.2, 0.8, 0.5])[arms]
    driver = ByHand(typical(cls), 3, horizon=2000).replay(arms, rewards)
    assert driver.recommend() == 1
    np.testing.assert_allclose(driver.estimates(), [0.2, 0.8, 0.5], atol=0.1)
    assert (driver.play([0.2, 0.8, 0.5], 60, rng) == 1).mean() > 0.2


def test_its_choice_may_be_overridden(cls):
    rng, driver, means = np.random.default_rng(0), ByHand(typical(cls), 3, horizon=600), [0.2, 0.8, 0.5]
    for step in range(600):
        arm = driver.choose()
        arm = driver.force(arm if step % 3 else int(rng.choice([0, 0, 0, 1, 2])))
        driver.learn(arm, rng.random() < means[arm])
    assert driver.recommend() == 1


def test_it_finds_a_better_arm_that_is_added_later(cls):
    rng, driver = np.random.default_rng(0), ByHand(typical(cls), 2, horizon=700)
    driver.play([0.1, 0.3], 150, rng)
    driver.add_arm()
    driver.play([0.1, 0.3, 0.95], 550, rng)
    assert driver.recommend() == 2


def test_it_learns_from_a_menu_that_changes(cls):
    rng, driver = np.random.default_rng(0), ByHand(typical(cls), 3, horizon=500)
    for _ in range(500):
        offered = [1, rng.random() < 0.4, rng.random() < 0.9]
        assert offered[driver.play([0.2, 0.9, 0.5], 1, rng, offered)[0]]
    assert driver.recommend() == 1


def test_reading_its_chances_changes_nothing(cls):
    def arms(*, read):
        rng, driver = np.random.default_rng(0), ByHand(typical(cls), 3, horizon=60)
        for _ in range(60):
            if read:
                driver.chances([1, 0, 1])
            yield driver.play([0.4, 0.5, 0.6], 1, rng)[0], *driver.estimates()

    assert list(arms(read=True)) == list(arms(read=False))


def played(rule, steps):
    """Return a rule's lowered form, memory and stream, partway through a run of 100 steps."""
    loop, streams = BanditJob(rl.BernoulliBandit(arms=4), rule, 100).loop(1), Seeder.allocate(3).start(0)
    loop.start(streams)
    for step in range(1, steps + 1):
        loop.step(step, streams)
    return at_time(loop.learner.rule, steps + 1), loop.learner.storage.memory, streams.rule


@pytest.mark.parametrize("steps", [0, 2, 30])
@pytest.mark.parametrize("offered", [[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 1, 0]])
def test_choices_keep_to_the_menu_and_to_their_stated_chances(cls, steps, offered):
    with np.errstate(all="ignore"):
        rule, memory, rng = played(typical(cls), steps)
        turn, chances = Turn(steps + 1, 100, MaskedActions(np.array(offered))), np.zeros(4)
        has_formula = rule.chances(memory, turn, chances)
        counts = np.bincount([rule.choose(memory, turn, rng) for _ in range(150)], minlength=4)
    assert not counts[np.equal(offered, 0)].any()
    if has_formula:
        assert chances.sum() == pytest.approx(1)
        for count, chance in zip(counts, chances, strict=True):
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


def test_the_scale_of_rewards_is_ignored_or_declared(cls):
    parameters = inspect.signature(cls).parameters
    if cls is rl.LogisticUCB:
        assert cls().needs().reward_range == (0, 1)
        return
    if any(each.default is each.empty for each in parameters.values()):
        assert "reward units" in cls.__doc__ or "unit of reward" in cls.__doc__
        return

    lowest = 0 if cls is rl.ConversionThompson else -np.inf  # to it, 0 means no order

    def history(scale, shift):
        ranged = "reward_range" in parameters
        rule = cls(reward_range=(shift, shift + scale)) if ranged else cls()
        assert rule.needs().reward_range == ((shift, shift + scale) if ranged else (lowest, np.inf))
        rng, driver, pending = np.random.default_rng(0), ByHand(rule, 3, horizon=120), []
        for _ in range(120):
            pending.append(driver.pull())
            yield pending[-1]
            if len(pending) > 4:
                arm = pending.pop(0)
                driver.learn(arm, shift + scale * rng.beta(2 + arm, 3))
        yield from (driver.estimates() - shift) / scale

    expected = list(history(1, 0))
    for scale, shift in [(5000, 0), (1e-9, 0), (1e90, -3e90), (1, 1e9)]:
        shift = shift if lowest < 0 else 0
        np.testing.assert_allclose(list(history(scale, shift)), expected, atol=1e-5)
