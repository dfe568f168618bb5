"""Python's lists of numbers. Each is an array, whose type and room the compiler learns by trying again."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from regretless.compiler.arithmetic import add, compare
from regretless.compiler.arrays import (
    Array,
    Index,
    Selection,
    Stored,
    cell_type,
    copy_of,
    for_each_cell,
    in_active_lanes,
)
from regretless.compiler.buffers import DTYPES, Buffer, bound_of, emitted, widest
from regretless.compiler.control import fail_if
from regretless.compiler.conversions import is_number, type_of
from regretless.compiler.errors import RestartError, UnsupportedError
from regretless.compiler.indexing import as_array
from regretless.compiler.ir import INT, Value, code

UNBOUNDED = (
    "a list can grow only in a `for` over a table, a setting or a constant; fill an array from np.zeros(n)"
)


@dataclass
class Demands:
    """What later code does to the list that an expression makes."""

    dtype: str
    appends: dict[Any, Any]
    """For each statement that appends, a bound on how often."""
    is_ragged: bool = False
    """Runs may append different numbers of items."""


class Literal(list[Any]):
    """A list that nothing has been seen to change, so that its items need no memory."""

    site: Any = None


@dataclass(eq=False)
class Growing(Array):
    """A list that is appended to."""

    buffer: Buffer
    length: Buffer
    room: Any
    mask: Any
    """The lanes that were active when it was made."""
    depth: int
    is_list = True

    @property
    def shape(self) -> Index:  # type: ignore[override]
        length = self.length.load(())
        return (replace(length, low=0, high=2**31 - 1, bound=self.room),)

    def get(self, index: Index) -> Any:
        return self.buffer.load(index)

    def put(self, index: Index, number: Any, mask: Any) -> None:
        self.buffer.store(index, number, mask)

    def buffers(self) -> set[Buffer]:
        return {self.buffer}

    def members(self) -> dict[str, Any]:
        return {}


def new_list(items: Any) -> Any:
    """Make a list from an array, or from some items."""
    demands = code.hints.get(code.site)
    if isinstance(items, list) and not (demands and all(map(is_number, items))):
        literal = Literal(items)
        literal.site = code.site
        return literal
    is_empty, site = isinstance(items, list) and not items, code.site
    array = as_array(items)
    dtype = widest([*([] if is_empty else [DTYPES[cell_type(array)]]), demands.dtype if demands else "b1"])
    if not (demands and demands.appends):
        copy = copy_of(array, dtype)
        copy.is_list, copy.buffer.site = True, site
        return copy
    room = joined("add", [bound_of(array.shape[0]), *demands.appends.values()])
    buffer, length = (
        Buffer.temporary((Value("0", INT, False, 0, bound=room),), dtype),
        Buffer.temporary((), "i8"),
    )
    buffer.site = site
    if not (demands.is_ragged or code.lane is not None or getattr(array.shape[0], "is_vector", False)):
        length.lane_stride = 0
    length.store((), array.shape[0], True)
    for_each_cell(array.shape, lambda index: buffer.store(index, array.get(index), True))
    return Growing(buffer, length, room, code.mask, len(code.rounds))


def joined(operation: str, bounds: list[Any]) -> Any:
    """Return the sum or the product of some bounds."""
    return functools.reduce(lambda first, second: (operation, first, second), bounds)


def demand(site: Any, dtype: str, appends: dict[Any, Any], *, is_ragged: bool = False) -> NoReturn:
    """Compile again, with more asked of a list."""
    earlier = code.hints.get(site, Demands("b1", {}))
    demands = Demands(
        widest([dtype, earlier.dtype]), earlier.appends | appends, earlier.is_ragged or is_ragged
    )
    if site is None or code.hints.get(site) == demands:
        raise UnsupportedError("this list cannot be changed; use a table, or an array from np.zeros(n)")
    code.hints[site] = demands
    raise RestartError


def require_room_for(owner: Any, value: Any) -> None:
    """See that a list is in memory, in cells that hold a value as it is."""
    if not is_number(value):
        raise UnsupportedError("only a number can be put in a list; use an array from np.zeros((n, m))")
    dtype = DTYPES[type_of(value)]
    if isinstance(owner, list):
        demand(getattr(owner, "site", None), dtype, {})
    for buffer in owner.buffers():
        if widest([buffer.dtype, dtype]) != buffer.dtype or isinstance(owner, Selection):
            demand(buffer.site, dtype, {})


def append(owner: Any, value: Any) -> None:
    """Add a number to the end of a list."""
    if not is_number(value):
        raise UnsupportedError("only numbers can be appended to a list; keep a list for each")
    site = getattr(owner.buffer if isinstance(owner, Stored | Growing) else owner, "site", None)
    if not isinstance(owner, Growing):
        demand(site, DTYPES[type_of(value)], {None: 0})
    statement, rounds = code.user_line and code.user_line.node, code.rounds[owner.depth :]
    if None in rounds:
        raise UnsupportedError(UNBOUNDED)
    if statement not in code.hints[site].appends:
        demand(site, "b1", {statement: joined("mul", [1, *rounds])})
    require_room_for(owner, value)
    if owner.length.lane_stride == 0 and code.width > 1 and not code.on_gpu and code.mask is not owner.mask:
        demand(site, "b1", {}, is_ragged=True)
    (length,) = owner.shape
    fail_if(compare("ge", length, emitted(owner.room)), ValueError, UNBOUNDED)
    owner.put((in_active_lanes(length, emitted(owner.room)),), value, code.mask)
    owner.length.store((), add(length, 1), code.mask)
