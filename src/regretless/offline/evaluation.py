"""`evaluate`: what a fixed policy would have earned, judged from another policy's log."""

from __future__ import annotations

from math import sqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.experiments.question import RewardRange, confidence_level
from regretless.logs.data import LogData
from regretless.offline.estimators import MOST_DOUBT, Estimate, WeightedPolicy, estimate
from regretless.offline.learned_policy import CrossFitted, LearnedPolicy
from regretless.offline.policies import TOLERANCE, Choices, choices, from_arms
from regretless.offline.predictions import Predictions
from regretless.offline.reading import as_log
from regretless.offline.situations import FOLDS
from regretless.offline.slates import Attention
from regretless.offline.support import probabilities, range_of, unread_role
from regretless.offline.units import Units

ESTIMATORS = ("ips", "snips", "dr")


def evaluate(
    log: Any,
    policy: Any,
    *,
    against: Any = None,
    predictions: Any = None,
    model: Any = None,
    level: float = 0.95,
    reward_range: tuple[float, float] | None = None,
    assume_uniform: bool = False,
) -> pd.DataFrame:
    """Estimate the mean reward of a fixed policy from a log, in three ways, each with its interval.

    With the weight w = the policy's probability of the logged arm / the logged probability:

        ips = mean(w·r)     snips = Σ w·r / Σ w     dr = mean(q(policy) + w·(r - q(arm)))

    log: what `read_log` returns, or an agent.
    policy: an arm; "uniform"; {arm: probability}; for each row an arm, a distribution, or the probability
        of the logged arm; a function from a row to an arm or a distribution; or what `learn_policy` returns.
        On a log with slots, also a list with an arm for each slot. The value is then that of one slot.
    against: a second policy. The table is then of the first's value less the second's, on the same rows.
    predictions: q, as {arm: reward}, or a table with a row for each row and a column for each arm. By
        default, each arm's mean reward in all the other rows; or, if the log has contexts, a linear model
        of them that was fitted without the row's tenth of the log.
    model: a regressor to use in place of that linear model, as for `learn_policy`.
    level: the confidence of the intervals.
    reward_range: the lowest and highest reward that can occur. By default, those in the log.
    assume_uniform: whether a log without probabilities gave every arm the same chance.

    Where the log cannot support an estimate, `value`, `low` and `high` are NaN, and `reason` says why.
    It also explains a limit that is infinite, and an estimate that is for only a part of the log.

    >>> import regretless as rl
    >>> log = rl.Log(("a", "b"), [0, 1] * 50, [1, 0, 0, 0] * 25, [0.5] * 100)
    >>> evaluate(log, "a").value.round(2).to_dict()
    {'ips': 0.5, 'snips': 0.5, 'dr': 0.5}

    Dudík, Langford and Li (2011), Doubly Robust Policy Evaluation and Learning; Swaminathan and Joachims
    (2015), The Self-Normalized Estimator for Counterfactual Learning.
    """
    policies = [by_agents_arms(log, each) for each in ([policy] if against is None else [policy, against])]
    learned = [each for each in policies if isinstance(each, LearnedPolicy)]
    log = as_log(
        log,
        context=list(dict.fromkeys(key for each in learned for key in each.keys)) or None,
        categories=sorted({key for each in learned for key in each.categories}),
    )
    log = log.by_decision() if learned or model is not None else log
    logged, level = probabilities(log, assume_uniform), confidence_level("level", level)
    unread = unread_role(log)
    predicted, limits = Predictions.of(log, logged, predictions, model), range_of(log, reward_range)
    judge = Judge(log, logged, predicted, limits, level, any(map(callable, policies)))
    policies = [each._cross_fitted(log) if isinstance(each, LearnedPolicy) else each for each in policies]
    chosen = [judge.choices(each, held_out=getattr(each, "is_certain", False)) for each in policies]
    found, size = judge.estimates(chosen)
    if doubtful := [
        place for place, each in enumerate(policies) if isinstance(each, CrossFitted) and not each.is_certain
    ]:
        for place in doubtful:
            chosen[place] = judge.choices(policies[place], held_out=True)
        found = list(map(Estimate.widened, found, judge.estimates(chosen)[0]))
    frame = pd.DataFrame(found, index=pd.Index(ESTIMATORS, name="estimator"))
    frame.insert(3, "effective_sample_size", size)
    if unread:
        role, doubt = unread
        frame[["low", "high"] if role == "user" else ["value", "low", "high"]] = np.nan
        frame["reason"] = f"cannot tell{' how sure this is' if role == 'user' else ''}: {doubt}"
    return frame


class Judge(NamedTuple):
    """A log, with all that its estimates need but the policies."""

    log: LogData
    probabilities: Floats
    predictions: Predictions
    limits: RewardRange
    level: float
    reads_contexts: bool

    def choices(self, policy: Any, *, held_out: bool) -> Choices:
        """Apply a policy. `held_out` is whether to suppose that a learned one has seen rows of this log."""
        log, table = self.log, self.predictions.table
        if not isinstance(policy, CrossFitted):
            return choices(log, policy, table)
        own = from_arms(log, policy.own, table)
        if not held_out:
            return own
        fair = from_arms(log, policy.held_out, table)
        rows = np.flatnonzero(fair.chance != own.chance)
        residuals = log.reward[rows] - np.broadcast_to(table, (len(log), len(log.arms)))[rows, log.arm[rows]]
        # Each fold's terms depend on the others' rewards, so their errors move together. By Cauchy-Schwarz, a
        # pair's covariance is at most the square of how far leaving one out moves the other. Half of that
        # bound is enough in every case of benchmarks/policy_coverage.py.
        moved = float(linalg.norm(residuals / self.probabilities[rows]))
        return fair._replace(instability=moved * sqrt((FOLDS - 1) / 2))

    def units(self, chosen: list[Choices]) -> Units:
        """Return the rows in which the policies can be judged."""
        rows = period_on_offer(self.log, chosen)
        which = [] if rows is None else ["of the period in which these arms had a chance"]
        if self.reads_contexts and (known := self.log.has_context) is not None:
            rows = np.flatnonzero(known) if rows is None else rows[known[rows]]
            which.append("whose contexts are known")
        if rows is not None and not len(rows):
            raise InputError(f"the log has no rows {', '.join(which)}; use a later one")
        return Units(self.log, rows, ", ".join(which))

    def estimates(self, chosen: list[Choices]) -> tuple[list[Estimate], float]:
        """Return each estimator's answer, and the effective sample size."""
        log, units = self.log, self.units(chosen)
        attention = Attention.of(log, self.probabilities)
        policies = [WeightedPolicy(log, each, self.probabilities, units, attention) for each in chosen]
        size = min(each.size for each in policies)
        if reason := next(filter(None, (each.why_not() for each in policies)), ""):
            return [Estimate(reason=f"cannot tell: {reason}")] * len(ESTIMATORS), size
        models = zip(*(each.models(self.predictions) for each in policies), strict=True)
        return [estimate(policies, each, self.limits, self.level) for each in models], size


def period_on_offer(log: LogData, chosen: list[Choices]) -> NDArray[np.intp] | None:
    """Return the rows between an arm's addition and its retirement, or None if all rows will do."""
    shares = [each.unoffered for each in chosen if each.unoffered is not None]
    if len(shares) < len(chosen):
        return None
    unoffered = np.max(shares, axis=0)
    if unoffered.mean() <= MOST_DOUBT or unoffered.all():
        return None
    time = np.arange(len(log)) if log.time is None else log.time
    covered = time[unoffered == 0]
    rows = np.flatnonzero((covered.min() <= time) & (time <= covered.max()))
    return rows if len(rows) < len(log) else None


def by_agents_arms(agent: Any, policy: Any) -> Any:
    """Read a list with a probability for each of an agent's arms, some of which its log may lack."""
    if isinstance(agent, LogData) or not isinstance(policy, list | tuple | np.ndarray):
        return policy
    arms = getattr(agent, "arms", ())
    is_shares = len(policy) == len(arms) and all(map(checks.is_number, policy))
    return dict(zip(arms, policy, strict=True)) if is_shares and abs(sum(policy) - 1) < TOLERANCE else policy
