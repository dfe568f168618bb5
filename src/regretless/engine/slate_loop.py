"""The life of a run on slates. A slate is one decision for each slot, among the arms not yet placed."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

import numpy as np

from regretless.base.errors import InputError
from regretless.base.seeds import Streams
from regretless.engine.accumulators import Accumulator, LanePosition
from regretless.engine.attention import Attention
from regretless.engine.bandit_loop import ARM_FACTS, BanditLoop
from regretless.engine.learner import Learner
from regretless.engine.progress import Progress
from regretless.engine.traces import TraceBuffer
from regretless.primitives import Number, Stream, Table
from regretless.primitives.records import at_time
from regretless.rules.turn import MaskedActions, Turn

SLOT_COLUMNS = ("arm", "mean", "seen", "reward")
PLACED_TWICE = (
    "choose returned an arm that is already in the slate; choose among the arms on offer, "
    "with turn.offers(arm) or rl.argmax(scores, turn, rng)"
)


@dataclass(frozen=True)
class Placements:
    """Takes the rewards that a `Feedback` hands over. Its arms stand for an arm in a slot."""

    learner: Learner
    attention: Attention
    observed: Table

    def number(self, arm: Number, slot: int) -> Number:
        """Return what the feedback is to hold in place of an arm."""
        return slot * len(self.learner.pulls) + arm

    def learn(self, decision: int, placement: Number, reward: Number, features: Table) -> None:
        """Teach the rule one slot's reward."""
        slot, arm = placement // len(self.learner.pulls), placement % len(self.learner.pulls)
        self.attention.learn(self.learner, decision, arm, slot, reward, features)


@dataclass(frozen=True)
class SlateLoop(BanditLoop):
    """The problem's steps are slates. The rule and the feedback count decisions, and so does `steps`."""

    placements: Placements
    attention: Table
    """The true one."""
    ranks: Table
    """By slot: its place when the slots are sorted by attention, and the first and last that tie with it."""
    means_move: bool
    offered: Table
    top: Table
    """The highest true means, in order."""
    slate: Table
    """The arm in each slot."""
    outcomes: Table
    """By slot: the arm's true mean, whether it was looked at, and its reward."""
    showings: Table
    """By arm."""

    def start(self, streams: Streams) -> None:
        BanditLoop.start(self, streams)
        self.placements.attention.storage.reset(streams.rule)
        self.offered[:] = 1
        self.showings[:] = 0.0

    def slot_turn(self, step: int, slot: int) -> Turn:
        """Describe the decision for a slot."""
        number, context = (step - 1) * len(self.slate) + slot + 1, self.turn(step).context
        return Turn(number, self.steps, MaskedActions(self.offered), context=context, repeated=slot > 0)

    def fill_slate(self, step: int, rng: Stream) -> None:
        """Choose an arm for each slot, before the rule is told of any."""
        for slot in range(len(self.slate)):
            arm = self.choose(self.slot_turn(step, slot), rng)
            if self.offered[arm] == 0:
                raise InputError(PLACED_TWICE)
            self.slate[slot], self.offered[arm] = arm, 0
        for slot in range(len(self.slate)):
            self.offered[self.slate[slot]] = 1

    def play_slate(self, step: int, streams: Streams) -> None:
        """Play one step into `slate` and `outcomes`."""
        problem, world = at_time(self.problem, step), self.world.memory
        self.present(step, streams)
        self.fill_slate(step, streams.rule)
        problem.advance(world, step, streams.problem)
        for slot in range(len(self.slate)):
            arm, turn = self.slate[slot], self.slot_turn(step, slot)
            mean = problem.mean_now(world, arm)
            luck = streams.noise.at_step(turn.step) if problem.draws_normals else streams.rewards
            paid, seen = problem.reward(mean, arm, luck), streams.rewards.chance(self.attention[slot])
            reward = float(paid) if seen else 0.0
            self.outcomes[slot] = (mean, float(seen), reward)
            self.showings[arm] += 1.0
            if self.placements.attention.show(arm, slot):
                self.learner.pull(arm, turn)
            placement = self.placements.number(arm, slot)
            features = None if turn.context is None else turn.features(arm)
            self.feedback.deliver(self.placements, turn.step, placement, reward, features, streams.problem)
            self.offered[arm] = 0
        for slot in range(len(self.slate)):
            self.offered[self.slate[slot]] = 1

    def sort_means(self, step: int) -> None:
        """Bring `top` up to date."""
        problem = at_time(self.problem, step)
        self.top[:] = -inf
        for arm in range(len(self.offered)):
            mean = problem.mean_now(self.world.memory, arm)
            for place in range(len(self.top)):
                self.top[place], mean = max(self.top[place], mean), min(self.top[place], mean)

    def measured_step(self, step: int, streams: Streams, progress: Progress) -> tuple[Number, ...]:
        progress.begin_step(step)
        self.play_slate(step, streams)
        if self.means_move or step == 1:
            self.sort_means(step)
        reward, right, regret, expected = 0.0, 0.0, 0.0, 0.0
        for slot in range(len(self.slate)):
            mean = self.outcomes[slot, 0]
            reward += self.outcomes[slot, 2]
            right += self.top[self.ranks[slot, 2]] <= mean <= self.top[self.ranks[slot, 1]]
            regret += self.attention[slot] * (self.top[self.ranks[slot, 0]] - mean)
            expected += self.attention[slot] * mean
        return reward, right / len(self.slate), max(regret, 0.0), expected

    def record_final(self, rng: Stream, tables: Accumulator, position: LanePosition) -> tuple[Number, ...]:
        """Record each arm's true mean, showings and estimate, and then each slot's learned attention."""
        rule, arms = at_time(self.learner.rule, self.steps), len(self.offered)
        for arm in range(arms):
            mean = self.problem.mean_overall(self.world.memory, arm, self.steps // len(self.slate))
            facts = np.array((mean, self.showings[arm], rule.estimate(self.memory, arm)))
            tables.add_and_keep(len(ARM_FACTS) * arm, facts, position)
        for slot in range(len(self.slate)):
            share = self.placements.attention.share(slot)
            tables.add_and_keep(len(ARM_FACTS) * arms + slot, np.full(1, share), position)
        return ()


def fill_with_slates(buffer: TraceBuffer) -> None:
    """Write the next slates of a run, each as one row."""
    loop = buffer.loop
    if buffer.rows[0] == 0:
        loop.start(buffer.streams)
    for start in range(0, len(buffer.cells), buffer.columns):
        if buffer.rows[0] * len(loop.slate) >= loop.steps:
            return
        loop.play_slate(int(buffer.rows[0]) + 1, buffer.streams)
        for slot in range(len(loop.slate)):
            cells = buffer.cells[start + slot * len(SLOT_COLUMNS) :]
            cells[0] = loop.slate[slot]
            cells[1 : len(SLOT_COLUMNS)] = loop.outcomes[slot]
        buffer.rows[0] += 1
