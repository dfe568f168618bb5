"""Operators, and the functions of `math` and NumPy that work on one number at a time."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regretless.compiler import arithmetic as op
from regretless.compiler import routines
from regretless.compiler.arrays import Array
from regretless.compiler.calls import ELEMENTWISE, ON_CELLS, Method, call, overload
from regretless.compiler.control import branch, fail_if, lane_by_lane, whole_number
from regretless.compiler.conversions import (
    as_type,
    cast,
    common_type,
    element,
    intrinsic,
    is_number,
    origin_of,
    range_of,
    reinterpreted,
    type_of,
    vector_of,
)
from regretless.compiler.errors import UnsupportedError
from regretless.compiler.exactness import ON_BOOLEANS, on_booleans
from regretless.compiler.indexing import as_array, mapped
from regretless.compiler.ir import (
    BOOL,
    FLOAT,
    FLOATS,
    INT,
    NUMPY,
    SINGLE,
    WORD,
    Value,
    code,
    type_name,
    varies,
)
from regretless.compiler.sequences import on_objects
from regretless.compiler.statements import inline
from regretless.primitives import elementary, numbers
from regretless.primitives.masks import WEIGHTED

C_LIBRARY = {
    **{name: name for name in ("log2", "log10", "log1p", "expm1", "tan", "sinh", "cosh", "fmod", "hypot")},
    **{name: name for name in ("exp2", "cbrt")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "tanh")},
    **dict.fromkeys(("erf", "erfc", "lgamma"), ""),
}
"""Functions of `math` that are called in the C library for each run, with NumPy's names for them."""


def elementwise(meaning: Callable[..., Any], *functions: Any) -> None:
    """Give functions a meaning on numbers, and so on arrays."""
    overload(*functions)(lambda *operands: mapped(meaning, *operands))
    ELEMENTWISE.update(functions)


def routine(function: Any) -> Callable[..., Any]:
    """Return a function that inlines one of ours, even if that has an overload for arrays."""
    return functools.partial(inline, function)


def define_operator(function: Any, meaning: Callable[..., Any], ufunc: Any) -> None:
    """Give an operator a meaning on numbers and arrays. On other things it keeps Python's."""

    def on_cells(*cells: Any) -> Any:
        if function not in ON_BOOLEANS or common_type(*cells) != BOOL:
            return meaning(*cells)
        return on_booleans(function, cells, {NUMPY})

    def on_arrays(*operands: Any) -> Any:
        result = mapped(on_cells, *operands)
        return weighted(result, operands) if function is operator.mul else result

    @overload(function)
    def apply(*operands: Any) -> Any:
        if is_number(operands[0]) and is_number(operands[-1]):
            return meaning(*operands)
        if any(isinstance(each, Array) and not each.is_list for each in operands):
            return on_arrays(*operands)
        return on_objects(function, *operands)

    overload(ufunc)(on_arrays)
    ELEMENTWISE.update([function, ufunc])
    ON_CELLS[function] = on_cells


def weighted(product: Any, factors: Sequence[Any]) -> Any:
    """Flag the barred actions to which a plain array gives a weight, so that no sum can pass them over."""
    if not (isinstance(product, Array) and (flags := product.legal)):
        return product
    for weights in (each for each in map(as_array, factors) if isinstance(each, Array) and not each.legal):
        product.legal = mapped(
            lambda flag, weight: op.select(
                op.bitwise_and(op.compare("le", flag, 0), op.compare("ne", weight, 0)), WEIGHTED, flag
            ),
            flags,
            weights,
        )
    return product


def division(a: Any, b: Any) -> tuple[Any, Any]:
    """Return a // b and a % b."""
    if type(a) is not Value and type(b) is not Value and b:
        return divmod(a, b)  # type: ignore[no-any-return]
    if common_type(a, b) in FLOATS:
        return call(routines.float_division, as_type(a, FLOAT), as_type(b, FLOAT))  # type: ignore[no-any-return]
    if range_of(a)[0] >= 0 and range_of(b)[0] > 0:
        return op.truncated(a, b)
    return call(routines.integer_division, a, b, Method(op.truncated))  # type: ignore[no-any-return]


def power(x: Any, y: Any) -> Any:
    """Return x ** y."""
    if type(y) is not Value:
        if type(x) is not Value and x > 0:
            return x**y
        x = op.add(x, 0) if common_type(x, y) not in FLOATS else as_type(x, common_type(x, y))
        if y == 0.5:
            return square_root(x)
        if y in (1, 2, 3, 4):
            return functools.reduce(op.multiply, [x] * int(y))
    if common_type(x, y) in FLOATS or (type(y) is int and y < 0):
        return call(routines.float_power, as_type(x, FLOAT), as_type(y, FLOAT), Method(exact_power))
    return call(routines.integer_power, x, y)


def exact_power(estimate: Any, x: Any, y: Any) -> Any:
    """Ask the C library for a user's power that is nearly whole, as 9 ** 1.5 is, since int() may follow."""
    if not code.checked:
        return estimate
    whole = rounded("rint", estimate)
    is_near = op.compare(
        "lt", op.absolute(op.subtract(estimate, whole)), op.multiply(op.smaller(whole, 2.0**40), 2.0**-46)
    )

    def exact() -> dict[str, Any]:
        return {"": whole} if code.on_gpu else lane_by_lane(lambda: {"": in_c_library("pow", x, y)})

    is_doubtful = op.bitwise_and(is_near, op.compare("ne", x, 1.0))
    return branch(is_doubtful, exact, lambda: {"": estimate}, (1, 1000))[""]


def square_root(x: Any) -> Any:
    """Return √x, or NaN for a negative number."""
    type_ = SINGLE if type_of(x) == SINGLE else FLOAT
    return intrinsic("sqrt", type_, x) if type(x) is Value else as_type(np.sqrt(x), type_)


def rounded(name: str, x: Any) -> Any:
    """Apply `floor`, `ceil`, `trunc` or `rint`."""
    if type(x) is not Value:
        return float(getattr(np, name)(x)) if type_of(x) in FLOATS else x
    return intrinsic(name, x.type, x) if x.type in FLOATS else x


def whole(x: Any) -> Any:
    """Return int(x)."""
    if type_of(x) not in FLOATS:
        return op.add(x, 0)
    return int(x) if type(x) is not Value and math.isfinite(x) else whole_number(x)


def in_c_library(name: str, *operands: Any) -> Any:
    """Call a function that has no form for vectors."""
    if code.on_gpu:
        raise UnsupportedError(f"a GPU has no C library for {name}; build it from log, exp and sqrt")
    is_vector = varies(*operands)
    values = [cast(each, FLOAT, is_vector) for each in operands]
    lanes = (
        [[element(each, lane) for each in values] for lane in range(code.width)] if is_vector else [values]
    )
    results = [code.pure(code.call(name, FLOAT, *each), FLOAT, False) for each in lanes]
    return vector_of(results) if is_vector else results[0]


@overload(numbers.far_angle)
def far_angle(x: Any) -> Any:
    """Reduce an angle, one run at a time since it is seldom needed."""
    if code.on_gpu:
        fail_if(True, OverflowError, "a GPU takes angles up to 2^20; keep this one between -π and π")
    return lane_by_lane(lambda: {"": in_c_library("atan2", in_c_library("sin", x), in_c_library("cos", x))})[
        ""
    ]


def on_floats(function: Any) -> Callable[[Any], Any]:
    """Return the meaning of one of the elementary functions."""
    return lambda x: (
        routine(function)(as_type(x, FLOAT)) if type(x) is Value else float(function(as_type(x, FLOAT)))
    )


exponential, plain_log = on_floats(elementary.exp), on_floats(elementary.log)


def log_to_base(x: Any, base: Any) -> Any:
    """Divide logarithms with Python's very bits, since int() often follows."""
    log = plain_log if code.on_gpu else functools.partial(in_c_library, "log")
    return op.divide(log(x), log(base))


def natural_log(x: Any) -> Any:
    """Return the logarithm. All lanes would wait for that of a step's number, so it is made a step early."""
    if type(x) is not Value or x.type in FLOATS or x.is_vector or code.width == 1 or code.lane is not None:
        return plain_log(x)
    expected, ready = code.allocate(INT), code.allocate(FLOAT)
    code.slots += [f"store i64 1, i64* {expected}", f"store double 0.0, double* {ready}"]
    result = branch(
        op.compare("eq", x, code.emit(f"load i64, i64* {expected}", INT, False)),
        lambda: {"": code.emit(f"load double, double* {ready}", FLOAT, False)},
        lambda: {"": plain_log(x)},
    )[""]
    following = op.add(x, 1)
    code.write(f"store {cast(following, INT, False)}, i64* {expected}")
    code.write(f"store {plain_log(following)}, double* {ready}")
    return result


for _function, _meaning, _ufunc in (
    (operator.add, op.add, np.add),
    (operator.sub, op.subtract, np.subtract),
    (operator.mul, op.multiply, np.multiply),
    (operator.truediv, op.divide, np.divide),
    (operator.floordiv, lambda a, b: division(a, b)[0], np.floor_divide),
    (operator.mod, lambda a, b: division(a, b)[1], np.mod),
    (operator.pow, power, np.power),
    (operator.lshift, op.shift_left, np.left_shift),
    (operator.rshift, op.shift_right, np.right_shift),
    (operator.and_, op.bitwise_and, np.bitwise_and),
    (operator.or_, op.bitwise_or, np.bitwise_or),
    (operator.xor, op.bitwise_xor, np.bitwise_xor),
    (operator.neg, op.negative, np.negative),
    (operator.pos, lambda x: x, np.positive),
    (operator.invert, op.invert, np.invert),
    (operator.lt, functools.partial(op.compare, "lt"), np.less),
    (operator.le, functools.partial(op.compare, "le"), np.less_equal),
    (operator.gt, functools.partial(op.compare, "gt"), np.greater),
    (operator.ge, functools.partial(op.compare, "ge"), np.greater_equal),
    (operator.eq, functools.partial(op.compare, "eq"), np.equal),
    (operator.ne, functools.partial(op.compare, "ne"), np.not_equal),
):
    define_operator(_function, _meaning, _ufunc)

for _name, _numpy_name in C_LIBRARY.items():
    elementwise(
        functools.partial(in_c_library, _name),
        getattr(math, _name),
        *([getattr(np, _numpy_name)] if _numpy_name else []),
    )

for _name in ("floor", "ceil", "trunc"):
    elementwise(functools.partial(rounded, _name), getattr(np, _name))
    overload(getattr(math, _name))(lambda x, name=_name: whole(rounded(name, x)))

overload(int, np.int64)(whole)
overload(float, np.float64)(lambda x: float(x) if isinstance(x, str) else as_type(x, FLOAT))
overload(divmod)(division)
elementwise(lambda x, y: power(as_type(x, FLOAT), y), math.pow, np.float_power)
elementwise(lambda x, base=None: natural_log(x) if base is None else log_to_base(x, base), math.log)
elementwise(functools.partial(in_c_library, "tgamma"), math.gamma)
overload(np.isclose)(lambda a, b, rtol=1e-5, atol=1e-8: mapped(routine(routines.is_close), a, b, rtol, atol))
elementwise(power, pow)
elementwise(op.absolute, abs, np.abs)
elementwise(lambda x: op.absolute(as_type(x, FLOAT)), math.fabs, np.fabs)
elementwise(square_root, math.sqrt, np.sqrt, numbers.sqrt)
elementwise(natural_log, np.log, elementary.log)
elementwise(exponential, math.exp, np.exp, elementary.exp)
elementwise(on_floats(elementary.sin), math.sin, np.sin, elementary.sin)
elementwise(on_floats(elementary.cos), math.cos, np.cos, elementary.cos)
elementwise(on_floats(elementary.tanh), math.tanh, np.tanh, elementary.tanh)
elementwise(lambda x: op.multiply(x, x), np.square)
elementwise(lambda x: rounded("rint", as_type(x, FLOAT)), np.rint)
elementwise(lambda x: op.compare("ne", x, x), math.isnan, np.isnan)
elementwise(lambda x: op.compare("eq", op.absolute(x), math.inf), math.isinf, np.isinf)
elementwise(lambda x: op.compare("lt", op.absolute(x), math.inf), math.isfinite, np.isfinite)
elementwise(lambda x, y: intrinsic("copysign", FLOAT, x, y), math.copysign, np.copysign)
elementwise(lambda a, b: op.bitwise_and(as_type(a, BOOL), as_type(b, BOOL)), np.logical_and)
elementwise(lambda a, b: op.bitwise_or(as_type(a, BOOL), as_type(b, BOOL)), np.logical_or)
elementwise(lambda a, b: op.bitwise_xor(as_type(a, BOOL), as_type(b, BOOL)), np.logical_xor)
elementwise(op.logical_not, np.logical_not)
elementwise(op.select, numbers.where)
elementwise(routine(routines.maximum), np.maximum)
elementwise(routine(routines.minimum), np.minimum)
elementwise(routine(routines.sign), np.sign)
elementwise(routine(routines.log_add_exp), np.logaddexp)

elementwise(lambda x: as_type(x, SINGLE), numbers.single)
overload(numbers.word)(lambda x: as_type(x, WORD) if type(x) is Value else x & 0xFFFFFFFF)
overload(numbers.fused)(lambda *terms: intrinsic("fma", SINGLE, *terms))
overload(numbers.bits_of_float)(lambda x: reinterpreted(x, FLOAT, INT))
overload(numbers.float_from_bits)(lambda x: reinterpreted(x, INT, FLOAT))
overload(numbers.bits_of_single)(lambda x: reinterpreted(x, SINGLE, WORD))
overload(numbers.single_from_bits)(lambda x: reinterpreted(x, WORD, SINGLE))


@overload(numbers.as_fraction)
def as_fraction(bits: Value) -> Value:
    """Convert a word as a signed one, which takes one instruction, and remember it."""
    signed = op.instruction("xor", WORD, bits, 2**31)
    centred = code.pure(f"sitofp {signed} to {type_name(FLOAT, signed.is_vector)}", FLOAT, signed.is_vector)
    return replace(op.add(op.multiply(centred, 2.0**-32), 0.5 + 2.0**-33), of_word=bits)  # type: ignore[no-any-return]


@overload(np.round, np.around)
def numpy_round(x: Any, decimals: Any = 0) -> Any:
    """Round to some decimal places, as NumPy does."""
    return mapped(lambda cell: with_decimals(routines.round_scaled, cell, decimals), x)


@overload(round)
def python_round(x: Any, ndigits: Any = None) -> Any:
    """Round to a whole number, or to some decimal places."""
    if ndigits is None:
        return whole(rounded("rint", x))
    if origin_of(x) == NUMPY or type(ndigits) is not int or ndigits < 0:
        return numpy_round(x, ndigits)
    return with_decimals(routines.round_exactly, x, ndigits, Method(multiply_add))


def with_decimals(function: Any, x: Any, decimals: Any, *others: Any) -> Any:
    """Round one number. A whole number stays one."""
    is_whole = type_of(x) not in FLOATS
    if range_of(decimals) == (0, 0) or (is_whole and range_of(decimals)[0] >= 0):
        return rounded("rint", x)
    result = call(function, as_type(x, FLOAT), decimals, *others)
    return whole(result) if is_whole else result


def multiply_add(a: Any, b: Any, c: Any) -> Any:
    """Return a·b + c, with one rounding for floats, as NumPy's BLAS has."""
    if common_type(a, b, c) == BOOL:
        return op.bitwise_or(op.bitwise_and(a, b), c)
    return intrinsic("fma", FLOAT, a, b, c) if common_type(a, b, c) == FLOAT else op.add(op.multiply(a, b), c)


@overload(np.clip)
def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    """Keep numbers between two others."""
    for limit, function in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        x = x if limit is None else call(function, x, limit)
    return as_array(x)


@overload(numbers.larger)
def running_maximum(top: Any, rival: Any) -> Any:
    """Return the larger, in the form that LLVM can spread over several cells of one run."""
    if code.width > 1 or type(rival) is not Value:
        return op.larger(top, rival)
    rival, top = op.larger(-math.inf, rival), cast(top, FLOAT, False)
    beats = code.pure(f"fcmp nnan nsz ogt {rival}, {top.name}", BOOL, False)
    return code.pure(f"select nnan nsz {beats}, {rival}, {top}", FLOAT, False)
