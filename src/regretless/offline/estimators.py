"""The three estimators of a policy's value, each with its interval."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from math import hypot, inf, nan
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from regretless.base.checks import Floats
from regretless.base.errors import suggestion
from regretless.experiments.question import RewardRange
from regretless.logs.data import LogData
from regretless.offline.policies import Choices
from regretless.offline.predictions import Predictions, Predictor
from regretless.offline.slates import Attention
from regretless.offline.support import mean_weight_fault
from regretless.offline.units import Terms, Units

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


class Baseline(NamedTuple):
    """All three estimators are the doubly robust one, under some predictions and a scale for the weights."""

    predict: Predictor | None
    table: Any
    """The predictions for every arm."""
    mean_weight: float = 1.0


class WeightedPolicy:
    """A policy's weight in each row of a log, of which only those of `units` count."""

    def __init__(
        self, log: LogData, chosen: Choices, probabilities: Floats, units: Units, attention: Attention | None
    ) -> None:
        self.log, self.chosen, self.units = log, chosen, units
        self.weights = self.all_weights = chosen.chance / probabilities
        self.borrowed: Floats | None = None
        """What each row of a slate earns from the arms above it."""
        if attention is not None and chosen.above is not None:
            self.borrowed = attention.borrowed(log, chosen.above)
            self.all_weights = self.weights + chosen.above.sum(axis=1)
        self.size = units.effective_size(self.all_weights)
        self.doubt = self.share_without_a_chance()

    def share_without_a_chance(self) -> float:
        """Bound the share of the policy's choices to which the logging policy gave no chance."""
        above = self.chosen.above
        lost = 0.0 if above is None or self.borrowed is not None else above.sum(axis=1)
        if (complete := self.log.complete_rows()) is None:
            if self.log.probability is None or (above is None and self.log.probability.max() < 1):
                return 0.0
            complete = self.log.probability < 1
        shares = np.where(complete, 0.0, 1 - self.chosen.chance - (0 if above is None else above.sum(axis=1)))
        if self.chosen.unoffered is not None:
            shares = np.minimum(shares, self.chosen.unoffered)
        return self.units.mean(shares + lost)

    def why_not(self) -> str:
        """Say why the log cannot support an estimate, if it cannot."""
        if self.chosen.unlogged:
            arm = self.chosen.unlogged[0]
            return f"the policy plays arm {arm!r}, which was never logged; {suggestion(arm, self.log.arms)}"
        if self.size < FEWEST_EFFECTIVE_ROWS * (1 - 1e-9):
            return f"the effective sample size is {self.size:.2g}, and {FEWEST_EFFECTIVE_ROWS} is needed"
        fault = mean_weight_fault(self.all_weights, self.units)
        if self.doubt > MOST_DOUBT and not (fault and self.log.complete_rows() is None):
            return f"not every arm had a chance, and up to {self.doubt:.0%} of the policy's choices had none"
        return fault

    def models(self, predictions: Predictions) -> list[Baseline]:
        """Return the model of each estimator."""
        units, mean_weight = self.units, self.units.mean(self.all_weights)
        earned = float(self.weights[units.rows] @ self.log.reward[units.rows]) / units.decisions
        ratio = (earned + (0 if self.borrowed is None else units.mean(self.borrowed))) / mean_weight
        return [
            Baseline(lambda _: (0.0, 0.0), 0.0),
            # To first order, a ratio varies as these terms do, and their mean is the ratio itself.
            Baseline(lambda _: (ratio, ratio), ratio, mean_weight),
            Baseline(predictions.predictor(self.log, self.chosen), predictions.table),
        ]

    def correction(self, model: Baseline) -> Floats | None:
        """Return by how much the arms above each row of a slate beat their predictions."""
        log, shares = self.log, self.chosen.above
        if self.borrowed is None or shares is None:
            return None
        table = np.broadcast_to(model.table, (len(log), len(log.arms)))
        predicted = np.take_along_axis(table, log.arm[log.rows_above], 1)
        return np.asarray((self.borrowed - (shares * predicted).sum(axis=1)) / model.mean_weight)

    @cached_property
    def never_varied(self) -> bool:
        """Tell whether nothing shows how large its rewards can be, as with revenue before the first sale."""
        rewards = self.log.mean_reward[self.units.rows]
        return bool(rewards.min() == rewards.max() or not self.weights[self.units.rows] @ abs(rewards))


def estimate(
    policies: list[WeightedPolicy], models: Sequence[Baseline], limits: RewardRange, level: float
) -> Estimate:
    """Estimate the first policy's value, less that of the second if there is one."""
    if any(each.predict is None for each in models):
        return Estimate(reason="cannot tell: predictions need the policy's probability of every arm")
    (least, most, _), units = limits, policies[0].units
    scale = max(abs(least), abs(most))  # in which cubes neither overflow nor vanish
    value, low, high = (
        scale * each for each in units.interval(terms(policies, models, limits, scale), level)
    )
    if instability := sum(each.chosen.instability for each in policies):
        extra = float(special.ndtri((1 + level) / 2)) * instability / units.decisions
        low, high = value - hypot(value - low, extra), value + hypot(high - value, extra)
    slack = sum(each.doubt for each in policies) * max(abs(least), abs(most), most - least)
    floor, ceiling = (least, most) if len(policies) == 1 else (least - most, most - least)
    low, high = min(max(low - slack, floor), value), max(min(high + slack, ceiling), value)

    notes = []
    if units.period is not None:
        notes.append(f"for only the {units.length:,} rows {units.which}")
    for sign, policy in zip(SIGNS, policies, strict=False):
        if not limits.known and policy.never_varied:
            low = -inf if min(sign * least, sign * most) < 0 else low
            high = inf if max(sign * least, sign * most) > 0 else high
    if high - low == inf:
        notes.append("the rewards never varied, so a limit is unknown; give reward_range")
    return Estimate(value, low, high, "; ".join(notes))


def terms(
    policies: list[WeightedPolicy], models: Sequence[Baseline], limits: RewardRange, scale: float
) -> Iterator[Terms]:
    """Yield the rows' terms, in units of `scale`. Each is linear in its row's reward."""
    (least, most, _), log, units = limits, policies[0].log, policies[0].units
    corrections = list(map(WeightedPolicy.correction, policies, models))
    for rows in units.blocks():
        parts = []
        for sign, policy, model, correction in zip(SIGNS, policies, models, corrections, strict=False):
            assert model.predict is not None
            expected, predicted = model.predict(rows)
            expected = expected if correction is None else expected + correction[rows]
            weights = policy.weights[rows] * (sign / (model.mean_weight * scale))
            parts.append((expected * (sign / scale) - weights * predicted, weights))
        base, weights = (reduce(np.add, each) for each in zip(*parts, strict=True))
        at_least, at_most = base + weights * least, base + weights * most
        lowest, highest = at_least.min(), at_most.max()
        if len(policies) > 1:  # a difference has negative weights too
            lowest, highest = min(lowest, at_most.min()), max(highest, at_least.max())
        if (counts := units.counts(rows)) is None:
            yield Terms(rows, base + weights * log.reward[rows], lowest, highest)
        else:
            # A total hides its decisions' spread, so they are given the widest: each at one end of the range.
            high_ones = (log.reward[rows] - counts * least) / (most - least)
            yield Terms(rows, at_most, lowest, highest, high_ones)
            yield Terms(rows, at_least, lowest, highest, counts - high_ones)
