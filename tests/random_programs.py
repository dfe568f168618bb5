"""Writes random functions of two tables, `x` of floats and `k` of ints, and of a stream, `rng`."""

import random

# F is a float, I an int, B a boolean, A an array of floats, and P a place in one.
GRAMMAR = {
    "F": (
        ["a", "b", "x[P]", "0.75", "rng.random()"],
        [
            *(
                "(F + F)",
                "(F - I)",
                "(F * F)",
                "(F / (abs(F) + 1))",
                "max(F, F)",
                "min(F, I * 1.0)",
                "(F if B else F)",
            ),
            *(
                "np.sqrt(abs(F))",
                "rl.log(abs(F) + 1)",
                "rng.normal(F, 2)",
                "helper(F, I, x)",
                "float(B)",
                "(F % 3)",
            ),
            *(
                "np.sum(A)",
                "A.max()",
                "np.mean(A)",
                "A[P]",
                "sum(x[:P], 0.0)",
                "max(A)",
                "rng.beta(2, abs(F) % 9 + 0.5)",
            ),
            *("float(sum(c * F for c in x if c > F))", "x[x >= x[P]].min()"),
            *(
                "u[P]",
                "w[P]",
                "items[P]",
                "sum(items)",
                "sorted(items)[P]",
                "max(items, key=abs)",
                "round(F, 1)",
            ),
            *(
                "next((c for c in A if c > F), 0.5)",
                "(1 / 2 ** (int(I) % 99))",
                "max((c, d) for c, d in zip(k, A))[1]",
            ),
        ],
    ),
    "I": (
        ["i", "j", "k[P]", "2", "-3", "rng.integers(4)"],
        [
            *(
                "(I + I)",
                "(I - I)",
                "(I * I % 101)",
                "(I // 3)",
                "(I % -5)",
                "(I // (abs(I) + 1))",
                "(I & I)",
                "(I >> 1)",
            ),
            *(
                "max(I, I)",
                "(I if B else I)",
                "(I + B)",
                "np.argmax(A)",
                "A.argmin()",
                "np.count_nonzero(A > F)",
                "(I or I)",
            ),
            "rng.choice(np.flatnonzero(x == x.max()))",
            *("counts[P]", "((int(I) % 7) ** 20 % 101)", "(int(I) % 64 << 55 >> 54)", "(bool(B) + bool(B))"),
        ],
    ),
    "B": (
        ["flag", "(a < b)", "(i == j)"],
        [
            "(F < F)",
            "(I >= I)",
            "(B and B)",
            "(B or B)",
            "(not B)",
            "(I < I <= I)",
            "(A > F).any()",
            "(rng.random() < 0.4)",
            *("any(rng.random() < c for c in A)", "all(c > F for c in items)", "(I in counts)"),
            *("((A[P] > 0) + (A[P] < 1))", "(~(A[P] > F))"),
        ],
    ),
    "A": (
        ["x", "v", "(k * 0.5)", "u", "np.array(items)"],
        [
            "(A + A)",
            "(A * F)",
            "np.where(A > F, A, F)",
            "np.maximum(A, A)",
            "A[::-1]",
            "np.abs(A)",
            "(A if B else A)",
            "np.clip(A, -1, F)",
            "rng.random(len(x))",
            "(np.sum(np.outer(A, x) > F, axis=1) * 0.5)",
            "(A[:, None] - A).max(axis=0)",
            "np.mean(A[:, None] * A, axis=1)",
            "(np.any(A[:, None] > A, axis=0) * 1.0)",
        ],
    ),
    "P": (["0", "-1", "(i % len(x))", "(-1 - j % len(x))"], ["(I % len(x))"]),
}
SIMPLE = [
    *(
        "a = F % 50",
        "b += F % 7",
        "i = I % 97",
        "j -= I % 5",
        "flag = B",
        "a, b = b, F % 50",
        "x[P] = F % 50",
        "k[P] += I % 5",
    ),
    *(
        "x[:] = A % 50",
        "v = A % 50",
        "x[x > F] = F % 9",
        "x[1:] += x[:-1] % 3",
        "best = F % 9 if B else None",
    ),
    "a = a if best is None else best",
    *("u = u * 2 % 9", "u[P] = F % 9", "w[P] += F % 9", "u = w", "u += A % 3", "w[k > I] = F % 9"),
    *("items[P] = F % 9", "counts[P] += 1", "items = items[:]", "b = (a := F % 9) + 1"),
]
HEAD = """
def helper(y, n, x):
    for cell in x:
        if cell > y:
            return cell + n
    return y / 2


def program(x, k, rng):
    a, b, i, j, flag, v, best = 1.0, x[0], 0, k[1], False, x * 2, None
    u = w = x + 1
    items, counts = [c * 1.0 for c in k], [0] * len(x)
"""


def filled(template, rng, depth=2):
    def expression(kind):
        leaves, others = GRAMMAR[kind]
        return filled(rng.choice(others if depth > 0 and rng.random() < 0.6 else leaves), rng, depth - 1)

    return "".join(
        expression(letter) if letter in GRAMMAR and is_alone(template, at) else letter
        for at, letter in enumerate(template)
    )


def is_alone(text, at):
    return not text[at + 1 : at + 2].isalpha()


def block(rng, depth, in_loop=False):
    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["simple", "simple", "if", "if", "for", "while"] if depth else ["simple"])
        if kind == "simple":
            lines.append(filled(rng.choice(SIMPLE), rng))
        elif kind == "if":
            exits = [[], [], [filled("return F", rng)], *([["break"], ["continue"]] * in_loop)]
            for head in [filled("if B:", rng), "else:"][: rng.randint(1, 2)]:
                lines += [head, *indented(block(rng, depth - 1, in_loop) + rng.choice(exits))]
        else:
            n = f"n{depth}"
            if kind == "for":
                heads = [
                    f"{n} in range(2)",
                    f"{n} in range(I % 4)",
                    f"{n} in range(I % 4, -1, -2)",
                    f"{n}, b in enumerate(x)",
                    f"{n}, a in zip(k, A % 9)",
                ]
                head, first = [f"for {filled(rng.choice(heads), rng)}:"], f"i = (i + {n}) % 97"
            else:
                head, first = [f"{n} = 0", f"while {n} < 3 and {filled('B', rng)}:"], f"{n} += 1"
            lines += head + indented([first, *block(rng, depth - 1, True)])
            lines += ["else:", *indented(block(rng, 0))] if rng.random() < 0.2 else []
    return lines


def indented(lines):
    return [f"    {line}" for line in lines]


def program(seed):
    rng = random.Random(seed)
    body = [
        *block(rng, 3),
        *block(rng, 1),
        "return a + b + i + j + flag + v[0] + u[0] + w[1] + items[0] + counts[0] + rng.random()",
    ]
    return HEAD + "\n".join(indented(body)) + "\n"
