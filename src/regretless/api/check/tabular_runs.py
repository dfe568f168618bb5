"""The checks of a tabular rule that watch whole runs of it, as plain Python."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regretless.base.seeds import Seeder
from regretless.primitives import Number, Stream
from regretless.primitives.records import with_fields
from regretless.problems.mdp.model import MDP

STATES, ACTIONS, STEPS = 3, 3, 120


@dataclass(frozen=True)
class LoggedStream(Stream):
    """A stream that lists what it is asked for."""

    requests: list[Any] = field(default_factory=list)

    def integer(self, count: Number) -> Number:
        self.requests.append(count)
        return super().integer(count)

    def next_word(self) -> Number:
        self.requests.append(None)
        return super().next_word()


def ring(barred: int) -> MDP:
    """Return a small problem whose steps all cost, with some actions that no state offers before the rest."""
    rows = [
        (state, barred + action, (state + action) % STATES, 1.0, -1.0 - action / 2, state == action == 2)
        for state in range(STATES)
        for action in range(ACTIONS)
    ]
    return MDP.from_table(rows, actions=barred + ACTIONS, time_limit=10)


def played(loop: Any, spy: Any = None) -> Iterator[tuple[Any, Any, list[Any]]]:
    """Yield each step of a run, with the rule and all that it has asked of its stream."""
    streams = Seeder.allocate(0).start(0)
    streams = replace(streams, rule=(logged := LoggedStream(streams.rule.state)))
    loop.start(streams)
    for _ in range(STEPS):
        rule = loop.rule_now() if spy is None else spy(loop.rule_now())
        step = loop.play(rule, streams)
        yield step, rule, logged.requests
        if step.ended:
            loop.next_episode(streams.problem)


def first_change_by_barring(plain: Any, barred: Any) -> str:
    """Say where a run on `ring(1)` first differs from one on `ring(0)`, for as long as they draw alike."""
    for number, runs in enumerate(zip(played(plain), played(barred), strict=True), 1):
        (step, rule, requests), (other, _, other_requests) = runs
        if requests != other_requests:
            break
        if step.action + 1 != other.action:
            return f"chooses another action at step {number}"
        before, after = (
            rule.score(loop.learned.memory, each.state, each.action)
            for loop, each in ((plain, step), (barred, other))
        )
        if not np.isclose(before, after, rtol=1e-9, atol=0):
            return f"learns {after:.6g} in place of {before:.6g} at step {number}"
    return ""


def learns_from_an_action_not_taken(loop: Any) -> bool:
    """Tell whether `learn` asks `choose` for the next action at each step, which is then drawn anew."""
    asked: list[tuple[int, int]] = []

    class Spy(type(loop.rule)):  # type: ignore[misc]
        def learn(self, memory: Any, step: Any, rng: Stream) -> Any:
            asked.clear()
            return super().learn(memory, step, rng)

        def choose(self, memory: Any, turn: Any, rng: Stream) -> Any:
            asked.append((turn.state, action := super().choose(memory, turn, rng)))
            return action

    def spy(rule: Any) -> Any:
        object.__setattr__(copy := with_fields(rule, {}), "__class__", Spy)
        return copy

    expected, is_missed = None, False
    for step, _, _ in played(loop, spy):
        is_missed |= expected not in (None, step.action)
        if not step.ended and [state for state, _ in asked] != [step.next_state]:
            return False
        expected = None if step.ended else asked[0][1]
    return is_missed
