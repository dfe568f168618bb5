"""The Numba type of a number on lanes: an LLVM vector with an element for each run."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import lower_cast, models, register_model

from regretless.primitives.compiled.meanings import Code, Type, Value

WORD = types.uint32
SCALARS = (types.Boolean, types.Integer, types.Float)


class Lanes(types.Type):  # type: ignore[misc]
    """One boolean, word, int64, float32 or float64 for each of `width` runs."""

    def __init__(self, element: Type, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"{element}x{width}")

    def unify(self, context: Any, other: Type) -> Type:
        """Let a variable start as a scalar, such as `best = -inf`, and go on as lanes."""
        return common_type(self, other) if isinstance(other, (Lanes, *SCALARS)) else None

    def can_convert_from(self, context: Any, other: Type) -> Any:
        """Allow the conversions that `unify` asks for."""
        return Conversion.safe if self.unify(context, other) == self else None


@register_model(Lanes)
class LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    """Lanes live in vector registers."""

    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def bare(type_: Type) -> Type:
    """Strip a type of being a literal, and of being optional: using a None raises when the code runs."""
    return types.unliteral(type_.type if isinstance(type_, types.Optional) else type_)


def are_numbers(*types_: Type) -> bool:
    """Tell whether all these are scalars or lanes."""
    return all(isinstance(bare(type_), (Lanes, *SCALARS)) for type_ in types_)


def on_lanes(*types_: Type) -> bool:
    """Tell whether these are numbers, at least one of them on lanes."""
    return are_numbers(*types_) and width_of(*types_) > 1


def width_of(*types_: Type) -> int:
    """Return the lane width among these types, or 1 if all are scalars."""
    return max(getattr(bare(type_), "width", 1) for type_ in types_)


def element_of(type_: Type) -> Type:
    """Return the scalar type of one run's value."""
    stripped = bare(type_)
    return stripped.element if isinstance(stripped, Lanes) else stripped


def widened(element: Type, width: int) -> Type:
    """Return the type of `width` such elements. A scalar word is an int64, since Numba would mix signs."""
    if width > 1:
        return Lanes(element, width)
    return types.int64 if isinstance(element, types.Integer) else element


def common_type(*types_: Type) -> Type:
    """Promote as Python does, from bool to int to float. 32-bit types survive only among themselves."""
    elements = {element_of(type_) for type_ in types_}
    if len(elements) == 1 and elements <= {types.boolean, types.float32, WORD}:
        element = elements.pop()
    elif any(isinstance(element, types.Float) for element in elements):
        element = types.float64
    else:
        element = types.int64
    return widened(element, width_of(*types_))


def convert(code: Code, value: Value, source: Type, target: Type) -> Value:
    """Convert a scalar or vector from one element type to another."""
    if source == target:
        return value
    builder, result = code.builder, code.llvm_type(target)
    if isinstance(value.type, ir.VectorType):
        result = ir.VectorType(result, value.type.count)
    if target == types.boolean:
        compare = builder.fcmp_unordered if isinstance(source, types.Float) else builder.icmp_signed
        return compare("!=", value, ir.Constant(value.type, None))
    if source == types.boolean:  # one masked move, where a conversion would go through 32-bit integers
        return builder.select(value, ir.Constant(result, 1), ir.Constant(result, 0))
    signed, grows = getattr(source, "signed", False), source.bitwidth < target.bitwidth
    if isinstance(source, types.Float) and isinstance(target, types.Float):
        return (builder.fpext if grows else builder.fptrunc)(value, result)
    if isinstance(source, types.Float):
        # Out of range, the conversion gives LLVM's poison, which could slip through a bounds check.
        return frozen(code, builder.fptosi(value, result))
    if isinstance(target, types.Float):
        return (builder.sitofp if signed else builder.uitofp)(value, result)
    return ((builder.sext if signed else builder.zext) if grows else builder.trunc)(value, result)


def frozen(code: Code, value: Value) -> Value:
    """Emit LLVM's `freeze`, for which llvmlite has no method."""
    instruction = ir.Instruction(code.builder.block, value.type, "freeze", [value])
    code.builder._insert(instruction)
    return instruction


@lower_cast(Lanes, Lanes)  # type: ignore[untyped-decorator]
def _cast_lanes(context: Any, builder: Any, source: Lanes, target: Lanes, value: Value) -> Value:
    return convert(Code(context, builder), value, source.element, target.element)


def _cast_scalar(context: Any, builder: Any, source: Type, target: Lanes, value: Value) -> Value:
    code = Code(context, builder)
    scalar = code.cast(value, source, bare(source))
    return code.broadcast(convert(code, scalar, bare(source), target.element), target.width)


for _scalar in (*SCALARS, types.IntegerLiteral, types.BooleanLiteral):
    lower_cast(_scalar, Lanes)(_cast_scalar)
