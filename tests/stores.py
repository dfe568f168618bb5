"""What the tests of agents and their stores share."""

import multiprocessing
import os
import secrets
import time
from types import SimpleNamespace

import pytest
from postgres_server import shared_server, why_unavailable

import regretless as rl

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
needs_postgres = pytest.mark.skipif(bool(why_unavailable()), reason=why_unavailable() or "")
DURABLE = ["sqlite", pytest.param("postgres", marks=needs_postgres)]
KINDS = ["memory", *DURABLE]


def new_place(kind, folder):
    """Return the arguments that say where a new agent is to be."""
    name = secrets.token_hex(4)
    return (
        {"path": folder / f"{name}.db"} if kind == "sqlite" else {"path": shared_server().url(), "name": name}
    )


def stopped_clock(monkeypatch):
    clock = SimpleNamespace(now=1e9)
    monkeypatch.setattr(time, "time", lambda: clock.now)
    return clock


def started(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def finished(*processes):
    for process in processes:
        process.join(120)
    return all(process.exitcode == 0 for process in processes)


def serve(agent, count):
    for _ in range(count):
        decision = agent.decide()
        assert agent.report(decision.id, len(decision.arm))


def assert_memory_matches_log(agent):
    decisions, estimates = agent.decisions(), agent.estimates().query("pulls > 0")
    by_arm = decisions.groupby("arm").reward
    assert decisions.id.is_unique
    assert estimates.pulls.to_dict() == by_arm.size().to_dict()
    assert estimates.pending.to_dict() == (by_arm.size() - by_arm.count()).to_dict()
    assert estimates.estimate.to_dict() == pytest.approx(by_arm.mean().to_dict())


def maker_of(kind, folder):
    """Return a function that makes an agent with this kind of store."""

    def make(rule, arms, **settings):
        if kind == "memory":
            return rl.Agent(rule, arms, rng=0, **settings)
        return rl.DurableAgent(**new_place(kind, folder), rule=rule, arms=arms, rng=0, **settings)

    return make
