"""Libraries that only some work needs."""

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


def library(name: str) -> Any:
    """Import it, or say in one line how to get it."""
    try:
        return import_module(name)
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
