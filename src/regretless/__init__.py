"""Multi-armed bandits and tabular reinforcement learning: write a rule once, simulate it fast.

>>> import regretless as rl
>>> result = rl.simulate(rl.GaussianBandit(arms=10), rl.EpsilonGreedy(0.1), steps=1000, runs=2000, rng=0)
>>> round(float(result.summary().reward.iloc[0]), 1)
1.3
"""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
