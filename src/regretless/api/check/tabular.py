"""What a tabular rule must do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from regretless.api.check.common import Contract, simulated
from regretless.api.check.tabular_runs import (
    STEPS,
    first_change_by_barring,
    learns_from_an_action_not_taken,
    ring,
)
from regretless.api.kinds.registry import job_for
from regretless.base.errors import InputError
from regretless.base.seeds import Seeder
from regretless.engine.blocks import Job
from regretless.primitives.barred import IDIOM
from regretless.primitives.records import tables_of
from regretless.problems.mdp.maze import Maze
from regretless.problems.mdp.model import MDP

EPISODES, EPISODE_STEPS, MOST_STEPS = 4, 15, 3000


class TabularContract(Contract):
    """The checks of a tabular rule."""

    def job(self, problem: MDP | None = None, episodes: int = EPISODES) -> Job:
        # It has masks, chance, both kinds of ending, and cuts.
        maze = Maze("S..#\n.#.H\n...G", slip=0.3, time_limit=12)
        problem = problem or self.given_problem or maze
        if isinstance(problem, MDP):
            return job_for(problem, self.rule, None, episodes)
        # An environment's episodes can be too long for plain Python, and it may have none.
        return job_for(problem, self.rule, episodes * EPISODE_STEPS, None)

    def check_steps(self) -> None:
        job = self.job(episodes=10 * EPISODES)
        with job.playing():
            with self.blamed("while declaring its tables"):
                loop, streams = job.loop(1), Seeder.allocate(0).start(0)
                loop.start(streams)
            now = loop.position.memory
            for _ in range(MOST_STEPS):
                when = f"at step {now.step} of episode {now.episode}"
                with self.blamed(when):
                    self.check_step(loop, streams, when)
                if now.episode > job.length:
                    break
        if self.given_problem is None:
            with self.blamed("on a problem of three states"):
                self.check_runs()

    def check_runs(self) -> None:
        """Require that a barred action changes nothing, and that a next action is the one that is taken."""
        plain, barred = (self.job(ring(count), STEPS).loop(1) for count in (0, 1))
        if change := first_change_by_barring(plain, barred):
            raise self.fault(f"{change} once the problem has an action that no state offers", IDIOM)
        if learns_from_an_action_not_taken(plain):
            raise self.fault(
                "calls choose in learn, and so learns from an action that is never taken",
                "use step.next_action, which is the action that comes next",
            )

    def check_step(self, loop: Any, streams: Any, when: str) -> None:
        """Play a step, which must be legal, leave the rule as it was, and make no NaN."""
        rule, memory = loop.rule_now(), loop.learned.memory
        with self.left_unchanged(rule):
            try:
                step = loop.act(rule, streams)
            except InputError as error:
                raise self.fault(f"failed {when}", str(error)) from None
            rule.learn(memory, step, streams.rule)
        tables = {f"memory.{name}": np.asarray(table) for name, table in tables_of(memory).items()}
        reported = {
            "a value": rule.value(memory, step.turn),
            "a score": rule.score(memory, step.state, step.action),
        }
        for name, values in (tables | reported).items():
            if not np.isfinite(values).all() and (name in reported or np.isnan(values).any()):
                raise self.fault(
                    f"has no finite number in {name} {when}",
                    "look for 0 / 0, and for infinity times 0",
                )
        loop.move_on(step)
        if step.ended:
            loop.next_episode(streams.problem)

    def remarks(self) -> Iterator[str]:
        discount = getattr(self.rule, "discount", None)
        if self.given_problem is not None or not isinstance(discount, float):
            return
        endless = MDP.from_table([(0, 0, 0, 1, -1, False)], time_limit=1)
        result: Any = simulated(self.job(endless, 20_000), 4)
        # Stopping at the limit would give -1.
        truth, learned = -1 / max(1 - discount, 1e-9), result.values()[0]
        if abs(learned + 1) < 1e-3 * abs(truth + 1):
            yield f"It learns {learned:.3g} for a state worth {truth:.3g}: a time limit is not the end."
