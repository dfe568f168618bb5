"""What each arm has of its own, beside a model that all arms share: an offset, and a slope on each feature.

    own(a) = δ(a)·(1, z),    δ = G/(H + κ),    variance of δ = 1/(H + κ)

z is standardised, G sums what the rest of the model left unexplained, and H sums its weights. The ridge κ
says how much arms differ beyond their features. It is estimated from how well an arm's earlier residuals
foretell its next, for the offsets and for the slopes. So a new arm is judged by its features where these say
all, and is tried out where they say little. Among K arms, 1/κ is at least about 1/K, so a few arms are always
tried.
"""

from __future__ import annotations

from regretless.base.memory import Shape, TableSpec, per_arm, per_run
from regretless.primitives import Memory, Number, Table, total, where

SLOPES = 0.1
"""All of an arm's slopes together are supposed to matter this much, beside its offset."""
WIDEST = 2.5


def effect_tables(slopes: Shape) -> dict[str, TableSpec]:
    """Declare the tables."""
    return {
        "offset_sum": per_arm(),  # G
        "offset_weight": per_arm(),  # H
        "slope_sum": per_arm(shape=slopes),
        "slope_weight": per_arm(shape=slopes),
        # For offsets and for slopes: κ, and the two sums whose ratio estimates 1/κ.
        "own_ridge": per_run(1.0, shape=2),
        "agreement": per_run(shape=2),
        "evidence": per_run(shape=2),
    }


def effect(memory: Memory, arm: Number, z: Table) -> tuple[Number, Number, Number]:
    """Return own(a), and the variances of its slopes' part and of its offset, in units of the noise's."""
    of_offset = 1 / (memory.offset_weight[arm] + memory.own_ridge[0])
    mean, of_slopes, ridge = memory.offset_sum[arm] * of_offset, 0.0, memory.own_ridge[1]
    for j in range(len(z)):
        share = z[j] / (memory.slope_weight[arm, j] + ridge)
        mean += share * memory.slope_sum[arm, j]
        of_slopes += share * z[j]
    return mean, of_slopes, of_offset


def offset_and_slopes(memory: Memory, arm: Number) -> tuple[Number, Table]:
    """Return δ(a)."""
    offset = memory.offset_sum[arm] / (memory.offset_weight[arm] + memory.own_ridge[0])
    return offset, memory.slope_sum[arm] / (memory.slope_weight[arm] + memory.own_ridge[1])


def include(memory: Memory, arm: Number, z: Table, error: Number, variance: Number, noise: Number) -> None:
    """Take in the error of a prediction, given its variance, noise included, in units of `noise`."""
    offset, slopes = offset_and_slopes(memory, arm)
    of_offset = 1 / (memory.offset_weight[arm] + memory.own_ridge[0])
    weight = 1 / variance
    scaled = where(noise > 0, weight / noise, 0.0)
    # E[residual · δ] = (1/κ)·H/(H + κ), whatever the true κ. Each arm counts for less as H grows.
    known, fresh = memory.offset_weight[arm] * of_offset, memory.own_ridge[0] * of_offset
    memory.agreement[0] += scaled * (error + offset) * offset * fresh**2
    memory.evidence[0] += weight * known * fresh**2
    own = total(slopes * z)
    known = total(z * z * memory.slope_weight[arm] / (memory.slope_weight[arm] + memory.own_ridge[1]))
    memory.agreement[1] += scaled * (error + own) * own
    memory.evidence[1] += weight * known

    weight_of_offset = 1 / (variance - of_offset)
    memory.offset_sum[arm] += weight_of_offset * (error + offset)
    memory.offset_weight[arm] += weight_of_offset
    memory.slope_sum[arm] += weight * z * (error + slopes * z)
    memory.slope_weight[arm] += weight * z * z


def move_ridges(memory: Memory, features: Number, usual: Number) -> None:
    """Estimate κ again, given how many features vary, and the variance of an offset among very few arms."""
    least, features = min(usual / len(memory.offset_sum), WIDEST), max(features, 1.0)
    found = memory.agreement[0] / (memory.evidence[0] + 1 / least)
    memory.own_ridge[0] = 1 / (least + min(max(found, 0.0), usual))
    found = memory.agreement[1] / (memory.evidence[1] + features / least)
    memory.own_ridge[1] = 1 / (SLOPES * least / features + min(max(found, 0.0), usual / features))


def forget(memory: Memory, discount: Number) -> None:
    """Multiply the weight of every observation so far."""
    memory.offset_sum *= discount
    memory.offset_weight *= discount
    memory.slope_sum *= discount
    memory.slope_weight *= discount
    memory.agreement *= discount
    memory.evidence *= discount
