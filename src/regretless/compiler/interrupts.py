"""Lets Ctrl-C end a loop of a user's that might never end. `kernels.Watcher` is the other side."""

from __future__ import annotations

from collections.abc import Callable

from regretless.compiler.arithmetic import add, bitwise_and, compare
from regretless.compiler.control import branch, fail_if
from regretless.compiler.ir import INT, code
from regretless.compiler.variables import Slot

ROUNDS_BETWEEN_POLLS = 2**16


def watched(is_needed: bool) -> Callable[[], None]:
    """Prepare for a loop, and return what compiles the start of each round."""
    if not is_needed or code.on_gpu:
        return lambda: None
    if code.watcher is None:
        code.watcher = len(code.scratch)
        code.scratch.append((8, []))
    (rounds := Slot(INT, False)).prepare()

    def poll() -> dict[str, None]:
        cell = code.emit(f"bitcast i8* %scratch{code.watcher} to i64()**", INT, False).name
        function = code.emit(f"load i64()*, i64()** {cell}", INT, False).name
        fail_if(
            compare("ne", code.emit(f"call i64 {function}()", INT, False), 0), KeyboardInterrupt, "stopped"
        )
        return {}

    def watch() -> None:
        rounds.write(count := add(rounds.load(), 1))
        branch(compare("eq", bitwise_and(count, ROUNDS_BETWEEN_POLLS - 1), 0), poll, dict, (1, 10_000))

    return watch
