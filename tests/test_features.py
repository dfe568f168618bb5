"""`features=`: every rule without a model, against its own table and against the book's formulas."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from mdp_support import tabular
from support import assert_same_bits, every, name_of

import regretless as rl

MAZE = rl.Maze.from_text("S..#\n.#.H\n...G", slip=0.3, step_reward=-0.125, time_limit=12)
CAR = rl.mountain_car(time_limit=40)
MODEL_FREE = [cls for cls in every(rl.TabularRule) if not cls.keeps_a_model]


def tiles_of(point, tilings=8, tiles=8):
    """The book's binary features of a state of mountain car."""
    x = np.zeros((tilings, tiles + 1, tiles + 1))
    scaled = (np.array(point) - [-1.2, -0.07]) / [1.7, 0.14] * tiles
    for k in range(tilings):
        x[k, int(scaled[0] + k / tilings), int(scaled[1] + 3 * k % tilings / tilings)] = 1
    return x.ravel()


def cosines_of(point, order=2):
    scaled = (np.array(point) - [-1.2, -0.07]) / [1.7, 0.14]
    return np.cos(np.pi * np.array(list(itertools.product(range(order + 1), repeat=2))) @ scaled)


@pytest.mark.parametrize("cls", MODEL_FREE, ids=name_of)
def test_one_feature_a_state_is_the_table_and_continuous_states_need_no_settings(cls):
    settings = {"step_size": 0.25, "initial": 0.5}
    plain, weighted = (
        rl.simulate(
            MAZE, tabular(cls, **settings, features=features), episodes=5, runs=1, rng=2, target="python"
        )
        for features in (None, np.eye(MAZE.states))
    )
    assert weighted.values() == pytest.approx(plain.values())
    assert weighted.action_values() == pytest.approx(plain.action_values())
    result = rl.simulate(CAR, cls(features=rl.Tiles(2, 2)), episodes=2, runs=1, rng=1, target="python")
    assert result.table(next(iter(cls().tables()))).any()


@pytest.mark.parametrize(
    "cls", [rl.NStepSarsa, rl.TrueOnlineSarsa, rl.Reinforce, rl.ActorCritic], ids=name_of
)
def test_lanes_give_the_bits_of_plain_python(cls):
    lanes, python = (
        rl.simulate(CAR, cls(features=rl.Tiles(2, 2)), episodes=2, runs=2, rng=1, target=target)
        for target in ("lanes", "python")
    )
    assert_same_bits(lanes, python)
    name = next(iter(cls().tables()))
    assert lanes.table(name, run=1).tolist() == python.table(name, run=1).tolist()


def by_the_book(rule, steps, features_of, scale):
    """Check each TD error against Sutton and Barto's SARSA(λ) or true online SARSA(λ), with dense vectors."""
    alpha, gamma, decay = rule.step_size / scale, rule.discount, getattr(rule, "trace_decay", 0)
    w = np.zeros((len(features_of((0, 0))), 3))
    for row, following in zip(steps.itertuples(), steps.action[1:], strict=False):
        if row.step == 1:
            z, old = np.zeros_like(w), 0
        x = np.outer(features_of((row.position, row.velocity)), np.eye(3)[row.action])
        q, ahead = np.sum(w * x), features_of((row.next_position, row.next_velocity)) @ w[:, following]
        error = row.reward + gamma * ahead - q
        assert error == pytest.approx(row.td_error)
        if isinstance(rule, rl.TrueOnlineSarsa):
            z = gamma * decay * z + (1 - alpha * gamma * decay * np.sum(z * x)) * x
            w, old = w + alpha * (error + q - old) * z - alpha * (q - old) * x, ahead
        else:
            is_replacing = getattr(rule, "traces", "") == "replacing"
            z = np.maximum(gamma * decay * z, x) if is_replacing else gamma * decay * z + x
            w = w + alpha * error * z
    return w


@pytest.mark.parametrize(
    ("rule", "features_of", "scale"),
    [
        (rl.Sarsa(0.5), tiles_of, 8),
        (rl.SarsaLambda(0.5), tiles_of, 8),
        (rl.SarsaLambda(0.1, traces="accumulating", trace_decay=0.5), tiles_of, 8),
        (rl.TrueOnlineSarsa(0.5), tiles_of, 8),
        (rl.TrueOnlineSarsa(features=rl.Fourier(2)), cosines_of, 5),
    ],
    ids=lambda each: name_of(each).partition("(")[0],
)
def test_updates_are_the_books_with_the_step_size_over_the_mean_square(rule, features_of, scale):
    steps = rl.trace(rl.mountain_car(), rule, steps=101, rng=0, target="python")
    assert by_the_book(rule, steps, features_of, scale).any()


def test_bins_learn_each_groups_mean_and_a_matrix_its_projection():
    walk = rl.random_walk(6)
    visits = np.linalg.solve(np.eye(6) - (np.eye(6, k=1) + np.eye(6, k=-1)) / 2, walk.start)
    truth = np.arange(1, 7) / 7
    rule = rl.MonteCarloPrediction(discount=1, visits="every", features=rl.Bins(2))
    result = rl.simulate(walk, rule, episodes=2000, runs=32, rng=0, record="value_error")
    means = (visits * truth).reshape(2, 3).sum(axis=1) / visits.reshape(2, 3).sum(axis=1)
    assert result.values() == pytest.approx(means.repeat(3), abs=0.01)
    line = rl.TDPrediction(0.01, discount=1, initial=0.5, features=[[1, state - 2.5] for state in range(6)])
    assert rl.simulate(walk, line, episodes=3000, runs=32, rng=0).table("value") == pytest.approx(
        [0.5, 1 / 7], abs=0.01
    )


@pytest.mark.parametrize("features", [rl.Tiles(3, 5), rl.Bins(4), rl.Fourier(2)], ids=str)
def test_initial_values_mean_what_they_do_on_a_table(features):
    agent = rl.TabularAgent(rl.QLearning(initial=7, features=features), CAR.states, 3)
    assert agent.values([(-1.2, 0.07), (0.1, 0.0), (9, -9)]) == pytest.approx([7] * 3)


@dataclass(frozen=True)
class Rescaled(rl.mountain_car):
    """Positions in millimetres from another origin."""

    def start(self, rng):
        x, v = super().start(rng)
        return 1024 * x + 4096, v

    def step(self, state, action, rng):
        (x, v), reward, ended = super().step(((state[0] - 4096) / 1024, state[1]), action, rng)
        return (1024 * x + 4096, v), reward, ended


def test_units_change_nothing():
    rescaled = Rescaled(states=(rl.Interval(4096 - 1.2 * 1024, 4096 + 512), CAR.states[1]), time_limit=40)
    first, second = (rl.trace(each, rl.Sarsa(), episodes=3, rng=0) for each in (CAR, rescaled))
    assert first.action.tolist() == second.action.tolist()


class MySarsa(rl.TabularRule):
    def choose(self, memory, turn, rng):
        return np.argmax(memory.q[turn.state] + rng.random(len(memory.q[turn.state])) * 0.1)

    def learn(self, memory, step, rng):
        q = memory.q[step.state]
        target = step.reward + 0.9 * step.ahead(memory.q[step.next_state, step.next_action])
        q[step.action] += 0.5 * (target - q[step.action])


class MySarsaLambda(MySarsa):
    """Dense traces, as whole tables. At λ = 0 it is MySarsa."""

    def tables(self):
        return {"q": rl.per_action(), "z": rl.per_action()}

    def learn(self, memory, step, rng):
        target = step.reward + 0.9 * step.ahead(memory.q[step.next_state, step.next_action])
        memory.z *= 0.0
        memory.z[step.state] += np.arange(3) == step.action
        memory.q += 0.5 * (target - memory.q[step.state, step.action]) * memory.z


class Replay(MySarsa):
    """Learns again from old steps, of this episode and of earlier ones."""

    def tables(self):
        lists = {name: rl.slots(100, dtype=int) for name in ("state", "action", "after")}
        return {"q": rl.per_action(), "count": rl.per_run(dtype=int), **lists}

    def learn(self, memory, step, rng):
        slot = memory.count % 100
        memory.state[slot], memory.action[slot], memory.after[slot] = step.state, step.action, step.next_state
        memory.count += 1
        slot = rng.integers(min(memory.count, 100))
        state, action = memory.state[slot], memory.action[slot]
        memory.q[state, action] += 0.5 * (
            -1 + 0.9 * memory.q[memory.after[slot]].max() - memory.q[state, action]
        )


@pytest.mark.parametrize(("features", "others"), [(rl.Tiles(4, 4), [Replay]), (rl.Fourier(1), [])], ids=str)
def test_a_users_rules_run_unchanged_on_every_target(features, others):
    tables = {
        (cls, target): rl.simulate(
            CAR, cls(features=features), episodes=3, runs=1, rng=0, target=target
        ).table("q")
        for cls in (MySarsa, MySarsaLambda, *others)
        for target in ("lanes", "python")
    }
    for cls in (MySarsa, MySarsaLambda, *others):
        assert tables[cls, "lanes"].tolist() == tables[cls, "python"].tolist()
    assert tables[MySarsa, "lanes"] == pytest.approx(tables[MySarsaLambda, "lanes"])
    assert tables[MySarsa, "lanes"].min() < -1


def test_a_user_can_write_sarsa_and_the_next_action_is_the_one_taken():
    steps = rl.trace(MAZE, MySarsa(), episodes=20, rng=0)
    q = np.zeros(MAZE.legal.shape)
    for row, following in zip(steps.itertuples(), steps.action[1:], strict=False):
        if row.cut:  # the action that was settled on is not taken
            q[row.state, row.action] = row.q_after
            continue
        target = row.reward + 0.9 * (0 if row.terminated else q[row.next_state, following])
        q[row.state, row.action] += 0.5 * (target - q[row.state, row.action])
        assert q[row.state, row.action] == pytest.approx(row.q_after)


class Counts(MySarsa):
    def tables(self):
        return {
            "q": rl.per_action(),
            "moves": rl.per_action(dtype=int, shape="states"),
            "steps": rl.per_run(),
        }

    def learn(self, memory, step, rng):
        memory.moves[step.state, step.action, step.next_state] += 1
        memory.steps += 1


class LastReward(rl.EpsilonGreedy):
    def tables(self):
        return {**super().tables(), "last": rl.per_arm(shape=2)}

    def learn(self, memory, arm, reward):
        memory.last[arm, 1] += reward


def test_any_declared_table_can_be_read():
    result, steps = (
        rl.simulate(MAZE, Counts(), episodes=9, runs=5, rng=0),
        rl.trace(MAZE, Counts(), episodes=9, rng=0),
    )
    moves = np.zeros((MAZE.states, 4, MAZE.states), int)
    np.add.at(moves, (steps.state, steps.action, steps.next_state), 1)
    assert result.table("moves", run=0).tolist() == moves.tolist()
    assert result.table("steps") == pytest.approx(9 * result.summary().length.iloc[0])
    parts = [
        rl.simulate(
            rl.GaussianBandit(means=[1, 2], sd=0), LastReward(1), steps=9, runs=5, rng=0, first_run=first
        )
        for first in (0, 5)
    ]
    bandit = rl.combine(parts)
    assert bandit.table("last", run=7)[:, 1].tolist() == (bandit.arms(7).pulls * [1, 2]).tolist()
    with pytest.raises(rl.InputError, match="'last'"):
        bandit.table("lats")


def baird():
    """Action a leads to state a, so a uniform policy visits all states alike."""
    rows = [(state, to, to, 1.0, 0.0, False) for state in range(7) for to in range(7)]
    features = np.hstack([np.diag([2.0] * 6 + [1]), [[1.0]] * 6 + [[2.0]]])
    return rl.MDP.from_table(rows), features


def test_divergence_is_reported_and_spares_the_other_rules():
    problem, features = baird()
    first = np.outer([1, 1, 1, 1, 1, 1, 10, 1], np.eye(7)[6])
    rules = {
        "off": rl.QLearning(0.5, 1, initial=first, features=features),
        "on": rl.Sarsa(0.1, 1, initial=first, features=features),
    }
    with pytest.warns(RuntimeWarning, match="off: the weights diverged in 4 of 4 runs"):
        result = rl.simulate(problem, rules, steps=20_000, runs=4, rng=0)
    assert result.summary("diverged").diverged.tolist() == [1, 0]
    assert "diverged" in repr(result)


class Forgetful(MySarsa):
    def learn(self, memory, step, rng):
        memory.q[0, 0] = 1.0


class Visits(MySarsa):
    def tables(self):
        return {"q": rl.per_action(), "visits": rl.per_state(dtype=int)}


@pytest.mark.parametrize(
    ("problem", "rule", "message"),
    [
        (CAR, rl.DynaQ(), "DynaQ plans on a table of states"),
        (CAR, rl.PSRL(), "plans on a table"),
        (MAZE, rl.PrioritisedSweeping(features=rl.Bins(2)), "leave features out"),
        (CAR, Counts(), "plans on a table"),
        (CAR, Visits(), "'visits' has a whole number for each state"),
        (CAR, Forgetful(), "not a recent state"),
        (CAR, rl.TDPrediction(policy=[0, 1]), "from turn.observation"),
        (rl.cart_pole(), rl.Sarsa(features=rl.Tiles(tiles=100)), "would need 1,664,966,416 weights"),
        (rl.cart_pole(), rl.Sarsa(features=rl.Fourier(9999)), "a lower order"),
        (CAR, rl.Sarsa(features=rl.Bins([2, 2, 2])), "one for each of position, velocity"),
        (MAZE, rl.Sarsa(features=np.eye(3)), "features has 3 rows"),
    ],
    ids=lambda each: name_of(type(each)),
)
def test_what_features_cannot_do_is_refused(problem, rule, message):
    with pytest.raises(rl.InputError, match=message):
        rl.trace(problem, rule, episodes=1)


@pytest.mark.parametrize("cls", [rl.MonteCarloPrediction, rl.OffPolicyMonteCarloPrediction], ids=name_of)
def test_monte_carlo_with_no_step_size_reaches_values_that_shared_weights_can_hold(cls):
    rule = cls(discount=1, features=rl.Polynomials(1))
    result = rl.simulate(rl.random_walk(19, left_reward=-1), rule, episodes=20_000, runs=16, rng=0)
    assert result.values()[:19] == pytest.approx(np.linspace(-0.9, 0.9, 19), abs=0.06)


class OneStep(rl.Environment):
    def start(self, rng):
        return rng.random()

    def step(self, state, action, rng):
        return state, float(action), True


@pytest.mark.parametrize("cls", [rl.OffPolicyTDPrediction, rl.OffPolicyMonteCarloPrediction], ids=name_of)
def test_an_off_policy_rule_with_its_own_behaviour_must_state_its_ratios(cls):
    class Leaning(cls):
        def choose(self, memory, turn, rng):
            return int(rng.random() < 0.9)

    class Corrected(Leaning):
        def ratio(self, turn, action):
            return 0.5 / (0.9 if action == 1 else 0.1)

    problem = OneStep(states=rl.Interval(0, 1), actions=2)
    with pytest.raises(rl.InputError, match=r"write ratio\(turn, action\) too"):
        rl.simulate(problem, Leaning(), episodes=10)
    result = rl.simulate(problem, Corrected(), episodes=3000, runs=64, rng=0)
    assert result.values(states=[0.5]) == pytest.approx([0.5], abs=0.04)
