"""The GPU path: on a GPU where there is one, and otherwise as far as it can be taken without."""

import math
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

import fake_gpu
import gymnasium
import llvmlite
import numpy as np
import pytest
from mdp_support import tabular
from support import every, name_of, typical

import regretless as rl
from regretless.api.kinds.registry import job_for
from regretless.compiler import kernels
from regretless.engine.blocks import RunRange
from regretless.engine.cuda import launch

COINS = rl.BernoulliBandit(arms=4)
MAZE = rl.Maze.from_text("S..#\n.#.H\n...G", slip=0.3, step_reward=-0.125, time_limit=12)
EVERY_RULE = every(rl.BanditRule) + every(rl.TabularRule)


def has_gpu():
    try:
        return bool(launch.cupy())
    except rl.InputError:
        return False


def setting_for(cls, length):
    return (
        (COINS, typical(cls), length, None)
        if issubclass(cls, rl.BanditRule)
        else (MAZE, tabular(cls), None, length)
    )


def assert_agrees_with_the_cpu(problem, rule, steps, episodes, runs, **options):
    cpu, gpu = (
        rl.simulate(problem, rule, steps=steps, episodes=episodes, runs=runs, rng=3, device=device, **options)
        for device in ("cpu", "cuda")
    )
    assert list(gpu.targets.values()) == ["cuda"]
    assert gpu.totals().equals(cpu.totals())
    for name in ("summary", "curves", "arms") if steps else ("summary", "curves"):
        ours, theirs = (result.frames()[name].select_dtypes(float) for result in (gpu, cpu))
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
    if options.get("keep_curves"):
        assert gpu.curves(run=runs - 1).equals(cpu.curves(run=runs - 1))
    if episodes:
        np.testing.assert_array_equal(gpu.action_values(run=runs - 1), cpu.action_values(run=runs - 1))


@pytest.mark.skipif(not has_gpu(), reason="needs CuPy and a GPU")
class TestOnAGpu:
    @pytest.mark.parametrize("cls", EVERY_RULE, ids=name_of)
    @pytest.mark.parametrize("runs", [1, 2001])
    def test_every_rule_agrees_with_the_cpu(self, cls, runs):
        assert_agrees_with_the_cpu(*setting_for(cls, 300), runs)

    def test_tables_too_large_for_shared_memory_and_many_launches(self, monkeypatch):
        monkeypatch.setattr(launch, "MOST_WARPS", 7)
        monkeypatch.setattr("regretless.engine.planning.WORK_A_LAUNCH", 1)
        monkeypatch.setattr("regretless.engine.planning.FEWEST_RUNS_A_LAUNCH", 512)
        assert_agrees_with_the_cpu(rl.GaussianBandit(arms=1000, delay=3), rl.UCB(), 1500, None, 2001)


@pytest.fixture
def emulator(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", fake_gpu.cupy)
    monkeypatch.setattr("regretless.compiler.cuda.as_ptx", fake_gpu.as_llvm)
    emulated = f"{kernels.environment()} emulated"
    monkeypatch.setattr(kernels, "environment", lambda: emulated)
    monkeypatch.setattr(kernels, "_kernels", {})


BONUSES = np.linspace(0, 1, 8)


@dataclass(frozen=True)
class Branching(rl.BanditRule):
    offset: int = 0

    def choose(self, memory, turn, rng):
        if rng.random() < 0.5:
            return rng.integers(len(memory.value))
        return np.argmax(memory.value + BONUSES[::2] * math.log(turn.step) ** 0.6)

    def learn(self, memory, arm, reward):
        memory.value[arm + self.offset] = reward


@pytest.mark.usefixtures("emulator")
class TestOnTheEmulator:
    @pytest.mark.parametrize(
        "setting",
        [
            (rl.GaussianBandit(means=[1e9, 1e9 + 1], delay=1), rl.EpsilonGreedy(0.3), 4, None),
            (COINS, Branching(), 3, None),
            (rl.SlateBandit(COINS, [1, 0.5]), rl.UCB(), 2, None),
            (rl.LinearBandit(2, 2), rl.LinUCB(), 3, None),
            (COINS, rl.BetaThompson(), 3, None),
            (rl.BernoulliBandit(arms=40), rl.BetaThompson(), 2, None),
            (rl.Maze.from_text("S.G", slip=0.3), rl.MonteCarlo(), None, 2),
        ],
        ids=lambda setting: str(setting[1]),
    )
    def test_it_agrees_with_the_cpu(self, setting, monkeypatch):
        monkeypatch.setattr(launch, "MOST_WARPS", 2)
        assert_agrees_with_the_cpu(*setting, runs=67 if isinstance(setting[1], Branching) else 5)

    def test_an_environment_with_features_agrees_with_the_cpu(self):
        rule = rl.SarsaLambda(features=rl.Tiles(2, 2))
        cpu, gpu = (
            rl.simulate(rl.mountain_car(time_limit=4), rule, episodes=2, runs=33, rng=3, device=device)
            for device in ("cpu", "cuda")
        )
        assert gpu.table("q", run=32).tolist() == cpu.table("q", run=32).tolist()
        assert gpu.table("q").any()

    def test_a_plan_with_kept_curves_agrees_with_the_cpu(self):
        problem = rl.BernoulliBandit(means=[0.05, 0.95], delay=rl.Uniform(0, 2), expire_after=2)
        options = {"stop_at_confidence": 0.5, "points": 3, "keep_curves": True}
        assert_agrees_with_the_cpu(problem, rl.UniformRandom(), 16, None, 35, **options)

    def test_an_index_out_of_range_is_the_same_error(self):
        with pytest.raises(IndexError, match="out of range"):
            rl.simulate(COINS, Branching(offset=4), steps=3, runs=5, device="cuda")

    def test_what_a_gpu_cannot_run_is_refused(self):
        class Bent(Branching):
            def learn(self, memory, arm, reward):
                memory.value[arm] = math.erf(reward)

        with pytest.raises(rl.CompileError, match="no C library for erf"):
            rl.simulate(COINS, Bent(), steps=3, device="cuda")
        with pytest.raises(rl.InputError, match="one run at a time"):
            rl.simulate(gymnasium.make("Blackjack-v1"), rl.Sarsa(), episodes=3, device="cuda")
        with pytest.raises(rl.InputError, match="drop target"):
            rl.simulate(COINS, rl.UCB(), steps=3, device="cuda", target="scalar")


@pytest.mark.parametrize(
    "cls", [rl.EpsilonGreedy, rl.UCB, rl.BetaThompson, rl.KLUCB, rl.QLearning, rl.Reinforce], ids=name_of
)
def test_the_ptx_rounds_as_the_cpu_does_and_assembles(cls, tmp_path):
    problem, *rest = setting_for(cls, 10)
    job = job_for(rl.BernoulliBandit(arms=10) if problem is COINS else problem, *rest)
    ptx = launch.prepared(job, 0, RunRange(0, 1), fake_gpu.cupy.asarray)[2].kernel.code.decode()
    assert ".entry regretless_kernel" in ptx
    assert "ld.shared" in ptx
    # Without ".rn", the assembler may fuse a product and a sum that the source keeps apart.
    assert not any(
        inexact in ptx for inexact in ("fma.rn.f64", ".approx", ".ftz", "div.full", "add.f32", "mul.f64")
    )
    assert "fma." not in ptx or cls not in (
        rl.UCB,
        rl.KLUCB,
    )  # on coins, these two call no sampler that fuses
    if shutil.which("ptxas"):
        (tmp_path / "kernel.ptx").write_text(ptx)
        command = ["ptxas", "-v", "--gpu-name=sm_90", "kernel.ptx"]
        report = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
        is_main = cls in (rl.EpsilonGreedy, rl.UCB, rl.BetaThompson, rl.KLUCB, rl.Sarsa, rl.QLearning)
        if is_main and not llvmlite.__version__.startswith("0.44"):  # which has only the full pipeline
            assert int(re.search(r"Used (\d+) registers", report)[1]) <= 96
        assert " 0 bytes spill stores" in report


def test_without_cupy_or_a_gpu_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(rl.InputError, match=r'pip install "\.\[cuda\]"'):
        rl.simulate(COINS, rl.UCB(), steps=3, device="cuda")

    def no_device():
        raise RuntimeError("cudaErrorNoDevice")

    monkeypatch.setitem(sys.modules, "cupy", fake_gpu.cupy)
    monkeypatch.setattr(fake_gpu.cupy.cuda.runtime, "getDeviceCount", no_device)
    with pytest.raises(rl.InputError, match=r"found no GPU \(cudaErrorNoDevice\); install the driver"):
        rl.simulate(COINS, rl.UCB(), steps=3, device="cuda")

    def old_driver():
        raise RuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient")

    monkeypatch.setattr(fake_gpu.cupy.cuda.runtime, "getDeviceCount", old_driver)
    monkeypatch.setattr(fake_gpu.cupy.cuda.runtime, "driverGetVersion", lambda: 0, raising=False)
    with pytest.raises(rl.InputError, match="install the driver"):
        rl.simulate(COINS, rl.UCB(), steps=3, device="cuda")
    monkeypatch.setattr(fake_gpu.cupy.cuda.runtime, "driverGetVersion", lambda: 12040)
    with pytest.raises(rl.InputError, match="cuda12"):
        rl.simulate(COINS, rl.UCB(), steps=3, device="cuda")


@pytest.mark.usefixtures("emulator")
def test_progress_counts_the_work_of_every_warp(monkeypatch):
    reported = []
    monkeypatch.setattr(
        launch, "relay", lambda progress, on_device, stream: reported.append(on_device.get()[0])
    )
    rl.simulate(COINS, rl.UniformRandom(), steps=2, runs=96, device="cuda")
    assert reported == [2 * 96]
