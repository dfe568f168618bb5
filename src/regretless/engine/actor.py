"""A rule with its memory, as the engine and a live agent drive it through states."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from regretless.base.storage import Storage
from regretless.engine.learner import checked_choice
from regretless.engine.representation import Weights, basis_of
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.numbers import word
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.transition import StateTurn, Transition, plain

MOST_ACTIONS = 2**31 - 1
NOT_ON_OFFER = "the rule chose an action that its state does not offer; ask turn.offers(action)"


@dataclass(frozen=True)
class Actor:
    """Asks a rule, whose schedules are set, for its actions."""

    rule: TabularRule
    learned: Storage | Weights
    rng: Stream
    settled: Table
    """One cell: 1 more than the action that `step.next_action` gave, or 0. None if the rule never asks."""
    supervised: bool
    """Whether the rule is a user's, whose choices are checked, and which may not look ahead."""

    def choose(self, turn: StateTurn) -> Number:
        """Ask the rule for an action."""
        action = self.rule.choose(self.learned.memory, turn, self.rng)
        return (
            checked_choice(action, turn, turn.menus.actions, NOT_ON_OFFER)
            if self.supervised
            else plain(action)
        )

    def settle_on(self, turn: StateTurn) -> Number:
        """Return the action that will be taken next, choosing it if that has not been done."""
        if not self.supervised or self.settled[0] == 0:  # our own rules ask once
            self.settled[0] = self.choose(turn) + 1
        return self.settled_action()

    def settled_action(self) -> Number:
        """Return the action that was settled on, or 0 if there is none."""
        return word(max(self.settled[0], 1) - 1) & MOST_ACTIONS

    def act(self, turn: StateTurn) -> Number:
        """Return the action to take now."""
        if self.settled is None:
            return self.choose(turn)
        if not self.supervised:
            return self.choose(turn) if turn.step == 1 else self.settled_action()
        action = self.settled_action() if (turn.step > 1) & (self.settled[0] > 0) else self.choose(turn)
        self.settled[0] = 0
        return action

    def transition(
        self,
        turn: StateTurn,
        action: Number,
        reward: Number,
        state: Number,
        terminated: Number,
        ended: Number,
    ) -> Transition:
        """Describe what an action led to."""
        basis = basis_of(self.learned)
        return Transition(
            turn, plain(action), reward, plain(state), bool(terminated), bool(ended), basis, self
        )


def may_look_ahead(rule: TabularRule) -> bool:
    """Tell whether a rule may ask for `step.next_action`."""
    return rule.looks_ahead or not rule.is_built_in()


def read_state(
    rule: TabularRule, memory: Memory, menus: Any, state: int, limit: int, episode: int
) -> tuple[Number, Table]:
    """Return a state's value and the score of each action on offer, as of an episode."""
    turn = StateTurn.of(menus, state, 1, limit, episode)
    scores = np.zeros(menus.actions)
    for action in range(menus.actions):
        if turn.offers(action):
            scores[action] = rule.score(memory, turn.state, action)
    return rule.value(memory, turn), scores
