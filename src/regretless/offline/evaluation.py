"""`evaluate`: what a fixed policy would have earned, judged from another policy's log."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from math import hypot, inf, nan, sqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, special

from regretless.base.checks import Floats
from regretless.base.errors import suggestion
from regretless.logs.data import LogData
from regretless.offline.intervals import TermMoments, blocks
from regretless.offline.learning import CrossFitted, LearnedPolicy
from regretless.offline.policies import Choices, choices, from_arms
from regretless.offline.predictions import Predictions, Predictor, Rows
from regretless.offline.reading import as_log
from regretless.offline.reward_model import FOLDS
from regretless.offline.support import (
    RewardRange,
    confidence_level,
    effective_sample_size,
    mean_weight_fault,
    probabilities,
    range_of,
)

ESTIMATORS = ("ips", "snips", "dr")
SIGNS = (1, -1)
"""Those of the policy, and of the one that it is set against."""
FEWEST_EFFECTIVE_ROWS = 10
MOST_DOUBT = 0.01
"""The share of the policy's choices that may have had no chance. The intervals widen to allow for them."""
WORTH_A_NOTE = 0.1
"""By how much an interval may widen with no word of why."""


class Estimate(NamedTuple):
    """A value with its interval, or else the reason that there is none."""

    value: float = nan
    low: float = nan
    high: float = nan
    reason: str = ""

    def widened(self, other: Estimate) -> Estimate:
        """Stretch the interval over the one that would hold if a learned policy had seen these rows."""
        low, high = min(self.low, other.low), max(self.high, other.high)
        if not high - low > (1 + WORTH_A_NOTE) * (self.high - self.low):
            return self._replace(low=low, high=high)
        note = (
            "the interval is wider since these rows may be some that the policy learned from; if none is, "
            "evaluate policy.select(log)"
        )
        return Estimate(self.value, low, high, "; ".join(filter(None, (self.reason, note))))


def evaluate(
    log: Any,
    policy: Any,
    *,
    against: Any = None,
    predictions: Any = None,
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
    against: a second policy. The table is then of the first's value less the second's, on the same rows.
    predictions: q, as {arm: reward}, or a table with a row for each row and a column for each arm. By
        default, each arm's mean reward in all the other rows; or, if the log has contexts, a linear model
        of them that was fitted without the row's tenth of the log.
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
    policies = [policy] if against is None else [policy, against]
    learned = [each for each in policies if isinstance(each, LearnedPolicy)]
    log = as_log(
        log,
        context=list(dict.fromkeys(key for each in learned for key in each.keys)) or None,
        categories=sorted({key for each in learned for key in each.categories}),
    )
    logged, level = probabilities(log, assume_uniform), confidence_level("level", level)
    judge = Judge(log, logged, Predictions.of(log, logged, predictions), range_of(log, reward_range), level)
    policies = [each.cross_fitted(log) if isinstance(each, LearnedPolicy) else each for each in policies]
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
    return frame


class Judge(NamedTuple):
    """A log, with all that its estimates need but the policies."""

    log: LogData
    probabilities: Floats
    predictions: Predictions
    limits: RewardRange
    level: float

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

    def estimates(self, chosen: list[Choices]) -> tuple[list[Estimate], float]:
        """Return each estimator's answer, and the effective sample size."""
        log, period = self.log, period_on_offer(self.log, chosen)
        policies = [WeightedPolicy(log, each, each.chance / self.probabilities, period) for each in chosen]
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


class Baseline(NamedTuple):
    """All three estimators are the doubly robust one, under some predictions and a scale for the weights."""

    predict: Predictor | None
    mean_weight: float = 1.0


class WeightedPolicy:
    """A policy's weight in each row of a log, of which only those in `period` count."""

    def __init__(
        self, log: LogData, chosen: Choices, weights: Floats, period: NDArray[np.intp] | None
    ) -> None:
        self.log, self.chosen, self.weights, self.period = log, chosen, weights, period
        self.rows: Rows = slice(None) if period is None else period
        self.size = effective_sample_size(weights[self.rows])
        self.doubt = self.share_without_a_chance()

    def share_without_a_chance(self) -> float:
        """Bound the share of the policy's choices to which the logging policy gave no chance."""
        if (complete := self.log.complete_rows()) is None:
            if self.log.probability is None or self.log.probability.max() < 1:
                return 0.0
            complete = self.log.probability < 1
        shares = np.where(complete, 0.0, 1 - self.chosen.chance)
        if self.chosen.unoffered is not None:
            shares = np.minimum(shares, self.chosen.unoffered)
        return float(shares[self.rows].mean())

    def why_not(self) -> str:
        """Say why the log cannot support an estimate, if it cannot."""
        if self.chosen.unlogged:
            arm = self.chosen.unlogged[0]
            return f"the policy plays arm {arm!r}, which was never logged; {suggestion(arm, self.log.arms)}"
        if self.size < FEWEST_EFFECTIVE_ROWS * (1 - 1e-9):
            return f"the effective sample size is {self.size:.2g}, and {FEWEST_EFFECTIVE_ROWS} is needed"
        weights = self.weights[self.rows]
        fault = mean_weight_fault(weights, len(weights))
        if self.doubt > MOST_DOUBT and not (fault and self.log.complete_rows() is None):
            return f"not every arm had a chance, and up to {self.doubt:.0%} of the policy's choices had none"
        return fault

    def models(self, predictions: Predictions) -> list[Baseline]:
        """Return the model of each estimator."""
        log, weights = self.log, self.weights[self.rows]
        ratio = float(weights @ log.reward[self.rows] / weights.sum())
        return [
            Baseline(lambda _: (0.0, 0.0)),
            # To first order, a ratio varies as these terms do, and their mean is the ratio itself.
            Baseline(lambda _: (ratio, ratio), float(weights.mean())),
            Baseline(predictions.predictor(log, self.chosen)),
        ]

    @cached_property
    def never_varied(self) -> bool:
        """Tell whether nothing shows how large its rewards can be, as with revenue before the first sale."""
        rewards = self.log.reward[self.rows]
        return bool(rewards.min() == rewards.max() or not self.weights[self.rows] @ abs(rewards))


def estimate(
    policies: list[WeightedPolicy], models: Sequence[Baseline], limits: RewardRange, level: float
) -> Estimate:
    """Estimate the first policy's value, less that of the second if there is one."""
    if any(each.predict is None for each in models):
        return Estimate(reason="cannot tell: predictions need the policy's probability of every arm")
    least, most, _ = limits
    value, low, high = mean_of_terms(policies, models, limits, level)
    if instability := sum(each.chosen.instability for each in policies):
        extra = (
            float(special.ndtri((1 + level) / 2)) * instability / len(policies[0].weights[policies[0].rows])
        )
        low, high = value - hypot(value - low, extra), value + hypot(high - value, extra)
    slack = sum(each.doubt for each in policies) * max(abs(least), abs(most), most - least)
    floor, ceiling = (least, most) if len(policies) == 1 else (least - most, most - least)
    low, high = min(max(low - slack, floor), value), max(min(high + slack, ceiling), value)

    notes = []
    if (period := policies[0].period) is not None:
        notes.append(f"for only the {len(period):,} rows of the period in which these arms had a chance")
    for sign, policy in zip(SIGNS, policies, strict=False):
        if not limits.known and policy.never_varied:
            low = -inf if min(sign * least, sign * most) < 0 else low
            high = inf if max(sign * least, sign * most) > 0 else high
    if high - low == inf:
        notes.append("the rewards never varied, so a limit is unknown; give reward_range")
    return Estimate(value, low, high, "; ".join(notes))


def mean_of_terms(
    policies: list[WeightedPolicy], models: Sequence[Baseline], limits: RewardRange, level: float
) -> tuple[float, float, float]:
    """Average the rows' terms, with limits that allow for one more row with an extreme reward."""
    (least, most, _), log, period = limits, policies[0].log, policies[0].period
    unit = max(abs(least), abs(most))  # in which cubes neither overflow nor vanish
    moments, lowest, highest = TermMoments(), inf, -inf
    for block in blocks(len(log if period is None else period)):
        rows = block if period is None else period[block]
        parts = []
        for sign, policy, (predict, mean_weight) in zip(SIGNS, policies, models, strict=False):
            assert predict is not None
            expected, predicted = predict(rows)
            weights = policy.weights[rows] * (sign / (mean_weight * unit))
            parts.append((expected * (sign / unit) - weights * predicted, weights))
        base, weights = (reduce(np.add, each) for each in zip(*parts, strict=True))
        moments = moments.merged(TermMoments.of(base + weights * log.reward[rows]))
        lows, highs = base + weights * least, base + weights * most
        if len(policies) > 1:  # a difference has negative weights too
            lows, highs = np.minimum(lows, highs), np.maximum(lows, highs)
        lowest, highest = min(lowest, float(lows.min())), max(highest, float(highs.max()))
    low, high = moments.limits(lowest, highest, level)
    return moments.mean * unit, low * unit, high * unit
