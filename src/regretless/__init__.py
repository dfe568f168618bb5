"""Multi-armed bandits and classical reinforcement learning: write a rule once, simulate it fast.

>>> import regretless as rl
>>> result = rl.simulate(rl.GaussianBandit(arms=10), rl.EpsilonGreedy(0.1), steps=1000, runs=2000, rng=0)
>>> round(float(result.summary().reward.iloc[0]), 1)
1.3
"""

import os
import threading
from typing import Any

import lazy_loader

__version__ = "0.3.0"

# The names are listed in __init__.pyi, and each is imported when it is first used.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# A child that was forked during another thread's import would wait for it for ever.
_loading = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


def __getattr__(name: str) -> Any:
    with _loading:
        return _load(name)
