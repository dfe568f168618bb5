"""Tables of visits that mislead a careless analysis, for tests and for benchmarks/verdict_errors.py."""

import numpy as np
import pandas as pd


def visits(share, rate, seed=0, **columns):
    """Each visit gets B with this share. `rate` is the chance of a reward, or a function of getting B."""
    rng = np.random.default_rng(seed)
    is_b = rng.random(len(share)) < share
    reward = rng.random(len(share)) < (rate(is_b) if callable(rate) else rate)
    chance = np.where(is_b, share, 1 - share)
    return pd.DataFrame(
        {"arm": np.where(is_b, "B", "A"), "reward": reward * 1, "probability": chance, **columns}
    )


def ramp(seed=0, rows=20_000):
    """Equal arms over 20 days, at a rate that rises from 3% to 20%, while B goes from 10% to half."""
    day = np.arange(rows) * 20 // rows
    dates = pd.Timestamp("2027-01-01") + pd.to_timedelta(day, "D")
    return visits(np.where(day < 10, 0.1, 0.5), np.linspace(0.03, 0.2, rows), seed, day=dates)


def segments(seed=0, rows=30_000):
    """B is better by 0.03 for everyone, but goes mostly to those who seldom pay. A's mean is 0.3."""
    keen = np.random.default_rng(seed + 99).random(rows) < 0.5
    return visits(np.where(keen, 0.1, 0.8), lambda is_b: 0.1 + 0.4 * keen + 0.03 * is_b, seed, keen=keen)


def returning(seed, lift=0.0):
    """400 users with their own rates, who each come 20 times and keep their arm."""
    rng = np.random.default_rng(seed)
    user, is_b = rng.permutation(np.repeat(np.arange(400), 20)), rng.random(400) < 0.5
    reward = rng.random(8000) < (rng.beta(1, 3, 400) + lift * is_b)[user]
    return pd.DataFrame({"arm": np.where(is_b, "B", "A")[user], "reward": reward, "uid": user})
