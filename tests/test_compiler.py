"""Compiled code does what Python and NumPy do."""

# Each program under test stands on one line.
# ruff: noqa: E501

import itertools
import os

import numpy as np
import pytest
import random_programs
from support import TARGETS, defined, each_run

from regretless.compiler.errors import UnsupportedError


def function_of(body):
    lines = body.replace("\n", "\n    ")
    return defined(f"def function(x, k, rng):\n    {lines}\n", "function")


def assert_agrees(function, rtol=0.0, **options):
    plain = each_run(function, "python", **options)
    for target in ("lanes", "scalar"):
        np.testing.assert_allclose(
            each_run(function, target, **options), plain, rtol=rtol, atol=rtol, err_msg=target
        )


@pytest.mark.parametrize("seed", range(int(os.environ.get("REGRETLESS_PROGRAMS", "12"))))
def test_a_random_program(seed):
    layout = [{}, {"specialised": False, "shape": (11,)}, {"by_run": True}, {"shape": (3,)}][seed % 4]
    assert_agrees(defined(random_programs.program(seed), "program"), **layout)


def checksum_of(expressions):
    """Make a function that weighs every cell of every expression differently."""
    lines = ["total = 0.0"]
    for number, expression in enumerate(expressions):
        lines += [
            f"cells = (np.zeros(1) + ({expression})).flatten()",
            f"total += np.sum(np.nan_to_num(cells, nan=7.0, posinf=8.0, neginf=9.0) * (np.arange(len(cells)) + {number + 1.5}))",
        ]
    return function_of("\n".join([*lines, "return total"]))


ON_LISTS = """
    x // 0.75; x % -0.75; k // (k[::-1]); k % k[::-1]; k / k[::-1]; x ** 2; abs(x) ** 0.3; x ** k; k ** 3; 2.0 ** -k; -k; ~k
    (x > 0) + (k > 0); (x > 0) * (k > 0); ~(x > 0); (x > 0) ^ (k > 0); k << 2; np.sign(x); np.square(k); np.floor(x); np.round(x)
    np.exp(x); np.log(x); np.log1p(abs(x)); np.log2(abs(k)); np.tanh(x); np.sin(x); np.sqrt(k); np.logaddexp(x, k); np.isclose(x, k)
    np.minimum(x, np.log(x)); np.maximum(np.log(x), k); np.clip(x, -1, 0.5); k.clip(0, None); np.isnan(np.log(x)); np.isfinite(1 / x)
    np.log(x).max(); np.argmax(np.log(x)); np.argmin(np.sqrt(x)); k.max(); np.min(k); k.argmax(); np.argmax(x > 0); np.ptp(x); k.prod()
    x.var(); np.std(x, ddof=1); k.mean(); (k > 0).sum(); (k > -6).all(); np.any(k == 0); np.linalg.norm(x); x.dot(k); k @ k
    x.cumsum(); np.sort(x); np.argsort(k, kind="stable"); np.searchsorted(np.sort(x), 0.5); x[[0, -1, 2]]; x[abs(k) % 5]; x[k > 0].sum()
    len(x[k > 0]); np.where(k >= k[1])[0][-1]; x[1:-1]; x[::-2]; x[k[0]:].sum(); x[:k[0]:2].sum(); x[k[0]:k[1]:-1].sum(); x.astype(int)
    np.full(3, x[0]); np.zeros_like(k) + 1; np.ones(len(x) + 1); np.array([x[0], 1, k[0]]); np.arange(2, 9, 3); np.outer(x, k); np.diag(x)
    max(range(len(x)), key=lambda at: x[at]); min(x); sum(k); any(k > 5); all(c > -1 for c in x); k[0] in (1, 2); 0 in k; divmod(k[0], 4)[1]
    np.median(x); np.median(k[1:]); np.median(np.log(x)); list(x).index(max(x)); [c * 2 for c in k].index(2 * k[3]); (7, 8).index(7 + k[0] % 2)
    round(x[0]); math.floor(x[0]); math.ceil(x[1]); math.log(abs(x[0]) + 1, 2); math.pow(abs(x[0]), 1.5); math.erf(x[0]); (3, 5, 8)[k[0] % 3]
    [c * 2 for c in x][k[0] % 5]; [a - b for a, b in zip(x, reversed(k))][1]; ([0.5] * len(x))[2]; list(range(40))[k[0]]; float("inf") > x
"""
ON_TABLES = """
    x[1]; x[k[0, 0, 0] % 2, -1]; x[:, 1]; x[..., k[0, 0, 0] % 3]; x[1, k[0, 0, 0] % 3, k[0, 0, 1] % 3]; x[0].T; x[0, :, None] * x[1, 0]
    x.sum(); x.max(axis=0); x.argmax(axis=-1); np.mean(x[0], axis=1, keepdims=True); x.argmin(); np.trace(x[0]); np.diag(x[1]); x.shape[1]
    x[0] @ x[1]; x @ x[0, 0]; x[0, 0] @ x[1]; np.linalg.solve(x[0] + 9 * np.eye(3), x[1, 0]); np.linalg.inv(x[0] + 9 * np.eye(3)[::-1])
    np.any(x[0] > 0, axis=1); np.sum(x[0] > 1, axis=0); np.sum(np.where(x > 1, 1.0, 0.0), axis=1); np.var(x[1] * 2, axis=0); np.all((x + k)[1].T > -4, axis=1)
    np.linalg.cholesky(x[0] @ x[0].T + np.eye(3))
"""


@pytest.mark.parametrize(
    ("line", "shape"),
    [
        (line.strip(), shape)
        for text, shape in ((ON_LISTS, (5,)), (ON_TABLES, (2, 3, 3)))
        for line in text.strip().splitlines()
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_a_function_means_what_it_does_in_numpy(line, shape):
    assert_agrees(checksum_of(line.split("; ")), rtol=1e-12, shape=shape, specialised=len(line) % 2 == 0)


@pytest.mark.parametrize("cells", [7, 8, 23, 128])
def test_a_sum_has_numpys_very_bits(cells):
    assert_agrees(function_of("return np.sum(x / 7 + 1e6 * k)"), shape=(cells,), specialised=False)


@pytest.mark.parametrize(
    "body",
    [
        # An expression is worked out where Python would, whatever is written afterwards.
        "before = x + 1\nx[0] = 9\nreturn before[0]",
        "def wipe():\n    x[:] = 0\n    return 1\nreturn ((x + 1) * wipe()).sum()",
        "x[:] = x[::-1]\nx[1:] += x[:-1]\nreturn 0",
        # A name for a row, or for one of two tables, is no copy.
        "row = x[1:]\nrow *= 2\nreturn row[0]",
        "y = x * 1\ntable = x if k[0] > 0 else y\ntable[k[1] % 5] = 9\nreturn y.sum()",
        "y = x.copy()\ny[k[0] % 5] = 9\nx[k > 0] += 1\nreturn y.sum()",
        # Each round of a loop makes a new array.
        "old = new = x * 1\nwhile new.sum() < 20:\n    old, new = new, abs(new) * 2 + 1\nreturn (new - old).sum()",
        # What lanes that are switched off would do cannot matter.
        "return x[k[0]] if 0 <= k[0] < len(x) else 7 // k[0]",
        "if k[0] > 0:\n    while k[0] != 0:\n        k[0] -= 1\nreturn 0",
        "if k[0] > 6:\n    while True:\n        pass\nreturn 0",
        "if k[0] > 6:\n    return x[99] + 1 // 0 + never\nnever = 1\nreturn 0",
        "for cell in x:\n    if cell > 0:\n        rng.random()\nreturn rng.random()",
        # Names that have a value only on some paths.
        "for at in range(k[0] % 4 + 1):\n    if at > 0:\n        x[at] -= last\n    last = x[at]\nreturn last",
        "best = None\nfor at in range(len(x)):\n    if best is None or x[at] > x[best]:\n        best = at\nreturn best",
        "pair = (0, x[0]) if k[0] > 0 else (k[1], 2)\nreturn pair[0] * pair[1]",
    ],
)
def test_a_subtle_program(body):
    assert_agrees(function_of(body), specialised=len(body) % 2 == 0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("body", "exception"),
    [
        ("return x[k[0]]", IndexError),
        ("x[k[0] * 2**40] = 1\nreturn 0", IndexError),
        ("return x[x[0]]", IndexError),
        ("return (x + x[1:]).sum()", ValueError),
        ("return x[k > 5].max()", ValueError),
        ("if k[0] > 0:\n    y = 1\nreturn y", UnboundLocalError),
        ("y = 1 if k[0] > 0 else None\nreturn y + 1", TypeError),
        ("k += 0.5\nreturn 0", TypeError),
        ("if k[0] > 4:\n    raise KeyError('mine')\nreturn 0", KeyError),
        ("assert k[0] < 5\nreturn 0", AssertionError),
    ],
)
def test_an_error_is_the_one_that_python_raises(body, exception, target):
    with pytest.raises(exception):
        each_run(function_of(body), target, specialised=False)


@pytest.mark.parametrize("index", list(itertools.permutations(["k[0, 0, 0] % 2", "1", "3"])), ids=str)
def test_each_axis_is_checked_by_itself(index):
    with pytest.raises(IndexError):
        each_run(function_of(f"return x[{', '.join(index)}]"), "lanes", shape=(2, 3, 3))


def test_inlining_that_would_never_end_is_refused(monkeypatch):
    monkeypatch.setattr("regretless.compiler.statements.MOST_INSTRUCTIONS", 5000)
    levels = "\n".join(f"def f{n}(y): return f{n + 1}(y) + f{n + 1}(y + 1) * y" for n in range(25))
    function = defined(
        f"{levels}\ndef f25(y): return y\ndef function(x, k, rng): return f0(x[0])", "function"
    )
    with pytest.raises(UnsupportedError, match="too large"):
        each_run(function, "scalar")


@pytest.mark.parametrize(
    "body",
    [
        # Aliases.
        "v = [c for c in x]\nu = v[:]\nu[0] = 9\nw = v\nw[1] = 7\nreturn v[0] + v[1] + u[1]",
        "a = c = np.zeros(3)\na[0] = x[0]\nreturn c[0]",
        "a = x * 1\nc = a\nif k[0] > 0:\n    a = a * 2\nc[0] = 9\na[1] = 8\nreturn a[0] + 3 * c[1]",
        "a = x * 1\nc = a\nfor n in k:\n    if n > 3:\n        a = a * 2\n    c[0] += 1\n    a[1] += 1\nreturn a[0] + 3 * c[1]",
        "a = x\nwhile k[0] > 0:\n    k[0] -= 2\n    a[0] += 1\n    a = a + 1\na[1] = 5\nreturn a.sum()",
        "left = np.arange(len(x))\nwhile len(left) > 1 + k[0] % 3:\n    left = np.delete(left, np.argmin(x[left]))\nreturn left.sum()",
        "m = x[1:].reshape(2, 2)\nm[1, 0] = 9\nm[[0, 1]] = m[[1, 0]]\nm[m[:, 0] > 0] = 0\nreturn 0",
        "m = np.outer(x, k)\nm[k[0] % 5, k % 5] += 1\nm[m > 2] *= 3\nnp.add.at(x, k % 5, 1)\nnp.add.at(m, (k % 2, k % 3), x)\nreturn (m @ x) @ x",
        # Lists hold what is put in them.
        "v = [0] * len(x)\nv[k[0] % 5] = x[0]\nflags = [False, True]\nflags[0] = k[0]\nreturn sum(v) + flags[0]",
        "n = [0, 0, 0]\nfor c in k:\n    n[c % 3] += 1\nreturn x[n[0] % 5] + n.index(max(n))",
        "v, u = [], [1]\nfor c in x:\n    v.append(c * 2)\n    if c > 0:\n        u.append(k[0])\nv.sort()\nreturn np.argmax(v) + sum(u) + len(u) + v[1]",
        "a = [c for c in x if c >= 0]\na.sort()\nreturn (a[0] if a else 9) + len(np.argwhere(np.outer(x, k) > 1))",
        # Generators are lazy.
        "return any(rng.random() < 0.5 for _ in x) + rng.random()",
        "return all(x[at] > 0 and at < 4 for at in range(9))",
        "for at in (at for at in range(4) if x[at] > 0):\n    x[at + 1] = -1\nreturn 0",
        "c = 1\ng = (c * n for n in k)\nif x[0] > 0:\n    c = 2\nreturn sum(g)",
        "y = 0\nif x[0] > 0 and (y := x[1]) > 0:\n    x[2] = y\nwhile (n := k[0]) > 0:\n    k[0] -= 3\nreturn y + n",
        # Booleans.
        "a, b = x[0] > 0, x[1] > 0\nreturn (a + b) + 4 * (bool(a) + bool(b)) + 16 * ~a",
        # Draws.
        "return rng.choice(x, 3, replace=False) @ [1, 7, 49] + rng.choice(5, 2, False, np.arange(5) / 10).sum()",
        "return rng.multivariate_normal(x[:2], [[2, 1], [1, 0.5]]).sum() + rng.dirichlet([0.001] * 3)[0] + rng.integers(3 * 2**29)",
    ],
)
def test_aliases_lists_and_generators(body):
    assert_agrees(function_of(body), rtol=1e-14, specialised=len(body) % 2 == 0)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return int(k[0]) ** 30", "outgrown"),
        ("return int(k[0]) * 2**62", "outgrown"),
        ("return 1 << (60 + abs(int(k[0])))", "outgrown"),
        ("return (2**63 - 1) + int(k[0])", "outgrown"),
        ("return int(k[0]) * (1 << 64)", "beyond 64 bits"),
        ("return 2**53 + 1 + int(k[0]) == float(2**53 + int(k[0]))", "beyond 2.53"),
        ("y = 2**53 + 1 if k[0] > 1 else 0.5\nreturn y % 2", "beyond 2.53"),
        ("return int(np.log(x[0]))", "NaN|too large"),
        ("k[0] = np.sqrt(x[0])\nreturn 0", "NaN"),
        ("return 7 % int(k[0])", "by zero"),
        ("return 1.0 / float(k[0])", "by zero"),
        ("return math.log(x[0])", "no (real|finite) result"),
        ("return float(x[0]) ** 0.5", "no (real|finite) result"),
        ("return ~bool(x[0])", "write `not`"),
        ("return ((x > 0) - (k > 0)).sum()", "cannot be subtracted"),
        ("return (np.full(3, 100, np.int8) * 2).sum()", "fewer than 64 bits"),
        ("return x.astype(np.float32).sum()", "fewer than 64 bits"),
        ("return x.sum(axis=1)", "out of bounds"),
        ("pairs = zip(x, k)\nreturn sum(a for a, _ in pairs) + sum(b for _, b in pairs)", "only once"),
        (
            "old = new = x * 1\nfor _ in range(k[0]):\n    new[0] = 1\n    old = new = new + 1\nreturn old[0]",
            "two names",
        ),
        ("y = x[:1] * 1\nfor _ in range(k[0]):\n    y = np.append(y, 1)\nreturn y[0]", "longer"),
    ],
)
def test_what_would_differ_from_python_names_the_line(body, reason):
    with pytest.raises(Exception, match=rf"(?=.*line \d+ of)(?=.*({reason}))"):
        each_run(function_of(body), "lanes" if len(body) % 2 else "scalar")


def test_a_narrow_global_is_read_but_not_worked_in():
    source = "BYTES = np.array([200, 100], np.uint8)\ndef function(x, k, rng):\n    return {}"
    assert_agrees(defined(source.format("x[0] * BYTES[k[0] % 2] + int(BYTES[0]) + 100"), "function"))
    with pytest.raises(UnsupportedError, match="fewer than 64 bits"):
        each_run(defined(source.format("BYTES[0] + BYTES[1]"), "function"), "scalar")
