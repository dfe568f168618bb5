"""Tabular rules driven from the user's own loop."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from mdp_support import tabular
from support import every, name_of

import regretless as rl

MAZE = rl.Maze.from_text("S..#\n.#.H\n...G", slip=0.3, step_reward=-0.125, time_limit=12)


@pytest.mark.parametrize("cls", every(rl.TabularRule), ids=name_of)
def test_it_chooses_and_learns_as_in_a_simulation_even_across_pickles(cls):
    steps = rl.trace(MAZE, tabular(cls), episodes=10, rng=4)
    agent = rl.TabularAgent(tabular(cls), MAZE.states, MAZE.actions, rng=4, time_limit=MAZE.time_limit)
    agent._legal[MAZE.legal.any(axis=1)] = MAZE.legal[
        MAZE.legal.any(axis=1)
    ]  # a planner looks at unvisited states too
    for step in steps.itertuples():
        assert agent.select(step.state, MAZE.legal[step.state]) == step.action
        if step.Index % 25 == 0:
            agent = copy.deepcopy(pickle.loads(pickle.dumps(agent)))
        agent.update(step.reward, step.next_state, step.terminated, step.cut, MAZE.legal[step.next_state])
        assert agent.values()[step.state] == step.value_after


def test_a_refused_call_changes_nothing():
    agent = rl.TabularAgent(rl.Sarsa(step_size=1), states=3, actions=2, rng=0)
    with pytest.raises(rl.InputError, match=r"call select\(\) before"):
        agent.update(1, 0)
    agent.select(0, mask=[0, 1])
    before = pickle.dumps(agent)
    for attempt, message in [
        (lambda: agent.select(0), "no outcome yet"),
        (lambda: agent.update(np.nan, 1), "reward must be a finite number"),
        (lambda: agent.update(1, -1), "next_state must be a whole number from 0 to 2"),
        (lambda: agent.update(1, 1, mask=[0, 0]), "at least one of them 1"),
    ]:
        with pytest.raises(rl.InputError, match=message):
            attempt()
    assert pickle.dumps(agent) == before
    agent.update(5, 1)
    with pytest.raises(rl.InputError, match="last update led to 1"):
        agent.select(2)
    with pytest.raises(rl.InputError, match="pass it to update"):
        agent.select(1, mask=[1, 0])
    assert agent.action_values()[0].tolist() == [-np.inf, 5]


def test_each_kind_of_rule_is_sent_to_its_own_agent():
    with pytest.raises(rl.InputError, match="TabularAgent"):
        rl.Agent(rl.Sarsa(), arms=2)
    with pytest.raises(rl.InputError, match="a bandit rule takes Agent"):
        rl.TabularAgent(rl.UCB(), 2, 2)


def test_agents_that_were_pickled_in_the_first_format_go_on_as_they_would_have():
    """The file holds agents within an episode, and the values that their own release then reached."""
    stored = pickle.loads((Path(__file__).parent / "data" / "tabular-agents-format-1.pickle").read_bytes())
    for agent, state, expected in stored:
        for step in range(12):
            state = (state + 1 + agent.select(state)) % 4
            agent.update(float(state), state, terminated=step == 7)
        assert agent.values() == pytest.approx(expected), agent
