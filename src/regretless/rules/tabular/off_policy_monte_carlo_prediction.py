"""Off-policy Monte Carlo prediction."""

from dataclasses import dataclass

from regretless.primitives import Memory
from regretless.rules.tabular.episode import find_first_visits
from regretless.rules.tabular.importance import (
    LARGEST_RATIO,
    OffPolicy,
    Sampling,
    averaged,
    no_step_size,
)
from regretless.rules.tabular.monte_carlo_prediction import MonteCarloPrediction
from regretless.rules.tabular.prediction import Policy
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class OffPolicyMonteCarloPrediction(OffPolicy, MonteCarloPrediction):
    """Estimate the values of `policy` from the returns of `behaviour`, by importance sampling.

        ρ = Π π(A | S) / b(A | S) over the rest of the episode
        V(S) = Σ ρ·G / Σ ρ (weighted)    or    V(S) = Σ ρ·G / N(S) (ordinary)

    behaviour: b, the policy that acts, in any form of `policy`. It must give a chance to all that π may do.
    sampling: "weighted" is biased at first, but far less noisy than "ordinary".
    There is no step size. The other settings are those of `MonteCarloPrediction`.

    >>> import regretless as rl
    >>> game = rl.blackjack(start=(13, 2, True))
    >>> rule = rl.OffPolicyMonteCarloPrediction(discount=1, policy=rl.blackjack_policy(stick_on=20))
    >>> round(float(rl.simulate(game, rule, episodes=10_000, rng=0).values() @ game.start), 2)
    -0.28

    Sutton and Barto (2018), sections 5.5 and 5.6.
    """

    step_size: None = no_step_size()
    behaviour: Policy = None
    sampling: Sampling = "weighted"

    def learn_episode(self, memory: Memory, last: Transition) -> None:
        length, gain, ratio = last.turn.step, last.ahead(memory.value[last.next_state]), 1.0
        if self.visits == "first":
            find_first_visits(memory, length)
        for time in range(length - 1, -1, -1):
            state = memory.state[time]
            odds = self.ratio(last.turn_in(state), memory.action[time])
            gain, ratio = memory.gain[time] + self.discount * gain, min(ratio * odds, LARGEST_RATIO)
            if self.visits == "every" or memory.first_time[state] == time:
                memory.value[state], memory.count[state] = averaged(
                    memory.value[state], memory.count[state], gain, ratio, self.sampling, last.basis
                )
