"""Turns a plain function of one argument into an object file with a C entry point."""

from __future__ import annotations

import functools
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from regretless.primitives.compiled.linking import optimised, pointer_to, rebuilt, undefined, words_from
from regretless.primitives.compiled.meanings import INT64, Code, Type
from regretless.primitives.compiled.routines import compiled
from regretless.primitives.compiled.structures import type_of
from regretless.primitives.forms import ENTRY, Form

# The loader reserves no space for the addresses of outside functions, but will put them after this byte.
ROOM_FOR_ADDRESSES = "@regretless_room = global i8 1"


def compile_for_cpu(function: FunctionType, form: Form, machine: Any) -> tuple[bytes, list[str]]:
    """Compile `int64 regretless_kernel(int64 *words)`; return it and the outside symbols that it needs.

    The kernel reads its argument from the second word on, and returns 0. If it raises, it returns the length
    of the pickled exception, and leaves that pickle's address in the first word.
    """
    with global_compiler_lock:
        argument = type_of(form)
        callee = compiled(function, (argument,))
        module = optimised(entry_point(callee, argument), callee, machine)
        needed = [name for name in undefined(module) if not name.startswith("llvm.")]
        module.link_in(llvm.parse_assembly(ROOM_FOR_ADDRESSES))
        return machine.emit_object(module), needed


def entry_point(callee: Any, argument: Type) -> Any:
    """Wrap a compiled function in the C entry point."""
    context = cpu_target.target_context
    module = context.create_module(ENTRY)
    function = ir.Function(module, ir.FunctionType(INT64, [INT64.as_pointer()]), ENTRY)
    builder, address = ir.IRBuilder(function.append_basic_block()), function.args[0]
    code = Code(context, builder)
    value = rebuilt(code, argument, words_from(code, address), functools.partial(pointer_to, code))
    status, _ = context.call_internal_no_propagate(builder, callee.fndesc, callee.signature, [value])
    with builder.if_then(status.is_error, likely=False):
        exception = builder.load(status.excinfoptr)
        builder.store(builder.ptrtoint(builder.extract_value(exception, 0), INT64), address)
        builder.ret(builder.zext(builder.extract_value(exception, 1), INT64))
    builder.ret(INT64(0))
    return module
