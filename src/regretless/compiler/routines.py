"""The functions of NumPy and Python that are more than an instruction, in plain Python for the front end.

Each takes numbers, or arrays with one axis. An array may be a formula, so cells are read sparingly.
"""

from math import inf, nan
from typing import Any

import numpy as np

from regretless.primitives.elementary import exp, log
from regretless.primitives.numbers import Number, larger, scratch, where, word

STRETCH = 64


def whole_power(x: Number, n: Number) -> Number:
    """Raise to a whole power, 0 or more, by squaring. That is exact whenever the result can be."""
    result = 1
    while n > 0:
        result, x, n = where(n & 1, result * x, result), x * x, n >> 1
    return result


def integer_power(x: Number, n: Number) -> Number:
    """Return x ** n for ints."""
    if n < 0:
        raise ValueError("a whole number cannot be raised to a negative power; make it a float")
    return whole_power(x, n)


def float_power(x: Number, y: Number, exactly: Any) -> Number:
    """Return x ** y for floats."""
    if y == np.floor(y) and abs(y) < 2.0**62:
        result = whole_power(x, int(abs(y)))
        return where(y < 0, 1 / result, result)
    base = where((x == -inf) | (abs(y) == inf), abs(x), x)
    return exactly(where(base == 1, 1.0, exp(y * log(base))), x, y)


def integer_division(a: Number, b: Number, truncated: Any) -> tuple[Number, Number]:
    """Return a // b and a % b. As in NumPy, both are 0 if b is."""
    quotient, remainder = truncated(a, where((b == 0) | (b == -1), 1, b))
    borrow = (remainder != 0) & ((remainder < 0) != (b < 0))
    quotient = where(b == -1, -a, quotient - borrow)
    return where(b == 0, 0, quotient), remainder + where(borrow, b, 0)


def float_division(a: Number, b: Number) -> tuple[Number, Number]:
    """Return a // b and a % b."""
    remainder = np.fmod(a, b)
    borrow = (remainder != 0) & ((remainder < 0) != (b < 0))
    quotient = np.rint((a - remainder) / b) - 1.0 * borrow
    return where(b == 0, a / b, quotient), remainder + where(borrow, b, 0.0)


def maximum(a: Number, b: Number) -> Number:
    """Return the larger, or NaN if either is."""
    return where(a != a, a, where(a > b, a, b))


def minimum(a: Number, b: Number) -> Number:
    """Return the smaller, or NaN if either is."""
    return where(a != a, a, where(a < b, a, b))


def sign(x: Number) -> Number:
    """Return -1, 0 or 1."""
    return where(x > 0, 1, where(x < 0, -1, x))


def round_scaled(x: Number, decimals: Number) -> Number:
    """Round as NumPy does: scale, round to a whole number, and scale back."""
    scale = whole_power(10.0, abs(decimals))
    return where(decimals < 0, np.rint(x / scale) * scale, np.rint(x * scale) / scale)


def round_exactly(x: Number, decimals: Number, multiply_add: Any) -> Number:
    """Round as Python does, for which a tie that comes only of scaling is none."""
    scale = whole_power(10.0, decimals)
    scaled, lost = x * scale, multiply_add(x, scale, -(x * scale))
    is_tie = abs(scaled - np.rint(scaled)) == 0.5
    return where(abs(scaled) < 2.0**52, np.rint(scaled + where(is_tie, 0.25 * sign(lost), 0.0)) / scale, x)


def is_close(a: Number, b: Number, rtol: Number = 1e-5, atol: Number = 1e-8) -> Number:
    """Compare as `np.isclose` does."""
    return (a == b) | ((abs(a - b) <= atol + rtol * abs(b)) & (abs(b) < inf))


def log_add_exp(a: Number, b: Number) -> Number:
    """Return ln(e^a + e^b)."""
    return where(a == b, a + log(2.0), maximum(a, b) + np.log1p(exp(-abs(a - b))))


def total(x: Any, start: Number = 0) -> Number:
    """Add in order."""
    for cell in x:
        start = start + cell
    return start


def pairwise_total(x: Any) -> Number:
    """Add floats in the order that NumPy does for up to 128 of them: as eight interleaved sums."""
    whole, result = len(x) - len(x) % 8, 0.0
    if whole > 0:
        a, b, c, d, e, f, g, h = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
        for at in range(8, whole, 8):
            a, b, c, d = a + x[at], b + x[at + 1], c + x[at + 2], d + x[at + 3]
            e, f, g, h = e + x[at + 4], f + x[at + 5], g + x[at + 6], h + x[at + 7]
        result = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for at in range(whole, len(x)):
        result += x[at]
    return result


def product(x: Any) -> Number:
    """Multiply in order."""
    result = 1
    for cell in x:
        result = result * cell
    return result


def dot(a: Any, b: Any, multiply_add: Any) -> Number:
    """Return the sum of products."""
    result = np.multiply(a[0], b[0]) if len(a) > 0 else False
    for at in range(1, len(a)):
        result = multiply_add(a[at], b[at], result)
    return result


def highest_float(x: Any) -> Number:
    """Return the highest float, or NaN if there is one."""
    top, spoiled = -inf, False
    for cell in x:
        top, spoiled = larger(top, cell), spoiled | (cell != cell)
    return where(spoiled, nan, top)


def first_extreme(x: Any, beats: Any, key: Any) -> Number:
    """Return the first item whose key no other's beats, as Python's `max` and `min` do."""
    best = x[0]
    top = key(best)
    for at in range(1, len(x)):
        item = x[at]
        rival = key(item)
        if beats(rival, top):
            best, top = item, rival
    return best


def generated_extreme(items: Any, beats: Any, key: Any) -> Number:
    """Do the same for items that come one by one, or return None if none does."""
    best, top = None, None
    for item in items:
        rival = key(item)
        if top is None or beats(rival, top):
            best, top = item, rival
    return best


def first_true(items: Any, wanted: bool) -> bool:
    """Tell whether some item is true, or some false, without going further than Python would."""
    for item in items:  # noqa: SIM110
        if bool(item) == wanted:
            return True
    return False


def has_item(items: Any, wanted: Any) -> bool:
    """Return `wanted in items`."""
    for item in items:  # noqa: SIM110
        if item == wanted:
            return True
    return False


def either(condition: Number, if_true: Any, if_false: Any) -> Any:
    """Return one of two things."""
    return if_true if condition else if_false


def first_item(items: Any) -> Any:
    """Return the first item, or None."""
    for item in items:
        return item
    return None


def true_places(flags: Any) -> Any:
    """Return the indices of the cells that are true."""
    places, count = scratch(len(flags), int), 0
    for at in range(len(flags)):
        places[count] = at
        count += flags[at]
    return places[:count]


def top_two(x: Any) -> tuple[Number, Number, Number]:
    """Return where the first highest number is, that number, and the next. NaN counts as infinite."""
    leader, top, rival = 0, -inf, -inf
    for at in range(len(x)):
        cell = min(inf, x[at])
        leader, top, rival = where(cell > top, at, leader), max(top, cell), max(rival, min(top, cell))
    return leader, top, rival


def top_two_by_stretches(x: Any, maximum: Any, is_exact: bool) -> tuple[Number, Number, Number]:
    """Do the same in loops that vectorise: find the highest of each stretch, and then search the best one.

    Unless it is to be exact, the third number tells only whether there is a tie.
    """

    def highest(start: Number, stop: Number) -> Number:
        high = -inf
        for at in range(start, stop):
            high = maximum(high, min(inf, x[at]))
        return high

    first, top, rival = 0, -inf, -inf
    for start in range(0, len(x), STRETCH):
        high = highest(start, min(start + STRETCH, len(x)))
        first, top, rival = where(high > top, start, first), max(top, high), max(rival, min(top, high))
    # One sum counts the leaders in its low half and, if there is just one, names it in its high half.
    end, tally = min(first + STRETCH, len(x)), 0
    for at in range(first, end):
        tally += where(x[at] < top, 0, (at << 32) + 1)
    leader = tally >> 32
    if word(tally) != 1:
        leader = first
        while x[leader] < top:
            leader += 1
        return leader, top, top
    return leader, top, max(rival, highest(first, leader), highest(leader + 1, end)) if is_exact else rival


def after_store(leader: Number, top: Number, rival: Number, at: Number, number: Number) -> Any:
    """Update a leader, its number and a bound on the others, when one cell is written."""
    cell, is_leader = min(inf, number), at == leader
    return (
        where(cell > top, at, leader),
        where(is_leader, cell, max(top, cell)),
        where(is_leader, rival, max(rival, min(top, cell))),
    )


def kept_argmax(x: Any, leader: Number, top: Number) -> Number:
    """Return where the first highest number is, given the leader among which NaN counted as infinite."""
    return leader if top < inf else argmax(x)


def whole_argmax(x: Any) -> Number:
    """Return where the first highest whole number is."""
    best, top = 0, x[0]
    for at, cell in enumerate(x):
        best, top = where(cell > top, at, best), max(top, cell)
    return best


def argmax(x: Any) -> Number:
    """Return where the first highest number is, or else the first NaN."""
    best, top, checksum = 0, -inf, 0.0
    for at, cell in enumerate(x):
        best, top, checksum = where(cell > top, at, best), max(top, cell), checksum + cell
    if checksum != checksum:
        for at in range(len(x) - 1, -1, -1):
            best = where(x[at] != x[at], at, best)
    return best


def index_of(matches: Any) -> Number:
    """Return where the first match is, as `list.index` does."""
    found = -1
    for at in range(len(matches) - 1, -1, -1):
        found = where(matches[at], at, found)
    if found < 0:
        raise ValueError("the number is not in the list")
    return found


def any_of(x: Any) -> Number:
    """Tell whether some cell is true."""
    found = False
    for cell in x:
        found |= bool(cell)
    return found


def running_totals(x: Any) -> None:
    """Add each cell, or each row, to the next."""
    for at in range(1, len(x)):
        x[at] += x[at - 1]


def sorting_order(keys: Any, precedes: Any) -> Any:
    """Return the indices that sort some keys. Equal ones keep their order."""
    places = np.zeros(len(keys), dtype=int)
    for at in range(len(keys)):
        before = 0
        for other in range(len(keys)):
            before += where(other < at, not precedes(keys[at], keys[other]), precedes(keys[other], keys[at]))
        places[before] = at
    return places


def is_before(a: Number, b: Number) -> Number:
    """Order numbers as NumPy sorts them, with NaN last."""
    return (a < b) | ((b != b) & (a == a))
