"""`LearnedPolicy`: plays the arm with the highest predicted reward."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.contexts import Contexts
from regretless.base.errors import InputError
from regretless.base.features import Context, checked_context
from regretless.base.schema import Schema
from regretless.logs.arm_rows import NONE, ArmRows, checked_catalogue, checked_rows
from regretless.logs.data import LogData
from regretless.offline.policies import LogRow
from regretless.offline.seen_rows import Fingerprints
from regretless.offline.situations import UNSEEN, RewardModel, Situations
from regretless.readers import parsing
from regretless.readers.columnar import in_pandas
from regretless.readers.contexts import table_contexts


class CrossFitted(NamedTuple):
    """A learned policy's arm for each row of a log."""

    own: pd.Categorical[str]
    held_out: pd.Categorical[str]
    """The same, but in a row that it learned from, the choice of the fit that left that row out."""
    is_certain: bool
    """Whether those rows were learned from, rather than only like some that were."""


class Asked(NamedTuple):
    """Situations, with the arms' names and what limits the choice among them."""

    situations: Situations
    names: tuple[str, ...]
    log: LogData | None = None


@dataclass(frozen=True, eq=False, repr=False)
class LearnedPolicy:
    """A fixed policy that plays the arm with the highest predicted reward. `learn_policy` makes one.

    Its methods take a context, which is a dict or a list of numbers; or many, as a table or a log. If it
    learned from contexts with a row for each arm, a context is {arm: row}. If it learned from arms with
    features, `arms` may give the features of those to choose among, new ones included.
    """

    arms: tuple[str, ...]
    """Those that it may play."""
    keys: tuple[str, ...]
    """Those of the context that it reads."""
    _model: RewardModel
    _schema: Schema
    _codes: Mapping[str, int]
    """The model's number for each arm."""
    _features: Mapping[str, Context] | None
    """Those of `arms`. They are empty if each context brings its own, and None if arms have none."""
    _barred: frozenset[str]
    """The arms that it does not play, even in the rows of a log in which they were in play."""
    _seen: Fingerprints

    def __repr__(self) -> str:
        rows, keys = (
            len(self._model.folds),
            checks.shown(list(self.keys)) if self.keys else "the arms' features",
        )
        return f"<policy for {checks.counted(len(self.arms), 'arm')}, learned from {rows:,} rows of {keys}>"

    @cached_property
    def categories(self) -> set[str]:
        """The keys that held only categories."""
        return self._schema.places("category").keys() - self._schema.places("number")

    def select(self, context: Any = None, *, arms: Any = None) -> Any:
        """Return the arm for a context, or an array of arms. In a log's second slot it is the second best."""
        if is_table(context := in_pandas(context)):
            asked = self._asked(context, arms)
            return np.array(asked.names, object)[self._choices(asked, np.full(len(context), UNSEEN))[0]]
        names, predicted = self._row(context, arms)
        return names[int(predicted.argmax())]

    __call__ = select

    def predict(self, context: Any = None, *, arms: Any = None) -> pd.Series | pd.DataFrame:
        """Return each arm's predicted reward. A table or a log gets a row for each of its own."""
        if is_table(context := in_pandas(context)):
            situations, names, _ = self._asked(context, arms)
            index = getattr(context, "index", None)
            return pd.DataFrame(self._model.predictions(situations), index, pd.Index(names, name="arm"))
        names, predicted = self._row(context, arms)
        return pd.Series(predicted, pd.Index(names, name="arm"), name="reward")

    def weights(self) -> pd.DataFrame:
        """Return each arm's intercept, and its slope on each feature in that feature's own units.

        A prediction is the intercept plus each slope times its feature, with 0 for a missing number.
        """
        if self._weights is None:
            raise InputError("only a linear policy for arms without features has weights; use predict()")
        weights = np.hstack([self._weights[:, :1], self._schema.plain_slopes(self._weights[:, 1:])])
        return pd.DataFrame(weights, pd.Index(self.arms, name="arm"), ["intercept", *self._schema.names])

    def _cross_fitted(self, log: LogData) -> CrossFitted:
        """Choose for each row of a log, as `evaluate` needs."""
        asked = self._asked(log, None)
        positions, is_certain = self._seen.find(Fingerprints.of(log, asked.situations.context))
        folds = np.where(positions >= 0, self._model.folds[positions], UNSEEN)
        best = self._choices(asked, np.full(len(log), UNSEEN), folds)
        own, held_out = (pd.Categorical.from_codes(each, pd.Index(asked.names)) for each in best)
        return CrossFitted(own, held_out, is_certain)

    def _choices(self, asked: Asked, *folds: NDArray[Any]) -> NDArray[np.int32]:
        """Return the position of each row's arm, for each way of giving the rows folds."""
        situations, names, log = asked
        best = np.empty((len(folds), len(situations.context)), np.int32)
        allowed = None if log is None else log.candidates()
        if log is not None and allowed is not None:
            columns = pd.Index(log.arms).get_indexer(pd.Index(names))
            allowed = allowed._replace(sets=allowed.sets[:, columns] & (columns >= 0))
        for rows, tables in self._model.in_parts(situations, *folds):
            for chosen, table in zip(best, tables, strict=True):
                if allowed is not None:
                    table[~allowed.sets[allowed.of_row[rows]]] = -np.inf
                if log is None or log.slot is None:
                    chosen[rows] = table.argmax(axis=1)
                else:
                    ranks = np.minimum(log.slot[rows, None], len(names) - 1)
                    chosen[rows] = np.take_along_axis((-table).argsort(axis=1, kind="stable"), ranks, 1)[:, 0]
        return best

    @cached_property
    def _weights(self) -> Floats | None:
        weights = self._model.weights()
        return None if weights is None else weights[[self._codes[arm] for arm in self.arms]]

    def _row(self, given: Any, arms: Any) -> tuple[tuple[str, ...], Floats]:
        """Predict for one context."""
        if self._features is not None and not self._features and arms is None:
            arms, given = checked_rows(given, self.arms), None
        context = self._checked(given)
        if self._weights is not None and arms is None:
            return self.arms, self._weights.dot([1.0, *self._schema.vector(context)])
        situations, names, _ = self._among(Contexts.of([context]), arms)
        return names, self._model.predictions(situations)[0]

    def _checked(self, given: Any) -> Context:
        """Check a context as an agent would. It may be a whole row, with other keys too."""
        if hasattr(given, "items"):
            own = {key: given[key] for key in self.keys if key in given}
            if isinstance(given, pd.Series | LogRow):  # a table's columns may be spelled in any case
                names, values = zip(*given.items(), strict=True)
                places = {key: parsing.find_column(names, key) for key in self.keys}
                own = {key: values[place] for key, place in places.items() if place is not None}
                own = {key: None if pd.isna(value) is True else value for key, value in own.items()}
            if len(own) < len(self.keys):
                self._schema.warn_of_unknown_keys({str(key): "" for key, _ in given.items()})
            return checked_context(own)
        if given is None and not self.keys:
            return {}
        if np.ndim(given) == 1 and len(given) == len(self.keys) and not self.categories:
            return checked_context(dict(zip(self.keys, given, strict=True)))
        form = "" if self.categories else f", or a list of {len(self.keys):,} numbers"
        raise InputError(
            f"context must be a dict with the keys {checks.shown(list(self.keys))}{form}, "
            f"got {checks.shown(given)}"
        )

    def _among(self, contexts: Contexts, arms: Any) -> Asked:
        """Ask about the policy's own arms, or about others with these features."""
        if self._features is None:
            if arms is not None:
                raise InputError(
                    "arms is only for a policy that learned from arms with features; leave it out"
                )
            return Asked(Situations(contexts, self._numbers(self.arms)), self.arms)
        if not (features := self._features if arms is None else checked_catalogue(arms)):
            raise InputError(
                "this policy needs a row for each arm; give it one such context, or a log of them"
            )
        names = tuple(features)
        arm_rows = ArmRows.of([features], names).take(np.zeros(len(contexts), int))
        return Asked(Situations(contexts, self._numbers(names), arm_rows), names)

    def _numbers(self, names: tuple[str, ...]) -> NDArray[np.intp]:
        return np.array([self._codes.get(name, NONE) for name in names])

    def _asked(self, source: Any, arms: Any) -> Asked:
        """Ask about each row of a table or a log."""
        if isinstance(source, np.ndarray):
            if source.shape[1] != len(self.keys):
                raise InputError(
                    f"context has shape {source.shape}; give a column for each of {list(self.keys)}"
                )
            source = pd.DataFrame(source, columns=self.keys)
        if isinstance(source, pd.DataFrame):
            return self._among(self._conformed(table_contexts(source, self.keys, self.categories)), arms)
        if source.context is None and self.keys:
            raise InputError(f"the log has no contexts; read it with context={list(self.keys)}")
        contexts = self._conformed(Situations.of(source).context)
        if arms is not None or self._features is None or source.arm_rows is None:
            return self._among(contexts, arms)._replace(log=source if arms is None else None)
        columns = [place for place, arm in enumerate(source.arms) if arm not in self._barred]
        if not (names := tuple(source.arms[place] for place in columns)):
            raise InputError(f"the log has none of the policy's arms, {checks.shown(self.arms)}; use another")
        arm_rows = source.arm_rows._replace(sets=source.arm_rows.sets[:, columns])
        return Asked(Situations(contexts, self._numbers(names), arm_rows), names, source)

    def _conformed(self, given: Contexts) -> Contexts:
        """Keep the policy's keys, under its own spelling of them."""
        theirs = {}
        for key in self.keys:
            if (place := parsing.find_column(given.keys, key)) is None:
                raise InputError(f"the log's context lacks {key!r}; read it with context={list(self.keys)}")
            theirs[key] = name = given.keys[place]
            texts = (
                () if name in given.numbers or name not in given.categories else given.categories[name].names
            )
            if texts and key in self._schema.places("number").keys() - self._schema.places("category"):
                raise InputError(
                    f"the policy takes {key!r} as a number, but here it is all text, such as {texts[0]!r}; "
                    "give it numbers"
                )
        kinds = {kind: getattr(given, kind) for kind in ("numbers", "categories", "tags", "embeddings")}
        own: dict[str, Any] = {
            kind: {key: columns[name] for key, name in theirs.items() if name in columns}
            for kind, columns in kinds.items()
        }
        return replace(given, **own)


def is_table(context: Any) -> bool:
    """Tell many contexts from one."""
    return isinstance(context, pd.DataFrame | LogData) or (
        isinstance(context, np.ndarray) and context.ndim == 2
    )
