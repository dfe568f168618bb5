"""Uniform and normal variates from random words, in 32-bit floats, of which twice as many fit a vector."""

import numpy as np

from regretless.primitives.elementary import point_on_circle, single_log
from regretless.primitives.numbers import Number, fused, single, sqrt, total, where
from regretless.primitives.tables import Table


def single_uniform(bits: Number) -> Number:
    """Make a uniform on (0, 1]. Small values keep all their bits, which is what reaches the tails."""
    return fused(single(bits), 2.0**-32, 2.0**-33)


def normal_pair(radius_bits: Number, angle_bits: Number) -> tuple[Number, Number]:
    """Make two independent standard normals, out to 6.7 standard deviations (Box and Muller, 1958)."""
    radius = sqrt(-2 * single_log(single_uniform(radius_bits)))
    sine, cosine = point_on_circle(angle_bits)
    return radius * sine, radius * cosine


def square_root(covariance: Table) -> Table:
    """Return the lower triangle L with L @ L.T = covariance, by Cholesky's method. It may be singular."""
    size = len(covariance)
    lower, noise = np.zeros((size, size)), 1e-6 * np.max(np.abs(covariance))
    for row in range(size):
        for column in range(row + 1):
            rest = covariance[row, column] - total(lower[row, :column] * lower[column, :column])
            if row == column:
                lower[row, row], unexplained = (
                    sqrt(where(rest > 1e-14 * covariance[row, row], rest, 0.0)),
                    -rest,
                )
            elif lower[column, column] > 0:
                lower[row, column], unexplained = rest / lower[column, column], 0.0
            else:
                unexplained = abs(rest)
            if not max(unexplained, abs(covariance[row, column] - covariance[column, row])) <= noise:
                raise ValueError("a covariance must be symmetric and positive semidefinite")
    return lower


def bisect(rising: Table, level: Number, first: Number, last: Number) -> Number:
    """Return the first of these cells that is above a level, such as a uniform draw, or else the last."""
    while first < last:
        middle = (first + last) >> 1
        beyond = level >= rising[middle]
        first, last = where(beyond, middle + 1, first), where(beyond, last, middle)
    return first
