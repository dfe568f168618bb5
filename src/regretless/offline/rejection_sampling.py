"""Rejection sampling, which turns a log's rows into a fair sample of what each arm pays."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.engine.bandit_job import BanditJob
from regretless.engine.replay_loop import ReplayJob
from regretless.logs.data import LogData
from regretless.offline.support import require_every_arm, rows_of
from regretless.problems.bandit.empirical import EmpiricalBandit
from regretless.rules.base import BanditRule

FEWEST_STEPS = 30


@dataclass(frozen=True)
class RejectionSampler:
    """Each arm's logged rewards, with the chance of accepting each."""

    arms: tuple[str, ...]
    rewards: list[Floats]
    acceptance: list[Floats]
    steps: int
    users: list[NDArray[np.int32]] | None = field(default=None, kw_only=True)
    """Those of each arm's rows, if a user can have several."""

    @classmethod
    def of(cls, log: LogData, chances: Floats, steps: int | None) -> RejectionSampler:
        """Use the rows in which every arm had a chance or, if those will not do, the commonest set of arms.

        The arms on offer are settled before one is drawn, so such rows are still a fair log.
        """
        complete = log.complete_rows()
        if complete is None or complete.all():
            return cls.of_all(log, chances, steps)
        try:
            if complete.sum() < FEWEST_STEPS:
                raise InputError(
                    f"cannot tell: every arm had a chance in only {complete.sum()} of {len(log):,} rows; "
                    "log with a rule that always explores, or with min_probability"
                )
            return cls.of_all(rows_of(log, complete), chances[complete], steps)
        except InputError:
            if log.offered is None:
                raise
            commonest = np.bincount(log.offered.of_row).argmax()
            arms, kept = log.offered.sets[commonest], log.offered.of_row == commonest
            if arms.sum() < 2:
                raise
        return cls.of_all(rows_of(log, kept, arms), chances[kept], steps)

    @classmethod
    def of_all(cls, log: LogData, chances: Floats, steps: int | None) -> RejectionSampler:
        """Sort the rows by arm, and refuse a log that has too few to accept."""
        by_arm = log.by_arm(chances)
        acceptance = [each.min(initial=1) / each for each in by_arm]
        expected = [float(each.sum()) for each in acceptance]
        # Two standard deviations below the expected number are there in nearly every draw.
        assured = [int(each.sum() - 2 * np.sqrt(each @ (1 - each)) + 1e-6) for each in acceptance]
        most, scarcest = min(assured), int(np.argmin(assured))
        if most < FEWEST_STEPS:
            raise InputError(
                f"too few steps to replay: rejection sampling accepts about {expected[scarcest]:.0f} of the "
                f"{len(log):,} rows for arm {log.arms[scarcest]!r}, and at least {FEWEST_STEPS} must be "
                "assured; use a longer or more even log, or evaluate a fixed policy"
            )
        require_every_arm(log, chances)
        users = None if log.user is None else log.by_arm(log.user)
        return cls(log.arms, log.by_arm(log.reward), acceptance, checked_steps(steps, most), users=users)

    @property
    def size(self) -> int:
        """How many of the log's rows it draws from."""
        return sum(map(len, self.rewards))

    def job(self, problem: EmpiricalBandit, rule: BanditRule) -> BanditJob:
        """Return a rule's job, whose rows `accepted` will replace."""
        return ReplayJob(problem, rule, self.steps)

    def widened(self, extremes: tuple[float, float]) -> RejectionSampler:
        """Imagine a lowest and a highest reward for each arm, so that one with no success is not certain."""
        rewards = [np.append(each, extremes) for each in self.rewards]
        acceptance = [np.append(each, [each.mean()] * 2) for each in self.acceptance]
        return replace(self, rewards=rewards, acceptance=acceptance)

    def resampled(self, rng: np.random.Generator) -> RejectionSampler:
        """Draw each arm's rows again, with replacement."""
        picks = draw_again(list(map(len, self.rewards)), self.users, rng)
        rewards, acceptance = (list(map(np.take, lists, picks)) for lists in (self.rewards, self.acceptance))
        return replace(self, rewards=rewards, acceptance=acceptance)

    def accepted(self, rng: np.random.Generator) -> dict[str, Any]:
        """Accept rows and shuffle them, as a job's fields. An arm with too few takes its nearest misses."""
        pools = []
        for rewards, acceptance in zip(self.rewards, self.acceptance, strict=True):
            draws = rng.random(len(rewards)) / acceptance
            taken = draws < 1
            enough = np.count_nonzero(taken) >= self.steps
            pools.append(rng.permutation(rewards[taken if enough else draws.argsort()[: self.steps]]))
        return {"problem": EmpiricalBandit(pools)}


def draw_again(
    sizes: list[int], users: list[NDArray[np.int32]] | None, rng: np.random.Generator
) -> list[NDArray[Any]]:
    """Draw lists of rows with replacement, or else draw their users. Rows after the users' are imagined."""
    if users is None:
        return [rng.integers(size, size=size) for size in sizes]
    count, picks = max(int(each.max()) for each in users) + 1, []
    copies = np.bincount(rng.integers(count, size=count), minlength=count)
    for size, own in zip(sizes, users, strict=True):
        rows = np.repeat(np.arange(size), np.append(copies[own], rng.poisson(size=size - len(own))))
        picks.append(np.resize(rng.permutation(rows), size))
    return picks


def checked_steps(steps: int | None, most: int) -> int:
    """Return the length of a run."""
    if steps is not None and (steps := checks.whole("steps", steps)) > most:
        raise InputError(f"steps cannot be {steps:,}, since this log supports only {most:,}; use fewer")
    return steps or most
