"""`learn_policy`: the best arm for each context, as far as a log shows it."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.contexts import Categories, Contexts
from regretless.base.errors import InputError, suggestion
from regretless.base.features import Features, checked_context
from regretless.logs.data import LogData
from regretless.offline.reading import as_log
from regretless.offline.reward_model import UNSEEN, RewardModel
from regretless.offline.seen_rows import Fingerprints
from regretless.offline.support import probabilities
from regretless.readers import parsing
from regretless.readers.contexts import table_contexts

FEWEST_ROWS = 30


class CrossFitted(NamedTuple):
    """A learned policy's arm for each row of a log."""

    own: pd.Categorical[str]
    held_out: pd.Categorical[str]
    """The same, but in a row that it learned from, the choice of the fit that left that row out."""
    is_certain: bool
    """Whether those rows were learned from, rather than only like some that were."""


@dataclass(frozen=True, eq=False, repr=False)
class LearnedPolicy:
    """A fixed policy that plays the arm with the highest predicted reward. `learn_policy` makes one."""

    arms: tuple[str, ...]
    """Those that it may play."""
    keys: tuple[str, ...]
    """Those of the context that it reads."""
    _model: RewardModel
    _seen: Fingerprints

    def __repr__(self) -> str:
        rows, keys = len(self._model.folds), checks.shown(list(self.keys))
        return f"<policy for {checks.counted(len(self.arms), 'arm')}, learned from {rows:,} rows of {keys}>"

    @cached_property
    def categories(self) -> set[str]:
        """The keys that held only categories."""
        return self._features.places("category").keys() - self._features.places("number")

    def select(self, context: Any) -> Any:
        """Return the arm for a context: a dict, or a list. A table or a log gets an array of arms."""
        if is_table(context):
            contexts = self._contexts(context)
            return np.array(self.arms, object)[self._model.best_arms(contexts, unseen(contexts))[0]]
        return self.arms[int(self._row(context).argmax())]

    __call__ = select

    def predict(self, context: Any) -> pd.Series | pd.DataFrame:
        """Return each arm's predicted reward. A table or a log gets a row for each of its own."""
        arms = pd.Index(self.arms, name="arm")
        if is_table(context):
            contexts = self._contexts(context)
            return pd.DataFrame(
                self._model.predictions(contexts, unseen(contexts)), getattr(context, "index", None), arms
            )
        return pd.Series(self._row(context), arms, name="reward")

    def weights(self) -> pd.DataFrame:
        """Return each arm's intercept, and its slope on each feature in that feature's own units.

        A prediction is the intercept plus each slope times its feature, with 0 for a missing number.
        """
        weights = np.hstack([self._weights[:, :1], self._features.plain_slopes(self._weights[:, 1:])])
        return pd.DataFrame(weights, pd.Index(self.arms, name="arm"), ["intercept", *self._features.names])

    def cross_fitted(self, log: LogData) -> CrossFitted:
        """Choose for each row of a log, as `evaluate` needs."""
        contexts = self._contexts(log)
        positions, is_certain = self._seen.find(Fingerprints.of(log, contexts))
        folds = np.where(positions >= 0, self._model.folds[positions], UNSEEN)
        best = self._model.best_arms(contexts, unseen(contexts), folds)
        own, held_out = (pd.Categorical.from_codes(each, pd.Index(self.arms)) for each in best)
        return CrossFitted(own, held_out, is_certain)

    @property
    def _features(self) -> Features:
        return self._model.scaling.features

    @cached_property
    def _weights(self) -> Floats:
        return self._model.weights()

    @cached_property
    def _numbers(self) -> set[str]:
        """The keys that held only numbers."""
        return self._features.places("number").keys() - self._features.places("category")

    def _row(self, given: Any) -> Floats:
        """Predict for one context."""
        if hasattr(given, "items"):
            given = self._own_keys(given)
        elif np.ndim(given) == 1 and len(given) == len(self.keys) and not self.categories:
            given = dict(zip(self.keys, given, strict=True))
        else:
            form = "" if self.categories else f", or a list of {len(self.keys):,} numbers"
            raise InputError(
                f"context must be a dict with the keys {checks.shown(list(self.keys))}{form}, "
                f"got {checks.shown(given)}"
            )
        context = checked_context(given)
        for key, value in context.items():
            if key in self.categories:
                context[key] = parsing.arm_name(given[key])
            elif key in self._numbers and isinstance(value, str):
                raise InputError(
                    f"context[{key!r}] must be a number, as in the log, got {checks.shown(value)}"
                )
        return self._weights[:, 0] + self._weights[:, 1:] @ self._features.vector(context)

    def _own_keys(self, given: Any) -> dict[str, Any]:
        """Keep the keys that the policy reads. Others may be there, but not one that looks misspelled."""
        others, found = [key for key, _ in given.items() if key not in self.keys], {}
        for key in self.keys:
            if key in given:
                found[key] = given[key]
            elif (place := parsing.find_column(others, key)) is not None:
                found[key] = given[others[place]]
            elif close := difflib.get_close_matches(key, map(str, others), 1, 0.8):
                raise InputError(
                    f"context has {close[0]!r}, but not {key!r}; rename it, or give None for {key!r}"
                )
        if others and not found:
            raise InputError(f"context has none of the policy's keys; {suggestion(others[0], self.keys)}")
        return found

    def _contexts(self, source: Any) -> Contexts:
        """Return a table's contexts with the keys and kinds that the policy was learned from."""
        if isinstance(source, np.ndarray):
            if source.shape[1] != len(self.keys):
                raise InputError(
                    f"context has shape {source.shape}; give a column for each of {list(self.keys)}"
                )
            source = pd.DataFrame(source, columns=self.keys)
        if isinstance(source, pd.DataFrame):
            return self._conformed(table_contexts(source, self.keys, self.categories))
        if source.context is None:
            raise InputError(f"the log has no contexts; read it with context={list(self.keys)}")
        return self._conformed(source.context)

    def _conformed(self, given: Contexts) -> Contexts:
        numbers, categories = {}, {}
        for key in self.keys:
            if (place := parsing.find_column(given.keys, key)) is None:
                raise InputError(f"the log's context lacks {key!r}; read it with context={list(self.keys)}")
            theirs = given.keys[place]
            if theirs in given.categories:
                if key in self._numbers and (names := given.categories[theirs].names):
                    raise InputError(
                        f"the policy takes {key!r} as a number, but here it has the category {names[0]!r}; "
                        "give it numbers"
                    )
                categories[key] = given.categories[theirs]
            if theirs in given.numbers and key in self.categories and key not in categories:
                categories[key] = as_categories(given.numbers[theirs])
            elif theirs in given.numbers:
                numbers[key] = given.numbers[theirs]
        return Contexts(len(given), numbers, categories)


def is_table(context: Any) -> bool:
    """Tell many contexts from one."""
    return isinstance(context, pd.DataFrame | LogData) or (
        isinstance(context, np.ndarray) and context.ndim == 2
    )


def unseen(contexts: Contexts) -> NDArray[np.int8]:
    """Return the folds of rows that are to get the fit to the whole log."""
    return np.full(len(contexts), UNSEEN, np.int8)


def as_categories(values: Floats) -> Categories:
    """Name numbers, as when the rows that had "4+" among 1, 2 and 3 are not in this log."""
    codes, distinct = pd.factorize(values)
    return Categories(tuple(map(parsing.arm_name, distinct)), codes.astype(np.int32))


def learn_policy(log: Any, *, among: Any = None, assume_uniform: bool = False) -> LearnedPolicy:
    """Learn from a log which arm to play in each context.

    Each arm's reward is fitted as a linear function of the features, with rows weighted by their inverse
    probability, and the policy plays the highest. Effects that the log cannot tell from noise are shrunk, so
    with a useless context it plays nearly one arm. `evaluate` recognises the rows that it learned from, and
    values each of them by a fit that left it out.

    log: what `read_log` returns, with contexts; or an agent.
    among: the arms that it may play, such as those still in use. By default, all that were logged.
    assume_uniform: whether a log without probabilities gave every arm the same chance.

    >>> import regretless as rl
    >>> rows = [("phone", "a", 1), ("phone", "b", 0), ("laptop", "a", 0), ("laptop", "b", 1)] * 50
    >>> frame = pd.DataFrame(rows, columns=["device", "arm", "reward"])
    >>> log = rl.read_log(frame, probability={"a": 0.5, "b": 0.5}, context=["device"])
    >>> learn_policy(log).select({"device": "laptop"})
    'b'
    """
    log = as_log(log).by_decision()
    logged = probabilities(log, assume_uniform)
    if log.context is None:
        raise InputError(
            "the log has no contexts to learn from; name their columns, as in context=['device', 'age']"
        )
    if len(log) < FEWEST_ROWS:
        raise InputError(
            f"cannot tell: the log has {len(log)} rows, and a policy needs {FEWEST_ROWS} or more"
        )
    if len(log.arms) > 1 and (certain := (logged == 1).mean()) > 0.5:
        raise InputError(
            f"cannot tell what other arms would have paid: in {certain:.0%} of the rows, one arm had "
            "probability 1; log with a rule that always explores, such as SquareCB, or with min_probability"
        )
    playable = playable_arms(log, among)
    model = RewardModel.of(log, logged)
    return LearnedPolicy(
        tuple(log.arms[arm] for arm in playable),
        log.context.keys,
        RewardModel(model.scaling, model.folds, np.ascontiguousarray(model.coefficients[..., playable])),
        Fingerprints.of(log, log.context),
    )


def playable_arms(log: LogData, among: Any) -> NDArray[np.intp]:
    """Return the positions of the arms that were logged, or of those among them that the user named."""
    logged = np.flatnonzero(log.pulls())
    if among is None:
        in_play = logged[[log.arms[arm] not in log.retired for arm in logged]]
        if not len(in_play):
            raise InputError("every arm in the log was retired; name those that may be played with among=")
        return in_play
    if (
        isinstance(among, str)
        or not np.iterable(among)
        or not (names := [parsing.arm_name(arm, log.arms) for arm in among])
    ):
        raise InputError(f"among must be a list of at least one arm, got {checks.shown(among)}")
    known = [log.arms[arm] for arm in logged]
    return logged[np.isin(known, [checks.choice("among", name, known) for name in names])]
