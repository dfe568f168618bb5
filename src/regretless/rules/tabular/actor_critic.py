"""One-step actor-critic."""

from dataclasses import dataclass, field
from typing import Any, Literal

from regretless.base.memory import TableSpec, per_run
from regretless.primitives import Memory, Number, Stream
from regretless.primitives.records import with_fields
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.policy_gradient import PolicyGradientRule
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class ActorCritic(PolicyGradientRule):
    """After each step, a critic's TD error tells the actor whether to do that more or less.

        δ = R + γ·V(S') - V(S);  V(S) ← V(S) + α·δ;  θ ← θ + α·γ^t·δ·∇ln π(A | S)

    weighting: "discounted" keeps γ^t, and "equal" leaves it out. By default it is left out where states are
        continuous or there are no episodes: with it, little is learned after step 1 / (1 - γ).

    The other settings are those of `PolicyGradientRule`.

    >>> import regretless as rl
    >>> rl.simulate(rl.three_by_three_maze(), rl.ActorCritic(discount=0.9), episodes=500, rng=0).path()
    [0, 3, 4, 7, 8]

    Sutton and Barto (2018), section 13.5.
    """

    weighting: Literal["discounted", "equal"] | None = field(default=None, kw_only=True)

    def for_continuous_states(self, features: Any) -> TabularRule:
        return with_fields(self, {"features": features, "weighting": self.weighting or "equal"})

    def for_no_episodes(self) -> TabularRule:
        return with_fields(self, {"weighting": self.weighting or "equal"})

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), "weight": per_run()}

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        error = (
            step.reward + self.discount * step.ahead(memory.value[step.next_state]) - memory.value[step.state]
        )
        memory.value[step.state] += self.value_step_size * error
        memory.weight = 1.0 if self.weighting == "equal" or step.turn.step == 1 else self.fade(memory.weight)
        self.reinforce(memory, step.state, step.action, self.step_size * (memory.weight * error))
        return error
