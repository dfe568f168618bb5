"""How often `evaluate`'s intervals hold the truth on logs of users, counts, slots and slates.

python benchmarks/log_designs.py [LOGS] [FOLDER]

FOLDER may hold obd-men-uniform.csv and obd-men-thompson.csv, the Open Bandit Dataset's sample logs.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import regretless as rl

ATTENTION = np.array([1, 0.6, 0.3])
MEANS = np.array([[0.5, 0.1, 0.3, 0.2, 0.4], [0.05, 0.3, 0.1, 0.2, 0.1]])
"""For each of two kinds of user, the click rates of five arms in the top slot."""
FAVOUR = np.array([[8, 1, 3, 1, 2], [1, 8, 1, 3, 1]])
RANKING = ["c", "a", "b"]
RANKING_VALUE = ATTENTION @ MEANS.mean(axis=0)[[2, 0, 1]] / 3


def users(rng, count=400, rows=20, rate=0.2):
    """Keep each user, who has a rate of their own, in one arm."""
    user = np.repeat(np.arange(count), rows)
    arm, rates = rng.choice(["a", "b"], count), rng.beta(1, 1 / rate - 1, count)
    return pd.DataFrame(
        {"user": user, "arm": arm[user], "reward": rng.random(len(user)) < rates[user], "probability": 0.5}
    )


def days(rng, count=14):
    """Total each arm's visitors by day, under a split of 90 to 10."""
    first = rng.binomial(1000, 0.9, count)
    visitors = np.append(first, 1000 - first)
    reward = rng.binomial(visitors, np.repeat([0.03, 0.06], count))
    return pd.DataFrame({"arm": np.repeat(["a", "b"], count), "visitors": visitors, "reward": reward})


def slates(rng, pages=1500):
    """Fill three slots from the top, each in proportion to the favour of the arms that are left."""
    kind, frames = rng.integers(2, size=pages), []
    favour, page = FAVOUR[kind].astype(float), np.arange(pages)
    for slot, attention in enumerate(ATTENTION):
        chances = favour / favour.sum(axis=1, keepdims=True)
        arm = (rng.random((pages, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        columns = {"page": page, "position": slot + 1, "kind": kind, "arm": np.take(list("abcde"), arm)}
        columns["reward"] = rng.random(pages) < attention * MEANS[kind, arm]
        frames.append(pd.DataFrame(columns | {"probability": chances[page, arm]}))
        favour[page, arm] = 0
    return pd.concat(frames, ignore_index=True)


def marginal(frame):
    """Replace each probability with that of the arm in that slot, summed over all that could be above."""
    chances = np.zeros((2, 3, 5))
    for kind, *arms in np.ndindex(2, 5, 5, 5):
        if len(set(arms)) == 3:
            favour = FAVOUR[kind, arms]
            chances[kind, range(3), arms] += np.prod(favour / (FAVOUR[kind].sum() - favour.cumsum() + favour))
    return frame.assign(probability=chances[frame.kind, frame.position - 1, frame.arm.map("abcde".index)])


IN_SLATES = {"slot": "position", "slate": "page"}
CASES = {
    "400 users with 20 rows each": (users, {"user": "user"}, "a", 0.2),
    "60 users with 50 rows each, rate 0.02": (
        lambda rng: users(rng, 60, 50, 0.02),
        {"user": "user"},
        "a",
        0.02,
    ),
    "daily counts, the arm with a tenth": (
        days,
        {"trials": "visitors", "probability": {"a": 0.9, "b": 0.1}},
        "b",
        0.06,
    ),
    "slots, a ranking": (lambda rng: marginal(slates(rng)), {"slot": "position"}, RANKING, RANKING_VALUE),
    "slates, a ranking": (slates, IN_SLATES, RANKING, RANKING_VALUE),
    "slates, a ranking, with contexts": (slates, IN_SLATES | {"context": "kind"}, RANKING, RANKING_VALUE),
    "slates, uniform": (slates, IN_SLATES, "uniform", ATTENTION.mean() * MEANS.mean()),
    "slates, 200 pages": (lambda rng: slates(rng, 200), IN_SLATES, RANKING, RANKING_VALUE),
}


def coverage(make, options, policy, truth, logs):
    """Return the share of the intervals that hold the truth, by estimator, and of logs that cannot tell."""
    rng = np.random.default_rng(0)
    tables = [rl.evaluate(rl.read_log(make(rng), **options), policy) for _ in range(logs)]
    told = [table for table in tables if table.value.notna().all()]
    return *np.mean([(each.low <= truth) & (truth <= each.high) for each in told], axis=0), 1 - len(
        told
    ) / logs


def open_bandit(folder):
    """Value each log's policy on the other log, beside what it really earned."""
    options = {"arm": "item_id", "reward": "click", "probability": "propensity_score", "slot": "position"}
    uniform, thompson = (
        rl.read_log(Path(folder, f"obd-men-{name}.csv"), **options) for name in ("uniform", "thompson")
    )
    shares = pd.crosstab(thompson.slot, np.take(thompson.arms, thompson.arm), normalize="index")
    for name, own, table in (
        ("uniform", uniform, rl.evaluate(thompson, "uniform")),
        ("Thompson", thompson, rl.evaluate(uniform, shares.loc[uniform.slot].reset_index(drop=True))),
    ):
        print(f"\n{name} earned {own.reward.mean():.4f}. From the other log:\n{table.round(4)}")


if __name__ == "__main__":
    print("| log | ips | snips | dr | cannot tell |\n|---|--:|--:|--:|--:|")
    for name, case in CASES.items():
        shares = coverage(*case, int(sys.argv[1]) if sys.argv[1:] else 1000)
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
    if sys.argv[2:]:
        open_bandit(sys.argv[2])
