"""Off-policy Monte Carlo prediction."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regretless.primitives import Memory, Number, Stream
from regretless.rules.tabular.episode import find_first_visits
from regretless.rules.tabular.importance import (
    LARGEST_RATIO,
    Sampling,
    averaged,
    no_step_size,
    require_coverage,
)
from regretless.rules.tabular.monte_carlo_prediction import MonteCarloPrediction
from regretless.rules.tabular.prediction import Policy, chance_under, follow
from regretless.rules.tabular.transition import StateTurn, Transition


@dataclass(frozen=True)
class OffPolicyMonteCarloPrediction(MonteCarloPrediction):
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

    def check_policies(self, legal: NDArray[np.bool_], looks_like: NDArray[np.int64] | None) -> None:
        require_coverage(legal, looks_like, self.policy, self.behaviour)

    def choose(self, memory: Memory, turn: StateTurn, rng: Stream) -> Number:
        return follow(self.behaviour, turn, rng)

    def learn_episode(self, memory: Memory, last: Transition) -> None:
        length, gain, ratio = last.turn.step, last.ahead(memory.value[last.next_state]), 1.0
        if self.visits == "first":
            find_first_visits(memory, length)
        for time in range(length - 1, -1, -1):
            state, action, turn = memory.state[time], memory.action[time], last.turn_in(memory.state[time])
            odds = chance_under(self.policy, turn, action) / chance_under(self.behaviour, turn, action)
            gain, ratio = memory.gain[time] + self.discount * gain, min(ratio * odds, LARGEST_RATIO)
            if self.visits == "every" or memory.first_time[state] == time:
                memory.value[state], memory.count[state] = averaged(
                    memory.value[state], memory.count[state], gain, ratio, self.sampling
                )
