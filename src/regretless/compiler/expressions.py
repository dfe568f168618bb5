"""Evaluates expressions. Ordinary objects are evaluated on the spot, and only numbers emit instructions."""

from __future__ import annotations

import ast
import builtins
import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

from regretless.compiler import barred, weights
from regretless.compiler.arithmetic import logical_not
from regretless.compiler.arrays import Array, Formula, forced
from regretless.compiler.calls import Method, call, imported, name_of, overload_of, present, usable
from regretless.compiler.control import branch, fail_if
from regretless.compiler.conversions import with_origin
from regretless.compiler.errors import CertainError, UnsupportedError
from regretless.compiler.exactness import exactly, fractional_power
from regretless.compiler.ir import PYTHON, Value, code
from regretless.compiler.lists import new_list
from regretless.compiler.objects import attribute, item, truth
from regretless.compiler.series import Iterator, Series, collected, series_of
from regretless.compiler.source import Definition
from regretless.compiler.variables import UNBOUND, Conflict, Maybe
from regretless.primitives.leaders import TAKE_FORMULAS

OPERATORS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv},
    **{ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow},
    **{ast.MatMult: operator.matmul, ast.LShift: operator.lshift, ast.RShift: operator.rshift},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
    **{ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne},
}
INSTEAD: dict[type, str] = {
    **dict.fromkeys([ast.Dict, ast.DictComp], "a dict does not compile; use a table, declared in tables()"),
    **dict.fromkeys([ast.Set, ast.SetComp], "a set does not compile; use a table of flags"),
    ast.JoinedStr: "text does not compile; to watch a run, use rl.trace(problem, rule)",
    ast.Try: "try does not compile; test for the case with if",
    ast.Global: "a global cannot be changed; keep it in a table, declared in tables()",
    ast.Nonlocal: "nonlocal does not compile; return the new value",
    **dict.fromkeys([ast.Import, ast.ImportFrom], "import at the top of the file"),
    ast.Match: "match does not compile; use if and elif",
}


@dataclass(eq=False)
class Closure:
    """A lambda or a function that is defined in compiled code."""

    node: Definition
    scope: Scope
    defaults: list[Any]


class Scope:
    """One call's names."""

    def __init__(self, function: FunctionType, names: dict[str, Any], outer: Scope | None) -> None:
        self.function, self.names, self.outer = function, names, outer
        self.locals: set[str] = set()
        self.checked = True
        """Whether indices are checked."""
        module = function.__globals__.get("__name__", "")
        self.is_users = not module.startswith("regretless.")
        self.knows_states = not module.startswith("regretless.compiler.")
        """False in our versions of NumPy's and Python's functions."""
        self.named_within: list[str] = []
        """The names that `:=` assigns."""
        self.indexed_again: set[ast.AST] = set()
        """The likes of `table[state]` in `table[state][action]`."""
        self.read_past_first: set[ast.AST] = set()
        """The likes of `table.shape` in `table.shape[1]`."""
        self.divided: set[ast.AST] = set()
        """The operands of the divisions that have been met."""
        self.waiting: list[Any] = []
        """Operands that are evaluated and not yet used."""

    def value(self, node: ast.expr) -> Any:
        """Evaluate an expression."""
        return getattr(self, type(node).__name__, self.refuse)(node)

    def refuse(self, node: ast.AST) -> Any:
        """Explain syntax that does not compile."""
        raise UnsupportedError(
            INSTEAD.get(type(node), "this kind of statement or expression does not compile")
        )

    def apply(self, callee: Any, /, *operands: Any, **keywords: Any) -> Any:
        """Call a function or an operator."""
        if not (self.is_users and overload_of(callee)):
            return call(callee, *operands, **keywords)
        weights.require_uncounted(name_of(callee), *getattr(callee, "args", ()), *operands)
        if barred.has_flags(list(keywords.values())):
            barred.screened(lambda *_: None, callee, list(keywords.values()))
        return barred.screened(functools.partial(exactly, callee, **keywords), callee, operands)

    def operands(self, nodes: Iterable[ast.expr]) -> list[Any]:
        """Evaluate expressions in order."""
        first = len(self.waiting)
        try:
            for node in nodes:
                if type(node) is ast.Starred:
                    self.waiting += self.unpacked(self.value(node.value))
                else:
                    self.waiting.append(self.value(node))
            return self.waiting[first:]
        finally:
            del self.waiting[first:]

    def operands_after(self, earlier: Any, nodes: Iterable[ast.expr]) -> list[Any]:
        """Evaluate expressions while a value waits for them."""
        return self.operands([ast.Constant(earlier), *nodes])[1:]

    def force_waiting(self) -> None:
        """Work out the formulas that came before, since what follows may write to the tables they read."""
        for value in self.waiting:
            if isinstance(value, Array):
                value.force()

    def unpacked(self, value: Any, count: int | None = None) -> list[Any]:
        """Return the items of a tuple or of a short array."""
        series = series_of(present(value))
        if count is not None:
            fail_if(call(operator.ne, series.length, count), ValueError, f"expected {count} values to unpack")
        elif type(series.length) is Value:
            raise UnsupportedError("* cannot unpack an array; pass the array itself")
        return [series.item(number) for number in range(series.length if count is None else count)]

    def either(self, condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
        """Evaluate one of two expressions."""
        if type(condition) is not Value:
            return if_true() if condition else if_false()
        self.force_waiting()
        names = self.names

        def side(evaluate: Callable[[], Any]) -> dict[str, Any]:
            self.names = dict(names) if self.named_within else names
            return {"": forced(evaluate())} | {
                name: self.names.get(name, UNBOUND) for name in self.named_within
            }

        after = branch(condition, lambda: side(if_true), lambda: side(if_false))
        self.names = names
        names.update({name: after[name] for name in self.named_within})
        return usable(after[""])

    def bind(self, target: ast.expr, value: Any) -> None:
        """Assign to a name, or to several."""
        if type(target) is ast.Name:
            self.names[target.id] = forced(value)
        elif isinstance(target, ast.Tuple | ast.List):
            for each, part in zip(target.elts, self.shared_out(forced(value), target.elts), strict=True):
                self.bind(each.value if type(each) is ast.Starred else each, part)
        else:
            self.refuse(target)

    def shared_out(self, value: Any, targets: list[ast.expr]) -> list[Any]:
        """Return what each of several targets gets. One with a star gets a list of the rest."""
        kinds = list(map(type, targets))
        if ast.Starred not in kinds:
            return self.unpacked(value, len(targets))
        items, first = self.unpacked(value), kinds.index(ast.Starred)
        if (end := first + len(items) - len(targets) + 1) < first:
            raise CertainError(ValueError, f"expected at least {len(targets) - 1} values to unpack")
        code.site = targets[first]
        return [*items[:first], new_list(items[first:end]), *items[end:]]

    def Constant(self, node: ast.Constant) -> Any:
        return node.value

    def Name(self, node: ast.Name) -> Any:
        name = node.id
        if name in self.names or name in self.locals:
            value = self.names.get(name, UNBOUND)
            if value is UNBOUND or (type(value) is Maybe and value.absent is UNBOUND):
                message = f"{name!r} is read before it is assigned"
                fail_if(value is UNBOUND or value.is_absent, UnboundLocalError, message)  # type: ignore[attr-defined]
                value = value.value  # type: ignore[attr-defined]
            # A formula that is worked out for one use stays lazy for the others, which may be on other paths.
            return replace(value) if type(value) is Formula else usable(value)
        if self.outer:
            return self.outer.Name(node)
        function = self.function
        if function.__closure__ and name in function.__code__.co_freevars:
            return imported(function.__closure__[function.__code__.co_freevars.index(name)].cell_contents)
        if name not in function.__globals__ and name not in vars(builtins):
            raise UnsupportedError(f"the name {name!r} is not defined")
        return imported(function.__globals__.get(name, vars(builtins).get(name)))

    def Attribute(self, node: ast.Attribute) -> Any:
        name = node.attr
        if name.startswith("__") and not name.endswith("__"):
            name = f"_{self.function.__qualname__.split('.')[-2].lstrip('_')}{name}"
        value = attribute(owner := present(self.value(node.value)), name)
        if self.is_users and name in ("shape", "size") and node not in self.read_past_first:
            weights.require_uncounted(name, owner)
        return barred.attribute_read(owner, name, value) if self.is_users else value

    def NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.bind(node.target, self.value(node.value))
        if self.outer and node.target.id not in self.locals:
            self.outer.names[node.target.id] = Conflict(
                "a name from := in a comprehension is used outside it"
            )
        return self.names[node.target.id]

    def Subscript(self, node: ast.Subscript) -> Any:
        owner, subscript = self.subscripted(node)
        if self.is_users and node not in self.indexed_again:
            barred.require_actions_named(owner, subscript)
        code.site = node
        return self.item(owner, subscript)

    def item(self, owner: Any, subscript: Any) -> Any:
        """Return `owner[subscript]`."""
        if self.is_users:
            weights.require_indexable(owner)
        found = item(owner, subscript, checked=self.checked, knows_states=self.knows_states)
        return barred.cell_read(owner, subscript, found) if self.is_users else found

    def subscripted(self, node: ast.Subscript, earlier: Any = None) -> tuple[Any, Any]:
        """Evaluate what is indexed, and the index."""
        if not isinstance(node.slice, ast.Slice | ast.Tuple):
            self.indexed_again.add(node.value)
        if isinstance(node.slice, ast.Constant) and node.slice.value:
            self.read_past_first.add(node.value)
        owner, subscript = map(present, self.operands_after(earlier, [node.value, node.slice]))
        return owner, tuple(map(present, subscript)) if type(subscript) is tuple else subscript

    def Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and present(self.value(part)) for part in (node.lower, node.upper, node.step)))

    def Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(map(forced, self.operands(node.elts)))

    def List(self, node: ast.List) -> Any:
        items = list(map(forced, self.operands(node.elts)))
        code.site = node
        return new_list(items)

    def BinOp(self, node: ast.BinOp) -> Any:
        if type(node.op) is ast.Div:
            self.divided |= {node.left, node.right}
        operands = self.operands([node.left, node.right])
        code.site = node
        if type(node.op) is ast.Pow and self.is_users and (node in self.divided or is_negated(node.right)):
            return barred.screened(
                lambda *both: fractional_power(*map(present, both)), operator.pow, operands
            )
        return self.apply(OPERATORS[type(node.op)], *operands)

    def UnaryOp(self, node: ast.UnaryOp) -> Any:
        operand = self.value(node.operand)
        if type(node.op) is ast.Not:
            return with_origin(logical_not(truth(operand)), PYTHON)
        return self.apply(OPERATORS[type(node.op)], operand)

    def BoolOp(self, node: ast.BoolOp, first: int = 0) -> Any:
        value = self.value(node.values[first])
        if first == len(node.values) - 1:
            return value
        is_and, test = type(node.op) is ast.And, truth(value)
        # A condition that settles the matter is known to be false, or true.
        sides = [lambda: self.BoolOp(node, first + 1), lambda: (not is_and) if value is test else value]
        return self.either(test, *(sides if is_and else sides[::-1]))

    def IfExp(self, node: ast.IfExp) -> Any:
        return self.either(
            truth(self.value(node.test)), lambda: self.value(node.body), lambda: self.value(node.orelse)
        )

    def Compare(self, node: ast.Compare) -> Any:
        def chain(left: Any, right: Any, link: int) -> Any:
            holds = self.compared(node.ops[link], left, right)
            if link == len(node.ops) - 1:
                return holds
            return self.either(
                truth(holds), lambda: chain(right, self.value(node.comparators[link + 1]), link + 1), bool
            )

        return chain(*self.operands([node.left, node.comparators[0]]), 0)  # type: ignore[call-arg]

    def compared(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        """Apply one comparison."""
        if isinstance(op, ast.Is | ast.IsNot):
            if isinstance(left, Value | Array | Maybe) and right is not None:
                raise UnsupportedError("`is` can compare a number only with None; use ==")
            holds = left.is_absent if isinstance(left, Maybe) and left.absent is None else left is right
        elif isinstance(op, ast.In | ast.NotIn):
            holds = self.apply(operator.contains, right, left)
        else:
            return self.apply(OPERATORS[type(op)], left, right)
        return logical_not(holds) if isinstance(op, ast.IsNot | ast.NotIn) else holds

    def Call(self, node: ast.Call) -> Any:
        callee = present(self.value(node.func))
        if callee is super and not node.args:
            return super(self.Name(ast.Name("__class__")), self.names[self.function.__code__.co_varnames[0]])
        if not all(keyword.arg for keyword in node.keywords):
            raise UnsupportedError("** does not compile; name each argument")
        receiver = callee.args[0] if type(callee) is Method and callee.args else None
        values = self.operands_after(receiver, [*node.args, *(keyword.value for keyword in node.keywords)])
        if not overload_of(callee):
            self.force_waiting()
            if not any(getattr(callee, "__func__", callee) is each for each in TAKE_FORMULAS):
                values = list(map(forced, values))
        count = len(values) - len(node.keywords)
        keywords = {
            str(keyword.arg): value for keyword, value in zip(node.keywords, values[count:], strict=True)
        }
        code.site = node
        return usable(self.apply(callee, *values[:count], **keywords))

    def Lambda(self, node: Definition) -> Closure:
        return Closure(node, self, list(map(forced, self.operands(node.args.defaults))))

    def generated(self, node: ast.ListComp | ast.GeneratorExp) -> Series:
        """Return a comprehension's items, each worked out when it is asked for."""
        if len(node.generators) > 1:
            raise UnsupportedError("a comprehension can have one `for`; write the others as loops")
        self.force_waiting()
        generator = node.generators[0]
        series = series_of(forced(present(self.value(generator.iter))))

        def item(number: Any) -> Any:
            inner = Scope(self.function, {}, self)
            inner.checked = self.checked
            inner.named_within = [each.target.id for each in ast.walk(node) if type(each) is ast.NamedExpr]
            inner.bind(generator.target, series.item(number))
            if not generator.ifs:
                return forced(inner.value(node.elt))
            passes = truth(inner.BoolOp(ast.BoolOp(ast.And(), generator.ifs)))
            return inner.either(passes, lambda: present(inner.value(node.elt)), lambda: None)

        return replace(series, item=item, is_filtered=bool(generator.ifs))

    def ListComp(self, node: ast.ListComp) -> Any:
        series = self.generated(node)
        code.site = node
        return collected(series)

    def GeneratorExp(self, node: ast.GeneratorExp) -> Iterator:
        return Iterator(self.generated(node))


def is_negated(node: ast.expr) -> bool:
    """Tell whether an exponent is written as -n, -n + 1 or 1 - n."""
    if isinstance(node, ast.BinOp):
        return is_negated(node.left) or (type(node.op) is ast.Sub and type(node.left) is ast.Constant)
    return isinstance(node, ast.UnaryOp) and type(node.op) is ast.USub
