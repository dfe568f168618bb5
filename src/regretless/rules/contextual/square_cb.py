"""Inverse gap weighting."""

from dataclasses import dataclass

from regretless.base.fields import Positive
from regretless.primitives import Memory, Number, Stream, Table, sqrt, total, where
from regretless.rules.contextual.linear import LinearRule
from regretless.rules.contextual.regression import reciprocal
from regretless.rules.selection import highest
from regretless.rules.turn import Turn
from regretless.rules.weighted import draw_action


@dataclass(frozen=True)
class SquareCB(LinearRule):
    """Pull each arm with a probability that falls as its predicted reward falls behind the best.

        p(a) = 1/(K + γ·gap(a)),    gap(a) = max θ(b)·x - θ(a)·x,    γ = gamma·sqrt(K·t)/σ

    K counts the arms on offer, and σ is the standard deviation of the rewards. The best arms share what is
    left. Every arm keeps a chance, and it is known exactly, so the logs can value other policies.

    gamma: higher is greedier.
    ridge, standardise, intercept, discount: see `LinearRule`.

    The paper fixes γ from the horizon; here it grows with time, since a live agent has none, and is divided
    by σ, so that the rewards' scale does not matter. The regression is that of `LinUCB`. Where rewards are
    rare and large, each prediction gets that rule's allowance for them, or an unlucky best arm would be
    starved.

    >>> import regretless as rl
    >>> problem = rl.LinearBandit(weights=[[1.0], [-1.0]], sd=0.1)
    >>> bool(rl.trace(problem, rl.SquareCB(), steps=100, rng=0).optimal[50:].mean() > 0.8)
    True

    Foster and Rakhlin (2020), Beyond UCB: Optimal and Efficient Contextual Bandits with Regression Oracles.
    """

    gamma: Positive = 4.0

    def chances(self, memory: Memory, turn: Turn, chances: Table) -> bool:
        self.assess(memory, turn)
        chances[:] = memory.mean + self.allowance(memory, turn)
        gaps, arms = turn.on_offer(highest(chances, turn) - chances, -1.0), turn.menu.count()
        gamma = self.gamma * sqrt(arms * self.age(turn.step)) * reciprocal(self.deviation(memory))
        others = where(gaps > 0, 1 / (arms + gamma * gaps), 0.0)
        chances[:] = where(gaps == 0, (1 - total(others)) / total(gaps == 0), others)
        return True

    def choose(self, memory: Memory, turn: Turn, rng: Stream) -> Number:
        self.chances(memory, turn, memory.score)
        return draw_action(memory.score, turn, rng)
