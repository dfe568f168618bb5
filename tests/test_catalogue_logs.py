"""Logs whose arms have features, and policies that are learned with the user's own regressor."""

import json
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import regretless as rl

TOPICS = np.array(["sport", "arts"])
ARTICLES = {f"n{number}": {"topic": TOPICS[number % 2], "length": number % 5} for number in range(30)}


def news(rows=3000, seed=0):
    """Six articles are in play at a time, and a reader clicks on their own topic."""
    rng = np.random.default_rng(seed)
    oldest = np.arange(rows) * 25 // rows
    article, likes = oldest + rng.integers(6, size=rows), rng.integers(2, size=rows)
    return pd.DataFrame(
        {
            "likes": TOPICS[likes],
            "arm": [f"n{each}" for each in article],
            "reward": rng.random(rows) < np.where(article % 2 == likes, 0.6, 0.1),
            "probability": 1 / 6,
            "offered": [[f"n{each}" for each in range(first, first + 6)] for first in oldest],
        }
    )


def test_a_policy_judges_new_arms_by_their_features_and_is_valued_on_those_in_play():
    log = rl.read_log(news(), context="likes", arm_features=ARTICLES)
    policy = pickle.loads(pickle.dumps(rl.learn_policy(log)))
    new = {"match": {"topic": "sport", "length": 2}, "opera": {"topic": "arts", "length": 2}}
    assert policy.predict({"likes": "arts"}, arms=new).tolist() == pytest.approx([0.1, 0.6], abs=0.05)
    assert policy.select(pd.DataFrame({"likes": TOPICS}), arms=new).tolist() == ["match", "opera"]
    table = rl.evaluate(rl.read_log(news(seed=1), context="likes", arm_features=ARTICLES), policy)
    assert table.low.dr < 0.6 < table.high.dr < 0.7


def test_a_row_has_the_features_that_its_arm_had_then():
    price = np.repeat([1.0, 3.0, 2.0], 200)
    frame = pd.DataFrame({"arm": ["a", "b"] * 300, "probability": 0.5})
    price = np.where(frame.arm == "a", price, 4 - price)
    frame = frame.assign(reward=10 - price, item=[json.dumps({"price": each}) for each in price])
    log = rl.read_log(frame, arm_features="item")
    assert log.arm_features == {"a": {"price": 2}, "b": {"price": 2}}
    assert rl.learn_policy(log).predict(arms={"c": {"price": 1.5}}).c == pytest.approx(8.5, abs=0.01)


def own_rows(rows=600):
    """x pays if u is 1, and y otherwise."""
    u, arm = np.random.default_rng(0).integers(2, size=(2, rows))
    contexts = [{"x": [each, 1, 0], "y": [each, 0, 1]} for each in u.tolist()]
    return pd.DataFrame(
        {"arm": np.take(["y", "x"], arm), "reward": u == arm, "probability": 0.5, "context": contexts}
    )


def test_contexts_with_a_row_for_each_arm_are_kept(tmp_path):
    frame = own_rows()
    frame.assign(context=frame.context.map(json.dumps)).to_csv(path := tmp_path / "log.csv")
    log = rl.read_log(path)
    assert list(log.arm_rows.contexts(log.arms)) == frame.context.tolist()
    policy = rl.learn_policy(log)
    assert [policy.select({"x": [u, 1, 0], "y": [u, 0, 1]}) for u in (0, 1)] == ["y", "x"]
    assert rl.evaluate(log, policy).value.dr == pytest.approx(1, abs=0.01)
    with pytest.warns(UserWarning, match="do not say whose"):
        assert rl.read_log(frame.assign(context=[[[0], [1]]] * 600)).arm_rows is None


def test_embeddings_too_long_to_multiply_out_still_meet(monkeypatch):
    monkeypatch.setattr("regretless.offline.bilinear_model.MOST_PRODUCTS", 16)
    rng = np.random.default_rng(0)
    items, tastes, arm = rng.normal(size=(50, 40)), rng.normal(size=(1000, 40)), rng.integers(50, size=1000)
    frame = pd.DataFrame({"taste": list(tastes), "arm": arm, "reward": (tastes * items[arm]).sum(axis=1)})
    features = {number: {"vector": item} for number, item in enumerate(items)}
    policy = rl.learn_policy(rl.read_log(frame, context="taste", arm_features=features), assume_uniform=True)
    taste = rng.normal(size=40)
    assert np.corrcoef(policy.predict({"taste": taste}), items @ taste)[0, 1] > 0.95


@dataclass(frozen=True)
class OwnTopic(rl.ContextualRule):
    """An arm's features are likes=arts, likes=sport, length, topic=arts and topic=sport."""

    def tables(self):
        return {}

    def choose(self, memory, turn, rng):
        choice = 0
        for arm in range(len(memory.pulls)):
            if turn.offers(arm) and turn.features(arm)[0] == turn.features(arm)[3]:
                choice = arm
        return choice

    def learn(self, memory, arm, reward, features):
        pass


def test_a_replay_offers_each_rows_own_arms_with_their_features():
    log = rl.read_log(news(), context="likes", arm_features=ARTICLES)
    result = rl.replay(log, [OwnTopic(), rl.UniformRandom()], runs=4, rng=0)
    table = result.summary()
    assert (result.rows_left_out, result.steps > 400) == (0, True)
    assert (abs(table.reward - [0.6, 0.35]) < 3 * table.reward_se).all()
    assert table.reward_se.max() < 0.04


class Cells:
    """A regressor that predicts the mean of the rows that have the same features."""

    def fit(self, x, y):
        self.means = pd.Series(y).groupby(list(map(str, x.tolist()))).mean().to_dict()

    def predict(self, x):
        return [self.means.get(str(row), 0.5) for row in x.tolist()]


def xor(rows=1500):
    rng = np.random.default_rng(0)
    first, second, arm, noise = *rng.integers(2, size=(3, rows)), rng.random(rows)
    reward = rng.random(rows) < np.where(first ^ second == arm, 0.8, 0.2)
    return pd.DataFrame(
        {"first": first, "second": second, "noise": noise, "arm": arm, "reward": reward, "probability": 0.5}
    )


def test_a_regressor_learns_what_a_line_cannot():
    log, model = rl.read_log(xor(), context=["first", "second"]), Cells()
    policy = rl.learn_policy(log, model=model)
    assert [policy.select([a, b]) for a in (0, 1) for b in (0, 1)] == ["0", "1", "1", "0"]
    assert not vars(model)
    linear, own = (rl.evaluate(log, policy, model=each).loc["dr"] for each in (None, model))
    assert own.low < 0.8 < own.high
    assert own.high - own.low < 0.95 * (linear.high - linear.low)


def test_a_regressor_that_only_remembers_is_not_believed():
    log = rl.read_log(xor(), context=["noise"])
    policy = rl.learn_policy(log, model=Cells())
    assert rl.evaluate(log, policy.select(log)).low.dr > 0.6
    table = rl.evaluate(log, policy, model=Cells())
    assert table.low.dr < 0.5 < table.high.dr


def test_one_regressor_serves_all_arms_that_have_features():
    class ByTopic(Cells):
        def fit(self, x, y):
            super().fit(x[:, [0, 3]], y)

        def predict(self, x):
            return super().predict(x[:, [0, 3]])

    policy = rl.learn_policy(rl.read_log(news(), context="likes", arm_features=ARTICLES), model=ByTopic())
    new = {"match": {"topic": "sport"}, "opera": {"topic": "arts"}}
    assert policy.predict({"likes": "arts"}, arms=new).tolist() == pytest.approx([0.1, 0.6], abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda log: rl.learn_policy(log, model=Cells), "must be an object with fit"),
        (lambda log: rl.learn_policy(log, model=Cells()).weights(), "use predict"),
        (lambda log: rl.evaluate(log, 0, model=Cells(), predictions={0: 0, 1: 0}), "give one"),
        (lambda log: rl.evaluate(xor(), 0, model=Cells()), "context="),
        (lambda log: rl.learn_policy(log).select([1], arms=ARTICLES), "leave it out"),
        (lambda log: rl.read_log(news(), arm_features={"n0": {"length": 1}}), "nothing for the arm 'n1'"),
        (
            lambda log: rl.read_log(own_rows().assign(context=[{"x": [0], "y": [1]}] + [{"z": [1]}] * 599)),
            "name the rows by arm",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(rl.InputError, match=message):
        call(rl.read_log(xor(200), context="first"))
