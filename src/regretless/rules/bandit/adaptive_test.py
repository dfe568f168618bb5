"""An experiment that reaches its verdict soon, and loses little on the way."""

from dataclasses import dataclass
from math import inf
from typing import Annotated

from regretless.base.fields import Real
from regretless.base.memory import TableSpec
from regretless.experiments import running
from regretless.primitives import Memory, Number, Stream, where
from regretless.rules.bandit.normal_posterior import NormalThompson
from regretless.rules.selection import argmax
from regretless.rules.turn import Turn

EVERY_ARM = 0.02
"""The share of the traffic that is spread over all the arms, so that a beaten one can come back."""


@dataclass(frozen=True)
class AdaptiveTest(NormalThompson):
    """Drop each arm once the verdict's test has beaten it. Among the rest, mix an even split with Thompson's.

        p(a) = even / m + (1 - even)·P(a has the highest draw),    for the m arms that are not beaten

    An even split settles an experiment soonest, but pays for every loser to the end. Thompson sampling pays
    least, but starves the arms that it must beat. The draws are those of `GaussianThompson`, so rewards can
    be clicks or revenue.

    even: the share of the traffic that is split evenly.
    confidence: that at which an arm is beaten. Give the one that you will ask `winner` for.
    prior_mean, prior_count: as in `GaussianThompson`. They affect the draws, and never the test.

    Beside that, 2% of the traffic goes to all the arms alike. An arm stays beaten only while the arm that
    beat it is on offer. The rule keeps sums for each pair of arms, so it suits dozens of them at most.

    >>> import regretless as rl
    >>> steps = rl.trace(rl.BernoulliBandit(means=[0.1, 0.9]), rl.AdaptiveTest(), steps=200, rng=0)
    >>> bool(steps.arm[100:].mean() > 0.9)
    True

    Even-Dar, Mannor and Mansour (2006), Action Elimination and Stopping Conditions for the Multi-Armed Bandit
    and Reinforcement Learning Problems, for dropping arms.
    """

    even: Annotated[float, Real(0, 1)] = 0.6
    confidence: Annotated[float, Real(0.5, 1 - 1e-12)] = 0.95

    def tables(self) -> dict[str, TableSpec]:
        return super().tables() | running.running_tables()

    def choose(self, memory: Memory, turn: Turn, rng: Stream) -> Number:
        if rng.chance(EVERY_ARM):
            return turn.menu.any_action(rng)
        scores = self.draw_means(memory, rng)
        if rng.chance(self.even):
            scores[:] = 0.0
        for rival in range(len(scores)):
            scores[:] = where(memory.wins[rival] & turn.offers(rival), -inf, scores)
        return argmax(scores, turn, rng)

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        if running.is_due(memory, turn.step):
            running.compare(memory, memory.wins, self.confidence)

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        running.count_reward(memory, arm, reward)
        super().learn(memory, arm, reward)
