"""A rule can neither hang the process past Ctrl-C, nor crash it where machine code may not run."""

import sys

import pytest
from support import python

ENDLESS = """
import signal
import regretless as rl

class Endless(rl.UniformRandom):
    def choose(self, memory, turn, rng):
        while turn.step > 0:
            memory.count[0] += 1
        return 0

    def tables(self):
        return super().tables() | {{"count": rl.per_arm()}}

def play(rule, steps):
    {}

signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 2)
try:
    play(Endless(), 10)
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no interval timer")
@pytest.mark.parametrize(
    "call",
    [
        "rl.simulate(rl.GaussianBandit(arms=3), rule, steps=steps)",
        'rl.simulate(rl.GaussianBandit(arms=3), rule, steps=steps, target="python")',
        "rl.Agent(rule, arms=3).select()",
    ],
)
def test_ctrl_c_ends_an_endless_loop(call):
    assert python(ENDLESS.format(call)) == "stopped"


@pytest.mark.skipif(sys.platform != "linux", reason="the restriction is Linux's")
def test_a_process_that_may_not_execute_memory_gets_an_error():
    printed = python("""
        import ctypes
        import regretless as rl
        if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE, which systemd uses
            raise SystemExit(print("unsupported"))
        try:
            rl.simulate(rl.GaussianBandit(arms=3), rl.UCB(), steps=5)
        except PermissionError as error:
            print(error)
    """)
    if printed == "unsupported":
        pytest.skip("this kernel cannot deny it")
    assert "MemoryDenyWriteExecute" in printed
