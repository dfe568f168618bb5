"""An agent's summary, winner, verdict, plot and page, and the `regretless agent` commands."""

import io

import numpy as np
import pandas as pd
import pytest
from stores import DURABLE, new_place, serve, stopped_clock
from support import command
from typer.testing import CliRunner

import regretless as rl
from regretless.cli.main import app
from regretless.experiments.decisions import Counted, agent_evidence
from regretless.experiments.question import question
from regretless.experiments.standings import Standings


def test_late_successes_lead_to_the_true_winner(monkeypatch, tmp_path):
    clock, rng, rates = stopped_clock(monkeypatch), np.random.default_rng(0), {7: 0.2, 3: 0.6, 5: 0.1}
    agent = rl.Agent(rl.BetaThompson(), list(rates), rng=0, samples=50, expire_after=600, default_reward=0)
    assert (agent.winner(), agent.verdict()) == (None, "Too early to tell.")
    for visit in range(1500):
        clock.now += 1
        decision = agent.decide()
        if rng.random() < rates[decision.arm]:
            agent.report(decision.id, 1)
        if visit == 500:
            assert (agent.winner(), agent.summary(control=7).rewards.sum() < 10) == (None, True)
    summary = agent.summary(control=7)
    assert summary.index.tolist() == list(rates)
    assert 900 <= summary.rewards.sum() < 930
    true = pd.Series(rates)
    assert true.between(summary.low, summary.high).all()
    assert (true - 0.2).between(summary.lift_low, summary.lift_high).all()
    assert agent.winner() == 3
    assert agent.verdict().startswith("'3' is best")
    assert "is best" in agent.save_report(tmp_path / "page.html", control=7).read_text(encoding="utf-8")
    assert "Lift over 7" in agent.plot("lift", 7).get_ylabel()
    agent.retire_arms([3])
    assert agent.winner() != 3


def test_an_empty_summary_has_the_usual_shape():
    agent = rl.Agent(rl.UCB(), ["b", "a"])
    empty = agent.summary(control="a")
    serve(agent, 4)
    full = agent.summary(control="a")
    assert (list(empty), list(empty.index), empty.rewards.sum()) == (list(full), list(full.index), 0)


def test_what_cannot_be_judged_is_explained():
    agent = rl.Agent(rl.EpsilonGreedy(1), 2)
    with pytest.raises(rl.InputError, match="nothing to show yet"):
        agent.plot()
    agent.update(agent.select(), 1)
    with pytest.raises(rl.InputError, match=r"choose with decide\(\)"):
        agent.summary()
    for visit in range(100):
        decision = agent.decide()
        if visit % 10 == 0:
            agent.report(decision.id, 1)
    with pytest.raises(rl.InputError, match="only successes"):
        agent.winner()
    assert agent.summary(pending=0).rewards.sum() == 100
    with pytest.raises(rl.InputError, match="control is 5"):
        agent.summary(5, pending=0)


def test_a_lost_reward_that_holds_up_the_verdict_is_pointed_out():
    agent = rl.Agent(rl.EpsilonGreedy(1), 2)
    agent.decide()
    for _ in range(1100):
        decision = agent.decide()
        agent.report(decision.id, decision.arm)
    with pytest.warns(UserWarning, match="1,100 rewards are not counted"):
        assert agent.winner() is None
    assert agent.winner(pending="drop") == 1


def test_adding_and_retiring_arms_leaves_the_log_usable():
    agent = rl.Agent(rl.EpsilonGreedy(1), ["a", "bb"], rng=0)
    serve(agent, 200)
    agent.add_arms(["ccc"])
    agent.retire_arms(["a"])
    serve(agent, 200)
    assert rl.evaluate(agent.log(), "bb").value["snips"] == pytest.approx(2)


@pytest.mark.parametrize("kind", DURABLE)
def test_the_commands_look_after_an_agent(kind, tmp_path):
    place = new_place(kind, tmp_path)
    agent = rl.DurableAgent(
        **place, rule=rl.EpsilonGreedy(1), arms=["=1+1", 7], expire_after=60, default_reward=0
    )
    agent.report(agent.decide(["=1+1"]).id, 2.5)
    agent.decide([7])

    def run(action, *arguments):
        name = ["--name", place["name"]] if "name" in place else []
        given = ["agent", action, str(place["path"]), *map(str, arguments), *name]
        return CliRunner().invoke(app, given, catch_exceptions=False).stdout

    assert run("add", "pink", "8") == "In play: =1+1, 7, pink, 8\n"
    run("retire", "7", "8")
    assert agent.arms == ("=1+1", "pink")
    status = [line.split() for line in run("status").splitlines()]
    assert "expire_after=60.0," in status[0]
    assert status[3:5] == [
        ["=1+1", "False", "1", "0", "0", "1", "2.5"],
        ["7", "True", "0", "0", "1", "1", "0"],
    ]
    exported = pd.read_csv(io.StringIO(run("export")))
    assert exported[["arm", "status"]].to_numpy().tolist() == [["'=1+1", "reported"], ["7", "pending"]]
    run("export", tmp_path / "log.csv", "--pending", 0)
    assert rl.read_log(tmp_path / "log.csv").reward.tolist() == [2.5, 0]
    run("backup", tmp_path / "copy.db")
    assert rl.DurableAgent(tmp_path / "copy.db").decisions().equals(agent.decisions())
    for action in ("export", "backup"):
        with pytest.raises(rl.InputError, match="does not exist yet"):
            run(action, tmp_path / "copy.db")


def test_a_command_names_a_missing_agent_in_one_line(tmp_path):
    done = command("agent", "status", "missing.db", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])


def serve_phones_a_worse_wallet(agent, visits):
    """Only phones can have the wallet. They buy more whatever they get, but 30 points less with it."""
    rng = np.random.default_rng(0)
    for phone in rng.random(visits) < 0.3:
        decision = agent.decide(None if phone else ["card"])
        agent.report(
            decision.id, rng.random() < ({"card": 0.8, "wallet": 0.5}[decision.arm] if phone else 0.05)
        )


@pytest.mark.parametrize("floor", [0, 0.3])
@pytest.mark.parametrize("rule", [rl.BetaThompson(), rl.UCB()], ids=str)
def test_an_arm_that_only_keen_users_could_get_is_compared_on_those_users(rule, floor):
    agent = rl.Agent(rule, ["card", "wallet"], rng=0, min_probability=floor, samples=50)
    serve_phones_a_worse_wallet(agent, 2000)
    wallet = agent.summary(control="card").loc["wallet"]
    assert agent.winner() == ("card" if floor else None)
    assert wallet.lift_low < -0.3 < wallet.lift_high or (not floor and np.isnan(wallet.lift))


def test_a_file_and_an_export_say_which_arms_were_available(tmp_path):
    path, export = tmp_path / "shop.db", tmp_path / "shop.csv"
    agent = rl.DurableAgent(path, rl.UCB(), ["card", "wallet"], rng=0)
    serve_phones_a_worse_wallet(agent, 100)
    assert CliRunner().invoke(app, ["agent", "export", str(path), str(export)]).exit_code == 0
    narrowed = agent.decisions().available.notna().tolist()
    for log in map(rl.read_log, (path, export)):
        assert log.available.known().tolist() == narrowed
        assert log.winner() is None


def test_a_significance_level_is_not_taken_for_a_confidence():
    agent = rl.Agent(rl.UCB(), ["a", "b"])
    serve(agent, 4)
    for source in (agent, agent.log()):
        with pytest.raises(rl.InputError, match=r"did you mean 0\.95"):
            source.winner(0.05)


def test_an_adaptive_test_drops_a_beaten_arm_until_its_rival_retires():
    agent, rng = rl.Agent(rl.AdaptiveTest(), ["poor", "good"], rng=0, samples=50), np.random.default_rng(0)

    def shares(visits):
        arms = []
        for _ in range(visits):
            arms.append((decision := agent.decide()).arm)
            agent.report(decision.id, rng.normal({"poor": 10, "good": 13, "new": 10}[decision.arm]))
        return pd.Series(arms).value_counts(normalize=True)

    shares(150)
    assert (agent.winner(), agent.winner(better="lower")) == ("good", "poor")
    assert shares(100).good > 0.9
    agent.add_arms(["new"])
    assert agent.winner() is None
    agent.retire_arms(["good"])
    assert shares(100).poor > 0.2


@pytest.mark.parametrize("kind", ["plain", "available", "contexts", "slates"])
def test_pruning_changes_no_number_of_the_summary(kind, monkeypatch, tmp_path):
    clock, rng = stopped_clock(monkeypatch), np.random.default_rng(0)
    rule = rl.LinearThompson() if kind == "contexts" else rl.EpsilonGreedy(0.5)
    agent = rl.DurableAgent(tmp_path / "a.db", rule, list("abc"), rng=0, min_probability=0.1, samples=20)
    for visit in range(60):
        clock.now += 1
        available = ["a", "b"] if kind == "available" and rng.random() < 0.5 else None
        context = {"x": rng.random()} if kind == "contexts" else None
        for each in agent.rank(2) if kind == "slates" else [agent.decide(available, context)]:
            agent.report(each.id, rng.normal(each.arm == "b"))
        if visit == 40 and kind != "contexts":
            agent.add_arms(["d"])
    before, words = agent.summary("a"), agent.verdict()
    pd.testing.assert_frame_equal(agent.log().summary("a"), before, check_index_type=False)
    for age in (45, 0):
        assert agent.prune(older_than=age) > 0
        reopened = rl.DurableAgent(tmp_path / "a.db")
        pd.testing.assert_frame_equal(reopened.summary("a"), before)
    assert (reopened.verdict(), len(reopened.plot().lines) > 0) == (words, True)


def test_a_winner_that_late_rewards_would_change_is_withheld(monkeypatch):
    clock = stopped_clock(monkeypatch)
    agent = rl.Agent(rl.UniformRandom(), ["quick", "slow"], rng=0, expire_after=60, default_reward=0)
    made = agent.decide_many(600)
    orders = made[::2]
    agent.report_many((quick := orders[orders.arm == "quick"]).id, [1] * len(quick))
    clock.now += 61
    assert agent.winner() == "quick"
    slow = orders[orders.arm == "slow"].id
    agent.report(slow.iloc[0], 1)
    assert (agent.winner(), "1 reward came late" in agent.verdict()) == ("quick", True)
    agent.report_many(slow[1:], [1] * (len(slow) - 1))
    assert (agent.winner(), f"{len(slow)} rewards came late" in agent.verdict()) == (None, True)


def test_a_stored_summary_of_pruned_decisions_can_be_read():
    """Two arms with 1,000 rewards each, of which 300 and 400 were 1. Pairs have weights of a half."""
    w, wx = np.array([[1000, 500], [500, 1000]]), np.array([[300, 150], [200, 400]])
    weight = np.array([[1, 0.5], [0.5, 1]])
    tally = {
        "sums": np.array([w, wx, w * weight, wx * weight, wx * weight]).tolist(),
        "rewards": [1000, 1000],
        "paid": [True, True],
        "shares": [[[[0, 0.5], [0.5, 0]]]] * 2,
        "rarities": [0.0, 0.0],
        "origin": 0.0,
        "lowest": 0.0,
        "highest": 1.0,
        "is_binary": True,
    }
    counts = dict.fromkeys(["late", "certain", "narrowed", "dropped"], 0)
    found = Counted.from_data({"tally": tally, "with_late": None, "strata": [[None, 0, False]], **counts})
    table = Standings(agent_evidence(("a", "b"), found, [found.tally], None, question()), question()).table(
        "a"
    )
    totals = pd.DataFrame({"arm": ["a", "b"], "n": 1000, "reward": [300, 400]})
    pd.testing.assert_frame_equal(table, rl.read_log(totals, trials="n").summary("a"))
