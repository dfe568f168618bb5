"""Which names a branch or a loop assigns, and which are read afterwards. Only those need variables."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable
from typing import NamedTuple

from regretless.compiler.source import Definition


class Names(NamedTuple):
    """The names that a compound statement assigns and that matter, in order."""

    after: list[str]
    each_round: list[str]
    """For a loop, those that the next round or the code after the loop can read."""
    returns: bool


class Liveness:
    """The analysis of one function."""

    def __init__(self, function: Definition) -> None:
        self.of: dict[ast.AST, Names] = {}
        self.exits: list[tuple[set[str], set[str]]] = []
        """What is live after `break` and after `continue`."""
        self.locals: set[str] = set()
        self.captured: set[str] = set()
        body = function.body if isinstance(function.body, list) else [function.body]
        for node in ast.walk(function):
            if isinstance(node, ast.FunctionDef | ast.Lambda) and node is not function:
                self.captured |= read([node])
            elif isinstance(node, ast.Assign) and is_lazy(node.value):
                self.captured |= read([node.value])
        self.named_within = sorted(
            {x.target.id for each in body for x in own_nodes(each) if type(x) is ast.NamedExpr}
        )
        self.captured.update(self.named_within)  # an `and` or an `if` may skip their assignment
        if isinstance(function, ast.FunctionDef):
            self.locals = assigned(function.body)
            self.before(function.body, set())

    def before(self, body: list[ast.stmt], live: set[str]) -> set[str]:
        """Return the names that are live before some statements, given those that are live after them."""
        for node in reversed(body):
            match node:
                case ast.If():
                    self.note(node, live, live)
                    live = read([node.test]) | self.before(node.body, live) | self.before(node.orelse, live)
                case ast.For() | ast.While():
                    live = self.before_loop(node, live)
                case ast.Break():
                    live = self.exits[-1][0]
                case ast.Continue():
                    live = self.exits[-1][1]
                case ast.With():
                    self.note(node, live, live)
                    live = self.before(node.body, live)
                case ast.AugAssign():
                    live = live | read([node]) | assigned([node])
                case _:
                    live = (set() if isinstance(node, ast.Return) else live - assigned([node])) | read([node])
        return live

    def before_loop(self, node: ast.For | ast.While, live: set[str]) -> set[str]:
        """Do the same for a loop. A second pass finds nothing new, but lets inner statements see it all."""
        counted = isinstance(node, ast.For)
        target, test = (
            (assigned([node.target]), set()) if isinstance(node, ast.For) else (set(), read([node.test]))
        )
        leaving = live | self.before(node.orelse, live)
        head = leaving | test
        for _ in range(2):
            self.exits.append((leaving, head))
            head = head | (self.before(node.body, head) - target)
            self.exits.pop()
        self.note(node, leaving, head)
        return head | read([node.iter]) if counted else head  # type: ignore[union-attr]

    def note(self, node: ast.AST, after: set[str], each_round: set[str]) -> None:
        """Record what a statement needs variables for."""
        changed = assigned([node])
        returns = any(isinstance(each, ast.Return) for each in own_nodes(node))
        read_after, read_again = (sorted(changed & (live | self.captured)) for live in (after, each_round))
        self.of[node] = Names(read_after, read_again, returns)


def is_lazy(node: ast.expr) -> bool:
    """Tell whether an expression may be an iterator that reads names only when it is looped over."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("zip", "enumerate"):
        return any(map(is_lazy, node.args))
    return isinstance(node, ast.GeneratorExp)


@functools.lru_cache(maxsize=4096)
def liveness_of(function: Definition) -> Liveness:
    """Analyse a function once."""
    return Liveness(function)


@functools.lru_cache(maxsize=4096)
def own_nodes(node: ast.AST) -> list[ast.AST]:
    """List a node and those within it, but for those in a scope of their own."""
    if isinstance(node, ast.FunctionDef | ast.Lambda | ast.ListComp | ast.GeneratorExp):
        return [node]
    return [node, *(each for child in ast.iter_child_nodes(node) for each in own_nodes(child))]


def read(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the names that are read within some nodes."""
    found = set()
    for each in (each for node in nodes for each in own_nodes(node)):
        if type(each) is ast.Name:
            if type(each.ctx) is ast.Load:
                found.add(each.id)
        elif isinstance(each, ast.FunctionDef | ast.Lambda | ast.ListComp | ast.GeneratorExp):
            found |= read(ast.iter_child_nodes(each))
    return found


def assigned(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the names that are assigned within some nodes."""
    return {
        each.id if type(each) is ast.Name else each.name  # type: ignore[union-attr]
        for node in nodes
        for each in own_nodes(node)
        if type(each) is ast.FunctionDef or (type(each) is ast.Name and type(each.ctx) is ast.Store)
    }
