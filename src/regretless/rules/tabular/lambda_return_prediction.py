"""The off-line λ-return algorithm."""

from dataclasses import dataclass

from regretless.base.fields import Fraction
from regretless.base.memory import TableSpec
from regretless.base.settings import always_spelled
from regretless.primitives import Memory, Stream
from regretless.rules.tabular.episode import episode_tables, remember
from regretless.rules.tabular.prediction import PredictionRule
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class LambdaReturnPrediction(PredictionRule):
    """At the end of each episode, move each state's value toward its λ-return, a mix of all n-step returns.

        G(t) = R(t+1) + γ(1 - λ)·V(S(t+1)) + γλ·G(t+1);  V(S(t)) ← V(S(t)) + α·(G(t) - V(S(t)))

    trace_decay: λ. 1 is every-visit Monte Carlo. The other settings are those of `PredictionRule`.

    The returns are all worked out first, from the values that the episode was played with.

    >>> import regretless as rl
    >>> rule = rl.LambdaReturnPrediction(0.01, discount=1, trace_decay=0.8)
    >>> rl.simulate(rl.random_walk(3), rule, episodes=1000, rng=0).values().round(2).tolist()
    [0.25, 0.5, 0.75]

    Sutton and Barto (2018), section 12.1.
    """

    trace_decay: Fraction = always_spelled(0.9)

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), **episode_tables()}

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> None:
        remember(memory, step)
        if step.ended:
            of_value, of_return = self.discount * (1 - self.trace_decay), self.discount * self.trace_decay
            gain = value = step.ahead(memory.value[step.next_state])
            for time in range(step.turn.step - 1, -1, -1):
                gain = memory.gain[time] + of_value * value + of_return * gain
                memory.gain[time], value = gain, memory.value[memory.state[time]]
            for time in range(step.turn.step):
                self.update(memory, memory.state[time], memory.gain[time])
