"""Compiled kernels: found in memory, else on disk, else compiled."""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import functools
import hashlib
import json
import math
import operator
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np

from regretless.compiler import cpu, cuda
from regretless.compiler.arguments import Packer
from regretless.compiler.built_in import built_in
from regretless.compiler.cache import read_cached, write_cached
from regretless.compiler.errors import HiddenMistakeError, RestartError, UnsupportedError
from regretless.compiler.fingerprint import Walk, walk_of
from regretless.compiler.ir import code
from regretless.primitives.barred import BarredActionError
from regretless.primitives.tables import aligned_zeros

WITHOUT_GIL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
ALWAYS_CHECK = os.environ.get("REGRETLESS_CHECK_INDICES") == "1"

EXCEPTIONS: dict[str, Any] = vars(builtins) | {"BarredActionError": BarredActionError}

statistics: Counter[str] = Counter()
"""How many kernels this process has "compiled" and "loaded" from disk."""

_kernels: dict[Any, Kernel] = {}
_screened: set[Any] = set()
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Kernel:
    """Machine code or PTX for one function and one form of argument."""

    def __init__(self, entry: bytes) -> None:
        facts, _, self.code = entry.partition(b"\n")
        self.failures, self.scratch, self.watcher = json.loads(facts)

    @functools.cached_property
    def address(self) -> int:
        """Where the machine code is loaded."""
        with _lock:
            address, engine = cpu.loaded(self.code)
            vars(self).setdefault("engines", []).append(engine)
        return address

    def scratch_bytes(self, words: list[int]) -> list[int]:
        """Return the size of each temporary array that is too large for the stack."""
        return [
            size * math.prod(max(value_of(bound, words), 1) for bound in bounds)
            for size, bounds in self.scratch
        ]


def value_of(bound: Any, words: list[int]) -> int:
    """Work out a `Value`'s bound."""
    match bound:
        case ("word", number):
            return max(words[number], 0)
        case (name, first, second):
            return getattr(operator, name)(value_of(first, words), value_of(second, words))  # type: ignore[no-any-return]
    return int(bound)


class Call:
    """A function with its argument taken apart, and its kernel. That is compiled now, if need be.

    quickly: whether the work is too little to repay thorough optimising. The results are the same.
    """

    def __init__(
        self,
        function: Any,
        argument: Any,
        width: int = 1,
        *,
        quickly: bool = False,
        to_gpu: Callable[[Any], Any] | None = None,
    ) -> None:
        packer = Packer()
        form = packer.pack(argument)
        self.walk = walk = walk_of(function, *packer.objects)
        self.alive = [argument, *(map(to_gpu, walk.arrays) if to_gpu else walk.arrays)]
        forms = [packer.table(each, writable=False) for each in self.alive[1:]]
        self.words = packer.words
        self.alive += packer.copies
        options = width, bool(to_gpu), quickly and width == 1
        identity = walk.digest, walk.lines, form, tuple(forms), options
        with _lock:
            if (kernel := _kernels.get(identity)) is None:
                key = hashlib.sha256(f"{environment()} {identity}".encode()).hexdigest()[:40]
                if not (entry := read_cached(key)):
                    arrays = {id(array): each for array, each in zip(walk.arrays, forms, strict=True) if each}
                    entry = compiled(walk, *options, function, form, packer.objects, arrays)
                    write_cached(key, entry)
                else:
                    statistics["loaded"] += 1
                kernel = _kernels[identity] = Kernel(entry)
        self.kernel = kernel


class Watcher:
    """A function that a long loop calls now and then, so that Python can handle signals such as Ctrl-C."""

    def __init__(self, stopped: Callable[[], Any]) -> None:
        self.caught: list[BaseException] = []
        answers = answers_for(stopped, self.caught)
        next(answers)
        self.callback = ctypes.CFUNCTYPE(ctypes.c_int64)(answers.__next__)
        self.address = ctypes.cast(self.callback, ctypes.c_void_p).value


def answers_for(stopped: Callable[[], Any], caught: list[BaseException]) -> Iterator[bool]:
    """Yield whether to stop. A generator resumes within its `try`, where a function would raise on entry."""
    while True:
        try:
            while True:
                yield bool(caught or stopped())
        except GeneratorExit:
            return
        except BaseException as error:
            caught.append(error)


class Bound(Call):
    """A call that can be made again and again. Between calls, only the cells of its arrays can change."""

    def __init__(
        self,
        function: Any,
        argument: Any,
        width: int = 1,
        *,
        quickly: bool = False,
        keep_gil: bool = False,
        stopped: Callable[[], Any] = bool,
    ) -> None:
        super().__init__(function, argument, width, quickly=quickly)
        scratch = [aligned_zeros(size, np.uint8) for size in self.kernel.scratch_bytes(self.words)]
        self.alive += scratch
        self.watcher = None if self.kernel.watcher is None else Watcher(stopped)
        if self.watcher:
            scratch[self.kernel.watcher].view(np.uint64)[0] = self.watcher.address
        words = [0, *self.words, *(each.ctypes.data for each in scratch)]
        self.packed = (ctypes.c_int64 * len(words))(*words)
        self.bare: Callable[[], int] = (
            built_in(self.kernel.address, ctypes.addressof(self.packed))
            if keep_gil
            else functools.partial(WITHOUT_GIL(self.kernel.address), self.packed)
        )
        """The foreign call alone. It returns 0, or else a status for `failure`."""

    def __call__(self) -> None:
        if status := self.bare():
            raise self.failure(status)

    def failure(self, status: int) -> BaseException:
        """Return the exception that the last call raised. Its `lane` says which run did."""
        name, message = self.kernel.failures[status - 1]
        error: Any = (EXCEPTIONS[name] if isinstance(name, str) else list(self.walk.order)[name])(message)
        if self.watcher and self.watcher.caught:
            error = self.watcher.caught.pop()
            error.add_note(message)
        error.lane = self.packed[0]
        return error  # type: ignore[no-any-return]


def translated(walk: Walk, width: int, on_gpu: bool, *call: Any) -> None:
    """Write a kernel's body, as often as it takes to learn what its lists and tables need."""
    from regretless.compiler.translation import translate  # a process that finds its kernels is spared this

    hints: dict[Any, Any] = {}
    while True:
        code.begin(
            width, "" if on_gpu else cpu.features(), hints, checked=walk.has_users_code or ALWAYS_CHECK
        )
        # The engine checks each state of a user's environment, so our rules get no bad index from it.
        are_environments = [getattr(cls, "_states_are_checked", False) for cls in walk.users_classes]
        if are_environments and all(are_environments) and not ALWAYS_CHECK:
            code.trusted += ("regretless.rules.",)
        if on_gpu:
            cuda.begin()
        with contextlib.suppress(RestartError):
            return translate(*call, cuda.locate if on_gpu else cpu.locate)  # type: ignore[call-arg]


def compiled(walk: Walk, width: int, on_gpu: bool, quickly: bool, *call: Any) -> bytes:
    """Compile a kernel, and return it behind a line of what its caller must know."""
    statistics["compiled"] += 1
    translated(walk, width, on_gpu, *call)
    failures = [(exception_name(walk, each.exception), each.message) for each in code.failures]
    facts = json.dumps([failures, code.scratch, code.watcher]).encode()
    return facts + b"\n" + (cuda.ptx() if on_gpu else cpu.object_file(quickly=quickly))


def require_no_hidden_mistake(function: Any, argument: Any) -> None:
    """Before a call runs as plain Python, refuse the mistakes that only the compiler sees."""
    packer = Packer()
    form = packer.pack(argument)
    walk = walk_of(function, *packer.objects)
    arrays = {id(array): each for array in walk.arrays if (each := packer.table(array, writable=False))}
    if (walk.digest, form) in _screened:
        return
    with _lock:
        try:
            translated(walk, 1, False, function, form, packer.objects, arrays)
        except HiddenMistakeError:
            raise
        except UnsupportedError:
            pass  # plain Python can run it all the same
    _screened.add((walk.digest, form))


def exception_name(walk: Walk, exception: Any) -> int | str:
    """Identify a class of exception by its place in the walk, or else by the nearest built-in one."""
    if not (isinstance(exception, type) and issubclass(exception, BaseException)):
        raise UnsupportedError("only a class of exception, with its message, can be raised")
    if exception in walk.members:
        return walk.order[exception]
    return next(str(cls.__name__) for cls in exception.__mro__ if EXCEPTIONS.get(cls.__name__) is cls)


@functools.cache
def environment() -> str:
    """Digest what shapes machine code besides the kernel's own source."""
    here = Path(__file__).parent
    sources = [*sorted(here.rglob("*.py")), *sorted(here.with_name("primitives").glob("*.py"))]
    versions = f"{sys.version} {np.__version__} {llvmlite.__version__} {cpu.processor()} {ALWAYS_CHECK}"
    return hashlib.sha256(b"".join([versions.encode(), *map(Path.read_bytes, sources)])).hexdigest()
