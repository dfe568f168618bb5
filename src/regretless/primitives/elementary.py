"""Logarithm, exponential, sine, cosine and tanh from arithmetic alone.

A maths library has no lane-wide versions, and its last bits differ between systems. These give the
same bits on every target.
"""

from math import comb, factorial, inf, nan, perm, pi

from regretless.primitives.numbers import (
    Number,
    bits_of_float,
    bits_of_single,
    far_angle,
    float_from_bits,
    fused,
    single,
    single_from_bits,
    sqrt,
    where,
    word,
)

LN2 = 0.6931471805599453
# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
SMALLEST_NORMAL = 2.0**-1022
SQRT_HALF_BITS = int(bits_of_float(0.5**0.5))
SQRT_HALF_SINGLE_BITS = bits_of_single(0.5**0.5)

# Taylor coefficients, highest power first.
ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))
# Padé's approximation of degree 6 is e^r = (E + O) / (E - O), where E is even in r and O is odd.
PADE = tuple(comb(6, n) / perm(12, n) for n in range(7))
ROUNDER = 1.5 * 2.0**52 + 2 * 1023
"""Adding it rounds a float to a whole number. The sum's low bits hold that, plus two exponents' biases."""
SINE_SERIES = tuple((-1) ** n / factorial(2 * n + 1) for n in range(8, 0, -1))
COSINE_SERIES = tuple((-1) ** n / factorial(2 * n) for n in range(8, 0, -1))
HALF_PI = 1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21
"""π/2 in three parts. The first two have 33 bits, so their products with up to 2^20 are exact."""
WIDEST_ANGLE = 2.0**20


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


def exp_parts(x: Number) -> tuple[Number, Number]:
    """Write x as k·ln 2 + r with r small, and return e^r - 1, and k plus two exponents' biases."""
    rounded = x * (1 / LN2) + ROUNDER
    k = rounded - ROUNDER
    r = x - k * LN2_HIGH - k * LN2_LOW
    square = r * r
    even = ((PADE[6] * square + PADE[4]) * square + PADE[2]) * square + PADE[0]
    odd = r * ((PADE[5] * square + PADE[3]) * square + PADE[1])
    return 2.0 * odd / (even - odd), bits_of_float(rounded) & 0xFFF


def exp(x: Number) -> Number:
    """Return e to the power x."""
    bounded = where(x < -746.0, -746.0, x)
    excess, exponents = exp_parts(where(bounded > 710.0, 710.0, bounded))
    # Two factors, because 2^k itself can lie outside the range of a float.
    half = exponents >> 1
    return (1.0 + excess) * float_from_bits(half << 52) * float_from_bits((exponents - half) << 52)


def tanh(x: Number) -> Number:
    """Return the hyperbolic tangent."""
    excess, exponents = exp_parts(2.0 * where(abs(x) > 20.0, 20.0, abs(x)))
    power = float_from_bits(((exponents - 1023) & 0x7FF) << 52)
    grown = power * excess + (power - 1.0)  # e^2|x| - 1, which keeps its digits near 0
    return where(x < 0.0, -1.0, 1.0) * grown / (grown + 2.0)


def turned_sine(x: Number, quarters: int) -> Number:
    """Return the sine of x plus some quarter turns."""
    if abs(x) > WIDEST_ANGLE:
        x = far_angle(x)
    # With x = k·π/2 + r and r small, it is the sine or the cosine of r, or minus that.
    rounded = x * (2 / pi) + 1.5 * 2.0**52
    k = rounded - 1.5 * 2.0**52
    r = x - k * HALF_PI[0] - k * HALF_PI[1] - k * HALF_PI[2]
    square, quadrant = r * r, (bits_of_float(rounded) & 3) + quarters
    sine = r + r * square * polynomial(square, SINE_SERIES)
    cosine = 1.0 + square * polynomial(square, COSINE_SERIES)
    result = where(quadrant & 1, cosine, sine)
    return where(quadrant & 2, -result, result)


def sin(x: Number) -> Number:
    """Return the sine."""
    return turned_sine(x, 0)


def cos(x: Number) -> Number:
    """Return the cosine."""
    return turned_sine(x, 1)


def single_cubic(x: Number, a: float, b: float, c: float, d: float) -> Number:
    """Return a·x³ + b·x² + c·x + d, in 32 bits."""
    return fused(fused(fused(a, x, b), x, c), x, d)


def single_log(x: Number) -> Number:
    """Return the logarithm of a positive, normal 32-bit float, in 32 bits."""
    offset = word(bits_of_single(x) + ((127 << 23) - SQRT_HALF_SINGLE_BITS))
    exponent = single(offset >> 23) - 127
    mantissa = single_from_bits((offset & (2**23 - 1)) + SQRT_HALF_SINGLE_BITS)
    z = (mantissa - 1) / (mantissa + 1)
    return fused(z, single_cubic(z * z, 2 / 7, 2 / 5, 2 / 3, 2.0), exponent * LN2)


def point_on_circle(bits: Number) -> tuple[Number, Number]:
    """Turn a random word into the sine and cosine of a uniform angle, in 32 bits."""
    # Half the angle needs so much shorter a series that doubling it afterwards is cheaper.
    half = (single(bits >> 8) - (2**23 - 0.5)) * (pi / 2**25)
    sine = half * single_cubic(half * half, -1 / 5040, 1 / 120, -1 / 6, 1.0)
    rest = fused(-sine, sine, 1.0)
    cosine = fused(-sine, sine, rest)
    # The angle spans the right half of the circle; the lowest bit mirrors it.
    return (sine + sine) * sqrt(rest), single_from_bits(bits_of_single(cosine) ^ word(bits << 31))
