"""Plays one episode of a policy in plain Python, for an animation."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.base.seeds import Seed, integer_seed, plain_streams
from regretless.primitives.records import at_time
from regretless.problems.environments.compiled import CompiledEnvironment
from regretless.problems.mdp.model import MDP

Moves: TypeAlias = Iterator[tuple[Any, float, bool]]
"""The first state and then each next one, with the reward that led to it and whether it is the last."""

STEP_LIMIT = 1000


class Episode(NamedTuple):
    """The states passed, and each step's reward."""

    states: NDArray[Any]
    rewards: Floats
    cut: bool

    @classmethod
    def of(cls, moves: Moves, limit: int) -> Episode:
        """Follow some moves until they terminate, or for at most this many steps."""
        states, rewards, terminated = [], [], False
        for state, reward, terminated in itertools.islice(moves, limit + 1):
            states.append(state)
            rewards.append(reward)
            if terminated:
                break
        return cls(np.array(states), np.array(rewards[1:]), not terminated)


def in_mdp(problem: MDP, policies: Iterable[NDArray[Any]], rng: Seed) -> Episode:
    """Play an MDP, which pays its mean rewards. States are numbers.

    policies: for each step, an action for each state or a table of weights.
    """
    random = np.random.default_rng(integer_seed(rng))

    def drawn(weights: Floats) -> int:
        return int(random.choice(len(weights), p=weights / weights.sum()))

    def moves() -> Moves:
        yield (state := drawn(problem.start)), 0.0, False
        for policy in policies:
            pair = state * problem.actions + (policy[state] if policy.ndim == 1 else drawn(policy[state]))
            first, end = problem.offsets[pair : pair + 2]
            outcome = first + drawn(problem.probability[first:end])
            yield (state := problem.next_state[outcome]), problem.reward[outcome], problem.terminated[outcome]

    return Episode.of(moves(), problem.time_limit or max(STEP_LIMIT // 5, problem.states))


def in_environment(problem: Any, policy: Callable[[Any], Any], rng: Seed) -> Episode:
    """Play an `Environment`, or one of Gymnasium's. States are rows of parts."""
    play = own_moves if isinstance(problem, CompiledEnvironment) else gymnasium_moves
    return Episode.of(play(problem, policy, rng), problem.time_limit or STEP_LIMIT)


def own_moves(problem: CompiledEnvironment, policy: Callable[[Any], Any], rng: Seed) -> Moves:
    """Call an environment's `start` and `step`."""
    environment, stream = at_time(problem.environment.lowered(), 1), plain_streams(rng)[0].problem
    state, reward, terminated = environment.start(stream), 0.0, False
    while True:
        yield np.array(state, float).ravel(), reward, terminated
        state, reward, terminated = environment.step(state, policy(state), stream)


def gymnasium_moves(problem: Any, policy: Callable[[Any], Any], rng: Seed) -> Moves:
    """Step a Gymnasium environment, until it truncates."""
    seed = {"seed": integer_seed(rng)} if problem.takes_seed else {}
    (observation, _), truncated = problem.environment.reset(**seed), False
    yield problem.point_of(observation), 0.0, False
    while not truncated:
        observation, reward, terminated, truncated, _ = problem.environment.step(policy(observation))
        yield problem.point_of(observation), reward, terminated
