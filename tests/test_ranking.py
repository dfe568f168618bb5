"""Rankings, verdicts, precision and risk."""

import pickle

import gymnasium
import numpy as np
import pytest
from scipy import stats
from support import assert_near, assert_same_bits

import regretless as rl
from regretless.results.ranking import Ranking, RunValues, student_quantile

TESTBED = rl.GaussianBandit(arms=10)
EQUAL_ARMS = rl.GaussianBandit(means=[0, 0, 0], sd=[0.5, 1, 3])


def greedy(*epsilon):
    return rl.sweep(rl.EpsilonGreedy, epsilon=epsilon)


def simulate(rules, problem=TESTBED, **options):
    return rl.simulate(problem, rules, **{"steps": 100, "runs": 300, "rng": 0} | options)


@pytest.mark.parametrize("runs", [5, 800])
@pytest.mark.parametrize(("measure", "best"), [("reward", "idxmax"), ("regret", "idxmin")])
def test_the_intervals_are_paired_t_intervals_shared_among_all_pairs(runs, measure, best):
    result = simulate(greedy(1, 0.1, 0.15, 0), runs=runs)
    ranking = result.ranking(measure, confidence=0.9)
    totals = result.totals().pivot(index="run", columns="rule", values=measure)
    assert ranking.index[0] == getattr(totals.mean(), best)()
    assert ranking.difference.abs().is_monotonic_increasing
    for label, row in ranking.iloc[1:].iterrows():
        gaps, t = totals[label] - totals[ranking.index[0]], stats.t.isf(0.05 / 6, runs - 1)
        low, high = stats.ttest_1samp(gaps, 0).confidence_interval(1 - 0.1 / 6)
        for_skew = gaps.sem() * abs(stats.skew(gaps)) * (2 * t * t + 1) / (6 * runs**0.5)
        assert (row.low, row.high) == pytest.approx((low - for_skew, high + for_skew))
        assert row.tied == (row.low <= 0 <= row.high)


@pytest.mark.parametrize("freedom", [1, 499, 500, 10**6])
@pytest.mark.parametrize("tail", [0.025, 1e-7])
def test_students_quantile(tail, freedom):
    assert student_quantile(tail, freedom) == pytest.approx(stats.t.isf(tail, freedom), rel=1e-5)


@pytest.mark.parametrize(
    ("rules", "options", "kept", "exact"),
    [
        (greedy(0.1, 0.5), {"runs": 100}, None, True),
        (greedy(0.1, 0.5), {"runs": 1, "precision": 0.02}, None, True),
        (greedy(0.1, 0.5), {"runs": 400}, 40, True),
        (greedy(0, 0.2, 0.4, 0.6, 0.8, 1), {"runs": 100}, None, False),
    ],
    ids=["fixed runs", "precision", "beyond the cap", "a leader among equals"],
)
def test_the_intervals_cover_as_they_claim(rules, options, kept, exact, monkeypatch):
    """On equal arms every true difference is 0. At 80%, few repeats show a miss."""
    if kept:
        monkeypatch.setattr("regretless.engine.planning.KEPT_VALUES", 2 * 6 * kept)
    repeats, covered = 400, 0
    for seed in range(repeats):
        result = simulate(rules, EQUAL_ARMS, steps=20, rng=seed, workers=1, **options)
        covered += all(place.tied for place in result._standings(confidence=0.8).places)
    assert stats.binomtest(covered, repeats, 0.8, "two-sided" if exact else "less").pvalue > 1e-3


def test_the_fresh_score_is_that_of_the_runs_that_follow():
    rules = greedy(0.1, 0.3)
    result = simulate(rules)
    winner = result.ranking().iloc[0]
    later = simulate(result.rules[winner.name], runs=600).totals().reward[300:]
    assert (winner.fresh, winner.fresh_se) == pytest.approx((later.mean(), later.sem()))
    assert pickle.loads(pickle.dumps(simulate(rules))).verdict() == result.verdict()
    assert f"300 fresh runs, its mean reward is {later.mean():.3f}" in result.verdict()


def test_being_chosen_flatters_the_winner_and_fresh_runs_do_not():
    rules = greedy(0, 0.2, 0.4, 0.6, 0.8, 1)
    winners = [
        simulate(rules, EQUAL_ARMS, steps=20, runs=8, rng=seed).ranking().iloc[0] for seed in range(150)
    ]
    chosen, fresh = np.array([(winner.reward, winner.fresh) for winner in winners]).T
    assert chosen.mean() > 4 * stats.sem(chosen)
    assert_near(fresh.mean(), stats.sem(fresh), 0)


@pytest.mark.parametrize(
    ("rules", "runs", "words"),
    [
        (greedy(0.1), 1, "is the only rule"),
        (greedy(0.1), 300, "(95% interval)"),
        (greedy(0.1, 1), 1, "one run cannot tell any rules apart"),
        (greedy(0.1, 0.11), 2, "Only 2 runs"),
        (greedy(0.1, 0.1), 300, "cannot be told apart from EpsilonGreedy(epsilon=0.1) #2."),
        (greedy(1, 0.1), 300, "(epsilon=0.1) is best on mean reward: with 95% confidence, it beats Eps"),
        (greedy(1, 0.1, 0.1), 300, "it beats EpsilonGreedy(epsilon=1)."),
    ],
)
def test_the_verdict_fits_the_case(rules, runs, words):
    result = simulate(rules, runs=runs)
    assert words in result.verdict()
    assert "nan" not in result.verdict()
    assert not result.ranking()[["difference", "low", "high"]].isna().any(axis=None)


def test_identical_rules_differ_by_exactly_nothing():
    ranking = simulate(greedy(0.1, 0.1)).ranking()
    assert (ranking[["difference", "low", "high"]] == 0).all(axis=None)


def test_500_rules_get_a_short_verdict():
    result = simulate(greedy(*np.linspace(0, 1, 500)), steps=30, runs=200)
    assert 1 < result.ranking().tied.sum() < 400
    assert " more. With 95% confidence" in result.verdict()
    assert len(result.verdict()) < 500


@pytest.mark.parametrize("measure", ["wrong", "regret"])
@pytest.mark.parametrize(("runs", "tied"), [(2, True), (40, False)])
def test_runs_that_all_agree_convince_only_in_numbers(measure, runs, tied):
    rules = rl.sweep(rl.EpsilonGreedy, epsilon=0, initial=[[9, -9], [-9, 9]])
    ranking = simulate(rules, rl.GaussianBandit(means=[0, 1], sd=0), runs=runs).ranking(measure)
    assert (ranking.index[0], ranking.tied.iloc[1]) == (str(rules[1]), tied)


def against_zero(differences):
    samples = {"zero": RunValues.of(np.zeros(len(differences))), "other": RunValues.of(differences)}
    return Ranking.of(samples, 0.95, lower_is_better=False, paired=True).places[1]


@pytest.mark.parametrize("wins", [0, 2])
def test_a_rule_beaten_in_nearly_every_run_is_not_saved_by_its_disasters(wins):
    differences = -np.linspace(20, 200, 32)
    differences[:wins], differences[-1] = 5, -4e6
    loser = against_zero(differences)
    assert not loser.tied
    assert loser.interval[0] < differences.mean() < loser.interval[1] < 0


def test_many_small_wins_do_not_outweigh_a_disaster():
    assert against_zero(np.append(np.linspace(1, 2, 31), -40)).tied


def test_a_limit_from_capped_values_covers_the_mean():
    """A log-normal's mean is exp(σ² / 2), far above most of its draws."""
    rng = np.random.default_rng(0)
    ends = [against_zero(-rng.lognormal(0, 3, 32)).interval[1] for _ in range(200)]
    assert -np.exp(4.5) < min(ends) <= max(ends) < 0


def test_a_difference_that_no_kept_run_shows_is_not_taken_as_certain(monkeypatch):
    monkeypatch.setattr("regretless.engine.planning.KEPT_VALUES", 2 * 7 * 3)
    result = simulate(greedy(0.1, 0.1001), runs=2000)
    kept, loser = result.totals().reward.to_numpy(), result.ranking().iloc[1]
    assert (kept[:3] == kept[3:]).all()
    assert loser.difference != 0
    assert loser.tied


@pytest.mark.parametrize(("measure", "precision"), [("reward", 0.01), ("wrong", 0.01), ("regret", 1)])
def test_precision_adds_runs_until_every_interval_is_narrow(measure, precision):
    rules = greedy(0, 0.1, 0.5)
    result = simulate(rules, precision=precision, rank_by=measure)
    ranking = result.ranking()
    assert ranking.columns[0] == measure
    assert precision / 2 < (ranking.high - ranking.low).max() / 2 <= precision
    assert_same_bits(result, simulate(rules, runs=result.runs))


def test_precision_applies_to_a_lone_rules_mean_and_never_takes_runs_away():
    assert 0.005 < 1.96 * simulate(greedy(0.1), precision=0.01).summary().reward_se.iloc[0] <= 0.01
    assert simulate(greedy(0.1), precision=10, runs=700).runs == 700


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: simulate(greedy(0, 1), precision=1e-9), "about .* runs.* most_runs is 1,000,000"),
        (lambda: simulate(greedy(0, 1), precision=1e-300), "most_runs is 1,000,000"),
        (lambda: simulate(greedy(0, 1), precision=0.01, most_runs=600), "most_runs is 600"),
        (lambda: simulate(greedy(0), precision=0), "precision must be a number above 0"),
        (lambda: simulate(greedy(0), rank_by="regert"), "did you mean 'regret'"),
        (lambda: simulate(greedy(0)).verdict(confidence=95), "for 95%, write 0.95"),
        (lambda: simulate(greedy(0)).ranking(confidence=1), "confidence must be below 1"),
        (lambda: simulate(greedy(0)).risk(quantiles=[90]), r"quantiles\[0\]"),
    ],
)
def test_it_is_refused(attempt, message):
    with pytest.raises(rl.InputError, match=message):
        attempt()


def test_risk_shows_the_runs_that_a_greedy_rule_loses():
    """It keeps the first of four arms that it tries, so each outcome has chance 1/4."""
    result = simulate(greedy(0), rl.GaussianBandit(means=[1, 2, 3, 4], sd=0), runs=4000)
    risk = result.risk(quantiles=[0.1, 0.4, 0.9]).iloc[0]
    assert risk[["regret_q10", "regret_q40", "regret_q90"]].tolist() == [0, 100, 300]
    assert_near(risk.stuck, risk.stuck_se, 0.75)
    assert result.risk("reward").iloc[0][["reward_q10", "reward_q1"]].tolist() == [1, 1]


def test_runs_that_share_their_data_are_neither_paired_nor_scored_again(monkeypatch):
    monkeypatch.setattr(rl.BanditResult, "_simulated", False)
    ranking = simulate(greedy(0.1, 0.3)).ranking()
    assert (ranking.high - ranking.difference).iloc[1] > 1.96 * ranking.reward_se.sum()
    assert ranking.fresh.isna().all()


FAVOURITE = 1
FAVOURITES = np.array([1])


class ByGlobal(rl.EpsilonGreedy):
    def choose(self, memory, turn, rng):
        return FAVOURITE


class ByArray(rl.EpsilonGreedy):
    def choose(self, memory, turn, rng):
        return FAVOURITES[0]


class ByAttribute(rl.EpsilonGreedy):
    favourite = 1

    def choose(self, memory, turn, rng):
        return self.favourite


def beside_chance(rule, **options):
    sure = rl.BernoulliBandit(means=[0, 1])
    return rl.simulate(sure, [rule, rl.UniformRandom()], steps=20, runs=2, rng=0, target="python", **options)


def test_fresh_runs_are_played_with_the_globals_of_the_first_runs(monkeypatch):
    monkeypatch.setitem(globals(), "FAVOURITES", np.array([1]))
    results = beside_chance(ByGlobal(0)), beside_chance(ByArray(0))
    monkeypatch.setitem(globals(), "FAVOURITE", 0)
    FAVOURITES[0] = 0
    assert [result.ranking().fresh.iloc[0] for result in results] == [1, 1]


def test_code_that_has_changed_is_not_played_again(monkeypatch):
    asked, unasked, more = (beside_chance(ByAttribute(0), first_run=first) for first in (0, 0, 2))
    assert asked.ranking().fresh.iloc[0] == 1
    monkeypatch.setattr(ByAttribute, "favourite", 0)
    assert unasked.ranking().fresh.isna().all()
    assert "fresh" not in rl.combine([unasked, more]).verdict()


def test_fresh_runs_meet_the_environment_of_the_first_runs():
    class OneStep(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(2)
        prize = 1

        def reset(self, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, self.prize, True, False, {}

    environment = OneStep()
    result = rl.simulate(
        environment, rl.sweep(rl.QLearning, epsilon=[0, 1]), episodes=2, runs=1, rank_by="reward"
    )
    environment.prize = 5
    assert result.ranking().fresh.iloc[0] == 1
