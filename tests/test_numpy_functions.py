"""Each function that the manual lists gives what NumPy, SciPy or `math` does, on ordinary and edge values."""

# Each group of expressions stands on one line.
# ruff: noqa: E501

import re
from pathlib import Path

import numpy as np
import pytest
from support import WIDTHS, cells_of, defined, run_on

from regretless.primitives.tables import zeros

RUNS, CELLS, ROOM = 32, 5, 400
EDGES = [
    np.nan,
    np.inf,
    -np.inf,
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.5,
    -1.5,
    1e300,
    -1e300,
    1e-310,
    710.0,
    2.0**53,
    0.285,
]
HEAD = """
from scipy.special import erf, expit, gammaln, log_softmax, logit, logsumexp, ndtr, ndtri, rel_entr, softmax, xlogy
from scipy.stats import norm
from scipy import linalg
def put(out, at, value):
    cells = np.ravel(np.asarray(value))
    out[at] = len(cells)
    for cell in range(len(cells)):
        out[at + 1 + cell] = cells[cell]
    return at + 1 + len(cells)
def function(tables):
    x, k, out = tables
    at, m = 0, np.outer(x[:3], k[:3]) + np.diag(x[2:]) + 20 * np.eye(3)
"""

ON_ANY_NUMBERS = """
    x + k; x - k; x * k; x / k; x // k; x % k; k // k[::-1]; k % k[::-1]; -x; abs(x); x ** 2; x ** k; abs(x) ** x[::-1]; x < k; x == x[::-1]; np.power(x, 0.25)
    np.sqrt(x); np.log(x); np.exp(x); np.log1p(x); np.expm1(x); np.log2(x); np.log10(x); np.sin(x); np.cos(x); np.tan(x); np.tanh(x); np.arctan2(x, k)
    np.floor(x); np.ceil(x); np.round(x); np.round(x, 2); np.round(k * 7, -1); np.sign(x); np.square(x); np.maximum(x, k); np.minimum(x[::-1], x); np.clip(x, -1, k); np.logaddexp(x, k)
    np.where(x, k, x); np.isnan(x); np.isinf(x); np.isfinite(x); np.isclose(x, k); np.nan_to_num(x); np.logical_xor(x, k); np.allclose(x, k); np.array_equal(x, x); x.astype(bool)
    np.sum(x); np.prod(k); np.mean(x); np.var(x); np.std(x); np.max(x); np.min(x); np.argmax(x); np.argmin(x); np.any(x); np.all(x); np.count_nonzero(x); np.ptp(x)
    np.cumsum(x); np.cumprod(k); np.diff(x); np.sort(x); np.argsort(x, kind="stable"); np.median(x); np.flatnonzero(x); np.nonzero(x)[0]; np.searchsorted(np.sort(x), x)
    np.digitize(x, [-1, 0, 2.5]); np.digitize(x, np.array([2.5, 0, -1]), right=True); np.concatenate([x, k]); np.append(k, x[0]); np.delete(x, k[0] % 5); np.delete(x, [0, 3])
    np.hstack([x, 1]); np.vstack([x, k]); np.stack([x, k]); np.flip(x); np.roll(x, k[0]); np.tile(k, 2); np.repeat(k, 2); np.take(x, k % 5); np.reshape(x[1:], (2, -1)).T; x.reshape(-1, 1) + k
    np.min(x > 0); (k * 2**60 + 1).argmax(); (k * 2**60 - k[::-1]).argmin(); (x > 0) @ (k > 0); (x > 0)[0] + (k > 0)[0]; ~(x[0] > 0); max(x); min(k); sum(x > 0); x[0].item()
    expit(x); logit(x); xlogy(k, x); rel_entr(x, x[::-1]); rel_entr(abs(k), x); erf(x); ndtr(x); ndtri(x); softmax(x); logsumexp(x); norm.cdf(x); norm.sf(x, 1, k); norm.pdf(x); norm.ppf(x)
"""
ON_ORDINARY_NUMBERS = """
    np.zeros(3); np.ones((2, 2), int); np.full(2, x[0]); np.empty(0); np.zeros_like(k); np.full_like(k, 2.7); np.array([x[0], 1]); np.asarray((1, 2)); np.copy(x); np.eye(2); np.full((2, 5), x)
    np.arange(5); np.arange(0.1, 1, 0.3); np.linspace(x[0], k[0], 4); np.linspace(0, 1, len(x), endpoint=False); np.linspace(2, 3, 1); np.bincount(k % 3, minlength=3)
    np.quantile(x, 0.3); np.quantile(k, [0, 0.5, 0.9, 1]); np.percentile(x, 75); np.average(x, weights=abs(k) + 1); log_softmax(x); gammaln(abs(x) + 1); ndtri(expit(20 * x))
    m @ m; np.dot(m, x[:3]); np.trace(m); np.linalg.det(m); np.linalg.slogdet(-m)[0]; np.linalg.slogdet(m)[1]; np.linalg.det(np.ones((2, 2))); np.linalg.norm(m, axis=1); np.linalg.norm(x, 1)
    np.linalg.solve(m, x[:3]); np.linalg.inv(m); np.linalg.inv(np.stack([m, m @ m.T])); np.linalg.cholesky(m @ m.T); softmax(m, axis=1); logsumexp(m, axis=0); np.cumsum(m, axis=1); np.concatenate([m, m], axis=1)
    x[:3] @ np.stack([m, m.T]); np.stack([m, m.T]) @ np.stack([x[:3], k[:3]])[..., None]; m[:2] @ np.stack([m, m.T]); np.einsum("i,kij,j->k", x[:3], np.stack([m, m * m]), k[:3])
    np.einsum("kj, ji", m, m[:, :2]); np.einsum("ii", m); np.einsum("ij->j", m); np.einsum("i,j->ji", k, k[:2]); np.einsum("i,i->", x, k); np.einsum("ii,i->i", m, k[:3])
    linalg.cholesky(m @ m.T); linalg.cho_solve(linalg.cho_factor(m @ m.T), x[:3]); linalg.cho_solve((m, True), m.T); linalg.solve_triangular(m, x[:3]); linalg.solve_triangular(m, m.T, lower=True); linalg.solve(m, k[:3]); linalg.inv(m); linalg.det(m)
    m[k[:2] % 3, k[2:4] % 3]; m[k[0] % 3, k % 3]; m[:, [2, 0]]; m[m > 1]; m[m[:, 0] > 0]; m[:, x[:3] > 0].sum(axis=1); np.nonzero(m > 1)[1]; m[k[:2, None] % 3, k[2:] % 3]; m[None, [0, 1], ..., 1]
    sorted(x); sorted(k, reverse=True)[:2]; sorted(range(5), key=lambda a: -k[a]); [a for _, a in sorted(zip(k, range(5)))]; max(enumerate(k), key=lambda p: p[1]); max((c, -a) for a, c in enumerate(k))
    max(x[0], x[1], key=abs); max(range(5), key=x.__getitem__); min((c for c in x if c > 1), default=9); next((a for a in range(5) if x[a] > 1), -1); list(k).count(k[0]); x.tolist()[1]
    round(float(x[0]) + 0.035, 2); round(x[0] + 0.035, 2); round(x[0]); 2 ** -abs(int(k[0])); int(float(k[0] ** 2) ** 1.5); int(math.log(10 ** abs(int(k[0])), 10)); 1 / 2 ** (40 * abs(int(k[0])))
    math.gamma(abs(x[0]) + 1); math.prod(k); np.array([x * c for c in k]); [(y := c * 2) + y for c in k]; divmod(x[0], 0.75); len([c for c in x if c > 0]); np.outer(x > 0, k > 0)
"""


def results(function, target, values):
    width, found = WIDTHS[target], []
    tables = zeros((CELLS,), float, width), zeros((CELLS,), np.int64, width), zeros((ROOM,), float, width)
    rng = np.random.default_rng(0)
    drawn = rng.choice(values, (RUNS, CELLS)), rng.integers(-4, 5, (RUNS, CELLS))
    for first in range(0, RUNS, width):
        for table, cells in zip(tables, (*drawn, np.zeros((RUNS, ROOM))), strict=True):
            cells_of(table)[:] = cells[first : first + width].T.ravel()
        run_on(target, function, tables)
        found.append(cells_of(tables[2]).reshape(ROOM, width).T.copy())
    return np.vstack(found)


@pytest.mark.parametrize(
    ("line", "values"),
    [
        (line.strip(), values)
        for text, values in ((ON_ANY_NUMBERS, EDGES), (ON_ORDINARY_NUMBERS, np.arange(-6, 7) / 4))
        for line in text.strip().splitlines()
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_some_functions(line, values):
    function = defined(
        HEAD + "".join(f"    at = put(out, at, {each})\n" for each in line.split("; ")), "function"
    )
    plain = results(function, "python", values)
    for target in ("lanes", "scalar"):
        np.testing.assert_allclose(results(function, target, values), plain, 1e-12, 1e-14, err_msg=target)


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}(np.diag(x * x + 1))" for name in ("inv", "det", "cholesky")),
        *(f"{name}(np.eye(5), x)" for name in ("solve", "solve_triangular")),
        "cho_solve((np.eye(5), True), x)",
    ],
)
@pytest.mark.parametrize("target", ["python", "lanes", "scalar"])
def test_scipy_refuses_what_is_not_finite(call, target):
    function = defined(f"{HEAD}    at = put(out, at, linalg.{call})\n", "function")
    for wild in (np.nan, np.inf):
        with pytest.raises(ValueError, match="infs or NaNs"):
            results(function, target, [1.0, wild])


def test_every_function_that_the_manual_lists_is_tried():
    page = (Path(__file__).parent.parent / "docs" / "own-rules.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (?:making|rearranging|each cell|whole arrays|matrices|SciPy).*", page)
    names = {name.split(".")[-1] for name in re.findall(r"`([a-z][\w.]*)`", "".join(rows))} - {"math", "at"}
    assert len(rows) == 6
    assert [name for name in names if f"{name}(" not in HEAD + ON_ANY_NUMBERS + ON_ORDINARY_NUMBERS] == []
