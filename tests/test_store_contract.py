"""What an agent does on every store: memory, SQLite and PostgreSQL."""

import re
import uuid
from decimal import Decimal

import numpy as np
import pytest
from stores import DURABLE, new_place, stopped_clock

import regretless as rl

COLOURS = ["red", "green", "blue"]
UNIFORM = rl.EpsilonGreedy(1)


@pytest.fixture(params=["memory", *DURABLE])
def make(request, tmp_path):
    def make(rule=UNIFORM, arms=COLOURS, **settings):
        if request.param == "memory":
            return rl.Agent(rule, arms, rng=0, **settings)
        return rl.DurableAgent(**new_place(request.param, tmp_path), rule=rule, arms=arms, rng=0, **settings)

    return make


@pytest.fixture
def clock(monkeypatch):
    return stopped_clock(monkeypatch)


def counts(agent):
    return agent.estimates()[["pulls", "pending"]].sum().tolist()


def test_a_reward_counts_once(make):
    agent = make(arms=["it's; --\0é"])
    id, arm, probability = agent.decide()
    assert [agent.report(id, Decimal("2.5")), agent.report(id, 9)] == [True, False]
    agent.update(agent.select(), Decimal(1))
    agent.update_many([arm, arm], [Decimal("0.5"), 4])
    assert (probability, agent.estimates().loc[arm].tolist()) == (1, [2, 4, 0, False])
    for bad in (Decimal("NaN"), Decimal("sNaN"), Decimal("1e999")):
        with pytest.raises(rl.InputError, match="reward"):
            agent.update(arm, bad)


def test_an_id_cannot_be_guessed_from_the_seed_or_from_other_ids(make):
    agent, twin = make(), make()
    first, second = agent.decide().id, agent.decide().id
    assert re.fullmatch(r"[0-9a-f]{24}-\d+", first)
    for guess in (twin.decide().id, first[:24] + second[24:], first[:8] + first[24:], "\0", None):
        with pytest.raises(rl.InputError, match="no decision with the id"):
            agent.report(guess, 1)
    assert counts(agent) == [2, 2]


def test_rewards_are_learned_in_the_order_of_the_decisions(make, clock):
    agent = make(arms=1, expire_after=60, default_reward=0)
    prompt = agent.decide()
    agent.report(prompt.id, 1)
    silent, click = agent.decide(), agent.decide()
    assert agent.report(click.id, 1)
    assert agent.estimates().loc[0].tolist() == [1, 3, 2, False]
    clock.now += 60
    assert agent.estimates().loc[0].tolist() == pytest.approx([2 / 3, 3, 0, False])
    assert not agent.report(silent.id, 1)
    assert agent.decisions().status.tolist() == ["reported", "expired", "reported"]


def test_estimates_are_refused_while_only_successes_count(make):
    agent = make(arms=1)
    for visit in range(30):
        decision = agent.decide()
        if visit % 10 == 9:
            agent.report(decision.id, 1)
    for read in (agent.estimates, agent.recommend):
        with pytest.raises(rl.InputError, match=r"only successes.*27 earlier.*expire_after"):
            read()
    assert agent.expire(0) == 27
    assert agent.estimates().estimate[0] == pytest.approx(0.1)
    # Failures come from expire(), so successes now wait for it.
    agent.decide()
    agent.report(agent.decide().id, 1)
    assert agent.estimates().estimate[0] == pytest.approx(0.1)


def test_the_log_names_the_arms_that_had_a_chance(make):
    agent = make()
    agent.decide(), agent.decide(["blue", "red"]), agent.decide()
    agent.add_arms([7])
    agent.retire_arms(["red"])
    agent.decide()
    offered = agent.decisions().offered.tolist()
    assert offered == [tuple(COLOURS), ("red", "blue"), tuple(COLOURS), ("green", "blue", 7)]
    assert offered[0] is offered[2]
    agent.decide(["red", "green", "blue", 7])
    assert agent.decisions().available.tolist() == [None, ("red", "blue"), None, None, None]


def test_a_key_keeps_its_decision(make):
    agent, keys = make(), ["ada", "Ada", 17, uuid.UUID(int=5), "\ud800"]
    decisions = [agent.decide(key=key) for key in keys]
    assert [agent.report(key="17", reward=1), agent.report(key=17, reward=1)] == [True, False]
    assert [agent.decide(key=key) for key in keys] == decisions
    assert counts(agent) == [5, 4]
    assert agent.decisions().id.tolist() == [decision.id for decision in decisions]
    with pytest.raises(rl.InputError, match="no decision for that key"):
        agent.report(key="bob", reward=1)
    for key in ("", " ", 1.5, True, ["ada"]):
        with pytest.raises(rl.InputError, match="key"):
            agent.decide(key=key)
    with pytest.raises(rl.InputError, match="not both"):
        agent.report(1, key="ada")


def test_a_key_whose_arm_is_retired_gets_a_new_decision_and_keeps_that(make):
    agent = make()
    old = agent.decide(key="ada")
    agent.retire_arms([old.arm])
    new = agent.decide(key="ada")
    agent.add_arms([old.arm])
    assert (new.arm != old.arm, agent.decide(key="ada")) == (True, new)
    assert agent.report(key="ada", reward=2)
    assert agent.report(old.id, 1)
    assert agent.decisions().reward.tolist() == [1, 2]


def test_configure_keeps_what_was_learned_and_what_is_pending(make, clock):
    agent = make()
    agent.update_many(COLOURS * 1000, np.repeat(np.arange(1000), 3) % 10 < np.tile([1, 5, 3], 1000))
    pending, keyed, selected = (
        agent.decide(["red"]),
        agent.decide(["blue"], key="ada"),
        agent.select(["green"]),
    )
    agent.configure(rule=rl.BetaThompson(alpha=2), min_probability=0.1)
    assert agent.rule == rl.BetaThompson(alpha=2)
    assert agent.decide(key="ada") == keyed
    assert agent.report(pending.id, 1)
    agent.update(selected, 0)
    assert agent.estimates().estimate.tolist() == pytest.approx([103 / 1004, 502 / 1004, 302 / 1003])
    assert counts(agent) == [3003, 1]
    _, arm, probability = agent.decide()
    assert probability == pytest.approx(0.8 if arm == "green" else 0.1)
    agent.configure(expire_after=60, default_reward=0)
    clock.now += 60
    assert counts(agent) == [3004, 0]


def test_a_refused_configure_changes_nothing(make):
    agent = make(expire_after=3600, default_reward=0)
    agent.decide()
    agent.report(agent.decide().id, 40)
    for settings, message in [
        ({"rule": rl.BetaThompson()}, "has had 40 to 40"),
        ({"rule": rl.EpsilonGreedy(0, initial=[1, 2])}, "initial has shape"),
        ({"rule": rl.UCB}, "call it"),
        ({"min_probability": 0.5}, "3 arms"),
        ({"min_probabilty": 0.1}, "did you mean 'min_probability'"),
        ({"default_reward": None}, "default_reward="),
    ]:
        with pytest.raises(rl.InputError, match=message):
            agent.configure(**settings)
    assert (agent.rule, agent.expire(), counts(agent)) == (UNIFORM, 1, [2, 0])
    with pytest.raises(rl.InputError, match="has had 0 to 40"):
        agent.configure(rl.BetaThompson())
