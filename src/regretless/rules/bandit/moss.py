"""The minimax optimal strategy in the stochastic case."""

from dataclasses import dataclass

from regretless.base.fields import NonNegative
from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.primitives import Memory, Number, Table, log, sqrt, where
from regretless.rules.bandit.bounds import BoundRule
from regretless.rules.bandit.ranges import note_reward, seen_range
from regretless.rules.base import Needs, update_average
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class MOSS(BoundRule):
    """Like UCB, but an arm that has had its share of the horizon T gets no more benefit of the doubt.

        index(a) = Q(a) + c·sqrt(max(ln(T / (K·N(a))), 0) / N(a))

    c: the weight of uncertainty, in reward units; the paper's is the width of the rewards' range. None is
        the range seen so far, which behaves the same at any scale.

    It needs the horizon. Pending pulls count as in `UCB`.

    >>> import regretless as rl
    >>> steps = rl.trace(rl.BernoulliBandit(means=[0.1, 0.9]), rl.MOSS(), steps=50, rng=0)
    >>> int(steps.arm.mode()[0])
    1

    Audibert and Bubeck (2009), Minimax Policies for Adversarial and Stochastic Bandits.
    """

    c: NonNegative | None = None

    def needs(self) -> Needs:
        return Needs(horizon=True)

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), "width": per_arm(), "share": per_run()}

    def score(self, memory: Memory, turn: Turn) -> Table:
        share = turn.horizon / len(memory.width)
        if memory.share != share:  # at first, and when arms are added
            memory.share = share
            memory.width = width(share, memory.pulls)
        c = seen_range(memory) if self.c is None else self.c
        return memory.value + c * memory.width

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        memory.width[arm] = width(memory.share, memory.pulls[arm])

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        note_reward(memory, arm, reward)
        update_average(memory, arm, reward)


def width(share: Number, pulls: Number) -> Number:
    """Return the square root in the index, where the share is T/K."""
    inverse = 1 / where(pulls > 0, pulls, 1)
    return sqrt(log(where(share * inverse > 1, share * inverse, 1.0)) * inverse)
