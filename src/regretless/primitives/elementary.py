"""Logarithm, exponential, sine and cosine from arithmetic alone.

A maths library has no lane-wide versions, and its last bits differ between systems. These give the
same bits on every target.
"""

from math import factorial, inf, nan, pi

import numpy as np

from regretless.primitives.numbers import (
    Number,
    bits_of_float,
    bits_of_single,
    float_from_bits,
    single,
    single_from_bits,
    where,
    word,
)

LN2 = 0.6931471805599453
# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
SMALLEST_NORMAL = 2.0**-1022
SQRT_HALF_BITS = bits_of_float(0.5**0.5)
SQRT_HALF_SINGLE_BITS = bits_of_single(0.5**0.5)

# Taylor coefficients, highest power first.
ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))
EXP_SERIES = tuple(1 / factorial(n) for n in range(13, -1, -1))
SINGLE_ATANH_SERIES = tuple(np.float32(term) for term in ATANH_SERIES[-4:])
SINGLE_SINE_SERIES = tuple(np.float32((-1) ** (n // 2) / factorial(n)) for n in range(11, 0, -2))
SINGLE_COSINE_SERIES = tuple(np.float32((-1) ** (n // 2) / factorial(n)) for n in range(12, 0, -2))


def polynomial(x: Number, coefficients: tuple[Number, ...]) -> Number:
    """Evaluate a polynomial with an even number of terms. Taking them in pairs halves the wait."""
    square = x * x
    total = coefficients[0] * x + coefficients[1]
    for pair in range(1, len(coefficients) // 2):
        total = total * square + (coefficients[2 * pair] * x + coefficients[2 * pair + 1])
    return total


def log(x: Number) -> Number:
    """Return the natural logarithm: -inf at 0 and NaN below it."""
    # With x = m·2^e and m near 1, ln x = e·ln 2 + 2·atanh((m - 1) / (m + 1)).
    tiny = x < SMALLEST_NORMAL
    offset = bits_of_float(abs(x) * where(tiny, 2.0**54, 1.0)) - SQRT_HALF_BITS
    exponent = (offset >> 52) - where(tiny, 54, 0)
    mantissa = float_from_bits((offset & (2**52 - 1)) + SQRT_HALF_BITS)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    finite = exponent * LN2 + z * polynomial(z * z, ATANH_SERIES)
    return where(x > 0.0, where(x < inf, finite, inf), where(x == 0.0, -inf, nan))


def exp(x: Number) -> Number:
    """Return e to the power x."""
    # With x = k·ln 2 + r and r small, e^x = 2^k·e^r.
    bounded = where(x > -746.0, where(x < 710.0, x, 710.0), -746.0)
    k = int(bounded * (1 / LN2) + 2048.5) - 2048
    series = polynomial(bounded - k * LN2_HIGH - k * LN2_LOW, EXP_SERIES)
    # Two factors, because 2^k itself can lie outside the range of a float.
    half = k >> 1
    scaled = series * float_from_bits((half + 1023) << 52) * float_from_bits((k - half + 1023) << 52)
    return where(x == x, scaled, nan)


def single_log(x: Number) -> Number:
    """Return the logarithm of a positive, normal 32-bit float, in 32 bits."""
    offset = word(bits_of_single(x) + ((127 << 23) - SQRT_HALF_SINGLE_BITS))
    exponent = single(offset >> 23) - single(127)
    mantissa = single_from_bits((offset & (2**23 - 1)) + SQRT_HALF_SINGLE_BITS)
    z = (mantissa - single(1)) / (mantissa + single(1))
    return exponent * single(LN2) + z * polynomial(z * z, SINGLE_ATANH_SERIES)


def point_on_circle(bits: Number) -> tuple[Number, Number]:
    """Turn a random word into the sine and cosine of a uniform angle, in 32 bits."""
    angle = (single(bits >> 8) - single(2**23 - 0.5)) * single(pi / 2**24)
    square = angle * angle
    cosine = single(1) + square * polynomial(square, SINGLE_COSINE_SERIES)
    # The angle spans the right half of the circle; the lowest bit mirrors it.
    mirrored = single_from_bits(bits_of_single(cosine) ^ word(bits << 31))
    return angle * polynomial(square, SINGLE_SINE_SERIES), mirrored
