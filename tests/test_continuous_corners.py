"""Features and continuous states, mixed with masks, globals, saving and whole-table code."""

import pickle
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
from support import TARGETS, defined

import regretless as rl

LIMIT = 0.5


class Climb(rl.Environment):
    """Action 1 pays most, and is on offer only below the limit. Nothing is on offer near the top."""

    def start(self, rng):
        return 0, rng.uniform(0, 0.8)

    def offers(self, state, action):
        return state[1] < (LIMIT if action == 1 else 0.9)

    def step(self, state, action, rng):
        return (1 - state[0], rng.uniform(0, 0.8)), 1.0 + action, False


CLIMB = Climb(states=(2, rl.Interval(0, 1)), actions=2, time_limit=20)
RULE = rl.QLearning(step_size=0.2, discount=0, epsilon=0.5)


def climbed(problem=CLIMB):
    return rl.simulate(problem, RULE, episodes=100, runs=2, rng=0)


def rule_with(expression):
    """A rule whose weights are 1, 2, 4, 8 and 16, and which notes what an expression makes of them."""
    source = f"""
class Reads(rl.ActionValueRule):
    def tables(self):
        return {{**super().tables(), "v": rl.per_state(2.0 ** np.arange(5)), "found": rl.per_run()}}

    def learn(self, memory, step, rng):
        v, q = memory.v, memory.q
        memory.found = {expression}
"""
    return defined("import regretless as rl" + source, "Reads")(features=np.arange(25.0).reshape(5, 5))


@pytest.mark.parametrize("target", TARGETS)
def test_functions_of_a_whole_table_read_its_weights(target):
    terms = "v.sum() + 3 * v.mean() + 5 * v.std() + 7 * sum(v) + v.max() + v @ v + np.median(v) + v.prod()"
    terms += " + np.sort(v).sum() + np.linalg.norm(v) + max(v) + q.shape[1]"
    result = rl.simulate(rl.random_walk(), rule_with(terms), episodes=1, runs=2, rng=0, target=target)
    assert result.table("found") == pytest.approx(
        eval(terms, {"np": np, "v": 2.0 ** np.arange(5), "q": np.zeros((1, result.problem.actions))})
    )


@pytest.mark.parametrize(
    "expression",
    ["len(v)", "q.shape[0]", "v.size", "v.argmax()", "np.argmin(v)", "sum(s for s, _ in enumerate(v))"],
)
@pytest.mark.parametrize("target", ["lanes", "python"])
def test_weights_are_not_counted_as_states(expression, target):
    with pytest.raises(rl.InputError, match="count weights and not states"):
        rl.simulate(rl.random_walk(), rule_with(expression), episodes=1, runs=2, target=target)


def test_a_state_with_no_action_is_worth_nothing():
    assert climbed().values(states=[(0, 0.2), (0, 0.7), (0, 0.95)]) == pytest.approx([2, 1, 0], abs=0.05)


def test_a_result_does_not_follow_a_changed_global(monkeypatch):
    result = climbed()
    monkeypatch.setitem(globals(), "LIMIT", 0.1)
    with pytest.raises(rl.InputError, match="changed since the runs"):
        result.policy(states=[(0, 0.2)])
    monkeypatch.undo()
    assert result.policy(states=[(0, 0.2)]) == [1]


class Bounded(rl.QLearning):
    def score(self, memory, state, action):
        return min(memory.q[state, action], 10 * LIMIT)


def test_a_greedy_policy_keeps_the_globals_that_its_rule_read(monkeypatch):
    rule = Bounded(step_size=0.2, discount=0, epsilon=0.5)
    policy = rl.simulate(CLIMB, rule, episodes=100, runs=2, rng=0).greedy_policy()
    monkeypatch.setitem(globals(), "LIMIT", 0.01)
    assert policy((0, 0.005)) == 1


def test_a_loaded_result_that_lacks_its_code_has_a_report(tmp_path):
    climbed().save(tmp_path / "climb.zip")
    rl.load(tmp_path / "climb.zip").report(tmp_path / "report.html")
    assert "QLearning" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_pickled_greedy_policy_takes_tuples_of_arrays():
    policy = climbed().greedy_policy()
    assert policy((0, 0.2)) == 1
    copy = pickle.loads(pickle.dumps(policy))
    assert [copy((0, np.array([x], np.float32))) for x in (0.2, 0.7)] == [1, 0]
    maze = rl.simulate(rl.Maze.from_text("S.G"), rl.QLearning(), episodes=50, runs=1, rng=0)
    assert pickle.loads(pickle.dumps(maze.greedy_policy()))(0) == maze.policy()[0]


class Masked(gymnasium.Env):
    """Action 1 pays most, and its mask allows it only below a half."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1), gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        x = self.np_random.random(1, np.float32)
        return x, {"action_mask": np.array([1, x[0] < 0.5], np.int8)}

    def step(self, action):
        x, info = self.reset()
        return x, action - 2.0, False, True, info


def test_a_result_names_no_action_that_a_mask_may_bar(tmp_path):
    result = climbed(Masked())
    result.save(tmp_path / "masked.zip")
    for each in (result, rl.load(tmp_path / "masked.zip")):
        for read in (each.values, each.policy):
            with pytest.raises(rl.InputError, match="masks have barred"):
                read(states=[0.9])
        with pytest.raises(rl.InputError, match="give mask="):
            each.greedy_policy()([0.9])
        assert each.greedy_policy()([0.9], [1, 0]) == 0
        each.report(tmp_path / "report.html")


def test_an_agent_names_no_action_that_a_mask_may_bar():
    agent = rl.TabularAgent(rl.QLearning(step_size=1), rl.Interval(0, 1), 2, rng=0)
    assert agent.policy([0.9]) == [0]
    agent.select(0.9, mask=[1, 0])
    agent.update(-1, 0.9, terminated=True)
    agent = pickle.loads(pickle.dumps(agent))
    for read in (agent.values, agent.policy):
        with pytest.raises(rl.InputError, match="masks have barred"):
            read([0.9])
    assert agent.action_values([0.9]).tolist() == [[-1, 0]]


@dataclass(frozen=True)
class Prices(rl.Environment):
    def start(self, rng):
        return 0.1, 0.5, 0.9

    def step(self, state, action, rng):
        first, *rest = state
        *_, last = rest
        return (rest[0], last, first), first, False


@pytest.mark.parametrize("target", ["python", "scalar"])
def test_each_part_has_its_own_columns_in_a_trace(target):
    problem = Prices(states=(rl.Interval(0, 1),) * 3, actions=1, names=("price", "next_price", "reward"))
    steps = rl.trace(problem, RULE, steps=9, rng=0, target=target)
    now, after = ["price", "state_next_price", "state_reward"], ["next_price", "next_state_next_price"]
    assert steps.loc[0, now + after].tolist() == [0.1, 0.5, 0.9, 0.5, 0.9]
    result = rl.simulate(problem, RULE, steps=300, runs=1, rng=0)
    assert result.values(states=steps[:3]) == pytest.approx([0.1, 0.5, 0.9], abs=0.01)
