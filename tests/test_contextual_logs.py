"""Logs with contexts: reading them, learning and valuing policies, and replaying rules."""

import enum
import json
import pickle
from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import command

import regretless as rl
from regretless.base.features import checked_context
from regretless.base.schema import Schema
from regretless.readers import parts

NUMBERS = ["value", "low", "high"]
KEYS = ["device", "age"]


def means_of(frame):
    """Arm 0 suits phones, and arm 1 the old."""
    return np.column_stack([np.where(frame.device == "phone", 0.7, 0.2), 0.1 + 0.6 * frame.age])


def visits(seed, rows, means=means_of, first_on_phone=0.5, first_elsewhere=0.5):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"device": rng.choice(["phone", "laptop", "tv"], rows), "age": rng.random(rows)})
    first = np.where(frame.device == "phone", first_on_phone, first_elsewhere)
    arm = (rng.random(rows) > first).astype(int)
    reward = rng.random(rows) < means(frame)[np.arange(rows), arm]
    return frame.assign(arm=arm, reward=reward * 1.0, probability=np.where(arm, 1 - first, first))


def useless(frame):
    return np.full((len(frame), 2), 0.3)


def learned(frame, keys=KEYS, **options):
    return rl.learn_policy(rl.read_log(frame, context=keys), **options)


def test_a_feature_that_comes_late_was_zero_in_every_earlier_context():
    contexts = [
        {"age": 40, "on": True},
        {"age": 20, "device": "tv"},
        {"height": 1.8, "age": None},
        {"age": "?"},
    ]
    contexts = list(map(checked_context, contexts))
    features, vectors = Schema.of(contexts[0]), []
    for context in contexts:
        features = features.grown(context)
        vectors.append(features.vector(context))
    padded = [vector + [0] * (len(features) - len(vector)) for vector in vectors]
    assert padded == list(map(features.vector, contexts))
    # The restated slopes give the same sums from the numbers as they were given.
    slopes = np.arange(1.0, len(features) + 1)
    as_given = [
        [c.get(f.key, 0) if f.kind == "number" else x for f, x in zip(features.entries, vector, strict=True)]
        for c, vector in zip(contexts[:3], padded, strict=False)
    ]
    np.testing.assert_allclose(as_given @ features.plain_slopes(slopes), padded[:3] @ slopes)
    assert checked_context({"c": enum.Enum("Colour", {"RED": "red"}, type=str).RED}) == {"c": "red"}


TABLE = pd.DataFrame(
    {
        "arm": ["a", "b", "a", "b"],
        "reward": [1, 0, 0, 1],
        "Age": [20, None, 40.5, 29.5],
        "member": [True, False, True, True],
        "zip": ["10", "2", None, "007"],
        "country": ["NA", "NO", "NA", "FR"],
    }
)
NAMES = (
    "age",
    "age is missing",
    "member",
    "zip=2",
    "zip=007",
    "zip=10",
    "country=FR",
    "country=NA",
    "country=NO",
)
MATRIX = [
    [20, 0, 1, 0, 0, 1, 0, 1, 0],
    [30, 1, 0, 1, 0, 0, 0, 0, 1],
    [40.5, 0, 1, 0, 0, 0, 0, 1, 0],
    [29.5, 0, 1, 0, 1, 0, 1, 0, 0],
]
RECORDS = json.loads(TABLE.to_json(orient="records"))
PACKED = TABLE[["arm", "reward"]].assign(context=RECORDS, age="not this column")
WRITERS = {
    "csv": lambda path: TABLE.to_csv(path, index=False),
    "german": lambda path: TABLE.to_csv(path, index=False, sep=";", decimal=","),
    "json": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "excel": lambda path: TABLE.to_excel(path, index=False),
    "parquet": lambda path: duckdb.from_df(TABLE).to_parquet(str(path)),
    "packed csv": lambda path: PACKED.assign(context=list(map(json.dumps, RECORDS))).to_csv(path),
    "frame": lambda _: TABLE,
    "nullable": lambda _: TABLE.convert_dtypes(),
    "packed frame": lambda _: PACKED,
    "polars": lambda _: pl.DataFrame(RECORDS),
}


@pytest.mark.parametrize("cells_at_once", [1, 2**20])
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_every_source_gives_the_same_features(write, cells_at_once, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "CELLS_AT_ONCE", cells_at_once)
    source = write(path := tmp_path / "log.xlsx")
    context = rl.read_log(
        path if source is None else source, context=["age", "member", "zip", "country"]
    ).context
    assert context.features.names == NAMES
    assert context.matrix().tolist() == MATRIX == list(map(context.features.vector, context))


def test_an_agents_column_is_read_unasked_if_it_can_be():
    def context_of(cells):
        return rl.read_log(pd.DataFrame({"arm": 0, "reward": 1, "context": cells})).context

    cells = [{"size": 1.0}, {}, {"size": "large", "new": 2.0}]
    assert list(context_of([None, *cells])) == [{}, *cells]
    assert list(context_of([[1, 2], (3, 4)])) == [{"x0": 1, "x1": 2}, {"x0": 3, "x1": 4}]
    assert context_of(["home", "search"]) is None
    cells = [{"likes": "tea"}, {"likes": ["jazz", "tea"], "taste": [0.5, 2.0]}, {"taste": 3.0}]
    assert list(context_of(cells)) == cells


def test_numbers_can_be_categories():
    log = rl.read_log(TABLE, context="age", categories="Age")
    assert log.context.features.names == ("age=20", "age=29.5", "age=40.5")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1", "inf"], {}, "row 3, column 'x': expected a finite number"),
        ([*map(str, range(30)), "3O"], {}, r"row 32, column 'x'.*'3O'.*categories=\['x'\]"),
        (['"1,234"', "5"], {}, "row 2, column 'x'.*decimal="),
        ([f"${n}.50" for n in range(20)], {}, r"'x' holds text such as '\$0.50'"),
        ([f"user{n}" for n in range(1001)], {}, "'x' has 1,001 categories"),
        (["1"], {"context": ["xx"]}, "no column 'xx' for the context; did you mean 'x'"),
        (["1"], {"context": ["x", "Reward"]}, "'Reward', which is the reward"),
        (["1"], {"categories": ["y"]}, "categories has 'y'"),
        (["1"], {"context": True}, "context must be a list"),
    ],
)
def test_bad_contexts_are_refused_by_name(cells, options, message, tmp_path):
    (tmp_path / "log.csv").write_text("arm,reward,x\n" + "".join(f"a,1,{cell}\n" for cell in cells))
    with pytest.raises(rl.InputError, match=message):
        rl.read_log(tmp_path / "log.csv", **{"context": ["x"]} | options)


def test_with_much_data_the_weights_are_those_of_least_squares():
    frame = visits(0, 40_000).assign(
        age=lambda f: f.age.mask(f.index % 5 == 0) * 50 + 20, reward=lambda f: means_of(f.assign(age=0))[:, 0]
    )
    frame["reward"] += (frame.arm - 0.3) * frame.age.fillna(0) / 50 + frame.age.isna()
    x = pd.get_dummies(frame.device, prefix="device", prefix_sep="=").assign(
        **{"age": frame.age.fillna(0), "age is missing": frame.age.isna(), "intercept": 1}
    )
    policy = learned(frame)
    weights = policy.weights()
    assert weights.age.tolist() == pytest.approx([-0.3 / 50, 0.7 / 50], rel=1e-3)
    by_hand = x[weights.columns].to_numpy(float) @ weights.T
    np.testing.assert_allclose(by_hand.to_numpy()[frame.index, frame.arm], frame.reward, atol=1e-3)
    np.testing.assert_allclose(policy.predict(frame), by_hand)
    np.testing.assert_allclose(policy.predict({"device": frame.device[0]}), by_hand.iloc[0])


def test_units_and_origins_change_nothing():
    frame = visits(1, 1000).assign(age=lambda f: f.age.mask(f.index % 7 == 0))
    moved = frame.assign(age=frame.age * 1e3 + 1.8e9, reward=frame.reward * 1e-30 + 5e-30)
    first, second = learned(frame), learned(moved)
    assert (first.select(frame) == second.select(moved)).all()
    assert rl.evaluate(moved, second).value.dr * 1e30 - 5 == pytest.approx(rl.evaluate(frame, first).value.dr)


def test_a_policy_is_not_fooled_by_whom_an_arm_was_sent():
    # Arm 0 is worse for everyone, but went to phones, which click more. The device is not in the context.
    frame = visits(2, 8000, lambda f: np.where(f.device == "phone", 0.7, 0.1)[:, None] + [0, 0.1], 0.9, 0.1)
    assert frame.groupby("arm").reward.mean().idxmax() == 0
    assert (learned(frame, ["age"]).select(frame) == "1").mean() > 0.95


def test_one_unlikely_row_does_not_stand_for_its_arm():
    frame = visits(2, 2000)
    frame.loc[0, "probability"] = 1e-6
    policy = learned(frame)
    assert abs(policy.predict(frame) - means_of(frame)).mean(axis=None) < 0.05


@pytest.mark.parametrize("wild", [999_999, -1e80])
def test_one_wild_value_does_not_hurt_a_policy(wild):
    frame = visits(2, 2000)
    spoiled = frame.assign(age=frame.age.mask(frame.index == 7, wild))
    assert (learned(spoiled).select(frame) == learned(frame).select(frame)).mean() > 0.98


def test_a_policy_answers_for_one_context():
    frame = visits(3, 3000).assign(shop=lambda f: f.index % 3)
    policy = rl.learn_policy(rl.read_log(frame, context=[*KEYS, "shop"], categories=["shop"]))
    policy = pickle.loads(pickle.dumps(policy))
    assert policy({"device": "phone", "age": 0.2, "shop": "1", "other": object()}) == "0"
    assert policy.select({"device": "watch", "age": 0.99, "shop": 2}) == "1"
    # As for an agent, a value of the wrong kind and an unknown key count for nothing.
    missing = policy.predict({"device": "tv", "shop": 1})
    assert policy.predict({"device": "tv", "age": "old", "shop": "1"}).equals(missing)
    with pytest.warns(UserWarning, match="'Age'.*did you mean 'age'"):
        assert policy.predict({"device": "tv", "Age": 1, "shop": 1}).equals(missing)
    np.testing.assert_allclose(policy.predict(frame.iloc[5]), policy.predict(frame).iloc[5])
    assert set(learned(frame, among=[1]).select(frame)) == {"1"}
    assert learned(frame, ["age"]).select([0.99]) == "1"
    assert learned(frame, ["age"]).select(np.array([[0.01], [0.99]])).tolist() == ["0", "1"]
    for context, message in [
        ({"age": np.nan}, "'age'.*finite"),
        ([1, 2, 3], "must be a dict"),
    ]:
        with pytest.raises(rl.InputError, match=message):
            policy.select(context)
    with pytest.raises(rl.InputError, match="lacks 'age'"):
        rl.evaluate(rl.read_log(frame, context=["device"]), policy)


def test_the_reward_model_narrows_the_interval_and_never_sees_its_own_row():
    frame = visits(4, 2000).assign(reward=lambda f: f.reward + 20 * f.age)
    plain, modelled = (rl.evaluate(rl.read_log(frame, context=keys), 0) for keys in ([], KEYS))
    pd.testing.assert_frame_equal(plain[:2], modelled[:2])
    assert modelled.low.dr < (means_of(frame)[:, 0] + 20 * frame.age).mean() < modelled.high.dr
    assert modelled.high.dr - modelled.low.dr < 0.8 * (plain.high.dr - plain.low.dr)

    # Only a model that had seen a row could predict anything from a category that is that row's alone.
    frame = visits(5, 150, first_on_phone=0.5).assign(user=lambda f: f.index.astype(str), reward=0.0)
    frame.loc[frame.arm.idxmin(), "reward"] = 150.0
    assert rl.evaluate(rl.read_log(frame, context="user"), 0).value.dr == pytest.approx(2, rel=0.15)


def test_intervals_cover_on_the_log_that_was_learned_from_though_the_context_is_useless():
    held, naive = [], []
    for seed in range(80):
        noise = pd.DataFrame(np.random.default_rng([seed, 1]).random((400, 12))).add_prefix("x")
        log = rl.read_log(visits(seed, 400, useless).join(noise), context=[*KEYS, *noise])
        policy = rl.learn_policy(log)
        for found, given in ((held, policy), (naive, policy.select(log))):
            table = rl.evaluate(log, given)
            found.append(table.low.dr <= 0.3 <= table.high.dr)
    assert np.mean(held) >= 0.94
    assert np.mean(naive) < 0.6


@pytest.fixture(scope="module", params=["distinct", "few"])
def overfitted(request):
    """A log on which a policy can only have learned noise, with contexts that are all different, or few."""
    frame = visits(6, 4000, useless).assign(device=lambda f: "d" + (f.age * 1e6 % 40).astype(int).astype(str))
    keys = KEYS if request.param == "distinct" else ["device"]
    return frame, rl.read_log(frame[:2000], context=keys)


def test_rows_are_recognised_wherever_they_turn_up(overfitted, tmp_path):
    frame, log = overfitted
    policy, seen = rl.learn_policy(log), frame[:2000]
    own = rl.evaluate(log, policy)
    assert own.value.ips < rl.evaluate(log, policy.select(log)).value.ips - 0.02

    def total(source):
        return rl.evaluate(source, policy).value.ips * len(source)

    seen.to_csv(tmp_path / "log.csv", index=False)
    pd.testing.assert_frame_equal(rl.evaluate(tmp_path / "log.csv", policy), own)
    new = frame[2000:]
    new_total = ((policy.select(new) == new.arm.astype(str)) * new.reward / new.probability).sum()
    assert total(new) == pytest.approx(new_total)
    for whole in (
        total(seen.sample(frac=1, random_state=0).reset_index(drop=True)),
        total(seen[::2]) + total(seen[1::2]),
        total(seen[:500]) + total(frame[500:]) - new_total,
        total(frame) - new_total,
        total(seen.round({"age": 5})),
        total(seen.assign(reward=seen.reward * 3)) / 3,
    ):
        assert whole == pytest.approx(own.value.ips * 2000)


def test_rows_that_may_or_may_not_be_new_get_an_interval_for_both(overfitted):
    frame, log = overfitted
    policy, some = rl.learn_policy(log), frame[200:2000]
    known, unknown = rl.evaluate(some, policy), rl.evaluate(some.reset_index(drop=True), policy)
    assert unknown.low.dr == pytest.approx(known.low.dr, abs=0.015)
    assert ("may be some that the policy learned from" in unknown.reason.dr) == (policy.keys == ("device",))


def test_a_deterministic_log_cannot_tell():
    frame = visits(7, 2000, first_on_phone=1, first_elsewhere=0)
    log = rl.read_log(frame, context=KEYS)
    for policy in (0, "uniform", learned(visits(8, 2000))):
        assert rl.evaluate(log, policy).reason.str.startswith("cannot tell").all()
    for call in (rl.learn_policy, lambda log: rl.replay(log, rl.LinUCB())):
        with pytest.raises(rl.InputError, match="cannot tell"):
            call(log)
    assert log.winner() is None
    assert "mostly certain" in log.verdict()


def test_contexts_are_needed_to_learn_from_them():
    for call in (rl.learn_policy, lambda log: rl.replay(log, rl.LinUCB())):
        with pytest.raises(rl.InputError, match="context="):
            call(visits(0, 200))


@dataclass(frozen=True)
class PhonesFirst(rl.ContextualRule):
    """The features are age, laptop, phone and tv."""

    def tables(self):
        return {"phones": rl.per_arm()}

    def choose(self, memory, turn, rng):
        return 0 if turn.context[2] == 1 or turn.context[0] < 0.25 else 1

    def learn(self, memory, arm, reward, features):
        memory.phones[arm] += features[2]

    def estimate(self, memory, arm):
        return memory.phones[arm]


def test_a_replay_of_an_uneven_log_meets_the_true_mix_of_contexts():
    log = rl.read_log(visits(9, 20_000, first_on_phone=0.8, first_elsewhere=0.6), context=KEYS)
    result = rl.replay(log, PhonesFirst(), runs=32, rng=0)
    assert 3800 < result.steps < 4000
    truth = 0.7 / 3 + 2 / 3 * (0.25 * 0.2 + 0.75 * (0.1 + 0.6 * 0.625))
    reward, error = result.summary().iloc[0]
    assert abs(reward - truth) < 3 * error < 0.03
    assert (result.arms().estimate / result.steps).tolist() == pytest.approx([1 / 3, 0], abs=0.02)


def test_a_replay_is_the_same_on_every_target_and_can_be_saved(tmp_path):
    log, rules = rl.read_log(visits(10, 300), context=KEYS), [PhonesFirst(), rl.EpsilonGreedy(0.1)]
    first, second = (
        rl.replay(log, rules, steps=20, runs=4, rng=0, target=each) for each in ("python", "lanes")
    )
    assert first.summary().equals(second.summary())
    assert rl.load(first.save(tmp_path / "replay.zip")).summary().equals(first.summary())


def test_the_command_learns_and_values_a_policy(tmp_path):
    visits(11, 2000).to_csv(path := tmp_path / "log.csv", index=False)
    printed = command(
        "evaluate", path, "--context", "device, age", "--learn", "--against", "1", cwd=tmp_path
    ).stdout
    log = rl.read_log(path, context=KEYS)
    assert "device=phone" in printed
    assert f"{rl.evaluate(log, rl.learn_policy(log), against=1).low.dr:.6g}" in printed


def test_a_function_sees_the_keys_of_a_packed_context():
    contexts = [{"age": 20}, {"age": 60}, {}] * 40
    frame = pd.DataFrame({"arm": list("ab") * 60, "probability": 0.5, "context": contexts})
    log = rl.read_log(frame.assign(reward=np.arange(120) % 6 < 2))
    value = rl.evaluate(log, lambda row: "a" if row.age is None or row.age < 40 else "b").value["ips"]
    assert value == pytest.approx(2 / 3)  # it matches 3 rows in 6, of which 2 pay, each with weight 2


def test_lists_and_dicts_as_pandas_writes_them_read_like_the_frame(tmp_path):
    rows = {"arm": ["a", "b"], "reward": [1, 0], "probability": 0.5}
    frame = pd.DataFrame(
        rows | {"tags": [["it's", "v"], []], "context": [{"age": 3, "new": True}, {"age": None}]}
    )
    frame.to_csv(path := tmp_path / "log.csv", index=False)
    assert list(rl.read_log(path).context) == [{"age": 3, "new": 1}, {}]
    assert list(rl.read_log(path, context=["tags"]).context) == [{"tags": ["it's", "v"]}, {}]


@pytest.mark.parametrize(
    "cell", [np.array(["u", "v"]), np.array([0.5, 2]), "[np.str_('u')]", {"age": np.nan}]
)
def test_a_list_that_cannot_be_read_back_is_no_category(cell, tmp_path):
    frame = pd.DataFrame({"arm": ["a", "b"], "reward": [1, 0], "taste": [str(cell)] * 2})
    frame.to_csv(path := tmp_path / "log.csv", index=False)
    with pytest.raises(rl.InputError, match="write it as JSON"):
        rl.read_log(path, context=["taste"])
