"""One value must not ruin a linear rule, nor must rare rewards or shared weights hide the best arm."""

from dataclasses import dataclass

import numpy as np
import pytest
from support import assert_same_bits

import regretless as rl


@dataclass(frozen=True)
class Untidy(rl.ContextualBandit):
    """The best arm is the sign of z. The rule sees z, or a wild value at one step or a share of them."""

    wild: float = 0.0
    at: int = 0
    share: float = 0.0

    def tables(self):
        return super().tables() | {"z": rl.per_run()}

    def draw_context(self, world, step, rng):
        world.z = rng.normal()
        return np.array([self.wild if rng.random() < self.share or step == self.at else world.z])

    def mean_rewards(self, world, x):
        return np.array([0.5, -0.5]) * world.z

    def reward(self, mean, arm, rng):
        return rng.normal(mean, 1.0)


def test_wild_values_add_little_regret_wherever_they_come():
    def regret(**settings):
        return (
            rl.simulate(Untidy(2, 1, **settings), rl.LinUCB(), steps=2000, runs=256, rng=0)
            .summary()
            .regret.iloc[0]
        )

    most = 1.3 * regret()
    assert regret(wild=9999, share=0.001) < most
    assert np.mean([regret(wild=-1e80, at=at) for at in (1, 2, 3, 4)]) < most
    assert regret(wild=1e80, at=1000) < most


@pytest.mark.parametrize("at", [0, 40])
def test_a_wild_value_is_no_stand_in_for_missing_ones_nor_an_origin(at):
    agent, rng = rl.Agent(rl.LinUCB(), ["a"]), np.random.default_rng(0)
    ages = [None] * at + [1e80] + [None if age < 30 else age for age in rng.uniform(20, 60, 1000).tolist()]
    rewards = [1 if age is None else min(age, 60) / 10 for age in ages]
    agent.update_many(["a"] * len(ages), rewards, [{"age": age, "member": True} for age in ages])
    predicted = [agent.predict({"age": age, "member": True})["a"] for age in (None, 35, 55)]
    assert predicted == pytest.approx([1, 3.5, 5.5], abs=0.1)


@dataclass(frozen=True)
class Timestamped(rl.ContextualBandit):
    def draw_context(self, world, step, rng):
        return np.array([1.7e9 + 7 * step])

    def mean_rewards(self, world, x):
        return np.array([0.01, 0.01, 0.01, 0.015])

    def reward(self, mean, arm, rng):
        return rng.random() < mean


@pytest.mark.parametrize(
    "problem", [Timestamped(4, 1), rl.ConversionBandit([0.03, 0.003], [20, 400])], ids=str
)
def test_rare_rewards_leave_few_runs_stuck(problem):
    assert (
        rl.simulate(problem, rl.LinUCB(), steps=40_000, runs=128, rng=0).summary(["stuck"]).stuck.iloc[0]
        < 0.05
    )


def test_rows_may_hold_what_all_arms_have_in_common():
    agent, right = rl.Agent(rl.LinUCB(), ["x", "y"], rng=0), []
    for u in np.random.default_rng(0).integers(2, size=300).tolist():
        rows = {"x": [u, 1, 0], "y": [u, 0, 1]}
        arm = agent.select(context=rows)
        right.append(arm == "yx"[u])
        agent.update(arm, right[-1], rows)
    assert np.mean(right) > 0.9


def test_each_arm_may_have_a_dict_and_an_arm_without_one_is_not_offered():
    agent = rl.Agent(rl.LinUCB(), ["a", "b"], rng=0)
    for first, second in [("cheap", "dear"), ("dear", "cheap")] * 30:
        decision = agent.decide(context=(rows := {"a": {"price": first}, "b": {"price": second}}))
        agent.report(decision.id, rows[decision.arm]["price"] == "cheap")
    agent.add_arms(["c"])
    assert agent.decide(context=rows).arm == "b"
    assert (
        agent.predict({"a": {"price": "dear"}, "b": {"price": "dear"}, "c": {"price": "cheap"}}).idxmax()
        == "c"
    )


def test_a_catalogue_judges_new_items_by_their_features():
    problem = rl.CatalogueBandit(20, user_features=2, arm_features=2, rate=0.2, sd=0, replace_every=1)
    summary = (
        rl.simulate(problem, rl.LogisticUCB(), steps=5000, runs=16, rng=0).summary(["regret", "mean"]).iloc[0]
    )
    assert summary["mean"] / (summary["mean"] + summary.regret / 5000) > 0.93


def test_a_catalogue_finds_the_item_whose_features_hide_its_appeal():
    problem = rl.CatalogueBandit(
        20, user_features=2, arm_features=2, rate=0.2, taste=0, sd=1, replace_every=None
    )
    late = rl.simulate(problem, rl.LogisticUCB(), steps=5000, runs=16, rng=0).curves().optimal
    assert late.iloc[-len(late) // 5 :].mean() > 0.5  # by chance, 0.05


def test_a_catalogue_has_the_same_bits_on_every_target():
    problem = rl.CatalogueBandit(3, user_features=1, arm_features=2, rate=0.4, replace_every=4)
    lanes, plain = (
        rl.simulate(problem, rl.LinearThompson(discount=0.9), steps=20, runs=4, rng=1, target=target)
        for target in ("lanes", "python")
    )
    assert_same_bits(lanes, plain)


def test_a_catalogue_learns_the_products_of_long_embeddings():
    problem = rl.CatalogueBandit(10, user_features=26, arm_features=26, rate=0.3, taste=3, replace_every=1)
    assert (
        rl.simulate(problem, rl.LinUCB(), steps=4000, runs=1, rng=0).summary().optimal.iloc[0] > 0.25
    )  # or 0.1


def test_an_early_click_in_a_low_slot_leaves_the_log_odds_finite():
    problem = rl.SlateBandit(rl.LinearBandit(8, 3, clicks=True), attention=[1, 0.5, 0.25])
    assert np.isfinite(rl.simulate(problem, rl.LogisticUCB(), steps=5, runs=64, rng=0).summary().regret).all()
