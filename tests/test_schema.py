"""One encoding of contexts, for agents, logs and learned policies."""

import numpy as np
import pandas as pd
import pytest

import regretless as rl
from regretless.base.catalogue import Catalogue, checked_arms
from regretless.base.contexts import Contexts
from regretless.base.features import checked_context
from regretless.base.schema import Schema

MIXED = [
    {"age": 41, "likes": ["tea", "jazz", "tea"], "taste": [0.5, 2]},
    {"age": "old", "likes": "tea", "size": "7"},
    {"likes": [], "taste": np.array([1, 2, 3]), "size": 7},
    None,
]


def named(schema, context):
    return dict(zip(schema.names, schema.vector(checked_context(context or {})), strict=True))


def test_rows_one_at_a_time_and_by_column_are_laid_out_alike():
    grown, contexts = Schema.of(checked_context(MIXED[0])), Contexts.of(MIXED)
    for context in MIXED[1:]:
        grown = grown.grown(checked_context(context or {}))
    assert list(contexts) == [checked_context(each or {}) for each in MIXED]
    for schema in (grown, contexts.features):
        assert contexts.matrix(schema).tolist() == [list(named(schema, each).values()) for each in MIXED]
        first, second, third, _ = (named(schema, each) for each in MIXED)
        assert [first[name] for name in ("age", "likes=tea", "likes=jazz", "taste[1]")] == [41, 1, 1, 2]
        assert [second[name] for name in ("age=old", "age is missing", "likes=tea", "likes=jazz")] == [
            1,
            1,
            1,
            0,
        ]
        assert (third["size=7"], third["taste is missing"], second["taste is missing"]) == (1, 0, 1)


def test_a_full_schema_keeps_serving_and_has_room_for_a_new_key():
    schema = Schema.of({"user": [f"u{number}" for number in range(999)], "age": 30.0})
    assert schema.grown({"user": "one more", "age": 31.0}) is schema
    assert sum(schema.vector({"user": "one more", "age": 31.0})) == 31
    assert schema.grown({"user": "one more", "age": 31.0, "device": "tv"}).names[1000:] == ("device=tv",)


def test_a_log_keeps_its_commonest_categories():
    rows = [{"user": f"u{row}" if row % 2 else "zed", "device": f"d{row // 2999}"} for row in range(3000)]
    names = Contexts.of(rows).features.names
    assert len(names) == 1000
    assert {"user=zed", "device=d0", "device=d1"} < set(names)


def test_a_logs_limits_ignore_a_wild_value_and_keep_a_rare_amount():
    rng = np.random.default_rng(0)
    ages, spent = rng.uniform(18, 80, 5000), np.where(rng.random(5000) < 0.01, rng.uniform(50, 90, 5000), 0)
    ages[7] = 1e80
    contexts = Contexts(5000, {"age": ages, "spent": spent}, {})
    limited = contexts.matrix(contexts.features)
    assert 80 < limited[7, 0] < 100
    assert np.delete(limited, 7, 0).tolist() == np.delete(np.column_stack([ages, spent]), 7, 0).tolist()


def test_an_agent_and_a_policy_from_its_log_treat_odd_contexts_alike():
    agent, rng = rl.Agent(rl.LinUCB(), ["a"]), np.random.default_rng(0)
    for age, size in zip(rng.uniform(20, 60, 200).tolist(), ["1", "big"] * 100, strict=True):
        agent.report(agent.decide(context={"age": age, "size": size}).id, age / 10 + 5 * (size == "1"))
    for model in (agent, rl.learn_policy(agent.log())):
        assert model.predict({"age": 30, "size": 1})["a"] == pytest.approx(8, abs=0.1)
        assert model.predict({"age": "old", "size": "big"}).equals(model.predict({"size": "big"}))
        with pytest.warns(UserWarning, match="Age.*age"):
            assert model.predict({"Age": 30, "size": "big"}).equals(model.predict({"size": "big"}))


def test_a_catalogue_remembers_when_features_changed():
    catalogue = Catalogue().updated({0: {"price": 9.0}}, 1).updated({0: {"price": 7.0}, 1: {}}, 5)
    assert (catalogue.at(4), catalogue.at(5)) == ({0: {"price": 9.0}}, {0: {"price": 7.0}, 1: {}})
    assert [len(catalogue.since(moment).versions[0]) for moment in (4, 5)] == [2, 1]


def test_arms_features_may_be_a_table_with_gaps():
    table = pd.DataFrame({"price": [9.9, None], "kind": ["mug", "lamp"]}, ["a", "b"])
    assert checked_arms(table) == (["a", "b"], [{"price": 9.9, "kind": "mug"}, {"kind": "lamp"}])
    with pytest.raises(rl.InputError, match=r"arms\['b'\] must be a dict"):
        checked_arms({"a": {"price": 1}, "b": 2})
