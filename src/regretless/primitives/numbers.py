"""Operations on numbers, as plain Python means them."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.primitives.masks import legal_among, masked

Number: TypeAlias = Any
"""A bool, an int or a float. Many functions here take arrays of them too."""
Index: TypeAlias = "int | np.integer[Any]"
"""The number of an arm, an action or a state."""
Floats: TypeAlias = NDArray[np.float64]


def where(condition: Number, if_true: Number, if_false: Number) -> Number:
    """Choose between two values that are both worked out, as `np.where` does. Numbers stay numbers."""
    if (
        isinstance(condition, np.ndarray)
        or isinstance(if_true, np.ndarray)
        or isinstance(if_false, np.ndarray)
    ):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def larger(top: Number, rival: Number) -> Number:
    """Return the larger of two floats, ignoring a rival that is NaN.

    `top` must not be NaN. Then order does not matter, and one run can scan several cells at once.
    """
    return rival if rival > top else top


def total(numbers: Any) -> Number:
    """Add up an array's cells in order, which gives the same bits on every target at any length."""
    return 0.0 + np.asarray(numbers, float).cumsum()[-1] if len(numbers) else np.float64(0)


def scratch(length: int, dtype: type) -> Any:
    """Make an array whose cells must be written before they are read."""
    return np.zeros(length, dtype)


def for_each(function: Callable[..., Number], *operands: Any, size: Any = None) -> Any:
    """Call a function on numbers, or for each cell, in order, of arrays that are broadcast with `size`."""
    if size is None and not any(isinstance(each, np.ndarray | list | tuple) for each in operands):
        return function(*operands)
    shape = np.broadcast_shapes(*map(np.shape, operands), () if size is None else size)
    arrays = [np.broadcast_to(np.asarray(each), shape) for each in operands]
    cells = np.reshape([function(*(each[index] for each in arrays)) for index in np.ndindex(shape)], shape)
    return masked(cells, legal_among(operands))


def sqrt(x: Number) -> Number:
    """Return the square root, or NaN for a negative number."""
    return np.sqrt(x)


def far_angle(x: Number) -> Number:
    """Bring a huge angle between -π and π, which takes the C library's many digits of π."""
    return np.arctan2(np.sin(x), np.cos(x))


def single(x: Number) -> Number:
    """Round to a 32-bit float. Arithmetic stays in 32 bits among such numbers and constants."""
    return np.float32(x)


def fused(a: Number, b: Number, c: Number) -> Number:
    """Return a·b + c as a 32-bit float, with one rounding. Each is first rounded to 32 bits itself."""
    product, addend = float(np.float32(a)) * float(np.float32(b)), float(np.float32(c))
    total = product + addend
    # The product is exact. A sum that was rounded to midway between 32-bit floats is moved back off it.
    if total / math.ulp(total) % 2**28 == 0 and (error := math.fsum((product, addend, -total))):
        total = math.nextafter(total, error * math.inf)
    return np.float32(total)


def word(x: Number) -> Number:
    """Keep the low 32 bits. Apply it to any sum or left shift of words."""
    return int(x) & 0xFFFFFFFF


def as_fraction(bits: Number) -> Number:
    """Turn a word into a number between 0 and 1."""
    return (bits + 0.5) * 2.0**-32


def bits_of_float(x: Number) -> Number:
    """Read a 64-bit float's bits as a signed integer."""
    return np.float64(x).view(np.int64)


def float_from_bits(bits: Number) -> Number:
    """Read a signed integer's bits as a 64-bit float."""
    return np.int64(bits).view(np.float64)


def bits_of_single(x: Number) -> Number:
    """Read a 32-bit float's bits as a word."""
    return int(np.float32(x).view(np.uint32))


def single_from_bits(bits: Number) -> Number:
    """Read a word's bits as a 32-bit float."""
    return np.uint32(bits).view(np.float32)
