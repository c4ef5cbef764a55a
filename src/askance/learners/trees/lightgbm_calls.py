"""How askance calls LightGBM. Only training does, so the library is loaded on first use."""

from typing import Any

import numpy as np

from askance.basics.extras import library
from askance.basics.kernels import cores
from askance.learners.protocol import Examples

_ALWAYS = {
    "bagging_freq": 1,
    "max_bin": 127,
    "bin_construct_sample_cnt": 20_000,
    "max_cat_to_onehot": 64,
    "feature_pre_filter": False,
    "is_enable_sparse": False,
    "deterministic": True,
    "force_col_wise": True,
    "metric": "none",
    "verbosity": -1,
}


def new_booster(examples: Examples, settings: dict[str, Any], seed: int, beside: int) -> Any:
    """Start one of `beside` fits that run side by side, which uses the cores better than LightGBM's own threads do."""
    lightgbm = library("lightgbm")
    outcomes, weights = examples.in_units()
    settings = _ALWAYS | settings | {"seed": seed, "num_threads": max(1, cores() // beside)}
    codes = examples.categories
    data = lightgbm.Dataset(examples.matrix, outcomes, weight=weights, categorical_feature=codes, params=settings)
    return lightgbm.Booster(settings, data)


def hush() -> None:
    """Silence LightGBM in this thread. It keeps its log level per thread, and sets it only when it reads settings."""
    library("lightgbm").Dataset(np.zeros((1, 1)), params={"verbosity": -1, "num_threads": 1}).construct()
