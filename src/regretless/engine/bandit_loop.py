"""The life of a bandit run. The same source runs on lanes, on scalars and as plain Python."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from regretless.base.errors import InputError
from regretless.base.measures import Measure
from regretless.base.seeds import Streams
from regretless.base.storage import Storage
from regretless.engine.accumulators import Accumulator, LanePosition
from regretless.engine.curves import Curves
from regretless.engine.feedback import Feedback
from regretless.engine.learner import Learner, Merits
from regretless.engine.progress import STEP, Progress
from regretless.engine.pull import Pull
from regretless.engine.stopping import Stopping
from regretless.experiments.sequential import UNDECIDED
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.lanes import in_each_run
from regretless.primitives.records import at_time
from regretless.problems.bandit.base import Bandit
from regretless.rules.selection import highest
from regretless.rules.turn import NO_FEATURES, AllActions, Turn

ARM_FACTS = ("mean", "pulls", "estimate")

STUCK_SHARE = 0.75
"""A run is stuck if one wrong arm took more than this share of its last tenth of pulls."""


@dataclass(frozen=True)
class BanditLoop:
    """A lowered problem and rule, each with its tables."""

    problem: Bandit
    world: Storage
    learner: Learner
    feedback: Feedback
    steps: int
    last_tenth: int
    """The step at which the last tenth of the run begins."""
    early_pulls: Table
    """The pulls before that."""
    context: Table
    """A read-only view of the problem's, or None if it has none."""
    missed: Table
    """None without contexts. With them, the regret of the arm that the rule favoured for the last one."""
    min_probability: float | None
    stopping: Stopping | None
    readings: tuple[str, ...]
    own_measures: tuple[Measure, ...]
    previous_arm: Table
    """None without own measures."""

    @property
    def memory(self) -> Memory:
        """The rule's tables."""
        return self.learner.storage.memory

    def start(self, streams: Streams) -> None:
        """Draw the problem and wipe the memory."""
        self.world.reset(streams.problem)
        at_time(self.problem, 1).start(self.world.memory, streams.problem)
        self.learner.storage.reset(streams.rule)
        if self.stopping is not None:
            self.stopping.storage.reset(streams.rule)

    def turn(self, step: int) -> Turn:
        """Describe a step's decision."""
        context = None
        if self.learner.takes_context:
            context = NO_FEATURES if self.context is None else self.context
        return Turn(step, self.steps, AllActions(len(self.learner.pulls)), context=context)

    def step(self, step: int, streams: Streams) -> tuple[Number, Number, Number]:
        """Play one step, and return the arm, its true mean and the reward."""
        self.present(step, streams)
        return self.play(step, streams)

    def present(self, step: int, streams: Streams) -> None:
        """Draw a step's context, if there is one."""
        at_time(self.problem, step).present(self.world.memory, step, streams.problem)

    def play(self, step: int, streams: Streams) -> tuple[Number, Number, Number]:
        """Play the rest of a step."""
        world, turn = self.world.memory, self.turn(step)
        arm = self.choose(turn, streams.rule)
        mean, reward = self.pay(arm, step, streams)
        if self.context is not None and step == self.steps:  # before the rule can learn from this context
            pick = self.learner.recommend(turn, streams.rule)
            self.missed[0] = world.best - self.problem.mean_now(world, pick)
        self.learner.pull(arm, turn)
        listener = self.learner if self.stopping is None else self.stopping
        features = None if turn.context is None else turn.features(arm)
        self.feedback.deliver(listener, step, arm, reward, features, streams.problem)
        if self.stopping is not None:
            self.stopping.look(step, self.steps)
        return arm, mean, reward

    def winner(self) -> Number:
        """Return the arm that ended the experiment, or UNDECIDED."""
        return UNDECIDED if self.stopping is None else self.stopping.storage.memory.winner

    def choose(self, turn: Turn, rng: Stream) -> Number:
        """Return the winner, if there is one. Otherwise choose as a live agent does."""
        if self.winner() != UNDECIDED:
            return self.winner()
        arm = self.learner.choose(turn, rng)
        if self.min_probability is not None and rng.chance(self.min_probability * turn.menu.count()):
            return turn.menu.any_action(rng)
        return arm

    def pay(self, arm: Number, step: int, streams: Streams) -> tuple[Number, Number]:
        """Return an arm's true mean, and its reward."""
        return at_time(self.problem, step).pay(self.world.memory, arm, step, streams)

    def run(self, streams: Streams, curves: Curves, position: LanePosition, progress: Progress) -> None:
        """Play a whole run into the curves, unless told to stop."""
        self.start(streams)
        for point in range(len(curves.ends)):
            if curves.is_binned:
                sums = tuple(in_each_run(0.0) for _ in curves.quantities)
                first = curves.ends[point - 1] + 1 if point > 0 else 1
                for step in range(first, curves.ends[point] + 1):
                    sums = tuple(
                        a + b for a, b in zip(sums, self.measured_step(step, streams, progress), strict=True)
                    )
                    if progress.stopped():
                        break
                progress.advance(curves.ends[point] + 1 - first)
            else:
                sums = self.measured_step(point + 1, streams, progress)
                progress.advance(1)
            curves.record(point, sums, position, self.read(curves.ends[point]) if self.readings else ())
            if progress.stopped():
                return

    def measured_step(self, step: int, streams: Streams, progress: Progress) -> tuple[Number, ...]:
        """Play one step, and return its quantities."""
        progress.begin_step(step)
        if step == self.last_tenth:
            self.early_pulls[:] = self.learner.pulls
        arm, mean, reward = self.step(step, streams)
        world = self.world.memory
        optimal, regret = bool(self.problem.is_best(world, arm, mean)), world.best - mean
        if not self.own_measures:
            return float(reward), optimal, regret, mean
        previous = self.previous_arm[0] if step > 1 else arm
        self.previous_arm[0] = arm
        rule, problem = at_time(self.learner.rule, step), at_time(self.problem, step)
        pull = Pull(step, arm, previous, reward, optimal, regret, self.memory, rule, problem, world)
        own = tuple(float(at_time(measure, step).value(pull)) for measure in self.own_measures)
        return float(reward), optimal, regret, mean, *own

    def judge(self, arm: Number) -> tuple[Number, Number]:
        """Return whether it is wrong to recommend an arm now, and the simple regret."""
        world = self.world.memory
        is_wrong = not self.problem.is_best(world, arm, world.mean[arm])
        return is_wrong, np.max(world.mean) - world.mean[arm] if is_wrong else 0.0

    def read(self, step: int) -> tuple[Number, ...]:
        """Return the readings after a step. Arms that tie are averaged, since a draw would change the run."""
        turn, winner = self.turn(step), self.winner()
        merits = Merits(at_time(self.learner.rule, step), self.memory, turn)
        top, picks, wrong, regret = highest(merits, turn), 0.0, 0.0, 0.0
        for arm in range(len(merits)):
            if arm == winner or (winner == UNDECIDED and not merits[arm] < top):
                is_wrong, gap = self.judge(arm)
                picks, wrong, regret = picks + 1, wrong + is_wrong, regret + gap
        return tuple(
            winner == UNDECIDED if name == "undecided" else (wrong if name == "wrong" else regret) / picks
            for name in self.readings
        )

    def record_final(self, rng: Stream, tables: Accumulator, position: LanePosition) -> tuple[Number, ...]:
        """Record each arm's true mean, pulls and final estimate, and return the outcomes of the run."""
        world, learner = self.world.memory, self.learner
        rule = at_time(learner.rule, self.steps)
        stuck, most = in_each_run(False), STUCK_SHARE * (self.steps + 1 - self.last_tenth)
        for arm in range(len(self.early_pulls)):
            mean, pulls, estimate = (
                self.problem.mean_overall(world, arm, self.steps),
                learner.pulls[arm],
                rule.estimate(learner.storage.memory, arm),
            )
            if estimate != estimate and learner.observed[arm] > 0:
                raise InputError("an arm's estimate has become NaN; look for 0 / 0, or inf - inf")
            is_best = (
                self.problem.is_best(world, arm, mean)
                if self.context is None
                else arm == np.argmax(world.total)
            )
            stuck |= (pulls - self.early_pulls[arm] > most) & (not is_best)
            tables.add_and_keep(len(ARM_FACTS) * arm, np.array((mean, pulls, estimate)), position)
        if self.context is not None:
            return self.missed[0] > 0, stuck, self.missed[0]
        winner = self.winner()
        is_wrong, regret = self.judge(
            learner.recommend(self.turn(self.steps), rng) if winner == UNDECIDED else winner
        )
        if self.stopping is None:
            return is_wrong, stuck, regret
        return is_wrong, stuck, regret, self.stopping.storage.memory.duration, winner == UNDECIDED

    def when(self, lane: int, progress: Progress) -> str:
        """Say how far a run has got."""
        return f"step {progress.cells[STEP]:,}"
