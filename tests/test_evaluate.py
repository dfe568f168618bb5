"""Fixed policies on logs: the formulas, the intervals' coverage, and the logs that cannot tell."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regretless as rl
from regretless.offline.intervals import TermMoments

NUMBERS = ["value", "low", "high"]


def drawn(rng, logging, means, rows, shares=None, pay=None):
    """Log a policy. `logging` and `means` have a row for each kind of user, and a column for each arm."""
    logging, means = np.atleast_2d(logging), np.atleast_2d(means)
    user = rng.choice(len(logging), rows, p=shares)
    arm = (rng.random((rows, 1)) > logging.cumsum(axis=1)[user, :-1]).sum(axis=1)
    reward = pay(rng, means[user, arm]) if pay else (rng.random(rows) < means[user, arm]) * 1.0
    return {"user": user, "arm": arm, "reward": reward, "probability": logging[user, arm]}


@pytest.fixture(scope="module")
def frame():
    logging, means = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], [[0.1, 0.5, 0.3], [0.8, 0.4, 0.2]]
    return pd.DataFrame(drawn(np.random.default_rng(0), logging, means, 300))


def test_the_estimates_follow_their_formulas(frame):
    target = np.array([0.5, 0.3, 0.2])
    weight = target[frame.arm] / frame.probability
    terms = []
    for row in frame.itertuples():
        means = frame.drop(index=row.Index).groupby("arm").reward.mean()
        terms.append(target @ means + weight[row.Index] * (row.reward - means[row.arm]))
    found = rl.evaluate(rl.read_log(frame), dict(enumerate(target)))
    assert found.index.tolist() == ["ips", "snips", "dr"]
    assert found.value.tolist() == pytest.approx(
        [(weight * frame.reward).mean(), np.average(frame.reward, weights=weight), np.mean(terms)]
    )
    assert found.effective_sample_size.ips == pytest.approx(weight.sum() ** 2 / (weight**2).sum())
    assert (found.reason == "").all()


def test_the_users_predictions_are_used_in_every_form(frame):
    guesses = np.random.default_rng(1).random((len(frame), 3))
    weight = (frame.arm == 1) / frame.probability
    expected = (guesses[:, 1] + weight * (frame.reward - guesses[:, 1])).mean()
    for given in (guesses, pd.DataFrame(guesses)[[2, 0, 1]], dict(enumerate(guesses.T))):
        for policy in (1, lambda row: 1, ["1"] * len(frame)):
            assert rl.evaluate(frame, policy, predictions=given).value.dr == pytest.approx(expected)
    constant = rl.evaluate(frame, 1, predictions={0: 9, "1": 0.25, 2: 9})
    assert constant.value.dr == pytest.approx(0.25 + (weight * (frame.reward - 0.25)).mean())
    partial = rl.evaluate(frame, (frame.arm == 1), predictions=guesses)
    assert partial.value.isna().tolist() == [False, False, True]


def test_every_way_to_give_a_policy_agrees(frame):
    log, choice = rl.read_log(frame), np.where(frame.user == 0, 1, 2)
    table = np.eye(3)[choice]
    families = [
        [1, "1", 1.0, np.int64(1), {1: 1}, {"1": 1.0, "unseen": 0}, [0, 1, 0], pd.Series({1: 1.0})],
        ["uniform", [1 / 3] * 3, lambda row: dict.fromkeys(range(3), 1 / 3)],
        [choice, choice.astype(str), table, pd.DataFrame(table)[[2, 1]], lambda row: row.user + 1],
        [choice, lambda row: np.eye(3)[row["USER"] + 1], [{each: 1} for each in choice]],
    ]
    for first, *others in families:
        for other in others:
            pd.testing.assert_frame_equal(rl.evaluate(log, first), rl.evaluate(log, other))
    chances = rl.evaluate(log, (choice == frame.arm) * 1.0)
    pd.testing.assert_frame_equal(chances[:2], rl.evaluate(log, choice)[:2])
    assert chances.low.dr < chances.value.snips < chances.high.dr


def test_an_agent_stands_for_its_log(frame):
    class Agent:
        def log(self):
            return rl.read_log(frame)

    assert rl.evaluate(Agent(), 0).equals(rl.evaluate(rl.read_log(frame), 0))


@pytest.mark.parametrize("scale", [1e-200, 1e90])
def test_the_scale_of_rewards_does_not_matter(frame, scale):
    scaled = rl.evaluate(frame.assign(reward=frame.reward * scale), "uniform")
    np.testing.assert_allclose(scaled[NUMBERS] / scale, rl.evaluate(frame, "uniform")[NUMBERS])


def test_moments_merge_exactly():
    terms = np.random.default_rng(0).exponential(size=100)
    merged = TermMoments.of(terms[:30]).merged(TermMoments.of(terms[30:]))
    assert merged == pytest.approx((100, terms.mean(), *(100 * stats.moment(terms, [2, 3]))))


@pytest.mark.parametrize("successes", [0, 1, 5, 10_000, 19_999, 20_000])
def test_without_weights_the_interval_is_clopper_and_pearsons(successes):
    rows = 20_000
    log = rl.Log(("only",), np.zeros(rows, int), np.arange(rows) < successes, np.ones(rows))
    exact = stats.binomtest(successes, rows).proportion_ci(0.9)
    found = rl.evaluate(log, "only", level=0.9)
    np.testing.assert_allclose(found[["low", "high"]], [exact] * 3, atol=2e-7, rtol=1e-4)


def revenue(rng, means):
    return (rng.random(len(means)) < 0.05) * rng.lognormal(-0.5, 1, len(means)) * means / 0.05


EVEN = [0.25] * 4
REGIMES = {
    "even": {"logging": EVEN, "means": [0.3, 0.5, 0.5, 0.5], "rows": 2000},
    "small": {"logging": EVEN, "means": [0.3, 0.5, 0.5, 0.5], "rows": 100},
    "rare": {"logging": EVEN, "means": [0.002] * 4, "rows": 2000},
    "heavy": {"logging": [[0.9, 0.1], [0.01, 0.99]], "means": [[0.2, 0.5], [0.8, 0.5]], "rows": 3000},
    "rare and heavy": {
        "logging": [[0.9, 0.1], [0.01, 0.99]],
        "means": [[0.001, 0.01], [0.1, 0.01]],
        "shares": [0.8, 0.2],
        "rows": 3000,
    },
    "normal": {"logging": EVEN, "means": [10, 9, 9, 9], "rows": 2000, "pay": np.random.Generator.normal},
    "revenue": {"logging": EVEN, "means": [1, 2, 2, 2], "rows": 2000, "pay": revenue},
}


def coverage(regime, logs):
    """Return the share of logs with an answer for arm 0, and each estimator's coverage among them."""
    rng, means = np.random.default_rng(0), np.atleast_2d(regime["means"])
    truth, names = np.average(means[:, 0], weights=regime.get("shares")), tuple(map(str, range(len(means.T))))
    limits = []
    for _ in range(logs):
        rows = drawn(rng, **regime)
        found = rl.evaluate(rl.Log(names, rows["arm"], rows["reward"], rows["probability"]), 0)
        limits += [] if found.reason.ips else [(found.low.to_numpy(), found.high.to_numpy())]
    low, high = np.moveaxis(limits, 1, 0)
    return len(limits) / logs, ((low <= truth) & (truth <= high)).mean(axis=0)


@pytest.mark.parametrize("name", REGIMES)
def test_the_intervals_cover_the_truth(name):
    answered, covered = coverage(REGIMES[name], 400)
    assert answered > 0.95
    assert covered.min() > 0.925
    assert name not in ("even", "normal") or covered.max() < 0.985


def assert_cannot_tell(found, reason):
    assert found[NUMBERS].isna().all(axis=None)
    assert found.reason.str.contains(f"^cannot tell: .*{reason}").all(), found.reason.ips


def test_an_arm_that_was_never_logged_has_no_value(frame):
    for policy in (7, {0: 0.999, 7: 0.001}, lambda row: 7 * row.user, 7 * frame.user):
        assert_cannot_tell(rl.evaluate(frame, policy), "'7', which was never logged")


def test_a_handful_of_rows_is_not_enough(frame):
    assert_cannot_tell(rl.evaluate(frame[:15], 0), "effective sample size")
    assert_cannot_tell(rl.evaluate(frame, np.zeros(len(frame))), "effective sample size is 0")


def test_a_deterministic_log_tells_only_of_itself():
    steps = rl.trace(rl.BernoulliBandit(means=[0.5, 0.7]), rl.UCB(), steps=2000, rng=0)
    log = rl.read_log(steps.assign(probability=1))
    for policy in (0, 1, "uniform"):
        assert_cannot_tell(rl.evaluate(log, policy), "mean weight")
    assert rl.evaluate(log, np.ones(len(log))).value.ips == pytest.approx(steps.reward.mean())


def test_wrong_probabilities_are_noticed_and_rounded_ones_are_not(frame):
    assert_cannot_tell(rl.evaluate(frame.assign(probability=0.1), "uniform"), "probabilities are wrong")
    rounded = rl.evaluate(frame.assign(probability=0.333), "uniform")
    assert rounded.value.snips == pytest.approx(frame.reward.mean())


def test_rows_without_a_chance_widen_the_interval_and_then_end_it(frame):
    sound = rl.evaluate(frame, "uniform")
    few = rl.evaluate(frame.assign(every_arm_had_a_chance=frame.index >= 3), "uniform")
    np.testing.assert_allclose(few.high - sound.high, 3 * (2 / 3) / len(frame))
    many = frame.assign(every_arm_had_a_chance=frame.index >= 30)
    assert_cannot_tell(rl.evaluate(many, "uniform"), "not every arm had a chance")


def test_revenue_with_no_sale_has_no_upper_limit():
    zeros = pd.DataFrame({"arm": ["a", "b"] * 1000, "reward": 0.0, "probability": 0.5})
    one_sells = zeros.assign(reward=[0, 20, 0, 0] * 500)
    for log in (zeros, zeros.astype({"reward": int}), one_sells):
        found = rl.evaluate(log, "a")
        assert found[NUMBERS].to_numpy().tolist() == [[0, 0, np.inf]] * 3
        assert "reward_range" in found.reason.ips
    assert rl.evaluate(one_sells, "b", against="a").low.ips == -np.inf
    limit = pytest.approx(-np.log(0.025) / 1000, rel=0.01)
    for booleans in (False, "no"):
        assert rl.evaluate(zeros.assign(reward=booleans), "a").high.ips == limit
    assert rl.evaluate(zeros, "a", reward_range=(0, 400)).high.ips / 400 == limit


@pytest.fixture(scope="module")
def changed():
    """ "b" gives way to "c" halfway, and "a" always has probability 0.5."""
    rng, rival = np.random.default_rng(0), np.repeat(["b", "c"], 1000)
    arm = np.where(rng.random(2000) < 0.5, "a", rival)
    offered = [("a", each) for each in rival]
    return pd.DataFrame(
        {"arm": arm, "reward": rng.random(2000) < 0.3, "probability": 0.5, "offered": offered}
    )


def test_an_arm_that_always_had_a_chance_is_valued_whatever_became_of_others(changed):
    expected = rl.evaluate(changed.drop(columns="offered"), "a")
    for policy in ("a", lambda row: "a", ["a"] * 2000, np.eye(3)[[0] * 2000]):
        pd.testing.assert_frame_equal(
            rl.evaluate(changed.assign(every_arm_had_a_chance=False), policy), expected
        )
    assert rl.evaluate(changed, np.repeat(["b", "c"], 1000)).reason.ips == ""


def test_an_added_or_retired_arm_is_valued_for_its_own_period(changed):
    for arm, rows in (("b", changed[:1000]), ("c", changed[1000:])):
        for against in (None, "a"):
            found, alone = (rl.evaluate(each, arm, against=against) for each in (changed, rows))
            np.testing.assert_allclose(found[NUMBERS][:2], alone[NUMBERS][:2])
            assert "only the 1,000 rows" in found.reason.ips
    assert_cannot_tell(rl.evaluate(changed, "b", against="c"), "not every arm had a chance")
    # Shuffled, it is a log in which only some users could get "b".
    assert_cannot_tell(rl.evaluate(changed.sample(frac=1, random_state=0), "b"), "not every arm had a chance")


def test_a_difference_is_paired(frame):
    first, second = {0: 0.5, 1: 0.5}, {0: 0.5, 1: 0.45, 2: 0.05}
    found, one, other = (
        rl.evaluate(frame, first, against=second),
        *(rl.evaluate(frame, each) for each in (first, second)),
    )
    np.testing.assert_allclose(found.value, one.value - other.value)
    assert (found.high - found.low < (one.high - one.low) / 3).all()
    mirrored = rl.evaluate(frame, second, against=first)
    np.testing.assert_allclose(found[NUMBERS], -mirrored[["value", "high", "low"]])
    assert not rl.evaluate(frame, 0, against=0)[NUMBERS].any(axis=None)
    assert_cannot_tell(rl.evaluate(frame, 0, against=7), "never logged")


@pytest.mark.parametrize("name", ["even", "heavy", "revenue"])
def test_the_interval_of_a_difference_covers_the_truth(name):
    rng, means, covered = np.random.default_rng(0), np.atleast_2d(REGIMES[name]["means"]).mean(axis=0), []
    for _ in range(200):
        rows = drawn(rng, **REGIMES[name])
        log = rl.Log(tuple("abcd"[: len(means)]), rows["arm"], rows["reward"], rows["probability"])
        found = rl.evaluate(log, "a", against="b")
        covered.append((found.low <= means[0] - means[1]) & (means[0] - means[1] <= found.high))
    assert np.mean(covered, axis=0).min() > 0.91


def test_a_log_is_uniform_only_if_the_user_says_so():
    bare = pd.DataFrame({"arm": ["a", "b"] * 100, "reward": [1, 0, 0, 0] * 50})
    with pytest.raises(rl.InputError, match="assume_uniform"):
        rl.evaluate(bare, "a")
    assert rl.evaluate(bare, "a", assume_uniform=True).value.ips == 0.5
    bare.loc[200] = "end", 0
    with pytest.raises(rl.InputError, match="cannot be uniform: arm 'end'"):
        rl.evaluate(bare, "a", assume_uniform=True)


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ({0: 0.5, 1: 0.4}, {}, "sum to 0.9"),
        ({0: 50, 1: 50}, {}, "for 50%, write 0.5"),
        ({0: 0.5, "0": 0.5}, {}, "twice"),
        (None, {}, "must give an arm"),
        (rl.UCB(), {}, "use replay"),
        ([0.5, 0.5], {}, "300 rows and 3 arms"),
        (np.ones(300, int), {}, "arms or probabilities"),
        (np.full(300, np.nan), {}, r"policy\[0\]"),
        (np.ones((300, 3)), {}, "sums to 3"),
        (lambda row: 0.5, {}, "position 0, policy must give an arm"),
        (lambda row: row.usr, {}, "did you mean 'user'"),
        (0, {"level": 95}, "write 0.95"),
        (0, {"level": 1}, "below 1"),
        (0, {"reward_range": (0, 0.5)}, "widen it"),
        (0, {"predictions": {0: 1}}, "nothing for arm '1'"),
        (0, {"predictions": np.ones(300)}, "has shape"),
    ],
)
def test_bad_input_is_named(frame, policy, options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.evaluate(frame, policy, **options)
