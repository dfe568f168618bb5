"""Planning an experiment: delays as a live agent meets them, the stopping rule, and the A/B test."""

from dataclasses import dataclass

import numpy as np
import pytest
from by_hand import ByHand
from scipy import stats
from support import assert_near, assert_same_bits, coins

import regretless as rl

SHOP = [0.03, 0.03, 0.03, 0.036]


@dataclass(frozen=True)
class Stamps(rl.Bandit):
    """Pays the step's number, so that a reward tells which pull it is from. Some steps pay nothing."""

    every: int = 1

    def pay(self, world, arm, step, streams):
        return 0.0, float(step if step % self.every == 0 else 0)

    def reward(self, mean, arm, rng):
        return 0.0


def arrivals(steps, **settings):
    """Return the step at which each reward was learned, and the rewards, in the order of learning."""
    seen = []

    @dataclass(frozen=True)
    class Listener(rl.UniformRandom):
        def learn(self, memory, arm, reward):
            seen.append((memory.pulls.sum(), reward))

    rl.trace(Stamps(means=[0], **settings), Listener(), steps=steps, rng=0, target="python")
    return np.array(seen, int).reshape(-1, 2).T


@pytest.mark.parametrize(
    ("delay", "chances"), [(rl.Uniform(2, 5), [0, 0, 1, 1, 1, 1]), ([0, 5, 5, 1.2], [1, 1, 0, 0, 0, 2])]
)
def test_each_reward_arrives_once_after_its_own_delay(delay, chances):
    when, pulled = arrivals(1500, delay=delay)
    assert sorted(pulled)[:1495] == list(range(1, 1496))
    counts, possible = np.bincount(when - pulled), np.array(chances) > 0
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], len(when) / 4 * np.array(chances)[possible]).pvalue > 1e-3


@pytest.mark.parametrize("longest", [9, 150])
def test_a_batch_hands_over_what_has_arrived(longest):
    (at_once, first), (in_batches, second) = (
        arrivals(98, delay=rl.Uniform(0, longest), batch=batch) for batch in (1, 7)
    )
    assert first.tolist() == second.tolist()
    assert in_batches.tolist() == (-(-at_once // 7) * 7).tolist()
    assert (at_once >= first).all()


def test_a_success_waits_for_earlier_silence_and_is_lost_after_the_deadline():
    when, rewards = arrivals(12, every=2, delay=1, expire_after=4)
    assert (when.tolist(), rewards.tolist()) == ([5, 5, 7, 7, 9, 9, 11, 11], [0, 2, 0, 4, 0, 6, 0, 8])
    assert arrivals(6, delay=1, expire_after=4).tolist() == [[2, 3, 4, 5, 6], [1, 2, 3, 4, 5]]
    assert arrivals(6, delay=5, expire_after=4).tolist() == [[5, 6], [0, 0]]


@pytest.mark.parametrize(("longest", "share_in_time"), [(300, 1), (601, 0.5)])
def test_late_successes_leave_the_estimates_unbiased(longest, share_in_time):
    shop = rl.BernoulliBandit(means=[0.1, 0.3], delay=rl.Uniform(0, longest), expire_after=300)
    result = rl.simulate(shop, rl.UniformRandom(), steps=700, runs=4000, rng=0)
    for estimate, mean in zip(result.arms().estimate, shop.means, strict=True):
        assert_near(estimate, np.sqrt(mean / 200 / 4000), mean * share_in_time)
    assert_near(*result.summary("reward").iloc[0], 0.2)


@pytest.mark.parametrize(
    ("problem", "rule"),
    [
        (rl.BernoulliBandit(arms=3, delay=[0, 3, 9], batch=2), rl.UCB()),
        (rl.LinearBandit(arms=2, features=2, delay=rl.Uniform(0, 9), expire_after=6), rl.LinUCB()),
    ],
    ids=["out of order", "expiring, with contexts"],
)
def test_lanes_meet_the_delays_that_plain_python_does(problem, rule):
    plain, lanes = (
        rl.simulate(problem, rule, steps=40, runs=5, rng=0, target=each) for each in ("python", "lanes")
    )
    np.testing.assert_allclose(plain.arms().estimate, lanes.arms().estimate)
    np.testing.assert_allclose(plain.totals().regret, lanes.totals().regret)


@pytest.mark.parametrize(
    "problem",
    [
        rl.BernoulliBandit(means=[0.2, 0.6, 0.3]),
        rl.ConversionBandit(rates=[0.05, 0.7, 0.1], values=9, sigma=0.3),
    ],
    ids=["coins", "revenue"],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_run_stops_when_its_log_first_has_a_winner(problem, seed):
    steps = rl.trace(problem, rl.UniformRandom(), steps=600, rng=seed)
    result = rl.simulate(problem, rl.UniformRandom(), steps=600, runs=4, rng=seed, stop_at_confidence=0.9)
    run = result.totals().iloc[0]
    duration = int(run.duration)
    before, at = (
        rl.Log(("0", "1", "2"), steps.arm[:rows], steps.reward[:rows], in_order=True).winner(0.9)
        for rows in (duration - max(duration // 100, 1), duration)
    )
    assert (before, at, run.undecided, run.wrong) == (None, "1", 0, 0)
    assert run.regret == pytest.approx(steps.regret[duration - 1])


def test_stopping_has_the_same_bits_on_every_target():
    problem = rl.BernoulliBandit(means=[0.1, 0.9], delay=rl.Uniform(0, 3), expire_after=3)
    options = {"steps": 60, "runs": 5, "rng": 0, "stop_at_confidence": 0.9, "min_probability": 0.3}
    plain, lanes = (rl.simulate(problem, rl.UCB(), **options, target=each) for each in ("python", "lanes"))
    assert_same_bits(plain, lanes)
    assert plain.totals().duration.min() < 60


def test_equal_arms_seldom_get_a_winner():
    equal = rl.BernoulliBandit(means=[0.3] * 3)
    result = rl.simulate(equal, rl.UniformRandom(), steps=2000, runs=1000, rng=0, stop_at_confidence=0.8)
    assert 0.8 < result.summary().undecided.iloc[0] < 1
    assert "undecided run counts as a duration of 2,000" in repr(result)


def test_the_duration_is_the_area_under_the_curve_of_undecided_runs():
    result = rl.simulate(coins(), rl.UniformRandom(), steps=300, runs=200, rng=0, stop_at_confidence=0.95)
    assert 1 + result.curves().undecided[:-1].sum() == pytest.approx(result.summary().duration.iloc[0])


def test_every_arm_gets_its_least_probability():
    problem, greedy = rl.BernoulliBandit(means=[0, 0, 1]), rl.EpsilonGreedy(0, initial=[0, 0, 1])
    result = rl.simulate(problem, greedy, steps=500, runs=200, rng=0, min_probability=0.1)
    assert_near(*result.summary("optimal").iloc[0], 0.8)


@pytest.mark.parametrize("wins", range(54, 66))
def test_the_ab_test_is_the_test_of_two_proportions(wins):
    rewards = np.concatenate([np.arange(200) < each for each in (40, wins, 30)])
    driver = ByHand(rl.ABTest(600), 3).replay(np.repeat(range(3), 200), rewards)
    p_value = stats.chi2_contingency([[40, 160], [wins, 200 - wins]], correction=False).pvalue
    assert driver.pull() == driver.recommend() == (p_value < 0.05 / 2)


def test_a_two_week_ab_test_has_the_power_of_its_formula_and_keeps_its_length():
    shop, rule = rl.BernoulliBandit(means=SHOP, delay=500), rl.ABTest(70_000)
    summary = (
        rl.simulate(shop, rule, steps=71_000, runs=512, rng=0, stop_at_confidence=0.95).summary().iloc[0]
    )
    z = 0.006 / np.sqrt(2 * 0.033 * 0.967 / 17_500)
    assert_near(summary.wrong, summary.wrong_se, stats.norm.cdf(stats.norm.isf(0.05 / 6) - z))
    assert summary.duration == 70_500


def test_a_plan_is_saved_extended_and_ranked(tmp_path):
    problem = rl.BernoulliBandit(means=[0.2, 0.8], delay=rl.Uniform(0, 3), expire_after=3)
    options = {"steps": 200, "rng": 0, "stop_at_confidence": 0.9, "min_probability": 0.3}
    first = rl.load(rl.simulate(problem, rl.UCB(), runs=20, **options).save(tmp_path / "plan.zip"))
    both = rl.combine([first, rl.simulate(problem, rl.UCB(), runs=12, first_run=20, **options)])
    assert both.totals().equals(rl.simulate(problem, rl.UCB(), runs=32, **options).totals())
    with pytest.raises(rl.InputError, match="differ in stop_at_confidence"):
        rl.combine([first, rl.simulate(problem, rl.UCB(), runs=20, **options | {"stop_at_confidence": 0.8})])


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (coins(), {"stop_at_confidence": 95}, "write 0.95"),
        (coins(), {"stop_at_confidence": 1}, "below 1"),
        (coins(), {"min_probability": 0.5}, "at most 0.333"),
        (rl.BernoulliBandit(arms=1), {"stop_at_confidence": 0.9}, "from 2 to 100 arms"),
        (rl.LinearBandit(arms=2, features=2), {"stop_at_confidence": 0.9}, "each context has its own"),
        (rl.cliff(), {"stop_at_confidence": 0.9}, "is for bandits"),
    ],
)
def test_a_bad_plan_is_refused(problem, options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.simulate(problem, rl.UCB() if isinstance(problem, rl.Bandit) else rl.Sarsa(), steps=5, **options)


@pytest.mark.parametrize("delay", [rl.Uniform(-1, 3), rl.Uniform(0, 2.5), [], [1, -2], "two", 1.5], ids=str)
def test_a_bad_delay_is_refused(delay):
    with pytest.raises(rl.InputError, match="delay"):
        rl.BernoulliBandit(arms=2, delay=delay)


def test_a_margin_ends_a_run_when_it_would_end_its_log():
    problem, rule = rl.BernoulliBandit(means=[0.5, 0.5, 0.2]), rl.UniformRandom()
    steps = rl.trace(problem, rule, steps=2000, rng=0)
    run = rl.simulate(problem, rule, steps=2000, runs=4, rng=0, stop_at_confidence=0.9, margin=0.15).totals()
    duration = int(run.duration.iloc[0])
    before, at = (
        rl.Log(("0", "1", "2"), steps.arm[:rows], steps.reward[:rows], in_order=True).winner(0.9, margin=0.15)
        for rows in (duration - duration // 100, duration)
    )
    assert (before, at in ("0", "1"), run.undecided.sum()) == (None, True, 0)
    with pytest.raises(rl.InputError, match="give stop_at_confidence"):
        rl.simulate(problem, rule, steps=10, margin=0.1)


def test_an_adaptive_test_ends_as_soon_as_an_even_split_and_loses_less():
    problem, rules = rl.BernoulliBandit(means=[0.1, 0.3, 0.3, 0.4]), [rl.UniformRandom(), rl.AdaptiveTest()]
    table = rl.simulate(problem, rules, steps=8000, runs=64, rng=0, stop_at_confidence=0.95).summary()
    even, adaptive = table.iloc[0], table.iloc[1]
    assert adaptive.duration < even.duration
    assert adaptive.regret < 0.6 * even.regret
    assert adaptive.wrong <= 0.05
