"""Poisson variates: by inversion for small means, and by transformed rejection for large ones."""

from math import pi

from regretless.primitives.elementary import exp, log, polynomial
from regretless.primitives.numbers import Number, any_lane, sqrt, where
from regretless.primitives.streams import Stream

LARGEST_MEAN = 1e12
"""Beyond it, 32 random bits would spread unevenly over the likely counts."""
SMALL_MEAN = 20.0
STIRLING_SERIES = (-1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def poisson(rng: Stream, mean: Number) -> Number:
    """Draw a count from the Poisson distribution, as a float."""
    small, count = mean < SMALL_MEAN, 0.0
    if any_lane(small):
        count = by_inversion(rng.only(small), where(small, mean, 0.0))
    if any_lane(not small):
        count = where(small, count, by_rejection(rng.only(not small), max(mean, SMALL_MEAN)))
    return count


def by_inversion(rng: Stream, mean: Number) -> Number:
    """Take the chances of 0, 1, 2, ... from one uniform until it is spent."""
    chance = exp(-mean)
    left, count, terms = rng.uniform() - chance, 0.0, 0
    while any_lane(left > 0):
        count += left > 0
        terms += 1
        chance *= mean * (1 / terms)
        left -= chance
    return count


def by_rejection(rng: Stream, mean: Number) -> Number:
    """Draw by algorithm PTRS (Hörmann, 1993), whose constants hold for means of 10 or more."""
    b = 0.931 + 2.53 * sqrt(mean)
    a = 0.02483 * b - 0.059
    hat_scale, sure_below = 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2)
    count, wanted = 0.0, rng.active
    while any_lane(wanted):
        u, v = rng.only(wanted).uniform() - 0.5, rng.only(wanted).uniform()
        margin = 0.5 - abs(u)
        point = (2 * a / margin + b) * u + mean + 0.43
        count = where(wanted, float(int(max(point, 0.0))), count)
        wanted &= (margin < 0.07) | (v > sure_below)
        if any_lane(wanted):
            height = v * hat_scale / (a / (margin * margin) + b)
            wanted &= (point < 0) | (height > chance_of(count, mean))
    return count


def chance_of(count: Number, mean: Number) -> Number:
    """Return a count's chance by Stirling's series for Γ(count + 1), with no huge terms left to cancel."""
    n = count + 1
    correction = polynomial(1 / (n * n), STIRLING_SERIES) / n
    return exp(count * log(mean / n) + (n - mean) - correction) / sqrt(2 * pi * n)
