"""Ways to choose an action from scores, shared by bandit and tabular rules."""

from __future__ import annotations

from math import inf
from typing import Any, Literal, TypeAlias

from regretless.base.errors import InputError
from regretless.primitives import Number, Stream, Table, where
from regretless.primitives.leaders import leader_of, takes_formulas
from regretless.primitives.numbers import larger, word
from regretless.rules.turn import AllActions, Turn

Scores: TypeAlias = Any
"""Anything with a length that an action can index, such as a table or one state's row."""
Ties: TypeAlias = Literal["random", "first"]

NAN_SCORE = "a score is NaN; look for 0 / 0, 0 * inf, or the log or root of a negative number"


def highest(scores: Scores, turn: Turn) -> float:
    """Return the highest score on offer."""
    top = -inf
    for action in range(len(scores)):
        top = larger(top, where(turn.offers(action), scores[action], -inf))
    return top


def leads(scores: Scores, action: int, top: Number, turn: Turn) -> Number:
    """Tell whether an action is on offer and none beats it. None beats NaN."""
    return turn.offers(action) & (not scores[action] < top)


@takes_formulas
def argmax(scores: Scores, turn: Turn, rng: Stream, random_ties: bool = True) -> int:
    """Return the action on offer with the highest score; among equals, a random one or else the first."""
    found = leader_of(scores) if isinstance(turn.menu, AllActions) else None
    if found is None:
        stored = scores  # naming a formula works it out, here once for both passes
        return with_score(stored, highest(stored, turn), turn, rng, random_ties)
    leader, top, rival = found
    if rival < top < inf:
        return int(leader)
    stored = scores
    return with_score(stored, top if top < inf else highest(stored, turn), turn, rng, random_ties)


def with_score(scores: Scores, top: Number, turn: Turn, rng: Stream, random_ties: bool) -> int:
    """Return an action on offer whose score is the highest one."""
    # One sum counts the leaders in its low half and, if there is just one, names it in its high half.
    tally = 0
    for action in range(len(scores)):
        tally += where(leads(scores, action, top, turn), (action << 32) + 1, 0)
    leaders, choice = word(tally), min(word(tally >> 32), len(scores) - 1)
    if leaders > 1:
        choice = nth_leader(scores, top, turn, rng.integer(leaders) if random_ties else 0)
    return int(choice)


def nth_leader(scores: Scores, top: Number, turn: Turn, to_skip: Number) -> Number:
    """Return one of several actions that none beats, counted from 0."""
    choice, passed, has_nan = 0, 0, False
    for action in range(len(scores)):
        leading = leads(scores, action, top, turn)
        passed += leading
        choice += passed <= to_skip
        has_nan |= leading & (scores[action] != scores[action])
    if has_nan:
        raise InputError(NAN_SCORE)
    return min(choice, len(scores) - 1)


def explores(epsilon: Number, rng: Stream) -> Number:
    """Return true with probability epsilon. At 0, nothing is drawn."""
    return epsilon > 0 and rng.fraction() < epsilon


@takes_formulas
def epsilon_greedy(scores: Scores, epsilon: Number, turn: Turn, rng: Stream, random_ties: bool = True) -> int:
    """With probability epsilon return any action on offer, the best included; otherwise the best."""
    if explores(epsilon, rng):
        return turn.menu.any_action(rng)
    return argmax(scores, turn, rng, random_ties)


def epsilon_greedy_chances(
    scores: Scores, epsilon: Number, turn: Turn, chances: Table, random_ties: bool = True
) -> None:
    """Write the probability with which `epsilon_greedy` returns each action."""
    top, leaders = highest(scores, turn), 0
    for action in range(len(scores)):
        if turn.offers(action) and scores[action] != scores[action]:
            raise InputError(NAN_SCORE)
        chances[action] = leads(scores, action, top, turn) and (random_ties or leaders == 0)
        leaders += chances[action] > 0
    chances[:] = turn.on_offer(epsilon / turn.menu.count() + (1 - epsilon) * chances / leaders, 0.0)
