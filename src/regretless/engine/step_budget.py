"""An episodic run that lasts for a number of steps, however many episodes those make."""

from __future__ import annotations

from dataclasses import dataclass

from regretless.base.seeds import Streams
from regretless.engine.accumulators import LanePosition
from regretless.engine.curves import Curves
from regretless.engine.episode_loop import EpisodeJob, EpisodeLoop
from regretless.engine.progress import Progress
from regretless.engine.quantities import Curve, Quantity
from regretless.primitives import Number, Table
from regretless.primitives.records import at_time
from regretless.primitives.tables import zeros


@dataclass(frozen=True)
class StepBudgetLoop(EpisodeLoop):
    """All lanes are at the same step, so `points` holds only the sums of the point under way."""

    def run(self, streams: Streams, curves: Curves, position: LanePosition, progress: Progress) -> None:
        self.start(streams)
        now, done = self.position.memory, 0
        for point in range(len(curves.ends)):
            self.points[:] = 0.0
            for _ in range(done, curves.ends[point]):
                rule = at_time(self.rule, now.episode)
                step = self.play(rule, streams)
                cut = step.ended & (not step.terminated)
                self.points[:] += (step.reward, step.reward, step.terminated, cut, *self.readings(rule, step))
                if step.ended:
                    self.next_episode(streams.problem)
                if progress.stopped():
                    return
            progress.advance(curves.ends[point] - done)
            done = curves.ends[point]
            curves.record(point, tuple(self.points[row] for row, _ in enumerate(curves.quantities)), position)

    def is_over(self, steps: int) -> Number:
        return steps >= self.length

    def last_episode(self) -> Number:
        return self.position.memory.episode


@dataclass(frozen=True)
class StepBudgetJob(EpisodeJob):
    """A rule on a problem with states, for `length` steps a run."""

    loop_class = StepBudgetLoop
    unit = "step"
    usual_quantities = (
        Quantity("reward", "mean reward a step", (Curve("reward", "Reward at the step"),)),
        Quantity(
            "total_reward",
            "total reward",
            (Curve("total_reward", "Reward so far", "total"),),
            is_total=True,
            is_main=True,
            is_at_risk=True,
        ),
        Quantity(
            "episodes",
            "number of finished episodes",
            (Curve("episodes", "Episodes finished so far", "total"),),
            is_total=True,
            is_main=True,
        ),
        Quantity("cut", "number of episodes cut short", is_total=True, is_cost=True, is_main=True),
    )

    def point_sums(self, width: int) -> Table:
        return zeros((len(self.quantities),), float, width, is_specialised=True)

    def work(self) -> float:
        return self.length * (1 + self.planning() / self.limit) + self.table_rows()
