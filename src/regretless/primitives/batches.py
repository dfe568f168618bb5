"""Filling a table by a long formula."""

from collections.abc import Callable
from typing import Any

from regretless.primitives.numbers import Number


def tabulate(into: Any, formula: Callable[..., Any], inputs: Callable[..., Any], *arguments: Any) -> None:
    """Set each cell of a table to a formula of the numbers that `inputs(cell, *arguments)` returns.

    With too few runs to fill a vector, compiled code takes the inputs of several cells in order, and applies
    the formula to all of them at once. So the formula must be arithmetic and `where` alone, and the inputs
    must not read an earlier cell's result.
    """
    for cell in range(length(into)):
        put(into, cell, formula(*inputs(cell, *arguments)))


def length(into: Any) -> int:
    """Count the cells of a table or a row."""
    return len(into)


def put(into: Any, cell: int, value: Number) -> None:
    """Write a cell of a table or a row."""
    into[cell] = value
