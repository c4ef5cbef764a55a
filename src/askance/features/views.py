"""Views, for what is too costly to fit anew for each row. A view is one fit, on the rows that some others may see.

With a time, view k has seen the rows up to `ends[k - 1]`, so view 0 has seen nothing. Without one, view k has seen all
folds but k. The last view has seen everything, and serves new rows.
"""

from collections.abc import Sequence

import numpy as np

from askance.basics.columns import NO_TIME
from askance.features.kind import Scope
from askance.schema.traces import Trace

_SHARES = np.array([0.1, 0.25, 0.42, 0.6, 0.8, 1])


def view_ends(times: np.ndarray) -> np.ndarray:
    """Cut some times, which are in order. The early cuts lie closer together, since few rows teach the most."""
    return np.unique(times[(_SHARES * (len(times) - 1)).astype(int)])


def views_at(ends: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.where(times == NO_TIME, -1, ends.searchsorted(times)) if len(ends) else np.full(len(times), -1)


def views_in(scope: Scope, ends: np.ndarray) -> np.ndarray:
    """Return the view that each of the scope's rows may use."""
    is_by_fold = scope.folds is not None and not len(ends)
    return scope.folds[scope.rows] if is_by_fold else views_at(ends, scope.events.times[scope.rows])  # type: ignore[index]


def kept_views(ends: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the columns worth saving. The views of folds serve only training."""
    return values if len(ends) else values[:, -1:]


def renamed_keys(keys: Sequence[str], by: tuple[str, ...], trace: Trace, alias: str) -> list[str]:
    """Put an alias in place of a forgotten value, in the keys of a fitted table."""
    keys = list(keys)
    for code in [code for code, key in enumerate(keys) if trace.text in key or trace.is_in(key)]:
        parts = zip(by, keys[code].split("\x1f"), strict=False)
        keys[code] = "\x1f".join(f"{alias} {code}" if trace.is_in(part, name) else part for name, part in parts)
    return keys
