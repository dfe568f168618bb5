"""What a user's plain Python gets when it reads one cell of an action that is not on offer."""

from __future__ import annotations

import functools
from typing import Any, NoReturn

import numpy as np

IDIOM = (
    "take only the actions on offer, as in `actions = turn.actions` and `q = memory.q[turn.state, actions]`"
)
BARRED_USED = f"the value of an action that is not on offer is used; {IDIOM}"


class BarredActionError(ValueError):
    """A result would depend on an action that is not on offer."""


class BarredCell:
    """It beats and equals nothing, and what is worked out from it can go only into a barred cell."""

    __array_ufunc__ = None

    def __init__(self, *, is_cell: bool = True) -> None:
        self.is_cell = is_cell

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise BarredActionError(BARRED_USED)

    def worked_on(self, *_: Any) -> BarredCell:
        return BarredCell(is_cell=False)

    def compared(self, _: Any) -> bool:
        return False if self.is_cell else self.refuse()

    def compared_as_lower(self, other: Any) -> bool:
        return self.compared(other) if isinstance(other, BarredCell | OfferedCell) else self.refuse()

    def __repr__(self) -> str:
        return "barred"

    __bool__ = __float__ = __int__ = __index__ = __round__ = __abs__ = __array__ = refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = worked_on
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = worked_on
    __gt__ = __ge__ = __eq__ = compared
    __lt__ = __le__ = __ne__ = compared_as_lower


class OfferedCell:
    """Marks a number that a loop over a row has yielded."""

    __slots__ = ()


@functools.cache
def offered_type(number_type: Any) -> Any:
    """Return a kind of number that beats a barred cell either way, so that `max` and `min` pass over one."""
    if not issubclass(number_type, np.number):
        return number_type

    def beating(name: str) -> Any:
        return lambda self, other: isinstance(other, BarredCell) or getattr(number_type, name)(self, other)

    methods = {name: beating(name) for name in ("__lt__", "__gt__")}
    return type(number_type.__name__, (number_type, OfferedCell), methods)
