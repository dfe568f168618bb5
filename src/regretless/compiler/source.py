"""Finds a function's syntax tree, and proves that it is the code which Python would run."""

from __future__ import annotations
import __future__

import ast
import contextlib
import copy
import functools
import inspect
import linecache
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from regretless.compiler.errors import NoSourceError
from regretless.compiler.fingerprint import read_code

Definition = ast.FunctionDef | ast.Lambda
CELL_PREFIX = re.compile(r"^_cell_[A-Za-z0-9-]+(?=_)")
"""What marimo puts before a global that begins with an underscore."""

_texts: dict[str, list[str]] = {}
"""The texts that each file has been seen to hold, here or in the process that sent the work."""


def remember_source(values: Iterable[Any]) -> dict[str, list[str]]:
    """Keep the texts of any functions among these values, and return them by the names of their files."""
    by_file = {
        value.__code__.co_filename: value.__code__ for value in values if isinstance(value, FunctionType)
    }
    return {filename: texts_of(code) for filename, code in by_file.items()}


def texts_of(code: CodeType) -> list[str]:
    """Return the texts that some code may have come from, and keep them in case its file is edited."""
    filename = code.co_filename
    linecache.checkcache(filename)
    found = ["".join(linecache.getlines(filename))]
    if filename.startswith("<") and not found[0]:
        with contextlib.suppress(OSError):
            found += typed_texts(code)
    remember({filename: found})
    return _texts[filename]


def typed_texts(code: CodeType) -> Iterator[str]:
    """Yield what was given to Python other than in a file."""
    if code.co_filename == "<string>" and sys.argv[:1] == ["-c"]:
        yield sys.orig_argv[-len(sys.argv)]
    if "IPython" in sys.modules:
        yield from cells_under_magics()
    if code.co_filename == "<stdin>" and sys.stdin.isatty() and (readline := sys.modules.get("readline")):
        # The old prompt keeps only its history, in which a statement starts at the margin.
        lines = [
            readline.get_history_item(number + 1) for number in range(readline.get_current_history_length())
        ]
        yield from re.findall(r"(?m)^(?:@.*\n)*(?:class|def) .*\n(?:[ \t].*\n)*", "\n".join([*lines, ""]))
    elif code.co_filename == "<stdin>" and sys.stdin.seekable():
        sys.stdin.seek(0)
        yield sys.stdin.read()
    # Newer prompts keep their texts where `inspect` looks only if it is given a module's function.
    cells = tuple(CellType() for _ in code.co_freevars)
    yield "".join(inspect.findsource(FunctionType(code, {"__name__": "__main__"}, closure=cells))[0])


def cells_under_magics() -> Iterator[str]:
    """Yield the cells under magics such as %%time, which IPython keeps only as the argument of a call."""
    for entry in list(linecache.cache.values()):
        if len(entry) == 4 and entry[2] and entry[2][0].startswith("get_ipython().run_cell_magic("):
            call: Any = ast.parse(entry[2][0], mode="eval").body
            yield call.args[2].value


def remember(texts: dict[str, list[str]]) -> None:
    """Take in texts, by the names of their files."""
    for filename, versions in texts.items():
        known = _texts.setdefault(filename, [])
        known += [text for text in versions if text and text not in known]


@functools.lru_cache(maxsize=4096)
def definition_of(code: CodeType, filename: str) -> tuple[Definition, str]:
    """Return the tree that compiles to this very code, and the text that it is in."""
    for pieces_of in (whole, statement_by_statement, with_asserts_rewritten, cell_by_cell):
        for text in reversed(texts_of(code)):
            for node in matches(code, text, pieces_of):
                return with_names_of(code, node), text
    why = "has changed since it was imported" if _texts[filename] and filename[0] != "<" else "is not kept"
    raise NoSourceError(f"the source of {code.co_qualname} in {filename} {why}")


def whole(text: str) -> list[Any]:
    """Take a text as Python takes a module."""
    return [text]


def statement_by_statement(text: str) -> list[Any]:
    """Take it as Jupyter does, which gives other bytecode."""
    return [ast.Module([each], []) for each in ast.parse(text).body]


def with_asserts_rewritten(text: str) -> list[Any]:
    """Take it as pytest does, if that is running."""
    if (pytest := sys.modules.get("_pytest.assertion.rewrite")) is None:
        return []
    pytest.rewrite_asserts(tree := ast.parse(text), text.encode())
    return [tree]


def cell_by_cell(text: str) -> list[Any]:
    """Take it as marimo does, for which the body of each function is a module."""
    cells = [each.body for each in ast.parse(text).body if isinstance(each, ast.FunctionDef | ast.With)]
    return [ast.Module([each for each in body if not isinstance(each, ast.Return)], []) for body in cells]


def matches(code: CodeType, text: str, pieces_of: Callable[[str], list[Any]]) -> Iterator[Definition]:
    """Yield the definitions in a text that compile to this code, the nearest to its line first."""
    nodes, compiled = contents(text, code.co_flags & __future__.annotations.compiler_flag, pieces_of)
    twins = [each for each in compiled.get(code.co_code, []) if essence(each) == essence(code)]
    for twin in sorted(
        twins, key=lambda each: (each != code, abs(each.co_firstlineno - code.co_firstlineno))
    ):
        # Several lambdas can share a line. The innermost that spans all of the instructions is the one.
        spots = [
            (line, column) for line, _, column, end in twin.co_positions() if line and end and column != end
        ]
        for node in reversed(nodes.get((twin.co_name, twin.co_firstlineno), [])):
            if isinstance(node, ast.FunctionDef) or all(is_within(spot, node.body) for spot in spots):
                yield node


def essence(code: CodeType) -> tuple[Any, ...]:
    """Return what decides all that some code does, wherever it stands in its text."""
    constants = [essence(each) if isinstance(each, CodeType) else repr(each) for each in code.co_consts]
    names = [CELL_PREFIX.sub("", each) for each in (code.co_name, *code.co_names)]
    signature = code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_freevars
    return code.co_code, code.co_exceptiontable, constants, names, signature


def with_names_of(code: CodeType, node: Definition) -> Definition:
    """Spell a cell's private globals as its code does."""
    renamed = {CELL_PREFIX.sub("", name): name for name in read_code(code)[1] if CELL_PREFIX.match(name)}
    if renamed:
        for each in ast.walk(node := copy.deepcopy(node)):
            if isinstance(each, ast.Name):
                each.id = renamed.get(each.id, each.id)
    return node


def is_within(spot: Any, node: Any) -> bool:
    """Tell whether a line and column lie in a node."""
    return bool((node.lineno, node.col_offset) <= spot <= (node.end_lineno, node.end_col_offset))


@functools.lru_cache(maxsize=256)
def contents(
    text: str, flags: int, pieces_of: Callable[[str], list[Any]]
) -> tuple[dict[Any, list[Definition]], dict[bytes, list[CodeType]]]:
    """Return a text's definitions by name and first line, and all that it compiles to, by the bytecode."""
    nodes: dict[Any, list[Definition]] = {}
    compiled: dict[bytes, list[CodeType]] = {}
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its author has seen them
        try:
            tree = ast.parse(text)
            found = [compile(piece, "", "exec", flags, dont_inherit=True) for piece in pieces_of(text)]
        except (SyntaxError, ValueError):
            return nodes, compiled
    for code in found:
        compiled.setdefault(code.co_code, []).append(code)
        found += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    for node in ast.walk(tree) if "lambda" in text else statements(tree):
        if isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            nodes.setdefault((node.name, line), []).append(node)
        elif isinstance(node, ast.Lambda):
            nodes.setdefault(("<lambda>", node.lineno), []).append(node)
    return nodes, compiled


def statements(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a tree without entering its expressions, which are most of it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from statements(child)
