"""Contextual problems and rules, against matrix algebra and figures from independent NumPy code."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import assert_near, assert_same_bits, every, name_of

import regretless as rl
from regretless.base.seeds import Seeder
from regretless.engine.learner import Learner
from regretless.rules.turn import AllActions, Turn

TEXTBOOK = {"ridge": 1, "standardise": False, "intercept": False}
RULES = every(rl.ContextualRule)


class Driver:
    """A rule as plain Python, fed by hand."""

    def __init__(self, rule, arms, shape):
        self.learner = Learner.allocate(rule, arms, 1, late=False, context_shape=shape)
        self.rule, self.memory, self.rng = (
            self.learner.rule,
            self.learner.storage.memory,
            Seeder.allocate(0).start(0).rule,
        )
        self.learner.storage.reset(self.rng)

    def turn(self, context):
        pulls = self.memory.pulls
        return Turn(int(pulls.sum()) + 1, 0, AllActions(len(pulls)), context=np.array(context, float))

    def learn(self, context, arm, reward):
        turn = self.turn(context)
        self.learner.pull(arm, turn)
        self.learner.learn(turn.step, arm, reward, turn.features(arm))


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@dataclass(frozen=True)
class Coins(rl.ContextualBandit):
    def draw_context(self, world, step, rng):
        return np.array([1.0, rng.random(), rng.random()])

    def mean_rewards(self, world, x):
        return np.array([0.1 + 0.6 * x[1], 0.1 + 0.6 * x[2], 0.5])

    def reward(self, mean, arm, rng):
        return rng.random() < mean


@pytest.mark.parametrize(
    ("problem", "rule", "regret", "error"),
    [  # from NumPy loops that invert A at each step
        (rl.LinearBandit(10, 5), rl.LinUCB(1, **TEXTBOOK), 189.88, 0.78),
        (rl.LinearBandit(20, 10, shared=True), rl.LinUCB(1, **TEXTBOOK), 48.79, 0.39),
        (Coins(3, 3), rl.LinUCB(1, **TEXTBOOK), 25.07, 0.20),
        (Coins(3, 3), rl.LinearThompson(1, **TEXTBOOK), 52.83, 0.16),
    ],
    ids=str,
)
def test_regret_is_that_of_independent_code(problem, rule, regret, error):
    summary = rl.simulate(problem, rule, steps=1000, runs=1500, rng=0).summary().iloc[0]
    assert_near(summary.regret, summary.regret_se, regret, error)


def test_indices_worked_by_hand():
    driver = Driver(rl.LinUCB(1, **TEXTBOOK), 2, (2,))
    for row in [((1, 0), 0, 0), ((1, 0), 1, 1), ((1, 1), 1, 0), ((0, 1), 0, 1)]:
        driver.learn(*row)
    assert driver.rule.indices(driver.memory, driver.turn((1, 1))) == pytest.approx([1.5, 0.2 + 0.6**0.5])


@pytest.mark.parametrize("settings", [{}, {"discount": 0.97}, {"standardise": False, "ridge": 3}], ids=str)
def test_the_posterior_is_that_of_one_direct_solve(settings):
    arms, features, rng = 3, 4, np.random.default_rng(0)
    driver = Driver(rl.LinUCB(**settings), arms, (features,))
    memory, rule = driver.memory, driver.rule

    def row(arm, x):
        return np.concatenate([np.eye(arms)[arm], np.kron(np.eye(arms)[arm], x)])

    rows, rewards, seen = [], [], []
    for step in range(150):
        context = (rng.uniform(-1, 1, features) if step > 2 else step - 1.0) * np.ones(4) * [
            1,
            0.01,
            9,
            1,
        ] + [5, 0, -40, 0]
        context[3] = step > 70 and context[3] > 0  # a category that appears late
        arm = int(rng.integers(arms))
        rewards.append(context.sum() * arm + rng.normal())
        driver.learn(context, arm, rewards[-1])
        seen.append(rule.limited(memory, context))
        rows.append(row(arm, seen[-1]))
    rows, weights = np.array(rows), settings.get("discount", 1) ** np.arange(149, -1, -1)
    imagined = np.array([row(arm, memory.prior_features) for arm in range(arms)])
    matrix = rows.T * weights @ rows + imagined.T * memory.prior_weight @ imagined
    matrix += np.diag([*[0] * arms, *memory.prior_ridge.ravel()])
    theta = np.linalg.solve(
        matrix, rows.T @ (weights * rewards) + imagined.T @ memory.prior_weight * memory.prior_reward
    )
    for arm in range(arms):
        x = row(arm, seen[-1])
        assert rule.posterior(memory, arm, context) == pytest.approx(
            (x @ theta, x @ np.linalg.solve(matrix, x))
        )
        assert rule.weights(memory, arm) @ [1, *context] == pytest.approx(x @ theta)
    wanted = settings.get("ridge") or features * np.var(seen, axis=0)
    assert (abs(np.log(memory.prior_ridge / wanted)) < np.log(6)).all()


def test_a_long_context_matches_a_direct_solve_too():
    rng, driver = np.random.default_rng(0), Driver(rl.LinUCB(1, **TEXTBOOK), 1, (31,))
    rows, rewards, x = rng.normal(size=(20, 31)), rng.normal(size=20), rng.normal(size=31)
    for row, reward in zip(rows, rewards, strict=True):
        driver.learn(row, 0, reward)
    spread = np.linalg.solve(np.eye(31) + rows.T @ rows, x)
    assert driver.rule.posterior(driver.memory, 0, x) == pytest.approx(
        (spread @ rows.T @ rewards, spread @ x)
    )


@pytest.mark.parametrize("features", [27, 104])
def test_a_long_context_gives_the_same_bits_on_lanes(features):
    problem = rl.LinearBandit(2, features)
    lanes, plain = (
        rl.simulate(problem, rl.LinUCB(1, **TEXTBOOK), steps=4, runs=2, rng=1, target=target)
        for target in ("lanes", "python")
    )
    assert_same_bits(lanes, plain)


def test_the_logistic_update_matches_the_moments_of_bayes_rule():
    driver = Driver(rl.LogisticUCB(ridge=0.5, standardise=False, intercept=False), 1, (1,))
    driver.learn([1], 0, 1.0)
    mass, first, second = (
        integrate.quad(lambda w, n=n: w**n * special.expit(w) * stats.norm.pdf(w, 0, 2**0.5), -30, 30)[0]
        for n in range(3)
    )
    exact = first / mass, second / mass - (first / mass) ** 2
    assert driver.rule.posterior(driver.memory, 0, np.ones(1)) == pytest.approx(exact, rel=0.04)


def test_shared_thompson_draws_one_vector_for_all_arms():
    # Under any one θ, the middle of three arms in a row is never highest.
    driver = Driver(rl.LinearThompson(1, **TEXTBOOK), 3, (3, 2))
    turn = driver.turn([[1, 1], [2, 1], [3, 1]])
    assert {int(driver.rule.choose(driver.memory, turn, driver.rng)) for _ in range(60)} == {0, 2}


def test_square_cb_has_the_papers_chances():
    driver, chances = Driver(rl.SquareCB(2, **TEXTBOOK), 3, (1,)), np.zeros(3)
    for arm, reward in enumerate([0.0, 2.0, 4.0]):
        driver.learn([1], arm, reward)  # so the predictions are 0, 1 and 2
    driver.rule.chances(driver.memory, driver.turn([1]), chances)
    others = 1 / (3 + 2 * 12**0.5 / np.std([0, 2, 4]) * np.array([2, 1]))
    assert chances == pytest.approx([*others, 1 - others.sum()])


@pytest.mark.parametrize("cls", RULES, ids=name_of)
@pytest.mark.parametrize("shared", [False, True])
def test_units_and_origins_change_no_choice(cls, shared):
    def choices(scales, origins, scale, shift):
        rng, driver = np.random.default_rng(0), Driver(cls(), 3, (3, 3) if shared else (3,))
        for _ in range(90):
            x = rng.normal(size=(3, 3)) * [1, 1, 0]
            x[:, 1] = x[:, 1] > 1
            context = (x if shared else x[0]) * scales + origins
            yield (arm := int(driver.rule.choose(driver.memory, driver.turn(context), driver.rng)))
            driver.learn(
                context, arm, shift + scale * special.expit(x[arm * shared, 0] * (arm - 1) + rng.normal())
            )

    rewards = (1, 0) if cls is rl.LogisticUCB else (1e4, 100)
    assert list(choices([1e-6, 7, 1], [0, -1000, 1.7e9], *rewards)) == list(choices(1, 0, 1, 0))


@pytest.mark.parametrize("cls", RULES, ids=name_of)
@pytest.mark.usefixtures("all_lanes")
def test_every_target_gives_the_same_bits(cls):
    problem = rl.LinearBandit(2, 2, clicks=True, shared=cls is rl.LinearThompson, delay=2, batch=3)
    lanes, scalar, plain = (
        rl.simulate(problem, cls(discount=0.9), steps=25, runs=5, rng=1, target=target)
        for target in ("lanes", "scalar", "python")
    )
    assert_same_bits(lanes, scalar)
    assert_same_bits(lanes, plain)


@dataclass(frozen=True)
class Useless(Coins):
    """The context is noise, a timestamp, and a category that is never seen after the first steps."""

    reward_range = (0, 1)

    def draw_context(self, world, step, rng):
        return np.array([rng.normal(), 1.7e9 + step, step < 20 and rng.random() < 0.5])

    def mean_rewards(self, world, x):
        return np.array([0.3, 0.5, 0.4])


@pytest.mark.parametrize("rule", [*(cls() for cls in RULES), rl.LinUCB(1, **TEXTBOOK)], ids=str)
def test_a_useless_context_still_finds_the_best_arm(rule):
    summary = (
        rl.simulate(Useless(3, 3), rule, steps=10_000, runs=64, rng=0).summary(["optimal", "stuck"]).iloc[0]
    )
    assert summary.optimal > 0.7
    assert summary.stuck < 0.05


def test_forgetting_stays_finite_when_a_feature_stops_appearing():
    summary = rl.simulate(Useless(3, 3), rl.LinUCB(discount=0.99), steps=100_000, runs=16, rng=0).summary()
    assert summary.optimal.iloc[0] > 0.45  # by chance, a third


def test_forgetting_follows_drifting_weights():
    problem = rl.DriftingBandit(rl.LinearBandit(3, 3), sd=0.05)
    never, forgetting = (
        rl.simulate(problem, [rl.LinUCB(), rl.LinUCB(discount=0.99)], steps=4000, runs=64, rng=0)
        .summary()
        .regret
    )
    assert forgetting < 0.5 * never


def test_a_late_reward_finds_its_own_context():
    curves = rl.simulate(
        rl.LinearBandit(weights=[[1], [-1]], sd=0, delay=7, batch=5), rl.LinUCB(), steps=300, runs=64, rng=0
    ).curves()
    assert curves.optimal[-50:].mean() > 0.9


def test_a_rule_without_a_context_has_the_regret_of_chance():
    # Each arm's mean is ±x, so half of all pulls lose 2|x|, and E|x| = √(2/π).
    summary = (
        rl.simulate(rl.LinearBandit(weights=[[1], [-1]]), rl.UCB(), steps=100, runs=4000, rng=0)
        .summary(["regret", "wrong"])
        .iloc[0]
    )
    assert_near(summary.regret, summary.regret_se, 100 * (2 / np.pi) ** 0.5)
    assert_near(summary.wrong, summary.wrong_se, 0.5)


@pytest.mark.parametrize("rows", [1, 2, 5, 16, 17, 200])
def test_each_run_meets_every_row_once(rows):
    problem = rl.ClassificationBandit(np.arange(rows + 1)[:, None], np.arange(rows + 1) % 2)
    bandit, met = problem.draw(rng=rows), []
    for _ in range(rows + 1):
        met.append(int(bandit.context[0]))
        assert bandit.pull(1) == met[-1] % 2
    assert sorted(met) == list(range(rows + 1))


def test_every_order_of_the_rows_is_as_likely():
    problem, counts = rl.ClassificationBandit(np.arange(5)[:, None], [0, 1, 0, 1, 0]), np.zeros((5, 5))
    for seed in range(600):
        bandit = problem.draw(rng=seed)
        first = int(bandit.context[0])
        bandit.pull(0)
        counts[first, int(bandit.context[0])] += 1
    assert stats.chisquare(counts[~np.eye(5, dtype=bool)]).pvalue > 1e-3


def test_a_context_that_is_nan_is_refused():
    class Spoiled(Coins):
        def draw_context(self, world, step, rng):
            return np.full(3, np.nan if step == 4 else 1.0)

    with pytest.raises(rl.InputError, match=r"step 4.*NaN"):
        rl.simulate(Spoiled(3, 3), rl.LinUCB(), steps=9, runs=8)


@pytest.mark.parametrize("target", ["lanes", "python"])
def test_a_rule_cannot_change_the_context(target):
    class Careless(rl.LinUCB):
        def choose(self, memory, turn, rng):
            turn.context[0] = 0.0
            return 0

    with pytest.raises((ValueError, rl.CompileError), match="read-only"):
        rl.simulate(rl.LinearBandit(2, 2), Careless(), steps=3, runs=8, target=target)


def test_check_rule_says_when_a_rule_ignores_the_context():
    class Blind(rl.LinUCB):
        def learn(self, memory, arm, reward, features):
            super().learn(memory, arm, reward, 0 * features)

    assert "context tells the best arm" in rl.check_rule(Blind()).remarks[0]


def test_a_trace_shows_the_contexts():
    problem = rl.LinearBandit(weights=[[2, 0], [0, 1]], sd=0)
    steps = rl.trace(problem, rl.LinUCB(), steps=30, rng=0)
    assert steps.reward.tolist() == np.where(steps.arm == 0, 2 * steps.x0, steps.x1).tolist()
    assert dataclasses.replace(problem) == problem


@pytest.mark.parametrize("target", ["lanes", "python"])
@pytest.mark.parametrize(
    ("problem", "method"), [(Coins(3, 4), "draw_context"), (Coins(2, 3), "mean_rewards")]
)
def test_an_array_of_the_wrong_length_is_refused(problem, method, target):
    with pytest.raises(rl.InputError, match=f"{method} must return"):
        rl.simulate(problem, rl.LinUCB(), steps=2, runs=8, target=target)


def test_a_context_may_be_empty_but_a_declared_length_may_not():
    assert rl.simulate(rl.LinearBandit(2, 0), rl.LinUCB(), steps=5, runs=8).summary().regret.iloc[0] == 0
    with pytest.raises(rl.InputError, match="a length in shape"):
        rl.per_arm(shape=0)
