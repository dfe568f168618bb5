"""The primitives' compiled meanings, as an extension of Numba.

Importing this package imports Numba, so the engine does that only when its cache has no kernel.
"""

# Importing these registers their meanings.
from regretless.primitives.compiled import alone, arithmetic, batches, records, tables  # noqa: F401
from regretless.primitives.compiled.cpu import compile_for_cpu
from regretless.primitives.compiled.cuda import compile_for_cuda
from regretless.primitives.compiled.meanings import UnsupportedError

__all__ = ["UnsupportedError", "compile_for_cpu", "compile_for_cuda"]
