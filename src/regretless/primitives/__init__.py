"""The few operations that rules, problems and run loops are written in.

The modules here give each operation its plain Python meaning and import no compiler.
`compiled` gives the same operations their meanings on vector lanes, on scalars and on a GPU.
"""

from regretless.primitives.elementary import exp, log
from regretless.primitives.numbers import Number, any_lane, sqrt, where
from regretless.primitives.records import Memory, alone
from regretless.primitives.streams import Stream
from regretless.primitives.tables import Table

__all__ = ["Memory", "Number", "Stream", "Table", "alone", "any_lane", "exp", "log", "sqrt", "where"]
