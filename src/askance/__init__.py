"""Fraud and risk scoring from raw event logs, with point-in-time aggregates that never see the future."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from askance.basics.errors import AskanceError

if TYPE_CHECKING:
    from askance.api.calls import (
        compare,
        demo,
        export,
        forget,
        history,
        init,
        load,
        profile,
        promote,
        rollback,
        serve,
        train,
        why,
    )
    from askance.api.cluster import Cluster
    from askance.api.model import Model
    from askance.recipes.demos import simulate
    from askance.spec.spec import Spec

__all__ = ["AskanceError", "Cluster", "Model", "Spec"]
__all__ += ["compare", "demo", "export", "forget", "history", "init", "load", "profile"]
__all__ += ["promote", "rollback", "serve", "simulate", "train", "why"]
_MODULES = {"Cluster": "askance.api.cluster", "Model": "askance.api.model", "simulate": "askance.recipes.demos"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `askance --help` does not wait for Polars, Numba and LightGBM.
    if name in __all__:
        return getattr(import_module(_MODULES.get(name, "askance.api.calls")), name)
    raise AttributeError(f"module 'askance' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
