"""A neural network on embedded categories and scaled numbers. It trains in JAX, and scores without it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from askance.basics.errors import AskanceError
from askance.learners.early_stopping import EarlyStopping, grow_until_stopped
from askance.learners.encoder import Encoder, Scaler
from askance.learners.neural.layers import Sizes, Weights, embed, forward, initial_weights, margin
from askance.learners.protocol import Configured, Examples, Fitted, Trial, Tuning
from askance.learners.storage import pack, unpack

Optimiser = Literal["adam", "adamw", "sgd", "rmsprop"]
_BLOCK = 4096
_UNTUNED = 15
_MOST_EPOCHS = 40


class Network(Configured):
    RANGES: ClassVar = {"rate": (0.0005, 0.01), "dropout": [0, 0.2, 0.4], "layers": [[32], [64, 32], [128, 64]]}
    LIBRARIES: ClassVar = ("jax", "optax")
    TAKES_VOCABULARY: ClassVar = True

    layers: tuple[PositiveInt, ...] = Field((64, 32), description="The widths of the hidden layers.")
    embedding: int = Field(8, ge=1, description="The width of a category's embedding.")
    lstm: int = Field(0, ge=0, description="The width of one LSTM step that all fields share.")
    field_layer: int = Field(0, ge=0, description="The width of a layer that all fields share.")
    number_layer: int = Field(0, ge=0, description="Pass each number through a layer of its own, this wide.")
    optimiser: Optimiser = Field("adam", description="`adam`, `adamw`, `sgd` or `rmsprop`.")
    rate: float = Field(0.002, gt=0, description="The learning rate.")
    epochs: int | None = Field(None, ge=1, description="The most passes over the rows.")
    patience: int = Field(3, ge=0, description="Stop after so many epochs without a gain. 0 runs them all.")
    batch: int = Field(256, ge=1, description="Rows per step.")
    dropout: float = Field(0.2, ge=0, lt=1, description="The share of each hidden layer left out of a step.")
    scaler: Scaler = Field("robust", description="`robust`, `standard`, `max`, `minmax` or `none`.")
    classes: Literal[2, 3] = Field(2, description="With `hurdle`, 3 parts no loss, up to the mean loss, and above.")
    size_layers: tuple[PositiveInt, ...] = Field((8,), description="With `hurdle`, the layers of the size network.")
    size_rate: float | None = Field(None, gt=0, description="Its learning rate.")

    def for_sizes(self) -> Self:
        return self.but(layers=self.size_layers, rate=self.size_rate or self.rate, classes=2)

    def _tune(self, trials: Sequence[Trial]) -> Tuning:
        def run(trial: Trial) -> Iterator[np.ndarray]:
            return (fitted.raw(trial.check.matrix) for fitted in self.passes(trial.fit))

        most = self.epochs or _MOST_EPOCHS
        monitor = EarlyStopping([run(trial) for trial in trials], 1, 1 if self.patience else most, most, self.patience)
        grow_until_stopped([monitor], trials)
        return Tuning(self.but(epochs=monitor.best_rounds()), monitor.best_raw, {"network": monitor.curve()})

    def fit(self, examples: Examples) -> "FittedNetwork":
        return next(islice(self.passes(examples), (self.epochs or _UNTUNED) - 1, None))

    def untrained(self, examples: Examples) -> "FittedNetwork":
        if self.classes == 3 and examples.grades is None:
            raise AskanceError("Three classes part losses by their size. Train on a loss with --hurdle, or use 2.")
        matrix = examples.matrix
        categories = np.array(examples.categories, np.int64)
        numbers = [column for column in range(matrix.shape[1]) if column not in examples.categories]
        encoder = Encoder.fit(matrix, numbers, [], self.scaler)
        starts = np.r_[0, np.cumsum(np.nan_to_num(matrix[:, categories]).max(axis=0) + 2)].astype(np.int32)
        codes = -(-int(starts[-1]) // 512) * 512  # Folds then share their compiled steps.
        widths = self.embedding, self.lstm, self.field_layer, self.number_layer, self.layers
        sizes = Sizes(codes, len(categories), len(encoder.source), *widths, 3 if self.classes == 3 else 1)
        weights = initial_weights(sizes, np.random.default_rng(self.seed))
        last = f"layer{len(self.layers)}"
        weights[last] *= 0.1
        weights[f"{last}_bias"][-2:] = examples.base_margin - np.log(self.classes - 1)
        if len(categories):
            weights["embedding"][starts[:-1] + 1] = 0  # An unseen value says nothing until rare ones teach it to.
        usual = np.sort(sample := matrix[:: len(matrix) // 2000 + 1], axis=0)[len(sample) // 2]
        usual[categories] = 1  # The commonest value.
        return FittedNetwork(weights, encoder, categories, starts, usual)

    def passes(self, examples: Examples) -> Iterator["FittedNetwork"]:
        from askance.learners.neural.descent import Descent, epochs

        network = self.untrained(examples)
        outcomes, weights = examples.in_units()
        rows = {
            "codes": network.codes(examples.matrix),
            "numbers": network.encoder(examples.matrix),
            "targets": np.asarray(examples.grades if self.classes == 3 else outcomes, np.float32),
            "weights": (weights / weights.mean()).astype(np.float32),
        }
        descent = Descent(self.optimiser, self.dropout, examples.is_loss)
        for trained in epochs(network.weights, rows, descent, self.batch, self.rate, self.seed):
            if not all(np.isfinite(array).all() for array in trained.values()):
                raise AskanceError("The network diverged. Lower `rate` in [parameters], or use a `scaler`.")
            yield replace(network, weights=trained)


@dataclass(frozen=True)
class FittedNetwork(Fitted):
    weights: Weights
    encoder: Encoder
    categories: np.ndarray
    starts: np.ndarray  # Each field's rows of the embedding: one for a blank, one for unseen values, then the others.
    usual: np.ndarray

    def codes(self, matrix: np.ndarray) -> np.ndarray:
        own = np.nan_to_num(matrix[:, self.categories], nan=-1).astype(np.int32) + 1
        return self.starts[:-1] + np.where(own < np.diff(self.starts), own, 1)

    @cached_property
    def _exact(self) -> tuple[Weights, np.ndarray]:
        """Return weights and embeddings in double precision, so that a row scores the same alone and in a batch."""
        weights = {name: array.astype(np.float64) for name, array in self.weights.items()}
        return weights, embed(np, weights, np.arange(self.starts[-1])) if len(self.categories) else np.empty((0, 0))

    def raw(self, matrix: np.ndarray) -> np.ndarray:
        weights, embedded = self._exact
        blocks = (matrix[start : start + _BLOCK] for start in range(0, len(matrix), _BLOCK))
        outputs = (forward(np, weights, embedded[self.codes(block)], self.encoder(block)) for block in blocks)
        return np.concatenate([np.empty(0), *(margin(np, each) for each in outputs)])

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """Estimate SHAP values by turning a usual row into this one a feature at a time, forwards and backwards."""
        count = matrix.shape[1]
        result = np.zeros((len(matrix), count + 1))
        is_own = np.tri(count + 1, count, -1, bool)
        for start in range(0, len(matrix), size := _BLOCK // count + 1):
            rows = matrix[start : start + size, None]
            paths = np.concatenate([np.where(is_own, rows, self.usual), np.where(is_own, self.usual, rows)])
            there, back = self.raw(paths.reshape(-1, count)).reshape(2, len(rows), -1)
            result[start : start + size] = np.column_stack([(np.diff(there) - np.diff(back)) / 2, there[:, 0]])
        return result

    def to_files(self) -> dict[str, bytes]:
        columns = {"categories": self.categories, "starts": self.starts, "usual": self.usual}
        files = {"weights.npz": self.weights, "encoder.npz": vars(self.encoder), "columns.npz": columns}
        return {name: pack(arrays) for name, arrays in files.items()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "FittedNetwork":
        encoder = Encoder(**unpack(files["encoder.npz"]))
        return cls(unpack(files["weights.npz"]), encoder, **unpack(files["columns.npz"]))
