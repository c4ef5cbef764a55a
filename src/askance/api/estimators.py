"""askance as scikit-learn estimators, for pipelines, cross-validation and tools that take those."""

from typing import Any, ClassVar, Self, Unpack

import numpy as np
import polars as pl

from askance.api.calls import train
from askance.api.keywords import Settings
from askance.basics.errors import AskanceError
from askance.basics.extras import library
from askance.scoring.pipeline import bare_scores, run_request
from askance.scoring.request import Request
from askance.sources.frames import read_frame

library("sklearn")  # Without it, this says how to get it.

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin  # noqa: E402
from sklearn.utils import ClassifierTags, multiclass, validation  # noqa: E402

_LABEL = "askance_target"  # Columns that start so are never inputs.
_NO_ROLES = {"id": "", "time": "", "amount": "", "keys": []}  # Nothing is guessed about an array's nameless columns.


class _Estimator(BaseEstimator):
    """Its parameters are the settings that were given, so any of `train`'s can be set, cloned or searched over."""

    _target: ClassVar[str] = "fraud"

    def __init__(self, **settings: Unpack[Settings]) -> None:
        self._settings: dict[str, Any] = dict(settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._settings)

    def set_params(self, **settings: Unpack[Settings]) -> Self:
        self._settings = self._settings | settings
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _fit(self, X: Any, y: np.ndarray, sample_weight: Any) -> Self:
        rows, settings = self._rows(X, reset=True), self.get_params()
        if settings.get("entity"):
            raise AskanceError("An estimator gives one answer for each row. For entities, use askance.train.")
        if sample_weight is not None:
            settings["weight"] = validation.check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        if np.ndim(settings.get("weight", 0)) > 1:
            raise AskanceError("Give sample_weight as one number for each row.")
        # The label has a name of its own here, and a column that held it must not become an input.
        if (label := settings.pop("label", None)) in rows.columns:
            rows = rows.drop(label)
        defaults = {"allow_gap": True} | ({} if hasattr(X, "columns") else _NO_ROLES)  # Folds may leave gaps in time.
        self.model_ = train(rows, y, **{**defaults, "target": self._target, **settings, "label": _LABEL})
        return self

    def _classes_of(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        y = _one_column(y, self)
        if (kind := multiclass.type_of_target(y, "y", raise_unknown=True)) != "binary":
            multiclass.check_classification_targets(y)
            raise AskanceError(f"Only binary classification is supported. The labels are {kind}.")
        return np.unique(y, return_inverse=True)

    def _rows(self, X: Any, reset: bool = False) -> pl.DataFrame:
        if not reset:
            validation.check_is_fitted(self)
        if hasattr(X, "columns"):  # Its columns are found by name, as in files.
            if reset:
                validation.validate_data(self, X, skip_check_array=True)
            rows = read_frame(X)
            is_nameless = not all(isinstance(name, str) for name in X.columns)
            return rows.rename({name: f"column_{at}" for at, name in enumerate(rows.columns)}) if is_nameless else rows
        array = validation.validate_data(
            self, X, reset=reset, ensure_all_finite="allow-nan", dtype=np.float64, ensure_min_samples=1 + reset
        )
        rows = read_frame(array).fill_nan(None)
        return rows.rename(dict(zip(rows.columns, getattr(self, "feature_names_in_", ()), strict=False)))

    def _scores(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return run_request(Request.of(self.model_, rows, self._options()), bare_scores).to_series().to_numpy()

    def _options(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if name in ("trust_input", "join")}


class Classifier(ClassifierMixin, _Estimator):
    """A binary classifier whose `fit` is `askance.train`. The second of its `classes_` is taken for fraud.

    It keeps the rows that it was fitted on as history, and each row to predict sees only those and others before it.
    `predict` flags from a chance of one half, as scikit-learn expects. `model_` has the policy, reasons and report.

    Args:
        **settings: As for `train`.

    Example:
        >>> import askance
        >>> from sklearn.model_selection import TimeSeriesSplit, cross_val_score
        >>> tables = askance.simulate("cards", rows=4000)
        >>> X = tables["payments"]
        >>> y = X["payment_id"].is_in(tables["chargebacks"]["payment_id"].implode())
        >>> classifier = askance.Classifier(keys=["card"], learner="logistic")
        >>> bool(cross_val_score(classifier, X, y, cv=TimeSeriesSplit(2), scoring="roc_auc").mean() > 0.5)
        True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on a frame or an array, with a label and perhaps a weight for each row."""
        self.classes_, outcomes = self._classes_of(y)
        if len(self.classes_) < 2:
            raise AskanceError("The labels have one class, and two are needed. Add rows of the other.")
        return self._fit(X, outcomes, sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's calibrated chance of either class."""
        chances = self._scores(X)
        return np.column_stack([1 - chances, chances])

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likelier class."""
        likelier = self.predict_proba(X).argmax(1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class Regressor(RegressorMixin, _Estimator):
    """The classifier's twin for losses, which are amounts from 0 up and mostly 0.

    Args:
        **settings: As for `train`. With `exposure`, a prediction is per unit of that column.

    Example:
        >>> import askance, numpy
        >>> X = numpy.random.default_rng(0).normal(size=(500, 2))
        >>> regressor = askance.Regressor(learner="logistic").fit(X, 100 * (X[:, 0] + X[:, 1] > 2))
        >>> low, high = regressor.predict([[-1, -1], [2, 2]])
        >>> bool(low < high)
        True
    """

    _target = "loss"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on a frame or an array, with a loss and perhaps a weight for each row."""
        return self._fit(X, _one_column(y, self).astype(np.float64), sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's expected loss."""
        return self._scores(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = tags.regressor_tags.poor_score = True  # It is not made for normal errors.
        return tags


class Features(TransformerMixin, _Estimator):
    """A transformer that gives askance's point-in-time features to any other model, as numbers with NaN for blanks.

    `fit` trains a model, in order to choose the features. Where the rows have no time, it leaves out the features that
    are fitted to labels, since a row would see its own.

    Args:
        **settings: As for `train`. For amounts as labels, give `target="loss"`.

    Example:
        >>> import askance
        >>> from sklearn.ensemble import HistGradientBoostingClassifier
        >>> from sklearn.pipeline import make_pipeline
        >>> tables = askance.simulate("cards", rows=3000)
        >>> X = tables["payments"]
        >>> y = X["payment_id"].is_in(tables["chargebacks"]["payment_id"].implode())
        >>> features = askance.Features(keys=["card"], learner="logistic")
        >>> pipeline = make_pipeline(features, HistGradientBoostingClassifier(max_iter=10)).fit(X, y)
        >>> pipeline.predict_proba(tables["new_payments"]).shape[1]
        2
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features for these labels, and keep the rows as history."""
        self._fit(X, _one_column(y, self) if self.get_params().get("target") else self._classes_of(y)[1], None)
        features = self.model_.feature_set.with_standard()
        is_timed = bool(self.model_.schema.row_time)
        self.names_ = list(features.where(lambda feature: is_timed or not features.reads_labels(feature)).named)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return each row's features, from what came before it."""
        rows = self._rows(X)
        return self.model_.features(rows, **self._options())[self.names_].cast(pl.Float64).to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        validation.check_is_fitted(self)
        return np.array(self.names_, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _one_column(y: Any, estimator: BaseEstimator) -> np.ndarray:
    if y is None:
        raise AskanceError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    return validation.check_array(validation.column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
