"""Reads what an agent's rule has learned."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from regretless.base.errors import InputError
from regretless.engine.learner import Merits
from regretless.live import admission, late_rewards
from regretless.live.arms import Arm
from regretless.live.bandit_kernel import PREDICT, WEIGH
from regretless.live.context_forms import arms_with_rows
from regretless.live.session import Session, T
from regretless.live.state import AgentState
from regretless.primitives.records import at_time

if TYPE_CHECKING:
    import pandas as pd


def learn_what_is_due(session: Session) -> None:
    """Expire and learn as the next decision would, writing only if there is anything to write."""

    def learn() -> None:
        late_rewards.expire_overdue(session, time.time())
        late_rewards.learn_ready(session)

    if session.read(
        lambda: late_rewards.ready_to_learn(session) or late_rewards.is_overdue(session, time.time())
    ):
        session.write(learn, latest=True)


def read(session: Session, call: Callable[..., T], *arguments: Any) -> T:
    """Learn what is due, and then give a function the state, if it can be trusted."""

    def checked() -> T:
        late_rewards.require_unbiased(session)
        with np.errstate(all="ignore"):
            return call(session.state, *arguments)

    learn_what_is_due(session)
    return session.read(checked)


def estimates(state: AgentState, session: Session) -> pd.DataFrame:
    """Return a row for each arm."""
    import pandas as pd

    tables, names = state.tables.with_all_arms(), state.index.names
    pulls, pending = tables.counts()
    columns = {
        "estimate": np.array(tables.bound.kernel.learner.estimates(max(state.steps, 1)), float),
        "pulls": pulls,
        "pending": pending,
        "retired": np.isin(range(len(names)), list(state.index.retired)),
    }
    if late := Counter(session.store.late_counts()) + Counter(dict(session.summary().get("late", ()))):
        columns["late"] = np.array([late[code] for code in range(len(names))])
    return pd.DataFrame(columns, pd.Index(names, name="arm"))


def recommend(state: AgentState, context: Any) -> Arm:
    """Return the best arm in play."""
    learner, places = state.kernel.learner, state.tables.in_play.nonzero()[0].tolist()
    if state.is_contextual or context is not None:
        predictions = predicted(state, context)
        known = np.where((learner.observed[places] > 0) | state.tables.is_catalogue, predictions, -np.inf)
        merits = np.where(np.isnan(predictions), -np.inf, known).tolist()
    else:
        scores = Merits(
            at_time(learner.rule, max(state.steps, 1)), learner.storage.memory, state.kernel.next_turn(0)
        )
        merits = [scores[place] for place in places]
    return state.index.active[max(range(len(merits)), key=merits.__getitem__)]


def predicted(state: AgentState, context: Any) -> Any:
    """Return the reward that is expected of each arm in play, or NaN if the context has no row for it."""
    found = question(state, context)
    values = state.for_arms_in_play(PREDICT, found)
    if (with_rows := arms_with_rows(found, None)) is not None:
        values[np.isin(state.tables.bound.codes[state.tables.in_play > 0], with_rows, invert=True)] = np.nan
    return values


def predict(state: AgentState, context: Any) -> pd.Series:
    """Return the same as a Series."""
    require_contextual(state, "predict")
    return by_arm_in_play(state, "expected_reward", predicted(state, context))


def probabilities(state: AgentState, available: Any, context: Any) -> pd.Series:
    """Return each arm's chance in the next decision."""
    found = question(state, context)
    allowed = arms_with_rows(found, state.index.available_codes(available))
    return by_arm_in_play(state, "probability", state.for_arms_in_play(WEIGH, found, allowed))


def weights(state: AgentState) -> pd.DataFrame:
    """Return a contextual rule's intercept and slopes."""
    import pandas as pd

    require_contextual(state, "weights")
    learner = state.tables.with_all_arms().bound.kernel.learner
    rule: Any = at_time(learner.rule, max(state.steps, 1))
    memory = learner.storage.memory
    rows = [rule.weights(memory, code) for code in range(len(state.index.names))]
    if rows[0] is None:
        raise InputError(f"{state.config.rule} has no weights; write its weights(), or use predict()")
    names, values = state.features.plain_weights(np.array(rows, float), rule.fills(memory))
    return pd.DataFrame(values, pd.Index(state.index.names, name="arm"), names)


def attention(state: AgentState) -> pd.Series:
    """Return what each slot gets."""
    import pandas as pd

    found, given = state.kernel.attention, state.config.attention
    shares = (
        np.divide(given, max(given))
        if given
        else [found.share(slot) for slot in range(found.slots)]
        if found
        else []
    )
    return pd.Series(shares, pd.RangeIndex(len(shares), name="slot"), float, "attention")


def require_contextual(state: AgentState, method: str) -> None:
    """Refuse a question that only a contextual rule can answer."""
    if not state.is_contextual:
        raise InputError(
            f"{method}() is for a contextual rule such as LinUCB(), and this agent has "
            f"{state.config.rule}; use estimates()"
        )


def question(state: AgentState, context: Any) -> Any:
    """Check a context that adds no features, in which a misspelt key would go unnoticed."""
    found = admission.checked(state, context)
    if isinstance(found, dict):
        state.features.features.warn_of_unknown_keys(found)
    return found


def by_arm_in_play(state: AgentState, name: str, values: Any) -> pd.Series:
    """Label some values."""
    import pandas as pd

    return pd.Series(values, pd.Index(state.index.active, name="arm"), name=name)
