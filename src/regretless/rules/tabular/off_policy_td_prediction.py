"""Off-policy TD(0) prediction."""

from dataclasses import dataclass

from regretless.primitives import Memory, Number, Stream
from regretless.rules.tabular.importance import OffPolicy
from regretless.rules.tabular.prediction import Policy, PredictionRule
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class OffPolicyTDPrediction(OffPolicy, PredictionRule):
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

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        error = (
            step.reward + self.discount * step.ahead(memory.value[step.next_state]) - memory.value[step.state]
        )
        memory.value[step.state] += self.step_size * self.ratio(step.turn, step.action) * error
        return error
