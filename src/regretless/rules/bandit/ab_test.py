"""An A/B test of fixed length, with a test of significance, followed by a launch."""

from dataclasses import dataclass
from math import inf
from typing import Annotated

from regretless.base.fields import Count, Real
from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.experiments.sequential import UNDECIDED
from regretless.primitives import Memory, Number, Stream, Table, log, sqrt
from regretless.rules.bandit.variance import update_moments
from regretless.rules.base import BanditRule, Needs
from regretless.rules.selection import argmax, epsilon_greedy_chances
from regretless.rules.turn import Turn

CONTROL = 0


@dataclass(frozen=True)
class ABTest(BanditRule):
    """Split the traffic evenly at random, test once, and launch the best arm that beats the control.

        z(a) = (Q(a) - Q(0)) / sqrt(V·(1/n(a) + 1/n(0)))

    The first arm is the control, and is kept unless another beats it. V is the variance of both arms' rewards
    together, so for rewards of 0 or 1 this is the usual test of two proportions. It is two-sided, the arms
    share the chance of error equally (Bonferroni), and it takes z to be normal, which needs dozens of orders.

    steps: how many rewards the test takes. None is the horizon.
    confidence: that of the test. None launches the arm with the best average, however small its lead.

    While rewards are late, the split goes on. Until the test is over, the rule recommends what it would
    launch if it ended now. An arm that is added after the launch is not tried.

    >>> import regretless as rl
    >>> set(rl.trace(rl.BernoulliBandit(means=[0.1, 0.9]), rl.ABTest(40), steps=100, rng=0).arm[40:])
    {1}

    Kohavi, Longbotham, Sommerfield and Henne (2009), Controlled Experiments on the Web: Survey and Practical
    Guide.
    """

    steps: Count | None = None
    confidence: Annotated[float, Real(0, 1 - 1e-12, above=True)] | None = 0.95

    def needs(self) -> Needs:
        return Needs(horizon=self.steps is None)

    def tables(self) -> dict[str, TableSpec]:
        return {
            "value": per_arm(),
            "squares": per_arm(),
            "length": per_run(dtype=int),
            "rewards": per_run(dtype=int),
            "launched": per_run(UNDECIDED, int),
        }

    def choose(self, memory: Memory, turn: Turn, rng: Stream) -> Number:
        if memory.launched == UNDECIDED:
            return turn.menu.any_action(rng)
        return memory.launched if turn.offers(memory.launched) else argmax(memory.value, turn, rng)

    def chances(self, memory: Memory, turn: Turn, chances: Table) -> bool:
        scores = memory.value.copy()
        if memory.launched != UNDECIDED:
            scores[memory.launched] = inf
        epsilon_greedy_chances(scores, float(memory.launched == UNDECIDED), turn, chances)
        return True

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        memory.length = turn.horizon if self.steps is None else self.steps

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        update_moments(memory, arm, reward)
        memory.rewards += 1
        if memory.launched == UNDECIDED and memory.rewards >= memory.length:
            best = CONTROL
            for each in range(1, len(memory.value)):
                if self.merit(memory, each) > self.merit(memory, best):
                    best = each
            memory.launched = best

    def merit(self, memory: Memory, arm: Number) -> Number:
        if memory.launched == arm:
            return inf
        if self.confidence is None:
            return super().merit(memory, arm)
        tail = (1 - self.confidence) / (2 * max(len(memory.value) - 1, 1))
        return memory.value[arm] if arm == CONTROL or z_score(memory, arm) > normal_quantile(tail) else -inf


def z_score(memory: Memory, arm: Number) -> Number:
    """Return an arm's lead over the control in standard errors, or 0 if nothing tells them apart."""
    own, others = float(memory.observed[arm]), float(memory.observed[CONTROL])
    both, lead = max(own + others, 1.0), memory.value[arm] - memory.value[CONTROL]
    size = own * others / both
    variance = (memory.squares[arm] + memory.squares[CONTROL] + size * lead * lead) / both
    return lead * sqrt(size / variance) if variance > 0 else 0.0


def normal_quantile(tail: Number) -> Number:
    """Return the z that is passed with this chance, to within 0.0005 (Abramowitz and Stegun, 26.2.23)."""
    t = sqrt(-2 * log(tail))
    return t - (2.515517 + t * (0.802853 + t * 0.010328)) / (
        1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
    )
