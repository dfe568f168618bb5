"""The back end for a GPU, where each thread plays one lane of its warp's tables."""

from __future__ import annotations

from typing import Any

import llvmlite.binding as llvm

from regretless.compiler.arguments import ENTRY, TableForm
from regretless.compiler.cpu import optimised
from regretless.compiler.ir import Value, code

OLDEST_ARCHITECTURE = "sm_75"
"""The driver compiles PTX for any later one."""
SHARED_MEMORY = "regretless_shared"


def begin() -> None:
    """Make the code that follows that of one thread, in a block of one warp."""
    code.on_gpu = True
    code.lane = code.emit(
        code.call("llvm.nvvm.read.ptx.sreg.tid.x", "i32"), "i32", False, (0, code.width - 1)
    )


def locate(form: TableForm, word: Value) -> str:
    """Turn an address word into a pointer. For a warp's own table, the word is an offset."""
    if form.home == "shared":
        cell = f"getelementptr [0 x i8], [0 x i8] addrspace(3)* @{SHARED_MEMORY}, i32 0, i32 "
        pointer = code.emit(cell + code.emit(f"trunc {word} to i32", "i32", False).name, "i64", False)
        return code.emit(f"addrspacecast i8 addrspace(3)* {pointer.name} to i8*", "i64", False).name
    if form.home == "arena":
        return code.emit(f"getelementptr i8, i8* %own, {word}", "i64", False).name
    pointer = code.emit(f"inttoptr {word} to i8 addrspace(1)*", "i64", False)
    return code.emit(f"addrspacecast i8 addrspace(1)* {pointer.name} to i8*", "i64", False).name


def ptx() -> bytes:
    """Finish the function as a kernel, whose parameters stay in constant memory and so take no registers.

    They are: a flag, which becomes 1 if any thread raises; the arena; its bytes a warp; the argument's words;
    and the offsets in the arena of the scratch arrays.
    """
    words = "".join(f", i64 %w{number}" for number in range(code.words + len(code.scratch)))
    warp = code.call("llvm.nvvm.read.ptx.sreg.ctaid.x", "i32")
    lines = [
        *code.declarations.values(),
        f"@{SHARED_MEMORY} = external addrspace(3) global [0 x i8], align 16",
        f"define ptx_kernel void @{ENTRY}(i64* %flag, i8* %arena, i64 %arena_bytes{words}) nounwind {{",
        f"%warp = {warp}\n%wide_warp = zext i32 %warp to i64\n%first = mul i64 %wide_warp, %arena_bytes",
        "%own = getelementptr i8, i8* %arena, i64 %first",
        *(
            f"%scratch{n} = getelementptr i8, i8* %own, i64 %w{code.words + n}"
            for n in range(len(code.scratch))
        ),
        code.text(),
        "%status = load i64, i64* %failure\n%failed = icmp ne i64 %status, 0",
        "br i1 %failed, label %raise, label %end",
        "raise:\nstore i64 1, i64* %flag\nbr label %end\nend:\nret void\n}",
    ]
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    gpu = llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine(OLDEST_ARCHITECTURE)
    return as_ptx(optimised("\n".join(lines), gpu, thoroughly=False), gpu)


def as_ptx(module: Any, gpu: Any) -> bytes:
    """Generate the code."""
    return str(gpu.emit_assembly(module)).encode()
