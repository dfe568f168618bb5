"""Off-policy Monte Carlo control."""

from dataclasses import dataclass

from regretless.base.memory import TableSpec, per_action, per_step
from regretless.primitives import Memory, Stream
from regretless.rules.tabular.base import ActionValueRule
from regretless.rules.tabular.episode import episode_tables, remember
from regretless.rules.tabular.importance import LARGEST_RATIO, Sampling, averaged, no_step_size
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class OffPolicyMonteCarlo(ActionValueRule):
    """Act ε-greedily, and learn the values of the greedy policy π by importance sampling.

    Going back from the end of an episode, with ρ = 1 at first:

        C(S, A) ← C(S, A) + ρ;  Q(S, A) ← Q(S, A) + ρ / C(S, A)·(G - Q(S, A));  ρ ← ρ·π(A | S) / b(A | S)

    sampling: "weighted", as above, or "ordinary", which makes Q the mean of ρ·G and is far noisier.
    There is no step size. The other settings are those of `ActionValueRule`.

    Nothing is learned from the steps before an episode's last action that is not greedy, so long episodes
    teach little. Where rewards are negative, set `initial` below every return: otherwise each update makes
    its own action look the worst, and the rule hardly gets beyond the last step.

    >>> import regretless as rl
    >>> rule = rl.OffPolicyMonteCarlo(epsilon=0.3, discount=0.9)
    >>> rl.simulate(rl.three_by_three_maze(), rule, episodes=100, rng=0).path()
    [0, 3, 4, 7, 8]

    Sutton and Barto (2018), section 5.7.
    """

    step_size: None = no_step_size()  # type: ignore[assignment]
    sampling: Sampling = "weighted"

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), **episode_tables(), "chance": per_step(), "count": per_action()}

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> None:
        remember(memory, step)
        memory.chance[step.turn.step - 1] = self.chance(memory, step.turn, step.action, self.epsilon)
        if step.ended:
            self.learn_episode(memory, step)

    def learn_episode(self, memory: Memory, last: Transition) -> None:
        """Update the pairs of a finished episode."""
        gain, ratio = last.ahead(self.value(memory, last.next_turn)), 1.0
        for time in range(last.turn.step - 1, -1, -1):
            state, action = memory.state[time], memory.action[time]
            gain = memory.gain[time] + self.discount * gain
            memory.q[state, action], memory.count[state, action] = averaged(
                memory.q[state, action], memory.count[state, action], gain, ratio, self.sampling, last.basis
            )
            greedy = self.chance(memory, last.turn_in(state), action, 0.0)
            ratio = min(ratio * greedy / memory.chance[time], LARGEST_RATIO)
            if ratio == 0 and self.sampling == "weighted":
                break
