"""Each rule's updates, against the book's pseudocode applied to the same steps."""

import numpy as np
import pytest
from scipy.special import softmax

import regretless as rl

MAZE = rl.Maze.from_text("S..#\n.#.H\n...G", slip=0.3, step_reward=-0.125, bump=True)
ALPHA, GAMMA, EPSILON = 0.3, 0.9, 0.2
Q0 = np.random.default_rng(0).random((12, 4))
SETTINGS = {"step_size": ALPHA, "discount": GAMMA, "initial": Q0}


def played(rule, episodes=12):
    """Return a run's episodes as lists of steps, and its result."""
    steps = rl.trace(MAZE, rule, episodes=episodes, rng=2)
    result = rl.simulate(MAZE, rule, episodes=episodes, runs=1, rng=2, target="python")
    return [list(episode.itertuples()) for _, episode in steps.groupby("episode")], result


def assert_learned(result, table):
    acted_in = MAZE.legal.any(axis=1)
    np.testing.assert_allclose(result.action_values()[acted_in], table[acted_in], atol=1e-8)


def returns(episode):
    return [sum(GAMMA**k * step.reward for k, step in enumerate(episode[t:])) for t in range(len(episode))]


@pytest.mark.parametrize(
    ("cls", "ahead"),
    [
        (rl.QLearning, lambda row, action: row.max()),
        (rl.Sarsa, lambda row, action: row[action]),
        (rl.ExpectedSarsa, lambda row, action: (1 - EPSILON) * row.max() + EPSILON * row.mean()),
    ],
)
def test_one_step_rules(cls, ahead):
    episodes, result = played(cls(epsilon=EPSILON, **SETTINGS))
    q = Q0.copy()
    for episode in episodes:
        for step, following in zip(episode, [*episode[1:], None], strict=True):
            target = step.reward + (GAMMA * ahead(q[step.next_state], following.action) if following else 0)
            before = q[step.state, step.action]
            q[step.state, step.action] += ALPHA * (target - before)
            shown = (step.q_before, step.td_error, step.q_after)
            assert shown == pytest.approx((before, target - before, q[step.state, step.action]))
    assert_learned(result, q)


@pytest.mark.parametrize("n", [1, 3, 50])
def test_n_step_sarsa(n):
    episodes, result = played(rl.NStepSarsa(n=n, **SETTINGS))
    q = Q0.copy()
    for episode in episodes:
        for t, step in enumerate(episode):
            target = returns(episode[t : t + n])[0]
            if t + n < len(episode):
                target += GAMMA**n * q[episode[t + n].state, episode[t + n].action]
            q[step.state, step.action] += ALPHA * (target - q[step.state, step.action])
    assert_learned(result, q)


@pytest.mark.parametrize("traces", ["replacing", "accumulating"])
@pytest.mark.parametrize("decay", [0, 0.1, 0.9])
def test_sarsa_lambda(traces, decay):
    episodes, result = played(rl.SarsaLambda(trace_decay=decay, traces=traces, **SETTINGS))
    q = Q0.copy()
    for episode in episodes:
        z = np.zeros_like(q)
        for step, following in zip(episode, [*episode[1:], None], strict=True):
            pair = step.state, step.action
            error = step.reward + (GAMMA * q[following.state, following.action] if following else 0) - q[pair]
            z[pair] = 1 if traces == "replacing" else z[pair] + 1
            q += ALPHA * error * z
            z *= GAMMA * decay
    assert_learned(result, q)


@pytest.mark.parametrize("visits", ["first", "every"])
def test_monte_carlo_averages_returns(visits):
    def mean_returns(episodes, key):
        seen = {}
        for episode in episodes:
            keys = list(map(key, episode))
            for t, gain in enumerate(returns(episode)):
                if visits == "every" or keys[t] not in keys[:t]:
                    seen.setdefault(keys[t], []).append(gain)
        return {where: np.mean(gains) for where, gains in seen.items()}

    episodes, result = played(rl.MonteCarlo(discount=GAMMA, visits=visits))
    for pair, mean in mean_returns(episodes, lambda step: (step.state, step.action)).items():
        assert result.action_values()[pair] == pytest.approx(mean)
    episodes, result = played(rl.MonteCarloPrediction(discount=GAMMA, visits=visits))
    for state, mean in mean_returns(episodes, lambda step: step.state).items():
        assert result.values()[state] == pytest.approx(mean)


@pytest.mark.parametrize("baseline", [False, True])
def test_reinforce(baseline):
    episodes, result = played(rl.Reinforce(baseline=baseline, value_step_size=0.2, **SETTINGS))
    theta, v = Q0.copy(), np.zeros(12)
    for episode in episodes:
        for t, (step, gain) in enumerate(zip(episode, returns(episode), strict=True)):
            gradient = np.eye(4)[step.action] - softmax(theta[step.state])
            theta[step.state] += ALPHA * GAMMA**t * (gain - baseline * v[step.state]) * gradient
            v[step.state] += 0.2 * (gain - v[step.state])
    assert_learned(result, theta)


def test_actor_critic():
    episodes, result = played(rl.ActorCritic(value_step_size=0.2, **SETTINGS))
    theta, v = Q0.copy(), np.zeros(12)
    for episode in episodes:
        for t, step in enumerate(episode):
            error = step.reward + GAMMA * v[step.next_state] * (not step.terminated) - v[step.state]
            v[step.state] += 0.2 * error
            theta[step.state] += (
                ALPHA * GAMMA**t * error * (np.eye(4)[step.action] - softmax(theta[step.state]))
            )
    assert_learned(result, theta)
    np.testing.assert_allclose(result.values(), v, atol=1e-12)


def test_dyna_q_without_planning_is_q_learning():
    assert_learned(
        played(rl.DynaQ(planning_steps=0, **SETTINGS))[1], played(rl.QLearning(**SETTINGS))[1].action_values()
    )


def test_dyna_q_plus_plans_with_a_bonus_for_stale_and_untried_actions():
    # The first real step is at time 1, so the untried action has waited τ = 1, and leads nowhere.
    two_exits = rl.MDP.from_table([(0, 0, 0, 1.0, 0.0, True), (0, 1, 0, 1.0, 0.0, True)])
    rule = rl.DynaQ(1, 0, 0.5, ties="first", planning_steps=200, bonus=3)
    q = rl.simulate(two_exits, rule, episodes=1, runs=1, rng=0, target="python").action_values()
    assert q[0].tolist() == pytest.approx([0, 3 / (1 - 0.5)])


@pytest.mark.parametrize(
    "policy", [[2, 3, 3, 0, 2, 0, 2, 0, 1, 1, 1, 0], np.tile([0.1, 0.4, 0.4, 0.1], (12, 1))]
)
def test_td_prediction_converges_to_the_policys_exact_values(policy):
    rule = rl.TDPrediction(rl.PowerDecay(0.3, scale=100), GAMMA, policy=policy)
    learned = rl.simulate(MAZE, rule, episodes=5000, runs=200, rng=0).values()
    assert learned[0] == pytest.approx(rl.solve(MAZE, discount=GAMMA, policy=policy).start_value, abs=0.005)
