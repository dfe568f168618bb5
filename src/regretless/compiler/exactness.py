"""In a user's line, a number comes out as it would in Python, or the line raises.

Machine numbers wrap at 64 bits and never raise. Python's ints have no limit and its floats raise; and NumPy's
numbers differ from both on booleans. So a `Value` carries its origin.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from regretless.compiler import arithmetic as op
from regretless.compiler.arrays import Array, Formula
from regretless.compiler.barred import COMPARISONS
from regretless.compiler.calls import ELEMENTWISE, call, name_of, present
from regretless.compiler.control import fail_if
from regretless.compiler.conversions import as_type, common_type, is_number, origin_of, range_of, with_origin
from regretless.compiler.errors import CertainError, MistakeError, UnsupportedError
from regretless.compiler.ir import BOOL, FLOAT, FLOATS, INT, LEAST, MOST, NARROW, NUMPY, PYTHON, Value

TOO_LARGE = "a whole number has outgrown 64 bits; work in floats, as in 2.0 ** n"
INEXACT = "a whole number beyond 2^53 is compared with a float; convert one of them"
NARROW_TYPE = "numbers of fewer than 64 bits do not compile; use int or float, as in .astype(float)"
DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)


def exactly(callee: Any, /, *operands: Any, **keywords: Any) -> Any:
    """Call a library's function, with whatever checks Python would make."""
    operands = tuple(map(present, operands))
    require_wide(callee, [*operands, *keywords.values(), *getattr(callee, "args", ())])
    is_from_math = getattr(callee, "__module__", "") == "math" and callee in ELEMENTWISE
    if not (operands and all(map(is_number, operands))):
        if is_from_math:
            raise CertainError(TypeError, f"math.{name_of(callee)} takes numbers; for arrays, use NumPy's")
        return call(callee, *operands, **keywords)
    origins, type_ = set(map(origin_of, operands)), common_type(*operands)
    if type_ == BOOL and callee in ON_BOOLEANS:
        return on_booleans(callee, operands, origins)
    if callee in DIVISIONS and (
        origins == {PYTHON} or (type_ not in FLOATS and callee is not operator.truediv)
    ):
        fail_if(op.compare("eq", operands[1], 0), ZeroDivisionError, "division by zero")
    if callee in COMPARISONS and type_ in FLOATS and NUMPY not in origins:
        for whole in (each for each in operands if common_type(each) == INT and Value in map(type, operands)):
            fail_if(op.compare("gt", op.absolute(whole), 2**53), OverflowError, INEXACT)
    if callee in (operator.lshift, operator.rshift):
        fail_if(op.compare("lt", operands[1], 0), ValueError, "negative shift count")
    result = call(callee, *operands, **keywords)
    callee = operator.pow if callee is pow else callee
    if not is_number(result):
        return result
    wraps = NUMPY in origins and callee in (operator.add, operator.sub)  # in plain Python too
    if common_type(result) in FLOATS:
        if is_from_math or (callee is operator.pow and origins == {PYTHON}):
            require_in_domain(callee, operands, result)
    elif type(result) is Value and callee in OVERFLOWS and range_of(result) == (LEAST, MOST) and not wraps:
        fail_if(OVERFLOWS[callee](*operands, result), OverflowError, TOO_LARGE)
    return result


def require_wide(callee: Any, operands: Sequence[Any]) -> None:
    """Refuse to make an array of a narrow type, or to work in one. Compiled code would widen it."""
    for each in operands:
        is_type = isinstance(each, np.dtype | str) or (
            isinstance(each, type) and issubclass(each, np.generic)
        )
        if is_type and callee is not isinstance and is_narrow_type(each):
            raise UnsupportedError(NARROW_TYPE)
    numbers = [each for each in operands if isinstance(each, Value | Array)]
    computes = callee in ELEMENTWISE or name_of(callee) in ("matmul", "dot", "einsum", "array", "copy")
    if numbers and all(map(is_narrow, numbers)) and computes and callee not in COMPARISONS:
        raise UnsupportedError(NARROW_TYPE)


def is_narrow_type(dtype: Any) -> bool:
    """Tell whether a value names a type of number other than bool, int64 and float64."""
    try:
        return np.dtype(dtype).kind in "iufc" and np.dtype(dtype) not in (np.int64, np.float64)
    except (TypeError, ValueError, SyntaxError):  # NumPy parses text with commas as a record
        return False


def is_narrow(value: Value | Array) -> bool:
    """Tell whether a number or an array comes straight from a user's array of a narrow type."""
    if isinstance(value, Value):
        return value.origin == NARROW
    buffers = set() if isinstance(value, Formula) else value.buffers()
    return bool(buffers) and all(buffer.is_narrow for buffer in buffers)


ON_BOOLEANS = {operator.add: op.bitwise_or, operator.mul: op.bitwise_and, operator.invert: op.logical_not}
ON_BOOLEANS |= dict.fromkeys([operator.sub, operator.neg])  # type: ignore[arg-type]
"""What operators mean between NumPy's booleans. Python's act as 0 and 1."""


def on_booleans(callee: Any, operands: Sequence[Any], origins: set[str]) -> Any:
    """Apply an operator to booleans."""
    if NUMPY in origins:
        if ON_BOOLEANS[callee] is None:
            raise CertainError(TypeError, "NumPy's booleans cannot be subtracted; convert them with int()")
        return with_origin(ON_BOOLEANS[callee](*operands), NUMPY)
    if callee is operator.invert:
        raise MistakeError("~ turns Python's True into -2; write `not`")
    if callee is operator.add and origins != {PYTHON}:
        raise UnsupportedError(
            "Python and NumPy add booleans differently; convert them with int(), or use `or`"
        )
    return call(callee, *operands)


def require_in_domain(callee: Any, operands: Sequence[Any], result: Any) -> None:
    """Raise as `math` does, if numbers give NaN or finite numbers give infinity."""

    def all_are(test: Any) -> Any:
        return functools.reduce(op.bitwise_and, map(test, operands))

    from_numbers = op.bitwise_and(op.compare("ne", result, result), all_are(lambda x: op.compare("eq", x, x)))
    from_finite = op.bitwise_and(call(math.isinf, result), all_are(lambda x: call(math.isfinite, x)))
    name = name_of(callee)
    fail_if(from_numbers, ValueError, f"{name} has no real result for these numbers")
    is_growing = callee in (math.exp, operator.pow, math.pow)
    fail_if(from_finite, OverflowError if is_growing else ValueError, f"{name} has no finite result here")


def is_huge(estimate: Any) -> Any:
    """Tell whether a float is beyond what an int can hold."""
    return op.compare("ge", op.absolute(estimate), 2.0**63 - 2.0**12)


def is_negative(bits: Any) -> Any:
    """Tell whether the sign bit is set."""
    return op.compare("lt", bits, 0)


OVERFLOWS: dict[Any, Any] = {
    operator.add: lambda a, b, c: is_negative(op.bitwise_and(op.bitwise_xor(a, c), op.bitwise_xor(b, c))),
    operator.sub: lambda a, b, c: is_negative(op.bitwise_and(op.bitwise_xor(a, b), op.bitwise_xor(a, c))),
    operator.mul: lambda a, b, _: is_huge(op.multiply(as_type(a, FLOAT), b)),
    operator.pow: lambda a, b, _: is_huge(call(operator.pow, as_type(a, FLOAT), b)),
    operator.lshift: lambda a, b, c: op.compare("ne", op.shift_right(c, b), a),
}
"""For each operator, whether its result has wrapped round."""


def fractional_power(x: Any, y: Any) -> Any:
    """Return x ** y where Python's result is wanted as a float: in a division, or as in 2 ** -n."""
    are_ints = is_number(x) and is_number(y) and common_type(x, y) not in FLOATS
    if are_ints and Value in (type(x), type(y)) and NUMPY not in map(origin_of, (x, y)):
        return call(operator.pow, as_type(x, FLOAT), y)
    return exactly(operator.pow, x, y)
