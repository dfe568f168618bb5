"""Where the arms of an experiment stand: their means, their differences, and the winner."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.experiments import sequential
from regretless.experiments.question import Question, reward_range
from regretless.experiments.sequential import Marks, Means, mirrored
from regretless.experiments.tally import Tally
from regretless.readers.parsing import arm_name

DRIFT_ERRORS = (2, 3)
"""A correction for drift is left out below the first number of standard errors, and whole from the second."""
NORMAL_QUANTILES = special.ndtri((np.arange(1000) + 0.5) / 1000)
LOG_SLOPES, HALVINGS = (-25.0, 55.0), 32


class Evidence(NamedTuple):
    """What a log or an agent knows of an experiment."""

    arms: tuple[str, ...]
    looks: list[Tally]
    """The rewards up to each of some even steps through the experiment. The last has them all."""
    method: str
    """How the arms are compared, in words."""
    times: NDArray[Any] | None = None
    """Those of the first decision, and of each look."""
    faults: tuple[str, ...] = ()
    """Each reason to withhold the winner, with its remedy."""
    has_intervals: bool = True
    """False if a fault makes them meaningless."""
    notes: tuple[str, ...] = ()
    """Sentences for the end of the verdict."""


class Standings:
    """The arms at one look, by default the last. Means are kept on the scale from 0 to 1."""

    def __init__(self, evidence: Evidence, question: Question, look: int = -1) -> None:
        self.evidence, self.question, self.confidence = evidence, question, question.confidence
        among = question.among or evidence.arms
        self.arms = list(dict.fromkeys([*evidence.arms, *among]))
        self.among = np.isin(self.arms, among)
        self.contenders: list[int] = np.flatnonzero(self.among).tolist()
        self.limits = limits = reward_range(evidence.looks[-1], question.reward_range)
        self.span = limits.highest - limits.lowest
        tally = evidence.looks[look].grown(len(self.arms))
        sums, self.rewards = sequential.Sums(*tally.sums), tally.rewards
        self.pairs = sequential.means_of(sums, limits.lowest - tally.origin, limits.highest - tally.origin)
        self.own = Means(*map(np.diagonal, self.pairs))
        self.overlap = (sums.ww > sequential.TINY) & (sums.ww.T > sequential.TINY)
        self.comparable = tally.paid | limits.known
        """Whether anything shows how large an arm's rewards can be. If not, it neither wins nor loses."""
        self.merits = self.pairs if question.sign > 0 else mirrored(self.pairs)

    def wins(self, margin: float) -> Marks:
        """Tell in cell [i, j] whether arm i, given a margin, has been shown to be better than arm j."""
        rivals = Means(*(each.T for each in self.merits))
        shown = sequential.beats(self.merits, rivals, len(self.arms), self.confidence, margin / self.span)
        judged = self.comparable & self.among & (not self.evidence.faults)
        return shown & judged & judged[:, np.newaxis]

    @cached_property
    def left(self) -> Marks:
        """Whether each arm may still be the best."""
        return sequential.unbeaten(self.wins(0.0)) & self.among

    @property
    def unbeaten(self) -> list[int]:
        """The arms that may still be the best."""
        return np.flatnonzero(self.left).tolist()

    @cached_property
    def winner(self) -> int | None:
        """The only arm that is unbeaten, if it had rivals, or else one that is within the margin of them."""
        margin, merit = self.question.margin, np.diagonal(self.merits.mean)
        found = sequential.winner(self.left, self.wins(margin) if margin else np.diag(self.left), merit)
        return None if found == sequential.UNDECIDED or len(self.contenders) == 1 else int(found)

    def place_of(self, control: Any) -> int:
        """Check the name of the control."""
        return self.arms.index(checks.choice("control", arm_name(control, self.arms), self.arms))

    def table(self, control: Any) -> pd.DataFrame:
        """Return what `Log.summary` describes."""
        mean, low, high = self.means
        lifts = np.full((3, len(self.arms)), np.nan)
        if control is not None:
            lifts = self.lifts(self.place_of(control))
        columns = {"rewards": self.rewards, "mean": mean, "low": low, "high": high}
        columns |= {"chance_best": self.chance_best}
        columns |= dict(zip(("lift", "lift_low", "lift_high"), lifts, strict=True))
        table = pd.DataFrame(columns, pd.Index(self.arms, name="arm"))
        if self.evidence.faults:
            table.attrs["withheld"] = list(self.evidence.faults)
        return table

    def against(self, rival: int) -> tuple[Means, Means]:
        """Return each arm's rewards as weighted for comparing it with a rival, and the rival's likewise."""
        return Means(*(each[:, rival] for each in self.pairs)), Means(*(each[rival] for each in self.pairs))

    @cached_property
    def drift(self) -> tuple[Floats, Floats]:
        """How much matching changes each arm's lead over the busiest arm, and the error of that change."""
        busiest = int(self.rewards.argmax())
        mine, its = self.against(busiest)
        change = (mine.mean - self.own.mean) - (its.mean - self.own.mean[busiest])
        added = smoothed_variance(mine) * np.maximum(1 / mine.size - 1 / self.own.size, 0)
        added += smoothed_variance(its) * np.maximum(1 / its.size - 1 / self.own.size[busiest], 0)
        return np.where(self.overlap[busiest], change, 0), np.where(self.overlap[busiest], np.sqrt(added), 0)

    @cached_property
    def means(self) -> Floats:
        """Each arm's mean over all the traffic, with its limits: its own mean, unless that shows drift."""
        (change, error), share = self.drift, self.rewards / max(self.rewards.sum(), 1)
        corrected = self.own.mean + change - share @ change
        needed = sequential.boundary(self.own.size, self.own.mean, len(self.arms), self.confidence)
        for_drift = np.sqrt(2 * needed) * ((1 - 2 * share) * error + share @ error)
        low = corrected - np.hypot(reach([mirrored(self.own)], needed), for_drift)
        high = corrected + np.hypot(reach([self.own], needed), for_drift)
        applied = np.interp((abs(change) / (error + 1e-9)).max(), DRIFT_ERRORS, (0, 1))
        mean = self.own.mean + applied * (corrected - self.own.mean)
        scaled = np.clip([mean, np.minimum(low, mean), np.maximum(high, mean)], 0, 1)
        mean, low, high = self.limits.lowest + self.span * scaled
        unplayed = self.rewards == 0
        low[unplayed], high[unplayed] = self.limits[:2] if self.limits.known else (-np.inf, np.inf)
        unbounded_below, unbounded_above = self.unbounded()
        mean = np.where(unplayed, np.nan, np.where(self.comparable, mean, 0))
        low[unbounded_below], high[unbounded_above] = -np.inf, np.inf
        return self.unless_withheld(np.array([mean, low, high]))

    def unless_withheld(self, intervals: Floats) -> Floats:
        """Keep the estimates, but not their limits if those are meaningless."""
        if not self.evidence.has_intervals:
            intervals[1:] = np.nan
        return intervals

    def unbounded(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Tell which arms' means could be any amount lower, and which any amount higher."""
        return ~self.comparable & (self.limits.lowest < 0), ~self.comparable & (self.limits.highest > 0)

    def lifts(self, control: int) -> Floats:
        """Return each arm's mean less the control's, with limits, or NaN if they were never matched."""
        mine, its = self.against(control)
        needed = sequential.pair_boundary(mine, its, len(self.arms), self.confidence)
        low = self.span * (mine.mean - its.mean - reach([mirrored(mine), its], needed))
        high = self.span * (mine.mean - its.mean + reach([mine, mirrored(its)], needed))
        below, above = self.unbounded()
        low[below | above[control]], high[above | below[control]] = -np.inf, np.inf
        lift = np.clip(self.means[0] - self.means[0, control], low, high)
        lifts = np.where(self.overlap[control], [lift, low, high], np.nan)
        lifts[:, control] = 0
        return self.unless_withheld(lifts)

    @cached_property
    def chance_best(self) -> Floats:
        """Each arm's chance of being the best, if each true mean is normal about its estimate."""
        if not self.evidence.has_intervals:
            return np.full(len(self.arms), np.nan)
        change, error = self.drift
        # Nothing is known of an arm that was never matched, so its spread is the whole range.
        matched = self.overlap[self.rewards.argmax()]
        centre = np.where(matched, self.own.mean + change, self.own.mean[self.rewards.argmax()])
        centre = self.question.sign * centre[self.among]
        spread = np.sqrt(smoothed_variance(self.own) / self.own.size + error**2)
        spread = np.where(matched, spread, 1)[self.among]
        chances = np.zeros(len(self.arms))
        for place, arm in enumerate(self.contenders):
            values = centre[place] + spread[place] * NORMAL_QUANTILES
            lower = special.ndtr((values[:, np.newaxis] - centre) / spread)
            chances[arm] = np.delete(lower, place, axis=1).prod(axis=1).mean()
        return chances / chances.sum()  # type: ignore[no-any-return]


def smoothed_variance(rewards: Means) -> Floats:
    """Imagine one more reward half the range away, so that an arm with no success is not certain."""
    return (rewards.size * rewards.variance + 0.25) / (rewards.size + 1)


def reach(sides: list[Means], needed: Floats) -> Floats:
    """Return how far some true means can rise, in all, at equal slopes, within the evidence needed."""
    stacked = Means(*np.stack(sides, axis=1))
    low, high = (np.full(len(needed), each) for each in LOG_SLOPES)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        enough = sequential.against_rise(stacked, rise_at(stacked, np.exp(middle))).sum(axis=0) >= needed
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return rise_at(stacked, np.exp(high)).sum(axis=0)  # type: ignore[no-any-return]


def rise_at(rewards: Means, slope: Floats) -> Floats:
    """Invert `sequential.slope`, by the root of a quadratic in a form that cancels no digits."""
    below, above = sequential.two_values(rewards)
    linear = above - below - rewards.size / slope
    root = (abs(linear) + np.sqrt(linear * linear + 4 * rewards.variance)) / 2
    return np.where(linear > 0, root, rewards.variance / root)
