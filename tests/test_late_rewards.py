"""Agents in memory: late successes, changes of rule, and forks."""

import datetime
import multiprocessing
import pickle

import numpy as np
import pytest
from stores import finished, forks, started, stopped_clock

import regretless as rl
from regretless.live import rewards


def test_estimates_are_unbiased_while_failures_come_later_than_successes(monkeypatch):
    clock, rng = stopped_clock(monkeypatch), np.random.default_rng(0)
    agent = rl.Agent(rl.EpsilonGreedy(1), 2, rng=0, expire_after=2000, default_reward=0)
    for _ in range(3):
        for _ in range(1500):
            clock.now += 1
            decision = agent.decide()
            if rng.random() < 0.1:
                agent.report(decision.id, 1)
        estimates = agent.estimates()
        learned = (estimates.pulls - estimates.pending).clip(lower=1)
        assert (abs(estimates.estimate - 0.1) * np.sqrt(learned / 0.09) < 4).all()
    assert learned.sum() >= 2500


@pytest.mark.parametrize("values", [[0, 1], [3, 4, 5]], ids=["failures too", "all above 0"])
def test_with_no_expiry_lost_rewards_hold_nothing_up(values):
    agent = rl.Agent(rl.EpsilonGreedy(1), 1)
    for visit in range(240):
        decision = agent.decide()
        if visit % 5:
            agent.report(decision.id, values[visit % len(values)])
    assert agent.estimates().loc[0].tolist() == pytest.approx([np.mean(values), 240, 48, False])


@pytest.mark.parametrize("keep", [5, 1000])
def test_order_values_alone_are_refused_too(keep):
    agent = rl.Agent(rl.GaussianThompson(), 2, samples=10, keep=keep)
    for visit in range(100):
        decision = agent.decide()
        if visit % 20 == 0:
            agent.report(decision.id, 20 + visit)
    with pytest.raises(rl.InputError, match="only successes"):
        agent.recommend()


def test_a_reward_that_waits_its_turn_is_not_forgotten():
    agent = rl.Agent(rl.EpsilonGreedy(1), 1, expire_after=3600, default_reward=0, keep=4)
    for visit in range(24):
        decision = agent.decide()
        if visit % 2:
            agent.report(decision.id, 1)
    agent.expire()
    assert agent.estimates().loc[0].tolist() == pytest.approx([0.5, 24, 0, False])


def test_a_new_rule_is_taught_rewards_with_the_same_counts_means_and_spreads():
    rng, agent = np.random.default_rng(0), rl.Agent(rl.UniformRandom(), 5)
    arms = rng.integers(4, size=150_000)
    kinds = [
        rng.normal(1e6, 3, len(arms)),
        rng.lognormal(3, 1, len(arms)),
        np.ones(len(arms)),
        -rng.random(len(arms)),
    ]
    given = np.choose(arms, kinds) * (rng.random(len(arms)) < np.array([1, 0.03, 0.4, 1])[arms])
    for arm, reward in zip(arms[:2000].tolist(), given.tolist(), strict=False):
        agent.update(arm, reward)
    agent.update_many(arms[2000:], given[2000:])
    taught_arms, taught = map(
        np.concatenate, zip(*rewards.stand_ins(agent._session.state.kernel.record), strict=True)
    )
    assert taught[-1000:].tolist() == given[-1000:].tolist()
    for arm in range(4):
        ours, true = taught[taught_arms == arm], given[arms == arm]
        assert (len(ours), np.count_nonzero(ours)) == (len(true), np.count_nonzero(true))
        assert (ours.mean(), ours.std()) == pytest.approx((true.mean(), true.std()))
        assert true.min() <= ours.min() <= ours.max() <= true.max()


def test_a_rule_that_forgets_keeps_its_view_when_a_setting_changes():
    agent = rl.Agent(rl.EpsilonGreedy(0.1, step_size=0.1), 1)
    agent.update_many([0] * 3000, [0] * 2900 + [1] * 100)
    agent.configure(rl.EpsilonGreedy(0.2, step_size=0.1))
    assert agent.estimates().estimate[0] == pytest.approx(1 - 0.9**100)


def test_a_restored_pickle_issues_new_ids():
    agent = rl.Agent(rl.UCB(), 2, rng=0)
    keyed = agent.decide(key="ada")
    restored = pickle.loads(pickle.dumps(agent))
    assert restored.decide(key="ada") == keyed
    assert restored.decide().id != agent.decide().id


def tabular_choices(agent):
    for _ in range(40):
        yield agent.select(0)
        agent.update(0, 0)


@forks
@pytest.mark.parametrize("rng", [None, 0])
@pytest.mark.parametrize(
    ("make", "choices"),
    [
        (lambda rng: rl.Agent(rl.EpsilonGreedy(1), 4, rng=rng), lambda agent: agent.select_many(40)),
        (
            lambda rng: rl.Agent(rl.BetaThompson(), 4, rng=rng, min_probability=0.25),
            lambda agent: [agent.decide().arm for _ in range(40)],
        ),
        (lambda rng: rl.TabularAgent(rl.QLearning(epsilon=1), 1, 4, rng=rng), tabular_choices),
    ],
    ids=["select", "decide", "tabular"],
)
def test_forked_workers_choose_alike_only_if_there_was_a_seed(make, choices, rng):
    agent, answers = make(rng), multiprocessing.get_context("fork").SimpleQueue()
    assert finished(*[started(lambda: answers.put(tuple(choices(agent)))) for _ in range(2)])
    assert len({answers.get(), answers.get(), tuple(choices(agent))}) == (3 if rng is None else 1)


@pytest.mark.parametrize("window", [120, datetime.timedelta(minutes=2), np.timedelta64(2, "m")], ids=repr)
def test_a_window_is_seconds_or_a_timedelta(window, monkeypatch):
    clock, agent = stopped_clock(monkeypatch), rl.Agent(rl.UCB(), 2, expire_after=window, default_reward=0)
    first, second = agent.decide(), agent.decide()
    clock.now += 119
    assert agent.report(first.id, 1)
    clock.now += 2
    assert not agent.report(second.id, 1)
