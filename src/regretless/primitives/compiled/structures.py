"""The Numba types of tables, records and strings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from numba import types
from numba.extending import lower_cast, models, register_model

from regretless.primitives.compiled.meanings import Code, Type, Value
from regretless.primitives.forms import Form, TableForm


class TableType(types.Type):  # type: ignore[misc]
    """A pointer to cells, the number of rows, and the number of cells that one run has."""

    def __init__(self, form: TableForm, stride: int) -> None:
        self.form = form
        self.stride = stride
        """Cells from one index to the next."""
        self.element = getattr(types, form.dtype)
        super().__init__(f"Table({' '.join(map(str, form))} {stride})")


@register_model(TableType)
class TableModel(models.StructModel):  # type: ignore[misc]
    """Tables are passed by value, and own nothing."""

    def __init__(self, manager: Any, table: TableType) -> None:
        members = [("cells", types.CPointer(table.element)), ("rows", types.int64), ("pitch", types.int64)]
        super().__init__(manager, table, members)


class RecordType(types.Type):  # type: ignore[misc]
    """An instance of a Python class, whose attributes cannot be rebound."""

    def __init__(self, cls: type, names: tuple[str, ...], fields: tuple[Type, ...]) -> None:
        self.cls, self.names, self.types = cls, names, fields
        super().__init__(cls.__name__)

    @property
    def key(self) -> tuple[Any, ...]:
        """Tell apart classes of one name, such as those from two runs of a notebook cell."""
        return self.cls, self.names, self.types

    def unify(self, context: Any, other: Type) -> Type:
        """Unify field by field, since a field can turn out to be on lanes late in type inference."""
        if not isinstance(other, RecordType) or other.key[:2] != self.key[:2]:
            return None
        fields = tuple(map(context.unify_pairs, self.types, other.types))
        return None if None in fields else RecordType(self.cls, self.names, fields)


@register_model(RecordType)
class RecordModel(models.StructModel):  # type: ignore[misc]
    """Records are passed by value."""

    def __init__(self, manager: Any, record: RecordType) -> None:
        super().__init__(manager, record, list(zip(record.names, record.types, strict=True)))


@lower_cast(RecordType, RecordType)  # type: ignore[untyped-decorator]
def _cast_record(context: Any, builder: Any, source: RecordType, target: RecordType, value: Value) -> Value:
    code = Code(context, builder)
    return code.pack(target, list(map(code.cast, code.unpack(value), source.types, target.types)))


class TextType(types.Type):  # type: ignore[misc]
    """A string that is known only when the code runs, held as its `text_code`."""


@register_model(TextType)
class TextModel(models.PrimitiveModel):  # type: ignore[misc]
    """A string's code is an int64."""

    def __init__(self, manager: Any, text: TextType) -> None:
        super().__init__(manager, text, manager.lookup(types.int64).get_value_type())


TEXT = TextType("text")
LEAVES = {"none": types.none, "bool": types.boolean, "int": types.int64, "float": types.float64, "text": TEXT}


def within(type_: Type) -> Iterator[Type]:
    """Yield a type, and those of its fields or items at any depth."""
    yield type_
    for member in getattr(type_, "types", ()):
        yield from within(member)


def type_of(form: Form) -> Type:
    """Return the Numba type of a form."""
    if isinstance(form, str):
        return LEAVES[form]
    if isinstance(form, TableForm):
        return TableType(form, form.width if form.layout == "by_index" else 1)
    fields = tuple(map(type_of, form.fields))
    return types.Tuple(fields) if form.cls is tuple else RecordType(form.cls, form.names, fields)
