"""The command from a cold start, and peak memory on very large jobs."""

import tempfile
from pathlib import Path

from harness import ROUNDS, Row, peak_megabytes, python, seconds

TESTBED = Path(__file__).parent.parent / "examples" / "testbed.toml"
PEAK_MEMORY = """
import regretless as rl
rl.simulate(rl.GaussianBandit(arms=10), rl.EpsilonGreedy(0.1), steps={}, runs={}).curves()
"""


def start_times():
    with tempfile.TemporaryDirectory() as folder:

        def testbed():
            python("-m", "regretless", "run", TESTBED, "--out", folder, REGRETLESS_CACHE=folder)

        imports = seconds(lambda: python("-c", "import numba, pandas, matplotlib.pyplot"))
        return imports, seconds(testbed), seconds(testbed)


def rows():
    imports, first, second = map(min, zip(*(start_times() for _ in range(ROUNDS)), strict=True))
    baseline = {"importing Numba, pandas and pyplot": imports}
    yield Row("`regretless run examples/testbed.toml`, first time", "s", first, baseline, 0.1, True)
    yield Row("the same, second time", "s", second, baseline, 0.5, True)
    for steps, runs in ((1000, 10**7), (10**8, 100)):
        peak = peak_megabytes(PEAK_MEMORY.format(steps, runs))
        yield Row(f"peak memory, {runs:,} runs of {steps:,} steps", "MB", peak, {"limit": 500}, 1, True)
