"""The back end for this processor: from a function's body to an object file, and from that to an address."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

import llvmlite.binding as llvm

from regretless.compiler.arguments import ENTRY
from regretless.compiler.ir import Value, code


@functools.cache
def processor() -> tuple[str, str]:
    """Return this processor's name and features, or the name that $REGRETLESS_CPU gives."""
    if name := os.environ.get("REGRETLESS_CPU"):
        return name, ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def target_machine() -> Any:
    """Describe the processor to LLVM."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # LLVM's loader aborts on the constants in Windows's own object format, and on Apple silicon it cannot
    # reach the C library from the small code model.
    triple = llvm.get_process_triple() + ("-elf" if sys.platform == "win32" else "")
    small = triple.startswith("x86_64")
    return llvm.Target.from_triple(triple).create_target_machine(
        *processor(),
        opt=2,
        reloc="pic" if small else "default",
        codemodel="small" if small else "jitdefault",
        jit=True,
    )


@functools.cache
def features() -> str:
    """Return the features that shape the code. For a named processor, ask LLVM what it would emit."""
    if listed := processor()[1]:
        return listed
    probe = (
        "define <8 x double> @f(<8 x i64> %x) {"
        "%y = sitofp <8 x i64> %x to <8 x double>  ret <8 x double> %y }"
    )
    return (
        "+avx512f,+avx512dq"
        if "vcvtqq2pd" in target_machine().emit_assembly(llvm.parse_assembly(probe))
        else ""
    )


def lane_width() -> int:
    """Return how many runs it is best to play together: enough for four vectors of floats."""
    return 32 if "+avx512f" in features() else 16


def locate(form: Any, word: Value) -> str:
    """Turn an address word into a pointer."""
    return code.emit(f"inttoptr {word} to i8*", "i64", False).name


def object_file(*, quickly: bool) -> bytes:
    """Finish the function as `int64 regretless_kernel(int64 *words)`.

    It returns 0, or else the number of its failure, and then leaves the lane that failed in `words[0]`. Its
    argument follows from `words[1]`, and then the addresses of its scratch arrays.
    """
    count = code.words + len(code.scratch)
    loads = [
        f"%a{n} = getelementptr i64, i64* %words, i64 {n + 1}\n%w{n} = load i64, i64* %a{n}"
        for n in range(count)
    ]
    loads += [f"%scratch{n} = inttoptr i64 %w{code.words + n} to i8*" for n in range(len(code.scratch))]
    lines = [
        *code.declarations.values(),
        # The loader reserves no space for the addresses of outside functions, but will put them after this.
        "@regretless_room = global i8 1",
        f'define i64 @{ENTRY}(i64* %words) nounwind "min-legal-vector-width"="512" {{',
        *loads,
        code.text(),
        "%lane = load i64, i64* %failed_lane\nstore i64 %lane, i64* %words",
        "%status = load i64, i64* %failure\nret i64 %status\n}",
    ]
    machine = target_machine()
    module = optimised("\n".join(lines), machine, thoroughly=code.width == 1 and not quickly)
    return bytes(machine.emit_object(module))


def optimised(text: str, machine: Any, *, thoroughly: bool) -> Any:
    """Parse a module and optimise it.

    thoroughly: spread its loops over the vectors, which a single run leaves idle. That is five times slower.
    """
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization, tuning.slp_vectorization, tuning.loop_unrolling = thoroughly, False, False
    builder = llvm.create_pass_builder(machine, tuning)
    passes = llvm.create_new_module_pass_manager()
    # llvmlite 0.44 offers these passes only as part of the full pipeline.
    if thoroughly or not hasattr(passes, "add_sroa_pass"):
        builder.getModulePassManager().run(module, builder)
    else:
        # The full pipeline takes longer, and its rewrites of masks make code for lanes slower. On a GPU, what
        # it moves out of loops takes up the registers.
        passes.add_sroa_pass()
        passes.add_aggressive_dce_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)
    return module


@functools.cache
def require_executable_memory() -> None:
    """Raise where loading machine code would crash the process."""
    try:
        llvm.check_jit_execution()
    except OSError as error:
        raise PermissionError(
            error.errno,
            "this process may not run the machine code that it compiles; lift the restriction, such as "
            "systemd's MemoryDenyWriteExecute or SELinux's execmem, or simulate with target=\"python\"",
        ) from None


def loaded(machine_code: bytes) -> tuple[int, Any]:
    """Return a kernel's address, and what must be kept for it to stay there."""
    require_executable_memory()
    # llvmlite's memory manager keeps code and constants together, as the small code model needs.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(), use_lmm=True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code))
    engine.finalize_object()
    return engine.get_function_address(ENTRY), engine
