"""Ways to choose an action from scores, shared by bandit and tabular rules."""

from __future__ import annotations

from math import inf
from typing import Any, Literal, TypeAlias

from regretless.primitives import Number, Stream, any_lane, where
from regretless.primitives.numbers import larger
from regretless.rules.turn import Turn

Scores: TypeAlias = Any
"""Anything with a length that an action can index: a table, or one state's row."""
Ties: TypeAlias = Literal["random", "first"]


def highest(scores: Scores, turn: Turn) -> Number:
    """Return the highest score on offer."""
    top = -inf
    for action in range(len(scores)):
        top = larger(top, where(turn.offers(action), scores[action], -inf))
    return top


def leads(scores: Scores, action: int, top: Number, turn: Turn) -> Number:
    """Tell whether an action is on offer and none beats it. Even among NaNs, one action does."""
    return turn.offers(action) & (not scores[action] < top)


def argmax(scores: Scores, turn: Turn, rng: Stream, random_ties: bool = True) -> Number:
    """Return the action on offer with the highest score; among equals, a random one or else the first."""
    top = highest(scores, turn)
    # One sum counts the leaders in its low half and, if there is just one, names it in its high half.
    tally = 0
    for action in range(len(scores)):
        tally = where(leads(scores, action, top, turn), tally + ((action << 32) + 1), tally)
    leaders = tally & 0xFFFFFFFF
    choice = where(leaders == 1, tally >> 32, 0)
    tied = (leaders > 1) & rng.active
    if any_lane(tied):
        to_skip = rng.only(tied).integer(leaders) if random_ties else 0
        for action in range(len(scores)):
            leading = leads(scores, action, top, turn)
            choice = where(leading & (to_skip == 0), action, choice)
            to_skip -= leading
    return choice


def exploration(epsilon: Number, turn: Turn, rng: Stream) -> tuple[Number, Number]:
    """Return whether to explore, which happens with probability epsilon, and with which action."""
    explore, anything = False, 0
    if any_lane(epsilon > 0):
        explore = (epsilon > 0) & rng.only(epsilon > 0).chance(epsilon)
        anything = turn.menu.any_action(rng.only(explore))
    return explore, anything


def epsilon_greedy(
    scores: Scores, epsilon: Number, turn: Turn, rng: Stream, random_ties: bool = True
) -> Number:
    """With probability epsilon return any action on offer, the best included; otherwise the best."""
    explore, anything = exploration(epsilon, turn, rng)
    return where(explore, anything, argmax(scores, turn, rng.only(not explore), random_ties))


def epsilon_greedy_chances(
    scores: Scores, epsilon: Number, turn: Turn, chances: Scores, random_ties: bool = True
) -> None:
    """Write the probability with which `epsilon_greedy` returns each action."""
    top = highest(scores, turn)
    leaders = 0
    for action in range(len(scores)):
        leading = leads(scores, action, top, turn) & (random_ties | (leaders == 0))
        chances[action] = leading
        leaders += leading
    floor = epsilon / turn.menu.count()
    for action in range(len(scores)):
        chances[action] = where(turn.offers(action), floor + (1 - epsilon) * chances[action] / leaders, 0.0)
