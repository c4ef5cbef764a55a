"""Libraries that only some work needs."""

import sys
import threading
from importlib import import_module
from typing import Any

from askance.basics.errors import AskanceError

_EXTRAS = {
    "xgboost": ("xgboost", "xgboost"),
    "catboost": ("catboost", "catboost"),
    "jax": ("neural", "jax optax"),
    "optax": ("neural", "jax optax"),
    "redis": ("redis", "redis"),
    "dask": ("cluster", "'dask[distributed]'"),
    "distributed": ("cluster", "'dask[distributed]'"),
}


# What these look for as they load. askance has no use for it, and it can take over a second.
_LOOKED_FOR = {
    "lightgbm": ("sklearn", "pandas", "pyarrow", "dask", "matplotlib", "graphviz"),
    "numba.np.arraymath": ("scipy.linalg",),
}
_loading = threading.Lock()
owns_process = False  # Set by the command. In a user's program, libraries must load as they always do.


def _import(name: str) -> Any:
    with _loading:
        hidden = [other for other in _LOOKED_FOR.get(name, ()) if owns_process and other not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            return import_module(name)
        finally:
            for other in hidden:
                del sys.modules[other]


def library(name: str) -> Any:
    """Import it, or say in one line how to get it."""
    try:
        return import_module(name) if name in sys.modules else _import(name)
    except ImportError:
        if name not in _EXTRAS:
            raise
        extra, packages = _EXTRAS[name]
        raise AskanceError(f"This needs askance's extra '{extra}'. Install it with: pip install {packages}") from None
    except OSError as error:
        if "omp" not in str(error):
            raise
        raise AskanceError(
            f"{name} needs the OpenMP library. Install it with: apt-get install libgomp1 (macOS: brew install libomp)"
        ) from None
