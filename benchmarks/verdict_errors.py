"""Prints the error rates and durations of verdicts: `python benchmarks/verdict_errors.py [runs] [part]`."""

import sys
from pathlib import Path

import numpy as np

import regretless as rl

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import experiments as ex
from exports import ramp, returning, segments, visits

LOOKS, LOOKS_AT_INTERVALS = 40, 4
DAY = 5000


def show(*cells):
    print(
        "|", " | ".join(f"{each:.1%}" if isinstance(each, float) else each for each in cells), "|", flush=True
    )


def head(*titles):
    print()
    show(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def equal(runs):
    head("equal arms", "decisions", "false winner", "mean missed", "lift missed")
    for name, scenario in ex.EQUAL_ARMS.items():
        shares = ex.false_winners(scenario, runs, LOOKS), *ex.misses(scenario, runs, LOOKS_AT_INTERVALS)
        show(name, f"{scenario.steps:,}", *shares)


def declared(runs):
    exports = {
        "order and probabilities": ex.with_probabilities,
        "dates": ex.with_dates,
        "dates and probabilities": ex.with_dates_and_probabilities,
    }
    head("false winners, when the log declares", *exports)
    for name, scenario in ex.EQUAL_ARMS.items():
        if scenario.season not in (ex.steady, ex.jumping):
            show(
                name,
                *(ex.false_winners(scenario._replace(export=each), runs, 14) for each in exports.values()),
            )


def lost_zeros(seed):
    frame = visits(np.full(100_000, 0.5), 0.3, seed)
    return frame[(frame.arm == "A") | (frame.reward == 1) | (np.arange(len(frame)) % 20 > 0)]


def untidy(runs):
    by_arm, no_chances = (lambda seed: ramp(seed).sort_values("arm")), {"probability": None}
    cases = {
        "a ramp during a trend, sorted by arm, with probabilities": (by_arm, {}, None),
        "the same with no probabilities, and unread dates": (by_arm, no_chances, None),
        "the same with `time=`": (by_arm, no_chances | {"time": "day"}, None),
        "probabilities by segment, sorted by segment; B is better": (
            lambda seed: segments(seed).sort_values("keen"),
            {},
            "B",
        ),
        "5% of one arm's zeros lost, in 100,000 rows": (lost_zeros, {}, None),
        "400 users with 20 rows each": (returning, {}, None),
        "the same with `user=`": (returning, {"user": "uid"}, None),
    }
    head("export", "wrong winner", "withheld")
    for name, (make, options, best) in cases.items():
        logs = (rl.read_log(make(seed), **options) for seed in range(runs))
        outcomes = [(log.winner() not in (None, best), "cannot be compared" in log.verdict()) for log in logs]
        show(name, *np.mean(outcomes, axis=0))


def speed(runs):
    rules = {
        "an even split": (rl.UniformRandom(), 0),
        "`AdaptiveTest()`": (rl.AdaptiveTest(), 0),
        "Thompson sampling, `min_probability=0.2`": (rl.BetaThompson(), 0.2),
        "Thompson sampling": (rl.BetaThompson(), 0),
    }
    problems = {(0.03, 0.036): 80_000, (0.3, 0.4): 20_000, (0.1, 0.6): 20_000}
    head("median decisions", *(f"{low * 100:g}% against {high * 100:g}%" for low, high in problems))
    for name, (rule, least) in rules.items():
        cells = []
        for means, steps in problems.items():
            options = {"runs": 5 * runs, "rng": 0, "stop_at_confidence": 0.95, "min_probability": least}
            totals = rl.simulate(rl.BernoulliBandit(means=means), rule, steps=steps, **options).totals()
            median = float(f"{totals.duration.median():.3g}")
            cells.append(f"{'over ' * (median >= steps)}{median:,.0f}")
        show(name, *cells)


def shop(runs):
    rules = {
        "14-day test": rl.ABTest(14 * DAY),
        "even split": rl.UniformRandom(),
        "Thompson": rl.BetaThompson(),
        "adaptive test": rl.AdaptiveTest(),
    }
    late = {"delay": rl.Uniform(0, 2 * DAY), "expire_after": 2 * DAY}
    options = {"steps": 56 * DAY, "runs": 2 * runs, "rng": 0, "stop_at_confidence": 0.95}
    table = rl.simulate(
        rl.BernoulliBandit(means=[0.03, 0.03, 0.03, 0.036], **late), rules, **options
    ).summary()
    head("rule", "days", "undecided", "wrong", "orders lost")
    for name, row in table.iterrows():
        show(name, f"{row.duration / DAY:.1f}", row.undecided, row.wrong, f"{row.regret:.0f}")
    same = rl.simulate(rl.BernoulliBandit(means=[0.03] * 4, **late), rl.AdaptiveTest(), **options).summary()
    print(
        f"\nOn equal checkouts, the adaptive test names a winner in {1 - same.undecided.iloc[0]:.1%} of runs."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (equal, declared, untidy, speed, shop)}
    for name in sys.argv[2:] or parts:
        parts[name](int(sys.argv[1]) if sys.argv[1:] else 200)
