"""NumPy's functions that make and rearrange arrays."""

from typing import Any

import numpy as np

from regretless.primitives.numbers import for_each


def linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    """Return evenly spaced numbers."""
    points = np.arange(num) * ((stop - start) / max(num - endpoint, 1)) + start
    if endpoint and num > 1:
        points[-1] = stop
    return points


def concatenate(arrays: Any, axis: int = 0) -> Any:
    """Join arrays end to end."""
    parts = [np.asarray(each) if axis == 0 else np.transpose(each) for each in arrays]
    if axis not in (0, -1, parts[0].ndim - 1):
        raise ValueError("arrays can be joined along their first axis or their last")
    joined, at = np.zeros((sum(len(each) for each in parts), *parts[0].shape[1:]), np.result_type(*parts)), 0
    for each in parts:
        if each.shape[1:] != joined.shape[1:]:
            raise ValueError("these arrays have different shapes")
        for row in range(len(each)):
            joined[at + row] = each[row]
        at += len(each)
    return joined if axis == 0 else joined.T.copy()


def append(arr: Any, values: Any, axis: Any = None) -> Any:
    """Join two arrays."""
    return (
        concatenate((np.ravel(arr), np.ravel(values))) if axis is None else concatenate((arr, values), axis)
    )


def hstack(tup: Any) -> Any:
    """Join numbers and vectors end to end, or matrices side by side."""
    return concatenate([np.ravel(each) if np.ndim(each) == 0 else each for each in tup], -1)


def vstack(tup: Any) -> Any:
    """Join vectors and matrices as rows."""
    return concatenate([np.reshape(each, (1, len(each))) if np.ndim(each) == 1 else each for each in tup])


def stack(arrays: Any) -> Any:
    """Join arrays along a new first axis."""
    return np.array(arrays)


def delete(arr: Any, obj: Any) -> Any:
    """Leave some cells out."""
    keep = np.ones(np.size(arr), bool)
    keep[obj] = False
    return np.ravel(arr)[keep]


def take(a: Any, indices: Any) -> Any:
    """Pick some cells."""
    return np.ravel(a)[indices]


def flip(m: Any) -> Any:
    """Reverse every axis."""
    return np.ravel(m)[::-1].reshape(np.shape(m))


def roll(a: Any, shift: Any) -> Any:
    """Move the cells along, the last ones to the front."""
    return take(a, (np.arange(np.size(a)) - shift) % np.size(a)).reshape(np.shape(a))


def tile(a: Any, reps: Any) -> Any:
    """Repeat a vector."""
    if np.ndim(a) > 1:
        raise ValueError("np.tile compiles for a vector")
    return take(a, np.arange(np.size(a) * reps) % np.size(a))


def repeat(a: Any, repeats: Any) -> Any:
    """Repeat each cell."""
    return take(a, np.arange(np.size(a) * repeats) // repeats)


def diff(a: Any) -> Any:
    """Subtract from each cell the one before it."""
    later, earlier = np.asarray(a)[..., 1:], np.asarray(a)[..., :-1]
    return later != earlier if later.dtype.kind == "b" else later - earlier


def argwhere(a: Any) -> Any:
    """Return a row of indices for each cell that is true."""
    return np.array(np.nonzero(a)).T


def cumprod(a: Any) -> Any:
    """Multiply each cell by those before it."""
    products = 1 * np.ravel(a)
    for at in range(1, len(products)):
        products[at] *= products[at - 1]
    return products


def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    """Count the cells of a sorted array that come before each number. NaN comes last."""
    cells = np.asarray(a)

    def count(x: Any) -> Any:
        if side == "left":
            return np.sum((cells < x) | ((x != x) & (cells == cells)))
        return np.sum((cells <= x) | (x != x))

    return for_each(count, v)


def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    """Return the bin that each number falls in."""
    edges, side = np.asarray(bins), "left" if right else "right"
    if np.all(edges[:-1] <= edges[1:]):
        return searchsorted(edges, x, side)
    if not np.all(edges[:-1] >= edges[1:]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(edges) - searchsorted(edges[::-1], x, side)


def add_at(a: Any, indices: Any, b: Any) -> None:
    """Add at each index, as often as it occurs."""

    def add(index: Any, amount: Any) -> Any:
        a[index] += amount
        return 0

    if isinstance(indices, tuple):
        rows, columns = indices
        for_each(lambda row, column, amount: add((row, column), amount), rows, columns, b)
    else:
        for_each(add, indices, b)


def bincount(x: Any, weights: Any = None, minlength: Any = None) -> Any:
    """Count how often each whole number occurs."""
    if minlength is None or np.any(np.less(x, 0) | np.greater_equal(x, minlength)):
        raise ValueError("np.bincount compiles for numbers from 0 to minlength - 1; give minlength=")
    counts = np.zeros(minlength, int if weights is None else float)
    add_at(counts, np.asarray(x), 1 if weights is None else weights)
    return counts


def fill_diagonal(a: Any, val: Any) -> None:
    """Assign to a matrix's diagonal."""
    places = np.arange(min(a.shape[0], a.shape[1]))
    a[places, places] = val


def array_equal(a1: Any, a2: Any) -> Any:
    """Tell whether two arrays have the same shape and cells."""
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.equal(a1, a2)))


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    """Tell whether all the cells are close."""
    return bool(np.all(np.isclose(a, b, rtol, atol)))
