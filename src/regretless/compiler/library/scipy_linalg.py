"""The functions of `scipy.linalg`. Unlike NumPy's, they refuse NaN and infinity."""

from typing import Any

import numpy as np

from regretless.compiler.library import linalg


def finite(a: Any) -> Any:
    """Return an array, after the check that SciPy calls `check_finite`."""
    cells = np.asarray(a)
    if not np.isfinite(cells).all():
        raise ValueError("array must not contain infs or NaNs")
    return cells


def solve(a: Any, b: Any) -> Any:
    """Solve a @ x = b."""
    return linalg.solve(finite(a), finite(b))


def inv(a: Any) -> Any:
    """Invert a matrix, or each of a stack of them."""
    return linalg.inv(finite(a))


def det(a: Any) -> Any:
    """Return the determinant."""
    return linalg.det(finite(a))


def cholesky(a: Any, lower: bool = False) -> Any:
    """Return the Cholesky factor, which by default is the upper one."""
    return linalg.cholesky(finite(a)) if lower else linalg.cholesky(finite(a).T).T


def cho_factor(a: Any, lower: bool = False) -> Any:
    """Return what `cho_solve` takes. SciPy leaves the other triangle undefined, and here it is 0."""
    return cholesky(a, lower), lower


def substituted(matrix: Any, x: Any, lower: bool) -> Any:
    """Replace x with the solution, reading only one triangle of the matrix."""
    if len(x) != len(matrix):
        raise ValueError("these arrays have different shapes")
    for step in range(len(x)):
        row = step if lower else len(x) - 1 - step
        if matrix[row, row] == 0:
            raise ValueError("the matrix is singular")
        for known in range(step):
            column = known if lower else len(x) - 1 - known
            x[row] -= matrix[row, column] * x[column]
        x[row] /= matrix[row, row]
    return x


def solve_triangular(a: Any, b: Any, *, lower: bool = False) -> Any:
    """Solve a @ x = b, where a is triangular."""
    return substituted(linalg.square(finite(a)), np.array(finite(b), float), lower)


def cho_solve(c_and_lower: Any, b: Any) -> Any:
    """Solve a @ x = b, given the Cholesky factor of a."""
    factor, is_lower = linalg.square(finite(c_and_lower[0])), c_and_lower[1]
    lower = factor if is_lower else factor.T
    halfway = substituted(lower, np.array(finite(b), float), lower=True)
    return substituted(lower.T, halfway, lower=False)
