"""Branches, loops and early exits, for runs that may go different ways.

A condition that is the same for all runs becomes a real branch. One that differs narrows the mask of active
lanes, as in ISPC. A value means something only in the active lanes, so it stays the same for all of them
until paths meet at a `Join`. No code with effects runs unless some lane is active.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

from regretless.compiler.arithmetic import (
    absolute,
    add,
    bitwise_and,
    bitwise_or,
    compare,
    logical_not,
    subtract,
)
from regretless.compiler.conversions import (
    any_lane,
    as_type,
    assumed,
    cast,
    intrinsic,
    lane_bits,
    lane_numbers,
    range_of,
    type_of,
)
from regretless.compiler.errors import CertainError
from regretless.compiler.ir import (
    BOOL,
    FLOAT,
    FLOATS,
    INT,
    WORD,
    Failure,
    LaneLoop,
    Mark,
    Value,
    code,
    type_name,
    varies,
)
from regretless.compiler.variables import Fixed, Meeting, Slot, variable_for

Values: TypeAlias = dict[str, Any]


CHEAP_BRANCH = 100
"""So many instructions cost less than the test that would skip them when no lane needs them."""


class Join:
    """A place where paths meet, each bringing its lanes and its values."""

    def __init__(self, *, exclusive: bool = False) -> None:
        self.label, self.start = code.fresh("join"), code.mark()
        self.exclusive = exclusive
        """All the active lanes take one and the same path."""
        self.arrivals: list[tuple[Mark, Values]] = []
        self.bypassed = False
        """Some lanes leave for a join further out."""

    def arrive(self, values: Values) -> None:
        """Note that the active lanes come here, if there are any."""
        if code.mask is not False:
            self.arrivals.append((code.mark(), values))

    def jump(self, values: Values) -> NoReturn:
        """Send the active lanes here. Control goes only as far as the next join, where others may wait."""
        self.arrive(values)
        for inner in code.joins[code.joins.index(self) + 1 :]:
            inner.bypassed = True
        code.jump(code.joins[-1].label)
        raise CertainError

    def close(self) -> Values:
        """Go on from here, with the lanes that arrived and their values."""
        code.place(self.label)
        code.forget(self.start.serial)
        if not self.arrivals:
            code.jump(code.joins[-1].label if self.bypassed else "done")
            raise CertainError
        marks = [mark for mark, _ in self.arrivals]
        together = all(mark.mask is self.start.mask for mark in marks)
        repeated = any(mark.loops > self.start.loops for mark in marks)
        divergent = not (together or self.exclusive) and (repeated or len(marks) > 1)
        meeting = Meeting(self.start.serial, divergent, repeated, paths=[each for _, each in self.arrivals])
        variables = {
            name: variable_for([values[name] for _, values in self.arrivals], meeting)
            for name in self.arrivals[0][1]
        }
        arrived = Slot(BOOL, not together) if self.bypassed or (self.exclusive and not together) else None
        if arrived or not all(isinstance(variable, Fixed) for variable in variables.values()):
            self.store(variables, arrived, meeting)
        code.mask = self.start.mask
        if arrived:
            present = arrived.load()
            code.mask = code.mask if together else present
            if self.bypassed:
                code.jump_unless(any_lane(present), code.joins[-1].label)
        return {name: variable.load() for name, variable in variables.items()}

    def store(self, variables: dict[str, Any], arrived: Slot | None, meeting: Meeting) -> None:
        """Go back to each path, and put its values and its lanes into the variables."""
        with code.at(self.start):
            for variable in [*variables.values(), *filter(None, [arrived])]:
                variable.prepare()
        for mark, values in self.arrivals:
            with code.at(mark):
                for name, variable in variables.items():
                    variable.store(values[name], mark.mask if meeting.divergent else True)
                if arrived:
                    arrived.write(bitwise_or(arrived.load(), mark.mask) if arrived.is_vector else True)


def attempt(action: Callable[..., Any], *arguments: Any) -> Any:
    """Compile some code as far as any run can get. If none reaches its end, the mask is False afterwards."""
    try:
        return action(*arguments)
    except CertainError as error:
        if error.exception:
            fail(error.exception, error.message)
        return {}


def branch(
    condition: Any,
    if_true: Callable[[], Values],
    if_false: Callable[[], Values],
    odds: tuple[int, int] | None = None,
) -> Values:
    """Compile `if` and `else`. Each side returns the values that outlive it."""
    if type(condition) is not Value:
        return if_true() if condition else if_false()
    if not varies(condition):
        join, otherwise = Join(exclusive=True), code.fresh("else")
        code.jump_unless(cast(condition, BOOL, False), otherwise, odds)
        join.arrive(attempt(if_true))
        if code.is_open:
            code.jump(join.label)
        code.place(otherwise)
        code.forget(join.start.serial)
        code.mask = join.start.mask
        join.arrive(attempt(if_false))
        return join.close()
    sides = [
        (bitwise_and(code.mask, each), side)
        for each, side in ((condition, if_true), (logical_not(condition), if_false))
    ]
    join = Join()
    code.joins.append(join)
    for code.mask, side in sides:
        start, effects = code.mark(), code.effects
        join.arrive(attempt(side))
        costly = code.effects > effects or code.serial - start.serial > CHEAP_BRANCH
        code.place(join.label)
        code.forget(start.serial)
        if costly:
            with code.at(start):
                code.jump_unless(any_lane(start.mask), join.label)
        join.label = code.fresh("join")
    code.joins.pop()
    return join.close()


def fail(exception: type[BaseException], message: str) -> None:
    """Raise an exception when this place is reached."""
    code.failures.append(Failure(exception, f"{message}{f', {code.user_line}' if code.user_line else ''}"))
    lane = intrinsic("cttz", INT, lane_bits(code.mask), flags="i1 0") if varies(code.mask) else code.lane
    code.write(f"store i64 {len(code.failures)}, i64* %failure")
    code.write(f"store {cast(0 if lane is None else lane, INT, False)}, i64* %failed_lane")
    code.effects += 1
    code.jump("done")


def fail_if(condition: Any, exception: type[BaseException], message: str) -> None:
    """Raise an exception if a condition holds in an active lane."""
    if type(condition) is not Value:
        if condition:
            raise CertainError(exception, message)
        return
    failing, onward = bitwise_and(code.mask, cast(condition, BOOL, varies(condition))), code.fresh("on")
    mask, serial = code.mask, code.serial
    code.jump_unless(any_lane(failing), onward, (1, 10_000))
    code.mask = failing if varies(failing) else True
    fail(exception, message)
    code.place(onward)
    code.forget(serial)
    code.mask = mask


def whole_number(x: Any) -> Any:
    """Drop a float's fraction. Where any code is a user's, one that no int can hold raises."""
    if code.checked:
        fail_if(compare("ne", x, x), ValueError, "cannot convert float NaN to integer")
        fail_if(compare("ge", absolute(x), 2.0**63), OverflowError, "this float is too large for an int")
    return as_type(x, INT)


def converted_cell(number: Any, type_: str) -> Any:
    """Convert a number to the type of an array's cells."""
    is_cut = type_ in (INT, WORD) and type_of(number) in FLOATS
    return whole_number(number) if is_cut else as_type(number, type_)


def rewind(start: Mark) -> None:
    """Take back an attempt at a loop, and any `return` that it made."""
    code.rewind(start)
    for join in code.joins:
        join.arrivals = [arrival for arrival in join.arrivals if arrival[0].serial < start.serial]


class DivergenceError(Exception):
    """A loop's test turned out to differ between runs, so the loop must be compiled again, with a mask."""


class Loop(Join):
    """The end of a loop."""

    def __init__(self, *, masked: bool) -> None:
        super().__init__()
        self.masked = masked

    def leave_unless(self, condition: Any, values: Values, rounds: int = 0) -> None:
        """Compile the loop's test."""
        if varies(condition):
            if not self.masked:
                raise DivergenceError
            staying = bitwise_and(code.mask, condition)
            code.mask = bitwise_and(code.mask, logical_not(condition))
            self.arrive(values)
            code.mask = staying
            code.jump_unless(any_lane(staying), self.label)
        else:
            branch(condition, dict, lambda: self.jump(values), (rounds, 1) if rounds else None)


def loop(state: Values, iteration: Callable[[Loop, Values], Values]) -> Values:
    """Compile a loop, and return the values with which it is left.

    `iteration` is given the state at the head, and returns it for the next round. If that no longer fits its
    variables, as when a total that began at 0 comes to differ between runs, they are widened and the loop is
    compiled again.
    """
    samples, masked = {name: [value] for name, value in state.items()}, False
    start, depth = code.mark(), len(code.joins)
    paths: list[Values] = []
    meeting = Meeting(start.serial, repeated=True, is_loop_head=True, paths=paths)
    while True:
        end, head = Loop(masked=masked), code.fresh("loop")
        variables = {name: variable_for(values, meeting) for name, values in samples.items()}
        for name, variable in variables.items():
            variable.prepare()
            variable.store(state[name], True)
        if masked:
            (active := Slot(BOOL, True, initial=code.mask)).prepare()
        code.place(head)
        code.cells, code.loops = {}, code.loops + 1
        code.mask = active.load() if masked else code.mask
        code.joins.append(end)
        try:
            after = attempt(iteration, end, {name: variable.load() for name, variable in variables.items()})
            fits = code.mask is False or masked or code.mask is start.mask
        except DivergenceError:
            after, fits = {}, False
        del code.joins[depth:]
        masked |= not fits
        paths.append(after)
        for name, value in after.items() if code.mask is not False else ():
            samples[name].append(value)
            fits &= variable_for(samples[name], meeting) == variables[name]
        if fits:
            break
        rewind(start)
    if code.mask is not False:
        for name, variable in variables.items():
            variable.store(after[name], True)
        if masked:
            active.write(code.mask)
        code.jump(head)
    code.loops, code.effects = start.loops, code.effects + 1
    return end.close()


def room_to_unroll() -> tuple[int, int]:
    """Return the most rounds of a loop that is unrolled here, and the most instructions in all."""
    if code.on_gpu:
        return 4, 200  # more would hold a whole table in registers, and leave room for fewer warps
    if code.width > 1 and code.loops <= 1:
        return 1, 0  # vectors make long code, which is not worth its time in LLVM once a run
    if 1 < code.width < 32 and code.has_mask_registers and code.loops > 2:
        return 32, 6400  # few lanes leave registers for a row of a matrix
    return 16, 400


def counted_loop(
    count: Any,
    state: Values,
    iteration: Callable[[Join, Any, Values], Values],
    at_end: Callable[[Values], Values] = dict,
    *,
    unroll: bool = False,
) -> Values:
    """Compile `for number in range(count)`. It is unrolled if that is asked for, or adds little code."""
    most_rounds, most_instructions = room_to_unroll()
    if type(count) is int and (unroll or count <= most_rounds):
        start, end, values = code.mark(), Join(), state
        code.joins.append(end)
        for number in range(count):
            before = code.serial
            if code.mask is not False:
                values = attempt(iteration, end, number, values)
            # The first round may load a whole row for the others, so unless it is huge, the second decides.
            allowed = most_instructions * (8 if number == 0 and code.width > 1 else 1)
            if count > 1 and number < 2 and (code.serial - before) * count > allowed and not unroll:
                break
        else:
            code.joins.pop()
            values = at_end(values) if code.mask is not False else {}
            if not (end.arrivals or end.bypassed or code.mask is False):
                return values
            end.arrive(values)
            return end.close()
        code.joins.pop()
        rewind(start)
    (counter := Slot(INT, False, (0, max(range_of(count)[1], 0)))).prepare()

    def counting(end: Loop, values: Values) -> Values:
        number = counter.load()
        end.leave_unless(compare("lt", number, count), at_end(values), min(range_of(count)[1], 200))
        counter.write(add(number, 1))
        return iteration(end, assumed(number, 0, range_of(count)[1] - 1), values)

    after = loop(state, counting)
    return {name: stored_apart(value) for name, value in after.items()} if type(count) is Value else after


def stored_apart(value: Any) -> Any:
    """Copy a long loop's result. Otherwise LLVM may spill it within the loop, for the sake of later code."""
    if not varies(value) or value.type != FLOAT or code.has_mask_registers:
        return value
    type_ = type_name(FLOAT, True)
    code.write(f"store volatile {value}, {type_}* {(address := code.allocate(type_))}")
    return code.emit(f"load volatile {type_}, {type_}* {address}", FLOAT, True)


def lane_by_lane(body: Callable[[], Values]) -> Values:
    """Compile code that plays one active run at a time, as scalars."""
    if code.width == 1 or code.lane is not None:
        return body()
    (left := Slot(INT, False, initial=lane_bits(code.mask))).prepare()
    end, head = Join(), code.fresh("lane")
    code.effects += 1
    before = code.mark()
    code.place(head)
    bits = left.load()
    lane = code.lane = assumed(intrinsic("cttz", INT, bits, flags="i1 1"), 0, code.width - 1)
    left.write(rest := bitwise_and(bits, subtract(bits, 1)))
    code.cells, code.mask, code.loops = {}, True, code.loops + 1
    code.lane_loop = LaneLoop(before, code.mark(), {})
    values = attempt(body)
    code.lane = code.lane_loop = None
    if code.mask is not False:
        code.mask = compare("eq", lane_numbers(), lane)
        end.arrive(values)
        code.jump_unless(compare("eq", rest, 0), head)
    code.loops -= 1
    return end.close()
