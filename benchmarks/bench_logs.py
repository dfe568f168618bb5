"""Logs: `evaluate`, `learn_policy` and `replay` against others, and the memory that a large CSV file takes.

obp's pins cannot be met beside ours: install it with --no-deps, then scikit-learn, seaborn and torch.
"""

import contextlib
import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, peak_megabytes, race

import regretless as rl

ARMS = 10
RESAMPLES = 100
TARGET = np.arange(1, ARMS + 1) / np.arange(1, ARMS + 1).sum()
PEAK_MEMORY = """
import sys, regretless as rl
assert not rl.evaluate(rl.read_log(sys.argv[1]), "uniform").reason.any()
"""


def logged(size, seed=0):
    """Log a policy that mixes two distributions in a new proportion for each row."""
    rng = np.random.default_rng(seed)
    mix = rng.random(size)
    arm = np.where(
        rng.random(size) < mix, rng.choice(ARMS, size, p=TARGET[::-1]), rng.integers(ARMS, size=size)
    )
    reward = (rng.random(size) < 0.01 * (arm + 1)).astype(int)
    return arm, reward, mix * TARGET[::-1][arm] + (1 - mix) / ARMS


def pymab_ips(arm, reward, probability):
    from pymab.offline import EstimatorConfig, LoggedBanditDataset, estimate_policy_value
    from pymab.statistics import BootstrapConfig

    class Policy:
        def probabilities_batch(self, contexts, *, n_events):
            return np.broadcast_to(TARGET, (n_events, ARMS))

    dataset = LoggedBanditDataset(arm, reward, probability, ARMS)
    config = EstimatorConfig(bootstrap=BootstrapConfig(n_resamples=RESAMPLES))
    return lambda: estimate_policy_value(dataset, Policy(), config=config)


def obp_ips(arm, reward, probability):
    from obp.ope import InverseProbabilityWeighting

    target = np.tile(TARGET, (len(arm), 1))[:, :, np.newaxis]
    return lambda: InverseProbabilityWeighting().estimate_interval(
        reward=reward, action=arm, pscore=probability, action_dist=target, n_bootstrap_samples=RESAMPLES
    )


def numpy_ips(arm, reward, probability):
    def bootstrap():
        rng, terms = np.random.default_rng(0), TARGET[arm] / probability * reward
        return np.quantile([rng.choice(terms, len(terms)).mean() for _ in range(RESAMPLES)], [0.025, 0.975])

    return bootstrap


def speed(size):
    columns, baselines = logged(size), {}
    for name, make in (("NumPy", numpy_ips), ("pymab", pymab_ips), ("obp", obp_ips)):
        with contextlib.suppress(ImportError):
            baselines[name] = [(make(*columns), size / 1e6)]
    log, policy = rl.Log(tuple(map(str, range(ARMS))), *columns), dict(enumerate(TARGET))
    task = f"`evaluate`, {size:,} rows: three estimators, against IPS alone with {RESAMPLES} resamples"
    return race(task, "M rows/s", (lambda: rl.evaluate(log, policy), size / 1e6), baselines, 5)


def memory(size, parts=50):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for part in range(parts):
            frame = pd.DataFrame(
                dict(zip(("arm", "reward", "probability"), logged(size // parts, part), strict=True))
            )
            frame["user"] = f"user-{part}-" + frame.index.astype(str)
            frame.to_csv(path, mode="a", header=part == 0, index=False)
        peak = peak_megabytes(PEAK_MEMORY, path)
    return Row(f"peak memory, `evaluate` on {size:,} rows of CSV", "MB", peak, {"limit": 1000}, 1, True)


def summary(size):
    arm, reward, _ = logged(size)
    log, frame = (
        rl.Log(tuple(map(str, range(ARMS))), arm, reward),
        pd.DataFrame({"arm": arm, "reward": reward}),
    )
    plain = {"pandas": [(lambda: frame.groupby("arm").reward.agg(["mean", "sem"]), size / 1e6)]}
    task = f"`summary`, {size:,} rows: {ARMS} arms matched in pairs, against plain means and errors"
    return race(task, "M rows/s", (lambda: log.summary("0"), size / 1e6), plain)


def visits(size, seed=0):
    """Log a uniform policy, with three numbers, a boolean and four columns of 70 categories in all."""
    rng = np.random.default_rng(seed)
    users = pd.DataFrame(rng.normal(size=(size, 3)).round(3), columns=["age", "spend", "visits"])
    users["member"] = rng.random(size) < 0.3
    for name, count in {"device": 3, "weekday": 7, "source": 10, "country": 50}.items():
        users[name] = np.array([f"{name}{each}" for each in range(count)], object)[
            rng.integers(count, size=size)
        ]
    arm = rng.integers(ARMS, size=size)
    chance = (
        0.1 + 0.05 * np.tanh(users.age * (arm - 5) / 5) + 0.05 * ((users.device == "device0") & (arm == 2))
    )
    return users.assign(arm=arm, reward=rng.random(size) < chance, probability=1 / ARMS)


def numpy_ridge(x, frame):
    """Return a function from the rows to train on to each arm's predictions for the others."""
    x = np.column_stack([np.ones(len(x)), x])

    def fit(rows, others):
        own, ridge = x[rows], np.eye(x.shape[1])
        return x[others] @ np.linalg.solve(own.T @ own + ridge, own.T @ frame.reward.to_numpy()[rows])

    return fit


def sklearn_ridge(x, frame):
    from sklearn.linear_model import Ridge

    return lambda rows, others: Ridge().fit(x[rows], frame.reward.to_numpy()[rows]).predict(x[others])


def by_hand(frame, make, folds=5):
    """Learn a ridge regression for each arm, and value its policy by cross-fitting, doubly robustly."""
    x = pd.get_dummies(frame.iloc[:, :-3]).to_numpy(float)
    fit, arm, reward = make(x, frame), frame.arm.to_numpy(), frame.reward.to_numpy()
    fold, q = np.random.default_rng(0).integers(folds, size=len(frame)), np.empty((len(frame), ARMS))
    for each in range(ARMS):
        fit(arm == each, slice(1))  # the policy that would be used
        for left_out in range(folds):
            q[fold == left_out, each] = fit((arm == each) & (fold != left_out), fold == left_out)
    terms = q.max(axis=1) + (q.argmax(axis=1) == arm) / frame.probability * (reward - q.max(axis=1))
    return terms.mean(), terms.sem()


def learning(size, *, from_file):
    frame, makers = visits(size), {"pandas and NumPy": numpy_ridge}
    if importlib.util.find_spec("sklearn"):
        makers["scikit-learn"] = sklearn_ridge
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        if from_file:
            frame.to_csv(path, index=False)

        def ours():
            log = rl.read_log(path if from_file else frame, context=frame.columns[:-3])
            return rl.evaluate(log, rl.learn_policy(log))

        def theirs(make):
            return lambda: by_hand(pd.read_csv(path) if from_file else frame, make)

        source = "CSV" if from_file else "a DataFrame"
        task = f"`learn_policy` and `evaluate`, {size:,} rows of {source}, 74 features: 10 folds against 5"
        baselines = {name: [(theirs(make), size / 1e6)] for name, make in makers.items()}
        return race(task, "M rows/s", (ours, size / 1e6), baselines, 1)


def numpy_replay(x, arm, reward, steps, runs):
    """Replay LinUCB with all runs side by side, and with no error from the log."""
    rng, every = np.random.default_rng(0), np.arange(runs)
    inverse, b = np.tile(np.eye(x.shape[1]), (runs, ARMS, 1, 1)), np.zeros((runs, ARMS, x.shape[1]))
    row, done, total = rng.integers(len(x), size=runs), np.zeros(runs), np.zeros(runs)
    while (done < steps).any():
        row = (row + 1) % len(x)
        u = (inverse @ x[row, None, :, None])[..., 0]
        widths = np.einsum("rai,ri->ra", u, x[row])
        chosen = (np.einsum("rai,rai->ra", u, b) + np.sqrt(widths)).argmax(axis=1)
        r = every[(chosen == arm[row]) & (done < steps)]
        a = chosen[r]
        inverse[r, a] -= u[r, a, :, None] * u[r, a, None, :] / (1 + widths[r, a, None, None])
        b[r, a] += reward[row[r], None] * x[row[r]]
        done[r] += 1
        total[r] += reward[row[r]]
    return total.mean() / steps


def replaying(size, steps, runs=128):
    frame, keys = visits(size), ["age", "spend", "visits", "member", "device"]
    log, x = rl.read_log(frame, context=keys), pd.get_dummies(frame[keys]).to_numpy(float)
    theirs = (lambda: numpy_replay(x, frame.arm.to_numpy(), log.reward, steps, runs), runs * steps / 1e6)
    # The resampled logs that give our errors take ten more runs for each.
    ours = (lambda: rl.replay(log, rl.LinUCB(), steps=steps, runs=runs, rng=0), 11 * runs * steps / 1e6)
    return race("`replay` of LinUCB, 10 arms and 7 features", "M steps/s", ours, {"NumPy": [theirs]}, 1)


def long_replay(size):
    """Time the default replay of a long log, beside one run of the same rule in NumPy."""
    frame = visits(size)
    log, x = (
        rl.read_log(frame, context=frame.columns[:-3]),
        pd.get_dummies(frame.iloc[:, :-3]).to_numpy(float),
    )
    steps = size * 97 // (100 * ARMS)
    theirs = (lambda: numpy_replay(x, frame.arm.to_numpy(), log.reward, steps, 1), 1)
    task = f"`replay` of LinUCB, {size:,} rows of 74 features: 3 runs and 10 resampled logs, against one run"
    return race(
        task,
        "replays/s",
        (lambda: rl.replay(log, rl.LinUCB(), steps=steps, rng=0), 1),
        {"NumPy": [theirs]},
        1,
    )


def rows():
    yield speed(10**6)
    yield summary(10**6)
    yield learning(10**6, from_file=False)
    yield learning(10**6, from_file=True)
    yield replaying(20_000, 1000)
    yield long_replay(100_000)
    yield memory(10**7)
