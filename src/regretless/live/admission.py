"""Checks a call's contexts against an agent's state, and finds the features that must join before it.

New features are an event of their own. So they can be compiled for while no lock is held, and workers that
meet different ones at the same moment still agree on their places and on the limit.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.live.arms import Codes
from regretless.live.contexts import FeatureIndex
from regretless.live.state import AgentState
from regretless.store.records import Event


class NewFeaturesError(InputError):
    """A call is in order, but its features must join first. This never reaches the user."""

    def __init__(self, state: AgentState, grown: FeatureIndex) -> None:
        self._earlier, self._had_pulls = state.features, state.has_pulls
        added = grown.features.entries[len(state.features.features) :]
        self.event = Event("features", form=grown.form, features=added)

    def still_fits(self, state: AgentState) -> bool:
        """Tell whether no other worker has got in first."""
        return state.features == self._earlier and (
            self._had_pulls == state.has_pulls or bool(self._earlier.form)
        )


def checked(state: AgentState, context: Any, pulled: int | None = None) -> Any:
    """Check a context against the rule and the earlier contexts, and return it as it is stored."""
    if state.is_contextual:
        return state.features.checked(context, state.index, pulled)
    if context is None:
        return None
    raise InputError(
        f"{state.config.rule} would ignore the context; "
        "leave it out, or use a contextual rule such as LinUCB()"
    )


def admitted(state: AgentState, context: Any, pulled: int | None = None) -> list[Any] | None:
    """Return an event's `contexts`, if the agent has all their features."""
    if (context := checked(state, context, pulled)) is None:
        return None
    require_features(state, state.features.grown(context, after_pulls=state.has_pulls))
    return [context]


def all_admitted(
    state: AgentState, contexts: Sequence[Any] | None, codes: Codes, *, logged: bool = False
) -> Any:
    """Do as `admitted` for a batch, which is taken or refused as a whole.

    logged: whether it comes from a log, which lacks the contexts of those who were forgotten.
    """
    if contexts is None or not state.is_contextual:
        return checked(state, contexts) if len(codes) else None
    if len(contexts) != len(codes):
        raise InputError(f"contexts has {len(contexts):,} values for {len(codes):,} arms; give one for each")
    if isinstance(contexts, np.ndarray) and contexts.ndim == 2 and contexts.size:
        table = checks.reals("contexts", contexts, dimensions=(2,))
        admitted(state, table[0], codes[0])
        return table
    features, had_pulls, found = state.features, state.has_pulls, []
    for row, (context, code) in enumerate(zip(contexts, codes.tolist(), strict=True)):
        try:
            found.append(None if logged and context is None else features.checked(context, state.index, code))
            features = features.grown(found[-1], after_pulls=had_pulls or row > 0)
        except InputError as error:
            raise InputError(f"in row {row:,} of the contexts, {error}") from None
    require_features(state, features)
    return found if features.form and found else None


def require_features(state: AgentState, features: FeatureIndex) -> None:
    """Stop a call that needs more features than the agent has."""
    if features is not state.features:
        raise NewFeaturesError(state, features)
