"""One-step actor-critic."""

from dataclasses import dataclass

from regretless.base.memory import TableSpec, per_run
from regretless.primitives import Memory, Number, Stream
from regretless.rules.tabular.policy_gradient import PolicyGradientRule
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class ActorCritic(PolicyGradientRule):
    """After each step, a critic's TD error tells the actor whether to do that more or less.

        δ = R + γ·V(S') - V(S);  V(S) ← V(S) + α·δ;  θ ← θ + α·γ^t·δ·∇ln π(A | S)

    The settings are those of `PolicyGradientRule`.

    >>> import regretless as rl
    >>> rl.simulate(rl.three_by_three_maze(), rl.ActorCritic(discount=0.9), episodes=500, rng=0).path()
    [0, 3, 4, 7, 8]

    Sutton and Barto (2018), section 13.5.
    """

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), "weight": per_run()}

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        error = (
            step.reward + self.discount * step.ahead(memory.value[step.next_state]) - memory.value[step.state]
        )
        memory.value[step.state] += self.value_step_size * error
        memory.weight = 1.0 if step.turn.step == 1 else self.fade(memory.weight)
        self.reinforce(memory, step.state, step.action, self.step_size * (memory.weight * error))
        return error
