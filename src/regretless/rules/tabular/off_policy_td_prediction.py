"""Off-policy TD(0) prediction."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regretless.primitives import Memory, Number, Stream
from regretless.rules.tabular.importance import require_coverage
from regretless.rules.tabular.prediction import Policy, PredictionRule, chance_under, follow
from regretless.rules.tabular.transition import StateTurn, Transition


@dataclass(frozen=True)
class OffPolicyTDPrediction(PredictionRule):
    """Estimate the values of `policy` from the steps of `behaviour`, each from the next.

        V(S) ← V(S) + α·ρ·(R + γ·V(S') - V(S)),    ρ = π(A | S) / b(A | S)

    behaviour: b, the policy that acts, in any form of `policy`. It must give a chance to all that π may do.

    The other settings are those of `TDPrediction`. With features it can diverge, as it does on `baird()`.

    >>> import regretless as rl
    >>> rule = rl.OffPolicyTDPrediction(discount=0.5, policy=[1, 1, 0])
    >>> rl.simulate(rl.Maze("S.G"), rule, episodes=200, rng=0).values().round(2).tolist()
    [0.5, 1.0, 0.0]

    Sutton and Barto (2018), section 11.1.
    """

    behaviour: Policy = None

    def check_policies(self, legal: NDArray[np.bool_], looks_like: NDArray[np.int64] | None) -> None:
        require_coverage(legal, looks_like, self.policy, self.behaviour)

    def choose(self, memory: Memory, turn: StateTurn, rng: Stream) -> Number:
        return follow(self.behaviour, turn, rng)

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        turn, action = step.turn, step.action
        ratio = chance_under(self.policy, turn, action) / chance_under(self.behaviour, turn, action)
        error = (
            step.reward + self.discount * step.ahead(memory.value[step.next_state]) - memory.value[step.state]
        )
        memory.value[step.state] += self.step_size * ratio * error
        return error
