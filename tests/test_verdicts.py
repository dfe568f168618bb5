"""An experiment's summary, winner and verdict: the formulas, the error rates, and logs that mislead."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from experiments import EQUAL_ARMS, THIRTY_AND_FORTY, epsilon_greedy, false_winners, first_winner, misses
from scipy import optimize, special, stats
from support import command
from typer.testing import CliRunner

import regretless as rl
from regretless.cli.main import app
from regretless.experiments import sequential
from regretless.experiments.rows import Rows
from regretless.experiments.tally import Tally

LIFTS = ["lift", "lift_low", "lift_high"]


def counts(**arms):
    """Return an even split, sorted by arm and reward, from each arm's successes and rows."""
    frames = [
        pd.DataFrame({"arm": arm, "reward": np.arange(rows) < won}) for arm, (won, rows) in arms.items()
    ]
    return pd.concat(frames).assign(probability=1 / len(arms))


def divergence(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def robbins(size, rate, error=0.05):
    """Return the evidence at which the documented mixture of normal priors reaches 1 / error."""
    weights, priors = np.array([[0.84, 0.08, 0.08], [14 / max(rate * (1 - rate), 0.005), 40, 3]])
    shrink = priors / (size + priors)
    return optimize.brentq(
        lambda e: weights @ (np.sqrt(shrink) * np.exp(e * (1 - shrink))) - 1 / error, 0, 50
    )


@pytest.mark.parametrize("won", [0, 3, 300, 1000])
def test_a_rates_limits_are_where_the_binomial_likelihood_meets_the_boundary(won):
    row = rl.read_log(counts(a=(won, 1000), b=(500, 1000))).summary().loc["a"]
    assert (row.rewards, row["mean"]) == (1000, pytest.approx(won / 1000))
    for limit in (row.low, row.high):
        if abs(limit - won / 1000) > 1e-9:
            assert 1000 * divergence(won / 1000, limit) == pytest.approx(robbins(1000, won / 1000), rel=1e-5)
    assert row.low < row.high
    assert row[LIFTS].isna().all()


def test_a_lifts_limits_are_those_of_the_profile_likelihood():
    table = rl.read_log(counts(new=(60, 1000), old=(30, 1000))).summary(control="old")
    assert table.loc["old", LIFTS].tolist() == [0, 0, 0]
    assert table.lift.new == pytest.approx(0.03)
    for limit in (table.lift_low.new, table.lift_high.new):
        least = optimize.minimize_scalar(
            lambda p, gap=limit: divergence(0.03, p) + divergence(0.06, p + gap),
            bounds=(0.005, 0.1),
            options={"xatol": 1e-9},
        )
        assert 1000 * least.fun == pytest.approx(robbins(500, 0.045), rel=1e-4)


def test_the_winner_is_named_when_the_g_test_passes_the_boundary():
    for won in range(360, 380):
        g = stats.chi2_contingency([[300, 700], [won, 1000 - won]], correction=False, lambda_=0).statistic
        log = rl.read_log(counts(a=(300, 1000), b=(won, 1000)))
        assert log.winner() == ("b" if g / 2 >= robbins(500, (300 + won) / 2000) else None)
        assert (log.summary("a").lift_low.b > 0) == (log.winner() == "b")
    assert (log.winner(0.95), log.winner(0.9999)) == ("b", None)


def test_the_winner_agrees_with_the_lift_for_skewed_rewards():
    scenario = EQUAL_ARMS["an even split, 3% × 20 against 0.3% × 200"]._replace(means=(0.6, 1.5))
    logs = scenario.logs(30)
    named = [log.winner() == "1" for log in logs]
    assert named == [log.summary("0").lift_low["1"] > 0 for log in logs]
    assert 0 < sum(named) < 30


def test_the_chance_of_being_best_is_near_the_beta_posteriors():
    arms = {"a": (100, 1000), "b": (110, 1000), "c": (90, 1000)}
    draws = np.random.default_rng(0).beta([101, 111, 91], [901, 891, 911], (100_000, 3))
    chances = rl.read_log(counts(**arms)).summary().chance_best
    np.testing.assert_allclose(chances, np.bincount(draws.argmax(axis=1)) / len(draws), atol=0.01)


def test_one_reward_at_a_time_gives_the_sums_of_the_whole_log():
    rng = np.random.default_rng(0)
    log = rl.Log(tuple("abc"), rng.choice(3, 200, p=[0.7, 0.2, 0.1]), rng.normal(size=200))
    sums, shares = sequential.Sums(*np.zeros((5, 3, 3))), np.zeros((2, 3, 3))
    for arm, reward in zip(log.arm, log.reward, strict=True):
        sequential.record(sums, shares, arm, reward - np.median(log.reward))
    np.testing.assert_allclose(Tally.empty().plus(Rows(log.arm, log.reward, timed=True), 3).sums, sums)


@pytest.mark.parametrize("name", EQUAL_ARMS)
def test_equal_arms_seldom_have_a_winner(name):
    assert false_winners(EQUAL_ARMS[name], 30, 5) <= stats.binom.isf(0.005, 30, 0.05) / 30


def test_intervals_hold_at_every_look_when_rates_fall():
    assert misses(EQUAL_ARMS["Thompson sampling, rates fall sixfold"], 30, 3).max() <= 0.15


def test_thirty_and_forty_per_cent_are_told_apart_soon():
    spread = stats.norm.ppf(0.975) * np.sqrt(2 * 0.35 * 0.65) + stats.norm.ppf(0.8) * np.sqrt(0.21 + 0.24)
    winners, steps = zip(*(first_winner(log, 16) for log in THIRTY_AND_FORTY.logs(30)), strict=True)
    assert np.median(steps) < 2.5 * 2 * (spread / 0.1) ** 2
    assert winners.count(1) >= 28


def test_an_experiment_that_gives_its_loser_little_can_end():
    logs = THIRTY_AND_FORTY._replace(rule=epsilon_greedy, means=(0.1, 0.6), steps=1500, batch=5).logs(30)
    assert [log.winner() for log in logs].count("1") >= 28


def drifting(rows=20_000):
    """Equal arms at 10% and then 50%, while "b" takes more and more of the traffic."""
    rng, share = np.random.default_rng(0), np.linspace(0.05, 0.95, rows)
    is_b, reward = rng.random(rows) < share, rng.random(rows) < np.where(share < 0.5, 0.1, 0.5)
    columns = {
        "arm": np.where(is_b, "b", "a"),
        "reward": reward,
        "probability": np.where(is_b, share, 1 - share),
    }
    return pd.DataFrame(columns | {"time": pd.date_range("2027-01-01", periods=rows, freq="min")})


def test_an_arm_gets_no_credit_for_the_days_on_which_it_was_shown():
    frame = drifting()
    assert frame.groupby("arm").reward.mean().diff().b > 0.15
    log = rl.read_log(frame)
    table = log.summary("a")
    assert log.winner() is None
    np.testing.assert_allclose(table["mean"], 0.3, atol=0.02)
    assert ((table.low < 0.3) & (table.high > 0.3)).all()
    assert table.lift_low.b < 0 < table.lift_high.b < 0.05
    pd.testing.assert_frame_equal(rl.read_log(frame.sort_values("reward")).summary("a"), table)


def test_an_arm_gets_no_credit_for_the_users_to_whom_it_was_shown():
    rng = np.random.default_rng(0)
    keen = rng.random(20_000) < 0.5
    share = np.where(keen, 0.1, 0.8)
    arm = rng.random(20_000) < share
    reward = rng.random(20_000) < np.where(keen, 0.7, np.where(arm, 0.3, 0.1))
    assert reward[arm].mean() < reward[~arm].mean()
    log = rl.Log(("a", "b"), arm, reward, np.where(arm, share, 1 - share))
    assert log.winner() == "b"
    np.testing.assert_allclose(log.summary()["mean"], [0.4, 0.5], atol=0.02)


def test_an_arm_that_only_some_users_could_get_is_compared_on_those():
    rng = np.random.default_rng(0)
    keen = rng.random(10_000) < 0.5
    offered = [tuple("abc" if each else "ab") for each in keen]
    frame = pd.DataFrame({"arm": map(rng.choice, offered), "offered": offered})
    frame = frame.assign(reward=rng.random(10_000) < 0.2 + 0.4 * keen, probability=1 / (2 + keen))
    row = rl.read_log(frame).summary("a").loc["c"]
    assert row.lift_low < 0 < row.lift_high < 0.15
    assert row["mean"] == pytest.approx(0.4, abs=0.04)
    assert "cannot be compared" in rl.read_log(frame.drop(columns="offered")).verdict()


@pytest.mark.parametrize("columns", [["offered"], ["offered", "probability"]], ids=str)
def test_users_who_could_get_only_one_arm_are_left_out_of_its_comparison(columns):
    rng = np.random.default_rng(0)
    keen = rng.random(10_000) < 0.3
    frame = pd.DataFrame({"offered": np.where(keen, "a|b", "a"), "probability": np.where(keen, 0.5, 1)})
    arm = np.where(keen & (rng.random(10_000) < 0.5), "b", "a")
    reward = rng.random(10_000) < np.where(keen, np.where(arm == "a", 0.7, 0.5), 0.05)
    log = rl.read_log(frame[columns].assign(arm=arm, reward=reward))
    row = log.summary("a").loc["b"]
    assert (log.winner(), row.lift_low < -0.2 < row.lift_high) == ("a", True)


def test_each_set_of_available_arms_has_its_own_recent_shares():
    rng = np.random.default_rng(0)
    sets, arm, reward = rng.integers(30, size=500), rng.integers(2, size=500), rng.normal(size=500)
    sums, shares = sequential.Sums(*np.zeros((5, 2, 2))), np.zeros((30, 2, 2, 2))
    for row in range(500):
        sequential.record(sums, shares[sets[row]], arm[row], reward[row] - np.median(reward))
    np.testing.assert_allclose(Tally.empty().plus(Rows(arm, reward, True, stratum=sets), 2).sums, sums)


def test_a_narrow_lead_is_not_rounded_to_zero():
    logs = (rl.read_log(counts(a=(300, 1000), b=(won, 1000))) for won in range(350, 420))
    least = next(log for log in logs if log.winner()).verdict().split("a lead of ")[1].split()[0]
    assert 0 < float(least) < 0.002


def test_the_command_lets_only_some_arms_win(tmp_path):
    counts(retired=(900, 1000), a=(500, 1000), b=(100, 1000)).to_csv(tmp_path / "log.csv", index=False)
    flags = ["--verdict", "--among", "a", "--among", "b"]
    assert "'a' is best" in CliRunner().invoke(app, ["evaluate", str(tmp_path / "log.csv"), *flags]).stdout


def test_arms_that_were_never_in_use_together_have_no_winner():
    frame = counts(before=(100, 1000), after=(900, 1000)).drop(columns="probability")
    log = rl.Log(("after", "before"), frame.arm == "before", frame.reward, in_order=True)
    assert (log.winner(), log.summary("before").loc["after", LIFTS].isna().all()) == (None, True)
    assert log.summary()["mean"].tolist() == pytest.approx([0.9, 0.1])
    assert "seldom in use at the same time" in log.verdict()
    assert "sorted by reward" in log.take(log.reward.argsort()).verdict()
    assert rl.read_log(frame, probability={"before": 0.5, "after": 0.5}).winner() == "after"


def test_revenue_with_no_sale_is_not_beaten_unless_its_range_is_given():
    frame = counts(cheap=(300, 10_000), dear=(0, 10_000))
    log = rl.read_log(frame.assign(reward=20.0 * frame.reward))
    assert (log.winner(), log.summary("cheap").loc["dear", ["high", "lift_high"]].min()) == (None, np.inf)
    assert "reward_range" in log.verdict()
    assert (log.winner(reward_range=(0, 10_000)), log.winner(reward_range=(0, 100))) == (None, "cheap")


def test_only_the_arms_in_play_can_win():
    log = rl.read_log(counts(a=(300, 1000), b=(400, 1000), c=(400, 1000)))
    assert (log.winner(), log.winner(among=["a", "b"]), log.winner(among=["a", "b", "d"])) == (
        None,
        "b",
        None,
    )
    assert "'a' is beaten" in log.verdict()
    assert "no rewards yet for 'd'" in log.verdict(among=["b", "d"])
    assert log.summary(among=["a", "b"]).chance_best.c == 0


@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (1, 1e9), (1e90, 0)])
def test_the_units_of_rewards_do_not_matter(scale, shift):
    rng = np.random.default_rng(0)
    arm = rng.integers(2, size=500)
    log = rl.Log(("a", "b"), arm, rng.normal(arm / 2))
    table, moved = log.summary("a"), dataclasses.replace(log, reward=log.reward * scale + shift).summary("a")
    np.testing.assert_allclose(moved[LIFTS] / scale, table[LIFTS], atol=1e-5)
    np.testing.assert_allclose(moved.chance_best, table.chance_best, atol=1e-5)


@pytest.mark.parametrize("rewards", [[0], [5], [0, 0], [1, 0], [3, 3, 3], [-2, 0, -2, 0], [0.5, 7, 1, 9]])
def test_a_handful_of_rewards_decides_nothing(rewards):
    log = rl.Log(("a", "b"), np.arange(len(rewards)) % 2, rewards)
    assert (log.winner(), log.summary("a").chance_best.sum()) == (None, pytest.approx(1))
    assert log.verdict().startswith("Too early")
    assert log.summary()["mean"].a == pytest.approx(np.mean(rewards[::2]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "olde"}, "did you mean 'old'"),
        ({"confidence": 95}, "write 0.95"),
        ({"confidence": 1}, "below 1"),
        ({"among": "old"}, "a list of arms"),
        ({"reward_range": (0, 0.5)}, "widen it"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.read_log(counts(old=(1, 5), new=(2, 5))).summary(**options)


def test_the_plots_end_at_the_summary():
    log = rl.read_log(drifting(2000))
    table = log.summary("a")
    for measure in ("mean", "lift"):
        lines = {line.get_label(): line for line in log.plot(measure, "a").lines}
        assert lines["b"].get_ydata()[-1] == pytest.approx(table[measure].b)
        assert lines["b"].get_xdata()[-1] == log.time[-1]
    assert [text.get_text() for text in log.plot("traffic").get_legend().texts] == ["a", "b"]
    with pytest.raises(rl.InputError, match="control='a'"):
        log.plot("lift")


@pytest.mark.parametrize("rows", [1, 2000])
def test_the_page_is_one_file_in_which_names_stay_text(tmp_path, rows):
    name = "<script>$\\frac$"
    log = rl.read_log(counts(**{name: (300, 1000), "new": (400, 1000)})[:rows])
    page = log.report(tmp_path / "page.html", name, among=[name, "new"]).read_text(encoding="utf-8")
    assert ("is best, with 95%" in page) == (rows > 1)
    assert (page.count("data:image/png"), "<script" in page, "://" in page) == (3, False, False)


def test_the_command_gives_the_verdict(tmp_path):
    counts(old=(300, 1000), new=(400, 1000)).to_csv(tmp_path / "log.csv")
    done = command("evaluate", "log.csv", "--control", "old", "--report", "page.html", cwd=tmp_path)
    assert "'new' is best" in done.stdout, done.stderr
    assert ["new", "1000", "0.4"] in [line.split()[:3] for line in done.stdout.splitlines()]
    assert (tmp_path / "page.html").exists()
