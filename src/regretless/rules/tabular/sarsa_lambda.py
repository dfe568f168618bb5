"""SARSA with eligibility traces."""

from dataclasses import dataclass
from typing import Literal

from regretless.base.fields import Fraction
from regretless.base.memory import TableSpec, per_action
from regretless.base.settings import always_spelled
from regretless.primitives import Memory, Number, Stream, Table
from regretless.rules.tabular.base import OnPolicyRule
from regretless.rules.tabular.traces import mark, settle, spread, trace_tables, up_to_date
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class TracedRule(OnPolicyRule):
    """A rule with traces on Q. It is read through `current_q`, since `memory.q` lags within an episode."""

    trace_decay: Fraction = always_spelled(0.9)

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), **trace_tables(per_action)}

    def current_q(self, memory: Memory, state: int) -> Table:
        return up_to_date(memory.q, memory, state)

    def make_late_updates(self, memory: Memory) -> None:
        settle(memory.q, memory)


@dataclass(frozen=True)
class SarsaLambda(TracedRule):
    """SARSA that passes each error back to the pairs that led to it, in proportion to a fading trace.

        δ = R + γ·Q(S', A') - Q(S, A);  z(S, A) ← 1;  Q ← Q + α·δ·z;  z ← γ·λ·z

    trace_decay: λ. 0 is SARSA, and 1 is close to Monte Carlo.
    traces: "replacing" sets z(S, A) to 1. "accumulating" adds 1, and can diverge unless α is small.
    The other settings are those of `ActionValueRule`.

    With features, traces are kept by weight. Unless those are tiles or bins, a replacing trace moves toward 1
    by the step that an assignment takes.

    >>> import regretless as rl
    >>> rl.simulate(rl.three_by_three_maze(), rl.SarsaLambda(discount=0.9), episodes=100, rng=0).path()
    [0, 3, 4, 7, 8]

    Singh and Sutton (1996); Sutton and Barto (2018), section 12.7.
    """

    traces: Literal["replacing", "accumulating"] = "replacing"

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        target = step.reward + self.discount * self.look_ahead(memory, step)
        error = target - up_to_date(memory.q, memory, (step.state, step.action))
        mark(memory.q, memory, step, self.traces)
        spread(memory.q, memory, step, self.step_size * error, self.discount * self.trace_decay)
        return error
