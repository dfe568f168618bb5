"""What rules, problems and run loops are written in, beside Python and NumPy. None of it needs a compiler."""

from regretless.primitives.elementary import cos, exp, log, sin, tanh
from regretless.primitives.numbers import Floats, Index, Number, sqrt, total, where
from regretless.primitives.records import Memory
from regretless.primitives.streams import Stream
from regretless.primitives.tables import Table

__all__ = [
    "Floats",
    "Index",
    "Memory",
    "Number",
    "Stream",
    "Table",
    "cos",
    "exp",
    "log",
    "sin",
    "sqrt",
    "tanh",
    "total",
    "where",
]
