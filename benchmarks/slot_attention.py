"""How many slots each rule ends up filling rightly, and the attention that it learns.

python benchmarks/slot_attention.py [runs] prints the table of docs/validation.md.
"""

import sys

import regretless as rl

ATTENTION = [1, 0.5, 0.25]
RULES = [rl.BetaThompson(), rl.UCB(), rl.EpsilonGreedy(0.05), rl.LogisticUCB()]


def rows(runs, steps=10_000):
    articles = rl.BernoulliBandit(means=[0.1, 0.15, 0.2])
    for rule in RULES:
        cells = []
        for known in (False, True):
            page = rl.SlateBandit(articles, attention=ATTENTION, known=known)
            result = rl.simulate(page, rule, steps=steps, runs=runs, rng=0)
            cells.append(f"{result.curves().optimal[-100:].mean():.0%}")
            if not known:
                cells.append(", ".join(f"{each:.2f}" for each in result.slots().estimate))
        yield f"| `{rule}` | {' | '.join(cells)} |"


if __name__ == "__main__":
    for row in rows(int(sys.argv[1]) if sys.argv[1:] else 200):
        print(row, flush=True)
