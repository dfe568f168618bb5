"""The functions of `numpy.linalg`."""

from typing import Any

import numpy as np


def square(a: Any) -> Any:
    """Return a copy of a square matrix, in floats."""
    matrix = np.array(a, float)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[-1]:
        raise ValueError("this takes one square matrix; loop over a stack of them")
    return matrix


def pivot(matrix: Any, right: Any, column: Any) -> Any:
    """Swap the row with the largest cell in a column up to the diagonal, and return -1 for each swap."""
    sign = 1.0
    for row in range(column + 1, len(matrix)):
        if abs(matrix[row, column]) > abs(matrix[column, column]):
            matrix[row], matrix[column] = matrix[column].copy(), matrix[row].copy()
            right[row], right[column] = right[column].copy(), right[row].copy()
            sign = -sign
    return sign


def solve(a: Any, b: Any) -> Any:
    """Solve a @ x = b, by Gauss-Jordan elimination with partial pivoting."""
    matrix, right = square(a), np.array(b, float)
    if len(right) != len(matrix):
        raise ValueError("these arrays have different shapes")
    for column in range(len(matrix)):
        pivot(matrix, right, column)
        if matrix[column, column] == 0:
            raise ValueError("the matrix is singular")
        right[column] /= matrix[column, column]
        matrix[column] /= matrix[column, column]
        for row in range(len(matrix)):
            if row != column:
                right[row] -= matrix[row, column] * right[column]
                matrix[row] -= matrix[row, column] * matrix[column]
    return right


def inv(a: Any) -> Any:
    """Invert a matrix, or each of a stack of them."""
    if np.ndim(a) != 3:
        return solve(a, np.eye(len(a)))
    inverses = np.array(a, float)
    for number in range(len(inverses)):
        inverses[number] = solve(inverses[number], np.eye(inverses.shape[1]))
    return inverses


def factors(a: Any) -> Any:
    """Return numbers whose product is the determinant, by Gaussian elimination."""
    matrix, unused, diagonal = square(a), np.zeros(len(a)), np.zeros(len(a))
    for column in range(len(matrix)):
        diagonal[column] = pivot(matrix, unused, column) * matrix[column, column]
        if diagonal[column] != 0:
            for row in range(column + 1, len(matrix)):
                matrix[row] -= matrix[row, column] / matrix[column, column] * matrix[column]
    return diagonal


def det(a: Any) -> Any:
    """Return the determinant."""
    return np.prod(factors(a))


def slogdet(a: Any) -> Any:
    """Return the determinant's sign, and the logarithm of its size."""
    diagonal = factors(a)
    return np.prod(np.sign(diagonal)), np.sum(np.log(abs(diagonal)))


def cholesky(a: Any) -> Any:
    """Return the lower triangle L with L @ L.T = a."""
    matrix = square(a)
    lower = np.zeros_like(matrix)
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column] - lower[row, :column] @ lower[column, :column]
            if row == column and not rest > 0:
                raise ValueError("the matrix is not positive definite")
            lower[row, column] = np.sqrt(rest) if row == column else rest / lower[column, column]
    return lower


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """Return the length of a vector, of each vector along an axis, or of all a matrix's cells."""
    sizes = np.abs(np.multiply(x, 1.0))
    if ord is None or (ord == 2 and (axis is not None or sizes.ndim == 1)):
        return np.sqrt(np.sum(sizes * sizes, axis, keepdims=keepdims))
    if ord not in (1, np.inf) or (axis is None and sizes.ndim > 1):
        raise ValueError("np.linalg.norm compiles for the norms 1, 2 and np.inf of vectors")
    return np.sum(sizes, axis, keepdims=keepdims) if ord == 1 else np.max(sizes, axis, keepdims=keepdims)


def stacked_product(a: Any, b: Any) -> Any:
    """Return a @ b, where b is a stack of matrices."""
    if a.ndim == 1:
        return np.sum(a[:, None] * b, axis=-2)
    return np.sum(a[..., None] * b[..., None, :, :], axis=-2)
