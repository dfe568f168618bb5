"""The primitives' compiled meanings on a CPU, as an extension of Numba.

Importing this package imports Numba, so the engine does that only when its cache has no kernel.
"""

from regretless.primitives.cpu import arithmetic, records, tables  # noqa: F401 (they register meanings)
from regretless.primitives.cpu.entry import compile_kernel
from regretless.primitives.cpu.meanings import UnsupportedError

__all__ = ["UnsupportedError", "compile_kernel"]
