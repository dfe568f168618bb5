"""Least squares, one observation at a time.

    r ≈ level + θ·z,    z = x - centre

`count`, `centre` and `level` are the total weight and the weighted means of a model's observations, so the
intercept needs no place in a matrix. A = Σ z z' is kept as U' D U, with D diagonal and U upper triangular
with ones on its diagonal. Unlike an updated A⁻¹, this form cannot give a negative variance, and it stays
accurate beside a feature as large as a timestamp. A prior is included like any other observation.

Gentleman (1973), Least Squares Computations by Givens Transformations Without Square Roots.
"""

from __future__ import annotations

import numpy as np

from regretless.base.memory import TableSpec, per_model
from regretless.primitives import Memory, Number, Table, where

MOST_IN_REGISTERS, BLOCK = 24, 8


def regression_tables(ridge: float) -> dict[str, TableSpec]:
    """Declare regressions that start from A = ridge·I."""
    return {
        "count": per_model(ridge),
        "inverse_count": per_model(1 / ridge if ridge else 0.0),
        "centre": per_model(shape="features"),
        "level": per_model(),
        "upper": per_model(shape=("features", "features")),
        "diagonal": per_model(ridge, shape="features"),
        "inverse": per_model(1 / ridge if ridge else 0.0, shape="features"),  # of D
        "rotated": per_model(shape="features"),  # U θ
    }


def reciprocal(x: Number) -> Number:
    """Return 1/x; or 0 for 0, so that a feature which has never varied counts for nothing."""
    return where(x > 0, 1 / x, 0.0)


def projected(memory: Memory, model: Number, z: Table) -> tuple[Number, Number]:
    """Return θ·z = (Uθ)·y and z'A⁻¹z = y'D⁻¹y, where y solves U'y = z. It uses up z."""
    upper, rotated, inverse = memory.upper[model], memory.rotated[model], memory.inverse[model]
    mean, variance, singly = 0.0, 0.0, len(z) % BLOCK if len(z) > MOST_IN_REGISTERS else len(z)
    for i in range(singly):
        y = z[i]
        mean, variance = mean + y * rotated[i], variance + y * y * inverse[i]
        for j in range(i + 1, len(z)):
            z[j] -= y * upper[i, j]
    if singly == len(z):
        return mean, variance
    i = singly
    while i < len(z):  # the same sums, with several rows to each pass over z; a `for` would be unrolled
        leads = np.zeros(BLOCK)
        for k in range(BLOCK):
            y = leads[k] = less_rows(z[i + k], leads, upper, i, i + k, k)
            mean, variance = mean + y * rotated[i + k], variance + y * y * inverse[i + k]
        for j in range(i + BLOCK, len(z)):
            z[j] = less_rows(z[j], leads, upper, i, j, BLOCK)
        i += BLOCK
    return mean, variance


def less_rows(cell: Number, leads: Table, upper: Table, first: Number, column: Number, rows: int) -> Number:
    """Take from a cell of z what some rows of U contribute to it."""
    for k in range(rows):
        cell -= leads[k] * upper[first + k, column]
    return cell


def posterior(memory: Memory, model: Number, x: Table, intercept: bool) -> tuple[Number, Number, Number]:
    """Return the predicted reward, and the variances of θ·z and of the level, in units of the noise's."""
    mean, variance = projected(memory, model, x - memory.centre[model] if intercept else x.copy())
    if intercept:
        return mean + memory.level[model], variance, memory.inverse_count[model]
    return mean, variance, 0.0


def include(memory: Memory, model: Number, x: Table, reward: Number, weight: Number, intercept: bool) -> None:
    """Add an observation with a weight. The same one with the opposite weight takes it out again."""
    z = x - memory.centre[model] if intercept else x.copy()
    if intercept:
        before, reward = memory.count[model], reward - memory.level[model]
        inverse = reciprocal(before + weight)
        memory.count[model], memory.inverse_count[model], share = before + weight, inverse, weight * inverse
        memory.centre[model] += share * z
        memory.level[model] += share * reward
        weight = before * share
    include_centred(memory, model, z, reward, weight)


def include_centred(
    memory: Memory, model: Number, z: Table, reward: Number, weight: Number, first: int = 0
) -> None:
    """Add weight·z z' to A, by one rotation for each feature from the first that is not 0. It uses up z."""
    for i in range(first, len(z)):
        before, lead = memory.diagonal[model, i], z[i]
        after = before + weight * lead * lead
        inverse = reciprocal(after)
        gain = weight * lead * inverse
        memory.diagonal[model, i], memory.inverse[model, i] = after, inverse
        for j in range(i + 1, len(z)):
            cell = memory.upper[model, i, j]
            z[j] -= lead * cell
            memory.upper[model, i, j] = cell + gain * z[j]
        cell = memory.rotated[model, i]
        reward -= lead * cell
        memory.rotated[model, i] = cell + gain * reward
        weight = where(after > 0, weight * before * inverse, weight)


def forget(memory: Memory, discount: Number) -> None:
    """Multiply the weight of every observation so far."""
    memory.count *= discount
    memory.inverse_count *= 1 / discount
    memory.diagonal *= discount
    memory.inverse *= 1 / discount


def slopes_from(memory: Memory, model: Number, rotated: Table) -> Table:
    """Replace Uθ with θ."""
    for i in range(len(rotated) - 2, -1, -1):
        for j in range(i + 1, len(rotated)):
            rotated[i] -= memory.upper[model, i, j] * rotated[j]
    return rotated
