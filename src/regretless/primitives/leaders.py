"""Finding the highest of many scores, which `compiler.leaders` makes quick."""

from collections.abc import Callable
from typing import Any, TypeVar

from regretless.primitives.numbers import Number

F = TypeVar("F", bound=Callable[..., Any])

TAKE_FORMULAS: set[Any] = set()


def takes_formulas(function: F) -> F:
    """Let compiled code pass an expression such as `q + bonus` unevaluated, so that it is never stored.

    The function must not change what the expression reads until it is done with it.
    """
    TAKE_FORMULAS.add(function)
    return function


def leader_of(scores: Any) -> tuple[Number, Number, Number] | None:
    """Return an index, its score, and a number that no other score exceeds. NaN counts as infinite.

    The score is the highest. Where a plain scan is as quick, return None.
    """
    return None
