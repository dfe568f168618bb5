"""The record of an episode, for rules that learn only when it ends."""

from typing import Literal, TypeAlias

from regretless.base.memory import TableSpec, per_step
from regretless.primitives import Memory, Number
from regretless.rules.base import Rule
from regretless.rules.tabular.base import cell_of
from regretless.rules.tabular.transition import Transition

Visits: TypeAlias = Literal["first", "every"]


def episode_tables() -> dict[str, TableSpec]:
    """Declare the state, action and gain of each step, by its number less 1."""
    return {"state": per_step(int), "action": per_step(int), "gain": per_step()}


def learns_from_episodes(rule: Rule) -> bool:
    """Tell whether a rule learns only when an episode ends."""
    return episode_tables().keys() <= rule.tables().keys()


def remember(memory: Memory, step: Transition) -> None:
    """Add a step, with its reward as its gain."""
    time = step.turn.step - 1
    memory.state[time], memory.action[time], memory.gain[time] = step.state, step.action, step.reward


def sum_returns(memory: Memory, length: int, discount: float, ahead: Number) -> None:
    """Turn each step's gain into its return, given the value that lies beyond the last step."""
    for time in range(length - 1, -1, -1):
        ahead = memory.gain[time] + discount * ahead
        memory.gain[time] = ahead


def find_first_visits(memory: Memory, length: int) -> None:
    """Note when each state, or each pair, first occurs in the episode."""
    for time in range(length - 1, -1, -1):
        memory.first_time[cell_of(memory.first_time, memory.state[time], memory.action[time])] = time


def keep_first_visits(memory: Memory, length: int) -> Number:
    """Drop the steps whose state, or pair, occurred earlier in the episode. Return how many are left."""
    find_first_visits(memory, length)
    first_time, kept = memory.first_time, 0
    for time in range(length):  # with no `if`, which would often be mispredicted
        state, action = memory.state[time], memory.action[time]
        memory.state[kept], memory.action[kept], memory.gain[kept] = state, action, memory.gain[time]
        kept += first_time[cell_of(first_time, state, action)] == time
    return kept
