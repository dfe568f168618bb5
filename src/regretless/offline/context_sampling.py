"""Rejection sampling of whole rows, for rules that read contexts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.engine.bandit_job import BanditJob
from regretless.engine.contextual_replay_loop import ArmVectors, ContextualReplayJob, LoggedRows
from regretless.logs.arm_rows import NONE
from regretless.logs.data import LogData
from regretless.logs.offers import Offers
from regretless.offline.rejection_sampling import FEWEST_STEPS, RejectionSampler, checked_steps, draw_again
from regretless.offline.situations import Situations
from regretless.offline.support import mean_weight_fault, require_every_arm
from regretless.offline.units import Units
from regretless.problems.bandit.empirical import EmpiricalBandit
from regretless.rules.base import BanditRule


@dataclass(frozen=True)
class ContextSampler(RejectionSampler):
    """Accepts whole rows, so that what is left is a log of a uniform policy, with the same mix of contexts.

    A row is accepted with chance c/p, where c is the least probability in the log. Whatever the context, and
    whichever arm a rule chooses, the row then shows that arm and is accepted with chance p·c/p = c.
    """

    rows: LoggedRows
    """With every row in `order`."""
    chances: Floats
    """Of accepting each."""

    @classmethod
    def of(cls, log: LogData, chances: Floats, steps: int | None) -> RejectionSampler:
        """If the arms have features, use each row in which all that were then in play had a chance."""
        if log.arm_rows is None:
            return super().of(log, chances, steps)
        rows, candidates = np.arange(len(log)), log.candidates()
        if log.offered is not None and candidates is not None:
            sizes = (
                each.sets.sum(axis=1)[each.of_row]
                for each in (candidates.shared_with(log.offered), candidates)
            )
            rows = rows[np.equal(*sizes)]
        if len(rows) < FEWEST_STEPS:
            raise InputError(
                f"cannot tell: every arm in play had a chance in only {len(rows)} of {len(log):,} rows; "
                "log with a rule that always explores, or with min_probability"
            )
        rows = rows if log.time is None else rows[np.argsort(log.time[rows], kind="stable")]
        return cls.of_all(log.take(rows), chances[rows], steps, candidates and candidates.take(rows))

    @classmethod
    def of_all(
        cls, log: LogData, chances: Floats, steps: int | None, candidates: Offers | None = None
    ) -> ContextSampler:
        least = float(chances.min())
        expected = len(log) * least
        # All but about one run in a thousand find this many rows before they come round to their first.
        if (most := int(expected - 3 * np.sqrt(expected * (1 - least)))) < FEWEST_STEPS:
            raise InputError(
                f"too few steps to replay: the least probability is {least:.3g}, so a rule's choices match "
                f"about {expected:.0f} of the {len(log):,} rows, and {FEWEST_STEPS} must be assured; "
                "use a longer or more even log, or evaluate what learn_policy returns"
            )
        if candidates is None:
            require_every_arm(log, chances)
        elif fault := mean_weight_fault(
            1 / (chances * candidates.sets.sum(axis=1)[candidates.of_row]), Units(log)
        ):
            raise InputError(
                f"cannot tell: {fault}; use a log in which every arm in play always had a chance"
            )
        context, acceptance = Situations.of(log).context, least / chances
        rows = LoggedRows(
            len(context.features),
            *context.compact(context.features.unlimited),  # the rules limit numbers in their own way
            log.arm,
            log.reward,
            np.arange(len(log)),
            arm_vectors(log, candidates),
        )
        # The problem that is made of these only names the arms, but needs a reward for each.
        return cls(
            log.arms,
            [each if len(each) else log.reward[:1] for each in log.by_arm(log.reward)],
            [each if len(each) else np.ones(1) for each in log.by_arm(acceptance)],
            checked_steps(steps, most),
            rows,
            acceptance,
            users=None if log.user is None else [log.user],
        )

    @property
    def size(self) -> int:
        return len(self.chances)

    def job(self, problem: EmpiricalBandit, rule: BanditRule) -> BanditJob:
        return ContextualReplayJob(problem, rule, self.steps, self.rows)

    def widened(self, extremes: tuple[float, float]) -> ContextSampler:
        rows, size = self.rows, len(self.rows.order)
        if rows.arms is None:
            added = 2 * len(self.arms)
            like: NDArray[Any] = np.linspace(0, size - 1, added, dtype=int)
            arm: NDArray[Any] = np.arange(added, dtype=np.int32) // 2
        else:  # the arms share a model, so one pair of rows will do
            added, like = 2, np.full(2, size - 1)
            arm = rows.arm[like]
        like = np.append(rows.order, like)
        more = LoggedRows(
            rows.features,
            rows.numbers[like],
            rows.places[like],
            np.append(rows.arm, arm),
            np.append(rows.reward, extremes * (added // 2)),
            np.arange(len(like)),
            rows.arms and replace(rows.arms, of_row=rows.arms.of_row[like]),
        )
        return replace(self, rows=more, chances=np.append(self.chances, [self.chances.mean()] * added))

    def resampled(self, rng: np.random.Generator) -> ContextSampler:
        (picks,) = draw_again([len(self.chances)], self.users, rng)
        return replace(self, rows=replace(self.rows, order=picks), chances=self.chances[picks])

    def accepted(self, rng: np.random.Generator) -> dict[str, Any]:
        taken = self.rows.order[rng.random(len(self.chances)) < self.chances]
        is_ordered = self.rows.arms is not None and self.rows.arms.changes
        return {"rows": replace(self.rows, order=np.sort(taken) if is_ordered else rng.permutation(taken))}


def arm_vectors(log: LogData, candidates: Offers | None) -> ArmVectors | None:
    """Lay out the features of the arms among which a rule could have chosen in each row."""
    if log.arm_rows is None:
        return None
    table, sets, of_row = log.arm_rows
    is_catalogue, changes = log.arm_features is not None, False
    if candidates is not None:
        pairs = np.column_stack([of_row, candidates.of_row])
        pairs, pair_of_row = np.unique(pairs, axis=0, return_inverse=True)
        of_row = pair_of_row.ravel().astype(np.int32)
        sets = np.where(candidates.sets[pairs[:, 1]], sets[pairs[:, 0]], NONE)
        changes = is_catalogue and bool((sets == NONE).any())
    return ArmVectors(table.matrix(), sets, of_row, is_catalogue, changes)
