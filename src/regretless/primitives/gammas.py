"""Gamma and beta variates, by the rejection method of Marsaglia and Tsang (2000)."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from regretless.primitives.batches import tabulate
from regretless.primitives.elementary import exp, log, single_log
from regretless.primitives.numbers import Number, any_lane, fused, single, sqrt, where
from regretless.primitives.samplers import normal_pair, single_uniform

if TYPE_CHECKING:
    from regretless.primitives.streams import Stream
    from regretless.primitives.tables import Table

Numbers: TypeAlias = tuple[Number, ...]

NEVER_REJECTED = 1e30
SURE_SHAPE = 2.0**15
"""Beyond it under one proposal in a million is rejected, and a larger factor would only magnify rounding."""
REJECTED = NO_CELL = -1.0


def propose(a: Number, b: Number, radius: Number, angle: Number, judge: Number) -> Numbers:
    """Make two gamma variates of shape at least 1 from three words, and say whether they are rejected.

    Each is d·(1 + y)³, where d is its shape less 1/3, and y is normal with variance 1/(9d).
    """
    d1, d2 = a - 1 / 3, b - 1 / 3
    x1, x2 = normal_pair(radius, angle)
    y1, y2 = x1 * sqrt(single(1 / 9) / single(d1)), x2 * sqrt(single(1 / 9) / single(d2))
    acceptance = single(3) * (log_acceptance(single(d1), y1) + log_acceptance(single(d2), y2))
    # Asked this way round, a shape that is NaN gives NaN, and not endless retries.
    rejected = (min(y1, y2) <= single(-1)) | (single_log(single_uniform(judge)) > acceptance)
    # In 64 bits, or a posterior would turn grainy after 10^9 pulls.
    root1, root2 = 1.0 + float(y1), 1.0 + float(y2)
    return (d1 * root1) * (root1 * root1), (d2 * root2) * (root2 * root2), rejected


def log_acceptance(d: Number, y: Number) -> Number:
    """Return a third of the logarithm of the chance of accepting y, if y is above -1."""
    root = single(1) + y
    y = root - single(1)  # as rounded, or the logarithm and its series would not cancel
    remainder = fused(-y, fused(fused(1 / 3, y, -1 / 2), y, 1.0), single_log(abs(root)))
    return min(d, single(SURE_SHAPE)) * remainder


def log_shrinkage(rng: Stream, shape: Number) -> Number:
    """Return ln(U)/shape if the shape is below 1, since then Gamma(shape) = Gamma(shape + 1)·U^(1/shape)."""
    return where(shape < 1, log(rng.only(shape < 1).uniform()) / shape, 0.0)


def gamma(rng: Stream, shape: Number) -> Number:
    """Draw from the gamma distribution."""
    x, wanted = 1.0, rng.active
    while any_lane(wanted):
        own = rng.only(wanted)
        radius, angle, judge = own.next_word(), own.next_word(), own.next_word()
        proposed, _, rejected = propose(shape + (shape < 1), NEVER_REJECTED, radius, angle, judge)
        x, wanted = where(wanted, proposed, x), wanted & rejected
    return x * exp(log_shrinkage(rng, shape)) if any_lane(shape < 1) else x


def beta_inputs(rng: Stream, a: Number, b: Number) -> Numbers:
    """Return the arguments of `propose_beta`."""
    # Drawn in each branch, the words are stored before the long formula, and the next cell need not wait.
    if any_lane(min(a, b) < 1):
        scale = exp(log_shrinkage(rng, b) - log_shrinkage(rng, a))
        return a + (a < 1), b + (b < 1), scale, rng.next_word(), rng.next_word(), rng.next_word()
    return a, b, 1.0, rng.next_word(), rng.next_word(), rng.next_word()


def propose_beta(a: Number, b: Number, scale: Number, radius: Number, angle: Number, judge: Number) -> Number:
    """Return X / (X + scale·Y) for gamma variates X and Y, or else REJECTED."""
    x, y, rejected = propose(a, b, radius, angle, judge)
    return where(rejected, REJECTED, x / (x + y * scale))


def attempt_beta(rng: Stream, a: Number, b: Number) -> Number:
    """Return a beta variate, or else REJECTED."""
    a, b, scale, radius, angle, judge = beta_inputs(rng, a, b)
    return propose_beta(a, b, scale, radius, angle, judge)


def beta(rng: Stream, a: Number, b: Number) -> Number:
    """Draw from the beta distribution."""
    x = attempt_beta(rng, a, b)
    while any_lane(rng.active & (x == REJECTED)):
        x = where(x == REJECTED, attempt_beta(rng.only(x == REJECTED), a, b), x)
    return x


def cell_inputs(cell: int, rng: Stream, a: Table, b: Table) -> Numbers:
    """Return the arguments of `propose_beta` for one cell."""
    return beta_inputs(rng, a[cell], b[cell])


def betas(rng: Stream, a: Table, b: Table, into: Table) -> None:
    """Draw from a beta distribution for each cell.

    All lanes wait for a retry, so the retries are put off, and then each lane makes its own at the same time.
    Until then, a rejected cell holds the number of the one that was rejected before it.
    """
    tabulate(into, propose_beta, cell_inputs, rng, a, b)
    latest = NO_CELL
    for cell in range(len(into)):
        x = into[cell]
        into[cell], latest = where(x == REJECTED, latest, x), where(x == REJECTED, cell, latest)
    wanted = rng.active & (latest != NO_CELL)
    while any_lane(wanted):
        own = int(max(latest, 0.0))
        x, held = attempt_beta(rng.only(wanted), a[own], b[own]), into[own]
        done = wanted & (x != REJECTED)
        into[own], latest = where(done, x, held), where(done, held, latest)
        wanted &= latest != NO_CELL
