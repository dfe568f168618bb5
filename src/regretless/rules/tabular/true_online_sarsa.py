"""True online SARSA(λ)."""

from dataclasses import dataclass

from regretless.base.memory import TableSpec, per_run
from regretless.primitives import Memory, Number, Stream
from regretless.rules.tabular.sarsa_lambda import TracedRule
from regretless.rules.tabular.traces import raise_trace, spread, trace_of, up_to_date
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class TrueOnlineSarsa(TracedRule):
    """SARSA(λ) with Dutch traces, which gives exactly the values of the online λ-return algorithm.

        δ = R + γ·Q(S', A') - Q(S, A);  Δ = Q(S, A) - Q_old;  z(S, A) ← z(S, A) + 1 - α·z(S, A)
        Q ← Q + α·(δ + Δ)·z;  Q(S, A) ← Q(S, A) - α·Δ;  z ← γ·λ·z

    Q_old is the Q(S', A') of the step before, which that step's update then changed.

    trace_decay: λ. 0 is SARSA. The other settings are those of `ActionValueRule`.

    >>> import regretless as rl
    >>> rl.simulate(rl.three_by_three_maze(), rl.TrueOnlineSarsa(discount=0.9), episodes=100, rng=0).path()
    [0, 3, 4, 7, 8]

    Van Seijen and Sutton (2014); Sutton and Barto (2018), section 12.7.
    """

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), "old": per_run()}

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        ahead, value = self.look_ahead(memory, step), up_to_date(memory.q, memory, (step.state, step.action))
        error = step.reward + self.discount * ahead - value
        drift = value - memory.old if step.turn.step > 1 else 0.0
        memory.old = ahead
        raise_trace(memory.q, memory, step, 1 - self.step_size * trace_of(memory.q, memory, step))
        memory.q[step.state, step.action] -= self.step_size * drift
        spread(memory.q, memory, step, self.step_size * (error + drift), self.discount * self.trace_decay)
        return error
