"""Monte Carlo prediction."""

from dataclasses import dataclass
from typing import Any

from regretless.base.memory import TableSpec, per_state
from regretless.primitives import Memory, Stream
from regretless.primitives.records import with_fields
from regretless.rules.schedules import StepSize
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.episode import Visits, episode_tables, keep_first_visits, remember, sum_returns
from regretless.rules.tabular.prediction import PredictionRule
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class MonteCarloPrediction(PredictionRule):
    """Estimate a given policy's values from the returns that follow each state.

        V(S) ← V(S) + α·(G - V(S))

    step_size: α, or a schedule. None is 1/N(S), which makes V the mean return.
    visits: "first" counts a state once an episode, and "every" each time that it occurs.
    The other settings are those of `PredictionRule`.

    The return of an episode that was cut short is completed by the estimate of the state that it reached.
    With features, N is backed by weights as V is, so visits to like states count too. Where all states share
    their weights, as with `Fourier`, None is 1/N^(2/3).

    >>> import regretless as rl
    >>> result = rl.simulate(rl.random_walk(), rl.MonteCarloPrediction(discount=1), episodes=1000, rng=0)
    >>> round(float(result.values() @ rl.random_walk().start), 2)
    0.5

    Sutton and Barto (2018), section 5.1.
    """

    step_size: StepSize | None = None  # type: ignore[assignment]
    visits: Visits = "first"

    def tables(self) -> dict[str, TableSpec]:
        first_times = {"first_time": per_state(dtype=int)} if self.visits == "first" else {}
        return {**super().tables(), **episode_tables(), "count": per_state(), **first_times}

    def for_continuous_states(self, features: Any) -> TabularRule:
        return with_fields(super().for_continuous_states(features), {"visits": "every"})

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> None:
        remember(memory, step)
        if step.ended:
            self.learn_episode(memory, step)

    def learn_episode(self, memory: Memory, last: Transition) -> None:
        """Update the states of a finished episode."""
        length = last.turn.step
        sum_returns(memory, length, self.discount, last.ahead(memory.value[last.next_state]))
        for time in range(keep_first_visits(memory, length) if self.visits == "first" else length):
            state = memory.state[time]
            memory.count[state] += 1
            count = last.basis.divisor(max(memory.count[state], 1.0))
            step_size = 1 / count if self.step_size is None else self.step_size
            memory.value[state] += step_size * (memory.gain[time] - memory.value[state])
