"""Turns a plain function of one argument into PTX, in which each thread sees one lane of its warp's tables.

The function is compiled by Numba as for the scalar target; only this file's few instructions are CUDA's.
"""

from __future__ import annotations

import math
import re
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from regretless.primitives import warps
from regretless.primitives.compiled.alone import one_lane, one_lane_type
from regretless.primitives.compiled.linking import optimised, pointer_to, rebuilt, undefined, words_from
from regretless.primitives.compiled.meanings import (
    INT32,
    INT64,
    Code,
    Meaning,
    Type,
    UnsupportedError,
    Value,
    means,
)
from regretless.primitives.compiled.routines import compiled
from regretless.primitives.compiled.structures import TableType, type_of
from regretless.primitives.forms import ENTRY, Form
from regretless.primitives.numbers import bits_of_float
from regretless.primitives.tables import GROUP

OLDEST_ARCHITECTURE = "sm_75"
"""The driver compiles PTX for any later one."""
SHARED_MEMORY, SHARED_SPACE = "regretless_shared", 3
WHOLE_WARP = INT32(-1)
# A GPU has no C library, and LLVM aborts the process on an intrinsic that would need one.
NEEDS_C_LIBRARY = re.compile(
    r"(?!llvm\.)|llvm\.(log|exp|pow|a?sin|a?cos|a?tan|ldexp|frexp|modf|l+round|l+rint)"
)


def compile_for_cuda(function: FunctionType, form: Form) -> tuple[bytes, list[str]]:
    """Compile `regretless_kernel(int64 *words)`, to be launched with one warp in each block.

    The words are: 0, which becomes 1 if any thread raises; the arena's address; its bytes a warp; the bytes
    of shared memory; and the argument.
    """
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    gpu = llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine(OLDEST_ARCHITECTURE)
    with global_compiler_lock:
        argument = type_of(form)
        callee = compiled(function, (one_lane_type(argument),))
        module = optimised(entry_point(callee, argument), callee, gpu)
        for name in filter(NEEDS_C_LIBRARY.match, set(undefined(module)) - {SHARED_MEMORY}):
            raise UnsupportedError(
                f"it calls the C library's {name}, where rl.log, rl.exp and rl.sqrt would do"
            )
        return as_ptx(module, gpu), []


def as_ptx(module: Any, gpu: Any) -> bytes:
    """Generate the code."""
    return str(gpu.emit_assembly(module)).encode()


def entry_point(callee: Any, argument: Type) -> Any:
    """Wrap a compiled function in the kernel."""
    context = cpu_target.target_context
    module = context.create_module(ENTRY)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [INT64.as_pointer()]), ENTRY)
    function.calling_convention = "ptx_kernel"
    builder, address = ir.IRBuilder(function.append_basic_block()), function.args[0]
    code = Code(context, builder)
    words, thread = words_from(code, address), register(code, "tid.x")
    arena = builder.add(next(words), builder.mul(next(words), register(code, "ctaid.x")))
    shared = cleared_shared_memory(code, next(words), thread)

    def locate(table: TableType, word: Value) -> Value:
        if table.form.home == "shared":
            return builder.bitcast(builder.gep(shared, [word]), code.llvm_type(table.element).as_pointer())
        return pointer_to(code, table, builder.add(arena, word) if table.form.home == "arena" else word)

    value = one_lane(code, argument, rebuilt(code, argument, words, locate), thread)
    status, _ = context.call_internal_no_propagate(builder, callee.fndesc, callee.signature, [value])
    with builder.if_then(status.is_error, likely=False):
        builder.store(INT64(1), address)
    builder.ret_void()
    return module


def cleared_shared_memory(code: Code, size: Value, thread: Value) -> Value:
    """Zero the warp's shared memory, whose size is a multiple of 4 bytes a thread, and return its address."""
    builder, byte = code.builder, ir.IntType(8)
    variable = ir.GlobalVariable(builder.module, ir.ArrayType(byte, 0), SHARED_MEMORY, SHARED_SPACE)
    variable.align = 16
    shared = builder.addrspacecast(variable, byte.as_pointer())
    with cgutils.for_range_slice(builder, builder.mul(thread, INT64(4)), size, INT64(4 * GROUP)) as (
        offset,
        _,
    ):
        builder.store(INT32(0), builder.bitcast(builder.gep(shared, [offset]), INT32.as_pointer()))
    nvvm(code, "bar.warp.sync", ir.VoidType(), WHOLE_WARP)
    return shared


def nvvm(code: Code, name: str, result: Any, *arguments: Value) -> Value:
    """Call one of CUDA's intrinsics."""
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    return code.builder.call(
        cgutils.get_or_insert_function(code.builder.module, prototype, f"llvm.nvvm.{name}"), arguments
    )


def register(code: Code, name: str) -> Value:
    """Read one of a thread's special registers."""
    return code.builder.zext(nvvm(code, f"read.ptx.sreg.{name}", INT32), INT64)


def define_register(function: Any, name: str) -> None:
    """Give a function the meaning of a special register."""
    means(function)(lambda: Meaning(types.int64, [], lambda code: register(code, name)))


define_register(warps.thread_number, "tid.x")
define_register(warps.warp_number, "ctaid.x")
define_register(warps.warp_count, "nctaid.x")


@means(warps.exchange)
def _exchange(value: Type, distance: Type) -> Meaning:
    def emit(code: Code, number: Value, bit: Value) -> Value:
        builder = code.builder
        halves = code.elements(builder.bitcast(number, ir.VectorType(INT32, 2)))
        across = builder.trunc(bit, INT32), INT32(GROUP - 1)
        swapped = [nvvm(code, "shfl.sync.bfly.i32", INT32, WHOLE_WARP, half, *across) for half in halves]
        return builder.bitcast(code.vector(swapped), number.type)

    return Meaning(types.float64, (types.float64, types.int64), emit)


@means(warps.atomic_add)
def _atomic_add(table: TableType, index: Type, value: Type) -> Meaning:
    def emit(code: Code, cells: Value, at: Value, amount: Value) -> None:
        operation = "fadd" if table.element == types.float64 else "add"
        code.builder.atomic_rmw(operation, code.builder.gep(code.unpack(cells)[0], [at]), amount, "monotonic")

    return Meaning(types.none, (table, types.int64, table.element), emit)


@means(warps.first_come)
def _first_come(table: TableType, index: Type, value: Type) -> Meaning:
    def emit(code: Code, cells: Value, at: Value, mine: Value) -> Value:
        builder, empty = code.builder, INT64(bits_of_float(math.nan))
        cell = builder.bitcast(builder.gep(code.unpack(cells)[0], [at]), INT64.as_pointer())
        held = cgutils.alloca_once_value(builder, builder.load_atomic(cell, "monotonic", 8))
        with builder.if_then(builder.icmp_signed("==", builder.load(held), empty), likely=False):
            bits = builder.bitcast(mine, INT64)
            earlier, won = code.unpack(builder.cmpxchg(cell, empty, bits, "monotonic"))
            builder.store(builder.select(won, bits, earlier), held)
        return builder.bitcast(builder.load(held), mine.type)

    return Meaning(types.float64, (table, types.int64, types.float64), emit)
