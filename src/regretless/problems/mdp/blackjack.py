"""Blackjack with an infinite deck. Sutton and Barto (2018), Reinforcement Learning, example 5.1."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from regretless.base import checks
from regretless.problems.mdp.layout import Layout
from regretless.problems.mdp.model import MDP, ready_made

STICK, HIT = range(2)
CARDS = {card: 4 / 13 if card == 10 else 1 / 13 for card in range(1, 11)}
"""The chance of each card. An ace is 1."""


class Hand(NamedTuple):
    """A hand's sum, and whether an ace counts 11 in it."""

    total: int = 0
    usable_ace: bool = False

    def plus(self, card: int) -> Hand:
        """Return the hand with one more card."""
        hard = self.total - 10 * self.usable_ace + card
        return Hand(hard + 10, True) if (self.usable_ace or card == 1) and hard <= 11 else Hand(hard, False)


def blackjack(start: Any = None) -> MDP:
    """Stick (action 0) or hit (1) against a dealer who sticks on 17; a win pays 1, and a loss -1.

    A state is (sum, dealer's card, usable ace), with an ace shown as 1. Below 12 the player always hits.
    The last ten states are naturals, in which either action sticks and wins unless the dealer has one too.

    start: the state in which every episode begins, in place of the deal.

    >>> import regretless as rl
    >>> game = blackjack()
    >>> hit_below_20 = game.coordinates[:, 0] < 20
    >>> round(float(rl.solve(game, policy=hit_below_20).values[game.state_of((13, 2, True))]), 3)
    -0.277
    """
    usual = list(itertools.product(range(12, 22), CARDS, (False, True)))
    naturals = [(21, shown, True) for shown in CARDS]
    number = {state: place for place, state in enumerate(usual)}
    rows, deal = [], np.zeros(len(usual) + len(naturals))

    for state, (total, shown, usable_ace) in enumerate(usual):
        for dealer, chance in drawn_to(17, Hand().plus(shown)).items():
            reward = 1 if dealer.total > 21 else np.sign(total - dealer.total)
            rows.append((state, STICK, state, chance, reward, True))
        for card, chance in CARDS.items():
            hand = Hand(total, usable_ace).plus(card)
            bust = hand.total > 21
            after = state if bust else number[hand.total, shown, hand.usable_ace]
            rows.append((state, HIT, after, chance, -1 if bust else 0, bust))

    for state, shown in enumerate(CARDS, len(usual)):
        draw = sum(chance for card, chance in CARDS.items() if {card, shown} == {1, 10})
        for action in (STICK, HIT):
            rows += [(state, action, state, draw, 0, True), (state, action, state, 1 - draw, 1, True)]
        for hand, is_natural, chance in first_hands():
            deal[state if is_natural else number[hand.total, shown, hand.usable_ace]] += chance * CARDS[shown]

    axes = ["Player's sum", "Dealer's card", "Usable ace"]
    layers = ["No usable ace", "Usable ace"]
    layout = Layout(axes, np.array(usual + naturals, np.int64), actions=["stick", "hit"], layers=layers)
    game = ready_made(MDP.from_table(rows, start=deal, name="blackjack"), layout, "blackjack")
    if start is None:
        return game
    first = game.state_of(start)
    problem = MDP.from_table(rows, start=first, name="blackjack")
    return ready_made(problem, layout, "blackjack", start=layout.coordinates[first].tolist())


def blackjack_policy(stick_on: int = 20) -> list[int]:
    """The policy for blackjack that hits until its sum is at least this.

    >>> blackjack_policy(20)[blackjack().state_of((19, 10, False))]
    1
    """
    least = checks.whole("stick_on", stick_on, 12, 21)
    return [HIT if total < least else STICK for total in blackjack().coordinates[:, 0]]


def first_hands() -> Iterator[tuple[Hand, bool, float]]:
    """Yield each hand on which the player first decides, whether it is a natural, and its chance."""
    for first, second in itertools.product(CARDS, repeat=2):
        dealt = Hand().plus(first).plus(second)
        for hand, chance in drawn_to(12, dealt).items():
            yield hand, dealt.total == 21, CARDS[first] * CARDS[second] * chance


@functools.cache
def drawn_to(least: int, hand: Hand) -> dict[Hand, float]:
    """Return the chance of each hand that comes of hitting until the sum is at least this."""
    if hand.total >= least:
        return {hand: 1.0}
    chances: dict[Hand, float] = defaultdict(float)
    for card, chance in CARDS.items():
        for final, later in drawn_to(least, hand.plus(card)).items():
            chances[final] += chance * later
    return chances
