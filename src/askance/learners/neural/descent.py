"""Gradient steps in JAX, on a GPU where JAX finds one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from askance.learners.neural.layers import Weights, embed, forward, margin

_STEPS_AT_ONCE = 32  # In one compiled call.


@dataclass(frozen=True)
class Descent:
    """The compiled steps depend on these settings."""

    optimiser: str
    dropout: float
    is_loss: bool

    def transformation(self, rate: Any) -> Any:
        return getattr(optax, self.optimiser)(rate)


def epochs(
    weights: Weights, rows: dict[str, np.ndarray], descent: Descent, batch: int, rate: float, seed: int
) -> Iterator[Weights]:
    """Yield the weights after each pass. `rows` has the `codes`, `numbers`, `targets` and `weights`."""
    random = np.random.default_rng(seed)
    count = len(rows["targets"])
    state = weights, descent.transformation(rate).init(weights)
    capacity = 0
    while True:
        order = np.resize(random.permutation(count), (-(-count // batch), batch))  # The last batch wraps around.
        for start in range(0, len(order), _STEPS_AT_ONCE):
            steps = order[start : start + _STEPS_AT_ONCE]
            batches = {name: part[np.resize(steps, (_STEPS_AT_ONCE, batch))] for name, part in rows.items()}
            found = [np.unique(codes, return_inverse=True) for codes in batches.pop("codes")]
            needed = max(len(distinct) for distinct, _ in found)
            if needed > capacity:  # Each new size compiles again, so sizes are few and never shrink.
                capacity = -(-int(1.05 * needed) // 64) * 64
            batches["distinct"] = np.stack([np.resize(distinct, capacity) for distinct, _ in found])
            batches["places"] = np.stack([places.astype(np.int32) for _, places in found])
            state = _steps(state, batches, len(steps), rate, random.integers(2**31), descent)
        yield {name: np.array(array) for name, array in state[0].items()}


@partial(jax.jit, static_argnames="descent", donate_argnames="state")
def _steps(state: Any, batches: Any, count: Any, rate: Any, seed: Any, descent: Descent) -> Any:
    def step(number: Any, state: Any) -> Any:
        weights, moments = state
        batch = {name: part[number] for name, part in batches.items()}
        gradient = jax.grad(_loss)(weights, batch, jax.random.fold_in(jax.random.key(seed), number), descent)
        updates, moments = descent.transformation(rate).update(gradient, moments, weights)
        return optax.apply_updates(weights, updates), moments

    return jax.lax.fori_loop(0, count, step, state)


def _loss(weights: Weights, batch: Any, key: Any, descent: Descent) -> Any:
    def drop(values: Any, layer: int) -> Any:
        kept = jax.random.bernoulli(jax.random.fold_in(key, layer), 1 - descent.dropout, values.shape)
        return values * kept / (1 - descent.dropout)

    places, targets = batch["places"], batch["targets"]
    fields = embed(jnp, weights, batch["distinct"])[places] if places.size else places
    outputs = forward(jnp, weights, fields, batch["numbers"], drop if descent.dropout else None)
    if outputs.shape[1] > 1:
        losses = optax.softmax_cross_entropy_with_integer_labels(outputs, targets.astype(jnp.int32))
    elif descent.is_loss:  # Tweedie, with power 1.5.
        losses = 2 * (targets * jnp.exp(-margin(jnp, outputs) / 2) + jnp.exp(margin(jnp, outputs) / 2))
    else:
        losses = optax.sigmoid_binary_cross_entropy(margin(jnp, outputs), targets)
    return (losses * batch["weights"]).mean()
