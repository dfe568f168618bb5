"""On-policy Monte Carlo control."""

from dataclasses import dataclass
from typing import Any

from regretless.base.memory import TableSpec, per_action
from regretless.primitives import Memory, Number, Stream
from regretless.primitives.records import with_fields
from regretless.rules.schedules import StepSize
from regretless.rules.tabular.base import ActionValueRule, TabularRule, move_toward
from regretless.rules.tabular.episode import Visits, episode_tables, keep_first_visits, remember, sum_returns
from regretless.rules.tabular.transition import StateTurn, Transition


@dataclass(frozen=True)
class MonteCarlo(ActionValueRule):
    """At the end of each episode, move each pair's value toward the return that followed it.

        Q(S, A) ← Q(S, A) + α·(G - Q(S, A))

    step_size: α, or a schedule. None is 1/N(S, A), which makes Q the mean return.
    visits: "first" counts a pair once an episode, and "every" each time that it occurs.
    exploring_starts: whether each episode begins in a random state with a random action. With `epsilon=0`
        this is the book's Monte Carlo ES.
    The other settings are those of `ActionValueRule`.

    The return of an episode that was cut short is completed by the estimate of the state that it reached.
    With features, N is backed by weights as Q is, so visits to like states count too. Where all states share
    their weights, as with `Fourier`, None is 1/N^(2/3).

    >>> import regretless as rl
    >>> rl.simulate(rl.three_by_three_maze(), rl.MonteCarlo(discount=0.9), episodes=100, rng=0).path()
    [0, 3, 4, 7, 8]

    Sutton and Barto (2018), sections 5.3 and 5.4.
    """

    step_size: StepSize | None = None  # type: ignore[assignment]
    visits: Visits = "first"
    exploring_starts: bool = False

    def tables(self) -> dict[str, TableSpec]:
        first_times = {"first_time": per_action(dtype=int)} if self.visits == "first" else {}
        return {**super().tables(), **episode_tables(), "count": per_action(), **first_times}

    def for_continuous_states(self, features: Any) -> TabularRule:
        return with_fields(super().for_continuous_states(features), {"visits": "every"})

    def starts_anywhere(self) -> bool:
        return self.exploring_starts

    def choose(self, memory: Memory, turn: StateTurn, rng: Stream) -> Number:
        if self.exploring_starts and turn.step == 1:
            return turn.menu.any_action(rng)
        return self.act(memory, turn, rng)

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> None:
        remember(memory, step)
        if step.ended:
            self.learn_episode(memory, step)

    def learn_episode(self, memory: Memory, last: Transition) -> None:
        """Update the pairs of a finished episode."""
        length = last.turn.step
        sum_returns(memory, length, self.discount, last.ahead(self.expected(memory, last.next_turn)))
        for time in range(keep_first_visits(memory, length) if self.visits == "first" else length):
            state, action = memory.state[time], memory.action[time]
            memory.count[state, action] += 1
            count = last.basis.divisor(max(memory.count[state, action], 1.0))
            step_size = 1 / count if self.step_size is None else self.step_size
            move_toward(memory.q, state, action, memory.gain[time], step_size)
