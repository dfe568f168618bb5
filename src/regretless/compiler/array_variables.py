"""Variables for a name that holds different arrays on different paths. An alias stays an alias."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any

from regretless.compiler.arithmetic import bitwise_and, compare
from regretless.compiler.arrays import Array, Either, Stored, View, copy_of, for_each_cell, require_same_shape
from regretless.compiler.buffers import Buffer, bound_of, emitted, widest
from regretless.compiler.control import fail_if
from regretless.compiler.conversions import range_of
from regretless.compiler.ir import INT, WORD, Value, varies
from regretless.compiler.variables import (
    KINDS,
    UNBOUND,
    Conflict,
    Fixed,
    Meeting,
    Slot,
    Variable,
    compound,
)
from regretless.primitives.records import Memory

REBOUND = "a loop gives this name both views and new arrays; take a .copy() of the view"
GROWN = "a loop makes this array longer; fill one from np.zeros(n), or append to a list"


def array_variable(samples: Sequence[Array], meeting: Meeting) -> Variable:
    """Make a variable for arrays that come by different paths."""
    first = samples[0]
    if len({len(each.shape) for each in samples}) > 1:
        return Fixed(Conflict("it holds arrays with different numbers of axes on different paths"))
    is_remade = meeting.repeated and any(is_new(leaf, meeting) for each in samples for leaf in leaves(each))
    if not is_remade and all(is_like(each, first) for each in samples):
        names = list(first.members())
        return compound(
            samples,
            meeting,
            lambda each: list(each.members().values()),
            lambda members: replace(first, **dict(zip(names, members, strict=True))),  # type: ignore[type-var]
        )
    if is_remade or meeting.is_loop_head:
        return Carried.of(samples, meeting)
    samples = list({id(each): each for each in samples}.values())

    def take_apart(array: Array) -> list[Any]:
        which = next(number for number, each in enumerate(samples) if each is array)
        return [which, array.shape, *(each if each is array else UNBOUND for each in samples)]

    return compound(samples, meeting, take_apart, lambda members: Either(*members[:2], members[2:]))  # type: ignore[call-arg]


KINDS[Array] = array_variable


def is_like(array: Any, other: Any) -> bool:
    """Tell whether two arrays differ only in their members."""
    if type(array) is type(other) is View:
        return [axis[1:] for axis in array.axes] == [axis[1:] for axis in other.axes]
    return array is other or (
        type(array) is type(other) and isinstance(array, Stored) and array.buffer is other.buffer
    )


def leaves(array: Array) -> Iterator[Array]:
    """Yield the arrays that one can stand for."""
    if isinstance(array, Either):
        for option in array.options:
            yield from leaves(option)
    else:
        yield array


def parts(value: Any) -> Iterator[Any]:
    """Yield a value, and all within it but the members of arrays."""
    yield value
    if isinstance(value, tuple | list):
        for each in value:
            yield from parts(each)
    elif type(value) is Memory or (is_dataclass(value) and not isinstance(value, Array | Value | type)):
        yield from parts(list(getattr(value, "__dict__", {}).values()))


def is_new(array: Array, meeting: Meeting) -> bool:
    """Tell whether an array was made since the paths parted. A loop's next round would overwrite it."""
    return any(buffer.born > meeting.since for buffer in array.buffers())


def identity(value: Any, since: int) -> Any:
    """Name an array, or one of its members, or raise LookupError if it was not at hand before the loop."""
    if type(value) is Value:
        if value.serial > since:
            raise LookupError
        return value.name
    if isinstance(value, Array):
        return type(value), frozenset(value.buffers()), identity(list(value.members().values()), since)
    return tuple(identity(each, since) for each in value) if isinstance(value, tuple | list) else value


def is_shared(buffers: set[Buffer], meeting: Meeting) -> bool:
    """Tell whether some path reaches one of these buffers by two names."""
    return any(
        sum(isinstance(each, Array) and buffer in each.buffers() for each in parts(list(path.values()))) > 1
        for path in meeting.paths
        for buffer in buffers
    )


@dataclass
class Carried(Variable):
    """Holds one of some arrays from before a loop, or else a copy of one that the loop made."""

    names: list[Any]
    earlier: list[Array] = field(compare=False)
    which: Slot
    length: Variable
    dtype: str
    has_flags: bool
    writable: bool
    sample: Array = field(compare=False)
    since: int = field(compare=False)

    @classmethod
    def of(cls, samples: Sequence[Array], meeting: Meeting) -> Variable:
        """Make room for any of some arrays."""
        found, first, since = [leaf for each in samples for leaf in leaves(each)], samples[0], meeting.since
        new = [leaf for leaf in found if is_new(leaf, meeting)]
        try:
            earlier = {identity(leaf, since): leaf for leaf in found if not is_new(leaf, meeting)}
            identity(first.shape[1:], since)
        except LookupError:
            return Fixed(Conflict(REBOUND))
        lengths = [each.shape[0] for each in (*samples, *found)]
        is_vector = meeting.divergent or any(varies(*each) for each in map(choices, samples))
        length: Variable = Fixed(first.shape[0])
        if (
            len({getattr(each, "name", each) for each in lengths}) > 1
            or getattr(lengths[0], "serial", 0) > since
        ):
            most, bound = range_of(lengths[0])[1], getattr(lengths[0], "bound", None)
            length = Slot(INT, is_vector or varies(*lengths), (0, most), bound=bound)
        buffers = {buffer for leaf in new for buffer in leaf.buffers()}
        return cls(
            list(earlier),
            list(earlier.values()),
            Slot(WORD, is_vector, (0, len(earlier))),
            length,
            widest(buffer.dtype for buffer in buffers) if new else "",
            any(leaf.legal for leaf in new),
            all(buffer.writable for buffer in buffers) and not is_shared(buffers, meeting),
            new[0] if new else first,
            since,
        )

    def prepare(self) -> None:
        self.which.prepare()
        self.length.prepare()
        self.room = (self.length.load(), *self.sample.shape[1:])
        if self.dtype:
            flags = Stored(Buffer.temporary(self.room, "i8"), self.room) if self.has_flags else None
            self.held = Stored(Buffer.temporary(self.room, self.dtype), self.room, flags, self.sample.is_list)

    def store(self, value: Any, mask: Any) -> None:
        if isinstance(value, Either):
            for number, option in enumerate(value.options):
                self.store(option, bitwise_and(mask, compare("eq", value.which, number)))
            return
        if isinstance(self.length, Slot):
            is_longer = compare("gt", value.shape[0], emitted(bound_of(self.room[0])))
            fail_if(bitwise_and(mask, is_longer), ValueError, GROWN)
        require_same_shape(self.room[1:], value.shape[1:])
        self.length.store(value.shape[0], mask)
        if not any(buffer.born > self.since for buffer in value.buffers()):
            self.which.store(self.names.index(identity(value, self.since)), mask)
            return
        self.which.store(len(self.earlier), mask)
        for_each_cell(value.shape, lambda index: self.held.put(index, value.get(index), mask))
        if flags := self.held.legal:
            for_each_cell(
                value.shape, lambda at: flags.put(at, value.legal.get(at) if value.legal else 1, mask)
            )

    def load(self) -> Array:
        shape, options = (self.length.load(), *self.room[1:]), list(self.earlier)
        if self.dtype:
            flags = self.held.legal and replace(self.held.legal, shape=shape)  # type: ignore[type-var]
            options.append(copy := copy_of(replace(self.held, shape=shape, legal=flags)))
            copy.buffer.writable = self.writable
        return Either(self.which.load(), shape, options) if len(options) > 1 else options[0]


def choices(array: Array) -> list[Any]:
    """Return the numbers that say which array one stands for."""
    if not isinstance(array, Either):
        return []
    return [array.which, *(each for option in array.options for each in choices(option))]
