"""Runs a function's statements. Every call is inlined."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath
from types import FunctionType
from typing import Any

from regretless.compiler import barred
from regretless.compiler.arithmetic import logical_not
from regretless.compiler.arrays import Array, forced
from regretless.compiler.buffers import bound_of
from regretless.compiler.calls import INLINERS, ON_CELLS, call, imported, kind_of, present, usable
from regretless.compiler.control import (
    Join,
    Loop,
    Values,
    attempt,
    branch,
    counted_loop,
    fail_if,
    lane_by_lane,
    loop,
)
from regretless.compiler.errors import MistakeError, UnsupportedError
from regretless.compiler.expressions import OPERATORS, Closure, Scope
from regretless.compiler.indexing import assign
from regretless.compiler.interrupts import watched
from regretless.compiler.ir import code, varies
from regretless.compiler.liveness import liveness_of
from regretless.compiler.objects import attribute, is_list, put_item, set_attribute, truth
from regretless.compiler.series import kept, series_of
from regretless.compiler.source import Definition, definition_of
from regretless.compiler.subscripts import parts_of
from regretless.compiler.variables import UNBOUND
from regretless.primitives.lanes import one_run_at_a_time
from regretless.primitives.records import Memory

MOST_NESTED_CALLS, MOST_INSTRUCTIONS = 40, 100_000
CHECKED_MODULES = ("regretless.rules.", "regretless.problems.", "regretless.compiler.library.")
FINISHED = "the loop finished"
"""The name of a flag that tells a loop's `else` to run."""


@dataclass
class Line:
    """A place in a user's code."""

    frame: Frame
    node: ast.AST

    def __str__(self) -> str:
        function, number = self.frame.function.__code__, self.node.lineno  # type: ignore[attr-defined]
        text = definition_of(function, function.co_filename)[1].split("\n")[number - 1].strip()
        return f"in {function.co_qualname}, line {number} of {PurePath(function.co_filename).name} (`{text}`)"


class Entry(ast.stmt):
    """The start of a round of a `for`, as a statement of its body."""

    _fields = ()
    compile: Callable[[], None]


class Frame(Scope):
    """One call of a function."""

    def __init__(
        self, function: FunctionType, node: Definition, names: Values, outer: Scope | None = None
    ) -> None:
        super().__init__(function, names, outer)
        self.node = node
        self.liveness = liveness_of(node)
        self.locals = self.liveness.locals
        module = function.__globals__.get("__name__", "")
        self.named_within = self.liveness.named_within
        # Our rules and problems are right, unless a user's code hands them an index.
        self.checked = self.is_users or (
            code.checked and module.startswith(CHECKED_MODULES) and not module.startswith(code.trusted)
        )
        self.loops: list[tuple[Callable[[], None], Callable[[], None]]] = []
        """How to compile `break` and `continue`, for each loop that is open."""
        self.branches = 0
        self.returned: list[Any] = []

    def run(self) -> Any:
        """Compile the body, and return its result."""
        if code.calls > MOST_NESTED_CALLS:
            raise UnsupportedError("a function that calls itself does not compile; write it as a loop")
        if code.serial > MOST_INSTRUCTIONS:
            raise UnsupportedError(
                "the code is too large once every call is inlined; put repeated calls in a loop"
            )
        caller, self.end = code.user_line, Join()
        code.calls += 1
        code.joins.append(self.end)
        body = self.node.body
        self.block(body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)])
        code.joins.pop()
        code.calls, code.user_line = code.calls - 1, caller
        result = self.returned[0] if self.returned else None
        if not (self.end.arrivals or code.mask is False):
            return result
        self.end.arrive({"": result})
        return self.end.close()[""]

    def block(self, body: list[ast.stmt]) -> None:
        """Compile statements, as far as any run can get."""
        for node in body:
            if code.mask is False or self.returned:
                return
            if self.is_users:
                code.user_line = Line(self, node)
            attempt(getattr(self, type(node).__name__, self.refuse), node)

    def taken(self, names: list[str]) -> Values:
        """Return the values of some names."""
        return {name: self.names.get(name, UNBOUND) for name in names}

    def side(self, body: list[ast.stmt], names: Values, live: list[str]) -> Values:
        """Compile statements that not every run reaches, starting from these names."""
        self.names, self.branches = dict(names), self.branches + 1
        self.block(body)
        self.branches -= 1
        return self.taken(live)

    def bind(self, target: ast.expr, value: Any) -> None:
        if type(target) is ast.Attribute:
            self.set_attribute(self.value(target.value), target.attr, value)
        elif type(target) is ast.Subscript:
            self.put_item(*self.subscripted(target, value), value)
        else:
            super().bind(target, value)

    def storable(self, owner: Any, subscript: Any, value: Any) -> Any:
        """Check a value that is about to be stored."""
        return barred.to_be_stored(owner, subscript, value) if self.is_users else present(value)

    def put_item(self, owner: Any, subscript: Any, value: Any) -> None:
        """Carry out `owner[subscript] = value`."""
        value = self.storable(owner, subscript, value)
        put_item(owner, subscript, value, checked=self.checked, knows_states=self.knows_states)

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        """Carry out `owner.name = value`."""
        table = vars(owner).get(name) if type(owner) is Memory else None
        set_attribute(owner, name, self.storable(table, ..., value))

    def Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def Pass(self, node: ast.Pass) -> None:
        pass

    def Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        value = forced(value) if len(node.targets) > 1 else value
        for target in node.targets:
            self.bind(target, value)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.bind(node.target, self.value(node.value))

    def AugAssign(self, node: ast.AugAssign) -> None:
        target, operation = node.target, OPERATORS[type(node.op)]
        if isinstance(target, ast.Subscript):
            owner, subscript = self.subscripted(target)
            old = self.item(owner, subscript := forced(subscript))
        elif isinstance(target, ast.Attribute):
            old = attribute(owner := self.value(target.value), target.attr)
        else:
            old = self.value(target)
        change = self.value(node.value)
        is_copy = isinstance(target, ast.Subscript) and any(isinstance(x, Array) for x in parts_of(subscript))
        if is_list(old):
            raise UnsupportedError(
                "a list cannot be changed with an operator; use its .append(), or an array"
            )
        if isinstance(old, Array) and not is_copy:
            if self.is_users and type(node.op) is not ast.MatMult:
                self.apply(operation, old, change)  # only for its checks, since the result is lazy
            change = self.storable(old, ..., change)
            if type(node.op) is ast.MatMult:
                assign(old, call(operation, old, change))
            else:
                assign(old, change, ON_CELLS[operation])
        elif isinstance(target, ast.Subscript):
            self.put_item(owner, subscript, self.apply(operation, old, change))
        elif isinstance(target, ast.Attribute):
            self.set_attribute(owner, target.attr, self.apply(operation, old, change))
        else:
            self.bind(target, self.apply(operation, old, change))

    def FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise UnsupportedError("a decorated function must be defined at the top of the file")
        self.names[node.name] = self.Lambda(node)

    def Return(self, node: ast.Return) -> None:
        value = node.value and self.value(node.value)
        if self.branches:
            self.end.jump({"": forced(value)})
        else:
            self.returned.append(forced(value) if self.end.arrivals else value)

    def Raise(self, node: ast.Raise) -> None:
        raised = node.exc
        exception = self.value(
            raised.func if isinstance(raised, ast.Call) else raised or ast.Name("RuntimeError")
        )
        fail_if(True, exception, self.message(next(iter(getattr(raised, "args", ())), None)))

    def Assert(self, node: ast.Assert) -> None:
        fail_if(logical_not(truth(self.value(node.test))), AssertionError, self.message(node.msg))

    def message(self, node: ast.expr | None) -> str:
        """Return an exception's message. Text that is put together is quoted as it is written."""
        if isinstance(node, ast.Constant | ast.Name) and isinstance(text := self.value(node), str):
            return text
        return ast.unparse(node) if node else "raised"

    def If(self, node: ast.If) -> None:
        self.choose(truth(self.value(node.test)), node.body, node.orelse, self.liveness.of[node].after)

    def choose(self, condition: Any, body: list[ast.stmt], orelse: list[ast.stmt], live: list[str]) -> None:
        """Compile one of two blocks."""
        if type(condition) is bool:
            self.block(body if condition else orelse)
        else:
            names = self.names
            after = branch(
                condition, lambda: self.side(body, names, live), lambda: self.side(orelse, names, live)
            )
            self.names = names | after

    def With(self, node: ast.With) -> None:
        manager = node.items[0].context_expr
        if not (isinstance(manager, ast.Call) and self.value(manager.func) is one_run_at_a_time):
            raise UnsupportedError("`with` does not compile; NumPy's warnings are off already")
        names = self.names
        self.names = names | lane_by_lane(lambda: self.side(node.body, names, self.liveness.of[node].after))

    def While(self, node: ast.While) -> None:
        names, watch = self.names, watched(self.is_users)

        def iteration(end: Loop, state: Values) -> Values:
            self.names = names | state
            watch()
            end.leave_unless(truth(self.value(node.test)), self.leaving(node, finished=True))
            return self.round(node, end, None)

        self.after_loop(node, names, loop(self.taken(self.liveness.of[node].each_round), iteration))

    def For(self, node: ast.For) -> None:
        series, names = series_of(forced(present(self.value(node.iter))), allows_filter=True), self.names
        bound = bound_of(series.length)
        bound = None if type(bound) is int and bound >= 2**24 else bound
        watch = watched(self.is_users and bound is None)
        state = self.taken(self.liveness.of[node].each_round)

        def iteration(end: Join, number: Any, state: Values) -> Values:
            self.names = names | state
            watch()
            entry = ast.copy_location(Entry(), node)
            entry.compile = lambda: enter(series.item(number))
            return self.round(node, end, bound, entry)

        def enter(item: Any) -> None:
            if series.is_filtered:
                is_kept, item = kept(item)
                self.choose(is_kept, [], [ast.copy_location(ast.Continue(), node)], [])
            self.bind(node.target, item)

        def at_end(state: Values) -> Values:
            self.names = names | state
            return self.leaving(node, finished=True)

        def whole() -> Values:
            return counted_loop(series.length, state, iteration, at_end, unroll=series.is_mixed)

        # Where each run has its own length, most lanes would idle, and each would reach its own cells.
        own_lengths = varies(series.length) and not self.liveness.of[node].returns
        self.after_loop(node, names, lane_by_lane(whole) if own_lengths else whole())

    def leaving(self, node: ast.For | ast.While, *, finished: bool) -> Values:
        """Return the values that leave a loop."""
        return self.taken(self.liveness.of[node].after) | ({FINISHED: finished} if node.orelse else {})

    def Entry(self, node: Entry) -> None:
        node.compile()

    def round(self, node: ast.For | ast.While, end: Join, bound: Any, *first: ast.stmt) -> Values:
        """Compile a loop's body, and return the values for its next round. There are at most `bound`."""
        carried, again = self.liveness.of[node].each_round, Join()
        self.loops.append(
            (lambda: end.jump(self.leaving(node, finished=False)), lambda: again.jump(self.taken(carried)))
        )
        code.joins.append(again)
        code.rounds.append(bound)
        state = self.side([*first, *node.body], self.names, carried)
        code.rounds.pop()
        code.joins.pop()
        self.loops.pop()
        if not (again.arrivals or again.bypassed):
            return state
        again.arrive(state)
        return again.close()

    def after_loop(self, node: ast.For | ast.While, names: Values, after: Values) -> None:
        """Take up the values that left a loop, and compile its `else`."""
        finished = after.pop(FINISHED, False)
        self.names = names | after
        self.choose(finished, node.orelse, [], self.liveness.of[node].after)

    def Break(self, node: ast.Break) -> None:
        self.loops[-1][0]()

    def Continue(self, node: ast.Continue) -> None:
        self.loops[-1][1]()


def inline(function: FunctionType, /, *arguments: Any, **keywords: Any) -> Any:
    """Compile a call of a plain function."""
    definition = function.__code__
    if definition.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_VARKEYWORDS):
        raise UnsupportedError(f"{function.__qualname__} has yield, async or **, which do not compile")
    node, _ = definition_of(definition, definition.co_filename)
    if keywords or len(arguments) != definition.co_argcount or node.args.vararg or node.args.kwonlyargs:
        try:
            bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
        except TypeError as error:
            given = ", ".join(map(kind_of, arguments))
            raise MistakeError(
                f"{function.__qualname__}({ast.unparse(node.args)}) is called with ({given}): {error}"
            ) from None
        bound.apply_defaults()
        names = {name: imported(value) for name, value in bound.arguments.items()}
    else:
        names = dict(zip(definition.co_varnames, arguments, strict=False))
    return Frame(function, node, names).run()


def inline_closure(closure: Closure, /, *arguments: Any, **keywords: Any) -> Any:
    """Compile a call of a lambda, or of a function within a function."""
    parameters, scope = [each.arg for each in closure.node.args.args], closure.scope
    defaults = dict(zip(parameters[::-1], closure.defaults[::-1], strict=False))
    names = defaults | dict(zip(parameters, arguments, strict=False)) | keywords
    if len(arguments) > len(parameters) or names.keys() != set(parameters):
        raise MistakeError(f"this inner function takes the arguments {', '.join(parameters)}")
    return usable(Frame(scope.function, closure.node, names, scope).run())


INLINERS.update({FunctionType: inline, Closure: inline_closure})
