"""An agent's arms: their names, their codes, and which are retired."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.catalogue import checked_arms
from regretless.base.errors import InputError, suggestion
from regretless.problems.bandit.base import MOST_ARMS
from regretless.store.decisions import name_array

Arm: TypeAlias = str | int
Arms: TypeAlias = Iterable[Arm] | Mapping[Arm, Mapping[str, Any]]
"""Names, or each name with the arm's features."""
Codes: TypeAlias = NDArray[np.int64]


def plain(name: str, arm: Any) -> Arm:
    """Check one arm's name."""
    if isinstance(arm, str):
        return str.__str__(arm)
    if isinstance(arm, int | np.integer) and not isinstance(arm, bool):
        return int(arm)
    raise InputError(f"{name} must be a string or an integer, got {checks.shown(arm)}")


def other_spelling(name: Arm) -> list[Arm]:
    """Return the text of an integer, or the integer that some text spells, if it does."""
    if isinstance(name, int):
        return [str(name)]
    return [int(name)] if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", name) else []


def listed(name: str, arms: Any) -> list[Any]:
    """Check that a value is a collection of arms, and not a single one."""
    if isinstance(arms, str | bytes) or not isinstance(arms, Iterable) or getattr(arms, "ndim", 1) != 1:
        raise InputError(f"{name} must be a list of arms, got {checks.shown(arms)}; put it in brackets")
    return list(arms.tolist() if hasattr(arms, "tolist") else arms)


def new_names(arms: Any) -> list[Arm]:
    """Check a list of at least one name. They must differ as text, which is how a log holds them."""
    if isinstance(arms, Set) and not hasattr(arms, "mapping"):
        raise InputError(f"arms must have an order, got the set {checks.shown(arms)}; use sorted()")
    names = [plain(f"arms[{position}]", arm) for position, arm in enumerate(listed("arms", arms))]
    if not names:
        raise InputError("arms is empty; give at least one")
    checks.distinct_names("arms", map(str, names))
    return names


def new_arms(arms: Any) -> tuple[list[Arm], list[Any] | None]:
    """Check some arms, and return their names and any features that they have."""
    names, features = checked_arms(arms)
    return new_names(names), features


def first_arms(arms: Any) -> tuple[list[Arm], list[Any] | None]:
    """Do the same for the arms that an agent starts with, which can also be a count."""
    return new_arms(range(checks.whole("arms", arms, high=MOST_ARMS)) if checks.is_number(arms) else arms)


def reusable(values: Any) -> Any:
    """Turn an iterator into a list, since a call may have to start again."""
    return list(values) if hasattr(values, "__next__") else values


class ArmIndex:
    """The arms at one moment. An arm's code is its place in the order of joining, and never changes."""

    def __init__(
        self, names: Sequence[Arm], retired: Iterable[int] = (), codes: dict[Arm, int] | None = None
    ) -> None:
        self.names = tuple(names)
        self.codes = codes or {name: code for code, name in enumerate(names)}
        self.retired = frozenset(retired)

    @functools.cached_property
    def active(self) -> tuple[Arm, ...]:
        """The names of the arms in play."""
        return tuple(name for code, name in enumerate(self.names) if code not in self.retired)

    @property
    def in_play(self) -> int:
        """How many arms are in play."""
        return len(self.names) - len(self.retired)

    @functools.cached_property
    def array(self) -> NDArray[Any]:
        """The names, for indexing by an array of codes."""
        return name_array(self.names)

    def code(self, name: str, arm: Any) -> int:
        """Return a known arm's code."""
        arm = plain(name, arm)
        if arm in self.codes:
            return self.codes[arm]
        alike = [each for each in self.names if str(each) == str(arm)]
        remedy = f"write it as {alike[0]!r}" if alike else suggestion(arm, self.names)
        raise InputError(f"{name} is {checks.shown(arm)}, which is not one of the agent's arms; {remedy}")

    def all_codes(self, name: str, arms: Any) -> Codes:
        """Return the codes of a list of known arms."""
        given = listed(name, arms)
        if set(map(type, given)) <= {str, int} and set(given) <= self.codes.keys():
            return np.fromiter(map(self.codes.__getitem__, given), np.int64, len(given))
        return np.array([self.code(f"{name}[{row}]", arm) for row, arm in enumerate(given)], np.int64)

    def available_codes(self, available: Any) -> list[int] | None:
        """Return the codes of the available arms that are in play. None stands for all."""
        if available is None:
            return None
        if isinstance(available, dict) and not available.keys() <= self.codes.keys():
            raise InputError(
                f"available must be a list of arms, got {checks.shown(available)}; give a context as context="
            )
        if codes := sorted(set(self.all_codes("available", available).tolist()) - self.retired):
            return codes
        raise InputError(f"available has no arm that is in play, got {checks.shown(available)}; give one")

    def codes_in_log(self, log: Any) -> Codes:
        """Return the code of each row's arm in a log, which names arms as text."""
        rows, by_text = log.arm, {str(name): code for name, code in self.codes.items()}
        codes: Codes = np.array([by_text.get(str(name), -1) for name in log.arms], np.int64)[rows]
        if len(unknown := rows[codes < 0]):
            raise InputError(
                f"the log has the arm {checks.shown(log.arms[unknown[0]])}, which the agent lacks; "
                "add it with add_arms, and retire it if it is not to be served"
            )
        return codes

    def with_added(self, names: Sequence[Arm]) -> ArmIndex:
        """Bring in new arms, and bring back retired ones."""
        new = [name for name in names if name not in self.codes]
        alike = [other for name in new for other in other_spelling(name) if other in self.codes]
        checks.distinct_names("arms", map(str, new + alike))
        codes = self.codes | {name: code for code, name in enumerate(new, len(self.names))}
        return ArmIndex((*self.names, *new), self.retired.difference(map(codes.get, names)), codes)

    def with_retired(self, codes: Iterable[int]) -> ArmIndex:
        """Take arms out of play."""
        index = ArmIndex(self.names, self.retired.union(codes), self.codes)
        if not index.in_play:
            raise InputError("that would retire every arm; add the new ones first")
        return index
