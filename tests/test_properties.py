"""Seeded properties over rules, problems and sizes. Kernels are dear, so the problems share their forms."""

import sys
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mdp_support import tabular
from support import assert_same_bits, every, name_of, python, typical

import regretless as rl

quickly = settings(max_examples=4, derandomize=True, deadline=None, database=None)
seeds, run_counts = st.integers(0, 2**64), st.sampled_from([1, 3, 5, 33])
chances = st.lists(st.sampled_from([0, 1e-9, 0.3, 0.5, 1]), min_size=9, max_size=9)


@pytest.mark.parametrize(("cls", "arms"), list(zip(every(rl.BanditRule), cycle([1, 2, 9, 5]))), ids=name_of)
@quickly
@given(chances, st.integers(1, 40), st.integers(1, 9), st.integers(2, 5), run_counts, seeds)
def test_bandit_runs(cls, arms, means, steps, delay, batch, runs, seed):
    means = means[:arms]
    problem = rl.BernoulliBandit(means=means, delay=delay, batch=batch)
    lanes, scalar = (
        rl.simulate(problem, typical(cls), steps=steps, runs=runs, rng=seed, target=target)
        for target in ("lanes", "scalar")
    )
    assert_same_bits(lanes, scalar)
    played, arms = rl.trace(problem, typical(cls), steps=steps, rng=seed), lanes.arms(run=0)
    assert np.bincount(played.arm, minlength=len(means)).tolist() == arms.pulls.tolist()
    assert np.isfinite(lanes.arms().estimate).all()
    assert (np.diff(lanes.curves().regret, prepend=0) >= -1e-12).all()


@pytest.mark.parametrize(
    ("cls", "slip"), list(zip(every(rl.TabularRule), cycle([0, 0.25, 0.123]))), ids=name_of
)
@quickly
@given(
    st.tuples(st.integers(1, 4), st.integers(2, 5)),
    st.sampled_from([0.0, 0.9, 1.0]),
    st.integers(1, 10),
    run_counts,
    seeds,
)
def test_episodic_runs(cls, slip, shape, discount, limit, runs, seed):
    maze = rl.Maze.generate(*shape, loops=0.3, rng=seed, slip=slip, step_reward=-1, time_limit=limit)
    lanes, scalar = (
        rl.simulate(maze, tabular(cls, discount=discount), episodes=5, runs=runs, rng=seed, target=target)
        for target in ("lanes", "scalar")
    )
    assert_same_bits(lanes, scalar)
    played = rl.trace(maze, tabular(cls, discount=discount), episodes=5, rng=seed)
    assert maze.legal[played.state, played.action].all()
    assert len(played) / 5 == lanes.totals().length[0] <= limit
    assert np.isfinite(lanes.action_values()[maze.legal]).all()


def test_the_engine_keeps_within_its_tables_with_every_check_on():
    code = """
        import regretless as rl
        drifting = rl.DriftingBandit(rl.GaussianBandit(arms=3, delay=2, batch=2))
        rl.simulate(drifting, rl.SlidingWindowUCB(window=4), steps=10_003, runs=33, rng=0)
        rl.simulate(rl.BernoulliBandit(arms=19), rl.BetaThompson(), steps=50, runs=2, rng=0)
        maze = rl.Maze.generate(3, 4, rng=0, slip=0.123, time_limit=9)
        print(rl.simulate(maze, rl.DynaQ(bonus=0.1), episodes=10_003, runs=33, rng=0).runs)
    """
    assert python(code, REGRETLESS_CHECK_INDICES=1) == "33"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on a process's memory")
def test_input_past_the_size_limits_is_refused_under_a_cap_on_memory_and_time():
    code = """
        import resource, scipy.sparse, regretless as rl
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        testbed, maze = rl.GaussianBandit(arms=10), rl.three_by_three_maze()
        for attempt in [
            lambda: rl.GaussianBandit(arms=10**8),
            lambda: rl.simulate(testbed, rl.UCB(), steps=10**9, runs=10**9),
            lambda: rl.simulate(testbed, rl.SlidingWindowUCB(window=10**12), steps=10),
            lambda: rl.simulate(rl.three_by_three_maze(time_limit=10**12), rl.MonteCarlo(), episodes=1),
            lambda: rl.trace(testbed, rl.UCB(), steps=10**9),
            lambda: rl.trace(rl.three_by_three_maze(time_limit=10**12), rl.MonteCarlo(), episodes=1),
            lambda: rl.trace(maze, rl.Sarsa(), episodes=10**9),
            lambda: rl.sweep(rl.UCB, c=range(10**10)),
            lambda: rl.Maze.generate(10**5, 10**5),
            lambda: rl.random_walk(10**10),
            lambda: rl.maximisation_bias(10**10),
            lambda: rl.MDP.from_table([(0, 0, 10**12, 1, 0, True)]),
            lambda: rl.Agent(rl.UCB(), arms=10**9),
            lambda: rl.Agent(rl.SlidingWindowUCB(window=10**12), arms=2),
            lambda: rl.TabularAgent(rl.Sarsa(), 10**6, 10**6),
        ]:
            try:
                attempt()
            except rl.InputError:
                continue
            raise SystemExit(f"line {attempt.__code__.co_firstlineno} was accepted")
        print("refused")
    """
    assert python(code, OPENBLAS_NUM_THREADS=1) == "refused"
