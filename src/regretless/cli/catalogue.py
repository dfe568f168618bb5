"""The rules, problems and settings that text may name: the package's, and those in `--rules` files."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import regretless
from regretless.base.errors import InputError, suggestion
from regretless.base.keywords import require_known_settings
from regretless.base.settings import Settings, spelled
from regretless.cli import own_code
from regretless.problems.gym import gym_model
from regretless.problems.mdp.model import MDP
from regretless.rules.approximation.features import Features

PROBLEM_MAKERS = (
    "MDP.from_table",
    "MDP.from_gymnasium",
    "Maze.from_text",
    "Maze.read",
    "Maze.generate",
    "gymnasium.make",
)
POLICIES = ("blackjack_policy",)


def is_listed(value: Any) -> bool:
    """Tell whether an export makes a value that an experiment can hold."""
    if isinstance(value, type):
        return issubclass(value, Settings | MDP) and not inspect.isabstract(value)
    return getattr(value, "__module__", "").startswith("regretless.problems.mdp.")


def gymnasium_make(environment: str, **keywords: Any) -> Any:
    """Any registered Gymnasium environment with discrete actions."""
    return gym_model.make(str(environment), keywords)


def users_classes() -> dict[str, Callable[..., Any]]:
    """Return the rules, problems and schedules in the `--rules` files. They hide ours of the same names."""
    return {
        name: value
        for module in own_code.MODULES
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Settings) and not value.is_built_in()
    }


def listed() -> dict[str, Callable[..., Any]]:
    """Return everything in the catalogue by name."""
    exports = {name: getattr(regretless, name) for name in regretless.__all__}  # type: ignore[attr-defined]
    entries = {name: value for name, value in exports.items() if is_listed(value)}
    return entries | {name: look_up(name) for name in PROBLEM_MAKERS} | users_classes()


def look_up(name: Any) -> Callable[..., Any]:
    """Return what a name stands for, importing nothing else."""
    if name in (own := users_classes()):
        return own[name]
    if name in PROBLEM_MAKERS:
        return gymnasium_make if name == "gymnasium.make" else operator.attrgetter(name)(regretless)
    if name in regretless.__all__ and is_listed(found := getattr(regretless, name)):  # type: ignore[attr-defined]
        return found  # type: ignore[no-any-return]
    raise InputError(
        f"there is no rule, problem or schedule called {name!r} (name a file of your own with --rules); "
        f"{suggestion(name, listed())}"
    )


def build(name: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Call an entry of the catalogue."""
    maker = look_up(name)
    signature = inspect.signature(maker)
    if inspect.isabstract(maker):
        missing = " and ".join(sorted(maker.__abstractmethods__))  # type: ignore[attr-defined]
        raise InputError(f"{name} is not finished; write its {missing}")
    known = set(signature.parameters)
    if name.startswith("Maze."):  # they pass their other settings on
        known = known - {"settings"} | set(inspect.signature(regretless.Maze).parameters) - {"text"}
    if "gymnasium" not in name:  # Gymnasium checks its own
        require_known_settings(name, keywords, known)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"{name}: {error}; it is written {usage(name)}") from None
    return maker(*arguments, **keywords)


def usage(name: str) -> str:
    """Spell a call with its settings and their defaults."""

    def setting(parameter: inspect.Parameter) -> str:
        if parameter.kind is parameter.VAR_KEYWORD:
            return "..."
        return parameter.name + (
            "" if parameter.default is parameter.empty else f"={spelled(parameter.default)}"
        )

    return f"{name}({', '.join(map(setting, inspect.signature(look_up(name)).parameters.values()))})"


def listing() -> Iterator[str]:
    """Yield the lines of `regretless list`."""
    entries = listed()
    groups: dict[str, Any] = {
        "Bandits": (regretless.Bandit, regretless.SlateBandit),
        "Bandit rules": regretless.BanditRule,
        "Problems with states": (MDP, regretless.Environment),
        "Tabular rules": regretless.TabularRule,
        "Features": Features,
        "Schedules and ranges": Settings,
        "Policies": list,
    }
    for heading, kind in groups.items():
        yield f"{heading}:"
        for name, entry in list(entries.items()):
            if issubclass(entry if isinstance(entry, type) else list if name in POLICIES else MDP, kind):
                yield f"  {usage(name)}\n      {str(inspect.getdoc(entries.pop(name))).splitlines()[0]}"
        yield ""
