"""TD(λ) prediction."""

from dataclasses import dataclass
from typing import Literal

from regretless.base.fields import Fraction
from regretless.base.memory import TableSpec, per_state
from regretless.base.settings import always_spelled
from regretless.primitives import Memory, Number, Stream
from regretless.rules.tabular.prediction import PredictionRule
from regretless.rules.tabular.traces import mark, settle, spread, trace_tables, up_to_date
from regretless.rules.tabular.transition import StateTurn, Transition


@dataclass(frozen=True)
class TDLambdaPrediction(PredictionRule):
    """TD(λ): pass each TD error back to the states that led to it, in proportion to a fading trace.

        δ = R + γ·V(S') - V(S);  z(S) ← z(S) + 1;  V ← V + α·δ·z;  z ← γ·λ·z

    trace_decay: λ. 0 is TD(0), and 1 is close to Monte Carlo.
    traces: "accumulating", as above, which can diverge unless α is small; "replacing" sets z(S) to 1.
    The other settings are those of `PredictionRule`.

    With features, traces are as in `SarsaLambda`.

    >>> import regretless as rl
    >>> rule = rl.TDLambdaPrediction(0.01, discount=1, trace_decay=0.8)
    >>> rl.simulate(rl.random_walk(3), rule, episodes=1000, rng=0).values().round(2).tolist()
    [0.25, 0.5, 0.75]

    Sutton (1988); Sutton and Barto (2018), section 12.2.
    """

    trace_decay: Fraction = always_spelled(0.9)
    traces: Literal["accumulating", "replacing"] = "accumulating"

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), **trace_tables(per_state)}

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        target = step.reward + self.discount * step.ahead(self.value(memory, step.next_turn))
        error = target - self.value(memory, step.turn)
        mark(memory.value, memory, step, self.traces)
        spread(memory.value, memory, step, self.step_size * error, self.discount * self.trace_decay)
        return error

    def value(self, memory: Memory, turn: StateTurn) -> Number:
        return up_to_date(memory.value, memory, turn.state)

    def make_late_updates(self, memory: Memory) -> None:
        settle(memory.value, memory)
