"""REINFORCE."""

from dataclasses import dataclass
from typing import Annotated

from regretless.base.fields import Flag, OrNone
from regretless.base.memory import TableSpec, per_action, per_run, per_state
from regretless.primitives import Memory, Number, Stream, sqrt, total
from regretless.rules.schedules import StepSize
from regretless.rules.tabular.episode import episode_tables, remember, sum_returns
from regretless.rules.tabular.policy_gradient import PolicyGradientRule
from regretless.rules.tabular.transition import StateTurn, Transition
from regretless.rules.weighted import softmax

NORMALISED_STEP_SIZE = 0.2
POOLED_STEP_SIZE = 1.0


@dataclass(frozen=True)
class Reinforce(PolicyGradientRule):
    """At the end of each episode, make each action likelier in proportion to the return that followed it.

        θ ← θ + α·γ^t·(G - b)·∇ln π(A | S)

    step_size: α, or a schedule, for the book's update above. None normalises the update, as below.
    baseline: whether b is the state's learned value V(S), which lowers the noise, or 0. By default, only the
        normalised update has one.
    The other settings are those of `PolicyGradientRule`.

    The book's α must suit the size of the returns: too large, and one long episode fixes the policy for good.
    The normalised update needs no such choice. It sums over the n visits that the episode paid to a state:

        θ ← θ + 0.2·Σ (G - b)·∇ln π(A | S) / (σ·√n)

    σ² is the state's mean of (G - b)² in an episode, averaged over all episodes so far. A σ from recent
    episodes alone would shrink rare, large returns, and so favour the wrong action. With features, states
    share their weights, so n and σ are those of the whole episode, and the 0.2 is 1.

    V is learned either way: it also completes the return of an episode that was cut short.

    >>> import regretless as rl
    >>> rl.simulate(rl.three_by_three_maze(), rl.Reinforce(discount=0.9), episodes=500, rng=0).path()
    [0, 3, 4, 7, 8]

    Williams (1992); Sutton and Barto (2018), sections 13.3 and 13.4. The normalised update is in neither.
    """

    step_size: StepSize | None = None  # type: ignore[assignment]
    baseline: Annotated[bool | None, OrNone(Flag())] = None

    def tables(self) -> dict[str, TableSpec]:
        tables = {**super().tables(), **episode_tables()}
        if self.step_size is None and self.features is not None:
            tables |= {"episodes": per_run(), "mean_square": per_run()}
        elif self.step_size is None:
            tables |= {"visits": per_state(), "advantages": per_action(), "squares": per_state()}
            tables |= {"episodes": per_state(), "mean_square": per_state()}
        return tables

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> None:
        remember(memory, step)
        if step.ended:
            sum_returns(memory, step.turn.step, self.discount, step.ahead(memory.value[step.next_state]))
            if self.step_size is not None:
                self.learn_episode(memory, step)
            elif self.features is None:
                self.learn_normalised(memory, step)
            else:
                self.learn_pooled(memory, step)

    def advantage(self, memory: Memory, time: int) -> Number:
        """Return a step's G - b, and move its state's value toward G."""
        state, gain = memory.state[time], memory.gain[time]
        error = gain - memory.value[state]
        memory.value[state] += self.value_step_size * error
        has_baseline = self.step_size is None if self.baseline is None else self.baseline
        return error if has_baseline else gain

    def learn_episode(self, memory: Memory, last: Transition) -> None:
        """Make the book's update at each step of a finished episode."""
        weight = 1.0
        for time in range(last.turn.step):
            amount = weight * self.advantage(memory, time)
            self.reinforce_step(memory, last, time, self.step_size * amount)
            weight = self.fade(weight)

    def reinforce_step(self, memory: Memory, last: Transition, time: int, amount: Number) -> None:
        """Add amount·∇ln π(A | S) to θ for one step of the episode."""
        if amount != 0:
            state = memory.state[time]
            softmax(memory.preference[state], 1.0, last.turn_in(state), memory.chance)
            self.reinforce(memory, state, memory.action[time], amount)

    def learn_pooled(self, memory: Memory, last: Transition) -> None:
        """Make the normalised update as if all steps of a finished episode were visits to one state."""
        length, squares = last.turn.step, 0.0
        for time in range(length):
            memory.gain[time] = advantage = self.advantage(memory, time)
            squares += advantage * advantage
        memory.episodes += 1
        memory.mean_square += (squares / length - memory.mean_square) / memory.episodes
        if memory.mean_square > 0:
            step_size = POOLED_STEP_SIZE / sqrt(memory.mean_square * length)
            for time in range(length):
                self.reinforce_step(memory, last, time, step_size * memory.gain[time])

    def learn_normalised(self, memory: Memory, last: Transition) -> None:
        """Sum a finished episode's advantages by state and action, and then update each state once."""
        for time in range(last.turn.step):
            state, advantage = memory.state[time], self.advantage(memory, time)
            memory.visits[state] += 1
            memory.advantages[state, memory.action[time]] += advantage
            memory.squares[state] += advantage * advantage
        for time in range(last.turn.step):
            if memory.visits[memory.state[time]] > 0:
                self.update_state(memory, last.turn_in(memory.state[time]))

    def update_state(self, memory: Memory, turn: StateTurn) -> None:
        """Make the normalised update from a state's sums, and clear them."""
        state = turn.state
        visits, advantages = memory.visits[state], memory.advantages[state]
        memory.episodes[state] += 1
        change = memory.squares[state] / visits - memory.mean_square[state]
        memory.mean_square[state] += change / memory.episodes[state]
        if memory.mean_square[state] > 0:
            softmax(memory.preference[state], 1.0, turn, memory.chance)
            step_size = NORMALISED_STEP_SIZE / sqrt(memory.mean_square[state] * visits)
            memory.preference[state] += step_size * (advantages - total(advantages) * memory.chance)
        memory.visits[state], memory.squares[state] = 0.0, 0.0
        advantages[:] = 0.0
