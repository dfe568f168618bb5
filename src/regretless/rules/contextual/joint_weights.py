"""A Kalman filter on the weights W of u' W v, with their full covariance S.

The weight on u[i]·v[j] is number i·SIDE + j, so u can grow. Zeros are skipped, as most categories are.
"""

from __future__ import annotations

import numpy as np

from regretless.base.memory import TableSpec, per_run
from regretless.primitives import Memory, Number, Stream, Table, sqrt, total, where

SIDE = 25
"""The length of v, and the most that u can have: a constant, and 24 features."""
NOTHING_LEFT = 1e-12


def joint_tables(rows: int) -> dict[str, TableSpec]:
    """Declare the tables, for a u of this length."""
    return {
        "joint": per_run(shape=rows * SIDE),
        "covariance": per_run(shape=(rows * SIDE, rows * SIDE)),
        "joint_prior": per_run(shape=rows * SIDE),  # a weight's first variance, or 0 until it is needed
        "reduced": per_run(shape=SIDE),  # u'W for the latest user
        "reduced_covariance": per_run(shape=(SIDE, SIDE)),
    }


def begin(memory: Memory, at: int, variance: Number) -> None:
    """Give a weight its prior."""
    memory.joint_prior[at] = memory.covariance[at, at] = variance


def products(memory: Memory, u: Table, v: Table) -> tuple[Table, Table]:
    """Return the vector x of all u[i]·v[j], and S x."""
    x, spread = np.zeros_like(memory.joint), np.zeros_like(memory.joint)
    for at in range(len(x)):
        i, j = divmod(at, SIDE)
        if j < len(v):
            x[at] = u[i] * v[j]
            if x[at] != 0:
                spread += x[at] * memory.covariance[at]
    return x, spread


def posterior(memory: Memory, u: Table, v: Table) -> tuple[Number, Number]:
    """Return the mean and the variance of u' W v."""
    x, spread = products(memory, u, v)
    return total(x * memory.joint), max(total(x * spread), 0.0)


def reduce(memory: Memory, u: Table, columns: int) -> None:
    """Work out the belief about u'W."""
    memory.reduced, memory.reduced_covariance = 0.0, 0.0
    for at in range(len(memory.joint)):
        i, j = divmod(at, SIDE)
        if j < columns and u[i] != 0:
            memory.reduced[j] += u[i] * memory.joint[at]
            for k in range(len(u)):
                if u[k] != 0:
                    for m in range(SIDE):
                        memory.reduced_covariance[j, m] += u[i] * u[k] * memory.covariance[at, k * SIDE + m]


def reduced_posterior(memory: Memory, v: Table) -> tuple[Number, Number]:
    """Do as `posterior`, for the user of the latest `reduce`."""
    mean, variance = 0.0, 0.0
    for j in range(len(v)):
        if v[j] != 0:
            mean += v[j] * memory.reduced[j]
            variance += v[j] * total(memory.reduced_covariance[j, : len(v)] * v)
    return mean, max(variance, 0.0)


def drawn_error(memory: Memory, rng: Stream) -> Table:
    """Draw the error of u'W: each entry in turn, given those before it."""
    left, error = memory.reduced_covariance.copy(), np.zeros(SIDE)
    for j in range(SIDE):
        if left[j, j] > NOTHING_LEFT:
            factor = left[j] * (1 / sqrt(left[j, j]))
            error += rng.normal() * factor
            for k in range(j + 1, SIDE):
                left[k] -= factor[k] * factor
    return error


def include(memory: Memory, u: Table, v: Table, error: Number, weight: Number) -> None:
    """Take in the error of a prediction, given the inverse of its whole variance."""
    _, gain = products(memory, u, v)
    memory.joint += weight * error * gain
    gain *= sqrt(weight)
    for row in range(len(gain)):
        if (lead := gain[row]) != 0:
            for column in range(len(gain)):
                memory.covariance[row, column] -= lead * gain[column]


def forget(memory: Memory, discount: Number) -> None:
    """Divide the variances by the discount, as far as their priors."""
    factors = where(np.diag(memory.covariance) < memory.joint_prior, 1 / sqrt(discount), 1.0)
    for row in range(len(factors)):
        if memory.joint_prior[row] > 0:
            memory.covariance[row] *= factors[row] * factors
