"""Environments that are written in Python: the built-in ones against Gymnasium's, and a user's own."""

import pickle
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import assert_near, assert_same_bits

import regretless as rl


@dataclass(frozen=True)
class Stock(rl.Environment):
    """Order up to the shelf's room, then meet a demand of 0 to 3."""

    price: float = 3.0

    def start(self, rng):
        return 0

    def offers(self, state, action):
        return state + action < self.states

    def step(self, state, action, rng):
        sold = min(state + action, rng.integers(4))
        left = state + action - sold
        return left, self.price * sold - action - 0.25 * left, False


class Walker(rl.Environment):
    """A continuous position with a count of the steps to the left, which may not pass 2."""

    def start(self, rng):
        return rng.uniform(0.2, 0.4), 0

    def offers(self, state, action):
        return action == 1 or state[1] < 2

    def step(self, state, action, rng):
        x, lefts = state
        x = max(x + (0.125 if action == 1 else -0.125), 0.0)
        return (x, lefts + 1 - action), -1.0, x > 1


STOCK = Stock(states=6, actions=4, time_limit=20)
WALKER = Walker(states=(rl.Interval(0, 1), 3), actions=2, names=("x", "lefts"))
CLASSICS = {"MountainCar-v0": rl.mountain_car(), "CartPole-v1": rl.cart_pole(), "Acrobot-v1": rl.acrobot()}


def stock_as_table():
    rows = [
        (state, action, left, 0.25, 3.0 * sold - action - 0.25 * left, False)
        for state in range(6)
        for action in range(min(4, 6 - state))
        for demand in range(4)
        for sold in [min(state + action, demand)]
        for left in [state + action - sold]
    ]
    return rl.MDP.from_table(rows, time_limit=20)


@pytest.mark.parametrize("name", CLASSICS)
def test_each_step_is_gymnasiums(name):
    problem, theirs = CLASSICS[name], gymnasium.make(name).unwrapped
    steps = rl.trace(problem, rl.Sarsa(0.5), steps=300 if name == "CartPole-v1" else 4000, rng=0)
    names = list(problem.names)
    assert steps.terminated.any()
    for _, row in steps[steps.terminated | (steps.index % 17 == 0)].iterrows():
        theirs.reset()
        theirs.state = row[names].to_numpy(float)
        _, reward, terminated, *_ = theirs.step(row.action)
        assert row[[f"next_{part}" for part in names]].tolist() == pytest.approx(theirs.state, abs=1e-9)
        assert (row.reward, row.terminated) == (reward, terminated)
    assert problem.time_limit == {"MountainCar-v0": None}.get(name, gymnasium.spec(name).max_episode_steps)


@pytest.mark.parametrize(("step_size", "early", "error"), [(0.1, 570.6, 0.9), (0.5, 283.3, 0.4)])
def test_sarsa_on_mountain_car_agrees_with_an_independent_loop(step_size, early, error):
    rule = rl.Sarsa(step_size, epsilon=0, discount=1)
    summary = rl.simulate(rl.mountain_car(), rule, episodes=50, runs=64, rng=0).summary().iloc[0]
    assert_near(summary.length, summary.length_se, early, error)


@pytest.mark.parametrize(
    ("name", "rule", "least"),
    [
        ("MountainCar-v0", rl.SarsaLambda(), -160),
        ("MountainCar-v0", rl.ActorCritic(), -160),
        ("CartPole-v1", rl.ActorCritic(), 200),
        ("Acrobot-v1", rl.SarsaLambda(), -250),
    ],
)
def test_default_settings_learn_a_policy_that_plays_in_gymnasium(name, rule, least):
    result = rl.simulate(CLASSICS[name], rule, episodes=500, runs=8, rng=0)
    assert result.curves().reward.tail(100).mean() > least
    policy, theirs, earned = result.greedy_policy(), gymnasium.make(name), 0
    for seed in range(5):
        (observation, _), ended = theirs.reset(seed=seed), False
        while not ended:
            observation, reward, *endings, _ = theirs.step(policy(observation))
            earned, ended = earned + reward / 5, any(endings)
    assert earned > least


def test_differential_sarsa_on_access_control_agrees_with_an_independent_loop():
    rule = rl.DifferentialSarsa(0.01, epsilon=0.1, average_step_size=0.01)
    result = rl.simulate(rl.access_control(), rule, steps=1_000_000, runs=8, points=2, rng=0)
    late = result.curves().iloc[1]
    assert_near(late.reward, late.reward_se, 2.639, 0.001)
    assert (result.ranked_by, list(result.summary())) == ("reward", ["reward", "reward_se"])
    assert result.table("average_reward") == pytest.approx(2.639, abs=0.3)
    assert result.policy(states=[(0, 3), (1, 0), (1, 3), (8, 1)]).tolist() == [0, 0, 1, 1]
    with pytest.raises(rl.InputError, match="has no episodes; give steps"):
        rl.simulate(rl.access_control(), rule, episodes=10)


def test_a_users_environment_has_the_values_of_its_table():
    rule = rl.QLearning(rl.PowerDecay(0.5, power=0.6), epsilon=0.5, discount=0.8)
    result, exact = rl.simulate(STOCK, rule, episodes=3000, runs=16, rng=0), rl.solve(stock_as_table(), 0.8)
    assert result.values() == pytest.approx(exact.values, rel=0.02)
    assert result.policy().tolist() == exact.policy.tolist()
    assert result.targets == {str(rule): "lanes"}


@pytest.mark.parametrize("problem", [STOCK, WALKER], ids=["counts", "intervals"])
@pytest.mark.usefixtures("all_lanes")
def test_every_target_gives_the_same_bits_and_a_trace_is_run_0(problem):
    lanes, scalar, plain = (
        rl.simulate(problem, rl.Sarsa(), episodes=3, runs=18, rng=1, target=target)
        for target in ("lanes", "scalar", "python")
    )
    assert_same_bits(lanes, scalar)
    assert_same_bits(lanes, plain)
    steps = rl.trace(problem, rl.Sarsa(), episodes=3, rng=1)
    assert steps.reward.sum() / 3 == pytest.approx(lanes.totals().reward[0])


def test_a_trace_is_labelled_by_the_parts_and_keeps_to_the_offers():
    steps = rl.trace(WALKER, rl.QLearning(epsilon=1), episodes=20, rng=0)
    assert list(steps)[:9] == [
        "episode",
        "step",
        "x",
        "lefts",
        "action",
        "reward",
        "next_x",
        "next_lefts",
        "terminated",
    ]
    assert steps.lefts.dtype == int
    assert steps.next_lefts.max() == 2
    result = rl.simulate(WALKER, rl.Sarsa(), episodes=5, runs=4, rng=0)
    assert np.isinf(result.action_values(states=[(0.5, 1), (0.5, 2)])).tolist() == [
        [False, False],
        [True, False],
    ]


def test_steps_without_a_time_limit_are_never_cut_and_schedules_run_by_step_if_there_are_no_episodes():
    assert (
        rl.simulate(Stock(states=6, actions=4), rl.Sarsa(), steps=25_000, runs=4).summary().cut.iloc[0] == 0
    )
    rule = rl.QLearning(rl.PowerDecay(1), discount=0)
    steps = rl.trace(Stock(states=6, actions=4, continuing=True), rule, steps=20, rng=0)
    assert (steps.q_after - steps.q_before).tolist() == pytest.approx(steps.td_error / steps.step)


@dataclass(frozen=True)
class Faulty(rl.Environment):
    x: float = 0.5
    count: float = 1.0
    reward: float = 0.0

    def start(self, rng):
        return 0.0, 0

    def step(self, state, action, rng):
        if state[1] == 0:
            return (0.0, 1), 0.0, False
        return (np.sqrt(self.x), self.count), np.log(1 + self.reward), False


@pytest.mark.parametrize("target", ["lanes", "python"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"x": 4}, "state_0 is NaN or out of range; it must be a number from 0 to 1"),
        ({"x": -1}, "state_0 is NaN"),
        ({"count": 3}, "state_1 .* a whole number from 0 to 2"),
        ({"count": 0.5}, "state_1 .* a whole number"),
        ({"reward": -1}, "reward that is NaN or infinite"),
    ],
)
def test_a_bad_state_or_reward_names_the_step(fault, message, target):
    problem = Faulty(states=(rl.Interval(0, 1), 3), actions=2, **fault)
    with pytest.raises(rl.InputError, match=f"step 2 of episode 1: Faulty.step returned a .*{message}"):
        rl.simulate(problem, rl.Sarsa(), episodes=1, runs=4, target=target)


class GymStyle(Stock):
    def step(self, state, action, rng):
        return state, 0.0, False, False


class Stuck(Stock):
    def offers(self, state, action):
        return state == 0 and action == 3


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Stock(states=(0.0, 1.0), actions=2), "a count, such as 21, or an Interval"),
        (lambda: Stock(states=(2, 2), actions=2, names=["a"]), "one for each of 2 parts"),
        (lambda: Stock(states=2, actions=2, time_limit=5, continuing=True), "leave time_limit out"),
        (lambda: rl.Interval(1, 1), "low must be below high"),
        (lambda: rl.simulate(Stock, rl.Sarsa(), episodes=1), "call it with its settings"),
        (
            lambda: rl.trace(GymStyle(states=6, actions=4), rl.Sarsa(), steps=1),
            r"must return \(state, reward, terminated\)",
        ),
        (
            lambda: rl.trace(Walker(states=rl.Interval(0, 1), actions=1), rl.Sarsa(), steps=1),
            "start must return one number",
        ),
        (lambda: rl.trace(Stuck(states=6, actions=4), rl.Sarsa(), steps=50, rng=0), "allows no action"),
        (
            lambda: rl.simulate(WALKER, rl.Sarsa(), episodes=1, runs=4).values(),
            r"give states=, a list with \(x, lefts\)",
        ),
        (
            lambda: rl.simulate(WALKER, rl.Sarsa(), episodes=1, runs=4).greedy_policy()([0.5]),
            "a number for each of x, lefts",
        ),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises(rl.InputError, match=message):
        attempt()


class MyQ(rl.TabularRule):
    def choose(self, memory, turn, rng):
        return np.argmax(memory.q[turn.state])

    def learn(self, memory, step, rng):
        target = step.reward + step.ahead(np.max(memory.q[step.next_state]))
        memory.q[step.state][step.action] += 0.5 * (target - memory.q[step.state][step.action])


@pytest.mark.parametrize(
    ("problem", "states"),
    [(STOCK, [0, 3]), (rl.mountain_car(time_limit=30), [(-0.5, 0.0), (-0.45, 0.01)])],
    ids=["own", "built_in"],
)
def test_a_result_is_saved_and_combined(problem, states, tmp_path):
    rules = {"ours": rl.Sarsa(), "mine": MyQ(features=rl.Bins(3))}
    result = rl.simulate(problem, rules, episodes=5, runs=8, rng=0)
    loaded = rl.load(rl.load(result.save(tmp_path / "a.zip")).save(tmp_path / "b.zip"))
    assert_same_bits(result, loaded)
    assert repr(loaded) == repr(result)
    assert loaded.table("q", "mine").tolist() == result.table("q", "mine").tolist()
    for rule in rules:
        assert (
            loaded.action_values(rule, 1, states=states).tolist()
            == result.action_values(rule, 1, states=states).tolist()
        )
    more = rl.simulate(problem, rules, episodes=5, runs=8, rng=0, first_run=8)
    assert rl.combine([loaded, more]).runs == 16
    assert pickle.loads(pickle.dumps(result._job)).problem == result.problem


def test_a_study_sweeps_an_environments_settings():
    problems = rl.sweep(Stock, states=6, actions=4, time_limit=20, price=[0.5, 3])
    cheap, dear = rl.simulate(problems, rl.Sarsa(), episodes=50, runs=8, rng=0).values()
    assert cheap.summary().reward.iloc[0] < 0 < dear.summary().reward.iloc[0]


@pytest.mark.filterwarnings("ignore:.*(infinity|render modes)")
@pytest.mark.parametrize("problem", [WALKER, rl.cart_pole(), rl.access_control()], ids=str)
def test_to_gymnasium_passes_gymnasiums_own_checks_and_can_be_stepped(problem):
    check_env(environment := rl.to_gymnasium(problem, time_limit=20), skip_render_check=True)
    unbounded = isinstance(problem, rl.cart_pole)
    rule = rl.Sarsa(features=rl.Bins(2, ranges=[(-1, 1)] * 4) if unbounded else None)
    assert 5 < rl.simulate(environment, rule, episodes=3, runs=2, rng=0).summary().length.iloc[0] <= 20


def test_a_gymnasium_box_is_stepped_with_features():
    with pytest.raises(rl.InputError, match=r"state_1, state_3; .*ranges=\[None, \(low, high\), None"):
        rl.simulate(gymnasium.make("CartPole-v1"), rl.Sarsa(), episodes=1)
    tiles = rl.Tiles(ranges=[(-2.4, 2.4), (-3, 3), (-0.21, 0.21), (-3.5, 3.5)])
    result = rl.simulate(
        gymnasium.make("CartPole-v1"), rl.ActorCritic(features=tiles), episodes=120, runs=2, rng=0
    )
    ours = rl.simulate(rl.cart_pole(), rl.ActorCritic(), episodes=120, runs=32, rng=0).totals().length
    assert_near(result.summary().length.iloc[0], ours.std() / np.sqrt(2), ours.mean())
    assert result.greedy_policy()(np.zeros(4, np.float32), mask=[0, 1]) == 1


@pytest.mark.parametrize("rule", [rl.SarsaLambda(), MyQ()], ids=str)
def test_an_agent_on_continuous_states_repeats_run_0_through_pickles(rule):
    steps = rl.trace(WALKER, rule, episodes=4, rng=3)
    agent = rl.TabularAgent(rule, WALKER.states, 2, rng=3)
    for row in steps.itertuples():
        assert agent.select((row.x, row.lefts), [row.lefts < 2, 1]) == row.action
        agent = pickle.loads(pickle.dumps(agent)) if row.Index % 10 == 5 else agent
        agent.update(row.reward, (row.next_x, row.next_lefts), row.terminated, mask=[row.next_lefts < 2, 1])
    result, states = rl.simulate(WALKER, rule, episodes=4, runs=1, rng=3), [(0.3, 0), (0.9, 1)]
    assert agent.action_values(states) == pytest.approx(result.action_values(states=states))


def test_an_agent_takes_a_gymnasium_space():
    environment = gymnasium.make("MountainCar-v0")
    agent = rl.TabularAgent(rl.Sarsa(0.5), environment.observation_space, environment.action_space.n, rng=0)
    first, _ = environment.reset(seed=0)
    action = agent.select(first)
    agent.update(-1, environment.step(action)[0])
    assert agent.action_values([first])[0, action] == -0.5
    with pytest.raises(rl.InputError, match="the last update led to"):
        agent.select(first)


@dataclass(frozen=True)
class Toll(rl.Environment):
    """Action 0 costs 2, action 1 costs 1, and action 2 is never on offer."""

    ends: bool = False

    def start(self, rng):
        return 0

    def offers(self, state, action):
        return action < 2

    def step(self, state, action, rng):
        return 0, action - 2.0, self.ends


@pytest.mark.parametrize(("weighting", "fading"), [(None, 1), ("discounted", 0.5)])
def test_with_no_episodes_an_actor_critic_keeps_learning(weighting, fading):
    rule = rl.ActorCritic(discount=0.5, weighting=weighting)
    steps = rl.trace(Toll(states=1, actions=3, continuing=True), rule, steps=50, rng=0)
    agent, preferences = rl.TabularAgent(rule, 1, 3, continuing=True, rng=0), np.zeros(2)
    for t, row in enumerate(steps.itertuples()):
        chances = np.exp(preferences) / np.exp(preferences).sum()
        preferences += 0.1 * fading**t * row.td_error * (np.eye(2)[row.action] - chances)
        assert row.preference_after == pytest.approx(preferences[row.action])
        agent.update(agent.select(0, [1, 1, 0]) - 2.0, 0, mask=[1, 1, 0])
    assert agent.action_values()[0, :2] == pytest.approx(preferences)


@pytest.mark.parametrize("target", ["lanes", "python"])
def test_a_continuing_problem_may_not_end_an_episode(target):
    problem = Toll(states=1, actions=3, continuing=True, ends=True)
    with pytest.raises(
        rl.InputError, match=r"Toll\.step ended an episode, and a continuing problem has none"
    ):
        rl.simulate(problem, rl.DifferentialSarsa(), steps=5, runs=4, target=target)


def test_in_gymnasium_an_action_that_is_not_on_offer_does_not_dodge_costs():
    environment = rl.to_gymnasium(Toll(states=1, actions=3))
    environment.reset(seed=0)
    assert [environment.step(action)[1] for action in range(3)] == [-2, -1, -2]


def test_a_greedy_policy_takes_the_coordinates_of_a_state():
    result = rl.simulate(rl.blackjack(), rl.QLearning(), episodes=20_000, runs=1, rng=0)
    policy = result.greedy_policy()
    assert (policy((20, 10, 0)), policy((12, 7, 1))) == (0, 1)  # stick and hit, as in the book's figure 5.2
    assert result.values(states=[(20, 10, 0)]) == result.values()[result.problem.state_of((20, 10, 0))]


class Misprint(rl.ActionValueRule):
    def learn(self, memory, step, rng):
        memory.q[step.state, step.action] += np.log(step.reward)


def test_a_rule_can_be_checked_on_a_problem_with_no_episodes():
    problem = Toll(states=1, actions=3, continuing=True)
    with pytest.raises(rl.InputError, match=r"no finite number in memory\.q at step 1"):
        rl.check_rule(Misprint(), problem)


def test_a_misspelt_weighting_is_refused():
    with pytest.raises(rl.InputError, match="weighting cannot be 'equall'"):
        rl.ActorCritic(weighting="equall")
