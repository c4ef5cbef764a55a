"""Libraries that only some work needs."""

import sys
import threading
from importlib import import_module
from typing import Any

from askance.basics.errors import AskanceError

# The extra that brings each library, and the packages of an extra that is not named after its only one.
_EXTRAS = {name: name for name in ("xgboost", "catboost", "redis")}
_EXTRAS |= {"jax": "neural", "optax": "neural", "dask": "cluster", "distributed": "cluster"}
_EXTRAS |= {"adbc_driver_postgresql.dbapi": "postgresql", "obstore": "cloud", "boto3": "cloud", "sklearn": "sklearn"}
_PACKAGES = {"neural": "jax optax", "cluster": "'dask[distributed]'", "sklearn": "scikit-learn"}
_PACKAGES |= {"postgresql": "adbc-driver-postgresql", "cloud": "obstore boto3"}
# These libraries look for others as they load. askance has no use for those, and it can take over a second.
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
    """Import a library, or say in one line how to get it."""
    try:
        return import_module(name) if name in sys.modules else _import(name)
    except ImportError:
        if name not in _EXTRAS:
            raise
        remedy = f"Install it with: pip install {_PACKAGES.get(_EXTRAS[name], name)}"
        raise AskanceError(f"This needs askance's extra '{_EXTRAS[name]}'. {remedy}") from None
    except OSError as error:
        if "omp" not in str(error):
            raise
        remedy = "Install it with: apt-get install libgomp1 (macOS: brew install libomp)"
        raise AskanceError(f"{name} needs the OpenMP library. {remedy}") from None
