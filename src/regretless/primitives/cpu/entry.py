"""Turns a plain function of one argument into an object file with a C entry point."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from regretless.primitives.cpu.meanings import INT64, Code, Type, Value
from regretless.primitives.cpu.routines import Unlinked, compiled, linked_modules
from regretless.primitives.cpu.structures import RecordType, TableType, type_of
from regretless.primitives.forms import ENTRY, Form

# The loader reserves no space for the addresses of outside functions, but will put them after this byte.
ROOM_FOR_ADDRESSES = "@regretless_room = global i8 1"


def compile_kernel(function: FunctionType, form: Form, machine: Any) -> tuple[bytes, list[str]]:
    """Compile `int64 regretless_kernel(int64 *words)`; return it and the outside symbols that it needs.

    The kernel reads its argument from the second word on, and returns 0. If it raises, it returns the length
    of the pickled exception, and leaves that pickle's address in the first word.
    """
    with global_compiler_lock:
        cpu_target.target_context.refresh()
        argument = type_of(form)
        library = entry_point(compiled(function, (argument,)), argument)
        first, *others = linked_modules(library, set())
        module = first.clone()
        for other in others:
            module.link_in(other, preserve=True)
        for definition in itertools.chain(module.functions, module.global_variables):
            if not definition.is_declaration and definition.name != ENTRY:
                definition.linkage = "internal"
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.slp_vectorization = False
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        needed = [
            symbol.name
            for symbol in itertools.chain(module.functions, module.global_variables)
            if symbol.is_declaration and not symbol.name.startswith("llvm.")
        ]
        module.link_in(llvm.parse_assembly(ROOM_FOR_ADDRESSES))
        return machine.emit_object(module), needed


def entry_point(result: Any, argument: Type) -> Unlinked:
    """Wrap a compiled function in the C entry point."""
    context, library = cpu_target.target_context, Unlinked(ENTRY)
    module = library.create_ir_module(ENTRY)
    function = ir.Function(module, ir.FunctionType(INT64, [INT64.as_pointer()]), ENTRY)
    builder, address = ir.IRBuilder(function.append_basic_block()), function.args[0]
    words = (builder.load(builder.gep(address, [INT64(position)])) for position in itertools.count(1))
    value = rebuilt(Code(context, builder), argument, words)
    status, _ = context.call_internal_no_propagate(builder, result.fndesc, result.signature, [value])
    with builder.if_then(status.is_error, likely=False):
        exception = builder.load(status.excinfoptr)
        builder.store(builder.ptrtoint(builder.extract_value(exception, 0), INT64), address)
        builder.ret(builder.zext(builder.extract_value(exception, 1), INT64))
    builder.ret(INT64(0))
    library.add_ir_module(module)
    library.add_linking_library(result.library)
    return library


def rebuilt(code: Code, type_: Type, words: Iterator[Value]) -> Value:
    """Undo `forms.flatten`."""
    if isinstance(type_, TableType):
        cells = code.builder.inttoptr(next(words), code.llvm_type(type_.element).as_pointer())
        return code.pack(type_, [cells, next(words), next(words)])
    if isinstance(type_, RecordType | types.BaseTuple):
        return code.pack(type_, [rebuilt(code, field, words) for field in type_.types])
    if type_ == types.none:
        return code.context.get_dummy_value()
    convert = code.builder.trunc if type_ == types.boolean else code.builder.bitcast
    return convert(next(words), code.llvm_type(type_))
