"""Time and memory at ten times the usual size, which should be at most ten times the usual."""

import json

from harness import ROUNDS, Row, python

# The first call is not counted, so imports and compiling are in neither figure. Memory is the peak that
# Python and NumPy allocate during a call.
MEASURE = """
import json, sys, time, tracemalloc, numpy as np, regretless as rl
from harness import open_grid

def bandit(arms=10, steps=1000, runs=20_000, settings=1):
    rules = rl.sweep(rl.UCB, c=np.linspace(1.9, 2.1, settings))
    return lambda: rl.simulate(rl.GaussianBandit(arms=arms), rules, steps=steps, runs=runs, rng=0).ranking()

def grid(states):
    return rl.Maze(open_grid(round(states**0.5)), time_limit=states)

def learn(states):
    maze = grid(states)
    return lambda: rl.simulate(maze, rl.QLearning(), episodes=20, runs=32, rng=0)

def solve(states):
    maze = grid(states)
    return lambda: rl.solve(maze, 0.99)

def trace(steps):
    return lambda: rl.trace(rl.GaussianBandit(arms=10), rl.UCB(c=2), steps=steps, rng=0)

def evaluate(rows):
    arms = np.random.default_rng(0).integers(2, size=rows)
    log = rl.Log(("a", "b"), arms, np.random.default_rng(1).random(rows), np.full(rows, 0.5))
    return lambda: rl.evaluate(log, {"a": 1})

job = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
times = []
for _ in range(1 + int(sys.argv[3])):
    start = time.perf_counter()
    job()
    times.append(time.perf_counter() - start)
tracemalloc.start()
job()
print(json.dumps([min(times), tracemalloc.get_traced_memory()[1] / 1e6]))
"""
CASES = [  # the task, its function above, its other sizes, and the size that grows
    ("`simulate` and `ranking`, {:,} runs", "bandit", {}, "runs", 20_000),
    ("`simulate` and `ranking`, {:,} steps", "bandit", {}, "steps", 1000),
    ("`simulate` and `ranking`, {:,} arms", "bandit", {"runs": 2000, "steps": 10_000}, "arms", 100),
    ("`simulate` and `ranking`, {:,} settings", "bandit", {"runs": 1000}, "settings", 50),
    ("`simulate`, {:,} states and steps an episode", "learn", {}, "states", 10_000),
    ("`solve`, {:,} states", "solve", {}, "states", 100_000),
    ("`trace`, {:,} steps", "trace", {}, "steps", 10**5),
    ("`evaluate`, {:,} rows", "evaluate", {}, "rows", 10**6),
]


def rows():
    for task, function, sizes, name, size in CASES:
        usual, large = (
            json.loads(python("-c", MEASURE, function, json.dumps(sizes | {name: count}), ROUNDS))
            for count in (size, 10 * size)
        )
        for unit, small, big in zip(("s", "MB"), usual, large, strict=True):
            yield Row(task.format(10 * size), unit, big, {"ten times a tenth": 10 * small}, 1, True)
