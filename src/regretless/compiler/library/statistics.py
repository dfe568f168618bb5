"""NumPy's and SciPy's functions of samples and of distributions."""

import math
from typing import Any

import numpy as np

from regretless.primitives.numbers import for_each, where


def median(a: Any) -> Any:
    """Return the middle number, or NaN if there is one."""
    x = np.sort(np.ravel(a))
    last = len(x) - 1
    return where(x[last] != x[last], np.nan, (x[last // 2] + x[len(x) // 2]) / 2) if last >= 0 else np.nan


def quantile(a: Any, q: Any) -> Any:
    """Interpolate between the sorted numbers, from whichever end is nearer."""
    x = np.sort(np.ravel(a))

    def one(share: Any) -> Any:
        if not 0 <= share <= 1:
            raise ValueError("a quantile must be from 0 to 1")
        place = (len(x) - 1) * share
        low, high, part = x[int(place)], x[min(int(place) + 1, len(x) - 1)], place - int(place)
        between = where(part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part))
        return where(x[-1] != x[-1], np.nan, 1.0 * between)

    return for_each(one, q)


def percentile(a: Any, q: Any) -> Any:
    """Return a quantile, by its percentage."""
    return quantile(a, np.divide(q, 100))


def average(a: Any, *, weights: Any = None) -> Any:
    """Return the weighted mean."""
    if weights is None:
        return np.mean(a)
    if np.sum(weights) == 0:
        raise ZeroDivisionError("the weights sum to zero")
    return np.sum(np.multiply(a, weights)) / np.sum(weights)


def softmax(x: Any, axis: Any = None) -> Any:
    """Turn scores into chances."""
    weights = np.exp(np.subtract(x, np.max(x, axis, keepdims=True)))
    return weights / np.sum(weights, axis, keepdims=True)


def logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Return ln Σ e^a, without overflow."""
    top = np.nan_to_num(np.max(a, axis, keepdims=True), posinf=0.0, neginf=0.0)
    logs = np.log(np.sum(np.exp(np.subtract(a, top)), axis, keepdims=True)) + top
    return np.sum(logs, axis, keepdims=keepdims)


def log_softmax(x: Any, axis: Any = None) -> Any:
    """Return the logarithms of the chances."""
    return np.subtract(x, logsumexp(x, axis, keepdims=True))


def expit(x: Any) -> Any:
    """Return the logistic function."""
    return 1 / (1 + np.exp(np.multiply(-1.0, x)))


def logit(p: Any) -> Any:
    """Return the log odds."""
    return np.log(np.divide(p, np.subtract(1, p)))


def xlogy(x: Any, y: Any) -> Any:
    """Return x·ln y, which is 0 where x is."""
    return where(np.equal(x, 0) & np.equal(y, y), 0.0, np.multiply(x, np.log(y)))


def rel_entr(x: Any, y: Any) -> Any:
    """Return x·ln(x/y), a term of the Kullback-Leibler divergence."""

    def one(x: Any, y: Any) -> Any:
        if x > 0 and y > 0:
            return x * (np.log1p((x - y) / y) if 0.5 < x / y < 2 else np.log(x) - np.log(y))
        return np.nan if np.isnan(x) or np.isnan(y) else 0.0 if x == 0 and y >= 0 else np.inf

    return for_each(one, x, y)


def erf(x: Any) -> Any:
    """Return the error function."""
    return for_each(math.erf, x)


def gammaln(x: Any) -> Any:
    """Return ln |Γ(x)|."""
    return for_each(math.lgamma, x)


def ndtr(x: Any) -> Any:
    """Return the standard normal distribution function."""
    return 0.5 * for_each(math.erfc, np.multiply(x, -math.sqrt(0.5)))


def ndtri(p: Any) -> Any:
    """Invert it: formula 26.2.22 of Abramowitz and Stegun, and then three steps of Halley's method."""

    def one(p: Any) -> Any:
        tail = min(p, 1 - p)
        t = np.sqrt(-2 * np.log(tail))
        x = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t
        for _ in range(3):
            step = (ndtr(x) - tail) / normal_pdf(x)
            x -= step / (1 + x * step / 2)
        x = where(tail == 0, -np.inf, where(tail == 0.5, 0.0, x))
        return where(p > 0.5, -x, x)

    return for_each(one, p)


def spread(scale: Any) -> Any:
    """Return a standard deviation, or NaN as SciPy does if it is not above 0."""
    return where(np.greater(scale, 0), np.multiply(scale, 1.0), np.nan)


def normal_cdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    """Return the chance of a normal number up to x."""
    return ndtr(np.subtract(x, loc) / spread(scale))


def normal_sf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    """Return the chance of one above x."""
    return ndtr(np.subtract(loc, x) / spread(scale))


def normal_pdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    """Return the normal density."""
    return np.exp(-np.square(np.subtract(x, loc) / spread(scale)) / 2) / math.sqrt(2 * math.pi) / scale


def normal_ppf(q: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    """Return a normal quantile."""
    return ndtri(q) * spread(scale) + loc
