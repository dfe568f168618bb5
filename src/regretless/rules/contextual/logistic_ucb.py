"""Upper confidence bounds on a logistic model."""

from dataclasses import dataclass
from math import pi

from regretless.primitives import Memory, Number, Table, exp, log, sqrt
from regretless.rules.base import Needs
from regretless.rules.contextual.lin_ucb import LinUCB

SUREST = 20.0
"""Log-odds beyond this count as this, so that no weight is 0."""


@dataclass(frozen=True)
class LogisticUCB(LinUCB):
    """LinUCB for clicks and other rewards from 0 to 1: the linear model gives the log-odds.

        P(r = 1) = σ(θ(a)·x),    index(a) = m + α·sqrt(v),    m = θ(a)·x,    v = x'A(a)⁻¹x

    The belief about θ stays normal, with the mean and variance that Bayes' rule gives after each reward:

        κ = 1/sqrt(1 + πv/8),    p = σ(κm),    h = κ²p(1 - p)
        A ← A + x x'·h/(1 - vh),    as if the log-odds had been seen to be m + κ(r - p)/h

    alpha: α. None is as in LinUCB.
    ridge, standardise, intercept, discount: see `LinearRule`. The default ridge is a tenth of that rule's,
        since log-odds range more widely than rewards.

    The defaults depart from the paper as those of `LinUCB` do, for the same reasons. Also, the paper refits θ
    to all the rewards at every step, which takes ever longer. This update takes a fixed time.

    >>> import regretless as rl
    >>> problem = rl.LinearBandit(weights=[[4.0], [-4.0]], clicks=True)
    >>> bool(rl.trace(problem, rl.LogisticUCB(), steps=200, rng=0).optimal[100:].mean() > 0.8)
    True

    Li, Lu and Zhou (2017), Provably Optimal Algorithms for Generalized Linear Contextual Bandits. The
    update is assumed-density filtering, with κ from MacKay (1992), The Evidence
    Framework Applied to Classification Networks.
    """

    largest_reward = 1.0
    offset_variance = 10.0  # as the noise of clicks at 10 % has in log-odds

    def needs(self) -> Needs:
        return Needs(reward_range=(0, 1))

    def observation(
        self, memory: Memory, arm: Number, reward: Number, x: Table, attention: Number
    ) -> tuple[Number, Number]:
        """Return the log-odds as if seen, and their weight. In a slot, P(r = 1) is the attention times p."""
        m, of_slopes, of_intercept = self.model.posterior(memory, arm, x)
        v = of_slopes + of_intercept
        kappa, p = moderated(m, v)
        slope = kappa * attention * p * (1 - p)
        h = slope * kappa * (1 - p) / (1 - attention * p)
        return m + (reward - attention * p) / slope, h / (1 - v * h)

    def predict(self, memory: Memory, arm: Number, features: Table) -> Number:
        return moderated(*self.posterior(memory, arm, features))[1]

    def deviation(self, memory: Memory) -> Number:
        return 1.0  # the weights allow for the noise

    def default_ridge(self, features: Number) -> Number:
        return features / 10

    def imagined(self, memory: Memory) -> tuple[Number, Number]:
        rate = (min(memory.reward_mean, 1.0) * memory.rewards + 1) / (memory.rewards + 2)
        return log(rate / (1 - rate)), 0.4


def moderated(m: Number, v: Number) -> tuple[Number, Number]:
    """Return κ, and the chance of a 1 when the log-odds have this mean and variance."""
    kappa = 1 / sqrt(1 + pi / 8 * v)
    return kappa, 1 / (1 + exp(-min(max(kappa * m, -SUREST), SUREST)))
