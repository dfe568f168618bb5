"""The episodic engine and its results: limits, environments, users' rules and bad input."""

from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit
from matplotlib.figure import Figure
from support import TARGETS, assert_near, assert_same_bits

import regretless as rl
from regretless.results import report

MAZE = rl.three_by_three_maze()


@pytest.mark.parametrize("runs", [1, 17, 2001])
def test_the_bits_do_not_depend_on_threads_or_target(runs):
    first, second = (
        rl.simulate(MAZE, rl.Sarsa(), episodes=50, runs=runs, rng=0, **options)
        for options in ({"workers": 1, "target": "lanes"}, {"workers": 3, "target": "scalar"})
    )
    assert_same_bits(first, second)


def test_long_curves_are_binned_and_still_add_up():
    chain = rl.Maze.from_text("S.G")
    short, long = (rl.simulate(chain, rl.Sarsa(), episodes=n, runs=40, rng=0) for n in (9999, 25_001))
    assert long.curves().episode.tolist() == [*range(3, 25_001, 3), 25_001]
    np.testing.assert_allclose(
        long.curves().length[:3333], short.curves().length.to_numpy().reshape(-1, 3).mean(axis=1)
    )
    assert long.summary().length.iloc[0] * 25_001 == pytest.approx(long.curves().steps.iloc[-1])
    assert long.summary().reward.iloc[0] == 1


def test_an_episode_that_would_never_end_is_cut_and_the_result_says_so():
    stubborn = rl.QLearning(epsilon=0, ties="first")
    result = rl.simulate(MAZE, stubborn, episodes=3, runs=4, rng=0)
    assert result.summary()[["length", "cut"]].iloc[0].tolist() == [10_000, 1]
    assert "12 of 12 episodes were cut" in repr(result)
    assert "4 of 4 runs never met a reward" in repr(result)
    assert result.path().cut
    assert result.optimality(discount=0.9).gap.iloc[0] == pytest.approx(0.729)


class Counter(gymnasium.Env):
    """Count from 5 to 8. Only one action is legal at a time, and it differs."""

    observation_space = gymnasium.spaces.Discrete(4, start=5)
    action_space = gymnasium.spaces.Discrete(2, start=-1)

    def observe(self):
        return {"action_mask": np.eye(2, dtype=np.int8)[self.count % 2]}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 5
        return self.count, self.observe()

    def step(self, action):
        if action != self.count % 2 - 1:
            raise KeyError("illegal")
        self.count += 1
        return self.count, -1, self.count == 8, self.count == 8, self.observe()


@pytest.mark.parametrize("target", [None, "python"])
def test_a_users_environment_is_stepped_with_its_masks_and_offsets(target):
    result = rl.simulate(Counter(), rl.QLearning(1, 0.5, 1), episodes=10, runs=3, target=target)
    assert result.values().tolist()[:3] == [-3, -2, -1]
    assert result.policy().tolist()[:3] == [1, 0, 1]
    assert result.summary().cut.iloc[0] == 0


def test_an_environments_error_comes_through():
    unmasked = Counter()
    unmasked.observe = dict
    with pytest.raises(KeyError, match="illegal"):
        rl.simulate(unmasked, rl.QLearning(), episodes=50, runs=3, rng=0)
    with pytest.raises(KeyError, match="illegal"):
        rl.trace(unmasked, rl.QLearning(), episodes=50, rng=0)


class HomeMade(gymnasium.Env):
    """Two steps to the end, each of which pays 1."""

    observation_space = gymnasium.spaces.Discrete(3)
    action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, stepped=lambda at: (at, np.array([1.0]), at == 2, False, None), first=(0, None)):
        self.stepped, self.first = stepped, first

    def reset(self):
        self.at = 0
        return self.first

    def step(self, action):
        self.at += 1
        return self.stepped(self.at)


class Seeded(HomeMade):
    def reset(self, seed=None, options=None):
        return super().reset()


def test_a_home_made_environment_runs():
    result = rl.simulate(HomeMade(), rl.QLearning(1, 0, 1), episodes=3, runs=2)
    assert result.values().tolist() == [2, 1, 0]
    assert "takes no seed" in repr(result)


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        (HomeMade(lambda at: (at, 1, True, {})), "terminated, truncated, info"),
        (TimeLimit(Seeded(lambda at: (at, 1, True, {})), 5), "terminated, truncated, info"),
        (TimeLimit(HomeMade(), 5), "seed=None, options=None"),
        (HomeMade(first=0), r"must return \(observation, info\)"),
        (HomeMade(first=("home", {})), "'home', which is outside its space"),
        (HomeMade(first=(0.5, {})), "outside its space"),
        (HomeMade(first=((0, 1), {})), "outside its space"),
        (HomeMade(lambda at: (at, [1, 2], True, False, {})), "a reward of HomeMade must be"),
        (HomeMade(lambda at: (at, None, True, False, {})), "a reward of HomeMade must be"),
        (gymnasium.Env(), "has no action_space"),
        (HomeMade, "instance of gymnasium.Env"),
    ],
    ids=range(11),
)
def test_a_home_made_environments_fault_is_named(environment, message):
    with pytest.raises(rl.InputError, match=message):
        rl.simulate(environment, rl.QLearning(), episodes=1, runs=1)


def test_a_time_limit_above_the_default_holds():
    endless = TimeLimit(TimeLimit(Seeded(lambda at: (0, 1, False, False, {})), 15_000), 20_000)
    assert rl.simulate(endless, rl.QLearning(), episodes=1, runs=1).summary().length.iloc[0] == 15_000


def test_a_wrapped_environment_is_stepped_and_agrees_with_its_model():
    lake = gymnasium.make("FrozenLake-v1", max_episode_steps=10)
    doubled = gymnasium.wrappers.TransformReward(lake, lambda reward: 2 * reward - 1)
    stepped, read = (
        rl.simulate(problem, rl.QLearning(epsilon=1), episodes=20, runs=runs, rng=0)
        for problem, runs in ((doubled, 200), (lake, 20_000))
    )
    assert [*stepped.targets.values(), *read.targets.values()] == ["scalar", "lanes"]
    ours, theirs = stepped.summary().iloc[0], read.summary().iloc[0]
    assert_near(ours.reward, ours.reward_se, 2 * theirs.reward - theirs.length, theirs.length_se)
    assert_near(ours.cut, ours.cut_se, theirs.cut, theirs.cut_se)


def test_blackjack_is_repeatable_and_learns_to_stick_on_20():
    blackjack = gymnasium.make("Blackjack-v1")
    first, second = (
        rl.simulate(blackjack, rl.MonteCarlo(discount=1), episodes=1500, runs=3, rng=0, workers=workers)
        for workers in (1, 3)
    )
    assert_same_bits(first, second)
    assert first.policy()[first.problem.state_of((20, 10, 0))] == 0


@dataclass(frozen=True)
class Textbook(rl.TabularRule):
    step_size: float
    epsilon: float
    discount: float

    def choose(self, memory, turn, rng):
        return rl.epsilon_greedy(memory.q[turn.state], self.epsilon, turn, rng)

    def learn(self, memory, step, rng):
        best = step.ahead(rl.highest(memory.q[step.next_state], step.next_turn))
        error = step.reward + self.discount * best - memory.q[step.state, step.action]
        memory.q[step.state, step.action] += self.step_size * error


def test_a_users_rule_runs_on_lanes():
    mine, ours = (
        rl.simulate(MAZE, {"it": cls(0.1, 0.1, 0.9)}, episodes=20, runs=50, rng=0)
        for cls in (Textbook, rl.QLearning)
    )
    assert_same_bits(mine, ours)
    assert mine.targets == {"it": "lanes"}


class Lawless(Textbook):
    def choose(self, memory, turn, rng):
        return int(self.epsilon)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("action", [0, -1, 4])
def test_an_action_that_is_not_on_offer_is_an_error(action, target):
    with pytest.raises(rl.InputError, match="does not offer"):
        rl.simulate(MAZE, Lawless(0.1, action, 0.9), episodes=1, runs=4, target=target)


def simulate(problem=MAZE, rule=None, **options):
    return rl.simulate(problem, rule or rl.Sarsa(), **{"episodes": 5, "runs": 4} | options)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: simulate(steps=5), "give episodes=.* not both"),
        (lambda: simulate(rule=rl.UCB()), "is a bandit rule"),
        (
            lambda: rl.simulate(rl.GaussianBandit(arms=2), rl.Sarsa(), steps=5),
            "learns in problems with states",
        ),
        (lambda: simulate(rule=rl.Sarsa(initial=[[0, 1]])), r"initial has shape \(1, 2\).*\(9, 4\)"),
        (
            lambda: simulate(rule=rl.TDPrediction(policy=[0] * 9)),
            "action 0 in state 0, where it is not legal",
        ),
        (lambda: simulate(rule=rl.TDPrediction(policy=[1, 2])), "policy has 2 actions"),
        (lambda: simulate(gymnasium.make("CartPole-v1")), "need a finite range"),
        (lambda: simulate(gymnasium.make("Pendulum-v1")), "needs Discrete"),
        (lambda: simulate(Counter(), target="lanes"), "one run at a time"),
        (lambda: simulate(Counter()).optimality(), "has no model"),
        (lambda: simulate(rule=[rl.Sarsa(), rl.QLearning()]).policy(), "name one of them"),
    ],
    ids=range(11),
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises(rl.InputError, match=message):
        attempt()


CURVES = [
    "reward",
    "length",
    "cut",
    "average_reward",
    "steps",
    "value_error",
    "start_error",
    "regret",
    "takes_action",
]


@pytest.mark.parametrize("measure", [*CURVES, "values", "policy", "maze"])
def test_every_plot_renders(measure):
    figure = Figure()
    ax = figure.add_subplot()
    record = ["value_error", "start_error", "regret", {"state": 0, "action": 1}]
    assert simulate(record=record).plot(measure, ax=ax) is ax
    figure.draw_without_rendering()
    assert ax.has_data()


def test_an_animation_ends_on_the_runs_final_values(tmp_path, monkeypatch):
    result = simulate(episodes=4, rng=0)
    result.animate().save(tmp_path / "values.gif")
    assert (tmp_path / "values.gif").read_bytes().startswith(b"GIF")
    monkeypatch.setattr("regretless.results.maze_views.animate_values", lambda maze, frames, titles: frames)
    assert result.animate(run=2)[-1].tolist() == result.values(run=2).tolist()


class Hasty(Textbook):
    def learn(self, memory, step, rng):
        best = np.max(memory.q[step.next_state])
        target = step.reward + rl.where(step.ended, 0.0, self.discount * best)
        memory.q[step.state, step.action] += self.step_size * (target - memory.q[step.state, step.action])


class Heedless(Textbook):
    def learn(self, memory, step, rng):
        memory.q[step.state, step.action] = np.inf * (step.reward * 0)


def test_check_rule_holds_tabular_rules_to_their_contract():
    assert rl.check_rule(Textbook(0.1, 0.1, 0.9)).remarks == ()
    assert rl.check_rule(Hasty(0.1, 0.1, 0.9)).remarks == (
        "It learns -1 for a state worth -10: a time limit is not the end.",
    )
    with pytest.raises(rl.InputError, match=r"Lawless failed at step 1 of episode 1.*does not offer"):
        rl.check_rule(Lawless(0.1, 0, 0.9))
    with pytest.raises(rl.InputError, match=r"no finite number in memory\.q.*0 / 0"):
        rl.check_rule(Heedless(0.1, 0.1, 0.9))


def followed(problem, policy):
    """Return the steps that a policy takes to the end of a maze without chance, or None if it loops."""
    state = problem.start.argmax()
    for step in range(1, problem.states):
        outcome = problem.offsets[4 * state + policy[state]]
        if problem.terminated[outcome]:
            return step
        state = problem.next_state[outcome]
    return None


def test_a_result_tells_what_its_runs_learned():
    result = simulate(rl.cliff(), rl.QLearning(), episodes=200, runs=50, rng=0)
    steps = [followed(result.problem, result.policy(run=run)) for run in range(50)]
    assert steps.count(None) > 25
    assert f"optimal in {2 * steps.count(13)}% and loops in {2 * steps.count(None)}% of 50 runs" in repr(
        result
    )
    assert result.path().cut
    assert "without ending" in result.text()
    for discount in (None, 1):
        assert result.optimality(discount).endless.iloc[0] == steps.count(None) / 50
    assert result.optimality(1).gap.iloc[0] == np.inf


def test_a_loop_that_costs_nothing_is_endless_too():
    stubborn = simulate(rule=rl.QLearning(epsilon=0, ties="first", discount=1), episodes=1)
    assert stubborn.optimality().iloc[0][["gap", "optimal", "endless"]].tolist() == [1, 0, 1]


def test_prediction_rules_are_ranked_by_their_error():
    rules = rl.sweep(rl.TDPrediction, step_size=[0.9, 0.05], discount=1, initial=0.5)
    result = simulate(rl.random_walk(), rules, episodes=100, runs=400, rng=0)
    leader = result.ranking().iloc[0]
    assert leader.name == str(rules[1])
    assert_near(leader.value_error, leader.value_error_se, 0.0357, 0.0002)
    assert_near(leader.fresh, leader.fresh_se, 0.0357, 0.0002)
    assert "is best on RMS error" in result.verdict()
    assert "value_error" in repr(result)
    assert "cannot be ranked" in simulate(Counter(), rl.TDPrediction()).verdict()


def test_a_rule_can_be_named_by_its_class_unless_two_share_it():
    rules = [rl.Sarsa(), rl.QLearning(0.1), rl.QLearning(0.5)]
    result = rl.simulate(MAZE, rules, episodes=5, runs=2, rng=0, target="python")
    assert result.values("Sarsa").tolist() == result.values(str(rules[0])).tolist()
    with pytest.raises(rl.InputError, match="rule cannot be 'QLearning'"):
        result.values("QLearning")


def test_a_uniform_policy_is_spelled_as_for_solve():
    assert rl.TDPrediction(policy="uniform") == rl.TDPrediction()
    with pytest.raises(rl.InputError, match="uniform"):
        rl.TDPrediction(policy="random")


@pytest.mark.parametrize(("time_limit", "notes"), [(None, 1), (10, 0)])
def test_a_result_says_if_no_episode_ended_for_a_rule_that_needs_one(time_limit, notes):
    problem, rules = rl.gridworld(time_limit=time_limit), [rl.MonteCarlo(), rl.QLearning()]
    result = rl.simulate(problem, rules, steps=30, runs=2, rng=0, target="python")
    assert repr(result).count("learns only when an episode ends") == notes


def test_a_shorter_episode_ranks_higher():
    rules = {"wanders": rl.Sarsa(epsilon=1), "learns": rl.Sarsa()}
    assert simulate(rule=rules, episodes=50, runs=200, rng=0).ranking("length").index[0] == "learns"


def test_length_ranks_by_default_only_where_every_episode_earns_the_same():
    assert simulate().ranked_by == "length"
    assert simulate(rank_by="reward").ranked_by == simulate(rl.cliff()).ranked_by == "reward"


@pytest.mark.parametrize(
    "problem", [rl.windy_grid(), rl.MDP.from_gymnasium("FrozenLake-v1", is_slippery=False)], ids=str
)
def test_a_reports_script_repeats_the_result(problem):
    result, namespace = simulate(problem), {}
    exec(report.script(result), namespace)
    assert_same_bits(result, namespace["result"])


def test_means_of_returns_that_were_mostly_cut_get_a_note():
    endless = rl.MDP.from_table([(0, 0, 0, 1, 1, False)], time_limit=10)
    rules = {"means": rl.MonteCarloPrediction(), "steps": rl.MonteCarloPrediction(step_size=0.1)}
    (note,) = rl.simulate(endless, rules, episodes=5, runs=1).notes()
    assert note.startswith("means: most episodes were cut")
