"""Live agents that choose by context. Expected values come from direct least squares, or by hand."""

import contextlib
import copy
import json
import pickle
import runpy
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from stores import DURABLE, finished, forks, needs_postgres, new_place, started, stopped_clock
from support import EXAMPLES, every, name_of

import regretless as rl
from regretless.cli.agent import export, status
from regretless.live import binding, replay, tables

ARMS = ["a", "b"]
TEXTBOOK = rl.LinUCB(alpha=1, ridge=1, standardise=False, intercept=False)
RULE = rl.LinUCB()


@pytest.fixture(params=["memory", *DURABLE])
def make(request, tmp_path):
    def make(rule=RULE, arms=ARMS, **settings):
        if request.param == "memory":
            return rl.Agent(rule, arms, rng=0, **settings)
        return rl.DurableAgent(**new_place(request.param, tmp_path), rule=rule, arms=arms, rng=0, **settings)

    return make


@pytest.fixture(params=DURABLE)
def place(request, tmp_path):
    return new_place(request.param, tmp_path)


def ridge(features, rewards):
    features = np.array(features, float)
    return np.linalg.solve(features.T @ features + np.eye(features.shape[1]), features.T @ np.array(rewards))


def visitors(count, seed=0, *, scale=1.0, origin=0.0):
    """Contexts in which a category and a key come late, and a number goes missing later still."""
    rng = np.random.default_rng(seed)
    for visit in range(count):
        age, height, device = (
            rng.normal(),
            rng.normal(),
            ["phone", "desk", "watch"][rng.integers(2 + (visit > 8))],
        )
        context = {"age": age * scale + origin, "device": device}
        if visit > 15 and visit % 2:
            context["height"] = height * scale + origin
        if visit > 25 and visit % 3 == 0:
            context["age"], age = None, 2.0
        yield context, {"a": age + rng.normal(0, 0.1), "b": (device == "desk") + rng.normal(0, 0.1)}


def serve(agent, visits):
    chosen = []
    for context, rewards in visits:
        decision = agent.decide(context=context)
        agent.report(decision.id, rewards[decision.arm])
        chosen.append(decision[1:])
    return chosen


def play(agent, visits):
    chosen = []
    for context, rewards in visits:
        chosen.append(agent.select(context=context))
        agent.update(chosen[-1], rewards[chosen[-1]], context=context)
    return chosen


def test_the_worked_example(make):
    agent = make(TEXTBOOK, 2)
    for context, arm, reward in (([1, 0], 0, 0), ((1, 0), 1, 1), (np.ones(2), 1, 0), ([False, True], 0, 1)):
        agent.update(arm, reward, context=context)
    assert agent.predict([1, 1]).tolist() == pytest.approx([1 / 2, 1 / 5])
    assert agent.weights().to_numpy().ravel() == pytest.approx([0, 0, 1 / 2, 0, 2 / 5, -1 / 5])
    assert agent.probabilities(context=[1, 1]).tolist() == [1, 0]
    assert (agent.recommend([1, 1]), agent.recommend([1, 0]), agent.select(context=[1, 1])) == (0, 1, 0)
    if isinstance(agent, rl.Agent):
        assert agent._session.state.tables.bound.layout.cells["memory.score"] == pytest.approx(
            [1.5, 1 / 5 + (3 / 5) ** 0.5]
        )


@pytest.mark.parametrize("cls", every(rl.ContextualRule), ids=name_of)
def test_every_rule_learns_which_arm_suits_whom_and_logs_true_probabilities(cls):
    agent, rng = rl.Agent(cls(), ARMS, rng=0, samples=50, min_probability=0.05), np.random.default_rng(0)
    for age, luck in rng.uniform(20, 60, (600, 2)).tolist():
        chances = agent.probabilities(context={"age": age}) if luck < 21 else None
        id, arm, probability = agent.decide(context={"age": age})
        assert chances is None or probability == chances[arm]
        agent.report(id, luck < (age if arm == "a" else 80 - age))
    assert [agent.recommend({"age": age}) for age in (25, 55)] == ["b", "a"]
    assert agent.predict({"age": 50}).tolist() == pytest.approx([0.75, 0.25], abs=0.15)
    decisions = agent.decisions()
    assert ((decisions.arm == "a") / decisions.probability).mean() == pytest.approx(1, abs=0.4)


def test_late_rewards_find_their_contexts_and_expired_ones_too(make, monkeypatch):
    clock, agent = stopped_clock(monkeypatch), make(TEXTBOOK, expire_after=60, default_reward=-1)
    contexts, rewards = np.random.default_rng(0).normal(size=(12, 2)), np.arange(12.0)
    reused, decisions = np.zeros(2), []
    for reused[:] in contexts:
        decisions.append(agent.decide(context=reused))
    for decision, reward in list(zip(decisions, rewards, strict=True))[:0:-1]:
        agent.report(decision.id, reward)
    assert not agent.weights().to_numpy().any()  # they wait for the first decision
    clock.now, rewards[0] = clock.now + 61, -1
    for arm in ARMS:
        rows = [decision.arm == arm for decision in decisions]
        assert agent.weights().loc[arm].tolist() == pytest.approx([0, *ridge(contexts[rows], rewards[rows])])
    assert agent.decisions().context.tolist() == contexts.tolist()


def test_a_key_keeps_its_first_decision_and_context(make):
    agent = make()
    first = agent.decide(key="ada", context={"age": 30})
    assert agent.decide(key="ada", context={"age": 31, "device": "phone"}) == first
    with pytest.raises(rl.InputError, match="age"):
        agent.decide(key="ada", context={"age": np.nan})
    assert agent.report(key="ada", reward=1)
    assert (agent.decisions().context.tolist(), list(agent.weights())) == (
        [{"age": 30}],
        ["intercept", "age"],
    )


def test_weights_are_in_the_users_units_whenever_a_feature_came():
    agent, visits = rl.Agent(rl.LinUCB(ridge=1e-6), ["a"]), list(visitors(60, scale=10, origin=40))
    table = pd.DataFrame([context for context, _ in visits])
    columns = {"intercept": 1, "age": table.age.fillna(0), "age is missing": table.age.isna()}
    columns |= {"height": table.height.fillna(0), "height is present": table.height.notna()}
    columns |= {f"device={name}": table.device == name for name in ("phone", "desk", "watch")}
    design = pd.DataFrame(columns).astype(float)
    play(agent, visits)
    weights = agent.weights().loc["a"]
    assert set(weights.index) == set(design)
    predictions = [agent.predict(context)["a"] for context, _ in visits]
    assert (design @ weights).tolist() == pytest.approx(predictions)
    assert weights[["age", "age is missing", "height"]].tolist() == pytest.approx(
        [0.1, 6, 0], abs=0.15, rel=0.1
    )


def test_a_features_units_and_origin_change_no_choice():
    plain = play(rl.Agent(RULE, ARMS, rng=0), visitors(200))
    assert play(rl.Agent(RULE, ARMS, rng=0), visitors(200, scale=86_400, origin=1.7e9)) == plain
    assert 40 < plain.count("a") < 160


def test_the_fast_path_and_the_slow_path_and_a_batch_agree():
    short, long, batch = (rl.Agent(RULE, ARMS, rng=0) for _ in range(3))
    visits = list(visitors(80))
    chosen = play(short, visits)
    assert play(long, [(pd.Series(context, dtype=object), rewards) for context, rewards in visits]) == chosen
    paid = [rewards[arm] for arm, (_, rewards) in zip(chosen, visits, strict=True)]
    batch.update_many(chosen, paid, (context for context, _ in visits))
    table = rl.Agent(RULE, ARMS, rng=0)
    table.update_many(chosen, paid, pd.DataFrame([context for context, _ in visits]))
    assert table.weights().equals(batch.weights())
    assert short.weights().equals(long.weights())
    assert batch.weights().to_numpy() == pytest.approx(short.weights().to_numpy())


def test_new_categories_lose_nothing_that_was_learned():
    agent, rng = rl.Agent(TEXTBOOK, ["a"]), np.random.default_rng(0)
    towns, rewards = np.repeat(np.arange(12), 3), rng.normal(size=36)
    for town, reward in zip(towns, rewards, strict=True):
        agent.update("a", reward, {"town": f"t{town}", "member": True})
    expected = ridge(np.column_stack([np.eye(12)[towns], np.ones(36)]), rewards)
    names = [*(f"town=t{town}" for town in range(12)), "member"]
    assert agent.weights().loc["a", names].tolist() == pytest.approx(expected)
    assert agent.predict({"town": "elsewhere", "member": True})["a"] == pytest.approx(expected[-1])
    with pytest.warns(UserWarning, match="twon.*town"):
        agent.predict({"twon": "t1", "member": True})


def test_a_new_arm_is_tried(make):
    agent = make()
    visits = [(context, rewards | {"c": 5.0}) for context, rewards in visitors(70)]
    serve(agent, visits[:20])
    agent.add_arms(["c"])
    assert [arm for arm, _ in serve(agent, visits[20:])].count("c") > 25


def test_a_row_for_each_arm_shares_the_weights(make):
    agent, rng = make(TEXTBOOK, ["a", "b", "c"]), np.random.default_rng(0)
    pulled, decisions = [], []
    for visit in range(12):
        if visit == 4:
            agent.retire_arms(["a"])
        if visit == 8:
            agent.add_arms(["d"])
        rows = rng.normal(size=(len(agent.arms), 2))
        decisions.append(agent.decide(context=rows))
        pulled.append(rows[agent.arms.index(decisions[-1].arm)])
    rewards = rng.normal(size=14)
    for decision, reward in zip(decisions, rewards, strict=False):
        agent.report(decision.id, reward)
    agent.update("c", rewards[12], rows)
    agent.update("a", rewards[13], [1.0, 2.0])
    weights = ridge([*pulled, rows[1], [1, 2]], rewards)
    assert agent.predict(rows).to_dict() == pytest.approx(dict(zip("bcd", rows @ weights, strict=True)))
    for context, words in ((rows[:2], "3 arms are in play"), (rows[0], "a row of 2 numbers for each arm")):
        with pytest.raises(rl.InputError, match=words):
            agent.select(context=context)
    with pytest.raises(rl.InputError, match="retired arm 'a'"):
        agent.update("a", 1, rows)


REFUSED = {
    "array": [
        (np.array([1, np.nan]), r"context\[1\].*nan"),
        ([np.inf, 1.0], r"context\[0\].*inf"),
        ([10**400, 1], r"context\[0\]"),
        (np.ones(3), r"array of 2 numbers.*\(3,\)"),
        (np.ones(1), "array of 2 numbers"),
        (np.ones((2, 2)), "array of 2 numbers"),
        (np.array(["1", "2"]), "use a dict"),
        ([1, None], "use a dict"),
        ({"x0": 1, "x1": 2}, "array of 2 numbers"),
        ("phone", "dict or an array"),
        (None, "got none"),
    ],
    "dict": [
        ({"age": np.nan, "device": "phone"}, "age.*nan.*None"),
        ({"age": 1e200, "device": "phone"}, "age"),
        ({"age": 10**400, "device": "phone"}, "age"),
        ({"new": "key", "age": {"years": 1}}, "age.*a number, a boolean"),
        ({"likes": ["tea", 7]}, "likes.*list of strings"),
        ({"taste": [1, np.nan]}, r"taste.*\[1\].*nan"),
        ({"page": "x" * 10**6}, "100,000 characters.*page"),
        ({1: 2}, "keys must be strings"),
        ({f"word {number}": "yes" for number in range(1001)}, "limit is 1,000"),
        (np.ones(2), "a dict, with keys such as"),
        (None, "got none"),
    ],
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_refused_context_changes_nothing(make, form):
    good = [1.0, 2.0] if form == "array" else {"age": Decimal(1), "device": "phone"}
    agent, twin = make(), make()
    for each in (agent, twin):
        each.update("a", 1, good)
    for context, words in REFUSED[form]:
        for call in (agent.select, agent.decide, lambda context: agent.update("a", 1, context)):
            with pytest.raises(rl.InputError, match=words):
                call(context=context)
        with pytest.raises(rl.InputError, match=f"row 1 .*{words}"):
            agent.update_many(["a", "b"], [1, 2], [good, context])
    for call in (agent.predict, agent.recommend, agent.probabilities, lambda: agent.update_many(["a"], [1])):
        with pytest.raises(rl.InputError, match="got none"):
            call()
    with pytest.raises(rl.InputError, match="as context="):
        agent.decide({"age": 1})
    with pytest.raises(rl.InputError, match="reward"):
        agent.update("a", np.nan, {"town": "Rome"})
    assert agent._session.state.as_data() == twin._session.state.as_data()


def test_a_rule_that_would_ignore_a_context_refuses_it(make):
    agent = make(rl.UCB())
    for call in (agent.select, agent.decide, agent.recommend, lambda context: agent.update("a", 1, context)):
        with pytest.raises(rl.InputError, match="would ignore the context"):
            call(context=np.ones(2))
    for call in (agent.weights, agent.predict):
        with pytest.raises(rl.InputError, match="contextual rule"):
            call()
    assert agent.estimates().pulls.sum() == 0


@pytest.mark.parametrize(
    "as_context", [lambda x: {"time": x}, lambda x: np.array([x])], ids=["dict", "array"]
)
def test_contexts_can_begin_after_a_time_without_them(as_context):
    agent, rng = rl.Agent(rl.UCB(), ARMS, rng=0), np.random.default_rng(0)
    agent.update_many(ARMS * 600, rng.normal([5, 4], size=(600, 2)).ravel())
    pending = agent.decide(["b"])
    agent.configure(RULE)
    assert play(agent, [(None, {"a": 5, "b": 4})] * 5) == ["a"] * 5
    times = rng.normal(size=3000)
    for time in times.tolist():
        agent.update("a", 5 + time, as_context(1e9 + time))
    assert agent.report(pending.id, 4)
    assert agent.predict(as_context(1e9 + 2))["a"] == pytest.approx(7, abs=0.15)
    weights = agent.weights().loc["a"].to_numpy()
    assert weights @ [1, 1e9 + 2, 1][: len(weights)] == pytest.approx(7, abs=0.15)


def test_rows_can_begin_after_a_time_without_contexts():
    agent, rng = rl.Agent(RULE, ARMS, rng=0), np.random.default_rng(0)
    agent.update_many(ARMS * 20, [0, 1] * 20)
    tables = rng.normal(100, 1, (1000, 2, 1))
    play(agent, [(rows, {"a": 2 * (rows[0, 0] - 100), "b": 1 + 2 * (rows[1, 0] - 100)}) for rows in tables])
    assert agent.predict([[101], [99]]).tolist() == pytest.approx([2, -1], abs=0.1)
    assert agent.weights().x0.tolist() == pytest.approx([2, 2], abs=0.05)


def test_a_new_rule_gets_every_reward_with_its_context(make, monkeypatch):
    agent, rng = make(rl.LinUCB(alpha=1)), np.random.default_rng(0)
    contexts, rewards = rng.normal(size=(50, 2)), rng.normal(size=50)
    agent.update_many(["a"] * 50, rewards, contexts)
    before, pending = agent.weights(), agent.decide(["a"], [3, 4])
    agent.configure(RULE)
    assert agent.weights().equals(before)
    agent.configure(TEXTBOOK)
    agent.report(pending.id, 2)
    expected = ridge([*contexts, [3, 4]], [*rewards, 2])
    assert agent.weights().loc["a"].tolist() == pytest.approx([0, *expected])
    if isinstance(agent, rl.DurableAgent):
        monkeypatch.setattr(binding, "maker", lambda *_: "a later release")
        assert copy.copy(agent).weights().equals(agent.weights())
    agent.configure(rl.UCB())
    agent.update(agent.select(["a"]), 0)
    assert agent.estimates().estimate["a"] == pytest.approx((rewards.sum() + 2) / 52)


def test_in_memory_only_the_latest_updates_are_kept_for_a_rule_that_learns_differently():
    agent, rng = rl.Agent(RULE, ARMS), np.random.default_rng(0)
    contexts, rewards = rng.normal(size=(2100, 2)), rng.normal(size=2100)
    agent.update_many(["a"] * 1030, rewards[:1030], contexts[:1030])
    agent.report_many(agent.decide_many(contexts[1030:], available=["a"]).id, rewards[1030:])
    with pytest.warns(UserWarning, match="nothing of 30 earlier"):
        agent.configure(TEXTBOOK)
    assert agent.weights().loc["a"].tolist() == pytest.approx([0, *ridge(contexts[30:], rewards[30:])])


@pytest.mark.parametrize("rows", [7, 10**6], ids=["snapshots", "history"])
def test_a_restart_a_backup_and_a_pickle_make_the_same_choices(place, tmp_path, monkeypatch, rows):
    monkeypatch.setattr(replay, "ROWS_A_SNAPSHOT", rows)
    rule, visits = rl.LinearThompson(), list(visitors(40))
    twin, agent = (
        rl.Agent(rule, ARMS, rng=0, samples=20),
        rl.DurableAgent(**place, rule=rule, arms=ARMS, rng=0, samples=20),
    )
    for start in range(0, 30, 10):
        assert serve(agent, visits[start : start + 5]) == serve(twin, visits[start : start + 5])
        assert play(agent, visits[start + 5 : start + 10]) == play(twin, visits[start + 5 : start + 10])
        assert (agent.select_many(3, context=visits[0][0]) == twin.select_many(3, context=visits[0][0])).all()
        agent, twin = rl.DurableAgent(**place), pickle.loads(pickle.dumps(twin))
    agent.backup(tmp_path / "copy.db")
    restored = rl.DurableAgent(tmp_path / "copy.db")
    assert serve(restored, visits[30:]) == serve(agent, visits[30:]) == serve(twin, visits[30:])
    assert restored.weights().equals(twin.weights())
    export(str(tmp_path / "copy.db"), tmp_path / "log.csv")
    assert (
        list(map(json.loads, pd.read_csv(tmp_path / "log.csv").context)) == twin.decisions().context.tolist()
    )


def test_no_kernel_is_first_made_under_the_stores_lock(tmp_path, monkeypatch):
    agent, other = (rl.DurableAgent(tmp_path / "a.db", RULE, ARMS) for _ in range(2))
    locked, widths, new_kernel = [], {}, tables.new_kernel

    def watch(store):
        transaction = store.transaction

        @contextlib.contextmanager
        def watched(**options):
            with transaction(**options):
                locked.append(True)
                try:
                    yield
                finally:
                    locked.pop()

        monkeypatch.setattr(store, "transaction", watched)

    def noted(config, features, *sizes):
        widths.setdefault(features.width, any(locked))
        return new_kernel(config, features, *sizes)

    monkeypatch.setattr(tables, "new_kernel", noted)
    for each in (agent, other):
        watch(each._session.store)
        widths.clear()
        serve(each, visitors(12))
        assert widths == {2: False, 8: False}


@forks
def test_workers_that_meet_different_features_at_once_agree(place):
    agent = rl.DurableAgent(**place, rule=TEXTBOOK, arms=ARMS)

    def work(worker):
        towns = [f"t{worker + visit // 10 * 3}" for visit in range(40)]
        serve(agent, [({"town": town}, {"a": int(town[1:]), "b": 1}) for town in towns])

    assert finished(*[started(work, worker) for worker in range(3)])
    decisions, weights = agent.decisions(), agent.weights()
    design = pd.get_dummies(pd.DataFrame(decisions.context.tolist()), prefix_sep="=")
    assert design.shape == (120, 12)
    for arm in ARMS:
        rows = decisions.arm == arm
        assert weights.loc[arm, design.columns].tolist() == pytest.approx(
            ridge(design[rows], decisions.reward[rows])
        )


@needs_postgres
def test_a_busy_worker_does_not_reuse_probabilities_from_another_context(tmp_path):
    agent = rl.DurableAgent(**new_place("postgres", tmp_path), rule=rl.LinearThompson(scale=0.01), arms=ARMS)
    agent.update_many(ARMS * 40, [1, -1, -1, 1] * 20, [[1.0], [1.0], [-1.0], [-1.0]] * 20)
    other = copy.copy(agent)
    agent._session.store._contended_until = np.inf
    other.decide(context=[1])
    assert [agent.decide(context=[sign])[1:] for sign in [1, -1] * 6] == [("a", 1), ("b", 1)] * 6


def test_predictions_beside_a_timestamp_match_a_direct_solve():
    rng, count = np.random.default_rng(0), 200_000
    contexts = np.column_stack([1.8e9 + np.arange(count) * 0.01, rng.uniform(size=count) * 1e-4])
    design = np.column_stack([np.ones(count), (contexts - contexts.mean(0)) / contexts.std(0)])
    rewards = design @ [3, 1, -2] + rng.normal(size=count)
    agent = rl.Agent(RULE, 1)
    agent.update_many(np.zeros(count, int), rewards, contexts)
    expected = design[::20_000] @ np.linalg.lstsq(design, rewards)[0]
    assert [agent.predict(row)[0] for row in contexts[::20_000]] == pytest.approx(expected, abs=2e-4)


def test_arms_are_compared_only_if_they_met_like_contexts():
    def served(**settings):
        # "rare" pays 0.9 where it is chosen, but would pay 0.18 if it were shown to everyone.
        agent, rng = rl.Agent(RULE, ["plain", "rare"], rng=0, **settings), np.random.default_rng(0)
        draws = rng.random((3000, 2)).tolist()
        serve(
            agent,
            [
                ({"vip": who < 0.1}, {"plain": luck < 0.4, "rare": luck < (0.9 if who < 0.1 else 0.1)})
                for who, luck in draws
            ],
        )
        return agent

    with pytest.raises(rl.InputError, match=r"chosen by context.*min_probability"):
        served().winner()
    agent = served(min_probability=0.1)
    assert agent.winner() == "plain"
    value = rl.evaluate(agent.log(), rl.learn_policy(agent.log())).loc["dr"]
    assert value.low < 0.1 * 0.9 + 0.9 * 0.4 < value.high < 0.5


@pytest.mark.parametrize("form", ["dict", "array"])
def test_an_agents_file_is_a_warm_start_for_another(tmp_path, form, capsys):
    visits = list(visitors(40))
    if form == "array":
        visits = [([context["age"] or 0, visit], rewards) for visit, (context, rewards) in enumerate(visits)]
    first, second = rl.DurableAgent(tmp_path / "a.db", RULE, ARMS, rng=0), rl.Agent(RULE, ARMS)
    serve(first, visits)
    status(str(tmp_path / "a.db"))
    assert f"{first.weights().intercept['a']:.6g}" in capsys.readouterr().out.partition("Weights")[2]
    second.warm_start(rl.read_log(tmp_path / "a.db"))
    for context, _ in visits[-5:]:
        assert second.predict(context).tolist() == pytest.approx(first.predict(context).tolist())
    with pytest.raises(rl.InputError, match="the log has none"):
        second.warm_start(rl.read_log(first.decisions()[["arm", "reward"]]))


def test_the_example_beats_the_best_single_offer(capsys):
    runpy.run_path(str(EXAMPLES / "offers.py"), run_name="__main__")
    single, made, possible = (
        int(line.split()[-1].replace(",", "")) for line in capsys.readouterr().out.splitlines()[1:4]
    )
    assert made > (single + possible) / 2


@dataclass(frozen=True)
class Plain(rl.ContextualRule):
    def tables(self):
        return {"a": rl.per_arm(np.eye, shape=("features", "features")), "b": rl.per_arm(shape="features")}

    def choose(self, memory, turn, rng):
        return turn.menu.any_action(rng)

    def learn(self, memory, arm, reward, features):
        memory.a[arm] += np.outer(features, features)
        memory.b[arm] += reward * features

    def predict(self, memory, arm, features):
        return np.linalg.solve(memory.a[arm], memory.b[arm]) @ features


def test_a_users_tables_grow_with_their_initial_values():
    agent = rl.Agent(Plain(), ["a"])
    agent.update_many(["a"] * 2, [4, 2], [{"town": "Rome"}] * 2)
    agent.update("a", 5, {"town": "Oslo"})
    assert [agent.predict({"town": town})["a"] for town in ("Rome", "Oslo")] == pytest.approx([6 / 3, 5 / 2])
    with pytest.raises(rl.InputError, match="has no weights"):
        agent.weights()


@pytest.mark.parametrize(("first", "later"), [(40, "41"), ("7", 8), ([1, 2], 3), (["new"], [1, 2, 3])])
def test_a_key_may_change_its_kind(first, later):
    agent = rl.Agent(RULE, ["a"])
    for _ in range(40):
        agent.update("a", 1, context={"size": first})
        agent.update("a", 3, context={"size": later})
    assert [agent.predict({"size": each})["a"] for each in (first, later)] == pytest.approx([1, 3], abs=0.1)


def test_rows_that_are_named_by_arm_may_come_in_any_order():
    agent, rows = rl.Agent(TEXTBOOK, ARMS, rng=0), {"b": [3.0], "sold out": [9.0], "a": [1.0]}
    agent.update("a", 1, context=[[1.0], [3.0]])  # the slope is now 1 / (1 + 1)
    for context in (rows, pd.DataFrame(rows).T, pd.DataFrame(rows).T.drop("sold out")):
        assert agent.predict(context).to_dict() == pytest.approx({"a": 0.5, "b": 1.5})
    with pytest.raises(rl.InputError, match="no row for the arm 'b'"):
        agent.update("b", 1, pd.DataFrame(rows).T.drop("b"))
