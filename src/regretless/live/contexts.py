"""An agent's contexts: which form they take, and where their features lie in the rule's vectors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regretless.base import checks
from regretless.base.catalogue import records
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.features import MOST_FEATURES, checked_context, position_key
from regretless.base.schema import MISSING, RESERVE, Feature, Schema, stand_in
from regretless.live.arms import ArmIndex
from regretless.live.context_forms import by_arm, checked_rows, has_rows, is_keyed, numbers_in, rows_by_code
from regretless.rules.base import BanditRule
from regretless.rules.contextual.base import ContextualRule

Context: TypeAlias = Mapping[str, Any] | ArrayLike
"""As the user gives it. Once checked it is a dict, a vector, or a list with a row or None for each code."""
Form: TypeAlias = Literal["dict", "vector", "rows", "dicts", "catalogue"]
"""One dict or vector; a row or a dict for each arm; or one dict beside the arms' own features."""
Entries: TypeAlias = Sequence[Sequence[Any]]

WIDTHS = (0, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, MOST_FEATURES + RESERVE)
"""Each length of vector has its own kernel, so a vector grows in these steps and is padded."""
GIVEN = Feature("context", "present")
"""Ends a vector whose contexts began after some pulls, and tells those pulls from the later ones."""


@dataclass(frozen=True)
class FeatureIndex:
    """The features at one moment. A feature keeps its place among the context's, or among the arms'."""

    form: Form | None = None
    """That of the first context."""
    features: Schema = Schema()  # noqa: RUF009
    user_width: int = 0
    """The columns for the context's features."""
    arm_features: Schema = Schema()  # noqa: RUF009
    marks_missing: bool = field(default=False, compare=False)

    @cached_property
    def width(self) -> int:
        """The length of the rule's vectors. In a catalogue, the arm's features follow the context's."""
        return self.user_width + padded(len(self.arm_features))

    @property
    def is_shared(self) -> bool:
        """Whether the rule sees a row for each arm."""
        return self.form in ("rows", "dicts", "catalogue")

    @property
    def takes_arrays(self) -> bool:
        return self.form in ("vector", "rows")

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """A dict's keys, or the names of an array's entries."""
        entries = self.features.entries
        return (
            tuple(each.key for each in entries if each != GIVEN)
            if self.takes_arrays
            else tuple(self.features.keys)
        )

    def __str__(self) -> str:
        if self.takes_arrays:
            numbers = checks.counted(len(self.keys), "number")
            return f"an array of {numbers}" if self.form == "vector" else f"a row of {numbers} for each arm"
        whose = " for each arm" if self.form == "dicts" else ""
        return f"a dict{whose}, with keys such as {checks.shown(list(self.keys))}"

    def for_rule(self, rule: BanditRule) -> FeatureIndex:
        """Write missing numbers as this rule wants them."""
        return replace(self, marks_missing=isinstance(rule, ContextualRule) and rule.fills_missing)

    def checked(self, context: Any, arms: ArmIndex, pulled: int | None) -> Any:
        """Check a context, and return it as it is stored. That of a `pulled` arm may be its row alone."""
        if context is None:
            if self.features:
                raise InputError(f"this agent chooses by context, but got none; give context= as {self}")
            return None
        if self.form == "catalogue":
            return checked_context(context)
        if self.form in (None, "rows", "dicts") and (named := by_arm(context, arms)) is not None:
            rows = checked_rows(named, arms, pulled)
            first = next(each for each in rows if each is not None)
            if self.form in (None, form_of(rows)) and (self.form != "rows" or len(first) == len(self.keys)):
                return rows
        elif is_keyed(context):
            if self.form in (None, "dict") or (self.form == "dicts" and pulled is not None):
                found = checked_context(context)
                return found if found or self.form else None
        elif self.form is None or self.takes_arrays:
            return self._checked_array(context, arms, pulled)
        raise InputError(f"context must be {self}, as it was before, got {checks.shown(context)}")

    def _checked_array(self, context: Any, arms: ArmIndex, pulled: int | None) -> Any:
        if not self.form and hasattr(context, "__len__") and np.shape(np.asarray(context, object)) == (0,):
            return None
        array = numbers_in(context)
        axes = (
            (1, 2) if not self.form else (1,) if self.form == "vector" else (2,) if pulled is None else (1, 2)
        )
        if array.ndim not in axes or (self.form and array.shape[-1] != len(self.keys)):
            raise InputError(f"context must be {self}, as it was before, got one of shape {array.shape}")
        return array.tolist() if array.ndim == 1 else rows_by_code(array, arms, pulled)

    def grown(self, context: Any, *, after_pulls: bool) -> FeatureIndex:
        """Add what a checked context needs, or return this same index if it needs nothing."""
        if context is None or self.takes_arrays:
            return self
        form = self.form or form_of(context)
        if form in ("vector", "rows"):
            return self.with_added(form, array_features(context, after_pulls))
        contexts = [context] if isinstance(context, dict) else context
        new = grown_by(self.features, contexts, is_first=not (self.features or after_pulls))
        return self.with_added(form, new) if new else self

    def grown_for_arms(self, features: Iterable[dict[str, Any] | None]) -> FeatureIndex:
        """Add what some arms' own features need, or return this same index if they need nothing."""
        new = grown_by(self.arm_features, features, is_first=not self.arm_features)
        if new and self.form not in (None, "dict", "catalogue"):
            raise InputError(
                f"this agent's context is {self}, so its arms cannot have features too; make a new agent "
                "with the arms' features, and give it the user's as a dict"
            )
        return self.with_added("catalogue", (), new) if new else self

    def added_since(self, earlier: FeatureIndex) -> dict[str, Any]:
        """Return what `with_added` needs to make this index from an earlier one."""
        return {
            "form": self.form,
            "features": self.features.entries[len(earlier.features) :],
            "arm_features": self.arm_features.entries[len(earlier.arm_features) :] or None,
        }

    def with_added(
        self, form: Form | None, features: Entries, arm_features: Entries | None = None
    ) -> FeatureIndex:
        """Bring in new features. The first context gets no padding, since many agents never see more."""
        schema = Schema((*self.features.entries, *map(Feature._make, features)))
        fits = len(schema) <= self.user_width or not self.form
        return replace(
            self,
            form=form,
            features=schema,
            user_width=max(self.user_width, len(schema)) if fits else padded(len(schema)),
            arm_features=Schema((*self.arm_features.entries, *map(Feature._make, arm_features or ()))),
        )

    def places_of_old(self, earlier: FeatureIndex) -> NDArray[np.intp]:
        """Return where each column of an earlier index is now."""
        places = np.arange(earlier.width)
        places[earlier.user_width :] += self.user_width - earlier.user_width
        return places

    def places_of(self, context: Any) -> list[int]:
        """Return the places of a checked context's categories."""
        contexts = context if isinstance(context, list) else [context]
        return [
            place for each in contexts if isinstance(each, dict) for place in self.features.places_of(each)
        ]

    def without(self, places: Iterable[int]) -> FeatureIndex:
        """Erase some of the contexts' categories."""
        return replace(self, features=self.features.without(places))

    @cached_property
    def is_marked(self) -> bool:
        """Whether missing numbers, and the padding, are written as MISSING. An array has neither."""
        return self.marks_missing and not self.takes_arrays

    def written(self, schema: Schema) -> Schema:
        """Return one of the schemas as the rule is given it."""
        return schema.marking_missing if self.is_marked else schema

    def _write(self, schema: Schema, context: dict[str, Any], cells: Floats) -> None:
        cells[..., : len(schema)] = self.written(schema).vector(context)
        cells[..., len(schema) :] = MISSING if self.is_marked else 0.0

    def write(self, context: Any, cells: Floats) -> None:
        """Write a checked context into a vector or into a row for each arm; or a table into a table."""
        if has_rows(context):
            for code, row in enumerate(cells):
                self.write(context[code] if code < len(context) else None, row)
        elif context is None or not self.takes_arrays:
            self._write(self.features, context or {}, cells[..., : self.user_width])
        else:
            cells[..., : len(self.keys)] = context - self.features.origins[: len(self.keys)]
            cells[..., len(self.keys) :] = 1.0

    def write_arm(self, features: dict[str, Any] | None, row: Floats) -> None:
        """Write an arm's own features into its row."""
        self._write(self.arm_features, features or {}, row[self.user_width :])

    def plain_weights(self, weights: Floats, fills: Floats | None = None) -> tuple[list[str], Floats]:
        """Name each arm's intercept and slopes, and restate them for the numbers as they are given.

        fills: what the rule takes missing numbers to be.
        """
        schema = self.written(self.features)
        intercepts, slopes = weights[:, 0], weights[:, 1 : 1 + len(schema)]
        if self.takes_arrays:
            names, slopes, given = self.keys, slopes[:, : len(self.keys)], slopes[:, len(self.keys) :]
            intercepts = intercepts + given.sum(1) - slopes @ schema.origins[: len(self.keys)]
        else:
            fills = fills if self.is_marked else None
            names, intercepts = schema.names, schema.plain_intercepts(intercepts, slopes, fills)
            slopes = schema.plain_slopes(slopes, fills)
        return ["intercept", *names], np.column_stack([intercepts, slopes])

    def as_data(self) -> list[Any]:
        """Return plain data, for `from_data`."""
        of_context, of_arms = (list(map(tuple, each.entries)) for each in (self.features, self.arm_features))
        return [self.form, of_context, self.user_width, of_arms]

    @classmethod
    def from_data(
        cls, form: Form | None, features: Entries, width: int, arm_features: Entries = ()
    ) -> FeatureIndex:
        """Undo `as_data`."""
        return replace(cls().with_added(form, features, arm_features), user_width=width)


def padded(features: int) -> int:
    """Return the length of a vector that has room for some features."""
    return next(width for width in WIDTHS if width >= features)


def form_of(context: Any) -> Form:
    """Return the form of a checked context."""
    if not has_rows(context):
        return "dict" if isinstance(context, dict) else "vector"
    return "dicts" if any(isinstance(row, dict) for row in context) else "rows"


def grown_by(schema: Schema, contexts: Iterable[dict[str, Any] | None], *, is_first: bool) -> Entries:
    """Return the features that some contexts add to a schema."""
    grown = schema
    for context in contexts:
        if context is not None:
            grown, is_first = grown.grown(context, is_first=is_first), False
    return grown.entries[len(schema) :]


def array_features(context: Any, after_pulls: bool) -> list[Feature]:
    """Lay out the first array. Earlier pulls had zeros, which then stand for about this array."""
    first = next(filter(None, context)) if has_rows(context) else context
    if len(first) > MOST_FEATURES:
        raise InputError(f"context has {len(first):,} numbers, and the limit is {MOST_FEATURES:,}; use fewer")
    entries = [Feature(position_key(place)) for place in range(len(first))]
    if not after_pulls:
        return entries
    return [
        *(each._replace(fill=x, origin=x) for each, x in zip(entries, map(stand_in, first), strict=True)),
        GIVEN,
    ]


def rows_of(contexts: Any) -> Sequence[Any]:
    """Check that a value holds a context for each of some pulls."""
    if hasattr(contexts, "columns"):
        from regretless.readers.columnar import in_pandas  # this imports pandas, which serving does without

        contexts = in_pandas(contexts)
        if not any(isinstance(name, str) for name in contexts.columns):
            return contexts.to_numpy()  # type: ignore[no-any-return]
        return records(contexts)
    if isinstance(contexts, str | bytes | Mapping) or not np.iterable(contexts):
        raise InputError(f"contexts must be a list with a context for each arm, got {checks.shown(contexts)}")
    return contexts if isinstance(contexts, np.ndarray) else list(contexts)  # type: ignore[return-value]


def contexts_in(log: Any, index: FeatureIndex, names: Sequence[Any] = ()) -> list[Any] | None:
    """Return a log's contexts. It holds an array under the keys x0, x1 and so on."""
    if log.arm_rows is not None and log.arm_features is None:
        by_text = {str(name): name for name in names}
        return list(log.arm_rows.contexts([by_text.get(arm, arm) for arm in log.arms]))
    if (contexts := log.context) is None:
        if index.features:
            raise InputError("this agent chooses by context, but the log has none; use read_log(context=)")
        return None
    rows, keys = list[Any](contexts), tuple(map(position_key, range(len(contexts.keys))))
    if (known := log.has_context) is not None:
        rows = [row if is_known else None for row, is_known in zip(rows, known.tolist(), strict=True)]
    if (
        index.form in ("dict", "catalogue")
        or len(contexts.numbers) < len(keys)
        or contexts.categories
        or any(row and tuple(row) != keys for row in rows)
    ):
        return rows
    return [list(row.values()) if row else None for row in rows]
