"""Gamma and beta variates, by the rejection method of Marsaglia and Tsang (2000).

A gamma variate of shape d + 1/3 is d·(1 + y)³, where y is normal with variance 1/(9d), and is accepted if

    ln U < 3d·g(y),    g(y) = ln(1 + y) - y + y²/2 - y³/3

Two are proposed from one pair of normals, and are accepted or rejected together.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from regretless.primitives.elementary import exp, log, single_log
from regretless.primitives.numbers import Number, fused, scratch, single, sqrt, where, word
from regretless.primitives.samplers import normal_pair, single_uniform
from regretless.primitives.tables import Table

NEVER_REJECTED = 1e30
SURE_SHAPE = 2.0**15
"""Beyond it under one proposal in a million is rejected, and a larger factor would only magnify rounding."""


def offset(shape: Number) -> Number:
    """Return d. A shape below 1 is raised by 1, since Gamma(shape) = Gamma(shape + 1)·U^(1/shape)."""
    return where(shape < 1, shape + 2 / 3, shape - 1 / 3)


def propose(d1: Number, d2: Number, radius: Number, angle: Number) -> tuple[Number, Number]:
    """Make two values of y from two words."""
    x1, x2 = normal_pair(radius, angle)
    return x1 * sqrt((1 / 9) / d1), x2 * sqrt((1 / 9) / d2)


def is_doubtful(d1: Number, y1: Number, d2: Number, y2: Number, v: Number) -> Number:
    """Tell, with no logarithm, whether the pair might be rejected when U = 1 - v. Few that are not, are.

    Since 1/(1 + yt) is convex in t, -g(y) ≤ y⁴·(1 + y/5) / (4·(1 + y)); and -ln U ≥ v.
    """
    root1, root2, square1, square2 = 1 + y1, 1 + y2, y1 * y1, y2 * y2
    first = (d1 * square1) * (square1 * root2) * fused(0.15, y1, 0.75)
    second = (d2 * square2) * (square2 * root1) * fused(0.15, y2, 0.75)
    return (min(root1, root2) <= 0) | (v * (root1 * root2) < first + second)


def is_rejected(d1: Number, y1: Number, d2: Number, y2: Number, v: Number) -> Number:
    """Make the exact test. Asked this way round, a shape that is NaN gives NaN, and not endless retries."""
    limit = 3 * (scaled_g(d1, y1) + scaled_g(d2, y2))
    return (min(y1, y2) <= -1) | (single_log(max(1 - v, single(2.0**-33))) > limit)


def scaled_g(d: Number, y: Number) -> Number:
    """Return d·g(y), if y is above -1."""
    root = 1 + y
    y = root - 1  # as rounded, or the logarithm and its series would not cancel
    return min(d, single(SURE_SHAPE)) * fused(
        -y, fused(fused(1 / 3, y, -1 / 2), y, 1.0), single_log(abs(root))
    )


def accepted_pair(rng: Any, d1: Number, d2: Number) -> tuple[Number, Number]:
    """Propose until a pair is accepted."""
    while True:
        y1, y2 = propose(d1, d2, rng.next_word(), rng.next_word())
        if not is_rejected(d1, y1, d2, y2, single_uniform(rng.next_word())):
            return y1, y2


def variate(d: Number, y: Number) -> Number:
    """Return d·(1 + y)³. In 32 bits, a posterior would turn grainy after 10^9 pulls."""
    root = 1.0 + float(y)
    return (d * root) * (root * root)


def log_shrinkage(rng: Any, shape: Number) -> Number:
    """Return ln(U)/shape if the shape is below 1, and otherwise 0."""
    return log(rng.fraction()) / shape if shape < 1 else 0.0


def raised_gamma(rng: Any, shape: Number) -> Number:
    """Draw a gamma variate whose shape has been raised as `offset` does."""
    return variate(offset(shape), accepted_pair(rng, single(offset(shape)), single(NEVER_REJECTED))[0])


def gamma(rng: Any, shape: Number) -> Number:
    """Draw from the gamma distribution."""
    x = raised_gamma(rng, shape)
    return x * exp(log_shrinkage(rng, shape)) if shape < 1 else x


def log_gamma(rng: Any, shape: Number) -> Number:
    """Draw the logarithm of a gamma variate."""
    return log(raised_gamma(rng, shape)) + log_shrinkage(rng, shape)


def beta(rng: Any, a: Number, b: Number) -> Number:
    """Draw from the beta distribution, as X / (X + Y) for gamma variates X and Y."""
    y1, y2 = accepted_pair(rng, single(offset(a)), single(offset(b)))
    x, y = variate(offset(a), y1), variate(offset(b), y2)
    if min(a, b) < 1:
        y *= exp(log_shrinkage(rng, b) - log_shrinkage(rng, a))
    return x / (x + y)


def betas(rng: Any, a: Table, b: Table, into: Table) -> None:
    """Draw from a beta distribution for each cell.

    All lanes wait for a retry, so doubtful cells are put on a list, and then each lane settles its own at the
    same time. The passes are separate so that, for a single run, each can be spread over several cells.
    """
    cells = len(into)
    radius, angle, judge = rng.words(cells), rng.words(cells), rng.words(cells)
    d1, d2, y1, y2, v = (
        scratch(cells, np.float32),
        scratch(cells, np.float32),
        scratch(cells, np.float32),
        scratch(cells, np.float32),
        scratch(cells, np.float32),
    )
    earlier = scratch(cells, np.uint32)
    small = False
    for cell in range(cells):
        shape1, shape2 = single(a[cell]), single(b[cell])
        small |= min(shape1, shape2) < 1
        d1[cell], d2[cell] = offset(shape1), offset(shape2)
        y1[cell], y2[cell] = propose(d1[cell], d2[cell], word(radius[cell]), word(angle[cell]))
        v[cell] = single_uniform(word(judge[cell]))
        earlier[cell] = is_doubtful(d1[cell], y1[cell], d2[cell], y2[cell], v[cell])
    latest = 0
    for cell in range(cells):
        earlier[cell], latest = latest, where(earlier[cell] != 0, cell + 1, latest)
    while latest > 0:
        cell = word(latest - 1)
        first, second, new1, new2, judged, doubtful = d1[cell], d2[cell], y1[cell], y2[cell], v[cell], False
        if is_rejected(first, new1, second, new2, judged):
            new1, new2 = propose(first, second, rng.next_word(), rng.next_word())
            judged = single_uniform(rng.next_word())
            doubtful = is_doubtful(first, new1, second, new2, judged)
        y1[cell], y2[cell], v[cell] = new1, new2, judged
        latest = where(doubtful, latest, word(earlier[cell]))
    if small:
        for cell in range(cells):
            x, y = variate(offset(a[cell]), y1[cell]), variate(offset(b[cell]), y2[cell])
            into[cell] = x / (x + y * exp(log_shrinkage(rng, b[cell]) - log_shrinkage(rng, a[cell])))
    else:
        for cell in range(cells):
            x, y = variate(a[cell] - 1 / 3, y1[cell]), variate(b[cell] - 1 / 3, y2[cell])
            into[cell] = x / (x + y)
