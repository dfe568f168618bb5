"""`simulate` on environments written in Python, against hand-written Numba loops and gymnax."""

import tempfile
from dataclasses import dataclass

import environment_baselines as baselines
from bench_tabular import UNIT, counted
from environment_baselines import DAYS, DEMANDS, ORDERS, SHELF, on_threads
from harness import ROUNDS, Row, python, race

import regretless as rl

FIRST_CALL = """
import time, regretless as rl
class Walk(rl.Environment):
    def start(self, rng):
        return {}
    def step(self, state, action, rng):
        {}
problem, rule, simulate = Walk(states={}, actions=2, time_limit=20), rl.Sarsa(), rl.simulate
start = time.perf_counter()
simulate(problem, rule, episodes=2, runs=32)
print(time.perf_counter() - start)
"""
NEW_ENVIRONMENTS = {
    "discrete": ("0", "return min(state + action + rng.integers(2), 20), -1.0, state == 20", "21"),
    "continuous": (
        "rng.random(), 0.0",
        "return (state[0] * state[1], 0.5 * action + rng.uniform(0, 0.5)), -1.0, state[0] < 0.01",
        "[rl.Interval(0, 1)] * 2",
    ),
}


@dataclass(frozen=True)
class Stock(rl.Environment):
    def start(self, rng):
        return 0

    def step(self, state, action, rng):
        held = min(state + action, SHELF)
        sold = min(held, rng.integers(DEMANDS))
        return held - sold, 3.0 * sold - action - 0.1 * (held - sold), False


def ours(problem, rule, episodes, runs):
    def experiment():
        result = rl.simulate(problem, rule, episodes=episodes, runs=runs, rng=0, progress=False)
        return result.summary().length.iloc[0] * episodes * runs

    return counted(experiment)


def numba(episodes, runs, *loops):
    return {"Numba": [counted(on_threads(loop, episodes, runs)) for loop in loops]}


def first_call(code):
    with tempfile.TemporaryDirectory() as folder:
        return float(python("-c", code, REGRETLESS_CACHE=folder))


def rows():
    task, greedy = "Sarsa, mountain car", rl.Sarsa(0.5, epsilon=0, discount=1)
    car = ours(rl.mountain_car(), greedy, 500, 1000)
    yield race(task, UNIT, car, numba(500, 128, baselines.car_sarsa), 3)
    scans = [counted(baselines.gymnax_sarsa(4000, runs)) for runs in (64, 512)]
    yield race(task, UNIT, car, {"gymnax": scans}, 15)
    traced = ours(rl.mountain_car(), rl.SarsaLambda(), 500, 256)
    loops = map(baselines.car_sarsa_lambda, (True, False))
    yield race("SarsaLambda, mountain car", UNIT, traced, numba(500, 16, *loops), 2)
    pole = ours(rl.cart_pole(), rl.ActorCritic(), 1000, 128)
    yield race("ActorCritic, cart-pole", UNIT, pole, numba(1000, 32, baselines.pole_actor_critic), 3)
    stock = ours(Stock(states=SHELF + 1, actions=ORDERS, time_limit=DAYS), rl.Sarsa(), 1000, 1000)
    yield race("Sarsa, a user's inventory", UNIT, stock, numba(1000, 256, baselines.stock_sarsa), 3)
    for kind, parts in NEW_ENVIRONMENTS.items():
        least = min(first_call(FIRST_CALL.format(*parts)) for _ in range(ROUNDS))
        yield Row(f"first call on a new {kind} environment", "s", least, {"limit": 1}, 1, True)
