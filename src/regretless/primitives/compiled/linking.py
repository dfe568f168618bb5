"""What the entry points for the CPU and the GPU share: reading the argument, linking and optimising."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding as llvm
from numba import types

from regretless.primitives.compiled.meanings import INT64, Code, Type, UnsupportedError, Value
from regretless.primitives.compiled.routines import Unlinked, linked_modules
from regretless.primitives.compiled.structures import RecordType, TableType
from regretless.primitives.forms import ENTRY


def words_from(code: Code, address: Value) -> Iterator[Value]:
    """Load the words after the first, which is for reporting errors."""
    return (
        code.builder.load(code.builder.gep(address, [INT64(position)])) for position in itertools.count(1)
    )


def rebuilt(
    code: Code,
    type_: Type,
    words: Iterator[Value],
    locate: Callable[[TableType, Value], Value],
) -> Value:
    """Undo `forms.flatten`. `locate` turns a table's address word into a pointer to its cells."""
    if isinstance(type_, TableType):
        return code.pack(type_, [locate(type_, next(words)), next(words), next(words)])
    if isinstance(type_, RecordType | types.BaseTuple):
        return code.pack(type_, [rebuilt(code, field, words, locate) for field in type_.types])
    if type_ == types.none:
        return code.context.get_dummy_value()
    convert = code.builder.trunc if type_ == types.boolean else code.builder.bitcast
    return convert(next(words), code.llvm_type(type_))


def pointer_to(code: Code, table: TableType, address: Value) -> Value:
    """Read an address word as a pointer to a table's cells."""
    return code.builder.inttoptr(address, code.llvm_type(table.element).as_pointer())


def optimised(entry: Any, callee: Any, machine: Any) -> Any:
    """Link an entry point's IR with a compiled function and all that it calls, and optimise the whole."""
    library = Unlinked(ENTRY)
    library.add_ir_module(entry)
    library.add_linking_library(callee.library)
    module, *others = linked_modules(library, set())
    for other in others:
        module.link_in(other, preserve=True)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for definition in symbols(module):
        if not definition.is_declaration and definition.name != ENTRY:
            definition.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    if any(name.endswith("random_state") for name in undefined(module)):
        raise UnsupportedError(
            "it draws from random or numpy.random, which the seed does not govern on any target; "
            "use the rng that it is given: rng.uniform(), rng.integer(n), rng.normal()"
        )
    return module


def symbols(module: Any) -> Iterator[Any]:
    """Yield a module's functions and global variables."""
    return itertools.chain(module.functions, module.global_variables)


def undefined(module: Any) -> list[str]:
    """Name what a module uses and does not define."""
    return [symbol.name for symbol in symbols(module) if symbol.is_declaration]
