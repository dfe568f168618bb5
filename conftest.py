"""Keeps the tests' kernels out of the user's cache, and their plots off the screen."""

import os
from pathlib import Path

os.environ.setdefault("REGRETLESS_CACHE", str(Path(__file__).parent / ".pytest_cache" / "kernels"))
os.environ["MPLBACKEND"] = "agg"
