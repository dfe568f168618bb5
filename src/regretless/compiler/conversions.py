"""The types of numbers, and conversions between types and between scalars and vectors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from regretless.compiler.errors import CertainError, UnsupportedError
from regretless.compiler.ir import (
    BOOL,
    FLOAT,
    FLOATS,
    INT,
    LEAST,
    MOST,
    NUMPY,
    PYTHON,
    SINGLE,
    SUFFIXES,
    WORD,
    Mark,
    Value,
    code,
    literal,
    picks,
    type_name,
    varies,
)

NUMBERS = (Value, bool, int, float, np.float32)
BITS = {BOOL: 1, WORD: 32, INT: 64, SINGLE: 32, FLOAT: 64}


def is_number(value: Any) -> bool:
    """Tell whether a value is a number, known now or not."""
    return isinstance(value, NUMBERS)


def type_of(number: Any) -> str:
    """Return a number's type."""
    if type(number) is Value:
        return number.type
    if isinstance(number, int):
        return BOOL if isinstance(number, bool) else WORD if 0 <= number < 2**32 else INT
    if isinstance(number, float | np.float32):
        return FLOAT if isinstance(number, float) else SINGLE
    if number is None:
        raise CertainError(TypeError, "None is used as a number")
    raise UnsupportedError(f"a number is needed here, not a {type(number).__name__}")


def range_of(number: Any) -> tuple[int, int]:
    """Return the least and the most that a whole number can be."""
    return (number.low, number.high) if type(number) is Value else (int(number), int(number))


def origin_of(number: Any) -> str:
    """Tell whose number this would be in plain Python."""
    return number.origin if type(number) is Value else PYTHON if isinstance(number, int | float) else NUMPY


def with_origin(number: Any, origin: str) -> Any:
    """Say whose number this would be. Only a user's code asks."""
    is_news = code.checked and type(number) is Value and number.origin != origin
    return replace(number, origin=origin) if is_news else number


def common_type(*numbers: Any) -> str:
    """Promote from bool to int to float. As in NumPy, a 32-bit float stays one beside Python's constants."""
    types = set(map(type_of, numbers))
    if SINGLE in types:
        wide = any(type(number) is Value and number.type not in (SINGLE, BOOL) for number in numbers)
        return FLOAT if wide else SINGLE
    return FLOAT if FLOAT in types else INT if INT in types else WORD if WORD in types else BOOL


def cast(number: Any, type_: str, is_vector: bool) -> Value:
    """Convert a number. One that varies becomes a scalar only while a single lane is being played."""
    if type(number) is not Value:
        type_of(number)
        return literal(number, type_, is_vector)
    if number.is_vector and not is_vector:
        number = element(number, code.lane)
    if number.type != type_:
        number = converted(number, type_)
    if is_vector and not number.is_vector:
        if type_ == BOOL and not code.has_mask_registers:
            return as_boolean(cast(code.pure(f"sext {number} to i32", WORD, False), WORD, True))
        one = code.pure(f"insertelement <1 x {type_}> undef, {number}, i32 0", type_, False).name
        text = f"shufflevector <1 x {type_}> {one}, <1 x {type_}> undef, <{code.width} x i32> zeroinitializer"
        number = code.pure(text, type_, True, range_of(number))
    return number  # type: ignore[no-any-return]


def as_type(number: Any, type_: str) -> Any:
    """Convert a number's type, and leave a constant a constant."""
    if type(number) is Value:
        return cast(number, type_, varies(number))
    type_of(number)
    return {BOOL: bool, WORD: int, INT: int, SINGLE: np.float32, FLOAT: float}[type_](number)


def element(vector: Value, lane: Any) -> Value:
    """Return one lane's number."""
    if type(vector) is not Value or not vector.is_vector:
        return vector
    if vector.held_as:
        return converted(element(as_ints(vector, vector.held_as), lane), BOOL)
    if (
        (loop := code.lane_loop)
        and lane is code.lane
        and vector.serial <= loop.before.serial
        and vector.type != BOOL
    ):
        return code.once_a_lane(vector.name, lambda: through_the_stack(vector, loop.before))  # type: ignore[no-any-return]
    return code.pure(
        f"extractelement {vector}, {cast(lane, WORD, False)}", vector.type, False, range_of(vector)
    )


def through_the_stack(vector: Value, before: Mark) -> Value:
    """Store a vector ahead of a loop over the lanes, and load this lane. LLVM would store it at each use."""
    type_, whole = vector.type, type_name(vector.type, True)
    with code.at(before):
        code.write(f"store volatile {vector}, {whole}* {(address := code.allocate(whole))}")
    first = code.emit(f"bitcast {whole}* {address} to {type_}*", INT, False)
    cell = code.emit(f"getelementptr {type_}, {type_}* {first.name}, {code.lane}", INT, False)
    return code.emit(f"load {type_}, {type_}* {cell.name}", type_, False, range_of(vector))


def as_boolean(ints: Value) -> Value:
    """Take a vector of 0 and -1 as booleans."""
    return Value(ints.name, BOOL, True, ints.serial, 0, 1, held_as=ints.type)


def as_ints(mask: Value, type_: str) -> Value:
    """Return a vector of booleans as ints, 0 and -1."""
    if mask.held_as == type_:
        return Value(mask.name, type_, True, mask.serial)
    how = "trunc" if mask.held_as == INT else "sext"
    return code.pure(f"{how} {mask} to {type_name(type_, True)}", type_, True)


def tested(text: str, operand_type: str, is_vector: bool) -> Value:
    """Emit a comparison. LLVM would keep a vector of booleans as bytes, and shuffle them at each use."""
    result = code.pure(text, BOOL, is_vector)
    if is_vector and not code.has_mask_registers:
        result = as_boolean(as_ints(result, INT if BITS[operand_type] == 64 else WORD))
    if text.startswith("fcmp olt"):
        result.negation = lambda: tested(text.replace("olt", "uge", 1), operand_type, is_vector)
    return result


def as_bits(mask: Value, for_type: str) -> Value:
    """Return booleans as LLVM's `select` takes them."""
    if not mask.held_as:
        return mask
    return code.emit(
        f"icmp slt {as_ints(mask, INT if BITS[for_type] == 64 else WORD)}, zeroinitializer", BOOL, True
    )


def converted(value: Value, target: str) -> Value:
    """Convert a scalar or a vector to another type."""
    source, is_vector = value.type, value.is_vector

    def step(instruction: str, bounds: tuple[int, int] | None = None) -> Value:
        return code.pure(
            f"{instruction} {value} to {type_name(target, is_vector)}", target, is_vector, bounds
        )

    if target == BOOL:
        test = "fcmp une" if source in FLOATS else "icmp ne"
        return tested(f"{test} {value}, {literal(0, source, is_vector).name}", source, is_vector)
    if value.held_as:
        ints = INT if BITS[target] == 64 else WORD
        one = literal(
            np.array(1, f"f{BITS[target] // 8}").view(f"i{BITS[target] // 8}") if target in FLOATS else 1,
            ints,
            True,
        )
        result = code.pure(f"and {as_ints(value, ints)}, {one.name}", ints, True, (0, 1))
        return reinterpreted(result, ints, target) if target in FLOATS else result
    if target == WORD and value.low_word and is_vector == varies(value):
        return value.low_word()  # type: ignore[no-any-return]
    if source in FLOATS:
        if target in FLOATS:
            return step("fpext" if target == FLOAT else "fptrunc")
        # Out of range, the result is LLVM's poison, which could slip through a bounds check.
        return code.pure(f"freeze {step('fptosi')}", target, is_vector)
    if target not in FLOATS:
        fits = target == INT or (value.low >= 0 and value.high < 2**32)
        return step("zext" if BITS[source] < BITS[target] else "trunc", range_of(value) if fits else None)
    if source == BOOL:  # one masked move, where a conversion would go through ints
        one, zero = (literal(number, target, is_vector) for number in (1, 0))
        return code.pure(f"select {value}, {one}, {zero}", target, is_vector)
    if source == INT and is_vector and "+avx512dq" not in code.features:
        return converted_in_parts(value, target)
    return step("uitofp" if source == WORD and value.high >= 2**31 else "sitofp")


def converted_in_parts(value: Value, target: str) -> Value:
    """Turn 64-bit ints into floats, for which AVX2 has no instruction."""
    floats = type_name(FLOAT, True)

    def compute(instruction: str, left: Value, right: Any) -> Value:
        return code.pure(f"{instruction} {left}, {cast(right, left.type, True).name}", left.type, True)

    if value.low >= -(2**51) and value.high < 2**51:
        shifted = code.pure(f"bitcast {compute('add', value, 0x4338 << 48)} to {floats}", FLOAT, True)
        exact = compute("fsub", shifted, 1.5 * 2.0**52)
    else:
        high = code.pure(f"sitofp {converted(compute('lshr', value, 32), WORD)} to {floats}", FLOAT, True)
        exact = compute("fadd", compute("fmul", high, 2.0**32), converted(value, WORD))
    return cast(exact, target, True)


def reinterpreted(number: Any, source: str, target: str) -> Value:
    """Read a number's bits as another type."""
    value = cast(number, source, varies(number))
    return code.pure(f"bitcast {value} to {type_name(target, value.is_vector)}", target, value.is_vector)


def assumed(number: Any, low: int, high: int) -> Any:
    """Return a whole number with the promise that it lies in a range."""
    if type(number) is not Value:
        return number
    return replace(number, low=max(number.low, low), high=min(number.high, high))


def intrinsic(name: str, type_: str, *numbers: Any, flags: str = "") -> Value:
    """Call one of LLVM's functions, all of whose operands have the type of its result."""
    is_vector = varies(*numbers)
    full_name = f"llvm.{name}.{f'v{code.width}' if is_vector else ''}{SUFFIXES.get(type_, type_)}"
    operands = [str(cast(number, type_, is_vector)) for number in numbers] + ([flags] if flags else [])
    return code.pure(code.call(full_name, type_name(type_, is_vector), *operands), type_, is_vector)


def lane_numbers() -> Any:
    """Return each lane's own number."""
    if code.lane is not None or code.width == 1:
        return 0 if code.lane is None else code.lane
    return Value(picks(range(code.width)).partition("> ")[2], WORD, True, 0, 0, code.width - 1)


def sign_bits(mask: Value, count: int) -> Value:
    """Return an int with a bit for each of a vector's booleans."""
    name = mask.name
    if mask.held_as:
        name = code.emit(f"icmp slt <{count} x {mask.held_as}> {name}, zeroinitializer", BOOL, True).name
    bits = code.emit(f"bitcast <{count} x i1> {name} to i{count}", f"i{count}", False)
    return code.emit(f"zext {bits} to {INT}", INT, False, (0, 2**count - 1))


def lane_bits(mask: Any) -> Value:
    """Return an int with a bit for each lane."""
    return sign_bits(cast(mask, BOOL, True), code.width)


def any_lane(mask: Any) -> Any:
    """Tell whether a condition holds in some lane."""
    if not varies(mask):
        return as_type(mask, BOOL)
    count, held = code.width, mask.held_as
    while held and count * BITS[held] > 256:  # folding registers together is cheaper than packing them
        whole, count = f"<{count} x {held}> {mask.name}", count // 2
        low, high = (
            code.emit(
                f"shufflevector {whole}, {whole}, {picks(range(first, first + count))}", held, True
            ).name
            for first in (0, count)
        )
        mask = as_boolean(code.emit(f"or <{count} x {held}> {low}, {high}", held, True))
    return converted(sign_bits(mask, count), BOOL)


def vector_of(numbers: list[Value]) -> Value:
    """Build a vector from a scalar for each lane."""
    type_ = numbers[0].type
    vector = Value("undef", type_, True, 0, LEAST, MOST)
    for lane, number in enumerate(numbers):
        vector = code.emit(f"insertelement {vector}, {number}, i32 {lane}", type_, True, range_of(number))
    return vector
