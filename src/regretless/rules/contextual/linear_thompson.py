"""Thompson sampling on a linear model."""

from dataclasses import dataclass

from regretless.base.fields import NonNegative
from regretless.primitives import Memory, Number, Stream, sqrt
from regretless.rules.contextual.linear import LinearRule
from regretless.rules.selection import argmax
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class LinearThompson(LinearRule):
    """Draw weights from what is believed of them, and pull the arm that they favour.

        θ̃(a) ~ N(θ(a), scale²·A(a)⁻¹),    pull the arm with the highest θ̃(a)·x

    scale: the standard deviation that the noise is supposed to have. None is that of the rewards so far.
    ridge, standardise, intercept, discount: see `LinearRule`.

    The defaults depart from the paper as those of `LinUCB` do, for the same reasons. Also, the paper's scale
    grows with the number of features, which its proof needs and which explores far too much. It has one θ;
    here each arm has its own, unless the context has a row for each arm.

    The paper's rule is `LinearThompson(scale=1, ridge=1, standardise=False, intercept=False)`.

    >>> import regretless as rl
    >>> problem = rl.LinearBandit(weights=[[1.0], [-1.0]], sd=0.1)
    >>> bool(rl.trace(problem, rl.LinearThompson(), steps=200, rng=0).optimal[100:].mean() > 0.8)
    True

    Agrawal and Goyal (2013), Thompson Sampling for Contextual Bandits with Linear Payoffs.
    """

    scale: NonNegative | None = None

    def choose(self, memory: Memory, turn: Turn, rng: Stream) -> Number:
        self.assess(memory, turn)
        scale = self.deviation(memory) if self.scale is None else self.scale
        means = memory.mean + 2 / 3 * self.allowance(memory, turn) if self.scale is None else memory.mean
        if self.shared:
            memory.score = means
            of_slopes = scale / 2 if self.scale is None else scale
            self.model.draw(memory, turn, rng, of_slopes, scale)  # type: ignore[union-attr]
        else:  # each arm has its own weights, so it is enough to draw θ̃·x, a single normal
            variances = (
                self.uncertainty(memory)
                if self.scale is None
                else memory.variance + memory.intercept_variance
            )
            rng.normals(memory.score)
            memory.score = means + scale * sqrt(variances) * memory.score
        return argmax(memory.score, turn, rng)
