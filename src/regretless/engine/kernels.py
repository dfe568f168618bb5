"""Compiled kernels: found in memory, else on disk, else made by Numba."""

from __future__ import annotations

import ctypes
import functools
import gc
import hashlib
import os
import pickle
import sys
import threading
from collections import Counter
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from regretless import primitives
from regretless.base.errors import CompileError
from regretless.engine.cache import read_cached, write_cached
from regretless.engine.calls import built_in
from regretless.primitives.fingerprint import fingerprint
from regretless.primitives.forms import ENTRY, Form, classes_in, flatten

# Any process has these. Other outside symbols exist only once Numba is loaded.
C_LIBRARY = frozenset({"memset", "memcpy", "memmove"})

WITHOUT_GIL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)

statistics: Counter[str] = Counter()
"""How many kernels this process has "compiled" and "loaded" from disk."""


class Kernel:
    """Machine code for one function and one form of argument. It runs without the GIL."""

    def __init__(self, object_file: bytes, form: Form) -> None:
        self.form = form
        # llvmlite's memory manager keeps code and constants together, as the small code model needs.
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(), use_lmm=True)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()
        self.address = self._engine.get_function_address(ENTRY)

    def __call__(self, argument: Any) -> None:
        """Run on an argument of the form that this kernel was compiled for."""
        Bound(self, argument, keep_gil=False)()


class Bound:
    """A kernel with its argument packed once. Between calls, only the cells of its tables can change."""

    def __init__(self, kernel: Kernel, argument: Any, *, keep_gil: bool) -> None:
        words = [0]
        if flatten(argument, words) != kernel.form:
            raise TypeError("this kernel was compiled for another form of argument")
        self._words = (ctypes.c_int64 * len(words))(*words)
        self._alive = kernel, argument
        self.bare: Callable[[], int] = (
            built_in(kernel.address, ctypes.addressof(self._words), target_machine)
            if keep_gil
            else functools.partial(WITHOUT_GIL(kernel.address), self._words)
        )
        """The foreign call alone. It returns 0, or else a status for `failure`."""

    def __call__(self) -> None:
        if status := self.bare():
            raise self.failure(status)

    def failure(self, status: int) -> Exception:
        """Return the exception that the last call raised."""
        # The kernel's own constant data, as Numba pickled it.
        exception, arguments, *_ = pickle.loads(ctypes.string_at(self._words[0], status))
        return exception(*arguments or ())  # type: ignore[no-any-return]


_kernels: dict[tuple[bool, str, Form], Any] = {}
_lock = threading.RLock()


def kernel_for(function: Callable[[Any], None], example: Any) -> Kernel:
    """Return the kernel that runs `function` on arguments shaped like the example."""
    return found_or_compiled(function, example, on_gpu=False)  # type: ignore[no-any-return]


def ptx_for(function: Callable[[Any], None], example: Any) -> bytes:
    """Return the same for a GPU, as PTX."""
    return found_or_compiled(function, example, on_gpu=True)  # type: ignore[no-any-return]


def found_or_compiled(function: Any, example: Any, *, on_gpu: bool) -> Any:
    """Look in memory, then on disk, and then compile. A failure to compile is remembered too."""
    form = flatten(example, [])
    identity = on_gpu, fingerprint(function, classes_in(form)), form
    with _lock:
        if (kernel := _kernels.get(identity)) is None:
            key = hashlib.sha256(f"{environment()} {identity}".encode()).hexdigest()[:40]
            stored = read_cached(key)
            statistics["loaded" if stored else "compiled"] += 1
            found = stored or compile_and_cache(function, form, key, on_gpu)
            kernel = _kernels[identity] = (
                found[1:].decode() if found.startswith(b"!") else found if on_gpu else Kernel(found, form)
            )
    if isinstance(kernel, str):
        raise CompileError(kernel)
    return kernel


def compile_and_cache(function: Any, form: Form, key: str, on_gpu: bool) -> bytes:
    """Return an object file or PTX, or "!" and the reason that there can be none."""
    from regretless.primitives import compiled

    collecting = gc.isenabled()
    gc.disable()  # Numba makes so many objects that collecting them takes a fifth of the time
    try:
        if on_gpu:
            found, needed = compiled.compile_for_cuda(function, form)
        else:
            found, needed = compiled.compile_for_cpu(function, form, target_machine())
    except compiled.UnsupportedError as error:
        found, needed = f"!{error}".encode(), []
    finally:
        if collecting:
            gc.enable()
    if C_LIBRARY.issuperset(needed):
        write_cached(key, found)
    return found


@functools.cache
def processor() -> tuple[str, str]:
    """Return the processor's name and features, or those that Numba's variables ask for."""
    name, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        features = "" if name else llvm.get_host_cpu_features().flatten()
    return name or llvm.get_host_cpu_name(), features


def target_machine() -> Any:
    """Describe this processor to LLVM."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, reloc="pic", codemodel="small", jit=True)


@functools.cache
def environment() -> str:
    """Digest what shapes machine code besides the kernel's own source."""
    numba: Any = find_spec("numba")
    sources = [Path(numba.origin).with_name("_version.py"), Path(__file__)]
    sources += sorted(Path(primitives.__file__).parent.rglob("*.py"))
    versions = (
        f"{sys.version} {np.__version__} {llvm.llvm_version_info} {llvm.get_process_triple()} {processor()}"
    )
    return hashlib.sha256(b"".join([versions.encode(), *map(Path.read_bytes, sources)])).hexdigest()
