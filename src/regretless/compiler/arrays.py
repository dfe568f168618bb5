"""Arrays while compiling: each is a shape, and a way to get the number at an index.

A whole-array expression stays a formula until it is stored, reduced or named, so it fuses into one loop.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from regretless.compiler.arithmetic import add, bitwise_and, compare, larger, multiply, select, truncated
from regretless.compiler.buffers import DTYPES, Buffer
from regretless.compiler.control import branch, counted_loop, fail_if, whole_number
from regretless.compiler.conversions import assumed, range_of, type_of
from regretless.compiler.errors import UnsupportedError
from regretless.compiler.ir import FLOATS, WORD, code, varies

Index: TypeAlias = tuple[Any, ...]

READ_ONLY = "this array is read-only; keep what the rule learns in a table of its own"
SHARED = "a loop made this array and gave it two names, so it cannot be changed; give one of them a .copy()"


class Array:
    """Numbers with a shape, whose lengths are constants or are known when the code runs."""

    shape: Index
    legal: Array | None = None
    """In a table of actions, a flag for each cell, as `primitives.masks` describes."""
    is_list = False
    """It stands for a Python list, on which operators mean something else."""
    holds_weights = False
    """Its first axis runs over features, so a state is no index of it."""
    is_by_state = False
    """A state indexes it all the same, through `get_by_state` and `set_by_state`."""

    def get(self, index: Index) -> Any:
        """Return a cell."""
        raise NotImplementedError

    def put(self, index: Index, number: Any, mask: Any) -> None:
        """Write a cell."""
        raise UnsupportedError("give this array a name before assigning to it")

    def change(self, write: Callable[[Array], None]) -> None:
        """Have all its cells written."""
        write(self)

    def buffers(self) -> set[Buffer]:
        """Return the memory that it reads."""
        raise NotImplementedError

    def force(self) -> None:
        """Work out any formula in it now, before what it reads can change. No use may bypass this place."""

    def is_lazy(self) -> bool:
        """Tell whether its cells are still to be worked out."""
        return False

    def members(self) -> dict[str, Any]:
        """Return the fields that can differ between paths, which a variable must hold."""
        raise NotImplementedError


@dataclass(eq=False)
class Stored(Array):
    """A whole table, or a temporary array."""

    buffer: Buffer
    shape: Index
    legal: Array | None = None
    is_list: bool = False
    holds_weights: bool = False

    def get(self, index: Index) -> Any:
        return self.buffer.load(index)

    def put(self, index: Index, number: Any, mask: Any) -> None:
        if not self.buffer.writable:
            raise UnsupportedError(SHARED if self.buffer.born else READ_ONLY)
        if type_of(number) in FLOATS and self.buffer.dtype[0] in "iu":
            number = whole_number(select(mask, number, 0.0))
        self.buffer.store(index, number, mask)

    def buffers(self) -> set[Buffer]:
        return {self.buffer}

    def members(self) -> dict[str, Any]:
        return {"shape": self.shape}


class Axis(NamedTuple):
    """How a view indexes one axis of its base: at `start`, plus `step` times its own index along `along`."""

    start: Any
    step: int = 0
    along: int = 0


@dataclass(eq=False)
class View(Array):
    """A row, a slice or a transpose of another array."""

    base: Array
    axes: tuple[Axis, ...]
    shape: Index

    @property
    def legal(self) -> Array | None:  # type: ignore[override]
        return self.base.legal and replace(self, base=self.base.legal)

    @property
    def is_list(self) -> bool:  # type: ignore[override]
        return self.base.is_list

    @property
    def holds_weights(self) -> bool:  # type: ignore[override]
        return self.base.holds_weights

    def in_base(self, index: Index) -> Index:
        """Translate an index."""
        return tuple(
            add(multiply(index[along], step), start) if step else start for start, step, along in self.axes
        )

    def get(self, index: Index) -> Any:
        return self.base.get(self.in_base(index))

    def put(self, index: Index, number: Any, mask: Any) -> None:
        self.base.put(self.in_base(index), number, mask)

    def buffers(self) -> set[Buffer]:
        return self.base.buffers()

    def force(self) -> None:
        self.base.force()

    def is_lazy(self) -> bool:
        return self.base.is_lazy()

    def members(self) -> dict[str, Any]:
        return {"base": self.base, "axes": self.axes, "shape": self.shape}


@dataclass(eq=False)
class Reshaped(Array):
    """Another array's cells, in order, under another shape."""

    base: Array
    shape: Index

    @property
    def legal(self) -> Array | None:  # type: ignore[override]
        return self.base.legal and replace(self, base=self.base.legal)

    def in_base(self, index: Index) -> Index:
        """Translate an index."""
        parts = [0]
        for part, size in zip(index, self.shape, strict=True):
            parts[0] = add(multiply(parts[0], size), part)
        for size in self.base.shape[:0:-1]:
            known = type(parts[0]) is type(size) is int
            parts[:1] = divmod(parts[0], max(size, 1)) if known else truncated(parts[0], larger(size, 1))
        sizes = self.base.shape
        return tuple(assumed(part, 0, range_of(size)[1] - 1) for part, size in zip(parts, sizes, strict=True))

    def get(self, index: Index) -> Any:
        return self.base.get(self.in_base(index))

    def put(self, index: Index, number: Any, mask: Any) -> None:
        self.base.put(self.in_base(index), number, mask)

    def buffers(self) -> set[Buffer]:
        return self.base.buffers()

    def force(self) -> None:
        self.base.force()

    def is_lazy(self) -> bool:
        return self.base.is_lazy()

    def members(self) -> dict[str, Any]:
        return {"base": self.base, "shape": self.shape}


@dataclass(eq=False)
class Formula(Array):
    """An array that is worked out where it is used."""

    shape: Index
    compute: Callable[[Index], Any]
    operands: Sequence[Any] = ()
    legal: Array | None = None
    is_cell_by_cell: bool = False
    stored: Stored | None = None

    @property
    def holds_weights(self) -> bool:  # type: ignore[override]
        return any(isinstance(each, Array) and each.holds_weights for each in self.operands)

    def get(self, index: Index) -> Any:
        return self.stored.get(index) if self.stored else self.compute(index)

    def buffers(self) -> set[Buffer]:
        arrays = [self.stored] if self.stored else [each for each in self.operands if isinstance(each, Array)]
        return {buffer for each in arrays for buffer in each.buffers()}

    def force(self) -> None:
        self.stored = self.stored or copy_of(self)
        self.legal = self.stored.legal

    def is_lazy(self) -> bool:
        return not self.stored


@dataclass(eq=False)
class Either(Array):
    """One of several arrays, as in `q1 if heads else q2`. A write goes to the one that it stands for."""

    which: Any
    shape: Index
    options: list[Array]

    @property
    def legal(self) -> Array | None:  # type: ignore[override]
        if not any(each.legal for each in self.options):
            return None
        return replace(
            self, options=[each.legal or Formula(self.shape, lambda _: True) for each in self.options]
        )

    @property
    def is_list(self) -> bool:  # type: ignore[override]
        return any(each.is_list for each in self.options)

    @property
    def holds_weights(self) -> bool:  # type: ignore[override]
        return any(each.holds_weights for each in self.options)

    @property
    def is_by_state(self) -> bool:  # type: ignore[override]
        return all(each.is_by_state for each in self.options)

    def get_by_state(self, subscript: Any, *, checked: bool) -> Any:
        """Read from the option that each run has."""
        return self.dispatch(lambda option: option.get_by_state(subscript, checked=checked))

    def set_by_state(self, subscript: Any, value: Any, *, checked: bool) -> None:
        """Write to it."""
        value = forced(value)
        self.dispatch(lambda option: option.set_by_state(subscript, value, checked=checked))

    def dispatch(self, access: Callable[[Any], Any], number: int = 0) -> Any:
        """Apply a function to the option that each run has."""
        if number == len(self.options) - 1:
            return access(self.options[number])
        return branch(
            compare("eq", self.which, number),
            lambda: {"": access(self.options[number])},
            lambda: {"": self.dispatch(access, number + 1)},
        )[""]

    def get(self, index: Index) -> Any:
        return self.dispatch(lambda option: option.get(index))

    def put(self, index: Index, number: Any, mask: Any) -> None:
        self.dispatch(lambda option: option.put(index, number, bitwise_and(code.mask, mask)))

    def buffers(self) -> set[Buffer]:
        return {buffer for each in self.options for buffer in each.buffers()}

    def members(self) -> dict[str, Any]:
        return {"which": self.which, "shape": self.shape, "options": self.options}


@dataclass(eq=False)
class Positions(Array):
    """0, 1, 2 and so on, as the source of a selection."""

    shape: Index

    def get(self, index: Index) -> Any:
        return index[0]

    def buffers(self) -> set[Buffer]:
        return set()

    def members(self) -> dict[str, Any]:
        return {"shape": self.shape}


@dataclass(eq=False)
class Selection(Array):
    """The cells of a list at which a condition holds, as in `x[x > 0]`. Their number differs by run."""

    source: Array
    wanted: Array
    shape: Index
    is_list: bool = False

    def get(self, index: Index) -> Any:
        def scan(_: Any, cell: Any, state: dict[str, Any]) -> dict[str, Any]:
            passed = add(state["passed"], self.wanted.get((cell,)))
            return {"passed": passed, "cell": add(state["cell"], compare("le", passed, index[0]))}

        cell = counted_loop(self.wanted.shape[0], {"passed": 0, "cell": 0}, scan)["cell"]
        return self.source.get((in_active_lanes(cell, self.wanted.shape[0]),))

    def buffers(self) -> set[Buffer]:
        return self.source.buffers() | self.wanted.buffers()

    def members(self) -> dict[str, Any]:
        return {"source": self.source, "wanted": self.wanted, "shape": self.shape}


def forced(value: Any) -> Any:
    """Return a value with no formula left in it. The formula stays lazy for any use outside this branch."""
    if isinstance(value, Array) and value.is_lazy():
        return copy_of(value)
    if isinstance(value, View | Reshaped):
        base = forced(value.base)
        return value if base is value.base else replace(value, base=base)
    return value.stored if isinstance(value, Formula) else value


def for_each_cell(shape: Index, visit: Callable[[Index], None], outer: Index = ()) -> None:
    """Compile a loop over every index of a shape."""
    if not shape:
        visit(outer)
    else:
        counted_loop(
            shape[0],
            {},
            lambda _, number, __: for_each_cell(shape[1:], visit, (*outer, number)) or {},  # type: ignore[func-returns-value]
        )


def any_index() -> Any:
    """Return an index of which nothing is known, for code that will be taken back."""
    return code.emit("freeze i32 0", WORD, False, (0, 2**31 - 1))


def cell_type(array: Array) -> str:
    """Return the type of an array's numbers, by compiling a read and taking it back."""
    start = code.mark()
    type_ = type_of(array.get(tuple(any_index() for _ in array.shape)))
    code.rewind(start)
    return type_


def copy_of(array: Array, dtype: str = "") -> Stored:
    """Work an array out into memory of its own."""
    dtype = dtype or DTYPES[cell_type(array)]
    copy = Stored(
        Buffer.temporary(array.shape, dtype), array.shape, array.legal and copy_of(array.legal), array.is_list
    )
    copy.holds_weights = array.holds_weights
    for_each_cell(array.shape, lambda index: copy.buffer.store(index, array.get(index), True))
    return copy


def require_same_shape(first: Index, second: Index) -> None:
    """Raise ValueError unless two shapes with the same number of axes are equal."""
    for a, b in zip(first, second, strict=True):
        if a is not b and getattr(a, "name", a) != getattr(b, "name", b):
            fail_if(compare("ne", a, b), ValueError, "these arrays have different shapes")


def in_active_lanes(index: Any, size: Any) -> Any:
    """Take an index that is in range in the active lanes, and return one that is so in all."""
    (low, high), (shortest, longest) = range_of(index), range_of(size)
    if low >= 0 and high < shortest:
        return index
    code.effects += 1
    return assumed(select(code.mask, index, 0) if varies(index) else index, 0, longest - 1)
