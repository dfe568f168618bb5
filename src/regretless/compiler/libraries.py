"""Says which of NumPy's and SciPy's functions each of those in `library` stands for."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import numpy as np

from regretless.compiler.arrays import forced
from regretless.compiler.calls import BY_NAME, overload
from regretless.compiler.errors import MistakeError, UnsupportedError
from regretless.compiler.library import arrays, linalg, scipy_linalg, statistics
from regretless.compiler.statements import inline

SPECIAL = "softmax log_softmax logsumexp expit logit xlogy rel_entr erf gammaln ndtr ndtri"


def inlined(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Compile a call. Arguments that we lack are no mistake, so plain Python may take them."""
    try:
        return inline(function, *map(forced, arguments), **{name: forced(x) for name, x in keywords.items()})
    except MistakeError:
        names = ", ".join(inspect.signature(function).parameters)
        raise UnsupportedError(f"{function.__name__} compiles only with the arguments {names}") from None


for _module, _original, _names in (
    (arrays, np, "linspace concatenate append hstack vstack stack delete take flip roll tile repeat diff"),
    (arrays, np, "argwhere cumprod searchsorted digitize bincount fill_diagonal array_equal allclose"),
    (statistics, np, "median quantile percentile average"),
    (linalg, np.linalg, "solve inv det slogdet cholesky norm"),
):
    for _name in _names.split():
        overload(getattr(_original, _name))(functools.partial(inlined, getattr(_module, _name)))
overload(np.add.at)(functools.partial(inlined, arrays.add_at))

for _name in SPECIAL.split():
    BY_NAME[f"scipy.special:{_name}"] = functools.partial(inlined, getattr(statistics, _name))
for _name in ("solve", "inv", "det", "cholesky", "cho_factor", "cho_solve", "solve_triangular"):
    BY_NAME[f"scipy.linalg:{_name}"] = functools.partial(inlined, getattr(scipy_linalg, _name))
for _name in ("cdf", "sf", "pdf", "ppf"):
    BY_NAME[f"scipy.stats:norm.{_name}"] = functools.partial(inlined, getattr(statistics, f"normal_{_name}"))
