"""What a slate's agent does with a wild reward, and with a log that does not suit it."""

import numpy as np
import pandas as pd
import pytest

import regretless as rl


def test_one_wild_reward_leaves_the_attention_alone():
    rng, rows = np.random.default_rng(0), 20_000
    shown = pd.DataFrame({"arm": rng.choice(list("abc"), rows), "position": [1, 2] * (rows // 2)})
    shown["reward"] = rng.exponential(60, rows) * (rng.random(rows) < np.where(shown.position == 1, 1, 0.8))
    shown.loc[1000, "reward"] = 1e9
    agent = rl.Agent(rl.UCB(), list("abc"))
    agent.warm_start(rl.read_log(shown, slot="position"))
    assert agent.attention().tolist() == pytest.approx([1, 0.8], abs=0.06)


@pytest.fixture(scope="module")
def log():
    agent = rl.Agent(rl.LinUCB(), {"a": {"words": 300}, "b": {"words": 900}}, rng=0)
    agent.add_arms(["bare"])
    agent.report_many([each.id for each in agent.rank(3)], [1, 0, 0])
    return agent.log()


def test_a_refused_warm_start_adds_no_arms(log):
    short = rl.Agent(rl.LinUCB(), {"a": {"words": 300}}, attention=[1])
    with pytest.raises(rl.InputError, match="too few for 3 slots"):
        short.warm_start(log)
    by_reader = rl.Agent(rl.LinUCB(), {"a": {"words": 300}})
    by_reader.decide(context={"age": 30})
    with pytest.raises(rl.InputError, match="the log has none"):
        by_reader.warm_start(log)
    assert short.estimates().index.tolist() == by_reader.estimates().index.tolist() == ["a"]


def test_a_logged_arm_without_features_joins_retired(log):
    agent = rl.Agent(rl.LinUCB(), {"a": {"words": 300}})
    agent.warm_start(log)
    assert agent.estimates().pulls.to_dict() == {"a": 1, "b": 1, "bare": 1}
    assert list(agent.arms) == ["a"]
