"""Upper quantiles of Beta posteriors."""

from dataclasses import dataclass

from regretless.base.fields import Range
from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.primitives import Memory, Number, Table, log
from regretless.rules.bandit.beta_quantile import upper_quantile
from regretless.rules.bandit.divergence import expected_successes, mean_reward
from regretless.rules.bandit.index import IndexRule
from regretless.rules.bandit.ranges import as_fraction
from regretless.rules.base import Needs
from regretless.rules.turn import Turn

MOST_DRIFT = 0.01
"""How far ln t may move before every arm's quantile is found again."""


@dataclass(frozen=True)
class BayesUCB(IndexRule):
    """Pull each arm once, then the arm whose posterior has the highest quantile of order 1 - 1/t.

        index(a) = the q with P(θ > q) = 1/t,    θ ~ Beta(1 + successes(a), 1 + failures(a))

    This is the paper's rule for coins with c = 0, as in its experiments and its authors' code, but that
    untried arms come first. A reward within the range counts as that fraction of a success.

    reward_range: the lowest and highest reward. Problems that can pay anything else are refused.

    Pending pulls count as in `KLUCB`. Between its pulls, an arm's quantile follows its tangent in ln t, and
    is found again whenever t has grown by 1%. It is then that of a t which is right to four digits.

    >>> import regretless as rl
    >>> steps = rl.trace(rl.BernoulliBandit(means=[0.1, 0.9]), rl.BayesUCB(), steps=50, rng=0)
    >>> int(steps.arm.mode()[0])
    1

    Kaufmann, Cappé and Garivier (2012), On Bayesian Upper Confidence Bounds for Bandit Problems.
    """

    reward_range: Range = (0.0, 1.0)

    def needs(self) -> Needs:
        return Needs(reward_range=self.reward_range)

    def tables(self) -> dict[str, TableSpec]:
        return {
            **super().tables(),
            "successes": per_arm(),
            "quantile": per_arm(),  # as -ln(1 - q), at `level`
            "slope": per_arm(),
            "level": per_run(),
        }

    def score(self, memory: Memory, turn: Turn) -> Table:
        return memory.quantile + memory.slope * (log(turn.step) - memory.level)

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        level = log(turn.step + 1)
        if level > memory.level + MOST_DRIFT:
            memory.quantile += memory.slope * (level - memory.level)
            memory.level = level
            for each in range(len(memory.quantile)):
                if each != arm and memory.pulls[each] > 0:
                    update_quantile(memory, each)
        if memory.observed[arm] < memory.pulls[arm]:  # or else the reward is about to come
            update_quantile(memory, arm)

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        memory.successes[arm] += as_fraction(reward, self.reward_range)
        update_quantile(memory, arm)

    def estimate(self, memory: Memory, arm: Number) -> Number:
        return mean_reward(memory, arm, self.reward_range)


def update_quantile(memory: Memory, arm: Number) -> None:
    """Find an arm's quantile, starting from its last."""
    successes = expected_successes(memory, arm, memory.successes[arm])
    memory.quantile[arm], memory.slope[arm] = upper_quantile(
        1 + successes, 1 + memory.pulls[arm] - successes, memory.level, memory.quantile[arm]
    )
