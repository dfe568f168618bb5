"""Differential SARSA."""

from dataclasses import dataclass, field

from regretless.base.fields import Fraction
from regretless.base.memory import TableSpec, per_run
from regretless.primitives import Memory, Number, Stream
from regretless.rules.schedules import StepSize
from regretless.rules.tabular.base import OnPolicyRule, move_toward
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class DifferentialSarsa(OnPolicyRule):
    """SARSA for problems that never end: learn how much better than the average reward each action does.

        δ = R - R̄ + Q(S', A') - Q(S, A);  R̄ ← R̄ + β·δ;  Q(S, A) ← Q(S, A) + α·δ

    average_step_size: β, or a schedule. `result.table("average_reward")` gives R̄.
    There is no discount. The other settings are those of `ActionValueRule`.

    >>> import regretless as rl
    >>> result = rl.simulate(rl.access_control(), rl.DifferentialSarsa(0.01), steps=200_000, runs=16, rng=0)
    >>> int(result.greedy_policy()((1, 0))), int(result.greedy_policy()((1, 3)))
    (0, 1)

    Sutton and Barto (2018), section 10.3.
    """

    discount: Fraction = field(default=1.0, init=False, repr=False)
    average_step_size: StepSize = field(default=0.01, kw_only=True)

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), "average_reward": per_run()}

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        target = step.reward - memory.average_reward + self.look_ahead(memory, step)
        error = move_toward(memory.q, step.state, step.action, target, self.step_size)
        memory.average_reward += self.average_step_size * error
        return error
