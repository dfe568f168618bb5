"""Each primitive means on every target what it means in Python."""

import math

import numpy as np
import pytest
from support import TARGETS, WIDTHS, apply

import regretless as rl
from regretless import primitives
from regretless.base.seeds import Seeder
from regretless.primitives import Stream
from regretless.primitives.numbers import fused, larger
from regretless.primitives.xoshiro import expanded_key, seed_state

FLOATS = np.array([-7.5, -2.0, -0.25, 0.5, 1.0, 3.0, 1e9 + 0.5])
INTS = np.array([-7, -2, -1, 1, 2, 3, 2**40 + 1])


def pairs(first, second):
    return np.repeat(first, len(second)), np.tile(second, len(first))


def arithmetic(x, y, rng):
    return x * 0.5 + (x + y) / 3 - (x - y) * 2 + x / y + x // y + x % y + abs(-y) ** 2 / 7


def logic(x, y, rng):
    flags = 1 * (x < y) + 2 * (x <= y) + 4 * (x == y) + 8 * (x != y) + 16 * (x >= y) + 32 * (x > y)
    return flags + 64 * ((x > 0) & (y > 0)) + 128 * ((x > 0) | (not y > 0)) + 256 * ((x > 0) ^ (y > 0))


def choices(x, y, rng):
    return max(x, y, 0.75) - 3 * min(x, 2) + rl.where(x > y, x, 0.125) + int(y) + float(x > 1)


def library(x, y, rng):
    return math.sqrt(abs(x)) + math.log(abs(y)) + math.floor(x) + math.exp(-abs(x))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("function", [arithmetic, logic, choices, library])
@pytest.mark.parametrize(("first", "second"), [(FLOATS, FLOATS), (INTS[:-1], INTS[:-1]), (INTS, FLOATS)])
def test_numbers_promote_and_compute_as_in_python(target, function, first, second):
    x, y = pairs(first, second)
    expected = [function(a, b, None) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    np.testing.assert_allclose(
        apply(function, x, y, target), expected, rtol=1e-15 if function is library else 0
    )


@pytest.mark.parametrize("target", TARGETS)
def test_bits_shift_as_in_python(target):
    def bits(x, y, rng):
        return (x << y) + (x >> y) + (x & 5) + (x | y) + (x ^ y) + ~x

    x, y = pairs(INTS, np.arange(4))
    assert apply(bits, x, y, target).tolist() == [
        bits(a, b, None) for a, b in zip(x.tolist(), y.tolist(), strict=True)
    ]


def logarithm(x, y, rng):
    return rl.log(x)


def exponential(x, y, rng):
    return rl.exp(x)


def root(x, y, rng):
    return rl.sqrt(x)


@pytest.mark.parametrize(
    ("function", "reference"), [(logarithm, np.log), (exponential, np.exp), (root, np.sqrt)]
)
def test_elementary_functions_are_accurate_and_have_the_same_bits_everywhere(function, reference):
    special = [0, -1, 1, 5e-324, 1e-310, 1.7e308, np.inf, -np.inf, np.nan, 709.7, 710, -745, -800, 1 + 1e-12]
    x = np.concatenate(
        [special, np.geomspace(1e-300, 1e300, 400), np.linspace(-700, 700, 400), np.linspace(0, 3, 400)]
    )
    lanes, scalar, plain = (apply(function, x, 0.0, target) for target in TARGETS)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(lanes, reference(x), rtol=1e-15)
    np.testing.assert_array_equal(lanes, scalar)
    np.testing.assert_array_equal(lanes, plain)


@pytest.mark.parametrize("target", TARGETS)
def test_a_fused_product_and_sum_is_rounded_once(target):
    def square_plus(x, y, rng):
        return fused(x, x, y)

    # (1 + 2^-12)² = 1 + 2^-11 + 2^-24 lies midway between two floats, so the least nudge decides it.
    below, above = 1 + 2.0**-11, 1 + 2.0**-11 + 2.0**-23
    nudges = np.array([2.0**-80, -(2.0**-80), 0, -below, np.inf])
    assert apply(square_plus, 1 + 2.0**-12, nudges, target).tolist() == [
        above,
        below,
        below,
        2.0**-24,
        np.inf,
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_a_running_maximum_passes_over_nan(target):
    def largest(x, y, rng):
        top = -math.inf
        for place in range(100):
            top = larger(top, rl.where(place == 70, x, -abs(place - y)))
        return top

    assert apply(largest, np.array([np.nan, 3, -np.inf]), 70.0, target).tolist() == [-1, 3, -1]


def test_seeding_is_philox4x32_10():
    # The known answer for a zero counter and key, from the Random123 distribution.
    state = np.zeros(4, np.uint32)
    seed_state(state, expanded_key(0, 0, 0), 0, 0)
    assert state.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_the_generator_is_xoshiro128_plus_plus():
    # The authors' reference code gives these from the state 1, 2, 3, 4.
    stream = Stream(np.array([1, 2, 3, 4], np.uint32))
    assert [stream.next_word() for _ in range(5)] == [641, 1573767, 3222811527, 3517856514, 836907274]


@pytest.mark.parametrize("target", ["lanes", "scalar"])
def test_a_masked_draw_advances_only_its_own_lanes(target):
    def second_or_first(x, y, rng):
        if x > 0:
            rng.random()
        return rng.uniform()

    skips = np.arange(WIDTHS[target]) % 3 == 0
    expected = []
    for run, skip in enumerate(skips):
        rng = Seeder.allocate(0).start(run).rule
        expected.append([rng.uniform(), rng.uniform()][int(skip)])
    assert apply(second_or_first, skips.astype(float), 0.0, target).tolist() == expected


@pytest.mark.parametrize("name", ["sin", "cos", "tanh"])
def test_sin_cos_and_tanh_are_right_and_have_the_same_bits_everywhere(name):
    scales = np.repeat([1e-300, 1e-9, 0.3, 3, 40, 1e5, 1e22], 60)
    x = np.append(np.random.default_rng(0).normal(0, scales), [0, np.pi, -np.pi / 2, np.inf, -np.inf, np.nan])
    function = getattr(primitives, name)
    found = [apply(lambda x, _, rng: function(x), x, 0.0, target) for target in TARGETS]
    with np.errstate(invalid="ignore"):
        truth = getattr(np, name)(x)
    near = abs(x) < 1e6
    np.testing.assert_allclose(found[0][near], truth[near], rtol=7e-16)
    np.testing.assert_allclose(found[0], truth, atol=7e-16)
    np.testing.assert_array_equal(found[1], found[0])
    np.testing.assert_array_equal(found[2][near], found[0][near])
