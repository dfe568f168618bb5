"""Turns each operation of an agent's kernel into a call that takes no arguments."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regretless.base.errors import CompileError
from regretless.compiler.errors import NoSourceError, UnsupportedError
from regretless.compiler.kernels import Bound
from regretless.rules.base import Rule
from regretless.store.forks import no_fork


class PlainCall:
    """Does what a `Bound` does, as plain Python."""

    def __init__(self, function: Callable[[Any], None], request: Any) -> None:
        self.function, self.request = function, request

    def __call__(self) -> None:
        with np.errstate(all="ignore"):
            self.function(self.request)

    bare = __call__


def calls_for(
    function: Callable[[Any], None], requests: Sequence[Any], rule: Rule, *, quickly: bool
) -> list[Any]:
    """Compile a kernel and bind it to each request. A rule whose source is lost runs as plain Python."""
    try:
        return [Bound(function, request, quickly=quickly, keep_gil=True) for request in requests]
    except NoSourceError as error:
        warnings.warn(f"{rule} runs slowly, as plain Python, because {error}", stacklevel=2)
        return [PlainCall(function, request) for request in requests]
    except UnsupportedError as error:
        raise CompileError(f"{type(rule).__name__} cannot be compiled: {error}") from None


class Calls(dict[int, Any]):
    """The call of each operation, bound when it is first used.

    patience: the seconds that each call waits for the compiler, before plain Python serves it instead.
    quickly: as for `Call`.
    """

    def __init__(
        self,
        function: Callable[[Any], None],
        request: Callable[[int], Any],
        rule: Rule,
        patience: float | None,
        *,
        quickly: bool,
    ) -> None:
        self.function, self.request, self.rule, self.quickly = function, request, rule, quickly
        self.patience, self.is_plain, self.compiling = patience, False, None
        if patience is not None:
            thread = threading.Thread(target=self.compile_quietly)
            with contextlib.suppress(RuntimeError):  # no thread can start while Python shuts down
                thread.start()
                self.compiling = thread

    def compile_quietly(self) -> None:
        """Have the kernel ready. Binding it will meet any fault again, in the caller's thread."""
        with contextlib.suppress(Exception), no_fork():
            Bound(self.function, self.request(0), quickly=self.quickly)

    def __missing__(self, operation: int) -> Any:
        if self.compiling and self.compiling.is_alive():
            self.compiling.join(self.patience)  # a busy caller would otherwise starve it of the GIL
        if self.is_plain or (self.compiling and self.compiling.is_alive()):
            return PlainCall(self.function, self.request(operation))
        [call] = calls_for(self.function, [self.request(operation)], self.rule, quickly=self.quickly)
        self[operation], self.is_plain = call, isinstance(call, PlainCall)
        return call
