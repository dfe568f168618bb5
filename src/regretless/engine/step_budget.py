"""An episodic run that lasts for a number of steps, however many episodes those make."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from regretless.base.seeds import Streams
from regretless.engine.accumulators import LanePosition
from regretless.engine.curves import Curves
from regretless.engine.episode_job import EpisodeJob
from regretless.engine.episode_loop import EpisodeLoop
from regretless.engine.progress import Progress
from regretless.engine.quantities import Curve, Quantity
from regretless.primitives import Number, Table
from regretless.primitives.tables import zeros


@dataclass(frozen=True)
class StepBudgetLoop(EpisodeLoop):
    """All lanes are at the same step, so `points` holds only the sums of the point under way."""

    def run(self, streams: Streams, curves: Curves, position: LanePosition, progress: Progress) -> None:
        self.start(streams)
        done = 0
        for point in range(len(curves.ends)):
            self.points[:] = 0.0
            for _ in range(done, curves.ends[point]):
                rule = self.rule_now()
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
        self.finish()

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

    @property
    def limit(self) -> int:
        """An `Environment` with no time limit may never end, and the budget is then the only limit."""
        is_endless = self.problem.time_limit is None and hasattr(self.problem, "continuing")
        return self.length + 1 if is_endless else super().limit

    def define_measures(self) -> Iterator[Quantity]:
        for each in super().define_measures():
            if getattr(self.problem, "continuing", False) and each in self.usual_quantities:
                yield replace(each, is_main=each.name == "reward", is_at_risk=each.name == "reward")
            else:
                yield each

    def point_sums(self, width: int) -> Table:
        return zeros((len(self.quantities),), float, width, is_specialised=True)

    def work(self) -> float:
        return self.length * (self.step_cost() + self.planning() / self.limit) + self.table_rows()
