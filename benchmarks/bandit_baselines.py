"""The bandit loops that a competent user writes: NumPy across runs, JAX `scan`, and threaded Numba.

Each takes a rule's name and the sizes, and returns a function that runs the experiment and gives the
mean reward and share optimal at each step. They break ties by first index and skip standard errors,
both of which make them faster than what they are compared with.
"""

import functools
import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

EPSILON, C = 0.1, 2.0
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def numpy_across_runs(rule, arms, steps, runs):
    def experiment():
        rng = np.random.default_rng(0)
        means = rng.random((runs, arms)) if rule == "thompson" else rng.normal(size=(runs, arms))
        best, first_cell = means.argmax(1), np.arange(runs) * arms
        value, count = np.zeros((runs, arms)), np.zeros((runs, arms))
        curves = np.zeros((steps, 2))
        for t in range(steps):
            if rule == "epsilon":
                arm = np.where(rng.random(runs) < EPSILON, rng.integers(arms, size=runs), value.argmax(1))
            elif rule == "ucb":
                arm = np.full(runs, t) if t < arms else (value + C * np.sqrt(np.log(t + 1) / count)).argmax(1)
            else:
                wins = value * count
                arm = rng.beta(1 + wins, 1 + count - wins).argmax(1)
            cell = first_cell + arm
            mean = means.ravel()[cell]
            reward = rng.random(runs) < mean if rule == "thompson" else mean + rng.standard_normal(runs)
            count.ravel()[cell] += 1
            value.ravel()[cell] += (reward - value.ravel()[cell]) / count.ravel()[cell]
            curves[t] = reward.mean(), (arm == best).mean()
        return curves

    return experiment


def jax_scan(rule, arms, steps, runs):
    import jax
    import jax.numpy as jnp

    def choose(key, value, count, t):
        if rule == "epsilon":
            u = jax.random.uniform(key, (runs,))
            return jnp.where(u < EPSILON, (u / EPSILON * arms).astype(jnp.int32), value.argmax(0))
        if rule == "ucb":
            bound = value + C * jnp.sqrt(jnp.log(t + 1.0) / jnp.maximum(count, 1))
            return jnp.where(count == 0, jnp.inf, bound).argmax(0)
        return jax.random.beta(key, 1 + value * count, 1 + count - value * count).argmax(0)

    @jax.jit
    def run(key):
        problem_key, steps_key = jax.random.split(key)
        means = (jax.random.uniform if rule == "thompson" else jax.random.normal)(problem_key, (arms, runs))
        best = means.argmax(0)

        def step(memory, inputs):
            (value, count), (keys, t) = memory, inputs
            arm = choose(keys[0], value, count, t)
            pulled = jnp.arange(arms)[:, None] == arm
            mean = (means * pulled).sum(0)
            if rule == "thompson":
                reward = (jax.random.uniform(keys[1], (runs,)) < mean) * 1.0
            else:
                reward = mean + jax.random.normal(keys[1], (runs,))
            count = count + pulled
            value = jnp.where(pulled, value + (reward - value) / jnp.maximum(count, 1), value)
            return (value, count), jnp.stack([reward.mean(), (arm == best).mean()])

        empty = jnp.zeros((arms, runs))
        return jax.lax.scan(
            step, (empty, empty), (jax.random.split(steps_key, (steps, 2)), jnp.arange(steps))
        )[1]

    return lambda: np.asarray(run(jax.random.key(0)))


@numba.njit(inline="always", fastmath=True)
def packed_argmax(value, weight, width, low_bits):
    """One pass that vectorises: each arm's number rides in the low bits of its score, made positive."""
    top = 0
    for a in range(len(value)):
        score = value[a] + 100.0 if width is None else value[a] + weight * width[a] + 100.0
        top = max(top, (np.float64(score).view(np.int64) & ~low_bits) | a)
    return top & low_bits


@functools.cache
def numba_kernel(rule, delay, packed):
    epsilon, ucb, thompson = rule == "epsilon", rule == "ucb", rule == "thompson"

    @numba.njit(nogil=True, fastmath=True, error_model="numpy")
    def kernel(rng, arms, steps, runs):
        curves, held_arm, held_reward = (
            np.zeros((steps, 2)),
            np.zeros(delay + 1, np.int64),
            np.zeros(delay + 1),
        )
        low_bits = 2 ** int(np.ceil(np.log2(arms))) - 1
        for _ in range(runs):
            means = rng.random(arms) if thompson else rng.standard_normal(arms)
            best = means.argmax()
            value, count, width = np.zeros(arms), np.zeros(arms), np.full(arms if ucb else 0, 1e150)
            for t in range(steps):
                if epsilon and rng.random() < EPSILON:
                    arm = int(rng.random() * arms)
                elif ucb and t < arms:
                    arm = t
                elif packed and ucb:
                    arm = packed_argmax(value, C * np.sqrt(np.log(t + 1.0)), width, low_bits)
                elif packed and epsilon:
                    arm = packed_argmax(value, 0.0, None, low_bits)
                else:
                    arm, top = 0, -1e300
                    weight = C * np.sqrt(np.log(t + 1.0)) if ucb else 0.0
                    for a in range(arms):
                        score = value[a]
                        if ucb:
                            score += weight * width[a]
                        if thompson:
                            score = rng.beta(1 + score * count[a], 1 + count[a] - score * count[a])
                        if score > top:
                            arm, top = a, score
                reward = (rng.random() < means[arm]) * 1.0 if thompson else means[arm] + rng.standard_normal()
                curves[t, 0] += reward
                curves[t, 1] += arm == best
                if delay:
                    held_arm[t % (delay + 1)], held_reward[t % (delay + 1)] = arm, reward
                    arm, reward = held_arm[(t + 1) % (delay + 1)], held_reward[(t + 1) % (delay + 1)]
                if t >= delay:
                    count[arm] += 1
                    value[arm] += (reward - value[arm]) / count[arm]
                    if ucb:
                        width[arm] = 1 / np.sqrt(count[arm])
        return curves

    return kernel


def numba_threads(rule, arms, steps, runs, delay=0):
    kernel, threads = numba_kernel(rule, delay, packed=arms > 16), min(THREADS, runs)

    def experiment():
        if arms * steps * runs < 10**6:  # starting threads would take longer
            return kernel(np.random.default_rng(0), arms, steps, runs) / runs
        generators = np.random.default_rng(0).spawn(threads)
        with ThreadPoolExecutor(threads) as pool:
            parts = pool.map(lambda rng: kernel(rng, arms, steps, runs // threads), generators)
            return sum(parts) / (runs // threads * threads)

    return experiment
