"""What `record` adds to an episodic result, and runs that last for a number of steps."""

from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
from mdp_support import dense
from support import TARGETS, assert_near, assert_same_bits

import regretless as rl

MAZE = rl.Maze.from_text("S..#\n.#.H\n...G", slip=0.3, step_reward=-0.125, time_limit=12)
UP_AT_4 = {"state": 4, "action": 0}


@dataclass(frozen=True)
class Rightward(rl.Measure):
    better = "higher"

    def value(self, step):
        return step.action == 1


EVERYTHING = ["regret", "value_error", "start_error", UP_AT_4, Rightward()]


def by_hand(steps, rule):
    """Return a trace with each recorded measure after each step."""
    onward, reward = dense(MAZE)
    values, gaps, acting = np.zeros(12), [], MAZE.legal.any(axis=1)
    for _ in range(MAZE.time_limit):
        q = np.where(MAZE.legal, reward + onward @ values, -np.inf)
        values = np.where(acting, q.max(axis=1), 0)
        gaps.insert(0, values[:, None] - q)
    truth, learned, errors = rl.solve(MAZE, rule.discount).values, np.zeros(12), []
    for step in steps.itertuples():
        learned[step.state] = step.value_after
        errors.append(learned - truth)
    return steps.assign(
        regret=np.array(gaps)[steps.step - 1, steps.state, steps.action],
        value_error=np.sqrt(np.mean(np.square(errors)[:, acting], axis=1)),
        start_error=np.square(errors)[:, 0],
        takes_action=1.0 * (steps.state == 4) * (steps.action == 0),
        rightward=1.0 * (steps.action == 1),
    )


@pytest.mark.parametrize("target", TARGETS)
def test_each_curve_by_episode_is_what_the_trace_shows(target):
    rule = rl.QLearning(0.5, 0.5, 0.9)
    episodes = by_hand(rl.trace(MAZE, rule, episodes=30, rng=3), rule).groupby("episode")
    result = rl.simulate(MAZE, rule, episodes=30, runs=1, record=EVERYTHING, rng=3, target=target)
    curves, summary = result.curves(), result.summary().iloc[0]
    expected = {
        "regret": episodes.regret.sum().cumsum(),
        "value_error": episodes.value_error.last(),
        "start_error": episodes.start_error.last(),
        "takes_action": episodes.takes_action.max(),
        "rightward": episodes.rightward.sum(),
    }
    for name, curve in expected.items():
        np.testing.assert_allclose(curves[name], curve, atol=1e-9, err_msg=name)
    assert episodes.takes_action.sum().max() > 1
    assert summary.average_value_error == pytest.approx(expected["value_error"].mean())
    final = result.summary(["value_error", "start_error", "regret"]).iloc[0]
    for name in ("value_error", "start_error", "regret"):
        assert final[name] == pytest.approx(expected[name].iloc[-1])


@pytest.mark.parametrize("target", TARGETS)
def test_each_curve_by_step_is_what_the_trace_shows(target):
    rule = rl.QLearning(0.5, rl.Decay(0.9, rate=0.9), 0.9)
    steps = by_hand(rl.trace(MAZE, rule, steps=200, rng=3), rule)
    result = rl.simulate(MAZE, rule, steps=200, runs=1, record=EVERYTHING, rng=3, target=target)
    assert steps.iloc[:, :13].equals(rl.trace(MAZE, rule, episodes=200, rng=3).head(200))
    sums = {"total_reward": steps.reward, "episodes": steps.terminated, "regret": steps.regret}
    expected = {name: steps[name] for name in ("reward", "value_error", "takes_action")}
    for name, curve in (expected | {name: each.cumsum() for name, each in sums.items()}).items():
        np.testing.assert_allclose(result.curves()[name], curve, atol=1e-9, err_msg=name)
    assert result.summary().cut.iloc[0] == steps.cut.sum() > 0


@pytest.mark.parametrize("unit", ["episodes", "steps"])
def test_points_cover_several_and_runs_on_lanes_do_not_mix(unit):
    options = {unit: 50, "runs": 34, "record": EVERYTHING, "rng": 0}
    every = rl.simulate(MAZE, rl.QLearning(), **options, target="scalar").curves()
    few = rl.simulate(MAZE, rl.QLearning(), **options, points=6, spacing="log").curves()
    ends = few[unit[:-1]].to_numpy()
    np.testing.assert_allclose(few.regret, every.regret[ends - 1])
    np.testing.assert_allclose(
        few.value_error, [part.mean() for part in np.split(every.value_error.values, ends[:-1])]
    )


def test_regret_is_on_average_the_reward_that_was_lost():
    result = rl.simulate(MAZE, rl.Sarsa(), episodes=20, runs=4000, record="regret", rng=0)
    summary, best = result.summary().iloc[0], rl.solve(MAZE, horizon=12).start_value
    assert_near(20 * (best - summary.reward), 20 * summary.reward_se, summary.regret)
    assert result.ranked_by == "regret"


def test_a_sweep_is_ranked_by_its_average_error():
    rules = rl.sweep(rl.NStepTDPrediction, step_size=0.4, discount=1, n=[1, 4, 64])
    walk = rl.random_walk(19, left_reward=-1)
    result = rl.simulate(walk, rules, episodes=10, record="value_error", rank_by="average_value_error", rng=0)
    ranking = result.ranking()
    assert ranking.index.tolist() == [str(rules[place]) for place in (1, 0, 2)]  # as in figure 7.2
    assert "RMS error" in result.plot_sweep().get_ylabel()


def test_steps_are_ranked_by_episodes_where_every_step_costs_the_same():
    assert rl.simulate(rl.windy_grid(), rl.Sarsa(), steps=100, runs=8, rng=0).ranked_by == "episodes"


def test_a_stepped_environment_takes_a_budget_of_steps():
    game = gymnasium.make("Blackjack-v1")
    result = rl.simulate(game, rl.QLearning(), steps=50, runs=1, rng=0)
    assert (
        result.summary().episodes.iloc[0] == rl.trace(game, rl.QLearning(), steps=50, rng=0).terminated.sum()
    )


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (rl.blocking_maze(20), {"steps": 60}),
        (rl.short_corridor(time_limit=9), {"episodes": 5, "record": "value_error"}),
        (MAZE, {"steps": 20, "record": EVERYTHING[:4]}),
    ],
    ids=["moving walls", "states that look alike", "records"],
)
def test_a_saved_result_comes_back_and_can_be_run_again(problem, options, tmp_path):
    result = rl.simulate(problem, [rl.QLearning(), rl.QLearning(0.5)], runs=8, rng=0, **options)
    loaded = rl.load(result.save(tmp_path / "result.zip"))
    assert loaded.problem == problem
    assert_same_bits(loaded, result)
    assert loaded.ranking().equals(result.ranking())
    more = rl.simulate(problem, loaded.rules, **loaded._calls()[0] | {"first_run": 8})
    assert rl.combine([loaded, more]).runs == 16


def simulate(problem=MAZE, rule=None, **options):
    return rl.simulate(problem, rule or rl.QLearning(), episodes=2, runs=4, **options)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: simulate(record="value_eror"), "value_error"),
        (lambda: simulate(record={"state": 0}), "is written"),
        (lambda: simulate(record={"state": 0, "action": 0}), r"offers only \[1, 2\]"),
        (lambda: simulate(record=[UP_AT_4, UP_AT_4]), "one action"),
        (lambda: simulate(rank_by="regret"), r'record=\["regret"\]'),
        (lambda: simulate().plot("value_error"), r'record=\["value_error"\]'),
        (lambda: simulate().ranking("average_value_error"), r'record=\["value_error"\]'),
        (lambda: simulate(rule=rl.PSRL(), record="value_error"), "needs the rule's discount"),
        (lambda: simulate(rl.gridworld(), rl.TDPrediction(discount=1), record="start_error"), "unbounded"),
        (lambda: simulate(rl.blocking_maze(), record="regret"), "no one model"),
        (lambda: simulate(gymnasium.make("Blackjack-v1"), record="regret"), "no one model"),
        (lambda: simulate(rl.short_corridor(), record="regret"), "tells all states apart"),
        (lambda: simulate(rl.short_corridor(), record={"state": 1, "action": 0}), "looks like another"),
        (lambda: simulate(rl.dyna_maze(), rl.PSRL()), "has no time limit"),
        (lambda: simulate(rl.river_swim(10_000), rl.PSRL()), "operations after each episode"),
        (lambda: rl.TabularAgent(rl.UCBVI(), 2, 2), "has no time limit"),
        (lambda: simulate(rule=rl.UCBVI()), "set reward_range="),
        (
            lambda: simulate(gymnasium.make("Blackjack-v1"), rl.MonteCarlo(exploring_starts=True)),
            "only be reset",
        ),
        (
            lambda: simulate(rl.river_swim(2), rl.OffPolicyMonteCarloPrediction(behaviour=[0, 1])),
            "action 1 in state 0, and behaviour never does",
        ),
    ],
    ids=range(19),
)
def test_what_cannot_be_done_is_refused(attempt, message):
    with pytest.raises(rl.InputError, match=message):
        attempt()
