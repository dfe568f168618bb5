"""Where a value is kept on its way to a place that several paths reach."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from regretless.compiler.arithmetic import select
from regretless.compiler.conversions import as_ints, cast, common_type, is_number, origin_of, range_of
from regretless.compiler.ir import BOOL, FLOATS, INT, LEAST, MOST, Value, code, type_name, varies
from regretless.primitives.records import with_fields

UNBOUND = object()
"""The value of a name that has not been assigned."""
BARRED, FROM_BARRED = object(), object()
"""The cell of an action that is not on offer, and a number that was worked out from one."""
KINDS: dict[type, Callable[..., Variable]] = {}
"""How to make a variable for other things than numbers, tuples and records."""


@dataclass(frozen=True, eq=False)
class Maybe:
    """A value that on some paths is None, UNBOUND, BARRED or FROM_BARRED."""

    absent: Any
    is_absent: Any
    value: Any


class Conflict(NamedTuple):
    """Values that no one variable can hold. It is an error only if it is used."""

    reason: str


class Meeting(NamedTuple):
    """What a variable must know of the place where the paths meet."""

    since: int
    """Values up to this serial number date from before the paths parted."""
    divergent: bool = False
    """Different runs can take different paths."""
    repeated: bool = False
    """Some path comes out of a loop."""
    is_loop_head: bool = False
    is_whole: bool = True
    """The value is no member of another. A number that a loop assigns to is sure to need a slot."""
    paths: Sequence[dict[str, Any]] = ()
    """All the values that each path brings."""


class Variable:
    """It holds one of some sample values. Two are equal if they can hold the same."""

    def prepare(self) -> None:
        """Give it a harmless value, before the paths part."""

    def store(self, value: Any, mask: Any) -> None:
        """Put in a path's value, for these lanes."""

    def load(self) -> Any:
        """Return the value, where the paths have met."""
        raise NotImplementedError


@dataclass(eq=False)
class Fixed(Variable):
    """The same value on every path."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and are_same(self.value, other.value)

    def load(self) -> Any:
        return self.value


@dataclass
class Slot(Variable):
    """A number on the stack."""

    type: str
    is_vector: bool
    bounds: tuple[int, int] | None = None
    initial: Any = field(default=None, compare=False)
    """A path that has this value need not store it."""
    bound: Any = None
    origin: str = ""

    def prepare(self) -> None:
        self.held_as = INT if self.type == BOOL and self.is_vector and not code.has_mask_registers else ""
        self.spelled = type_name(self.held_as or self.type, self.is_vector)
        self.address = code.allocate(self.spelled)
        self.write(self.initial if self.initial is not None else self.bounds[0] if self.bounds else 0)

    def write(self, number: Any) -> None:
        """Store in all lanes."""
        value = cast(number, self.type, self.is_vector)
        code.write(f"store {as_ints(value, INT) if self.held_as else value}, {self.spelled}* {self.address}")

    def store(self, value: Any, mask: Any) -> None:
        if not are_same(value, self.initial):
            self.write(value if mask is True else select(mask, value, self.load()))

    def load(self) -> Value:
        value = code.emit(
            f"load {self.spelled}, {self.spelled}* {self.address}", self.type, self.is_vector, self.bounds
        )
        value.held_as, value.bound, value.origin = self.held_as, self.bound, self.origin
        return value


@dataclass
class Compound(Variable):
    """A tuple, a record or a view, with a variable for each member."""

    members: list[Variable]
    take_apart: Callable[[Any], Sequence[Any]] = field(compare=False)
    put_together: Callable[[list[Any]], Any] = field(compare=False)

    def prepare(self) -> None:
        for member in self.members:
            member.prepare()

    def store(self, value: Any, mask: Any) -> None:
        for member, part in zip(self.members, self.take_apart(value), strict=True):
            if part is not UNBOUND:
                member.store(part, mask)

    def load(self) -> Any:
        return self.put_together([member.load() for member in self.members])


def are_same(a: Any, b: Any) -> bool:
    """Tell whether two values are one, or are constants that nothing could tell apart."""
    return a is b or (
        type(a) is type(b) and isinstance(a, int | float | str | Conflict) and repr(a) == repr(b)
    )


def variable_for(samples: Sequence[Any], meeting: Meeting) -> Variable:
    """Make a variable that can hold each of these values."""
    first = samples[0]
    if all(map(is_number, samples)):
        return number_variable(samples, meeting)
    for sample in samples:
        if isinstance(sample, Conflict):
            return Fixed(sample)
    if any(each is None or each is UNBOUND or isinstance(each, Maybe) for each in samples):
        return optional_variable(samples, meeting)
    for kind, make in KINDS.items():
        if all(isinstance(each, kind) for each in samples):
            return make(samples, meeting)
    if all(type(each) is type(first) for each in samples):
        if isinstance(first, tuple | list) and len(set(map(len, samples))) == 1:
            return compound(samples, meeting, tuple, getattr(first, "_make", type(first)))
        if dataclasses.is_dataclass(first) and not isinstance(first, type):
            names = list(vars(first))
            return compound(
                samples,
                meeting,
                lambda record: [vars(record)[name] for name in names],
                lambda members: with_fields(first, dict(zip(names, members, strict=True))),
            )
        if all(are_same(each, first) for each in samples):
            return Fixed(first)
    return Fixed(Conflict("it holds different kinds of thing on different paths; give each its own name"))


def compound(
    samples: Sequence[Any], meeting: Meeting, take_apart: Callable[..., Any], put_together: Callable[..., Any]
) -> Variable:
    """Make a variable for each member. A member that is UNBOUND in a sample does not matter there."""
    columns, meeting = zip(*map(take_apart, samples), strict=True), meeting._replace(is_whole=False)
    members = [variable_for([each for each in column if each is not UNBOUND], meeting) for column in columns]
    conflicts = [each for each in members if isinstance(each, Fixed) and isinstance(each.value, Conflict)]
    return conflicts[0] if conflicts else Compound(members, take_apart, put_together)


def number_variable(samples: Sequence[Any], meeting: Meeting) -> Variable:
    """Make a slot wide enough for some numbers, unless one that is already at hand will do."""
    earlier = [each for each in samples if type(each) is not Value or each.serial <= meeting.since]
    unchanged = len(earlier) == len(samples) and all(are_same(each, samples[0]) for each in samples)
    if unchanged and not (meeting.is_loop_head and meeting.is_whole):
        return Fixed(samples[0])
    type_ = common_type(*samples)
    if type_ in FLOATS and any(type(each) is int and abs(each) > 2**53 for each in samples):
        return Fixed(Conflict("it holds a float on one path, and a whole number beyond 2^53 on another"))
    bounds = None
    if type_ not in FLOATS:
        ends = [end for each in samples for end in range_of(each)]
        bounds = min(ends), max(ends)
        if meeting.is_loop_head and type_ != BOOL:  # or a counter would need a try for each of its values
            is_word = any(range_of(each)[1] == 2**32 - 1 for each in samples)
            most = 2**32 - 1 if is_word else 2**31 - 1
            type_, bounds = (
                (type_, (0, most)) if bounds[0] >= 0 and bounds[1] <= most else (INT, (LEAST, MOST))
            )
        elif type_ == BOOL:
            bounds = 0, 1
    shared = {getattr(each, "bound", None) for each in samples}
    bound = next(iter(shared)) if len(shared) == 1 else None
    if len(shared) > 1 and None not in shared and not meeting.is_loop_head:
        bound = functools.reduce(lambda first, second: ("add", first, second), sorted(shared, key=repr))
    initial = earlier[0] if earlier and not meeting.is_loop_head else None
    origins = set(map(origin_of, samples))
    origin = origins.pop() if len(origins) == 1 and code.checked and not meeting.is_loop_head else ""
    return Slot(type_, meeting.divergent or varies(*samples), bounds, initial, bound, origin)


def optional_variable(samples: Sequence[Any], meeting: Meeting) -> Variable:
    """Make a variable for a value that may be absent."""

    def take_apart(value: Any) -> tuple[Any, Any]:
        if isinstance(value, Maybe):
            return value.is_absent, value.value
        return (True, UNBOUND) if value is None or value is UNBOUND else (False, value)

    found = [each.absent if isinstance(each, Maybe) else each for each in samples]
    absent = next(each for each in (None, FROM_BARRED, UNBOUND, BARRED) if any(each is it for it in found))
    if all(take_apart(each)[1] is UNBOUND for each in samples):
        return Fixed(absent)
    return compound(samples, meeting, take_apart, lambda members: Maybe(absent, *members))
