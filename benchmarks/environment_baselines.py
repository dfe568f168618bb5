"""Hand-written loops for the environments, with the same tiles as ours. Each returns its number of steps.

They break ties by first index, check nothing and record no curves, which all makes them faster.
"""

import functools
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from bandit_baselines import THREADS
from tabular_baselines import ALPHA, EPSILON, GAMMA, LAMBDA, compiled, epsilon_greedy

TILINGS, SIDE = 8, 9
CAR_WEIGHTS = TILINGS * SIDE**2
SHELF, ORDERS, DEMANDS, DAYS = 20, 6, 6, 100
kernel = numba.njit(nogil=True, fastmath=True, error_model="numpy")


def on_threads(loop, episodes, runs):
    def experiment():
        with ThreadPoolExecutor(THREADS) as pool:
            generators = np.random.default_rng(0).spawn(THREADS)
            return sum(pool.map(lambda rng: loop(rng, episodes, runs // THREADS), generators))

    return experiment


@compiled
def drive(x, v, action):
    v = min(max(v + 0.001 * (action - 1) - 0.0025 * np.cos(3 * x), -0.07), 0.07)
    return (x + v, v) if x + v > -1.2 else (-1.2, 0.0)


@compiled
def car_values(w, x, v, tiles):
    """Find a state's tiles, and return its three values."""
    across, up = min(int((x + 1.2) * (64 / 1.7)), 63), min(int((v + 0.07) * (64 / 0.14)), 63)
    left = coast = right = 0.0
    for k in range(TILINGS):
        tiles[k] = tile = (k * SIDE + (across + k >> 3)) * SIDE + (up + 3 * k % 8 >> 3)
        left, coast, right = left + w[tile, 0], coast + w[tile, 1], right + w[tile, 2]
    return left, coast, right


@compiled
def best_of(q):
    return 0 if q[0] >= q[1] and q[0] >= q[2] else 1 if q[1] >= q[2] else 2


@kernel
def car_sarsa(rng, episodes, runs):
    """Greedy SARSA, with α = 0.5 / 8. It corrects Q(S', A') for the update, to save reading it again."""
    steps, tiles, after = 0, np.zeros(TILINGS, np.uint32), np.zeros(TILINGS, np.uint32)
    for _ in range(runs):
        w = np.zeros((CAR_WEIGHTS, 3))
        for _ in range(episodes):
            x, v = rng.uniform(-0.6, -0.4), 0.0
            q = car_values(w, x, v, tiles)
            action = best_of(q)
            value = q[action]
            while x < 0.5:
                x, v = drive(x, v, action)
                q = car_values(w, x, v, after)
                following = best_of(q)
                change = 0.5 / TILINGS * (-1 + (q[following] if x < 0.5 else 0.0) - value)
                value = q[following]
                for k in range(TILINGS):
                    w[tiles[k], action] += change
                    value += change if tiles[k] == after[k] and action == following else 0.0
                    tiles[k] = after[k]
                action, steps = following, steps + 1
    return steps


def car_sarsa_lambda(is_dense):
    """Replacing traces: for every weight, in vectors; or in a list of those above 1e-9."""

    @kernel
    def loop(rng, episodes, runs):
        steps, tiles, after = 0, np.zeros(TILINGS, np.uint32), np.zeros(TILINGS, np.uint32)
        z, listed = np.zeros(CAR_WEIGHTS * 3), np.zeros(CAR_WEIGHTS * 3, np.uint32)
        for _ in range(runs):
            cells = np.zeros(CAR_WEIGHTS * 3)
            w = cells.reshape(CAR_WEIGHTS, 3)
            for _ in range(episodes):
                x, v, count, z[:] = rng.uniform(-0.6, -0.4), 0.0, 0, 0.0
                action = best_of(car_values(w, x, v, tiles))
                while x < 0.5:
                    x, v = drive(x, v, action)
                    q = car_values(w, x, v, after)
                    following = int(rng.random() * 3) if rng.random() < EPSILON else best_of(q)
                    error = -1 + (GAMMA * q[following] if x < 0.5 else 0.0)
                    for k in range(TILINGS):
                        cell = 3 * tiles[k] + action
                        if not is_dense and z[cell] == 0:
                            listed[count], count = cell, count + 1
                        error, z[cell], tiles[k] = error - cells[cell], 1.0, after[k]
                    change, kept = ALPHA / TILINGS * error, 0
                    for place in range(len(z) if is_dense else count):
                        cell = place if is_dense else listed[place]
                        cells[cell] += change * z[cell]
                        z[cell] = GAMMA * LAMBDA * z[cell] if z[cell] > 1e-9 else 0.0
                        if not is_dense:
                            listed[kept], kept = cell, kept + (z[cell] > 0)
                    action, count, steps = following, kept, steps + 1
        return steps

    return loop


@compiled
def pole_tiles(x, v, angle, spin, tiles):
    a, b = min(max(int((x + 2.4) * (64 / 4.8)), 0), 63), min(max(int((v + 3) * (64 / 6)), 0), 63)
    c, d = min(max(int((angle + 0.21) * (64 / 0.42)), 0), 63), min(max(int((spin + 3.5) * (64 / 7)), 0), 63)
    for k in range(TILINGS):
        tile = (k * SIDE + (a + k >> 3)) * SIDE + (b + 3 * k % 8 >> 3)
        tiles[k] = (tile * SIDE + (c + 5 * k % 8 >> 3)) * SIDE + (d + 7 * k % 8 >> 3)


@kernel
def pole_actor_critic(rng, episodes, runs):
    steps, tiles, after = 0, np.zeros(TILINGS, np.uint32), np.zeros(TILINGS, np.uint32)
    for _ in range(runs):
        theta, value = np.zeros((TILINGS * SIDE**4, 2)), np.zeros(TILINGS * SIDE**4)
        for _ in range(episodes):
            x, v, angle, spin = rng.uniform(-0.05, 0.05, 4)
            pole_tiles(x, v, angle, spin, tiles)
            for _ in range(500):
                lead = 0.0
                for tile in tiles:
                    lead += theta[tile, 0] - theta[tile, 1]
                chance = 1 / (1 + np.exp(lead))
                action, sine, cosine = rng.random() < chance, np.sin(angle), np.cos(angle)
                push = ((10.0 if action else -10.0) + 0.05 * spin * spin * sine) / 1.1
                turning = (9.8 * sine - cosine * push) / (0.5 * (4 / 3 - 0.1 * cosine * cosine / 1.1))
                x, v = x + 0.02 * v, v + 0.02 * (push - 0.05 * turning * cosine / 1.1)
                angle, spin = angle + 0.02 * spin, spin + 0.02 * turning
                fell, error, steps = abs(x) > 2.4 or abs(angle) > np.radians(12), 1.0, steps + 1
                pole_tiles(x, v, angle, spin, after)
                for k in range(TILINGS):
                    error += (0.0 if fell else GAMMA) * value[after[k]] - value[tiles[k]]
                change = ALPHA / TILINGS * error
                for k in range(TILINGS):
                    value[tiles[k]] += change
                    theta[tiles[k], 0] -= change * (action - chance)
                    theta[tiles[k], 1] += change * (action - chance)
                    tiles[k] = after[k]
                if fell:
                    break
    return steps


@kernel
def stock_sarsa(rng, episodes, runs):
    for _ in range(runs):
        q = np.zeros((SHELF + 1, ORDERS))
        for _ in range(episodes):
            state, action = 0, epsilon_greedy(q, 0, rng)
            for _ in range(DAYS):
                held = min(state + action, SHELF)
                sold = min(held, int(rng.random() * DEMANDS))
                following = epsilon_greedy(q, held - sold, rng)
                target = 3.0 * sold - action - 0.1 * (held - sold) + GAMMA * q[held - sold, following]
                q[state, action] += ALPHA * (target - q[state, action])
                state, action = held - sold, following
    return runs * episodes * DAYS


def gymnax_sarsa(steps, runs):
    """The same greedy SARSA, scanned over the steps and mapped over the runs."""
    import gymnax
    import jax
    import jax.numpy as jnp

    environment, parameters = gymnax.make("MountainCar-v0")
    parameters, k = parameters.replace(max_steps_in_episode=10_000), jnp.arange(TILINGS)

    def tiles_of(observation):
        scaled = (observation - jnp.array([-1.2, -0.07])) * jnp.array([64 / 1.7, 64 / 0.14])
        across, up = jnp.minimum(scaled.astype(int), 63)
        return (k * SIDE + (across + k >> 3)) * SIDE + (up + 3 * k % 8 >> 3)

    def step(carry, key):
        w, state, tiles, action, value = carry
        observation, state, reward, done, _ = environment.step(key, state, action, parameters)
        after = tiles_of(observation)
        q = w[after].sum(axis=0)
        following = q.argmax()
        change = 0.5 / TILINGS * (reward + jnp.where(done, 0, q[following]) - value)
        value = q[following] + change * (tiles == after).sum() * (action == following)
        return (w.at[tiles, action].add(change), state, after, following, value), done

    @jax.jit
    @jax.vmap
    def run(key):
        observation, state = environment.reset(key, parameters)
        first = jnp.zeros((CAR_WEIGHTS, 3)), state, tiles_of(observation), 0, 0.0
        return jax.lax.scan(step, first, jax.random.split(key, steps))[1].sum()

    def experiment(keys):
        run(keys).block_until_ready()
        return steps * runs

    return functools.partial(experiment, jax.random.split(jax.random.key(0), runs))
