"""Slates in simulation."""

import numpy as np
import pytest
from support import assert_near

import regretless as rl

MEANS, ATTENTION = np.array([0.1, 0.6, 0.3, 0.8, 0.2]), np.array([1, 0.6, 0.3])
BEST = 0.8 + 0.6 * 0.6 + 0.3 * 0.3


def page(attention=ATTENTION, known=False, **settings):
    return rl.SlateBandit(rl.BernoulliBandit(means=MEANS, **settings), attention, known=known)


class InOrder(rl.BanditRule):
    """Shows the lowest arms on offer, and counts the rewards that it has had."""

    def choose(self, memory, turn, rng):
        return np.argmax(turn.on_offer(-np.arange(len(memory.value)), -np.inf))

    def learn(self, memory, arm, reward):
        memory.value[arm] += 1


@pytest.mark.parametrize(
    ("attention", "best", "optimal"),
    [(ATTENTION, BEST, 2 / 3), ([0.5, 1, 0.5], 0.8 + 0.5 * 0.9, 1 / 3)],
)
def test_a_fixed_slate_earns_what_the_formula_says(attention, best, optimal):
    row = rl.simulate(page(attention), InOrder(), steps=50, runs=400, rng=0).summary().iloc[0]
    earned = MEANS[:3] @ attention
    assert_near(row.reward, row.reward_se, earned)
    assert (row.regret, row.optimal) == pytest.approx((50 * (best - earned), optimal))


@pytest.mark.parametrize(("settings", "learned"), [({}, 20), ({"delay": 3}, 17), ({"batch": 6}, 18)])
def test_delays_count_slates(settings, learned):
    result = rl.simulate(page([1, 1], known=True, **settings), InOrder(), steps=20, runs=1, target="python")
    assert result.arms().estimate.tolist() == [learned, learned, 0, 0, 0]
    assert result.arms().pulls.tolist() == [20, 20, 0, 0, 0]


def test_the_best_order_is_learned_and_so_is_the_attention():
    result = rl.simulate(page(), rl.BetaThompson(), steps=3000, runs=64, rng=0)
    assert result.curves().optimal[-300:].mean() > 0.9
    assert result.slots().estimate.tolist() == pytest.approx(ATTENTION, abs=0.1)


@pytest.mark.parametrize(
    ("problem", "rule"),
    [
        (page(delay=rl.Uniform(0, 3)), rl.UCB()),
        (rl.SlateBandit(rl.LinearBandit(arms=4, features=2, shared=True), [1, 0.5]), rl.LinUCB()),
    ],
    ids=["late", "contexts"],
)
def test_every_target_and_the_trace_agree(problem, rule):
    lanes, python = (
        rl.simulate(problem, rule, steps=25, runs=4, rng=0, target=target) for target in ("lanes", "python")
    )
    assert lanes.totals().equals(python.totals())
    assert lanes.slots().equals(python.slots())
    trace = rl.trace(problem, rule, steps=25, rng=0)
    assert trace.reward.sum() / 25 == pytest.approx(lanes.totals().reward[0])
    assert (trace.groupby("step").arm.nunique() == problem.slots).all()
    assert (trace.reward[~trace.seen] == 0).all()


def test_a_result_is_saved_and_reported(tmp_path):
    class Coins(rl.BernoulliBandit):
        pass

    problem = rl.SlateBandit(Coins(means=[0.2, 0.5, 0.7], names=list("abc")), [1, 0.5])
    result = rl.simulate(problem, [rl.UCB(), rl.UniformRandom()], steps=5, runs=2, rng=0, target="python")
    loaded = rl.load(result.save(tmp_path / "slates.zip"))
    assert loaded.arms().equals(result.arms())
    assert loaded.slots().equals(result.slots())
    assert "SlateBandit" in loaded.report(tmp_path / "report.html").read_text(encoding="utf-8")


class Stubborn(InOrder):
    def choose(self, memory, turn, rng):
        return 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: page([1] * 6), "6 slots, but the problem has only 5 arms"),
        (lambda: page([]), "attention"),
        (lambda: page([1, 0]), "above 0"),
        (lambda: page([1, 70]), "attention"),
        (lambda: rl.SlateBandit(rl.cliff(), [1]), "must be a bandit"),
        (lambda: rl.simulate(page(), rl.UCB(), steps=5, stop_at_confidence=0.9), "has slates"),
        (lambda: rl.simulate(page(), Stubborn(), steps=5, target="python"), "already in the slate"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(rl.InputError, match=message):
        call()
