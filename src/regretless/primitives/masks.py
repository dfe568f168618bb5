"""A table of actions in plain Python, on a problem whose states do not offer them all.

The cell of a barred action keeps its initial value, often 0, which would beat every true value in a maze
where steps cost. So each cell has a flag, which follows it into whatever is worked out from it. Reductions
pass over barred cells, and any other use of one raises. `compiler.barred` does the same in compiled code.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.primitives.barred import BARRED_USED, IDIOM, BarredActionError, BarredCell, offered_type

WEIGHTED = -1
"""Flags are 1 on offer and 0 if barred, or this if a plain array has given the barred action a weight."""
WEIGHT_ON_BARRED = f"these weights give a share to an action that is not on offer; {IDIOM}"

FILLERS = {
    **dict.fromkeys(["max", "amax", "argmax"], -np.inf),
    **dict.fromkeys(["min", "amin", "argmin"], np.inf),
    **dict.fromkeys(["sum", "cumsum", "any", "count_nonzero", "nonzero", "flatnonzero", "norm"], 0),
    **dict.fromkeys(["prod", "all"], 1),
}
"""For each reduction, a value that cannot change it."""
AVERAGES = ("mean", "var", "std")
CELL_BY_CELL = ("where", "clip", "copy", "round", "around", "isclose", "nan_to_num")
ALIKE = ("zeros_like", "ones_like", "full_like", "empty_like")
REARRANGING = ("ravel", "flatten", "reshape", "transpose")
ROW_FUNCTIONS = frozenset(
    [*FILLERS, *AVERAGES, *CELL_BY_CELL, *ALIKE, *REARRANGING, "ptp", "dot", "ndim", "shape", "size"]
)
"""With the ufuncs, these are the functions of NumPy that know of the flags."""


def refusal(name: str) -> str:
    """Say that a function cannot take a row with barred actions."""
    return f"{name} would count the actions that a state does not offer; {IDIOM}"


def is_called_by_user() -> bool:
    """Tell whether the code that is using a table is a user's. Ours asks which actions are on offer."""
    frame: Any = sys._getframe(1)
    while frame.f_globals is globals():
        frame = frame.f_back
    return not frame.f_globals.get("__name__", "").startswith(("regretless.", "numpy."))


class MaskedTable(np.ndarray[Any, Any]):
    """An array with a flag for each cell, `legal`."""

    legal: NDArray[Any] | None = None
    hides_barred = False
    """It has a block of cells for each state and action, and so no flags, though some actions are barred."""

    def __array_finalize__(self, source: Any) -> None:
        if getattr(source, "shape", None) == self.shape:
            self.legal = getattr(source, "legal", None)

    def __getitem__(self, index: Any) -> Any:
        if self.legal is None:
            return np.asarray(self)[index]
        if isinstance(index, np.ndarray) and index.dtype == bool and index.ndim == self.ndim:
            return np.asarray(self)[np.asarray(index) & (self.legal > 0)]
        found, flags = np.asarray(self)[index], self.legal[index]
        if not isinstance(found, np.ndarray):
            return BarredCell() if flags <= 0 and is_called_by_user() else found
        if found.ndim > 1 or np.may_share_memory(found, np.asarray(self)):
            return masked(found, flags)
        if (flags <= 0).any():
            raise BarredActionError(BARRED_USED)
        return found

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.legal is not None and isinstance(value, BarredCell | MaskedTable):
            is_barred = isinstance(value, BarredCell) or (value.legal is not None and value.legal <= 0)
            if np.any((self.legal[index] > 0) & is_barred):
                raise BarredActionError(BARRED_USED)
        if not isinstance(value, BarredCell):
            np.asarray(self)[index] = value

    def __iter__(self) -> Iterator[Any]:
        if self.ndim > 1 or self.legal is None:
            return (self[row] for row in range(len(self)))
        offered = offered_type(self.dtype.type)
        pairs = zip(np.asarray(self), self.legal, strict=True)
        return (offered(cell) if flag > 0 else BarredCell() for cell, flag in pairs)

    def __contains__(self, number: object) -> bool:
        return bool(np.any(self == number))

    def __repr__(self) -> str:
        return repr(np.ma.array(np.asarray(self), mask=self.legal is not None and self.legal <= 0).tolist())

    __str__ = __repr__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if ufunc is np.matmul and legal_among(operands) is not None:
            return dot(*operands)
        out, legal = options.get("out", ()), legal_among(operands)
        is_known = method == "__call__" and not ufunc.signature
        if legal is not None and not (is_known and all(map(has_flags, out))) and is_called_by_user():
            raise BarredActionError(refusal(ufunc.__name__))
        result = getattr(ufunc, method)(
            *map(plain, operands), **options | ({"out": tuple(map(plain, out))} if out else {})
        )
        if not is_known or legal is None:
            return out[0] if out else result
        if ufunc is np.multiply and not out:
            for weights in (each for each in operands if np.ndim(each) and not has_flags(each)):
                legal = np.where((legal <= 0) & (np.asarray(weights) != 0), WEIGHTED, legal)
        if result.dtype == bool:  # a plain array that it indexes cannot see the flags
            result &= legal > 0
        return out[0] if out else masked(result, legal)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        name, (first, *others) = function.__name__, arguments
        name = "nonzero" if name == "where" and not others else name
        if name not in ROW_FUNCTIONS and self.legal is not None and is_called_by_user():
            raise BarredActionError(refusal(name))
        if name == "dot":
            return dot(*arguments)
        if has_flags(first):
            if name in ("sum", "cumsum", *AVERAGES) and (first.legal == WEIGHTED).any():
                raise BarredActionError(WEIGHT_ON_BARRED)
            if name == "ptp":
                return first.max(*others, **options) - first.min(*others, **options)
            if name in FILLERS:
                return function(first.filled(FILLERS[name]), *others, **options)
            if name in AVERAGES:
                return function(plain(first), *others, where=first.legal > 0, **options)
        result = function(*map(plain, arguments), **{key: plain(value) for key, value in options.items()})
        if name in REARRANGING:
            return masked(result, None if self.legal is None else function(self.legal, *others, **options))
        return masked(result, legal_among(arguments)) if name in (*CELL_BY_CELL, *ALIKE) else result

    def filled(self, filler: float) -> NDArray[Any]:
        """Return a plain copy, with a number in place of each action that is not on offer."""
        cells = np.asarray(self)
        if abs(filler) == np.inf and cells.dtype.kind != "f":
            filler = np.iinfo(np.int64).max * (1 if filler > 0 else -1)
        return cells if self.legal is None else np.where(self.legal > 0, cells, filler)

    def tolist(self) -> Any:
        return [each.tolist() for each in self] if self.ndim > 1 else list(self)

    @property
    def T(self) -> Any:
        return np.transpose(self)


def as_method(name: str) -> Any:
    """Make a method that means what NumPy's function does."""
    return lambda self, *arguments, **options: getattr(np, name)(self, *arguments, **options)


def rearranging(name: str) -> Any:
    """Make a method that moves the flags with the cells."""
    return lambda self, *arguments: masked(
        *(each if each is None else getattr(each, name)(*arguments) for each in (plain(self), self.legal))
    )


for _name in {*FILLERS, *AVERAGES, "dot", "argsort", "take", "repeat"} & vars(np.ndarray).keys():
    setattr(MaskedTable, _name, as_method(_name))
for _name in REARRANGING:
    setattr(MaskedTable, _name, rearranging(_name))


def dot(left: Any, right: Any) -> Any:
    """Return the sum of products over the actions on offer."""
    if np.ndim(left) != 1 or np.ndim(right) != 1:
        raise BarredActionError(refusal("@"))
    return np.sum(np.multiply(left, right))


def masked(array: Any, legal: NDArray[Any] | None) -> Any:
    """Give an array the flags, if there are any."""
    if legal is None or not isinstance(array, np.ndarray):
        return array
    table = array.view(MaskedTable)
    table.legal = legal if legal.shape == array.shape else np.broadcast_to(legal, array.shape)
    return table


def plain(value: Any) -> Any:
    """Drop the flags, from an array or from those in a list."""
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    return np.asarray(value) if isinstance(value, MaskedTable) else value


def has_flags(value: Any) -> bool:
    """Tell whether some of an array's cells may be barred."""
    return isinstance(value, MaskedTable) and value.legal is not None


def legal_among(operands: Any) -> NDArray[Any] | None:
    """Return the flags of what is worked out from some operands: an action must be on offer in each."""
    flags = [each.legal for each in operands if has_flags(each)]
    return functools.reduce(np.minimum, flags) if flags else None
