"""The network's weights and its forward pass. `xp` is JAX's NumPy in training, and NumPy itself in scoring."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

Weights = dict[str, Any]


@dataclass(frozen=True)
class Sizes:
    """A width of 0 leaves that part out."""

    codes: int
    fields: int
    numbers: int
    embedding: int
    lstm: int
    field_layer: int
    number_layer: int
    layers: tuple[int, ...]
    outputs: int


def initial_weights(sizes: Sizes, random: np.random.Generator) -> Weights:
    weights: Weights = {}

    def dense(name: str, inputs: int, outputs: int) -> None:
        weights[name] = random.normal(0, max(inputs, 1) ** -0.5, (inputs, outputs))
        weights[f"{name}_bias"] = np.zeros(outputs)

    width = sizes.embedding
    if sizes.fields:
        weights["embedding"] = random.normal(0, 0.5 if sizes.lstm else 0.1, (sizes.codes, width))
        if sizes.lstm:
            dense("lstm", width, 3 * (width := sizes.lstm))
        if sizes.field_layer:
            dense("field", width, width := sizes.field_layer)
    if sizes.number_layer:
        shape = sizes.numbers, sizes.number_layer
        weights |= {"number_in": random.normal(0, 1, shape), "number_bias": np.zeros(shape)}
        weights["number_out"] = random.normal(0, sizes.number_layer**-0.5, shape)
    widths = [sizes.fields * width + sizes.numbers, *sizes.layers, sizes.outputs]
    for number, (inputs, outputs) in enumerate(pairwise(widths)):
        dense(f"layer{number}", inputs, outputs)
    return {name: array.astype(np.float32) for name, array in weights.items()}


def embed(xp: Any, weights: Weights, codes: Any) -> Any:
    """Return what each code adds to a row. It depends on the code alone, so it is computed once per distinct code."""
    values = weights["embedding"][codes]
    if "lstm" in weights:  # One step from an empty state, where the forget gate has nothing to forget.
        gate_in, cell, gate_out = xp.split(_dense(weights, "lstm", values), 3, axis=1)
        values = _sigmoid(xp, gate_out) * xp.tanh(_sigmoid(xp, gate_in) * xp.tanh(cell))
    return _leaky(xp, _dense(weights, "field", values)) if "field" in weights else values


def forward(xp: Any, weights: Weights, fields: Any, numbers: Any, drop: Any = None) -> Any:
    """Return the last layer's outputs. `fields` are embedded, and `drop` applies dropout to a numbered layer."""
    if "number_in" in weights:
        hidden = _leaky(xp, numbers[:, :, None] * weights["number_in"] + weights["number_bias"])
        numbers = (hidden * weights["number_out"]).sum(axis=2)
    values = xp.concatenate([fields.reshape(len(numbers), -1), numbers], axis=1)
    number = 0
    while f"layer{number + 1}" in weights:
        values = _leaky(xp, _dense(weights, f"layer{number}", values))
        values = drop(values, number) if drop else values
        number += 1
    return _dense(weights, f"layer{number}", values)


def margin(xp: Any, outputs: Any) -> Any:
    """Return the raw score. With three classes, it is the log-odds of any loss against none."""
    return outputs[:, 0] if outputs.shape[1] == 1 else xp.logaddexp(outputs[:, 1], outputs[:, 2]) - outputs[:, 0]


def _dense(weights: Weights, name: str, values: Any) -> Any:
    return values @ weights[name] + weights[f"{name}_bias"]


def _sigmoid(xp: Any, values: Any) -> Any:
    return (1 + xp.tanh(values / 2)) / 2


def _leaky(xp: Any, values: Any) -> Any:
    return xp.where(values > 0, values, 0.01 * values)
