"""Operations on numbers, as plain Python means them."""

import math
from typing import Any, TypeAlias

import numpy as np

Number: TypeAlias = Any
"""A bool, int or float of one run; on lanes, one for each of several runs."""


def where(condition: Number, if_true: Number, if_false: Number) -> Number:
    """Choose between two values without branching, so that each run can choose differently."""
    return if_true if condition else if_false


def larger(top: Number, rival: Number) -> Number:
    """Return the larger of two floats, ignoring a rival that is NaN.

    `top` must not be NaN. Then order does not matter, and one run can scan several cells at once.
    """
    return rival if rival > top else top


def any_lane(condition: Number) -> bool:
    """Tell whether the condition holds in any of the runs that advance together.

    Use it to skip work that no run needs. The guarded code must leave the other runs as they were.
    """
    return bool(condition)


def sqrt(x: Number) -> Number:
    """Return the square root, or NaN for a negative number."""
    return np.sqrt(x)


def single(x: Number) -> Number:
    """Round to a 32-bit float. Arithmetic stays in 32 bits only among such numbers."""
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
    """Keep the low 32 bits. Apply it to any sum or left shift of words, which lanes wrap at once."""
    return int(x) & 0xFFFFFFFF


def bits_of_float(x: Number) -> Number:
    """Read a 64-bit float's bits as a signed integer."""
    return int(np.float64(x).view(np.int64))


def float_from_bits(bits: Number) -> Number:
    """Read a signed integer's bits as a 64-bit float."""
    return np.int64(bits).view(np.float64)


def bits_of_single(x: Number) -> Number:
    """Read a 32-bit float's bits as a word."""
    return int(np.float32(x).view(np.uint32))


def single_from_bits(bits: Number) -> Number:
    """Read a word's bits as a 32-bit float."""
    return np.uint32(bits).view(np.float32)
