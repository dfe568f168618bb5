"""What a saved result tells of an `Environment` or a tabular rule, so as to be read without their code."""

from __future__ import annotations

from typing import Any

import numpy as np

from regretless.base.memory import TableSpec
from regretless.base.settings import is_ours
from regretless.base.spaces import Part, Space
from regretless.problems.environments.compiled import CompiledEnvironment, layout_of
from regretless.problems.frozen_array import FrozenArray
from regretless.problems.gym.gym_env import SteppedEnvironment
from regretless.rules.approximation.features import Features
from regretless.rules.tabular.base import TabularRule

ENVIRONMENT_FACTS = ("name", "states", "actions", "time_limit", "continuing", "legal", "bars_actions")
STEPPED_FACTS = ("first_action", "hides_offers")
READERS = ("current_q", "score", "value")


def state_facts(value: Any) -> dict[str, Any]:
    """Return the facts of a problem or a rule, as plain values."""
    if isinstance(value, CompiledEnvironment | SteppedEnvironment):
        names = ENVIRONMENT_FACTS if isinstance(value, CompiledEnvironment) else STEPPED_FACTS
        parts = {"parts": value.space.parts, "is_tuple": value.space.is_tuple}
        return {name: getattr(value, name) for name in names} | parts
    if not isinstance(value, TabularRule) or value.is_built_in():
        return {}
    kept = {name: spec for name, spec in value.tables().items() if spec.is_kept and spec.initial is not None}
    return {
        "features": value.features if isinstance(value.features, Features | FrozenArray) else None,
        "kept": {name: (spec.axes, spec.dtype is float) for name, spec in kept.items()},
        "reads_q": all(getattr(type(value), name) is getattr(TabularRule, name) for name in READERS),
    }


def reads_as_built_in(rule: TabularRule) -> bool:
    """Tell whether a rule reads its tables with none of the user's code."""
    return all(is_ours(getattr(type(rule), name)) for name in READERS)


class StateFacts:
    """Lets a stand-in answer what the engine asks when it places a result's rows."""

    facts: dict[str, Any]
    keeps_a_model = False

    @property
    def space(self) -> Space:
        """The parts of a problem's states."""
        if "parts" not in self.facts:  # in a file from before states had parts
            return Space.declared(self.states)  # type: ignore[attr-defined]
        return Space(tuple(Part(*each) for each in self.facts["parts"]), self.facts["is_tuple"])

    @property
    def layout(self) -> Any:
        """How an `Environment`'s numbered states are drawn."""
        return layout_of(self.space) if self.facts.get("states") else None

    @property
    def features(self) -> Any:
        """A rule's features."""
        features = self.facts.get("features")
        return FrozenArray(features) if isinstance(features, np.ndarray) else features

    def tables(self) -> dict[str, TableSpec]:
        """Declare those of a rule's tables that a result keeps."""
        kept = self.facts.get("kept", {})
        return {
            name: TableSpec(axes, dtype=float if is_float else int) for name, (axes, is_float) in kept.items()
        }

    def for_continuous_states(self, features: Any) -> Any:
        """Return a rule as it is played on continuous states."""
        return self
