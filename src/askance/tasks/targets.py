"""What is predicted for a row: the chance of fraud, an expected loss, or only how unusual it is."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from askance.basics.numbers import number
from askance.events.labels.words import label_meaning
from askance.metrics.binary import FLAG_METRICS, METRICS, Predictions, WeightedMetrics, binary_metrics, measure
from askance.metrics.losses import LOSS_METRICS, loss_metrics, measure_losses
from askance.metrics.results import Measured
from askance.schema.cells import cell_reader, spelling
from askance.spec import Schema


class Target:
    """A target says what is predicted. This base class serves labels that say yes or no."""

    is_labelled: ClassVar[bool] = True
    is_chance: ClassVar[bool] = False  # Whether a score is a probability, which costs and flags can act on.
    is_bounded: ClassVar[bool] = True  # Whether scores end at 1.
    positives: ClassVar[str] = "{bad}"  # What the positive rows are called.
    positive: ClassVar[str] = "fraud"  # What one is called.
    harm: ClassVar[str] = "fraud"
    score_meaning: ClassVar[str] = "the calibrated chance of a positive label"
    observed: ClassVar[str] = "rate"  # What a score predicts.
    scale: ClassVar[str] = "log-odds"  # What raw scores and SHAP values are in.
    metrics: ClassVar[dict[str, str]] = METRICS  # Their titles by name. The first judges the ranking.
    ranking_metrics: ClassVar[tuple[str, ...]] = ("average_precision", "roc_auc")  # The main one comes first.
    level_metrics: ClassVar[tuple[str, ...]] = ("log_loss", *FLAG_METRICS)
    level_title: ClassVar[str] = "Probabilities and flags"
    chance: ClassVar[float] = 0.5  # What the first metric is for a random ranking.
    label_schema: ClassVar[dict[str, object]] = {"type": ["boolean", "integer", "string"]}  # Of a posted label.
    label_hint: ClassVar[str] = "true or false"
    label_example: ClassVar[object] = True
    weighted_metrics: Callable[..., WeightedMetrics] = staticmethod(binary_metrics)
    measure: Callable[[Predictions, np.ndarray, int], Measured] = staticmethod(measure)  # With groups and a seed.

    def stakes(self, losses: Any, amounts: np.ndarray | None) -> Any:
        """Return the money that flagging each positive row would save."""
        return amounts

    def raised_scores(self, mean: float) -> np.ndarray:
        """Return the scores at 2, 4 and 16 times the mean risk. Below those, a shift changes no decision."""
        odds = np.array([2, 4, 16]) * (mean / (1 - mean))
        return odds / (1 + odds)

    def label_reader(self, schema: Schema) -> Callable[[Any], float]:
        """Return a reader of posted labels, which gives NaN for one that it cannot read."""
        meaning = lru_cache(maxsize=64)(lambda word: label_meaning(word, schema))
        return lambda given: float(given) if isinstance(given, bool) else meaning(spelling(given))

    def label_word(self, value: float, schema: Schema) -> str:
        """Spell a label as training will read it back."""
        return [*schema.positives, "1"][0] if value else [*schema.negative, "1" if "0" in schema.positives else "0"][0]

    def label_text(self, value: float) -> str:
        return "fraud" if value else "not fraud"

    def describe_label(self, schema: Schema) -> str | None:
        return "positive is " + " or ".join(f"'{word}'" for word in schema.positives) if schema.positives else None


class Binary(Target):
    is_chance = True


class Unlabelled(Target):
    """The score only orders rows, and nothing can be measured."""

    is_labelled = False
    score_meaning = "how unusual it is"


class Loss(Target):
    is_bounded = False
    positives = "{rows} with a loss"
    positive = "claim"
    harm = "losses"
    score_meaning = "the expected loss per unit of exposure"
    observed = "loss per unit"
    scale = "log of the loss"
    metrics = LOSS_METRICS
    ranking_metrics = ("gini", "deviance")
    level_metrics = ("total_ratio",)
    level_title = "Level"
    chance = 0
    label_schema: ClassVar = {"type": "number", "minimum": 0}
    label_hint = "a loss from 0 up"
    label_example = 250.0
    weighted_metrics = staticmethod(loss_metrics)
    measure = staticmethod(measure_losses)

    def stakes(self, losses: Any, amounts: np.ndarray | None) -> Any:
        return losses

    def raised_scores(self, mean: float) -> np.ndarray:
        return np.array([2, 4, 16]) * mean

    def label_reader(self, schema: Schema) -> Callable[[Any], float]:
        read = cell_reader("label", "number", schema)
        return lambda given: loss if not isinstance(given, bool) and (loss := read(given)) >= 0 else np.nan

    def label_word(self, value: float, schema: Schema) -> str:
        return spelling(value)

    def label_text(self, value: float) -> str:
        return number(value)

    def describe_label(self, schema: Schema) -> str | None:
        return "a loss"
