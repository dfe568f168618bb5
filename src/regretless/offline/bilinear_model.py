"""A linear model for arms that have features, so that what one arm shows carries over to those like it.

    reward ≈ (1, u)' W (1, v) + θ(arm)·(1, z)

u is the context and v the arm's features. W is fitted to all arms together, and each arm's θ to what is
left. z is u or, if the log has no context, v. Both fits shrink what noise could explain, as in `ridge`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from regretless.base.checks import Floats
from regretless.base.contexts import Contexts
from regretless.base.schema import Schema
from regretless.offline import ridge
from regretless.offline.linear_model import centre_and_unit, key_numbers
from regretless.offline.situations import FOLDS, Lessons, RewardModel, Situations, by_fold

MOST_PRODUCTS = 1024
"""With more pairs of features than this, those of u's and v's principal components stand in for them."""
MOST_OWN_CELLS = 2**20
"""Arms have slopes of their own if these need no more sums of products than this, and else only offsets."""
ROWS_AT_ONCE = 2**12


class Side(NamedTuple):
    """Lays out u or v: 1, and then the features, centred, and with a total variance of 1 for each key."""

    schema: Schema
    centres: Floats
    units: Floats

    @classmethod
    def of(cls, contexts: Contexts) -> Side:
        """Measure some contexts."""
        matrix, keys = contexts.matrix(contexts.features), key_numbers(contexts.features)[1:]
        centres = np.clip(matrix.mean(axis=0), matrix.min(axis=0), matrix.max(axis=0))
        variances = np.bincount(keys, np.square(matrix - centres).mean(axis=0))[keys]
        return cls(contexts.features, centres, np.sqrt(np.where(variances > 0, variances, 1.0)))

    def vectors(self, contexts: Contexts) -> Floats:
        """Lay out these or other contexts."""
        return np.hstack(
            [np.ones((len(contexts), 1)), (contexts.matrix(self.schema) - self.centres) / self.units]
        )

    def basis(self, vectors: Floats, most: int) -> tuple[Floats, NDArray[np.intp]]:
        """Return the directions to multiply with the other side's, and a number for each one's key."""
        if len(self.schema) <= most:
            return np.eye(len(self.schema) + 1)[:, 1:], key_numbers(self.schema)[1:]
        covariance = vectors.T @ vectors
        covariance[0, :] = covariance[:, 0] = 0.0
        return np.linalg.eigh(covariance)[1][:, -most:], np.zeros(most, np.intp)

    def embeddings(self) -> list[NDArray[np.intp]]:
        """Return the places of each list of numbers."""
        return [np.add(places, 1) for (_, is_list), places in self.schema.numbers.items() if is_list]


class Terms:
    """The features on which W is fitted: u, v, their products, and the dot products of their embeddings."""

    def __init__(self, user: Side, u: Floats, arm: Side, v: Floats) -> None:
        even, widths = isqrt(MOST_PRODUCTS), (len(user.schema), len(arm.schema))
        self.of_user, user_keys = user.basis(u, MOST_PRODUCTS // max(min(widths[1], even), 1))
        self.of_arm, arm_keys = arm.basis(v, MOST_PRODUCTS // max(min(widths[0], even), 1))
        self.dots = [(a, b) for a, b in product(user.embeddings(), arm.embeddings()) if len(a) == len(b)]
        labels = [
            *(("user", key) for key in key_numbers(user.schema)),
            *(("arm", key) for key in key_numbers(arm.schema)[1:]),
            *product(user_keys, arm_keys),
            *(("dot", place) for place in range(len(self.dots))),
        ]
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        self.keys = np.array([numbers[label] for label in labels])

    def of(self, u: Floats, v: Floats) -> Floats:
        """Return the features of some rows."""
        products = (u @ self.of_user)[:, :, None] * (v @ self.of_arm)[:, None, :]
        dots = [(u[:, a] * v[:, b]).sum(axis=1) for a, b in self.dots]
        return np.column_stack([u, v[:, 1:], products.reshape(len(u), -1), *dots])

    def matrix(self, coefficients: Floats) -> Floats:
        """Return the W that these coefficients stand for."""
        shape = self.of_user.shape[1], self.of_arm.shape[1]
        ends = np.cumsum([len(self.of_user), len(self.of_arm) - 1, shape[0] * shape[1]])
        of_user, of_arm, of_products, of_dots = np.split(coefficients, ends)
        matrix: Floats = self.of_user @ of_products.reshape(shape) @ self.of_arm.T
        matrix[:, 0], matrix[0, 1:] = of_user, of_arm
        for (a, b), coefficient in zip(self.dots, of_dots, strict=True):
            matrix[a, b] += coefficient
        return matrix


@dataclass(frozen=True, eq=False)
class BilinearModel(RewardModel):
    """Scores any arm by its features, and knows a little more of those that were logged."""

    user: Side
    arm: Side
    folds: NDArray[np.int8]
    shared: Floats
    """W, by the fold that was left out."""
    own: Floats
    """θ, by that fold and by arm, with zeros at the end for an arm that is new."""

    @classmethod
    def fitted(cls, seen: Situations, lessons: Lessons) -> BilinearModel:
        """Fit a log."""
        assert seen.arm_rows is not None
        table, sets, of_row = seen.arm_rows
        user, arm = Side.of(seen.context), Side.of(table)
        u, v = user.vectors(seen.context), arm.vectors(table)[sets[of_row, lessons.arm]]
        centre, unit = centre_and_unit(lessons.rewards)
        lessons = lessons._replace(rewards=(lessons.rewards - centre) / unit)
        shared = shared_fits(Terms(user, u, arm, v), u, v, lessons)
        z, keys = (u, key_numbers(user.schema)) if user.schema else (v, key_numbers(arm.schema))
        width = len(keys) if len(seen.arms) * len(keys) ** 2 <= MOST_OWN_CELLS else 1
        residuals = [lessons.rewards - np.einsum("ri,ri->r", u @ each, v) for each in shared]
        own = own_fits(z[:, :width], keys[:width], residuals, lessons, len(seen.arms))
        shared *= unit
        shared[:, 0, 0] += centre
        return cls(user, arm, lessons.folds, shared, own * unit)

    def in_parts(self, asked: Situations, *folds: NDArray[Any]) -> Iterator[tuple[slice, list[Floats]]]:
        assert asked.arm_rows is not None
        table, sets, of_row = asked.arm_rows
        vectors, own = self.arm.vectors(table), self.own[:, asked.arms]
        for rows in asked.parts():
            u, positions = self.user.vectors(asked.context.taken(rows)), sets[of_row[rows]]
            tables = [np.empty(positions.shape) for _ in folds]
            for predicted, each in zip(tables, folds, strict=True):
                for fold, some in by_fold(each[rows]):
                    predicted[some] = self.scores(u[some], vectors, positions[some], fold, own[fold])
            yield rows, tables

    def scores(self, u: Floats, vectors: Floats, positions: NDArray[Any], fold: int, own: Floats) -> Floats:
        """Predict for some rows, in which the arms have the vectors at these positions."""
        weights, width = u @ self.shared[fold], own.shape[1]
        if len(vectors) < 8 * positions.shape[1]:  # a catalogue, whose vectors the rows share
            scores = np.take_along_axis(weights @ vectors.T, positions, 1)
        else:
            scores = np.einsum("ri,rai->ra", weights, vectors[positions])
        if self.user.schema or width == 1:
            return np.asarray(scores + u[:, :width] @ own.T)
        return np.asarray(scores + np.einsum("ai,rai->ra", own, vectors[positions]))


def shared_fits(terms: Terms, u: Floats, v: Floats, lessons: Lessons) -> Floats:
    """Fit W without each fold, and then with all."""
    sums = np.zeros((FOLDS + 1, len(terms.keys) + 1, len(terms.keys) + 1))
    for fold, rows in by_fold(lessons.folds):
        for some in np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1):
            design = np.column_stack([lessons.rewards[some], terms.of(u[some], v[some])])
            design *= np.sqrt(lessons.weights[some, None])
            sums[fold] += design.T @ design
    total = sums.sum(axis=0)
    return np.array([terms.matrix(ridge.fit((total - each)[None], terms.keys)[0]) for each in sums])


def own_fits(
    z: Floats, keys: NDArray[np.intp], residuals: list[Floats], lessons: Lessons, arms: int
) -> Floats:
    """Fit each arm's θ to what each fit of W leaves."""
    own, rows = np.zeros((FOLDS + 1, arms + 1, len(keys))), np.arange(len(z))
    for fold, left in enumerate(residuals):
        weights = lessons.weights * (lessons.folds != fold)
        design = np.column_stack([left, z])
        by_arm = (
            sparse.csr_array((weights * column, (lessons.arm, rows)), (arms, len(z))) for column in design.T
        )
        own[fold, :-1] = ridge.fit(np.stack([each @ design for each in by_arm], axis=1), keys)
    return own
