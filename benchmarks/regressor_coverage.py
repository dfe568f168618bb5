"""Policies learned with scikit-learn's regressors on an XOR of two features, and their intervals' coverage.

python benchmarks/regressor_coverage.py [LOGS]
"""

import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

import regretless as rl

MODELS = {
    "the default": (None, 20_000, 1),
    "boosting": (HistGradientBoostingRegressor(), 20_000, 0),
    "a tree of depth 4": (DecisionTreeRegressor(max_depth=4), 2000, 1),
    "a tree that fits every row": (DecisionTreeRegressor(), 2000, 1),
}
"""Each with its rows, and whether it is quick enough to repeat."""


def users(rng, rows):
    """Return users, and each arm's chance of a click: 0.29 for the right one, and 0.13 for the other."""
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x", "y", "noise"])
    return frame, np.where((frame.x * frame.y > 0).to_numpy()[:, None] == [False, True], 0.29, 0.13)


def trial(model, rows, seed):
    """Return a learned policy's true value, and whether its own log's interval holds that."""
    rng = np.random.default_rng(seed)
    (frame, means), (others, their_means) = users(rng, rows), users(rng, 20_000)
    arm = rng.integers(2, size=rows)
    frame = frame.assign(arm=arm, reward=rng.random(rows) < means[np.arange(rows), arm], probability=0.5)
    log = rl.read_log(frame, context=list(others))
    policy = rl.learn_policy(log, model=model)
    truth = their_means[np.arange(len(others)), policy.select(others).astype(int)].mean()
    table = rl.evaluate(log, policy, model=model)
    return truth, table.low.dr <= truth <= table.high.dr


if __name__ == "__main__":
    print("| model | rows | logs | true value | coverage |\n|---|--:|--:|--:|--:|")
    for name, (model, rows, is_quick) in MODELS.items():
        logs = (int(sys.argv[1]) if sys.argv[1:] else 100) if is_quick else 3
        value, covered = np.mean([trial(model, rows, seed) for seed in range(logs)], axis=0)
        print(f"| {name} | {rows:,} | {logs} | {value:.3f} | {covered:.0%} |", flush=True)
