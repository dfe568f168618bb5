"""A labelled data set, played as a bandit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import Annotated, Any

import numpy as np

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.features import position_key
from regretless.base.fields import Field
from regretless.base.memory import TableSpec, per_run
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.records import with_fields
from regretless.primitives.tables import constant
from regretless.problems.bandit.base import ArmCount
from regretless.problems.bandit.per_arm import Names
from regretless.problems.contextual.base import ContextualBandit
from regretless.problems.contextual.row_order import ROUNDS, row_at
from regretless.problems.frozen_array import FrozenArray

FEW_LABELS = 100
"""With more than this, most of them must occur more than once."""


@dataclass(frozen=True)
class ClassificationBandit(ContextualBandit):
    """Each step shows a row's features. There is an arm for each label, and the row's own pays 1.

    features: a row for each example, as an array, a DataFrame, or the path of any file that `read_log` reads.
        A table may have booleans, categories and missing values.
    labels: each example's label, or the name or number of the table's column of them.
    columns: the table's columns that are features. By default, all the others.
    categories: those whose numbers are only labels.
    header, delimiter, sheet, decimal, encoding, aliases, exact_names: as for `read_log`.
    feature_names: what each entry of a context is. By default they come from the table.

    Each run meets the rows once, in an order of its own.

    >>> problem = ClassificationBandit([[0.1, "red"], [0.9, "blue"], [0.2, "red"]], ["low", "high", "low"])
    >>> problem.names, problem.feature_names, problem.most_steps
    (('high', 'low'), ('x0', 'x1=blue', 'x1=red'), 3)
    """

    arms: ArmCount = field(default=None, init=False, repr=False)
    features: Annotated[Any, Field()] = field()
    labels: Annotated[Any, Field()] = field()
    shared: bool = field(default=False, init=False, repr=False)
    _: KW_ONLY
    columns: InitVar[Any] = None
    categories: InitVar[Any] = None
    header: InitVar[bool] = True
    delimiter: InitVar[Any] = None
    sheet: InitVar[Any] = None
    decimal: InitVar[Any] = None
    encoding: InitVar[Any] = None
    aliases: InitVar[Any] = None
    exact_names: InitVar[bool] = False
    feature_names: Annotated[Sequence[str] | None, Names()] = field(default=None, repr=False)

    def __post_init__(self, *options: Any) -> None:
        if not (isinstance(self.features, FrozenArray) and isinstance(self.labels, FrozenArray)):
            try:
                self._read(*options)
            except InputError as error:
                raise InputError(f"{type(self).__name__}: {error}") from None
        super().__post_init__()
        if len(self.feature_names or ()) != self.features.shape[1]:
            raise InputError(
                f"{type(self).__name__}: feature_names has {len(self.feature_names or ()):,} names for "
                f"{self.features.shape[1]:,} features; give one for each, or leave it out"
            )

    def _read(self, *options: Any) -> None:
        """Turn what was given into arrays."""
        import pandas as pd  # slow to import, and so only for those who use this problem

        from regretless.readers import examples
        from regretless.readers.parts import Part

        given, labels = (
            each.to_numpy() if isinstance(each, FrozenArray) else each
            for each in (self.features, self.labels)
        )
        chosen = examples.Options(*options)
        is_whole = chosen.columns is None and chosen.categories is None and not checks.is_number(labels)
        if is_whole and is_array_of_numbers(given):
            features = checks.reals("features", given, dimensions=(2,))
            feature_names = tuple(map(position_key, range(features.shape[1])))
            column = examples.label_column(labels, pd.RangeIndex(len(features)))
            names, arms = examples.label_categories([(column, Part(pd.DataFrame(), in_memory=True))], chosen)
        else:
            contexts, (names, arms) = examples.read_examples(given, labels, chosen)
            features, feature_names = contexts.matrix(), contexts.features.names
        if not features.size:
            raise InputError("there are no features; give at least one column beside the labels")
        if len(names) < 2:
            raise InputError(f"every row has the label {names[0]!r}; give examples of at least two labels")
        if len(names) > max(len(arms) / 2, FEW_LABELS):
            raise InputError(
                f"labels has {len(names):,} values in {len(arms):,} rows, as a measurement or an identifier "
                "would; give the column of classes"
            )
        vars(self).update(features=FrozenArray(features), labels=FrozenArray(arms.astype(float)))
        vars(self).update(names=names if self.names is None else self.names)
        vars(self).update(feature_names=feature_names if self.feature_names is None else self.feature_names)

    def __str__(self) -> str:
        rows, features = self.features.shape
        return f"ClassificationBandit(<{rows:,} rows × {features:,} features>, <{self.size:,} labels>)"

    @property
    def context_shape(self) -> tuple[int, ...]:
        return self.features.shape[1:]  # type: ignore[no-any-return]

    @property
    def reward_range(self) -> tuple[float, float]:
        return (0.0, 1.0)

    @property
    def most_steps(self) -> int:
        return int(self.features.shape[0])

    def per_arm_settings(self) -> dict[str, Any]:
        return super().per_arm_settings() | {"labels": range(int(self.labels.range[1]) + 1)}

    def lowered(self) -> Any:
        features, labels = (
            constant(self.features.to_numpy()),
            constant(self.labels.to_numpy(), np.int64),
        )
        side = math.isqrt(self.most_steps - 1) + 1
        return with_fields(super().lowered(), {"features": features, "labels": labels, "side": side})

    def tables(self) -> dict[str, TableSpec]:
        return super().tables() | {"keys": per_run(dtype=int, shape=ROUNDS), "label": per_run(dtype=int)}

    def start(self, world: Memory, rng: Stream) -> None:
        for each in range(ROUNDS):
            world.keys[each] = rng.next_word()

    def draw_context(self, world: Memory, step: int, rng: Stream) -> Table:
        row = row_at(step - 1, len(self.labels), self.side, world.keys)  # type: ignore[attr-defined]
        world.label = self.labels[row]
        return self.features[row]

    def mean_rewards(self, world: Memory, context: Table) -> Table:
        return np.arange(len(world.now)) == world.label

    def reward(self, mean: Number, arm: Number, rng: Stream) -> Number:
        return float(rng.chance(mean))


def is_array_of_numbers(value: Any) -> bool:
    """Tell an array or nested lists of numbers from a table, which may have categories and missing values."""
    try:
        return isinstance(value, list | tuple | np.ndarray) and np.asarray(value).dtype.kind in "biuf"
    except ValueError:  # rows of different lengths
        return False
