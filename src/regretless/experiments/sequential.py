"""The stopping rule of an experiment: a test of which arm is best that stays valid however often it is read.

Everything here is arithmetic on running sums, with a cell for each ordered pair of arms.

Rates that move together. To compare arm i with arm j, a reward of i is weighted by j's share of the last few
pulls of the two, and the other way round. Their weights then add up to nearly the same over any period, so a
change that all arms share cancels out. A weight is fixed before its reward is drawn, so the arms may be
chosen by any rule that goes by the past.

Skewed rewards. The evidence against a higher mean is the log likelihood ratio for the hardest rewards that
have the mean and variance seen: those with two values, of which one is the highest reward. For rewards of 0
and 1, this is the binomial likelihood ratio.

Repeated looks. The evidence must pass the boundary of Robbins's mixture, which Brownian motion ever crosses
with a given chance. That holds in the limit of many rewards, and simulations check it for few. The mixture is
of three normal priors on the difference. Any prior is valid; the test is quickest where the prior is right.

Robbins (1970), Statistical Methods Related to the Law of the Iterated Logarithm.
"""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats

Marks: TypeAlias = NDArray[np.bool_]

UNDECIDED = -1
FORGETTING = 1 / 8
"""How far one pull moves a recent share. A shorter memory follows drift better, and wastes more rewards."""
SLOWER = 16
"""How many times longer the memory of a slow share is."""
USUAL_PRIOR, USUAL_PRECISION, LARGEST_PRIOR_SIZE = 0.84, 14.0, 2800.0
"""The weight of the prior that expects the odds to differ by about a quarter, its precision in log odds, and
the most rewards that it may be worth."""
WIDE_PRIORS = ((0.08, 40.0), (0.08, 3.0))
"""The weights of the other priors, and their precisions in rewards. They find large differences early."""
NEWTON_STEPS = 3
FEWEST_FOR_MARGIN = 15
"""The size of a pair below which the rewards seen say too little of their range to bound a loss."""
HALVINGS = 16
TINY = 1e-30


class Sums(NamedTuple):
    """Cell [i, j] sums over the rewards of arm i, weighted for comparing it with arm j. Cell [i, i] is plain.

    w is a weight, and x a reward less the first reward, so that squares keep their digits.
    """

    w: Floats
    wx: Floats
    ww: Floats
    wwx: Floats
    wwxx: Floats


class Means(NamedTuple):
    """Weighted rewards, on a scale where the lowest is 0 and the highest is 1."""

    size: Floats
    """How many equally weighted rewards would tell as much."""
    mean: Floats
    variance: Floats


def terms(w: Any, x: Any) -> Sums:
    """Return what a reward adds to the sums."""
    return Sums(w, w * x, w * w, w * w * x, w * w * x * x)


def forecast(recent: Any, slow: Any) -> Any:
    """Return the share to weight by, which makes up for a recent share's lag behind a change of split."""
    return np.maximum(recent + (recent - slow) / (SLOWER - 1), 0)


def record(sums: Sums, shares: tuple[Floats, Floats], arm: int, x: float) -> None:
    """Add the next reward. The two `shares[i, j]` are j's recent and slow share of the pair, from 0."""
    recent, slow = shares
    weights = np.where(np.arange(len(recent)) == arm, 1.0, forecast(recent[arm], slow[arm]))
    for total, term in zip(sums, terms(weights, x), strict=True):
        total[arm] += term
    for share, step in ((recent, FORGETTING), (slow, FORGETTING / SLOWER)):
        share[arm] -= step * share[arm]
        share[:, arm] += step * (1 - share[:, arm])


def means_of(sums: Sums, lowest: float, highest: float) -> Means:
    """Summarise the sums, given the lowest and highest x."""
    span = highest - lowest if highest > lowest else 1.0
    w, ww = np.maximum(sums.w, TINY), np.maximum(sums.ww, TINY)
    mean = sums.wx / w
    variance = (sums.wwxx - 2 * mean * sums.wwx) / ww + mean * mean
    scaled = np.minimum(np.maximum((mean - lowest) / span, 0), 1)
    return Means(np.maximum(w * w / ww, TINY), scaled, np.maximum(variance / (span * span), TINY))


def mirrored(rewards: Means) -> Means:
    """Turn rewards upside down, so that what is said of a rise applies to a fall."""
    return Means(rewards.size, 1 - rewards.mean, rewards.variance)


def two_values(rewards: Means) -> tuple[Floats, Floats]:
    """Return how far below and above the mean the hardest rewards lie."""
    above = np.maximum(1 - rewards.mean, np.sqrt(TINY))
    return rewards.variance / above, above


def against_rise(rewards: Means, rise: Floats) -> Floats:
    """Return the log likelihood ratio against the true mean being higher than the mean by this much."""
    below, above = two_values(rewards)
    logs = above * np.log(np.maximum(1 - rise / above, TINY)) + below * np.log(1 + rise / below)
    return -rewards.size * logs / (below + above)


def slope(rewards: Means, rise: Floats) -> Floats:
    """Return the derivative of `against_rise`."""
    below, above = two_values(rewards)
    return rewards.size * rise / np.maximum((below + rise) * (above - rise), TINY * TINY)


def evidence(first: Means, second: Means, margin: float = 0.0) -> Floats:
    """Return the log likelihood ratio against the second's true mean leading the first's by the margin.

    The first must fall and the second rise until that is so. They do it most easily at equal slopes.
    """
    gap, falling = np.maximum(first.mean + margin - second.mean, 0), mirrored(first)
    rise, step = gap / 2, gap / 4
    for _ in range(HALVINGS):
        rise = np.where(slope(second, rise) < slope(falling, gap - rise), rise + step, rise - step)
        step = step / 2
    return against_rise(falling, gap - rise) + against_rise(second, rise)


def boundary(size: Floats, mean: Floats, arms: Any, confidence: float) -> Floats:
    """Return the evidence E needed from n rewards, at which the mixture's likelihood ratio reaches 1/error.

        Σ weight · sqrt(ρ / (n + ρ)) · exp(E · n / (n + ρ)),    where ρ is a prior's precision

    The arms share the chance of error equally.
    """
    odds = np.maximum(arms, 2) / (2 * (1 - confidence))
    usual = USUAL_PRECISION / np.maximum(mean * (1 - mean), USUAL_PRECISION / LARGEST_PRIOR_SIZE)
    priors = ((USUAL_PRIOR, usual), *WIDE_PRIORS)
    heights = tuple(weight * np.sqrt(prior / (size + prior)) / odds for weight, prior in priors)
    rates = tuple(size / (size + prior) for _, prior in priors)
    needed = -np.log(heights[0]) / rates[0]
    for height, rate in zip(heights[1:], rates[1:], strict=True):
        needed = np.minimum(needed, -np.log(height) / rate)  # enough for one prior alone
    for _ in range(NEWTON_STEPS):
        parts = tuple(height * np.exp(rate * needed) for height, rate in zip(heights, rates, strict=True))
        total = parts[0] + parts[1] + parts[2]
        growth = parts[0] * rates[0] + parts[1] * rates[1] + parts[2] * rates[2]
        needed = needed - np.log(total) * total / growth
    return needed  # type: ignore[no-any-return]


def pair_size(first: Means, second: Means) -> Floats:
    """Return the number of rewards whose mean is as precise as the difference of these two."""
    return first.size * second.size / (first.size + second.size)


def pair_boundary(first: Means, second: Means, arms: Any, confidence: float) -> Floats:
    """Return the evidence needed about a difference."""
    mean = (first.size * first.mean + second.size * second.mean) / (first.size + second.size)
    return boundary(pair_size(first, second), mean, arms, confidence)


def beats(first: Means, second: Means, arms: Any, confidence: float, margin: float = 0.0) -> Marks:
    """Tell whether the first's true mean, plus a margin, has been shown to be above the second's."""
    shown = evidence(first, second, margin) >= pair_boundary(first, second, arms, confidence)
    return shown & ((margin == 0) | (pair_size(first, second) >= FEWEST_FOR_MARGIN))


def unbeaten(wins: Marks) -> Marks:
    """Tell which arms may still be the best. `wins[i, j]` says whether arm i beats arm j."""
    return np.all(~wins, axis=0)  # type: ignore[no-any-return]


def winner(left: Marks, wins_with_margin: Marks, merit: Floats) -> Any:
    """Return the arm that is within the margin of all the others that are left, or UNDECIDED.

    With no margin, that is the only arm left. Among several, it is the one of highest merit.
    """
    found, top = UNDECIDED, -inf
    for arm in range(len(left)):
        rivals = np.sum(left & ~wins_with_margin[arm]) - (not wins_with_margin[arm, arm])
        if left[arm] and rivals == 0 and merit[arm] > top:
            found, top = arm, merit[arm]
    return found
