"""Normal, gamma and beta variates. They work in 32-bit floats, of which twice as many fit a vector."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from regretless.primitives.elementary import exp, log, point_on_circle, single_log
from regretless.primitives.numbers import Number, any_lane, single, sqrt, where

if TYPE_CHECKING:
    from regretless.primitives.streams import Stream
    from regretless.primitives.tables import Table

NEVER_REJECTED = 1e30


def single_uniform(rng: Stream) -> Number:
    """Draw from (0, 1]. Small values keep all their bits, which is what reaches the tails."""
    return (single(rng.next_word()) + single(0.5)) * single(2.0**-32)


def bisect(cumulative: Table, uniform: Number, first: Number, last: Number) -> Number:
    """Return the first of these cells whose cumulative chance is above a uniform draw, or else the last."""
    while any_lane(first < last):
        middle = (first + last) >> 1
        beyond = (first < last) & (uniform >= cumulative[middle])
        first, last = where(beyond, middle + 1, first), where(beyond, last, middle)
    return first


def normal_pair(rng: Stream) -> tuple[Number, Number]:
    """Draw two independent standard normals, out to 6.7 standard deviations (Box and Muller, 1958)."""
    radius = sqrt(single(-2) * single_log(single_uniform(rng)))
    sine, cosine = point_on_circle(rng.next_word())
    return radius * sine, radius * cosine


def propose(rng: Stream, d1: Number, d2: Number) -> tuple[Number, Number, Number, Number]:
    """Propose y1 and y2 for `gamma_pair`, with the uniform that judges them, and whether it is close."""
    x1, x2 = normal_pair(rng)
    y1, y2 = x1 / sqrt(single(9) * d1), x2 / sqrt(single(9) * d2)
    uniform = single_uniform(rng)
    # Each y is rejected with a chance below (x·y)² / (12·min(1, 1 + y)), which needs no logarithm.
    room1, room2 = headroom(y1), headroom(y2)
    risk1, risk2 = (x1 * y1) * (x1 * y1), (x2 * y2) * (x2 * y2)
    return y1, y2, uniform, single(12) * uniform * (room1 * room2) <= risk1 * room2 + risk2 * room1


def headroom(y: Number) -> Number:
    """Clip 1 + y to the range from 0 to 1."""
    root = single(1) + y
    return where(root > single(0), where(root < single(1), root, single(1)), single(0))


def log_acceptance(d: Number, y: Number) -> Number:
    """Return the logarithm of the chance of accepting y."""
    root = single(1) + y
    y = root - single(1)  # as rounded, or the logarithm and the series would not cancel
    series = y * (single(1) - y * (single(1 / 2) - y * single(1 / 3)))
    return where(root > single(0), single(3) * d * (single_log(abs(root)) - series), single(-inf))


def gamma_pair(rng: Stream, a: Number, b: Number) -> tuple[Number, Number]:
    """Draw two gamma variates of shape at least 1, each as d·(1 + y)³ (Marsaglia and Tsang, 2000).

    They are accepted or rejected together, since lanes wait for each other at every retry.
    """
    d1, d2 = a - 1 / 3, b - 1 / 3
    y1, y2, uniform, doubtful = propose(rng, single(d1), single(d2))
    doubtful &= rng.active
    while any_lane(doubtful):
        acceptance = log_acceptance(single(d1), y1) + log_acceptance(single(d2), y2)
        rejected = doubtful & (single_log(single(1) - uniform) > acceptance)
        next1, next2, uniform, doubtful = propose(rng.only(rejected), single(d1), single(d2))
        y1, y2 = where(rejected, next1, y1), where(rejected, next2, y2)
        doubtful &= rejected
    # In 64 bits, or a posterior would turn grainy after 10^9 pulls.
    root1, root2 = 1.0 + float(y1), 1.0 + float(y2)
    return (d1 * root1) * (root1 * root1), (d2 * root2) * (root2 * root2)


def log_shrinkage(rng: Stream, shape: Number) -> Number:
    """Return ln(U)/shape if the shape is below 1, since then Gamma(shape) = Gamma(shape + 1)·U^(1/shape)."""
    return where(shape < 1, log(rng.only(shape < 1).uniform()) / shape, 0.0)


def gamma(rng: Stream, shape: Number) -> Number:
    """Draw from the gamma distribution."""
    x, _ = gamma_pair(rng, shape + (shape < 1), NEVER_REJECTED)
    return x * exp(log_shrinkage(rng, shape)) if any_lane(shape < 1) else x


def beta(rng: Stream, a: Number, b: Number) -> Number:
    """Draw from the beta distribution, as X / (X + Y) for gamma variates X and Y."""
    small = any_lane(min(a, b) < 1)
    x, y = gamma_pair(rng, a + (a < 1) if small else a, b + (b < 1) if small else b)
    if small:
        y *= exp(log_shrinkage(rng, b) - log_shrinkage(rng, a))
    return x / (x + y)
