"""Upper confidence bounds on a linear model."""

from dataclasses import dataclass

from regretless.base.fields import NonNegative
from regretless.primitives import Memory, Number, Stream, Table, log, sqrt
from regretless.rules.contextual.linear import LinearRule
from regretless.rules.selection import argmax, epsilon_greedy_chances
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class LinUCB(LinearRule):
    """Fit each arm's reward to the features, and pull the arm whose reward could plausibly be highest.

        index(a) = θ(a)·x + α·sqrt(x'A(a)⁻¹x),    A = ridge·I + Σ x x',    θ = A⁻¹ Σ r x

    alpha: α, in reward units. None sets the width from the rewards, as below.
    ridge, standardise, intercept, discount: see `LinearRule`.

    The defaults depart from the paper, which supposes features and rewards of about 1:

    - Features are standardised and limited, so that neither their units nor one wild value matter.
    - Each arm has an intercept, so that the best arm is found when the context says nothing. Arms with
      features of their own share one, and their offsets are shrunk, so that a new arm starts from its
      features.
    - The bound is sqrt(ln(t + 1)) standard errors wide, which suits any scale of the rewards. It grows as
      UCB1's does, since a fixed width can leave the best arm behind for good.
    - The slopes' standard error is halved, since varied contexts do much of the exploring.
    - Where rewards are rare and large, the bound has Bernstein's second term, since a normal one is too low.

    The paper's rule is `LinUCB(alpha=1, ridge=1, standardise=False, intercept=False)`.

    >>> import regretless as rl
    >>> problem = rl.LinearBandit(weights=[[1.0], [-1.0]], sd=0.1)
    >>> bool(rl.trace(problem, rl.LinUCB(), steps=100, rng=0).optimal[50:].mean() > 0.9)
    True

    Li, Chu, Langford and Schapire (2010), A Contextual-Bandit Approach to Personalized News Article
    Recommendation.
    """

    alpha: NonNegative | None = None

    def indices(self, memory: Memory, turn: Turn) -> Table:
        """Return each arm's upper bound."""
        if turn.repeated:
            return memory.score
        self.model.assess(memory, turn)
        if self.alpha is None:
            width = sqrt(log(self.age(turn.step) + 1)) * self.deviation(memory)
            memory.score = memory.mean + width * sqrt(self.uncertainty(memory)) + self.allowance(memory, turn)
        else:
            memory.score = memory.mean + self.alpha * sqrt(memory.variance + memory.intercept_variance)
        return memory.score

    def choose(self, memory: Memory, turn: Turn, rng: Stream) -> Number:
        return argmax(self.indices(memory, turn), turn, rng)

    def chances(self, memory: Memory, turn: Turn, chances: Table) -> bool:
        epsilon_greedy_chances(self.indices(memory, turn), 0.0, turn, chances)
        return True
