"""A linear model of each arm's reward, fitted to a whole log and again without each tenth of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.contexts import Contexts
from regretless.base.schema import Schema
from regretless.offline import ridge
from regretless.offline.situations import FOLDS, ROWS_AT_ONCE, Lessons, RewardModel, Situations


class Design(NamedTuple):
    """Rows of (1, features), without the zeros of the categories."""

    dense: Floats
    """1, and then the numbers, centred and scaled."""
    places: NDArray[np.int32]
    """The places of the categories' 1s. A missing one has a spare place, after the features."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """Brings numbers of any size and origin to between -1 and 1, where sums of products keep their digits."""

    schema: Schema
    centres: Floats
    units: Floats

    @classmethod
    def of(cls, contexts: Contexts) -> Scaling:
        """Measure the numbers of some contexts."""
        schema = contexts.features
        numbers = (contexts.number_feature(each) for each in schema.entries if each.kind != "category")
        centres, units = np.reshape(list(map(centre_and_unit, numbers)), (-1, 2)).T
        return cls(schema, centres, units)

    def design(self, contexts: Contexts) -> Design:
        """Lay out these or other contexts."""
        numbers, places = contexts.compact(self.schema)
        dense = np.ones((len(contexts), 1 + len(self.units)))
        dense[:, 1:] = (numbers - self.centres) / self.units
        return Design(dense, places + 1)


def centre_and_unit(values: Floats) -> tuple[float, float]:
    """Return a mean, and the largest distance from it."""
    least, most = float(values.min()), float(values.max())
    centre = min(max(float(values.mean()), least), most)
    return centre, max(most - centre, centre - least) or 1.0


def key_numbers(schema: Schema) -> NDArray[np.intp]:
    """Give each of (1, features) a number for its key and kind, rising from 0."""
    names = [(each.key, each.kind) for each in schema.entries]
    return np.cumsum([0, *(this != last for last, this in zip([None, *names], names, strict=False))])


@dataclass(frozen=True, eq=False)
class LinearModel(RewardModel):
    """Each arm has its own weights on the context."""

    scaling: Scaling
    folds: NDArray[np.int8]
    coefficients: Floats
    """By the fold that was left out, by the place in a `Design`, and by arm."""

    @classmethod
    def fitted(cls, seen: Situations, lessons: Lessons) -> LinearModel:
        """Fit a log. Each row is read once, since leaving a fold out only takes away its sums."""
        scaling = Scaling.of(seen.context)
        size, arms = len(scaling.schema) + 1, len(seen.arms)
        what = f"the models of {arms:,} arms on {size - 1:,} features"
        checks.require_memory((FOLDS + 6) * arms * (size + 2) ** 2, what, "use fewer columns or categories")
        centre, unit = centre_and_unit(lessons.rewards)
        rewards = (lessons.rewards - centre) / unit

        sums = np.zeros((FOLDS * arms, size + 2, size + 2))
        groups = lessons.folds.astype(np.int32) * arms + lessons.arm
        at_once = max(4 * ROWS_AT_ONCE, len(sums) * (size + 256))  # so that each group's work is the lesser
        for start in range(0, len(groups), at_once):
            rows = slice(start, start + at_once)
            dense, places = scaling.design(seen.context.taken(rows))
            design = Design(np.hstack([rewards[rows, None], dense]), places + 1)
            add_sums(sums, groups[rows], lessons.weights[rows], design)
        by_fold = sums.reshape(FOLDS, arms, size + 2, size + 2)[..., :-1, :-1]

        total, coefficients = by_fold.sum(axis=0), np.zeros((FOLDS + 1, size + 1, arms))
        for fold, left_out in enumerate([*by_fold, 0.0]):
            coefficients[fold, :-1] = ridge.fit(total - left_out, key_numbers(scaling.schema)).T * unit
        coefficients[:, 0] += centre
        return cls(scaling, lessons.folds, coefficients)

    def in_parts(self, asked: Situations, *folds: NDArray[Any]) -> Iterator[tuple[slice, list[Floats]]]:
        fits, width, _ = self.coefficients.shape
        stacked = np.ascontiguousarray(self.coefficients[..., asked.arms]).reshape(fits * width, -1)
        for rows in asked.parts():
            dense, places = self.scaling.design(asked.context.taken(rows))
            values = np.hstack([dense, np.ones(places.shape)])
            columns = np.hstack([np.broadcast_to(np.arange(dense.shape[1]), dense.shape), places])
            firsts = (each[rows, None].astype(np.intp) % fits * width for each in folds)
            yield rows, [sparse_rows(values, columns + first, len(stacked)) @ stacked for first in firsts]

    def weights(self) -> Floats:
        centres, units, weights = (
            self.scaling.centres,
            self.scaling.units,
            self.coefficients[-1, :-1].T.copy(),
        )
        slopes = weights[:, 1 : 1 + len(units)]
        slopes /= units
        weights[:, 0] -= slopes @ centres
        return weights


def add_sums(sums: Floats, groups: NDArray[Any], weights: Floats, design: Design) -> None:
    """Add each row's weight·v v' to its group's sums."""
    (dense, places), width = design, sums.shape[1]
    count = dense.shape[1]
    order = groups.astype(np.min_scalar_type(len(sums))).argsort(kind="stable")
    rooted = (dense * np.sqrt(weights)[:, None])[order]
    for group, rows in enumerate(np.split(rooted, np.bincount(groups).cumsum()[:-1])):
        sums[group, :count, :count] += rows.T @ rows

    lines = groups[:, None].astype(np.intp) * width + places
    ones = sparse_rows(np.broadcast_to(weights[:, None], lines.shape), lines, len(sums) * width)
    crossed = (ones.T @ dense).reshape(len(sums), width, count)
    sums[:, :, :count] += crossed
    sums[:, :count, :] += crossed.swapaxes(1, 2)
    for line in (lines * width).T:
        for place in places.T:
            np.add.at(sums.reshape(-1), line + place, weights)


def sparse_rows(values: Floats, columns: NDArray[Any], width: int) -> Any:
    """Make a sparse matrix that has the same number of values in every row."""
    rows, each = values.shape
    return sparse.csr_array((values.ravel(), columns.ravel(), np.arange(rows + 1) * each), (rows, width))
