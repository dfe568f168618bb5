"""Upper confidence bounds from the latest steps alone."""

from dataclasses import dataclass
from math import inf

from regretless.base.fields import NonNegative
from regretless.base.memory import TableSpec, per_arm, per_run, slots
from regretless.primitives import Memory, Number, Table, log, sqrt
from regretless.rules.bandit.bounds import LEAST_BONUS, BoundRule
from regretless.rules.bandit.forgetting import Window, enter_window, in_ring, slide_window, window_tables
from regretless.rules.bandit.ranges import note_reward, seen_range
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class SlidingWindowUCB(BoundRule):
    """Run UCB on the last τ steps alone, for arms whose means change abruptly.

        index(a) = Q(a) + c·sqrt(ln min(t, τ) / N(a))

    window: τ, in decisions. Make it many times the number of arms, and shorter than the calm spells.
    c: the weight of uncertainty, in reward units; the paper's B·√ξ. None is the range of the rewards seen
        so far over √2, which behaves the same at any scale.

    N counts the pulls in the window, pending or not. Q averages the rewards that came in during it.

    >>> import regretless as rl
    >>> steps = rl.trace(rl.BernoulliBandit(means=[0, 1]), rl.SlidingWindowUCB(20), steps=100, rng=0)
    >>> 0 in steps.arm[-21:].tolist()
    True

    Garivier and Moulines (2011), On Upper-Confidence Bound Policies for Switching Bandit Problems.
    """

    window: Window = 1000
    c: NonNegative | None = None

    def tables(self) -> dict[str, TableSpec]:
        return {
            **super().tables(),
            "width": per_arm(inf),
            **window_tables(self.window),
            "pulled": slots(self.window, dtype=int),
            "next_slot": per_run(dtype=int),
            "recent_pulls": per_arm(),
        }

    def score(self, memory: Memory, turn: Turn) -> Table:
        c = seen_range(memory) * sqrt(0.5) if self.c is None else self.c
        bonus = max(c * sqrt(log(min(turn.step, self.window))), LEAST_BONUS)
        return memory.value + bonus * memory.width

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        slide_window(memory)
        slot = memory.next_slot
        if memory.now > self.window:
            count_pull(memory, memory.pulled[slot], -1)
        memory.pulled[slot], memory.next_slot = arm, in_ring(memory, slot + 1)
        count_pull(memory, arm, 1)

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        note_reward(memory, arm, reward)
        enter_window(memory, arm, reward)


def count_pull(memory: Memory, arm: Number, change: Number) -> None:
    """Count a pull into the window or out of it."""
    pulls = memory.recent_pulls[arm] + change
    memory.recent_pulls[arm], memory.width[arm] = pulls, 1 / sqrt(pulls)
