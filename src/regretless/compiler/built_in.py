"""Makes a kernel into a built-in function, which Python calls far faster than it does through ctypes."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from regretless.compiler.cpu import require_executable_memory, target_machine

METH_NOARGS = 4


class MethodDefinition(ctypes.Structure):
    """CPython's `PyMethodDef`, which is part of its stable ABI."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def built_in(kernel: int, words: int) -> Callable[[], int]:
    """Return a function that calls the kernel at one address on the words at another, with the GIL."""
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    make = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
    return make(ctypes.addressof(definition()), struct.pack("2Q", kernel, words), None)  # type: ignore[no-any-return]


@functools.cache
def definition() -> MethodDefinition:
    """Compile the method, whose `self` is the two addresses as bytes."""
    require_executable_memory()
    word = ir.IntType(64)
    module = ir.Module()
    method = ir.Function(module, ir.FunctionType(word, [word, word]), "call")
    builder = ir.IRBuilder(method.append_basic_block())

    def call(address: Any, argument: Any) -> Any:
        return builder.call(builder.inttoptr(address, ir.FunctionType(word, [word]).as_pointer()), [argument])

    def python(name: str) -> Any:
        return word(ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)

    addresses = builder.inttoptr(call(python("PyBytes_AsString"), method.args[0]), word.as_pointer())
    kernel, words = (builder.load(builder.gep(addresses, [word(place)])) for place in range(2))
    builder.ret(call(python("PyLong_FromLongLong"), call(kernel, words)))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), target_machine())
    engine.finalize_object()
    made = MethodDefinition(b"kernel", engine.get_function_address("call"), METH_NOARGS, None)
    # CPython expects a definition to be static, and reads it even while shutting down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((made, engine)))
    return made
