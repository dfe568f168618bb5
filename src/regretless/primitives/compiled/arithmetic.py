"""Operators, built-in functions and the number primitives, on lanes and on scalars."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target

from regretless.primitives import numbers
from regretless.primitives.compiled.lanes import (
    WORD,
    Lanes,
    are_numbers,
    bare,
    common_type,
    convert,
    element_of,
    on_lanes,
    widened,
    width_of,
)
from regretless.primitives.compiled.meanings import Code, Meaning, Type, UnsupportedError, Value, means


def is_float(type_: Type) -> bool:
    """Tell whether a number is a float of either size."""
    return isinstance(element_of(type_), types.Float)


def arithmetic_type(*operands: Type) -> Type:
    """Promote for arithmetic, in which booleans and words count as ints."""
    common = common_type(*operands)
    return common if is_float(common) else widened(types.int64, width_of(common))


def wrapping_type(left: Type, right: Type) -> Type:
    """Return word lanes if a word meets a word or a scalar int, else None."""
    words = Lanes(WORD, width_of(left, right))
    fit = all(operand == words or isinstance(operand, types.Integer) for operand in (left, right))
    return words if fit else None


def define_binary(
    operators: tuple[Any, Any], for_ints: str | None, for_floats: str | None, promote: Callable[..., Type]
) -> None:
    """Give an operator and its in-place form the meaning of one LLVM instruction."""

    @means(*operators)
    def resolve(left: Type, right: Type) -> Meaning | None:
        if not on_lanes(left, right):
            return None
        common = promote(left, right)
        name = for_floats if is_float(common) else for_ints
        if name is None:
            return None
        if name == "ashr" and common.element == WORD:
            name = "lshr"
        return Meaning(common, (common, common), lambda code, a, b: getattr(code.builder, name)(a, b))


def sum_type(left: Type, right: Type) -> Type:
    """Promote for addition and shifts, under which words stay words."""
    return wrapping_type(left, right) or arithmetic_type(left, right)


def bitwise_type(left: Type, right: Type) -> Type:
    """Promote for and, or and xor, under which booleans stay booleans too."""
    return wrapping_type(left, right) or common_type(left, right)


def quotient_type(left: Type, right: Type) -> Type:
    """Promote for true division."""
    common = common_type(left, right)
    return common if is_float(common) else Lanes(types.float64, common.width)


define_binary((operator.add, operator.iadd), "add", "fadd", sum_type)
define_binary((operator.sub, operator.isub), "sub", "fsub", arithmetic_type)
define_binary((operator.mul, operator.imul), "mul", "fmul", arithmetic_type)
define_binary((operator.truediv, operator.itruediv), None, "fdiv", quotient_type)
define_binary((operator.lshift, operator.ilshift), "shl", None, sum_type)
define_binary((operator.rshift, operator.irshift), "ashr", None, sum_type)
define_binary((operator.and_, operator.iand), "and_", None, bitwise_type)
define_binary((operator.or_, operator.ior), "or_", None, bitwise_type)
define_binary((operator.xor, operator.ixor), "xor", None, bitwise_type)


def compare(code: Code, symbol: str, type_: Type, left: Value, right: Value) -> Value:
    """Compare as Python does: NaN is unequal to everything, and in no order with anything."""
    if not is_float(type_):
        return code.builder.icmp_signed(symbol, left, right)
    return (code.builder.fcmp_unordered if symbol == "!=" else code.builder.fcmp_ordered)(symbol, left, right)


def define_comparison(comparison: Any, symbol: str) -> None:
    """Give a comparison its meaning."""

    @means(comparison)
    def resolve(left: Type, right: Type) -> Meaning | None:
        if not on_lanes(left, right):
            return None
        common = arithmetic_type(left, right)
        result = Lanes(types.boolean, common.width)
        return Meaning(result, (common, common), lambda code, a, b: compare(code, symbol, common, a, b))


for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    define_comparison(getattr(operator, _name), _symbol)


def define_extreme(function: Any, symbol: str) -> None:
    """Give `max` or `min` its meaning: the first value stands unless a later one beats it."""

    @means(function)
    def resolve(first: Type, second: Type, *others: Type) -> Meaning | None:
        if not on_lanes(first, second, *others):
            return None
        common = arithmetic_type(first, second, *others)

        def emit(code: Code, best: Value, *rivals: Value) -> Value:
            for rival in rivals:
                best = code.builder.select(compare(code, symbol, common, rival, best), rival, best)
            return best

        return Meaning(common, [common] * (2 + len(others)), emit)


define_extreme(max, ">")
define_extreme(min, "<")


@means(numbers.larger)
def _larger(top: Type, rival: Type) -> Meaning:
    result = widened(types.float64, width_of(top, rival))

    def emit(code: Code, best: Value, other: Value) -> Value:
        builder = code.builder
        if on_lanes(top, rival):
            return builder.select(builder.fcmp_ordered(">", other, best), other, best)
        # LLVM vectorises a running maximum only if it is promised that there are no NaNs.
        least, promises = ir.Constant(other.type, -math.inf), ("nnan", "nsz")
        other = builder.select(builder.fcmp_ordered(">", other, least), other, least)
        return builder.select(
            builder.fcmp_ordered(">", other, best, flags=promises), other, best, flags=promises
        )

    return Meaning(result, (result, result), emit)


@means(operator.neg)
def _negative(x: Type) -> Meaning | None:
    if not on_lanes(x):
        return None
    result = arithmetic_type(x)
    return Meaning(
        result, [result], lambda code, a: (code.builder.fneg if is_float(x) else code.builder.neg)(a)
    )


@means(abs)
def _absolute(x: Type) -> Meaning | None:
    if not on_lanes(x):
        return None
    result = arithmetic_type(x)
    name, flags = ("fabs", ()) if is_float(x) else ("abs", (ir.IntType(1)(0),))
    return Meaning(result, [result], lambda code, a: code.intrinsic(name, a.type, a, *flags))


@means(operator.not_)
def _not(x: Type) -> Meaning | None:
    if not on_lanes(x):
        return None
    mask = Lanes(types.boolean, width_of(x))
    return Meaning(mask, [mask], lambda code, a: code.builder.not_(a))


@means(operator.invert)
def _invert(x: Type) -> Meaning | None:
    if not on_lanes(x) or is_float(x):
        return None
    return Meaning(bare(x), [bare(x)], lambda code, a: code.builder.not_(a))


@means(bool, operator.truth)
def _branch(x: Type) -> None:
    if on_lanes(x):
        raise UnsupportedError("it branches on a value that differs between runs; where() would not")


@means(numbers.where)
def _where(condition: Type, if_true: Type, if_false: Type) -> Meaning | None:
    if not are_numbers(condition, if_true, if_false):
        return None
    result = widened(element_of(common_type(if_true, if_false)), width_of(condition, if_true, if_false))
    mask = widened(types.boolean, width_of(condition))
    return Meaning(result, (mask, result, result), lambda code, *values: code.builder.select(*values))


@means(numbers.any_lane)
def _any_lane(condition: Type) -> Meaning:
    def emit(code: Code, mask: Value) -> Value:
        return code.intrinsic("vector.reduce.or", ir.IntType(1), mask) if on_lanes(condition) else mask

    return Meaning(types.boolean, [widened(types.boolean, width_of(condition))], emit)


@means(numbers.sqrt)
def _sqrt(x: Type) -> Meaning:
    result = common_type(x) if is_float(x) else widened(types.float64, width_of(x))
    return Meaning(result, [result], lambda code, a: code.intrinsic("sqrt", a.type, a))


@means(numbers.fused)
def _fused(a: Type, b: Type, c: Type) -> Meaning:
    result = widened(types.float32, width_of(a, b, c))
    return Meaning(result, [result] * 3, lambda code, *values: code.intrinsic("fma", values[0].type, *values))


@means(math.sqrt, np.sqrt)
def _library_sqrt(x: Type) -> Meaning | None:
    return _sqrt(x) if on_lanes(x) else None


def define_conversion(function: Any, target: Type, *, of_bits: Type = None) -> None:
    """Give meaning to a conversion of the value or, from the type `of_bits`, of its bits."""

    @means(function)
    def resolve(x: Type) -> Meaning | None:
        # Numba converts its own scalars, except a boolean to a float.
        numba_does = (
            function in (int, float) and not on_lanes(x) and (function, bare(x)) != (float, types.boolean)
        )
        if numba_does or not are_numbers(x):
            return None
        result = widened(target, width_of(x))

        def emit(code: Code, value: Value) -> Value:
            value = convert(code, value, element_of(x), of_bits or target)
            if of_bits:
                value = code.builder.bitcast(value, code.llvm_type(result if on_lanes(x) else target))
            return convert(code, value, target, element_of(result))

        return Meaning(result, [bare(x)], emit)


define_conversion(int, types.int64)
define_conversion(float, types.float64)
define_conversion(numbers.single, types.float32)
define_conversion(numbers.word, WORD)
define_conversion(numbers.bits_of_float, types.int64, of_bits=types.float64)
define_conversion(numbers.float_from_bits, types.float64, of_bits=types.int64)
define_conversion(numbers.bits_of_single, WORD, of_bits=types.float32)
define_conversion(numbers.single_from_bits, types.float32, of_bits=WORD)


def define_lane_by_lane(function: Any) -> None:
    """Give a function with no vector form the meaning of Numba's scalar one, applied to each lane."""

    @means(function)
    def resolve(*operands: Type) -> Meaning | None:
        if not operands or not on_lanes(*operands):
            return None
        typing, width = cpu_target.typing_context, width_of(*operands)
        callee = typing.resolve_value_type(function)
        call = typing.resolve_function_type(callee, [element_of(arithmetic_type(x)) for x in operands], {})

        def emit(code: Code, *vectors: Value) -> Value:
            scalar = code.context.get_function(callee, call)
            return code.vector(
                [scalar(code.builder, lane) for lane in zip(*map(code.elements, vectors), strict=True)]
            )

        return Meaning(Lanes(call.return_type, width), [Lanes(type_, width) for type_ in call.args], emit)


for _function in (
    *(operator.floordiv, operator.ifloordiv, operator.mod, operator.imod, operator.pow, operator.ipow),
    *(math.log, math.log1p, math.log2, math.log10, math.exp, math.expm1, math.floor, math.ceil),
    *(math.sin, math.cos, math.tan, math.tanh, math.erf, math.isnan, math.isinf, np.log, np.exp),
):
    define_lane_by_lane(_function)
