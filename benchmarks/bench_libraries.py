"""`simulate` against the simulators of published libraries. Those with one thread are credited with all.

MushroomRL's pins cannot be met beside ours: install it with --no-deps, then torch, pygame and OpenCV.
"""

import contextlib

import numpy as np
import pymab
from bandit_baselines import EPSILON, THREADS
from bench_bandits import UNIT, for_a_second
from bench_tabular import counted, ours
from harness import race
from pymab import policies
from tabular_baselines import ALPHA, GAMMA

import regretless as rl

STEPS = 1000
MEANS = np.linspace(0.05, 0.95, 10)


def pymab_experiment(policy, rewards, runs):
    environment = pymab.BanditEnvironment(means=MEANS, reward_model=rewards)
    config = pymab.ExperimentConfig(horizon=STEPS, n_replicates=runs, seed=0)
    experiment = pymab.Experiment(environment=environment, policies={"it": policy}, config=config)
    return experiment.run, runs * STEPS * THREADS / 1e6


def mushroom_q_learning(mdp, steps):
    from mushroom_rl.algorithms.value import QLearning
    from mushroom_rl.core import Core
    from mushroom_rl.environments import FiniteMDP
    from mushroom_rl.policy import EpsGreedy
    from mushroom_rl.utils.parameters import Parameter

    # It takes dense arrays, in which a state with no way out ends the episode.
    chances, rewards = (np.zeros((mdp.states * mdp.actions, mdp.states)) for _ in range(2))
    cells = np.repeat(np.arange(mdp.legal.size), np.diff(mdp.offsets)), mdp.next_state
    np.add.at(chances, cells, mdp.probability)
    rewards[cells] = mdp.reward
    chances, rewards = (each.reshape(mdp.states, mdp.actions, -1) for each in (chances, rewards))
    chances[mdp.next_state[mdp.terminated]] = 0
    world = FiniteMDP(chances, rewards, mdp.start, GAMMA, mdp.time_limit)

    def experiment():
        learner = QLearning(world.info, EpsGreedy(Parameter(EPSILON)), Parameter(ALPHA))
        Core(learner, world).learn(n_steps=steps, n_steps_per_fit=1, quiet=True)
        return steps * THREADS

    return counted(experiment)


def rows():
    normal, coins = (rl.GaussianBandit, pymab.GaussianReward()), (rl.BernoulliBandit, pymab.BernoulliReward())
    for name, rule, policy, (bandit, rewards) in (
        (
            "ε-greedy",
            rl.EpsilonGreedy(EPSILON),
            policies.EpsilonGreedyPolicy(n_arms=10, epsilon=EPSILON),
            normal,
        ),
        ("UCB", rl.UCB(c=2), policies.UCBPolicy(n_arms=10), normal),
        ("Beta Thompson", rl.BetaThompson(), policies.BernoulliThompsonSamplingPolicy(n_arms=10), coins),
    ):
        theirs = {"pymab": [pymab_experiment(policy, rewards, runs) for runs in (100, 500)]}
        yield race(f"{name}, 10 given arms", UNIT, for_a_second(bandit(means=MEANS), rule, STEPS), theirs, 1)
    lake = rl.MDP.from_gymnasium("FrozenLake8x8-v1")
    with contextlib.suppress(ImportError):
        theirs = {"MushroomRL": [mushroom_q_learning(lake, 20_000)]}
        yield race("QLearning, slippery 8×8 lake", UNIT, ours(rl.QLearning, lake, 2048), theirs, 1)
