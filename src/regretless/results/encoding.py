"""Rules and problems as JSON and arrays, and back. Reading them never imports or runs a user's code."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import regretless
from regretless.base.errors import InputError
from regretless.base.measures import Measure
from regretless.base.settings import Settings, is_declared_dataclass, undeclared_settings
from regretless.problems.bandit.base import Bandit
from regretless.problems.bandit.empirical import Lists
from regretless.problems.environments.base import Environment
from regretless.problems.environments.compiled import CompiledEnvironment
from regretless.problems.frozen_array import FrozenArray
from regretless.problems.gym.gym_env import SteppedEnvironment
from regretless.problems.mdp import transitions
from regretless.problems.mdp.layout import Layout
from regretless.problems.mdp.maze import Maze
from regretless.problems.mdp.maze_grid import Grid
from regretless.problems.mdp.model import ARRAYS, EXTRAS, MDP
from regretless.results.state_facts import StateFacts, state_facts
from regretless.rules.tabular.prediction import PredictionRule

Arrays = dict[str, NDArray[Any]]
"""Arrays by a digest of their content, so that equal values have equal JSON."""


@dataclass(frozen=True, repr=False)
class StandIn(StateFacts):
    """What a file tells of a rule or problem whose class is not ours. It can be described, but not run."""

    class_name: str
    text: str
    settings: dict[str, Any]
    facts: dict[str, Any]
    is_built_in: bool = False

    def __getattr__(self, name: str) -> Any:
        known = vars(self).get("settings", {}) | vars(self).get("facts", {})
        if name not in known:
            raise AttributeError(f"a loaded result does not have {name!r} of a class that is not built in")
        return known[name]

    def lai_robbins(self) -> float | None:
        """Return a bandit's constant."""
        return self.facts.get("lai_robbins")

    def __repr__(self) -> str:
        return self.text


def class_name(value: Any) -> str:
    """Name a value's class, or the one that it stands in for."""
    return value.class_name if isinstance(value, StandIn) else type(value).__name__


def settings_in(value: Settings | StandIn | CompiledEnvironment, *, lists: bool = False) -> dict[str, Any]:
    """Return the keywords that make a value. `lists` adds those that a hand-written `__init__` stored."""
    if isinstance(value, StandIn):
        return value.settings
    value = value.environment if isinstance(value, CompiledEnvironment) else value
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    kinds = (list, tuple, np.ndarray) if lists and not is_declared_dataclass(type(value)) else ()
    others = {name: each for name, each in vars(value).items() if isinstance(each, kinds)}
    return fields | undeclared_settings(value) | others


def predicts(rule: Any) -> bool:
    """Tell whether a rule learns the values of a policy that it is given."""
    return (
        rule.facts.get("predicts", False) if isinstance(rule, StandIn) else isinstance(rule, PredictionRule)
    )


def is_runnable(value: Any) -> bool:
    """Tell whether a rule, problem or measure is more than a description."""
    return not isinstance(value, StandIn)


def encoded(value: Any, arrays: Arrays | None) -> Any:
    """Return a value as JSON. Its arrays are added to `arrays` or, without that, written as lists."""
    if isinstance(value, np.generic | np.ndarray) and (
        arrays is None or value.ndim == 0 or value.dtype == object
    ):
        value = value.tolist()
    match value:
        case None | bool() | int() | float() | str():
            return value
        case bytes():
            return value.decode(errors="replace")
        case np.ndarray() if arrays is not None:
            digest = hashlib.sha256(f"{value.dtype.str}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            arrays[name := digest.hexdigest()[:32]] = value
            return {"array": name}
        case list() | tuple():
            return [encoded(each, arrays) for each in value]
        case dict():
            return {"dict": {str(key): encoded(each, arrays) for key, each in value.items()}}
        case FrozenArray():
            return encoded(value.to_numpy(), arrays)
        case Lists():
            return encoded(value.each(), arrays)
    description = described(value, lists=arrays is None)
    return {
        "class": description.class_name,
        "built_in": isinstance(value, MDP)
        or (isinstance(value, Settings | CompiledEnvironment) and value.is_built_in()),
        "text": description.text,
        "settings": encoded(description.settings, arrays),
        "facts": encoded(description.facts, arrays),
    }


def described(value: Any, *, lists: bool = False) -> StandIn:
    """Return the settings that make an object, and the other facts that results need of it."""
    facts: dict[str, Any] = {}
    if isinstance(value, StandIn):
        return value
    if isinstance(value, MDP):
        facts = {
            "name": value.name,
            "recipe": value.recipe,
            "layout": value.layout and value.layout._asdict(),
        }
        if isinstance(value, Maze):
            facts |= {"grid": vars(value.grid), "wind": value.wind}
        names = (*ARRAYS, "time_limit", *(name for name in EXTRAS if getattr(value, name) is not None))
        return StandIn("MDP", str(value), {name: getattr(value, name) for name in names}, facts)
    if isinstance(value, SteppedEnvironment):
        settings = {name: getattr(value, name) for name in ("name", "states", "actions", "time_limit")}
        environment = value.environment
        settings |= {"wrappers": str(environment), "keywords": getattr(environment.spec, "kwargs", None)}
        facts = {"legal": value.legal, "takes_seed": value.takes_seed} | state_facts(value)
        return StandIn("Env", str(value), settings, facts)
    if isinstance(value, CompiledEnvironment):
        return StandIn(value.name, str(value), settings_in(value), state_facts(value))
    if isinstance(value, Bandit):
        facts = {"size": value.size, "means": value.means, "lai_robbins": value.lai_robbins()}
    if isinstance(value, Measure):
        facts = {"name": value.name, "better": value.better}
    if predicts(value):
        facts = {"predicts": True}
    settings = settings_in(value, lists=lists) if isinstance(value, Settings) else {}
    return StandIn(type(value).__name__, str(value), settings, facts | state_facts(value))


def is_same(first: Any, second: Any) -> bool:
    """Tell whether two values are equal, though either may be a stand-in, or hold some."""

    def essence(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(essence, value))
        tree = encoded(value, {})
        return (tree["class"], tree["settings"]) if isinstance(tree, dict) and "class" in tree else tree

    return first is second or essence(first) == essence(second)


def decoded(tree: Any, arrays: Arrays) -> Any:
    """Return the value that `encoded` wrote, with a stand-in for whatever cannot be made again."""
    if isinstance(tree, list):
        return tuple(decoded(each, arrays) for each in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if "dict" in tree:
        return {key: decoded(each, arrays) for key, each in tree["dict"].items()}
    if "facts" not in tree:  # as agents' formats 1 and 2 have it
        tree = tree | {"text": tree["class"], "settings": {"dict": tree["settings"]}, "facts": {"dict": {}}}
    name, settings, facts = tree["class"], decoded(tree["settings"], arrays), decoded(tree["facts"], arrays)
    if tree["built_in"] and name == "MDP":
        return rebuilt_mdp(settings, facts)
    cls = getattr(regretless, name, None) if tree["built_in"] else None
    if isinstance(cls, type) and issubclass(cls, Settings) and all(map(is_runnable, settings.values())):
        with contextlib.suppress(InputError, TypeError):  # a later release may have other settings
            made = cls(**settings)
            return CompiledEnvironment(made) if isinstance(made, Environment) else made
    return StandIn(name, tree["text"], settings, facts, tree["built_in"])


def rebuilt_mdp(settings: dict[str, Any], facts: dict[str, Any]) -> MDP:
    """Make an MDP from its arrays. They are checked again, since compiled code trusts them."""
    fields = {name: settings[name] for name in ARRAYS}
    legal = fields["legal"]
    pair = np.repeat(np.arange(legal.size), np.diff(fields["offsets"]))
    transitions.indices("next_state", fields["next_state"], len(legal))
    outcomes = transitions.Outcomes(legal, pair, *(fields[name] for name in transitions.Outcomes._fields[2:]))
    if not np.array_equal(
        transitions.assembled(outcomes, fields["start"], None, None)["offsets"], fields["offsets"]
    ):
        raise InputError("the problem's arrays disagree")
    fields |= {"recipe": facts["recipe"], "layout": facts["layout"] and Layout(**facts["layout"])}
    if "grid" in facts:
        fields |= {"grid": Grid(**facts["grid"]), "wind": facts["wind"]}
    problem: MDP = object.__new__(Maze if "grid" in facts else MDP)
    problem._hold(fields, settings["time_limit"], facts["name"])
    problem._hold_extras(**{name: settings.get(name) for name in EXTRAS})
    return problem
