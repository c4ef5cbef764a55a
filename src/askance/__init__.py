"""Fraud and risk scoring from raw event logs, with point-in-time aggregates that never see the future."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from askance.basics.errors import AskanceError

if TYPE_CHECKING:
    from askance.api.calls import compare, demo, history, init, load, profile, train, write
    from askance.api.cluster import Cluster
    from askance.api.estimators import Classifier, Features, Regressor  # noqa: F401
    from askance.api.model import Model
    from askance.api.serving import export, forget, promote, rollback, serve, why
    from askance.recipes.demos import simulate
    from askance.spec.spec import Spec

# The estimators are not listed, since `import *` must work without scikit-learn.
__all__ = ["AskanceError", "Cluster", "Model", "Spec", "simulate"]
__all__ += ["compare", "demo", "history", "init", "load", "profile", "train", "write"]
__all__ += ["export", "forget", "promote", "rollback", "serve", "why"]
_MODULES = {
    "api.calls": "compare demo history init load profile train write",
    "api.cluster": "Cluster",
    "api.estimators": "Classifier Features Regressor",
    "api.model": "Model",
    "api.serving": "export forget promote rollback serve why",
    "recipes.demos": "simulate",
    "spec.spec": "Spec",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `askance --help` does not wait for Polars, Numba and LightGBM.
    if name in _MODULE_OF:
        return getattr(import_module(f"askance.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'askance' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted(["AskanceError", *_MODULE_OF])
